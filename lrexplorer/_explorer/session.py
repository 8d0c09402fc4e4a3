"""A view over time: its history, and edits that are not valid yet."""

from typing import Any, NamedTuple

from .._errors import ScheduleError
from . import exports
from .analysis import Analysis
from .edits import with_values
from .fields import Field, form_fields
from .figure import Figure
from .handles import Handle, handles
from .view import Path, View

_HISTORY = 200
_DISPLAY = ("log_y", "axis", "zoom", "target", "native", "wiring", "difference")  # undo leaves these alone


class Frame(NamedTuple):
    """A view, worked out. Making one fails if the view cannot be shown, before anything has changed."""

    view: View
    fields: list[Field]
    analysis: Analysis
    figure: Figure
    handles: list[Handle]
    code: str

    @staticmethod
    def of(view: View) -> "Frame":
        fields = form_fields(view)
        analysis = Analysis(view, fields)
        return Frame(view, fields, analysis, Figure(view, analysis), handles(view, fields), exports.code(view))


class Problem(NamedTuple):
    message: str
    text: str  # what the field shows meanwhile
    value: Any = None  # tried again with each later edit, which may make room for it
    readable: bool = True


class Session:
    def __init__(self, view: View) -> None:
        self.frame = Frame.of(view)
        self.problems: dict[Path, Problem] = {}
        self.past: list[View] = []
        self.future: list[View] = []
        self.gesture: object = None  # edits of one gesture are one step of the history

    @property
    def view(self) -> View:
        return self.frame.view

    def show(self, view: View, gesture: object = None) -> None:
        before, self.frame = self.view, Frame.of(view)
        if (view.entries, view.logs) != (before.entries, before.logs):
            if gesture is None or gesture != self.gesture:
                self.past = [*self.past[-_HISTORY:], before]
            self.gesture, self.future = gesture, []
        if (view.entries, view.active, view.editing) != (before.entries, before.active, before.editing):
            self.problems = {}

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _travel(self, source: list[View], destination: list[View]) -> None:
        if source:
            frame = Frame.of(source[-1].but(**{name: getattr(self.view, name) for name in _DISPLAY}))
            source.pop()
            destination.append(self.view)
            self.frame, self.gesture = frame, None
        self.problems = {}

    def type(self, field: Field, text: str) -> None:
        try:
            value = field.read(text)
        except ScheduleError as error:
            self.problems[field.path] = Problem(str(error), text, readable=False)
        else:
            self.set(field.path, value, text)

    def set(self, path: Path, value: Any, text: str = "", gesture: object = None) -> None:
        """Change one value, along with those that were waiting for it. If it is invalid, it waits too."""
        gesture = gesture or object()
        # An edit of a list and an edit of its item cannot both stand.
        others = {key: each for key, each in self.problems.items() if key[: len(path)] != path[: len(key)]}
        waiting = {key: problem.value for key, problem in others.items() if problem.readable}
        if waiting and not self.refusal(waiting | {path: value}, gesture):
            others = {key: problem for key, problem in others.items() if key not in waiting}
        elif message := self.refusal({path: value}, gesture):
            others[path] = Problem(message, text, value)
        else:
            for key in waiting:
                others[key] = others[key]._replace(message=self.refusal({key: waiting[key]}, gesture))
        self.problems = {key: problem for key, problem in others.items() if problem.message}

    def refusal(self, values: dict[Path, Any], gesture: object) -> str:
        """Show the view with these values, or say why not."""
        try:
            self.show(with_values(self.view, values), gesture)
        except ScheduleError as error:
            return str(error)
        return ""

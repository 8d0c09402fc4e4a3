"""A view over time: its history, and edits that are not valid yet."""

from collections.abc import Mapping
from typing import NamedTuple

from lrexplorer._errors import ScheduleError

from .actions.edits import with_values
from .actions.switching import formula_around, with_refused_text
from .fields import Field
from .frame import Frame
from .view import Location, View, stand_ins

_HISTORY = 200
# Undo leaves these alone.
_DISPLAY = ("log_y", "axis", "zoom", "target", "native", "form", "wiring", "difference", "loss", "prefers_config")


class Problem(NamedTuple):
    """A value that a control shows, and that the plan does not have."""

    error: ScheduleError
    text: str  # what the control shows meanwhile
    value: object = None  # tried again with each later edit, which may make room for it
    readable: bool = True


class Session:
    def __init__(self, view: View) -> None:
        self.frame = Frame.of(view)
        self.problems: dict[Location, Problem] = {}
        self.past: list[View] = []
        self.future: list[View] = []
        self.gesture: object = None  # edits of one gesture are one step of the history

    @property
    def view(self) -> View:
        return self.frame.view

    def show(self, view: View, gesture: object = None) -> None:
        before, self.frame = self.view, Frame.of(view)
        if _work(view) != _work(before):
            if gesture is None or gesture != self.gesture:
                self.past = [*self.past[-_HISTORY:], before]
            self.gesture, self.future = gesture, []
        if (view.plan, view.active, view.editing) != (before.plan, before.active, before.editing):
            self.problems = {}

    def undo(self) -> None:
        """Take back the values that wait, if there are any, or else the last edit."""
        if self.problems:
            self.problems = {}
        else:
            self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _travel(self, source: list[View], destination: list[View]) -> None:
        if source:
            frame = Frame.of(source[-1].but(**{name: getattr(self.view, name) for name in _DISPLAY}))
            source.pop()
            destination.append(self.view)
            self.frame, self.gesture, self.problems = frame, None, {}

    def type(self, field: Field, text: str) -> None:
        try:
            value = field.read(text)
        except ScheduleError as error:
            self.problems[field.location] = Problem(error, text, readable=False)
        else:
            self.set(field.location, value, text)

    def set(self, location: Location, value: object, text: str = "", gesture: object = None) -> None:
        """Change one value, along with those that were waiting for it. If it is invalid, it waits too."""
        gesture = gesture or object()
        # An edit of a list and an edit of one of its items cannot stand together.
        others = {
            other: problem
            for other, problem in self.problems.items()
            if not (location.is_within(other) or other.is_within(location))
        }
        waiting = {other: problem.value for other, problem in others.items() if problem.readable}
        if waiting and not self.refusal(waiting | {location: value}, gesture):
            self.problems = {other: problem for other, problem in others.items() if other not in waiting}
            return
        if error := self.refusal({location: value}, gesture):
            others[location] = Problem(error, text, value)
            if formula_around(self.view.plan, location):  # a long text must outlast its message, and other edits
                self.show(with_refused_text(self.view, location, text), gesture)
        for other, waited in waiting.items():
            if error := self.refusal({other: waited}, gesture):
                others[other] = others[other]._replace(error=error)
            else:
                del others[other]
        self.problems = others

    def refusal(self, values: Mapping[Location, object], gesture: object) -> ScheduleError | None:
        """Show the view with these values, or say why not."""
        try:
            self.show(with_values(self.view, values), gesture)
        except ScheduleError as error:
            return error
        return None


def _work(view: View) -> tuple[object, ...]:
    """What an edit changes. All else is a way of looking at it."""
    return view.entries, stand_ins(view.plan), view.log_files, view.companions

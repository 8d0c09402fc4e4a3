"""Rows of controls for a list of fields. A row belongs to one field, so a late edit cannot land in another."""

import bisect
from collections.abc import Sequence
from typing import Any

import ipywidgets as w
import traitlets

from lrexplorer._core.kinds import Choice, Flag, Number, Whole
from lrexplorer._core.parameters import address_of
from lrexplorer._core.policy import FORMULA, policies
from lrexplorer._core.schedule import Child, Schedule
from lrexplorer._core.typed import show_value

from ..actions.composing import Action, rearranged, with_part_policy
from ..fields import Field, FormulaBox
from ..gestures import Track
from ..messages import Slide
from ..session import Problem
from ..stops import slider_stops
from ..view import RUN_LENGTH, View
from .kit import Kit, Widget, close, flag, lines, select, update


class Slider(w.IntSlider):  # type: ignore[misc]
    value = traitlets.CInt(0).tag(sync=True, echo_update=False)  # an echo would cost a message a move
    _is_released = False  # until the next grab, a move is a late copy of one that has been made
    _last_heard: int | None = None

    def set_state(self, sync_data: dict[str, Any]) -> None:
        if not self._is_released:
            self._last_heard = sync_data.get("value")
            super().set_state(sync_data)

    def grab(self) -> None:
        self._is_released, self._last_heard = False, None

    def release(self, position: int) -> None:
        if position != self._last_heard:
            self.set_state({"value": position})
        self._is_released = True


class FieldSlider:
    """A slider whose positions stand for round values of a field."""

    def __init__(self, kit: Kit) -> None:
        self.session, self.ahead = kit.session, kit.ahead
        self.track: Track | None = None
        self.dragged = False
        self.widget = kit.control(Slider, "", "", self._slide, "slider", readout=False)
        self.id: str = self.widget.model_id

    def _slide(self, view: View, position: int) -> None:
        assert self.track
        location, value = self.track.field.location, self.track.value(position)
        self.dragged = True
        self.ahead.slide = Slide(slider=self.id, position=position)
        self.session.set(location, value, show_value(value), gesture=location)

    def show(self, field: Field, label: str, tooltip: str) -> None:
        waiting = field.location in self.session.problems
        # Under the pointer, the stops stand still even if the run's length follows this slider.
        if self.track and (self.dragged or waiting):
            self.track.field = field
        else:
            stops = slider_stops(field, self.session.view.plan.run)
            if field.amount:  # a typed value is a stop too, or an arrow key would skip the one next to it
                stops = sorted({*stops, field.number})
            self.track = self.ahead.tracks[self.id] = Track(field, stops)
            self._place(self.track, label, tooltip)
        flag(self.widget, "unset", not field.amount)
        self._show_band(self.track)
        self.dragged = False

    def _show_band(self, track: Track) -> None:
        """The advised peaks lie on the peak's slider. A widget has no style of its own, so classes place them."""
        view, advice = self.session.view, self.session.frame.analysis.advice
        peak = address_of(view.plan.schedule, "peak") if advice and advice.bracketed else None
        names = [name for name in self.widget._dom_classes if not name.startswith(("lrx-from-", "lrx-to-"))]  # noqa: SLF001
        if advice and peak and track.field.location == view.first_curve.at(peak):
            scale = track.field.number / self.session.frame.analysis.facts[view.active].peak
            ends = (
                bisect.bisect_left(track.stops, scale * end) / len(track.stops) for end in (advice.low, advice.high)
            )
            names += [f"lrx-{name}-{round(100 * end)}" for name, end in zip(("from", "to"), ends, strict=True)]
        update(self.widget, _dom_classes=tuple(names))

    def _place(self, track: Track, label: str, tooltip: str) -> None:
        slider, last = self.widget, len(track.stops) - 1
        position = min(bisect.bisect_left(track.stops, track.field.number), last)
        # In separate messages: the page would clamp a value to the old range, and send that back as a move.
        update(slider, max=max(slider.max, last))
        update(slider, value=position, description=label, tooltip=tooltip)
        update(slider, max=last)


_LONG_NAME = 14  # characters that fit the usual column of labels
_LONGEST_NAME = 18  # and the wider one
_MOST_LINES = 10  # of a formula; a longer one scrolls


class _FieldRow:
    def __init__(self, kit: Kit, field: Field, *, caption: bool) -> None:
        self.kit, self.session, self.field = kit, kit.session, field
        self.captions = [kit.text("caption")] if caption else []
        self.box = kit.box("row", *self.captions, *self.build())

    def build(self) -> list[Widget]:
        raise NotImplementedError

    def fill(self, label: str, tooltip: str, problem: Problem | None) -> None:
        raise NotImplementedError

    def show(self, field: Field) -> None:
        self.field = field
        self.kit.rows[field.location] = self.box
        problem = self.session.problems.get(field.location)
        label = field.label
        if len(label) > _LONGEST_NAME:
            label = label.replace("_", "_\N{ZERO WIDTH SPACE}")  # where it may break
        self.fill(label, field.help or field.label, problem)
        for caption in self.captions:
            update(caption, value=lines(field.help))
        flag(self.box, "invalid", problem)
        flag(self.box, "offered", field.offered)


class _TextRow(_FieldRow):
    def build(self) -> list[Widget]:
        self.entry = self.kit.control(w.Text, "", "", lambda _, text: self.session.type(self.field, text), "entry")
        return [self.entry]

    def fill(self, label: str, tooltip: str, problem: Problem | None) -> None:
        field = self.field
        if field.text != field.exact_text:
            tooltip = f"{tooltip}. Exactly {field.exact_text}"
        text = problem.text if problem else field.text
        update(self.entry, value=text, placeholder=field.placeholder, description=label, tooltip=tooltip)


class _SliderRow(_TextRow):
    def build(self) -> list[Widget]:
        self.slider = FieldSlider(self.kit)
        return [self.slider.widget, *super().build()]

    def fill(self, label: str, tooltip: str, problem: Problem | None) -> None:
        super().fill(label, tooltip, problem)
        self.slider.show(self.field, label, tooltip)


class _FormulaRow(_FieldRow):
    """A text of several lines. It applies when the focus leaves it, which the button is there for."""

    def build(self) -> list[Widget]:
        self.entry = self.kit.control(
            w.Textarea, "", "", lambda _, text: self.session.type(self.field, text), "formula"
        )
        return [self.entry, self.kit.button("Draw it", "Apply the formula above", lambda _: None)]

    def fill(self, label: str, tooltip: str, problem: Problem | None) -> None:
        text = problem.text if problem else self.field.value
        rows = min(max(text.count("\n") + 2, 3), _MOST_LINES)
        update(self.entry, value=text, rows=rows, description=label, tooltip=tooltip)


class _FlagRow(_FieldRow):
    def build(self) -> list[Widget]:
        self.check = self.kit.control(w.Checkbox, "", "", lambda _, on: self.session.set(self.field.location, on))
        return [self.check]

    def fill(self, label: str, tooltip: str, problem: Problem | None) -> None:
        value = problem.value if problem else self.field.value
        update(self.check, value=bool(value), description=label, tooltip=tooltip)


class _ChoiceRow(_FieldRow):
    def build(self) -> list[Widget]:
        self.menu = self.kit.control(
            w.Dropdown, "", "", lambda _, option: self.session.set(self.field.location, option)
        )
        return [self.menu]

    def fill(self, label: str, tooltip: str, problem: Problem | None) -> None:
        assert isinstance(self.field.kind, Choice)
        options: list[tuple[str, object]] = [(each, each) for each in self.field.kind.options]
        if self.field.optional:
            options.insert(0, (self.field.placeholder, None))
        select(self.menu, options, problem.value if problem else self.field.value)
        update(self.menu, description=label, tooltip=tooltip)


class _HeadingRow(_FieldRow):
    """A part of the schedule: its policy, and buttons that move it."""

    SIGNS = (("↑", Action.EARLIER), ("↓", Action.LATER), ("+", Action.COPY), ("×", Action.REMOVE))

    def build(self) -> list[Widget]:
        self.menu = self.kit.control(w.Dropdown, "", "", self._choose, "heading")
        self.buttons = {action: self._button(sign, action) for sign, action in self.SIGNS}
        return [self.menu, *self.buttons.values()]

    def _choose(self, view: View, policy: str | None) -> View:
        return with_part_policy(view, self.field.location.address, policy)

    def _button(self, sign: str, action: Action) -> Widget:
        return self.kit.button(
            sign, action.value, lambda view: rearranged(view, self.field.location.address, action), "sign"
        )

    def fill(self, label: str, tooltip: str, problem: Problem | None) -> None:
        address, part = self.field.location.address, self.field.value
        policy = part.policy if isinstance(part, Schedule) else None
        is_schedule = isinstance(self.field.kind, Child)
        options: list[tuple[str, object]] = [("none", None)] if self.field.optional else []
        if is_schedule:
            options += [(each, each) for each in dict.fromkeys([*policies(), FORMULA, policy]) if each]
        select(self.menu, options, policy)
        update(self.menu, description=label, tooltip=tooltip)
        flag(self.menu, "label-only", not is_schedule)
        listed, wrapped = address.position is not None, address.name == "schedule" and not address.members
        for action, button in self.buttons.items():
            flag(button, "hidden", not (listed or (wrapped and action is Action.REMOVE)))
        update(self.buttons[Action.REMOVE], tooltip="Remove" if listed else "Keep only this, without what wraps it")


def _row_type(field: Field, sliders: bool) -> type[_FieldRow]:
    if field.heading:
        return _HeadingRow
    if isinstance(field.kind, FormulaBox):
        return _FormulaRow
    if isinstance(field.kind, Flag):
        return _FlagRow
    if isinstance(field.kind, Choice):
        return _ChoiceRow
    return _SliderRow if sliders and isinstance(field.kind, Number | Whole) else _TextRow


class Form:
    """With `captions`, each field's help stands above it, as a question."""

    def __init__(self, kit: Kit, *, sliders: bool = True, captions: bool = False) -> None:
        self.kit, self.sliders, self.captions = kit, sliders, captions
        self.box = kit.box("form")
        self.rows: list[_FieldRow] = []

    def show(self, fields: Sequence[Field]) -> None:
        # A field keeps its row, so that the focus and a drag survive rows coming and going around it.
        kept = {(row.field.location, type(row)): row for row in self.rows}
        self.rows = []
        for field in fields:
            row_type = _row_type(field, self.sliders)
            row = kept.pop((field.location, row_type), None)
            if row is None:
                row = row_type(self.kit, field, caption=self.captions)
            row.show(field)
            self.rows.append(row)
        update(self.box, children=tuple(row.box for row in self.rows))
        long_names = any(len(field.label) > _LONG_NAME and not field.heading for field in fields)
        flag(self.box, "long-names", long_names and self.sliders)
        flag(self.box, "run-first", self.sliders and fields and fields[0].location == RUN_LENGTH)
        for row in kept.values():
            close(row.box)

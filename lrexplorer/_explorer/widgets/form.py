"""Rows of controls for a list of fields. Rows are reused, and closed once they are not needed."""

from html import escape
from typing import Any

import ipywidgets as w

from ..._model.kinds import Choice, Flag, Number, Whole
from ..._model.policy import policies
from ..._model.schedule import Schedule
from ..composing import rearranged, with_part_policy
from ..fields import Field, shown
from .kit import Kit, close, flag, update
from .sliders import FieldSlider


class _Row:
    field: Field
    controls: list[Any]

    def __init__(self, kit: Kit, field: Field) -> None:
        self.kit, self.session, self.field = kit, kit.session, field
        self.message = kit.text("problem")
        self.box = kit.box("row", *self.build(), self.message)

    def build(self) -> list[Any]:
        raise NotImplementedError

    def fill(self, labels: dict[str, str], text: str | None) -> None:
        raise NotImplementedError

    def show(self, field: Field) -> None:
        self.field = field
        problem = self.session.problems.get(field.path)
        # A long name may break after an underscore.
        label = field.label.replace("_", "_\u200b") if len(field.label) > 18 else field.label
        self.fill({"description": label, "tooltip": field.help or field.label}, problem.text if problem else None)
        update(self.message, value=f'<span role="alert">{escape(problem.message)}</span>' if problem else "")
        flag(self.box, "invalid", problem)


class _TextRow(_Row):
    def build(self) -> list[Any]:
        self.entry = self.kit.control(w.Text, "", "", lambda _, text: self.session.type(self.field, text), "entry")
        return [self.entry]

    def fill(self, labels: dict[str, str], text: str | None) -> None:
        placeholder = "none" if self.field.optional else ""
        update(self.entry, value=shown(self.field.value) if text is None else text, placeholder=placeholder, **labels)


class _SliderRow(_TextRow):
    def build(self) -> list[Any]:
        self.slider = FieldSlider(self.kit)
        return [self.slider.widget, *super().build()]

    def fill(self, labels: dict[str, str], text: str | None) -> None:
        super().fill(labels, text)
        self.slider.show(self.field, labels["description"], labels["tooltip"])


class _FlagRow(_Row):
    def build(self) -> list[Any]:
        self.check = self.kit.control(w.Checkbox, "", "", lambda _, on: self.session.set(self.field.path, on))
        return [self.check]

    def fill(self, labels: dict[str, str], text: str | None) -> None:
        update(self.check, value=bool(self.field.value) != (text is not None), **labels)


class _ChoiceRow(_Row):
    def build(self) -> list[Any]:
        self.menu = self.kit.control(
            w.Dropdown, "", "", lambda _, option: self.session.set(self.field.path, option, option or "")
        )
        return [self.menu]

    def fill(self, labels: dict[str, str], text: str | None) -> None:
        assert isinstance(self.field.kind, Choice)
        options = (("none", None),) * self.field.optional + tuple((each, each) for each in self.field.kind.options)
        update(self.menu, options=options, value=text or self.field.value, **labels)


class _HeadingRow(_Row):
    """A part of the schedule: its policy, and buttons that move it."""

    ACTIONS = (
        ("↑", "up", "Move earlier"),
        ("↓", "down", "Move later"),
        ("+", "copy", "Add a copy"),
        ("×", "remove", "Remove"),
    )

    def build(self) -> list[Any]:
        kit = self.kit
        self.menu = kit.control(
            w.Dropdown, "", "", lambda _, policy: with_part_policy(kit.session.view, self.field, policy), "heading"
        )
        self.buttons = [self.button(*action) for action in self.ACTIONS]
        return [self.menu, *self.buttons]

    def button(self, sign: str, action: str, tooltip: str) -> Any:
        return self.kit.button(sign, tooltip, lambda _: rearranged(self.session.view, self.field.path, action), "sign")

    def fill(self, labels: dict[str, str], text: str | None) -> None:
        path, part = self.field.path, self.field.value
        options = tuple(dict.fromkeys([*policies(), part.policy])) if isinstance(part, Schedule) else ()
        update(self.menu, options=options, value=part.policy if options else None, **labels)
        flag(self.menu, "label-only", not options)
        listed, wrapped = isinstance(path[-1], int), path[-2:] == ("params", "schedule")
        for button in self.buttons[:-1]:
            flag(button, "hidden", not listed)
        flag(self.buttons[-1], "hidden", not (listed or wrapped))
        update(self.buttons[-1], tooltip="Remove" if listed else "Keep only this, without what wraps it")


def _row_type(field: Field, sliders: bool) -> type[_Row]:
    if field.heading:
        return _HeadingRow
    if isinstance(field.kind, Flag | Choice):
        return _FlagRow if isinstance(field.kind, Flag) else _ChoiceRow
    return _SliderRow if sliders and isinstance(field.kind, Number | Whole) else _TextRow


class Form:
    def __init__(self, kit: Kit, *, sliders: bool = True) -> None:
        self.kit, self.sliders = kit, sliders
        self.box = kit.box("form")
        self.rows: list[_Row] = []

    def show(self, fields: list[Field]) -> None:
        spare, self.rows = self.rows, []
        for field in fields:
            wanted = _row_type(field, self.sliders)
            row = next((row for row in spare if type(row) is wanted), None)
            spare = [each for each in spare if each is not row]
            self.rows.append(row or wanted(self.kit, field))
            self.rows[-1].show(field)
        update(self.box, children=tuple(row.box for row in self.rows))
        flag(self.box, "long-names", any(len(field.label) > 14 for field in fields) and self.sliders)
        for row in spare:
            close(row.box)

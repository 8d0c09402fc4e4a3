"""Makes the explorer's controls, each with a label and a tooltip, and routes their changes."""

import contextlib
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

import ipywidgets as w
import traitlets

from ..._errors import ScheduleError
from ..session import Session
from ..view import View


class Slider(w.IntSlider):  # type: ignore[misc]
    value = traitlets.CInt(0).tag(sync=True, echo_update=False)  # an echo would cost a message a move


class Kit:
    def __init__(self, session: Session, render: Callable[[], None]) -> None:
        self.session, self._render = session, render
        self.notice = ""  # why the last action failed
        self.page = ""  # the address that the browser shows
        self._quiet = False
        # Each widget would make a layout and a style of its own, tripling what a page has to load.
        self._layout = w.Layout()
        self._styles: dict[type, Any] = {}

    def act(self, action: Callable[[], View | None]) -> None:
        """Do what a person asked for: show the view that it gives, or say why not."""
        if self._quiet:
            return
        try:
            if view := action():
                self.session.show(view)
            self.notice = ""
        except ScheduleError as error:
            self.notice = str(error)
        self.render()

    def render(self) -> None:
        with self.quietly():
            self._render()

    @contextlib.contextmanager
    def quietly(self) -> Iterator[None]:
        """Changes to controls that no person made."""
        before, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = before

    def make(self, kind: type, classes: str = "", **traits: Any) -> Any:
        if "style" in kind.class_trait_names():  # type: ignore[attr-defined]
            style = kind.style.klass  # type: ignore[attr-defined]
            traits["style"] = self._styles.get(style) or self._styles.setdefault(style, style())
        return kind(layout=self._layout, _dom_classes=[f"lrx-{name}" for name in classes.split()], **traits)

    def box(self, classes: str, *children: Any) -> Any:
        return self.make(w.Box, classes, children=children)

    def text(self, classes: str = "note", value: str = "") -> Any:
        return self.make(w.HTML, classes, value=value)

    def button(self, label: str, tooltip: str, action: Callable[[], View | None], classes: str = "") -> Any:
        button = self.make(w.Button, classes, description=label, tooltip=tooltip)
        button.on_click(lambda _: self.act(action))
        return button

    def control(
        self,
        kind: type,
        label: str,
        tooltip: str,
        action: Callable[[Any], View | None] | None = None,
        classes: str = "",
        **traits: Any,
    ) -> Any:
        extra = {w.Checkbox: {"indent": False}, w.Text: {"continuous_update": False}}.get(kind, {})
        control = self.make(kind, classes, description=label, tooltip=tooltip, **extra | traits)
        if action:
            control.observe(lambda change: self.act(lambda: action(change.new)), "value")
        return control

    def setting(self, kind: type, name: str, label: str, tooltip: str, classes: str = "", **traits: Any) -> Any:
        """A control for one of the view's settings."""
        return self.control(
            kind, label, tooltip, lambda value: self.session.view.but(**{name: value}), classes, **traits
        )

    def close(self) -> None:
        for shared in (self._layout, *self._styles.values()):
            shared.close()


def update(widget: Any, **traits: Any) -> None:
    """Set what differs, in one message."""
    with widget.hold_sync():
        for name, value in traits.items():
            if getattr(widget, name) != value:
                setattr(widget, name, value)


def lines(*texts: str) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def flag(widget: Any, name: str, on: object) -> None:
    (widget.add_class if on else widget.remove_class)(f"lrx-{name}")


def close(widget: Any) -> None:
    for child in getattr(widget, "children", ()):
        close(child)
    widget.close()

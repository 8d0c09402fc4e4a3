"""Makes the explorer's controls, and binds each to the view: what it shows of it, and how it changes it."""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from html import escape
from importlib.resources import files
from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import anywidget
import ipywidgets as w
import traitlets

from lrexplorer._errors import ScheduleError, quoted
from lrexplorer._logs import showing_progress

from ..gestures import Ahead
from ..session import Session
from ..view import Location, View

T = TypeVar("T")
Widget: TypeAlias = Any  # ipywidgets has no types
Edit: TypeAlias = Callable[[View], View | None]  # `None` if it has changed the session, or the page, by itself
Change: TypeAlias = Callable[[View, Any], View | None]  # an edit by a control's new value
Binding: TypeAlias = Callable[[View], None]  # brings some widgets in line with a view
Options: TypeAlias = Sequence[tuple[str, object]]  # a menu's labels and values

_BOXES = (w.Text, w.Textarea)


class Progress:
    """How far a long log has been read. The reader reports only once it has taken two seconds."""

    def __init__(self, widget: Widget) -> None:
        self.widget = widget

    def show(self, name: str, share: float) -> None:
        bar = f'<progress value="{share:.2f}"></progress>'
        update(self.widget, value=f'<p role="status">Reading {escape(name)}: {share:.0%} {bar}</p>')

    def hide(self) -> None:
        update(self.widget, value="")


class Kit:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.notice = ""  # why the last action failed
        self.used: Widget | None = None  # the control that it came from
        self.rows: dict[Location, Widget] = {}  # of the fields that are on the screen
        self.ahead = Ahead(session)
        self.commands: dict[str, Callable[[View, int], View]] = {}  # of buttons in HTML, by their `data-act`
        self._bindings: list[Binding] = []
        self._named: WeakValueDictionary[str, Widget] = WeakValueDictionary()
        self._quiet = False
        # Each widget would make a layout and a style of its own, tripling what a page has to load.
        self._layout = w.Layout()
        self._styles: dict[type, Widget] = {}
        self.progress = Progress(self.text("progress"))

    def act(self, action: Callable[[], View | None], used: Widget | None = None) -> None:
        """Do what a person asked for: show the view that it gives, or say why not."""
        if self._quiet:
            return
        self.notice, self.used = "", used
        try:
            with showing_progress(self.progress.show):
                view = action()
            if view:
                self.session.show(view)
        except ScheduleError as error:
            self.notice = error.reason
        self.progress.hide()
        self.render()

    def apply(self, edit: Edit, used: Widget | None = None) -> None:
        self.act(lambda: edit(self.session.view), used)

    def render(self) -> None:
        self.rows = {}
        with self.quietly():
            for binding in self._bindings:
                binding(self.session.view)

    @contextlib.contextmanager
    def quietly(self) -> Iterator[None]:
        """Changes to controls that no person made."""
        before, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = before

    def on_render(self, binding: Binding) -> None:
        self._bindings.append(binding)

    def apart(self, build: Callable[[], T]) -> tuple[T, Binding]:
        """Build widgets that come and go. The caller renders them, by the binding that this returns."""
        outer, self._bindings = self._bindings, []
        inner = self._bindings
        try:
            built = build()
        finally:
            self._bindings = outer

        def render(view: View) -> None:
            for binding in inner:
                binding(view)

        return built, render

    def bind(self, widget: Widget, **traits: Callable[[View], object]) -> Widget:
        """Keep some of a widget's traits at what the view gives for them."""
        self.on_render(lambda view: update(widget, **{name: read(view) for name, read in traits.items()}))
        return widget

    def when(self, condition: Callable[[View], object], widget: Widget) -> Widget:
        """Hide a widget while a condition is false."""
        self.on_render(lambda view: flag(widget, "hidden", not condition(view)))
        return widget

    def make(self, kind: Any, classes: str = "", **traits: object) -> Widget:
        if "style" in kind.class_trait_names():
            style = kind.style.klass
            if style not in self._styles:
                self._styles[style] = style()
            traits["style"] = self._styles[style]
        names = [f"lrx-{name}" for name in classes.split()]
        return kind(layout=self._layout, _dom_classes=names, **_spelled(kind, traits))

    def box(self, classes: str, *children: Widget) -> Widget:
        return self.make(w.Box, classes, children=children)

    def text(self, classes: str = "note", value: str = "") -> Widget:
        return self.make(w.HTML, classes, value=value)

    def note(self, texts: Callable[[View], Sequence[str]], classes: str = "note") -> Widget:
        """Paragraphs of plain text."""
        return self.bind(self.text(classes), value=lambda view: lines(*texts(view)))

    def button(self, label: str, tooltip: str, edit: Edit, classes: str = "") -> Widget:
        button = self.make(w.Button, classes, description=label, tooltip=tooltip)
        button.on_click(lambda _: self.apply(edit, button))
        return button

    def control(
        self, kind: type, label: str, tooltip: str, change: Change | None = None, classes: str = "", **traits: object
    ) -> Widget:
        """The page knows it by the id of its model, which stands in its classes."""
        name = uuid.uuid4().hex
        if issubclass(kind, _BOXES):
            classes += " box"
            traits["continuous_update"] = False
        if kind is w.Checkbox:
            traits["indent"] = False
        control = self.make(kind, f"{classes} id-{name}", description=label, tooltip=tooltip, model_id=name, **traits)
        self._named[name] = control
        if change:
            control.observe(lambda event: self.apply(lambda view: change(view, event.new), control), "value")
        return control

    def find(self, name: str) -> Widget | None:
        """A control by the page's name for it. A late message may name one that is gone."""
        control = self._named.get(name)
        return control if control and control.comm else None

    def enter(self, name: str, text: str) -> None:
        if box := self.find(name):
            box.value = text
        else:
            self.notice = f"{quoted(text)} is not applied: an earlier edit has taken its box away."
            self.used = None
            self.render()

    def menu(
        self,
        label: str,
        tooltip: str,
        options: Callable[[View], Options],
        chosen: Callable[[View], object],
        change: Change,
        classes: str = "",
        kind: type = w.Dropdown,
    ) -> Widget:
        menu = self.control(kind, label, tooltip, change, classes)
        self.on_render(lambda view: select(menu, options(view), chosen(view)))
        return menu

    def switch(self, setting: str, label: str, tooltip: str) -> Widget:
        """A checkbox for one of the view's settings."""
        checkbox = self.control(w.Checkbox, label, tooltip, _setting(setting))
        return self.bind(checkbox, value=lambda view: getattr(view, setting))

    def choice(self, setting: str, label: str, tooltip: str, options: Callable[[View], Options]) -> Widget:
        """A menu for one of the view's settings."""
        return self.menu(label, tooltip, options, lambda view: getattr(view, setting), _setting(setting))

    def close(self) -> None:
        for shared in (self._layout, *self._styles.values()):
            shared.close()


def _setting(name: str) -> Change:
    return lambda view, value: view.but(**{name: value})


def _spelled(kind: type, traits: dict[str, object]) -> dict[str, object]:
    """ipywidgets 7 has a tooltip only on the label of most controls."""
    if hasattr(kind, "tooltip"):
        return traits
    return {"description_tooltip" if name == "tooltip" else name: value for name, value in traits.items()}


def update(widget: Widget, **traits: object) -> None:
    """Set what differs, in one message."""
    traits = _spelled(type(widget), traits)
    changes = {name: value for name, value in traits.items() if getattr(widget, name) != value}
    if changes:
        with widget.hold_sync():
            for name, value in changes.items():
                setattr(widget, name, value)


def select(menu: Widget, options: Options, chosen: object) -> None:
    """Fill a menu. It goes by the place of the chosen value, since ipywidgets takes `None` for no choice."""
    values = [value for _, value in options]
    with menu.hold_sync():
        update(menu, options=tuple(options))
        if values:
            update(menu, index=values.index(chosen) if chosen in values else 0)


def static(*names: str) -> str:
    """Scripts or style sheets of the package, joined."""
    return "\n".join((files("lrexplorer._explorer") / "static" / name).read_text("utf-8") for name in names)


def lines(*texts: str) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def flag(widget: Widget, name: str, on: object) -> None:
    if on:
        widget.add_class(f"lrx-{name}")
    else:
        widget.remove_class(f"lrx-{name}")


def close(widget: Widget) -> None:
    for child in getattr(widget, "children", ()):
        close(child)
    widget.close()


class Scripted(anywidget.AnyWidget):
    """It tells its script the id of its model, which `keepHearing` in hearing.js needs."""

    own_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, **traits: object) -> None:
        own_id = uuid.uuid4().hex
        super().__init__(model_id=own_id, own_id=own_id, **traits)

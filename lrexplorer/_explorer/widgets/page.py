"""The explorer's talk with the browser: gestures and files come in, and pictures, copies and downloads go out."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

import ipywidgets as w
import traitlets
from IPython.core.getipython import get_ipython

from lrexplorer._core import storage
from lrexplorer._plot.study import study_figure

from .. import keeping, links, messages
from ..actions import opening
from ..frame import Frame, pane, report
from ..gestures import Dragging, drawn, handle_marks
from ..messages import Clip, Contents, Download, Hello, Kept, Slide, Welcome
from ..view import View
from .kit import Kit, Scripted, Widget, static

_MOST_GUESTS = 8

Listener: TypeAlias = Callable[[messages.Message, Sequence[memoryview]], messages.Answer | None]

# They are joined into one module, so each sees the others' functions.
_SCRIPTS = (
    "hearing",
    "kernel",
    "reshape",
    "handles",
    "readout",
    "plot",
    "sketch",
    "ahead",
    "controls",
    "transfer",
    "visit",
    "screen",
)


class Screen(Scripted):
    """The widget that draws the plot, with its text and code."""

    _esm = f"const MARKUP = {json.dumps(static('screen.html'))};\n" + static(*(f"{name}.js" for name in _SCRIPTS))
    _css = static("style.css") + "".join(
        f".lrx .lrx-{end}-{share} {{ --{end}: {share}%; }}\n" for end in ("from", "to") for share in range(101)
    )

    contents = traitlets.Any().tag(sync=True)
    files = traitlets.Unicode().tag(sync=True)  # for the tab to keep; apart from the contents, since they seldom change
    study = traitlets.Any().tag(sync=True)  # a figure of the open logs, which no edit changes
    # As a trait, a drag waits while the kernel is busy with the last, and only the newest is sent.
    drag = traitlets.Dict().tag(sync=True, echo_update=False)

    def listen(self, listener: Listener) -> None:
        self.on_msg(lambda _, content, buffers: self._answer(listener, content, buffers))
        self.observe(lambda change: listener(messages.read(change.new), []), "drag")

    def _answer(self, listener: Listener, content: Mapping[str, Any], buffers: Sequence[memoryview]) -> None:
        """A message with an id always gets an answer, or the page would take it for lost and send it again."""
        answer, attached = None, []
        try:
            message = messages.read(content)
            if isinstance(message, messages.Library):
                attached.append(_plotly_js())
            else:
                answer = listener(message, buffers)
        finally:
            if "id" in content:
                self.send({"id": content["id"], "answer": answer._asdict() if answer else None}, attached)


def _plotly_js() -> bytes:
    """From the installed package, so that nothing loads from the network."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_bytes()


class _Showing(NamedTuple):
    """All that the screen's contents depend on."""

    frame: Frame
    is_refusing: bool
    slide: Slide | None


class Page:
    """`another` makes a second explorer on a view, for someone who comes by a link. Both have one `key`."""

    def __init__(self, kit: Kit, another: Callable[[View, str], Widget], key: str = "") -> None:
        self.kit, self.session = kit, kit.session
        self._another = another
        self._first = self.session.view
        self._first_state = keeping.state_of(self._first)
        self._documents = list(keeping.documents_in(self._first))
        self._edited_at = 0.0
        self._key = key or _cell_key(self._first)
        self._study: object = None
        self._address = ""
        self._owner: Hello | None = None
        self._guests: dict[str, Widget] = {}  # by their tabs
        self._exports: dict[str, Callable[[View], Clip | Download]] = {}
        self._dragging = Dragging(self.session)
        self._shown = self._showing()
        self.screen = kit.make(Screen, "screen", contents=self._contents())
        self.screen.listen(self._receive)
        kit.on_render(self._render)

    def close(self) -> None:
        for guest in self._guests.values():
            guest.close()

    def link(self, view: View) -> links.Link:
        return links.link(view.to_saved(), self._address)

    def _showing(self) -> _Showing:
        return _Showing(self.session.frame, bool(self.session.problems), self.kit.ahead.slide)

    def _render(self, _: View) -> None:
        showing = self._showing()
        if showing.frame is not self._shown.frame:
            self._edited_at = time.time()
        if any(now is not before for now, before in zip(showing, self._shown, strict=True)):
            self._shown = showing
            if (documents := list(keeping.documents_in(showing.frame.view))) != self._documents:
                self._documents = documents
                self.screen.files = keeping.files_of(showing.frame.view, self._first)
            self.screen.contents = self._contents()
        self.kit.ahead.slide = None
        if (study := showing.frame.analysis.study) is not self._study:
            self._study, self.screen.study = study, study and study_figure(study)

    def _contents(self) -> Contents:
        frame, view = self.session.frame, self.session.view
        state, counts = keeping.state_of(view), (len(frame.fields), len(view.entries))
        return Contents(
            picture=drawn(frame, is_sliding=self.kit.ahead.slide is not None),
            parts=report.parts(frame, is_refusing=bool(self.session.problems)),
            code=report.pane_html(frame),
            copy=frame.copied,
            topic=f"{view.plan.schedule.policy} {view.tab} {view.form} {view.native} {counts}",
            lacks=report.not_in_a_copy(frame, is_refusing=bool(self.session.problems)),
            slide=self.kit.ahead.slide,
            key=self._key,
            saved="" if state == self._first_state else Kept(state, self._edited_at).text(),
        )

    def _receive(self, message: messages.Message, buffers: Sequence[memoryview]) -> messages.Answer | None:
        session, kit = self.session, self.kit
        match message:
            case Hello():
                return self._welcome(message)
            case messages.Export():
                return self._export(message)
            case messages.Stops():
                return kit.ahead.previews(message)
            case messages.FindHandles():
                return messages.FoundHandles(handle_marks(session.frame))
            case messages.Grab(name) if slider := kit.find(name):
                session.gesture = None
                slider.grab()
            case messages.Release(name, position) if slider := kit.find(name):
                slider.release(position)
            case messages.Type(name, text):
                kit.enter(name, text)
            case messages.Drag():
                kit.act(lambda: self._dragging.move(message))
            case messages.Zoom(window):
                figure = session.frame.figure
                kit.apply(lambda view: view.but(zoom=figure.scale.within(figure.end, window) if window else None))
            case messages.Undo():
                kit.act(session.undo)
            case messages.Redo():
                kit.act(session.redo)
            case messages.Afresh():
                kit.act(lambda: self._first)
            case messages.Click(name, row):
                kit.apply(lambda view: kit.commands[name](view, row))
            case messages.Drop(names):
                kit.apply(lambda view: self._dropped(view, list(zip(names, map(bytes, buffers), strict=True))))
        return None

    def _dropped(self, view: View, named_contents: Sequence[tuple[str, bytes]]) -> View:
        view, refusals = opening.dropped(view, named_contents)
        self.kit.notice = " ".join(refusals)
        return view

    def _welcome(self, hello: Hello) -> Welcome:
        owner = self._owner = self._owner or hello
        if hello.tab != owner.tab and (hello.visitor or owner.visitor):
            return Welcome(guest=self._guest(hello.tab).model_id)
        self._address = hello.address
        restored = bool(hello.kept) and self._restore(hello.kept, hello.files)
        if hello.link:
            self.kit.act(lambda: opening.linked(self._first, hello.link))
            return Welcome()
        return Welcome(restored=restored)

    def _restore(self, text: str, kept_files: str) -> bool:
        """Show what a tab has kept, unless this explorer has changed since. Tells whether that is what it shows."""
        kept = Kept.read(text)
        if kept is None:
            return False
        if kept.edited_at > self._edited_at:
            self.kit.act(lambda: keeping.view_of(kept.state, kept_files, self._first))
            return self.session.view is not self._first
        return json.dumps(keeping.state_of(self.session.view)) == json.dumps(kept.state)

    def _guest(self, tab: str) -> Widget:
        if tab not in self._guests:
            if len(self._guests) == _MOST_GUESTS:
                self._guests.pop(next(iter(self._guests))).close()
            self._guests[tab] = self._another(self._first, self._key)
        return self._guests[tab]

    def _export(self, request: messages.Export) -> Clip | Download | None:
        self._address = request.address
        made: list[Clip | Download] = []
        self.kit.apply(lambda view: made.append(self._exports[request.button](view)))
        return made[0] if made else None

    # The page takes the clicks on these buttons, and asks for their content once every pending edit has arrived.

    def copy_button(self, label: str, tooltip: str, clip: Callable[[View], Clip]) -> Widget:
        return self._export_button(label, tooltip, clip, "copies")

    def download_button(self, label: str, tooltip: str, file: Callable[[View], Download]) -> Widget:
        return self._export_button(label, tooltip, file, "downloads")

    def _export_button(self, label: str, tooltip: str, make: Callable[[View], Clip | Download], role: str) -> Widget:
        name = str(len(self._exports))
        self._exports[name] = make
        return self.kit.make(w.Button, f"{role} id-{name}", description=label, tooltip=tooltip)

    def files_button(self, label: str, tooltip: str) -> Widget:
        return self.kit.make(w.Button, "chooses", description=label, tooltip=tooltip)

    def share_panel(self) -> list[Widget]:
        copies = [
            self.copy_button("Copy a link", "A link that restores this view", lambda view: Clip(*self.link(view))),
            self.copy_button(
                "Copy as Python", "The call that rebuilds this view", lambda view: Clip(pane.python_call(view))
            ),
            self.kit.button("Start afresh", "Back to the view that the explorer was started on", lambda _: self._first),
        ]
        downloads = [
            self.download_button(
                "Save plan",
                "Download this view as JSON; drop the file here to open it",
                lambda view: Download("plan.json", storage.dumps(view.to_saved())),
            ),
            self.download_button(
                "Code (.py)", "Download the code", lambda view: Download("schedule.py", pane.code(view))
            ),
            self.download_button(
                "Values (.csv)",
                f"Download every step's values, or {pane.MOST_ROWS:,} evenly spaced ones",
                lambda view: Download("schedule.csv", pane.values_csv(view)),
            ),
        ]
        return [self.kit.box("line", *copies), self.kit.box("line", *downloads)]


def _cell_key(first: View) -> str:
    """A name that is the same whenever the running cell of this notebook makes this view."""
    request: dict[str, Any] = getattr(get_ipython(), "parent_header", None) or {}
    # In a host that gives cells no id, the cell's text stands for it.
    cell = str(request.get("metadata", {}).get("cellId") or request.get("content", {}).get("code", ""))
    notebook = os.environ.get("JPY_SESSION_NAME", "")
    return hashlib.sha256(json.dumps([notebook, cell, first.to_saved()]).encode()).hexdigest()[:24]

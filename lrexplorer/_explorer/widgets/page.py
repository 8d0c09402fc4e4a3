"""The explorer's talk with the browser: gestures and files come in, and copies and downloads go out."""

from collections.abc import Callable
from typing import Any

from ..._files.document import Document, decode
from ..._model import storage
from .. import exports, opening
from ..dragging import Dragging
from ..view import View
from .kit import Kit, Widget
from .screen import Screen


class Page:
    def __init__(self, kit: Kit, *, follow_link: bool) -> None:
        self.kit, self.session = kit, kit.session
        self._follow_link = follow_link
        self._dragging = Dragging(kit.session)
        self.screen = kit.make(Screen, "screen")
        self.screen.on_msg(lambda _, message, buffers: self._receive(message, buffers))
        self.screen.observe(lambda change: self._receive(change.new, []), "gesture")
        kit.on_render(lambda _: self.screen.show(self.session.frame))

    def choose_files(self) -> None:
        self._send("choose")

    def _send(self, kind: str, text: str = "", **content: Any) -> None:
        self.screen.send({"kind": kind, **content}, [text.encode()])

    def _receive(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """What happened on the page."""
        session, kit = self.session, self.kit
        match message:
            case {"kind": "hello"}:
                kit.page = message["page"]
                if message["needs_plotly"]:
                    self.screen.send_plotly()
                if self._follow_link and message["link"]:
                    self._follow_link = False
                    kit.apply(lambda view: opening.opened(view, [Document("link", message["link"])]))
            case {"kind": "grab"}:
                session.gesture = None
            case {"kind": "drag"}:
                kit.act(lambda: self._dragging.move(*(message[key] for key in ("gesture", "index", "x", "y", "grain"))))
            case {"kind": "zoom"}:
                kit.apply(lambda view: view.with_settings({"zoom": message["range"]}))
            case {"kind": "undo" | "redo" as direction}:
                kit.act(getattr(session, direction))
            case {"kind": "files"}:
                files = zip(message["names"], buffers, strict=True)
                kit.apply(lambda view: opening.opened(view, [decode(name, bytes(data)) for name, data in files]))
            case {"kind": command, "index": index} if command in kit.commands:
                kit.apply(lambda view: kit.commands[command](view, index))

    def share_panel(self) -> list[Widget]:
        kit = self.kit

        def download(label: str, tooltip: str, name: str, text: Callable[[View], str]) -> Widget:
            return kit.button(label, tooltip, lambda view: self._send("download", name=name, text=text(view)))

        def copy(label: str, tooltip: str, text: Callable[[View], str]) -> Widget:
            return kit.button(label, tooltip, lambda view: self._send("copy", text=text(view)))

        link = copy("Copy a link", "A link that restores this view", lambda view: exports.link(view, kit.page))
        call = copy("Copy as Python", "The call that rebuilds this view after a kernel restart", exports.python_call)
        files = [
            download(
                "Save plan",
                "Download this view as JSON; drop the file here to open it",
                "plan.json",
                lambda view: storage.dumps(view.to_saved()),
            ),
            download("Code (.py)", "Download the code", "schedule.py", exports.code),
            download(
                "Values (.csv)",
                f"Download every step's values, or {exports.MOST_ROWS:,} evenly spaced ones",
                "schedule.csv",
                exports.values_csv,
            ),
        ]
        return [kit.box("line", link, call), kit.box("line", *files)]

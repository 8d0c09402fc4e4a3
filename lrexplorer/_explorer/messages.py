"""What the page and the kernel say to each other. `static/` holds the other end."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias, TypedDict

# From the page. On the wire, each is its fields and a "kind", which is its name in lower case.


class Hello(NamedTuple):
    """The explorer has appeared on a page."""

    tab: str  # stays the same when the page is reloaded
    address: str  # empty in a host whose address is of no use
    visitor: bool  # whether this tab came by a share link
    link: str  # what that link holds, if this explorer is to open it
    kept: str  # the last `saved` of this cell that the tab has seen
    files: str  # and the files that go with it


class Ping(NamedTuple):
    """Its answer tells the page that all that it sent before has been dealt with."""


class Library(NamedTuple):
    """A request for plotly.js."""


class Grab(NamedTuple):
    """A slider begins to move, which begins a new step of the history."""

    slider: str


class Release(NamedTuple):
    """A slider's last move, ahead of the next edit. ipywidgets may still be holding back its own copy."""

    slider: str
    position: int


class Type(NamedTuple):
    """The text that is entered in a box."""

    box: str
    text: str


class Drag(NamedTuple):
    """A handle is held at a point of the plot. Along an axis that is `None`, it is where it began."""

    gesture: float  # the same from press to release
    handle: str
    x: float | None
    y: float | None
    grain: float  # the height of two pixels there


class Zoom(NamedTuple):
    range: list[float] | None


class Undo(NamedTuple):
    pass


class Redo(NamedTuple):
    pass


class Afresh(NamedTuple):
    """Back to the cell's own view."""


class Click(NamedTuple):
    """A click on a button in the HTML around the plot."""

    name: str
    row: int


class Drop(NamedTuple):
    """Files that are dropped or chosen. Their contents come as the message's buffers."""

    names: list[str]


class Export(NamedTuple):
    """A request for what a button copies or downloads."""

    button: str
    address: str


class FindHandles(NamedTuple):
    """A request for the handles, which the picture of a slider's move comes without."""


class Stops(NamedTuple):
    """A request for the previews at some of a slider's positions, the most urgent first."""

    slider: str
    positions: list[int]


_Edit: TypeAlias = Grab | Release | Type | Drag | Zoom | Undo | Redo | Afresh | Click | Drop
Message: TypeAlias = _Edit | Hello | Ping | Library | Export | FindHandles | Stops
_KINDS = {kind.__name__.lower(): kind for kind in Message.__args__}


def read(content: Mapping[str, Any]) -> Message:
    kind = _KINDS[content["kind"]]
    message: Message = kind(*(content[field] for field in kind._fields))
    return message


# From the kernel.


class HandleMark(TypedDict):
    id: str
    name: str
    x: float
    y: float
    axis: str  # its name in the layout, such as "yaxis2"
    moves: str  # "x", "y" or "xy"


class Picture(TypedDict):
    """All that the plot draws."""

    data: list[dict[str, object]]
    layout: dict[str, Any]
    handles: list[HandleMark] | None  # `None` while a slider moves


class Preview(TypedDict):
    """What the page can show of a slider's move before the kernel has heard of it."""

    picture: Picture
    code: str  # as HTML


class Slide(TypedDict):
    slider: str
    position: int


class Contents(TypedDict):
    """All that the screen shows. It travels as one message."""

    picture: Picture
    parts: dict[str, str]  # the HTML of each element of the class lrx-NAME
    code: str  # as HTML
    copy: str  # what the Copy button gives
    topic: str  # when this changes, the code pane is scrolled anew
    lacks: str  # what is on screen, or is still open, and is not in a copy
    slide: Slide | None  # the slider's move that led here, if nothing else has changed
    key: str  # under which the tab keeps `saved`
    saved: str  # a `Kept` as text; empty while it is the cell's own


class Kept(NamedTuple):
    """What a tab keeps of an explorer."""

    state: object  # see `keeping`
    edited_at: float  # by the kernel's clock

    def text(self) -> str:
        return json.dumps(self._asdict(), separators=(",", ":"))

    @staticmethod
    def read(text: str) -> "Kept | None":
        """`None` for what another release has kept in another form."""
        try:
            fields = json.loads(text)
            return Kept(fields["state"], float(fields["edited_at"]))
        except (ValueError, LookupError, TypeError):
            return None


class Welcome(NamedTuple):
    """The answer to `Hello`."""

    restored: bool = False  # whether the view holds earlier edits
    guest: str = ""  # the model of another explorer, which this tab is to show in place of this one


class Clip(NamedTuple):
    """An answer to `Export`: text for the clipboard."""

    text: str
    caveat: str = ""


class Download(NamedTuple):
    """An answer to `Export`: a file."""

    name: str
    text: str


class FoundHandles(NamedTuple):
    """The answer to `FindHandles`."""

    handles: list[HandleMark]


class Previews(NamedTuple):
    """The answer to `Stops`, for as many of its positions as there was time for. `None` is a value that is refused."""

    previews: list[Preview | None]


Answer: TypeAlias = Welcome | Clip | Download | FoundHandles | Previews

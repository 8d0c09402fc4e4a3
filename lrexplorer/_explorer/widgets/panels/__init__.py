"""The sections that unfold. Each is a function that makes its widgets, bound to the view."""

from collections.abc import Callable

from ..kit import Kit, Widget
from ..page import Page
from .compare import compare_panel, loss_panel
from .files import files_panel
from .run import run_panel
from .structure import curves_panel, phases_panel

FILES = "Open a config or a log"

PANELS: dict[str, Callable[[Kit, Page], list[Widget]]] = {
    "Run: epochs, tokens, batch": run_panel,
    "Phases and continuation": phases_panel,
    "More curves and groups": curves_panel,
    "Compare and sweep": compare_panel,
    FILES: files_panel,
    "Loss forecast": loss_panel,
    "Save and share": lambda kit, page: page.share_panel(),
}

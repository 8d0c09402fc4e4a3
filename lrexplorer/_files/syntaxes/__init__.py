"""Text as settings, and new values back into the text. A syntax knows no trainer, and executes nothing."""

from ..document import Document
from ..settings import Parsed
from .editing import REMOVE, Change, edited
from .reading import read
from .source import NotEditable

__all__ = ["REMOVE", "Change", "NotEditable", "edited", "parse"]


def parse(document: Document) -> Parsed:
    """The settings in a document, whatever its syntax."""
    return read(document).parsed

"""Text from a file, an upload or the clipboard, with a name for messages."""

import codecs
import os
from pathlib import Path
from typing import NamedTuple

from .._errors import ScheduleError
from .._model.storage import valid_path

MAX_BYTES = 500 * 2**20


class Document(NamedTuple):
    name: str
    text: str
    folder: Path | None = None  # where it is, if it was read from a disk
    has_bom: bool = False  # a byte-order mark is no part of the text, but an edited file keeps it


def decode(name: str, data: bytes) -> Document:
    try:
        return Document(name, data.decode("utf-8-sig"), has_bom=data.startswith(codecs.BOM_UTF8))
    except UnicodeDecodeError as error:
        raise ScheduleError(f"{name} is not UTF-8 text (see byte {error.start:,}): save it as UTF-8.") from None


def read(path: str | os.PathLike[str], max_bytes: int = MAX_BYTES) -> Document:
    file = Path(valid_path(path))
    try:
        if file.stat().st_size > max_bytes:
            raise ScheduleError(f"{file.name} is larger than the limit of {max_bytes // 2**20} MB.")
        with file.open("rb") as stream:
            return decode(file.name, stream.read(file.stat().st_size or max_bytes))._replace(folder=file.parent)
    except OSError as error:
        raise ScheduleError(f"Cannot read {str(file)[:200]}: {error.strerror}.") from None

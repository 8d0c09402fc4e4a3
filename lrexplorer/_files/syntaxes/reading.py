"""A document's sections, with what it takes to edit them."""

import functools
from typing import NamedTuple

from ..._errors import ScheduleError
from ..._model.storage import MAX_BYTES
from ..document import Document
from ..settings import Parsed
from .detection import is_notebook, syntax_of
from .flat import Flat, flattened
from .source import source_of
from .tree import too_deep

MAX_NOTEBOOK_BYTES = 50 * 2**20  # with its outputs


class Reading(NamedTuple):
    parsed: Parsed
    flats: list[Flat]


@functools.lru_cache(maxsize=8)  # the explorer reads its files again at each move of a slider
def read(document: Document) -> Reading:
    name = document.name
    limit = MAX_NOTEBOOK_BYTES if is_notebook(document.text) else MAX_BYTES
    if len(document.text) > limit:
        raise ScheduleError(f"{name} is larger than the limit of {limit // 2**20} MB.")
    source = source_of(document)
    try:
        syntax = syntax_of(source)
        trees = syntax.read(source)
        flats = flattened(trees, name)
    except RecursionError:
        raise too_deep(name) from None
    sections = tuple(flat.section for flat in flats)
    remarks = dict.fromkeys(remark for tree in trees for remark in tree.remarks)
    return Reading(Parsed(name, syntax.name, sections, tuple(remarks), document.folder), flats)

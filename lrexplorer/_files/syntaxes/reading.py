"""Which syntax a document is in, and its sections."""

import functools
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

from ..._errors import ScheduleError
from ..._model.storage import MAX_BYTES
from ..document import Document
from ..settings import Parsed
from . import json_text, toml_text, yaml_text
from .flat import Flat, flattened
from .source import Source, source_of
from .tree import Budget, Tree, too_deep


class Syntax(NamedTuple):
    name: str
    read: Callable[[Source], list[Tree]]
    suffixes: tuple[str, ...]
    max_length: int = MAX_BYTES


JSON = Syntax("JSON", json_text.read, (".json",))
YAML = Syntax("YAML", yaml_text.read, (".yaml", ".yml"))
TOML = Syntax("TOML", toml_text.read, (".toml",))
SYNTAXES = (JSON, YAML, TOML)

_TOML_LINE = re.compile(r"""\[[\w. ]+\]|[\w."'-]+[ \t]*=""")


class Reading(NamedTuple):
    parsed: Parsed
    flats: list[Flat]


@functools.lru_cache(maxsize=8)  # the explorer reads its files again at each move of a slider
def read(document: Document) -> Reading:
    name = document.name
    if len(document.text) > MAX_BYTES:
        raise ScheduleError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB.")
    source = source_of(document)
    syntax = _syntax(source)
    try:
        trees = syntax.read(source)
        budget = Budget(name)
        flats = [flattened(tree, name, budget) for tree in trees]
    except RecursionError:
        raise too_deep(name) from None
    sections = tuple(flat.section for flat in flats)
    remarks = dict.fromkeys(remark for tree in trees for remark in tree.remarks)
    return Reading(Parsed(name, syntax.name, sections, tuple(remarks), document.folder), flats)


def _syntax(source: Source) -> Syntax:
    opening = re.search(r"^[ \t]*([^\s#].*)", source.text, re.MULTILINE)
    if opening is None:
        raise ScheduleError(f"{source.file.name} is empty.")
    if opening[1].startswith("{"):
        try:
            json_text.validated(source)
            return JSON
        except ScheduleError:
            pass
    suffix = PurePath(source.file.name).suffix.lower()
    for syntax in SYNTAXES:
        if suffix in syntax.suffixes:
            return syntax
    return TOML if _TOML_LINE.match(opening[1]) else YAML

"""JSON, YAML and TOML, parsed safely and within limits."""

import json
import re
import tomllib
from pathlib import PurePath
from typing import Any

import yaml

from ..._errors import MAX_DATA_DEPTH, MAX_DATA_ITEMS, ScheduleError, quoted, refuse_oversized
from ..._model.storage import MAX_BYTES
from ..document import Document

_SYNTAXES = {".json": "JSON", ".toml": "TOML", ".yaml": "YAML", ".yml": "YAML"}
_TOML_LINE = re.compile(r"""\[[\w. ]+\]|[\w."'-]+[ \t]*=""")


class _Loader(yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):  # type: ignore[misc]
    """YAML 1.1 takes `1e-4` for text, since it has no dot."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse(document: Document) -> object:
    """The data in a document. JSON is known by its content, and TOML by its name or its first line."""
    name, text = document.name, document.text.removeprefix("\ufeff")
    if len(text) > MAX_BYTES:
        raise ScheduleError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB.")
    # Text copied from a chat keeps its code fence; blanking it keeps the line numbers.
    lines = ["" if line.startswith("```") else line for line in re.split(r"\r\n?|\n", text)]
    opening = next((line for line in map(str.strip, lines) if line and line[0] != "#"), None)
    if opening is None:
        raise ScheduleError(f"{name} is empty.")
    syntax = _SYNTAXES.get(PurePath(name).suffix.lower(), "TOML" if _TOML_LINE.match(opening) else "YAML")
    try:
        data = _parsed(name, "\n".join(lines), syntax)
    except ScheduleError:
        raise
    except RecursionError:
        raise _too_deep(name) from None
    except (ValueError, LookupError, AttributeError, yaml.YAMLError) as error:  # a wrong YAML tag raises any of them
        raise ScheduleError(f"{name} is not valid {syntax}: {_cause(error, lines)}.") from None
    refuse_oversized(data, name)
    return data


def _parsed(name: str, text: str, syntax: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        if syntax == "JSON":
            raise
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as copied from a web page
    if syntax == "TOML":
        return tomllib.loads(text)
    _measure(name, text)
    return yaml.load(text, _Loader)


def _cause(error: Exception, lines: list[str]) -> str:
    if isinstance(error, json.JSONDecodeError):
        cause, number = error.msg, error.lineno
        if error.doc[: error.pos].rstrip().endswith(",") and error.doc.startswith(("}", "]"), error.pos):
            cause = "it allows no comma before a closing bracket"
        elif error.doc.startswith(("//", "/*", "#"), error.pos):
            cause = "it allows no comments"
    elif isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        cause, number = str(error.problem)[:200], min(error.problem_mark.line + 1, len(lines))
        if lines[number - 1].lstrip(" ").startswith("\t"):
            cause = "indent with spaces, not tabs"
    else:
        return " ".join(str(error)[:200].split())
    return f"{cause} (line {number}: {quoted(lines[number - 1].strip())})"


def _too_deep(name: str) -> ScheduleError:
    return ScheduleError(f"{name} is nested more than {MAX_DATA_DEPTH} levels deep.")


def _measure(name: str, text: str) -> None:
    """Count what the aliases would expand to, before anything is built."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DATA_DEPTH:
            raise _too_deep(name)
        if count > 2 * MAX_DATA_ITEMS:  # keys count here too
            raise ScheduleError(f"{name} holds more than {MAX_DATA_ITEMS:,} values, counting each use of an alias.")

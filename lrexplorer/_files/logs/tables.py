"""JSON, JSON lines and delimited text, each as a table of named columns."""

import csv
import io
import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ..._errors import ScheduleError, quoted
from ..._model.kinds import MAX_COUNT
from ..document import Document
from . import columns

MAX_COLUMNS = 10_000
MAX_TITLE_LINES = 50
_CUT_SHORT = "The last line looks half written, and is left out."
_HEAD = 2**18  # characters that are enough to tell the format
_BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_NUMBER = re.compile(r"\s*\d[\d.,eE+-]*\s*")
_SETTING = re.compile(r"\s*(- )?\"?[A-Za-z_][\w./-]*\"?\s*(=|:(\s|$))")  # a line of YAML or TOML


class Table:
    names: list[str]
    notes: list[str]
    decimal_comma = False
    total: object = None  # the length of the run, if the log states it

    def cells(self, names: Sequence[str]) -> list[Any]:
        """Each column as a list, with `None` or "" in a row that has no value, or already as an array."""
        raise NotImplementedError

    def place(self, row: int) -> str:
        raise NotImplementedError

    def drop_cut_line(self, *vital: str) -> None:
        """Leave out a last line that is half written, where only its values in the `vital` columns can tell."""

    def number(self, cell: object, column: str) -> float | None:
        """NaN for a blank, and `None` for other text."""
        text = str(cell).strip().replace("\N{MINUS SIGN}", "-")
        if text.lower() in _BLANKS or text.lstrip("# ") == column:  # a resumed run writes its header again
            return math.nan
        try:
            return float(text.replace(",", ".") if self.decimal_comma else text)
        except ValueError:
            return None


class Records(Table):
    """A `trainer_state.json`, a JSON list of objects, or an object on each line."""

    def __init__(self, document: Document) -> None:
        self.name, self.notes = document.name, []
        self.lined = not document.text.lstrip().startswith("[") and _has_json_lines(document.text)
        data = self._lines(document.text) if self.lined else self._parsed(document.text)
        records = data.get("log_history") if isinstance(data, dict) else data
        if not isinstance(records, list) or set(map(type, records)) - {dict}:
            raise ScheduleError(f"{self.name} is no log: it must hold a log_history, or a JSON object for each row.")
        self.records: list[dict[str, Any]] = records
        self.names = list(dict.fromkeys(chain.from_iterable(self.records)))
        stated = (record["total_steps"] for record in reversed(self.records) if "total_steps" in record)
        self.total = data.get("max_steps") if isinstance(data, dict) else next(stated, None)

    def _parsed(self, text: str, first_line: int = 1) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            raise ScheduleError(f"{self.name}, line {line:,}, is not valid JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise ScheduleError(f"{self.name} is nested too deep, or holds a number of thousands of digits.") from None

    def _lines(self, text: str) -> list[Any]:
        lines = text.rstrip().split("\n" if "\n" in text else "\r")
        if not lines[-1].rstrip(",").endswith("}"):
            lines.pop()
            self.notes.append(_CUT_SHORT)
        return [self._parsed(line, number) if line.strip() else {} for number, line in enumerate(lines, 1)]

    def cells(self, names: Sequence[str]) -> list[Any]:
        return [[record.get(name) for record in self.records] for name in names]

    def place(self, row: int) -> str:
        return f"{'line' if self.lined else 'entry'} {row + 1:,}"


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class Delimited(Table):
    """Cells between commas, semicolons, tabs, bars or spaces, under a header."""

    def __init__(self, document: Document, header: Header) -> None:
        self.document, self.header, self.notes = document, header, []
        self.names = [name for name in header.names if name]
        self.decimal_comma = header.delimiter != ","

    def drop_cut_line(self, *vital: str) -> None:
        name, text = self.document.name, self.document.text
        *above, last = re.split(r"\r\n?|\n", text[-_HEAD:])[-10:]
        if last.strip() and self._is_cut(above, last, vital):
            self.notes.append(_CUT_SHORT)
            self.document = Document(name, text.removesuffix(last))
        elif last:
            self.document = Document(name, text + ("\r" if "\r" in text else "\n"))

    def _is_cut(self, above: list[str], last: str, vital: Sequence[str]) -> bool:
        """A file that is being written may end inside a row, or a number: `2.5e-05` as `2.5`, `1250` as `12`."""
        _, delimiter, names = self.header
        try:
            rows = [next(_split(iter([line]), delimiter)) for line in (*above, last)]
        except csv.Error:
            return False  # reading the cells will say why
        if len(rows[-1]) < len(names) or last.count('"') % 2:
            return True
        if names[-1] not in vital or last.endswith('"') or len(rows) < 10:
            return False
        cells = [row[len(names) - 1] if len(row) >= len(names) else "" for row in rows]
        *before, value = np.array([self.number(cell, names[-1]) for cell in cells], dtype=np.float64)
        in_line = abs(value - before[-1]) <= 3 * np.abs(np.diff(before)).max()
        return not in_line and len(cells[-1]) < len(cells[-2]) and not np.isnan(before).any()

    def cells(self, names: Sequence[str]) -> list[Any]:
        name, text = self.document.name, self.document.text
        header, width = self.header.names, len(self.header.names)
        for twice in (each for each in names if header.count(each) > 1):
            raise ScheduleError(f"{name} has {header.count(twice)} columns named {quoted(twice)}: rename one.")
        result: list[list[Any]] = [[] for _ in names]
        places = [header.index(each) for each in names]
        if clean := self._clean(places):
            return clean
        rows = _split(self._body(text), self.header.delimiter)
        try:
            while batch := list(islice(rows, 256)):  # few enough to spare the garbage collector
                if set(map(len, batch)) != {width}:
                    batch = [self._evened(row, len(result[0]) + index) for index, row in enumerate(batch)]
                for cells, place in zip(result, places, strict=True):
                    cells += [row[place] for row in batch]
        except csv.Error as error:
            raise ScheduleError(
                f"{name} is not a valid table after {self.place(len(result[0]) - 1)}: {error}."
            ) from None
        return result

    def _body(self, text: str) -> Iterator[str]:
        # Unlike a StringIO, this does not widen the text to four bytes a character.
        lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8")
        return islice(lines, self.header.line + 1, None)

    def _clean(self, places: list[int]) -> list[Any] | None:
        """Arrays from numpy's quicker parser, if no cell needs care or a message. The first is a counter."""
        (_, delimiter, names), text = self.header, self.document.text
        if delimiter == " ":
            return None
        if self.decimal_comma:
            text = text.replace(",", ".")
        for after in (delimiter, delimiter, "\r" if "\r" in text else "\n"):  # numpy takes no blank for a number
            text = text.replace(delimiter + after, f"{delimiter}nan{after}")
        read = dict.fromkeys(places, "f8") | {places[0]: "i8"}
        kinds = [(str(place), read.get(place, "U1")) for place in range(len(names))]
        try:
            with warnings.catch_warnings(action="error"):  # of no rows; in older numpy, of 1.5 as an integer too
                rows = np.loadtxt(self._body(text), kinds, None, delimiter, quotechar='"', ndmin=1)
        except (ValueError, Warning):
            return None
        arrays = [rows[str(place)].astype(np.float64) for place in places]
        return None if any(((each < 0) | (each > MAX_COUNT)).any() for each in arrays) else arrays

    def _evened(self, row: list[str], index: int) -> list[str]:
        width = len(self.header.names)
        if row and row[0].startswith("#"):
            return [""] * width
        if any(cell.strip() for cell in row[width:]):
            raise ScheduleError(
                f"{self.document.name}, {self.place(index)}, has {len(row)} cells under a header of {width}: "
                f"does a value hold a {self.header.delimiter!r} without quotes around it?"
            )
        return row + [""] * (width - len(row))

    def place(self, row: int) -> str:
        return f"line {self.header.line + row + 2:,}"


def _split(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    return map(str.split, lines) if delimiter == " " else csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _has_json_lines(text: str) -> bool:
    lines = re.findall(r"(?m)^\{.*", text[:_HEAD].lstrip().replace("\r", "\n"))[:2]
    return any(map(_is_object, lines)) and (len(lines) > 1 or '"current_steps"' in lines[0])


def is_json_log(text: str) -> bool:
    head = text[:_HEAD].lstrip()
    return bool(re.match(r"\[\s*\{", head)) or '"log_history"' in head or _has_json_lines(text)


def find_header(text: str) -> Header | None:
    """The first line that names a counter or a rate, and has numbers below it."""
    lines = list(islice(io.StringIO(text[:_HEAD], newline=""), MAX_TITLE_LINES + 10))
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        below = [each for each in lines[number + 1 :] if re.search(r"\w", each) and not each.startswith("#")][:1]
        if not below or _SETTING.match(line) or _SETTING.match(below[0]):
            continue
        for delimiter in "\t;,| ":
            try:
                [names], [row] = (_split(iter([each]), delimiter) for each in (line.lstrip("# "), below[0]))
            except csv.Error:
                continue
            names = [name.strip() for name in names]
            known = columns.step(names) or columns.epoch(names) or columns.rates(names)
            if known and len(names) > 1 and any(map(_NUMBER.fullmatch, row)) and not any(map(_NUMBER.fullmatch, names)):
                return Header(number, delimiter, names)
    return None


def is_console_output(text: str) -> bool:
    lines = text[:_HEAD].splitlines()
    with_rate = sum(bool(re.search(r"(?i)\b(lr|learning.rate)\W{1,4}\d", line)) for line in lines if len(line) > 50)
    return with_rate > max(3, len(lines) / 5)


def table(document: Document) -> Table:
    name, text = document.name, document.text
    if not text or text.isspace():
        raise ScheduleError(f"{name} is empty.")
    if text.startswith("```"):  # pasted from a chat or a bug report
        document = Document(name, text := re.sub(r"(?m)^```.*", "", text))
    found: Table
    if is_json_log(text):
        found = Records(document)
    elif header := find_header(text):
        found = Delimited(document, header)
    elif is_console_output(text):
        raise ScheduleError(f"{name} looks like console output. Use the run's CSV or JSON log, or a table of step,lr.")
    elif text.lstrip().startswith("{"):
        found = Records(document)
    else:
        raise ScheduleError(
            f"{name} is no log: it is not JSON, and its first {MAX_TITLE_LINES} lines have no header "
            "such as step,lr with a row of numbers right below it."
        )
    if len(found.names) > MAX_COLUMNS:
        raise ScheduleError(f"{name} has {len(found.names):,} columns: the limit is {MAX_COLUMNS:,}.")
    return found

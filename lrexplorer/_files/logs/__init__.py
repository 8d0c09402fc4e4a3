"""Training logs: the rate that each logged step really had."""

import contextlib
import math
import os
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import ScheduleError, quoted, unknown
from ..._formula.evaluate import Floats
from ..._model.kinds import MAX_COUNT
from ..document import Document, read
from . import columns, tables

_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*")


@dataclass(frozen=True, eq=False)
class Log:
    """A run's logged rates, in the order of its own counter."""

    name: str
    steps: NDArray[np.int64] = field(repr=False)
    lr: Floats = field(repr=False)
    loss: Floats | None = field(default=None, repr=False)  # NaN at a step that has none
    column: str = "lr"
    columns: tuple[str, ...] = ("lr",)  # the rate columns to choose from
    unit: str = "step"  # or "epoch": what `steps` counts
    total_steps: int | None = None  # the length of the run, if the log states it
    notes: tuple[str, ...] = ()  # rows that were left out, and why
    epochs: Floats | None = field(default=None, repr=False)  # beside `steps` that count steps; NaN in a row without
    stride: int | None = None  # the optimizer updates in one count of `steps`, where the user has said so

    def __post_init__(self) -> None:
        for array in (self.steps, self.lr, self.loss, self.epochs):
            if array is not None:
                array.setflags(write=False)


def read_log(path: str | os.PathLike[str], *, column: str | None = None) -> Log:
    """The steps, rates and losses in a `trainer_state.json`, a file of JSON lines or a CSV table.

    `column` chooses among several rates, which `log.columns` lists.
    """
    return parse_log(read(path), column)


def looks_like_log(document: Document) -> bool:
    """Whether it is a log rather than a config, be it one that `parse_log` refuses."""
    text = document.text
    return tables.is_json_log(text) or bool(tables.find_header(text)) or tables.is_console_output(text)


def parse_log(document: Document, column: str | None = None) -> Log:
    name, table = document.name, tables.table(document)
    epoch, loss, rates = columns.epoch(table.names), columns.loss(table.names), columns.rates(table.names)
    counter = columns.step(table.names) or epoch
    if column is not None and column not in table.names:
        raise unknown("column", column, rates or table.names)
    if counter is None or not (rates or column):
        listed = ", ".join(each[:80] for each in table.names[:40]) + ", …" * (len(table.names) > 40)
        lacking = "learning-rate" if counter else "step or epoch"
        raise ScheduleError(f"{name} has no {lacking} column. Its columns are: {listed or 'none'}.")
    column = column or columns.main_rate(rates)
    wanted = list(dict.fromkeys(filter(None, [counter, column, loss, epoch])))
    table.drop_cut_line(counter, column)
    reader = _Columns(name, table, dict(zip(wanted, table.cells(wanted), strict=True)))
    steps, lr = reader.counts(counter), reader.numbers(column)
    rated = ~np.isnan(lr)
    if not rated.any():
        raise ScheduleError(f"{name} has no value in its column {quoted(column)}.")
    reader.refuse((lr < 0) | np.isinf(lr), column, "a rate is finite, and not negative")
    whole = (steps >= 0) & (steps <= MAX_COUNT) & (steps == np.floor(steps))
    reader.refuse(rated & ~whole, counter, "a row with a rate needs a whole number here, from 0 to 10**15")
    rows = _latest(steps, rated)
    epochs = reader.numbers(epoch, lenient=True) if epoch and epoch != counter else None
    if repeats := int(rated.sum()) - rows.size:
        if epochs is not None and ((np.diff(steps[rated]) < 0) & (np.diff(epochs[rated]) > 0)).any():
            raise ScheduleError(f"{name}: {quoted(counter)} starts over in each epoch. Log the run's global step.")
        table.notes.append(f"Rows that a later row of the same {counter} replaces, as after a resume: {repeats:,}.")
    total = table.number(table.total, "") or 0
    return Log(
        name,
        steps[rows].astype(np.int64),
        lr[rows],
        _at(steps[rows], steps, reader.numbers(loss, lenient=True)) if loss else None,
        column,
        tuple(dict.fromkeys([*rates, column])),
        "epoch" if counter == epoch else "step",
        int(total) if 1 <= total <= MAX_COUNT else None,
        tuple(dict.fromkeys(table.notes)),
        None if epochs is None else _at(steps[rows], steps, epochs),
    )


def _latest(steps: Floats, present: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each step in turn, its last row among those `present`."""
    rows = np.flatnonzero(present)
    rows = rows[np.argsort(steps[rows], kind="stable")]
    return rows[np.diff(steps[rows], append=np.inf) > 0]


def _at(wanted: Floats, steps: Floats, values: Floats) -> Floats | None:
    """The values at the `wanted` steps. Some loggers give each metric a row of its own."""
    if np.array_equal(wanted, steps):
        return None if np.isnan(values).all() else values.copy()
    rows = _latest(steps, ~np.isnan(values) & np.isfinite(steps))
    if not rows.size:
        return None
    nearest = rows[np.minimum(np.searchsorted(steps[rows], wanted), rows.size - 1)]
    return np.where(steps[nearest] == wanted, values[nearest], np.nan)


@dataclass
class _Columns:
    """Cells as numbers, with NaN for a blank."""

    name: str
    table: tables.Table
    cells: dict[str, Any]

    def numbers(self, column: str, *, lenient: bool = False) -> Floats:
        cells = self.cells[column]
        if isinstance(cells, np.ndarray):
            return cells
        if isinstance(self.table, tables.Delimited) or bool not in map(type, cells):
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                return np.array([math.nan if cell is None or cell == "" else float(cell) for cell in cells])
        values = [self.table.number(cell, column) for cell in cells]
        if not lenient:
            self.refuse(np.array([value is None for value in values]), column, "it must be a number")
        return np.array(values, dtype=np.float64)

    def counts(self, column: str) -> Floats:
        """As `numbers`, but a spreadsheet's `1,250` or `1.250` is 1250."""
        cells = self.cells[column]
        if isinstance(self.table, tables.Records) or isinstance(cells, np.ndarray) or "".join(cells).isdigit():
            return self.numbers(column)
        texts = [cell.strip() for cell in cells]
        if not all(re.fullmatch(r"\d+\.000|", text) for text in texts):  # just printed with three decimals
            plain = {text: re.sub(r"\D", "", text) for text in texts if _GROUPED.fullmatch(text)}
            self.cells[column] = [plain.get(text, text) for text in texts]
        return self.numbers(column)

    def refuse(self, wrong: NDArray[np.bool_], column: str, rule: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            cell = quoted(self.cells[column][row])
            raise ScheduleError(f"{self.name}, {self.table.place(row)}: {column[:80]} = {cell}: {rule}.")

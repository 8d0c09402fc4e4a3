"""From a table to a log: choosing its columns, checking their cells, and putting its rows in order."""

import contextlib
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrexplorer._core.kinds import MAX_COUNT
from lrexplorer._errors import ScheduleError, quoted, unknown
from lrexplorer._expr.evaluate import Flags, Floats

from ..log import Log, Losses
from . import columns
from .table import LogTable, widened

MAX_COLUMNS = 10_000
_KERAS_RATE = "epoch_learning_rate"  # its TensorBoard callback writes this at a "step" that counts epochs
_MISSED_A_ROW = 1.9  # of the usual gap between two rates
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*")


class _Chosen(NamedTuple):
    step: str | None
    epoch: str | None
    rate: str
    loss: str | None
    measured: str | None  # the loss that a run is judged by


class _Counter(NamedTuple):
    steps: Floats  # of every row
    unit: str = "step"
    total_steps: float | None = None
    counts_rows: bool = False


def log_of(table: LogTable, column: str | None, loss: str | None = None) -> Log:
    table = widened(table)
    chosen = _choose(table, column, loss)
    table.drop_cut_line([chosen.step or chosen.epoch or "", chosen.rate])
    cells = _Columns(table, list(dict.fromkeys(filter(None, chosen))))
    lr = cells.numbers(chosen.rate)
    rated = ~np.isnan(lr)
    if not rated.any():
        raise ScheduleError(f"{table.name} has no value in its column {quoted(chosen.rate)}.")
    cells.refuse((lr < 0) | np.isinf(lr), chosen.rate, "a rate is finite, and not negative")
    epochs = cells.numbers(chosen.epoch, lenient=bool(chosen.step)) if chosen.epoch else None
    counter = _step_counter(cells, chosen.step, epochs, rated) if chosen.step else _epoch_counter(cells, chosen, rated)
    rows = _latest(counter.steps, rated & ~np.isnan(counter.steps))
    if repeats := int(rated.sum()) - rows.size:
        name = chosen.step or chosen.epoch
        table.notes.append(f"Rows that a later row of the same {name} replaces, as after a resume: {repeats:,}.")
    if chosen.rate == _KERAS_RATE:
        counter = counter._replace(unit="epoch")
    steps = counter.steps[rows]
    total = counter.total_steps or 0
    nan_after = _last_step_before_nan(table, chosen.rate, counter.steps, rows)
    if nan_after is not None:
        table.notes.append(f"Its rate turns NaN after {counter.unit} {nan_after:,}. Those rows are left out.")
    return Log(
        table.name,
        steps.astype(np.int64),
        lr[rows],
        loss=_at(steps, counter.steps, cells.numbers(chosen.loss, lenient=True)) if chosen.loss else None,
        column=chosen.rate,
        columns=tuple(dict.fromkeys([*columns.rates(table.names), chosen.rate])),
        unit=counter.unit,
        total_steps=int(total) if 1 <= total <= MAX_COUNT else None,
        notes=tuple(dict.fromkeys(table.notes)),
        epochs=_at(steps, counter.steps, epochs) if epochs is not None and counter.unit == "step" else None,
        counts_rows=counter.counts_rows,
        nan_after=nan_after,
        measured=_measured(cells, chosen, counter.steps, rows),
        loss_columns=tuple(dict.fromkeys([*columns.losses(table.names), *filter(None, [loss])])),
    )


def _measured(cells: "_Columns", chosen: _Chosen, steps: Floats, rated: NDArray[np.intp]) -> Losses | None:
    """A training loss is taken at the rows with a rate. Any other has rows of its own."""
    name = chosen.measured
    if name is None or (name == chosen.loss and columns.is_loss(name)):
        values = _at(steps[rated], steps, cells.numbers(name, lenient=True)) if name else None
        return Losses(name, steps[rated].astype(np.int64), values) if name and values is not None else None
    values = cells.numbers(name, lenient=True)
    # Where the counter starts over or is missing, a row of validation lies at the last row with a rate.
    steps = np.where(np.isnan(steps), np.fmax.accumulate(steps), steps)
    rows = _latest(steps, ~np.isnan(values) & (steps >= 0) & (steps <= MAX_COUNT))
    if not rows.size:
        return _measured(cells, chosen._replace(measured=chosen.loss), steps, rated) if name != chosen.loss else None
    return Losses(name, steps[rows].astype(np.int64), values[rows], is_validation=not columns.is_loss(name))


def _last_step_before_nan(table: LogTable, column: str, steps: Floats, rows: NDArray[np.intp]) -> int | None:
    """Where a NaN first stands in place of a rate that was due. Some tables also have one in each row of validation."""
    if rows.size == steps.size:
        return None
    places = steps if np.isfinite(steps).all() else np.arange(steps.size, dtype=np.float64)
    rows = rows[np.argsort(places[rows])]
    gaps = np.diff(places[rows], append=np.inf)
    interval = np.median(gaps[:-1]) if rows.size > 1 else 0
    before = np.searchsorted(places[rows], places, side="right") - 1
    since = places - places[rows][before]
    due = np.flatnonzero((before >= 0) & (since > 0) & (since >= interval) & (gaps[before] >= _MISSED_A_ROW * interval))
    cells = table.written(column) if due.size else []
    broken = [before[row] for row in due if str(cells[row]).strip().lower().lstrip("+-") == "nan"]
    return int(steps[rows[min(broken)]]) if broken else None


def _choose(table: LogTable, column: str | None, loss: str | None) -> _Chosen:
    names = table.names
    if len(names) > MAX_COLUMNS:
        raise ScheduleError(f"{table.name} has {len(names):,} columns: the limit is {MAX_COLUMNS:,}.")
    step, epoch, rates = columns.step(names), columns.epoch(names), columns.rates(names)
    if column is not None and column not in names:
        raise unknown("column", column, rates or names)
    if loss is not None and loss not in names:
        raise unknown("loss column", loss, columns.losses(names) or names)
    if not (step or epoch or table.is_in_order):
        raise _lacking(table, "step or epoch")
    if not (rates or column):
        raise _lacking(table, "learning-rate")
    rate, *rivals = [column] if column else columns.main_rates(rates)
    if rivals:
        others = ", ".join(map(quoted, rivals[:5]))
        table.notes.append(f"It has several rates. This is the first, {quoted(rate)}, and not {others}.")
    training = loss or columns.loss(names, rate)
    return _Chosen(step, epoch, rate, training, loss or columns.validation_loss(names, rate) or training)


def _lacking(table: LogTable, what: str) -> ScheduleError:
    listed = [name[:80] for name in table.names[:40]]
    if len(table.names) > len(listed):
        listed.append("…")
    return ScheduleError(f"{table.name} has no {what} column. Its columns are: {', '.join(listed) or 'none'}.")


def _step_counter(cells: "_Columns", column: str, epochs: Floats | None, rated: Flags) -> _Counter:
    table, steps = cells.table, cells.counts(column)
    cells.require_whole(steps, rated, column)
    if epochs is None or not np.isfinite(epochs[rated]).all():
        return _Counter(steps, total_steps=table.total_steps or table.stated_count)
    places = steps[rated], epochs[rated]
    if _runs_on(*places):
        return _Counter(steps, total_steps=table.total_steps or table.epoch_size or table.stated_count)
    if not (_starts_over(*places) or (table.epoch_size and (places[1] % 1 == 0).all())):
        return _Counter(steps, total_steps=table.total_steps)
    counted = _across_epochs(*places, table, column)
    steps = np.full(steps.shape, np.nan)
    steps[rated] = counted.steps
    cells.require_whole(steps, rated, column)
    return counted._replace(steps=steps)


def _epoch_counter(cells: "_Columns", chosen: _Chosen, rated: Flags) -> _Counter:
    """Whole epochs are a counter. With fractional ones, or none, the rows are counted."""
    table, kept = cells.table, rated.copy()
    note = "It has no steps, so its rows are counted."
    if chosen.epoch:
        epochs = cells.numbers(chosen.epoch)
        in_range = (epochs >= 0) & (epochs <= MAX_COUNT)
        cells.refuse(rated & ~in_range, chosen.epoch, "a row with a rate needs a number here, from 0 to 1e15")
        if (epochs[rated] % 1 == 0).all():
            return _Counter(epochs, "epoch")
        kept[rated] = _not_run_again(epochs[rated])
        first, last = epochs[kept][[0, -1]]
        note = f"It has no steps, only epochs from {first:g} to {last:g}: a run with epochs says where its rows lie."
    table.notes.append(note)
    return _Counter(np.where(kept, np.cumsum(kept) - 1.0, np.nan), total_steps=table.total_steps, counts_rows=True)


def _not_run_again(epochs: Floats) -> Flags:
    """The rows that no later one goes back behind. Neighbours may share an epoch, which is rounded."""
    restarts = np.where(np.diff(epochs, prepend=-np.inf) < 0, epochs, np.inf)
    earliest_to_come = np.append(np.minimum.accumulate(restarts[::-1])[::-1][1:], np.inf)
    return epochs < earliest_to_come


def _latest(steps: Floats, present: Flags) -> NDArray[np.intp]:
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


class _Columns:
    """Some columns of a table as numbers, with NaN for a blank."""

    def __init__(self, table: LogTable, names: Sequence[str]) -> None:
        self.table, self.cells = table, dict(zip(names, table.cells(names), strict=True))

    def numbers(self, column: str, *, lenient: bool = False) -> Floats:
        cells = self.cells[column]
        if isinstance(cells, np.ndarray):
            return cells
        if self.table.is_text or bool not in map(type, cells):
            with contextlib.suppress(ValueError, TypeError, OverflowError, RuntimeError):  # the quick way
                return np.array([math.nan if cell is None or cell == "" else float(cell) for cell in cells])  # type: ignore[arg-type]
        values = [self.table.number(cell, column) for cell in cells]
        if not lenient:
            self.refuse(np.array([value is None for value in values]), column, "it must be a number")
        return np.array(values, dtype=np.float64)

    def counts(self, column: str) -> Floats:
        """As `numbers`, but a spreadsheet's `1,250` or `1.250` is 1250."""
        cells = self.cells[column]
        if not self.table.is_text or isinstance(cells, np.ndarray):
            return self.numbers(column)
        texts = [str(cell).strip() for cell in cells]
        has_three_decimals = all(re.fullmatch(r"\d+\.000|", text) for text in texts)
        if not ("".join(texts).isdigit() or has_three_decimals):
            plain = {text: re.sub(r"\D", "", text) for text in texts if _GROUPED.fullmatch(text)}
            self.cells[column] = [plain.get(text, text) for text in texts]
        return self.numbers(column)

    def require_whole(self, steps: Floats, rated: Flags, column: str) -> None:
        whole = (steps >= 0) & (steps <= MAX_COUNT) & (steps == np.floor(steps))
        self.refuse(rated & ~whole, column, "a row with a rate needs a whole number here, from 0 to 1e15")

    def refuse(self, wrong: Flags, column: str, rule: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            raise self.table.refusal(row, column, self.cells[column][row], rule)


def _starts_over(counts: Floats, epochs: Floats) -> bool:
    """Whether the counter falls back, or stays, as the epoch goes up by whole numbers. A resume turns both back."""
    if (epochs != np.floor(epochs)).any():
        return False
    changes = np.diff(counts)[np.diff(epochs) > 0]
    return bool(changes.size and (changes <= 0).mean() >= 0.5)


def _runs_on(counts: Floats, epochs: Floats) -> bool:
    """Whether the counter is seen to go on rising from one epoch to the next."""
    next_epoch = np.diff(epochs) > 0
    return bool(next_epoch.any() and (np.diff(counts)[next_epoch] > 0).all())


def _across_epochs(counts: Floats, epochs: Floats, table: LogTable, column: str) -> _Counter:
    """0-based steps, from rows that each give an epoch and a place in it."""
    first_count = _first_count(counts, epochs, table.epoch_size)
    # A log that starts with a later epoch is taken to count its epochs as it counts their batches.
    first_epoch = int(epochs.min()) if epochs.min() <= 1 else first_count
    seen = int(counts.max()) + 1 - first_count
    size = max(table.epoch_size or table.stated_count or 0, seen)  # older timm states the last index, not the count
    epoch, count = "epoch", column[:80]
    if first_epoch:
        epoch = "(epoch − 1)"
    if first_count:
        count += " − 1"
    note = f"Its {column[:80]} starts over in each epoch, so a step is {size:,} × {epoch} + {count}."
    is_size_stated = bool(table.epoch_size or table.stated_count)
    if not is_size_stated:
        note += " The length of an epoch is assumed, from the furthest row of any."
    table.notes.append(note)
    total = None
    if table.total_epochs and is_size_stated:
        total = size * max(table.total_epochs, int(epochs.max()) + 1 - first_epoch)
    return _Counter((epochs - first_epoch) * size + counts - first_count, total_steps=total)


def _first_count(counts: Floats, epochs: Floats, stated_size: int | None) -> int:
    """Whether batches count from 0 or 1. A row at either end of an epoch tells; else they count as epochs do."""
    if counts.min() == 0:
        return 0
    return 0 if stated_size and counts.max() < stated_size and epochs.min() == 0 else 1

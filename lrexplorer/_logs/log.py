"""A log as a value, and what its counter counts."""

import dataclasses
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lrexplorer._core.kinds import MAX_COUNT, Whole
from lrexplorer._errors import invalid
from lrexplorer._expr.evaluate import Flags, Floats
from lrexplorer._expr.numbers import rounded

_EXACT_IN_A_FLOAT = 2**53
_THIRD_AS_TYPED = 0.011  # 0.33 is taken for 1/3
_EPOCH_ROUNDING = 0.005  # trainers print an epoch with two decimals


class Losses(NamedTuple):
    """One column of losses, on the log's own counter. Validation has rows of its own, which may have no rate."""

    column: str
    steps: NDArray[np.int64]
    values: Floats
    is_validation: bool = False


@dataclass(frozen=True, eq=False)
class Log:
    """A run's logged rates, in the order of its own counter. `lrx.read_log` makes one; lists and arrays are copied.

    Attributes:
        name: The file's, for messages.
        steps: The log's own counter, rising.
        lr: The rate at each of `steps`.
        loss: The training loss there, if the log has one; or the column that `loss=` named.
        measured: The loss that a run is judged by, as `.steps` and `.values`: that of validation, or else `loss`.
        column: The rate column that was read, one of `columns`.
        unit: What `steps` counts: "step" or "epoch".
        total_steps: The length of the run, if the log states it.
        epochs: The epoch at each of `steps`, if the log gives both.
        notes: Rows that were left out and why, and what was assumed.

    >>> import lrexplorer as lrx
    >>> log = lrx.read_log([{"step": 10, "lr": 1e-4}, {"step": 20, "lr": 2e-4}])
    >>> log.steps.tolist(), log.lr.tolist(), log.unit
    ([10, 20], [0.0001, 0.0002], 'step')
    """

    name: str
    steps: NDArray[np.int64] = field(repr=False)
    lr: Floats = field(repr=False)
    loss: Floats | None = field(default=None, repr=False)  # NaN at a step that has none
    column: str = "lr"
    columns: tuple[str, ...] = ("lr",)  # the rate columns to choose from
    unit: str = "step"  # or "epoch": what `steps` counts
    total_steps: int | None = None  # the length of the run, if the log states it
    notes: tuple[str, ...] = ()  # rows that were left out and why, and what was assumed
    epochs: Floats | None = field(default=None, repr=False)  # beside `steps` that count steps; NaN in a row without
    stride: float | None = None  # the optimizer updates in one count of `steps`, where the user has said so
    counts_rows: bool = False  # the log has no counter, so `steps` only numbers its rows, from 0
    nan_after: int | None = None  # the last of `steps` before its rate turns NaN; such rows are left out
    measured: Losses | None = field(default=None, repr=False)
    loss_columns: tuple[str, ...] = ()  # to choose from

    def __post_init__(self) -> None:
        if self.unit not in ("step", "epoch"):
            raise invalid("unit", self.unit, "it must be 'step' or 'epoch'")
        steps = _column("steps", self.steps)
        is_whole = (steps >= 0) & (steps <= _EXACT_IN_A_FLOAT) & (steps == np.floor(steps))
        if not is_whole.all() or (np.diff(steps) <= 0).any():
            raise invalid("steps", self.steps, "they must be whole numbers from 0 up, each above the one before")
        lr = _column("lr", self.lr, steps.size)
        if not (np.isfinite(lr) & (lr >= 0)).all():
            raise invalid("lr", self.lr, "a rate is finite, and not negative")
        arrays: dict[str, NDArray[np.generic]] = {"steps": steps.astype(np.int64), "lr": lr}
        for name, given in (("loss", self.loss), ("epochs", self.epochs)):
            if given is not None:
                arrays[name] = _column(name, given, steps.size)
        for name, array in arrays.items():
            array.setflags(write=False)
            object.__setattr__(self, name, array)
        if self.measured is None and self.loss is not None:
            object.__setattr__(self, "measured", Losses("loss", self.steps, self.loss))


def _column(name: str, given: object, rows: int | None = None) -> Floats:
    """A copy of a caller's numbers, so that neither side can change what the other holds."""
    try:
        column = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise invalid(name, given, "it must be a list of numbers") from None
    if column.ndim != 1 or not column.size:
        raise invalid(name, given, "it must be a flat list, with at least one number")
    if rows is not None and column.size != rows:
        raise invalid(name, given, f"it must have one number for each of the {rows:,} steps")
    return column


def placed(log: Log, steps_per_epoch: float | None) -> Log:
    """A log that has only fractional epochs, with the step of each row. Any other log stays as it is."""
    if not (log.counts_rows and steps_per_epoch) or log.stride or log.epochs is None:
        return log
    about = np.minimum(log.epochs * steps_per_epoch, MAX_COUNT)
    steps = evenly_spaced(about, np.full(about.size, _EPOCH_ROUNDING * steps_per_epoch + 1))
    note = f"Its rows are placed by their epochs, at {steps_per_epoch:,.6g} steps to an epoch."
    if steps is None:
        rows = np.arange(about.size)
        steps = np.maximum.accumulate(np.round(about) - rows) + rows  # each at least one past the one before
        note += " They are not evenly spaced, so a step is only as exact as its epoch."
    return dataclasses.replace(log, steps=steps.astype(np.int64), notes=(*log.notes, note), counts_rows=False)


def evenly_spaced(about: Floats, slack: Floats) -> Floats | None:
    """Successive multiples of one interval, each within its `slack` of where it is thought to be."""
    for lead in (0, 1):  # `logging_first_step` puts a row at step 1 before the others
        if about.size - lead < 2 or (lead and about[0] > slack[0] + 1):
            return None
        low, high, rows = (about - slack)[lead:], (about + slack)[lead:], np.arange(about.size - lead)
        for interval in _intervals(low, high):
            first = max(math.ceil((low / interval - rows).max()), 0 if low[0] == 0 == high[0] else 1)
            last = math.floor((high / interval - rows).min())
            if first <= last:
                return np.append(np.ones(lead), ((first + last) // 2 + rows) * float(interval))
    return None


def _intervals(low: Floats, high: Floats) -> list[int]:
    """Some intervals at which rows may lie between these bounds, the likeliest first."""
    if not np.isfinite(high - low).all() or high.max() > MAX_COUNT:
        return []
    middle = (low + high) / 2
    # A log that starts with the run tells its interval best by its last row.
    guesses = (middle[-1] / middle.size, (middle[-1] - middle[0]) / (middle.size - 1))
    roundings = [rounded(guess, digits) for digits in (1, 2, 3) for guess in guesses if guess > 0]
    exact_rows = np.diff(middle[low == high][:3])
    return [interval for each in dict.fromkeys([*exact_rows, *roundings, *guesses]) if (interval := round(each)) > 0]


class Stride(Whole):
    """The updates in a step of a log: a whole number, or 1/N where N micro-steps make an update."""

    def __init__(self) -> None:
        super().__init__(1)

    def parse(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and (found := re.fullmatch(r"\s*1\s*/\s*([1-9]\d{0,5})\s*", value)):
            value = 1 / int(found[1])
        if not (isinstance(value, float) and 1 / MAX_COUNT < value < 1):
            return super().parse(name, value)
        if abs(value * round(1 / value) - 1) > _THIRD_AS_TYPED:
            raise invalid(name, value, "below 1, it must be 1/N, where N micro-steps make an update")
        return 1 / round(1 / value)


def stride_kind(log: Log) -> Whole:
    return Stride() if log.unit == "step" else Whole(1)


def with_stride(log: Log, updates: object, name: str = "updates") -> Log:
    """The log, given how many optimizer updates one count of its counter is; `None` if that is not known."""
    stride = None if updates is None else stride_kind(log).parse(name, updates)
    if stride and stride * int(log.steps[-1]) > MAX_COUNT:
        raise invalid(name, updates, f"that makes {log.name} longer than 1e15 steps")
    log = dataclasses.replace(log, stride=stride)
    if not update_countings(log):
        raise invalid(name, updates, f"the rate of {log.name} moves within so many steps, so they are no single update")
    return log


def update_countings(log: Log) -> list[Log]:
    """The ways to count a log in updates: a first `log()` comes with the first update, or a whole stride later."""
    if log.unit != "step" or not log.stride or log.stride == 1:
        return [log]
    if log.stride < 1:
        return list(_from_micro_steps(log, round(1 / log.stride)))
    return [dataclasses.replace(log, steps=(log.steps + first) * int(log.stride), stride=1) for first in (0, 1)]


def _from_micro_steps(log: Log, count: int) -> Iterator[Log]:
    """A row for each update. The counter starts at 0 or 1, and a row is written before or after its update."""
    total = log.total_steps // count if log.total_steps and log.total_steps % count == 0 else None
    for shift in (0, 1, -1):
        updates = np.maximum(log.steps + shift, 0) // count
        is_last = np.diff(updates, append=updates[-1] + 1) > 0
        if not np.diff(log.lr)[~is_last[:-1]].any():
            kept = rows_at(log, is_last)
            yield dataclasses.replace(kept, steps=updates[is_last], total_steps=total, stride=1)


def rows_at(log: Log, which: Flags | slice) -> Log:
    loss, epochs = (None if column is None else column[which] for column in (log.loss, log.epochs))
    return dataclasses.replace(log, steps=log.steps[which], lr=log.lr[which], loss=loss, epochs=epochs)


def first_epoch(log: Log) -> int:
    """The number that a log of epochs gives to the run's first. One that starts later is taken to count from 1."""
    return min(int(log.steps[0]), 1)


def epochs_run(log: Log) -> int:
    return int(log.steps[-1]) + 1 - first_epoch(log)

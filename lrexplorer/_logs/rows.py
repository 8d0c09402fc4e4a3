"""A log's rows with their tolerances, and how far skipped updates have left them behind a plan.

An update that overflows in fp16 does not advance the scheduler, so the log falls behind by a step.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from lrexplorer._edit.knots import Indices
from lrexplorer._expr.evaluate import Flags, Floats, evaluate
from lrexplorer._expr.tree import Expr

from .log import Log

Rates: TypeAlias = Callable[[Floats], Floats]

_SMALL = 1e-4  # below this, Python and spreadsheets write an exponent, and a spreadsheet then keeps fewer digits
_CHOSEN_DIGITS = 3  # 0.1 and 0.01 are round by choice, so they are taken to be exact to this many digits
_SPREADSHEET_DIGITS = 11
_FLOAT32_DIGITS = 9
_FLOAT32_NOISE, _FLOAT64_NOISE = 4e-7, 1e-10  # of the peak
_ALL_DIGITS, _ALL_DECIMALS = 15, 40
_ENOUGH = 8  # distinct rates, to be sure that they were rounded, and are not short by chance
_EVEN_ROWS = 400
_EARLY_ROWS = 40
_TURNS = 40
_SETTLING_SKIPS = 24  # a loss scale starts at 2**16 or so, and halves with each skipped update
_LONGEST_BURST = 2 * _SETTLING_SKIPS - 1  # of skips between two rows; a leap of twice as many is another fault
_SKIPS_PER_UPDATE = 0.003  # once the scale has settled


class Format(NamedTuple):
    """Rates are rounded to so many significant digits or so many decimals, whichever is coarser."""

    digits: int
    decimals: int

    def last_place(self, decades: Floats) -> Floats:
        return np.maximum(decades * 10.0 ** (1 - self.digits), 10.0**-self.decimals)


class Precision(NamedTuple):
    small: Format
    large: Format
    noise: float  # of the arithmetic that gave the rates

    def tolerance(self, lr: Floats) -> Floats:
        """How far the true rate may lie from each logged one."""
        if min(self.small.digits, self.large.digits) > _ALL_DIGITS:  # nothing was rounded
            return np.full(lr.shape, self.noise)
        decades = _decades(lr)
        return np.where(lr < _SMALL, self.small.last_place(decades), self.large.last_place(decades)) / 2 + self.noise


def precision_of(lr: Floats) -> Precision:
    rates = np.unique(lr)
    with np.errstate(all="ignore"):
        whole = small = large = _format(rates)
        in_float32 = whole.digits <= _FLOAT32_DIGITS or bool((rates.astype(np.float32) == rates).all())
        if _CHOSEN_DIGITS < whole.digits <= _SPREADSHEET_DIGITS:
            small = whole._replace(digits=max(_format(rates[rates < _SMALL]).digits, _CHOSEN_DIGITS))
            if np.count_nonzero(rates >= _SMALL) >= _ENOUGH:
                large = _format(rates[rates >= _SMALL])
    peak = float(rates[-1]) or 1.0
    return Precision(small, large, peak * (_FLOAT32_NOISE if in_float32 else _FLOAT64_NOISE))


def _format(rates: Floats) -> Format:
    """The fewest significant digits, and the fewest decimals, that write every one of some distinct rates."""
    digits = 1 + fewest_decimals(rates / _decades(rates), _ALL_DIGITS)
    if digits == 1 or (digits == 2 and rates.size < _ENOUGH):
        return Format(_CHOSEN_DIGITS, _ALL_DECIMALS)
    return Format(digits, fewest_decimals(rates, _ALL_DECIMALS))


def fewest_decimals(values: Floats, most: int) -> int:
    """The decimals that it takes to write all the values, up to `most`."""

    def is_enough(decimals: int, some: Floats) -> bool:
        scaled = some * 10.0**decimals
        return bool((np.abs(scaled - np.round(scaled)) <= 1e-15 * scaled).all())

    few = values[:: 1 + values.size // _EVEN_ROWS]  # these rule out most counts quickly
    return next((count for count in range(most) if is_enough(count, few) and is_enough(count, values)), most)


def _decades(lr: Floats) -> Floats:
    """The power of ten at or below each rate."""
    decades: Floats = 10.0 ** np.floor(np.log10(np.maximum(lr, 1e-300)))
    return decades


class Rows(NamedTuple):
    steps: Floats
    lr: Floats
    tolerance: Floats  # how far the true rate may lie from the logged one

    @property
    def size(self) -> int:
        return self.lr.size

    def take(self, which: Indices | slice) -> Rows:
        return Rows(self.steps[which], self.lr[which], self.tolerance[which])

    def without(self, which: Indices | int) -> Rows:
        """All rows but these, unless there are too few to spare any."""
        return self.take(np.delete(np.arange(self.size), which)) if self.size > 2 else self

    def agree(self, rates: Floats) -> Flags:
        return np.abs(rates - self.lr) <= self.tolerance


class LogRows(NamedTuple):
    """The sample may suggest an explanation, or rule one out. Only every row can confirm it."""

    every: Rows
    sample: Rows


_ROWS: WeakKeyDictionary[Log, LogRows] = WeakKeyDictionary()


def rows_of(log: Log) -> LogRows:
    """A log's rows. They are worked out once, since the explorer judges it again on each move."""
    if log not in _ROWS:
        every = Rows(log.steps.astype(np.float64), log.lr, precision_of(log.lr).tolerance(log.lr))
        _ROWS[log] = LogRows(every, every.take(_sampled_rows(log)))
    return _ROWS[log]


def _sampled_rows(log: Log) -> Indices:
    """Rows spread evenly, more near the start, and those around the ends, the peak and the sharpest turns."""
    size = log.lr.size
    if size <= _EVEN_ROWS:
        return np.arange(size)
    turns = np.abs(np.diff(np.diff(log.lr) / np.diff(log.steps)))
    sharpest = 1 + largest(turns, _TURNS)
    marks = np.array([1, size - 2, log.lr.argmax(), *sharpest])
    spread = np.concatenate([np.linspace(0, size - 1, _EVEN_ROWS), np.geomspace(1, size - 1, _EARLY_ROWS)])
    rows = np.concatenate([spread.astype(np.intp), marks - 1, marks, marks + 1])
    return np.unique(rows.clip(0, size - 1))


def rates_of(expr: Expr) -> Rates:
    """A formula's values, also between steps, and before step 0 as at it."""
    return lambda steps: evaluate(expr, np.maximum(steps, 0))


def largest(values: Floats, count: int) -> Indices:
    """The places of the largest values. Ties go to the earliest, where `argpartition` would go by the processor."""
    candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def count_leading(flags: Flags) -> int:
    """How many are true before the first that is not."""
    return flags.size if flags.all() else int(flags.argmin())


def most_skips(last_step: float | Floats) -> Any:
    """A loss scale takes a few tries to settle, and then overflows every few hundred updates at most."""
    return np.minimum(_SETTLING_SKIPS + _SKIPS_PER_UPDATE * last_step, last_step / 4)


def lags(rates: Rates, rows: LogRows) -> Floats:
    """The fewest steps that each row is behind the plan, for as many first rows as skipped updates explain.

    A lag never shrinks. So the lags are found from below: each row that disagrees with the plan has its lag raised,
    and the rows after it follow. The sample only gives a head start, and has no say in the result.
    """
    behind, most = _lower_bounds(rates, rows), most_skips(rows.every.steps[-1])
    while True:
        behind = behind[: count_leading(behind <= most)]
        explained = rows.every.take(slice(behind.size))
        wrong = np.flatnonzero(~explained.agree(rates(explained.steps - behind)))
        settled = behind[: wrong[0] + 1] if wrong.size else behind
        plausible = count_leading(np.diff(settled, prepend=0) <= _LONGEST_BURST)
        if plausible < settled.size or not wrong.size:
            return behind[:plausible]
        for _ in range(_LONGEST_BURST + 1):
            behind[wrong] += 1
            raised = explained.take(wrong)
            wrong = wrong[~raised.agree(rates(raised.steps - behind[wrong]))]
            if not wrong.size:
                break
        behind = np.maximum.accumulate(behind)


def _lower_bounds(rates: Rates, rows: LogRows) -> Floats:
    """For each row, the lag of the last sampled row before it. They end at a sampled row that no lag explains."""
    every, sample = rows
    places, most = np.searchsorted(every.steps, sample.steps), most_skips(every.steps[-1])
    rows_since = np.diff(places, prepend=-1)
    behind, lag, index = np.zeros(every.size), 0, 0
    while True:
        rest = sample.take(slice(index, None))
        index += count_leading(rest.agree(rates(rest.steps - lag)))
        if index == sample.size:
            return np.maximum.accumulate(behind)
        tried = np.arange(lag, min(lag + _LONGEST_BURST * rows_since[index], int(most)) + 1, dtype=np.int64)
        fitting = tried[sample.take(slice(index, index + 1)).agree(rates(sample.steps[index] - tried))]
        if not fitting.size:
            return np.maximum.accumulate(behind[: places[index]])
        lag = behind[places[index]] = int(fitting[0])
        index += 1


def on_a_slope(rates: Rates, steps: Floats) -> Flags:
    """Where the plan moves on both sides of a step. Only there does a rate tell which step it is."""
    before, here, after = rates(steps + np.array([[-1], [0], [1]]))
    sloping: Flags = np.minimum(np.abs(here - before), np.abs(after - here)) > 1e-14 * here
    return sloping

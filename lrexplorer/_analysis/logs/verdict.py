"""Did the run follow the plan? The answer in a sentence, with the likely cause where it did not."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._files.logs import Log, read_log
from ..._formula.evaluate import Floats
from ..._formula.numbers import brief
from ..._model.kinds import tick_parameter
from ..._model.plan import Plan, as_plan
from ..._model.run import Run
from ..._model.schedule import Schedule, definition_of, expr_of
from .rows import lags, rates_of, sample

_MATCHING = ("exact", "late", "early", "skipped", "close")
KINDS = (*_MATCHING, "too_fast", "too_slow", "per_epoch", "per_step", "scaled", "departs", "differs")

_CLOSE = 0.005  # of a rate
_FACTORS = np.union1d(np.arange(2, 65), np.outer([3, 4, 5], 2 ** np.arange(4, 10)))  # processes, or accumulation
_CLOCKS: dict[str, Any] = {
    "fast": lambda steps, factor: steps * factor,
    "slow": lambda steps, factor: steps / factor,
    "ticking": lambda steps, factor: np.floor(steps / factor),
    "held": lambda steps, factor: np.floor(steps / factor) * factor,
}

_Said = tuple[str, str]  # a kind and its sentence


@dataclass(frozen=True, eq=False)
class Verdict:
    kind: str
    message: str
    steps: NDArray[Any] = field(repr=False)  # where each row of the log lies on the plan's clock

    @property
    def matches(self) -> bool:
        return self.kind in _MATCHING


class _Reading(NamedTuple):
    """One way to read a log's counter: row N holds the rate of step `N * stride + shift`."""

    kind: str
    phrase: str
    stride: float = 1
    shift: float = 0
    mean_over: float = 0  # or the mean of so many steps around that one


def verdict(plan: Plan | Schedule, log: Log | str | os.PathLike[str], run: Run | None = None) -> Verdict:
    """Whether a log ran a plan, and the likely cause if it did not."""
    plan, log = as_plan(plan, run), log if isinstance(log, Log) else read_log(log)
    with np.errstate(all="ignore"):
        comparison = _Comparison(log, plan)
        kind, message = comparison.said()
    reading = comparison.reading
    steps = log.steps if log.unit == "step" else np.maximum(np.floor(log.steps * reading.stride + reading.shift), 0)
    return Verdict(kind, message, steps)


def _readings(log: Log, plan: Plan) -> Iterator[_Reading]:
    """The likeliest first."""
    if log.unit == "step":
        yield _Reading("exact", "")
        yield _Reading("late", ", logged one step late", shift=-1)
        yield _Reading("early", ", logged one step early", shift=1)
        return
    first = min(int(log.steps[0]), 1)
    stated = _steps_per_epoch(plan)
    # Without an epoch in the plan, either the log is the whole run or the plan's steps are epochs.
    for size in [stated] if stated else dict.fromkeys([max(plan.run.total_steps / (log.steps[-1] + 1 - first), 1), 1]):
        for base in range(first, -1, -1):
            start, assumed = -base * size, "" if stated or size == 1 else f", if an epoch is {size:,.6g} steps"
            if size > 1:
                yield _Reading("exact", f", logged at each epoch's last batch{assumed}", size, start + size - 1)
            yield _Reading("exact", f", logged at each epoch's start{assumed}", size, start)
            middle = start + (size - (size > 1)) / 2
            yield _Reading("exact", f", logged as each epoch's mean{assumed}", size, middle, size)
        yield _Reading("early", f", logged after each epoch's end{assumed}", size, size)


def _steps_per_epoch(plan: Plan) -> int | None:
    """The policy's own epoch, if it has one: it may count batches where the run counts updates."""
    schedule = plan.schedule
    names = ["every", *map(tick_parameter, definition_of(schedule).parameters.fields.values())]
    own: int = max(schedule.params.get(name) or 1 for name in names)
    return own if own > 1 else plan.run.steps_per_epoch


class _Comparison:
    def __init__(self, log: Log, plan: Plan) -> None:
        self.log, self.rates, self.epoch = log, rates_of(expr_of(plan.schedule)), _steps_per_epoch(plan)
        self.rows, self.precision = sample(log)
        self.steps, self.lr, self.tolerance = self.rows
        self.peak, self.length = float(self.lr.max()), plan.schedule.length or np.inf
        self.near = self.tolerance + _CLOSE * np.maximum(self.lr, self.peak / 100)
        self.readings = {each: self.planned(each, self.steps) for each in _readings(log, plan)}
        self.reading = min(self.readings, key=self.rank)

    def planned(self, reading: _Reading, counter: Floats) -> Floats:
        steps = counter * reading.stride + reading.shift
        if not reading.mean_over:
            return self.rates(steps)
        means: Floats = self.rates(steps[:, None] + reading.mean_over * (np.arange(8) - 3.5) / 8).mean(axis=1)
        return means

    def agrees(self, reading: _Reading, planned: Floats) -> NDArray[np.bool_]:
        # A mean depends on which batches went into it.
        return np.abs(planned - self.lr) <= self.tolerance + 1e-4 * self.peak * bool(reading.mean_over)

    def rank(self, reading: _Reading) -> tuple[bool, float]:
        """Readings that rounding cannot tell apart tie, unless one of them is exact."""
        planned = self.readings[reading]
        gaps = np.abs(planned - self.lr)
        if self.agrees(reading, planned).all():
            return False, float(gaps.max() > 1e-12 * self.peak)
        return True, float(gaps.mean())

    def said(self) -> _Said:
        planned = self.readings[self.reading]
        if self.agrees(self.reading, planned).all():
            return self.reading.kind, f"The log matches{self.reading.phrase}."
        clock = self.wrong_clock()
        if clock and clock[0]:
            return clock[1]
        behind = lags(self.rates, self.rows) if self.log.unit == "step" else []
        if found := self.skipping(behind) or self.lagging():
            return found
        gaps = np.abs(planned - self.lr)
        if (gaps <= self.near).all():
            return "close", f"The log nearly matches{self.reading.phrase}: it is off by up to {brief(gaps.max())}."
        if found := self.scaled() or (clock and clock[1]) or self.departing(behind):
            return found
        if self.log.unit == "step":  # with nothing to go by, assume no offset
            planned = next(iter(self.readings.values()))
        worst = int(np.nan_to_num(np.abs(planned - self.lr), nan=np.inf).argmax())
        return "differs", f"The log does not match: {self.contrast(self.steps[worst], self.lr[worst], planned[worst])}."

    def contrast(self, step: float, logged: float, planned: float) -> str:
        shown = [brief(logged), brief(planned)] if brief(logged) != brief(planned) else [logged, planned]
        return f"at {self.log.unit} {step:,.0f} it has {shown[0]}, and the plan {shown[1]}"

    def skipping(self, behind: list[int]) -> _Said | None:
        if len(behind) < self.steps.size:
            return None
        count = behind[-1]
        doubt = f" ({count - 1:,}, if it is logged one step late)" if behind[0] else ""
        return "skipped", f"The log matches, with {count:,} skipped update{'s' * (count > 1)}{doubt}."

    def lagging(self) -> _Said | None:
        """Older YOLO trainers fall an epoch behind once the warm-up, which sets the rate itself, is over."""
        for reading, planned in self.readings.items() if self.log.unit == "epoch" else ():
            since = int(self.agrees(reading, planned).argmin())
            if self.agrees(reading, self.planned(reading, self.steps - 1))[since:].all():
                self.reading = reading
                return "late", f"The log matches{reading.phrase}, one epoch late from epoch {self.steps[since]:,.0f}."
        return None

    def scaled(self) -> _Said | None:
        factors = {each: self.lr.sum() / planned.sum() for each, planned in self.readings.items()}
        gaps = {each: np.abs(factors[each] * planned - self.lr) for each, planned in self.readings.items()}
        best = min(gaps, key=lambda each: gaps[each].max())
        if not (factors[best] > 0 and (gaps[best] <= self.near).all()):
            return None
        self.reading = best
        cause = "is the rate overridden or scaled, or is this another parameter group?"
        return "scaled", f"The log has the plan's shape at {factors[best]:.4g}× its rate: {cause}"

    def wrong_clock(self) -> tuple[bool, _Said] | None:
        """The plan on a faster, slower or stepped clock, if that is near the log; and whether it is exact."""
        if np.ptp(self.lr) == 0:
            return None  # a flat log has no clock to read
        factors = np.union1d(_FACTORS, [self.epoch] if self.epoch else self.treads())[:, None]
        probes = np.geomspace(1, self.steps.size, 10).astype(int) - 1
        tried, unexplained = [], np.abs(self.readings[self.reading] - self.lr).max()
        for name, clock in _CLOCKS.items():
            for reading in [each for each in self.readings if not each.mean_over][:2]:
                steps = self.steps * reading.stride + reading.shift
                # Past its end the real scheduler may climb again, where the plan holds still.
                ticks = clock(steps[probes], factors)
                gaps = np.abs(self.rates(ticks) - self.lr[probes])
                best = np.where(ticks > self.length, np.minimum(gaps, self.peak / 1e3), gaps).sum(axis=1).argmin()
                ticks = clock(steps, factors[best])
                gaps = np.abs(self.rates(ticks) - self.lr)
                if np.count_nonzero(self.lr[ticks <= self.length]) >= 3:
                    gaps[ticks > self.length] = 0
                # Treads that are shorter than the logging interval look like any small lag.
                visible = name != "held" or factors[best, 0] == self.epoch or factors[best, 0] > np.diff(steps).min()
                if visible and (gaps <= self.near).all() and gaps.max() < unexplained / 5:
                    tried.append((not (gaps <= self.tolerance).all(), gaps.max(), name, int(factors[best, 0])))
        if not tried:
            return None
        rough, _, name, factor = min(tried)
        return not rough, self.clock_said(name, factor)

    def treads(self) -> NDArray[np.int64]:
        """What an epoch may last, if the rate stands still between its changes."""
        changes = np.flatnonzero(np.diff(self.lr))
        if 2 * changes.size > self.steps.size:
            return np.empty(0, np.int64)
        low, high = np.searchsorted(self.log.steps, self.steps[changes[0] : changes[0] + 2])
        row = low + (self.log.lr[low : high + 1] != self.log.lr[low]).argmax()
        return np.linspace(self.log.steps[row - 1] - 1, self.log.steps[row], 104).astype(np.int64).clip(2)

    def clock_said(self, clock: str, factor: int) -> _Said:
        an_epoch = factor == self.epoch or (not self.epoch and factor > 16)
        if clock == "fast" and factor == self.epoch:
            return "per_step", f"The log is stepped per step, not per epoch: it runs {factor:,}× too fast."
        if clock == "fast":
            return "too_fast", f"The log runs {factor:,}× too fast: is the scheduler stepped once per process?"
        if clock == "held" or (clock == "ticking" and an_epoch):
            effect = "its rate moves only" if clock == "held" else "it takes one step of the plan"
            return "per_epoch", f"The log is stepped per epoch, not per step: {effect} every {factor:,} steps."
        cause = "were the lengths counted in batches, with gradient accumulation?"
        return "too_slow", f"The log runs {factor:,}× too slow: {cause}"

    def departing(self, behind: list[int]) -> _Said | None:
        matched = {each: int(self.agrees(each, planned).argmin()) for each, planned in self.readings.items()}
        reading = max(matched, key=matched.__getitem__)
        count = matched[reading]
        if len(behind) > 2 * count + 2:  # skipped updates came first; a row or two more would be chance
            count, reading = len(behind), _Reading("skipped", "", shift=-behind[-1])
        if np.count_nonzero(self.lr[:count]) < 2:
            return None
        self.reading = reading
        # The first wrong row lies between two sampled ones.
        low, high = np.searchsorted(self.log.steps, self.steps[count - 1 : count + 1])
        steps, lr, tolerance = self.precision.rows(self.log.steps[low : high + 1], self.log.lr[low : high + 1])
        planned = self.planned(reading, steps)
        row = 1 + int((np.abs(planned - lr) <= tolerance)[1:].argmin())
        again = self.rates(np.arange(min((steps[row] - steps[row - 1]) * reading.stride, 1_000) + 2))
        if lr[row - 1] >= 0.99 * self.lr[:count].max() and abs(lr[row] - planned[row]) < 0.1 * self.peak:
            cause = "another warm-up, total or decay?"
        elif (np.abs(again - lr[row]) <= tolerance[row]).any() and lr[row] != lr[row - 1]:
            cause = "resumed without the scheduler's state?"
        else:
            cause = "resumed with another total?"
        unit, there = self.log.unit, self.contrast(steps[row], lr[row], planned[row])
        detail = f"It matches up to {unit} {steps[row - 1]:,.0f}; {there}."
        return "departs", f"The log departs at {unit} {steps[row]:,.0f}: {cause} {detail}"

"""A log laid over a plan, under each way to read its counter."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lrexplorer._core.plan import Plan, counts_epochs
from lrexplorer._core.schedule import definition_of, expr_of, traits_of
from lrexplorer._expr.evaluate import Flags, Floats
from lrexplorer._expr.numbers import written

from ..log import Log, epochs_run, first_epoch
from ..rows import Rows, count_leading, rates_of, rows_of

_NEAR = 0.005  # of a rate, or of a hundredth of the peak if that is more
_MEAN_SLACK = 1e-4  # of the peak: a mean depends on which batches went into it
_MEAN_PROBES = (np.arange(8) - 3.5) / 8  # spread evenly over an epoch, from its middle


def steps_per_epoch(plan: Plan) -> int | None:
    """The policy's own epoch, if it has one: it may count batches where the run counts updates."""
    schedule = plan.schedule
    tick = traits_of(schedule).held_for or definition_of(schedule).tick
    own: int = schedule.params[tick] if tick else 1
    return own if own > 1 else plan.run.steps_per_epoch


class Alignment(NamedTuple):
    """One way to read a log's counter: row N holds the rate of step `N * stride + shift`."""

    kind: str  # of the verdict, if the log matches so
    phrase: str = ""
    stride: float = 1
    shift: float = 0
    mean_over: float = 0  # or the mean of so many steps around that one
    assumed: bool = False  # the stride rests on the guess that the log spans the run

    def steps(self, counter: Floats) -> Floats:
        return counter * self.stride + self.shift


def alignments(log: Log, plan: Plan) -> list[Alignment]:
    """The ways in which a log's counter may lie on a plan's clock, the likeliest first."""
    if log.unit == "step":
        late = Alignment("late", ", logged one step late", shift=-1)
        early = Alignment("early", ", logged one step early", shift=1)
        return [Alignment("exact"), late, early]
    if counts_epochs(plan):
        return list(_epoch_alignments(log, 1))
    if known := log.stride or steps_per_epoch(plan):
        return list(_epoch_alignments(log, known))
    # Either the log is the whole run, or the plan's steps are epochs.
    size = plan.run.total_steps / epochs_run(log)
    over_the_run = [
        each._replace(phrase=f"{each.phrase}, if an epoch is {size:,.6g} steps", assumed=True)
        for each in _epoch_alignments(log, size)
        if size > 1
    ]
    return [*over_the_run, *_epoch_alignments(log, 1)]


def _epoch_alignments(log: Log, size: float) -> Iterator[Alignment]:
    for base in range(first_epoch(log), -1, -1):
        start = -base * size
        if size > 1:
            yield Alignment("exact", ", logged at each epoch's last batch", size, start + size - 1)
        yield Alignment("exact", ", logged at each epoch's start", size, start)
        middle = (size - 1) / 2 if size > 1 else 0.5  # a plan in epochs may stand for a curve that moves within one
        yield Alignment("exact", ", logged as each epoch's mean", size, start + middle, mean_over=size)
    yield Alignment("early", ", logged after each epoch's end", size, size)


def steps_to_draw(log: Log, alignment: Alignment) -> Floats:
    """Where each row lies on the plan's clock. A shift of one step is no reason to move a log."""
    counter = log.steps.astype(np.float64)
    return counter if log.unit == "step" else np.maximum(np.floor(alignment.steps(counter)), 0)


class Judgement(NamedTuple):
    """What one explanation of a log comes to: a kind of verdict, and its words."""

    kind: str
    sentence: str
    alignment: Alignment | None = None  # `None` for the overlay's best


class Overlay:
    """A log and a plan, with the plan's rates at the log's rows under each alignment."""

    def __init__(self, log: Log, plan: Plan) -> None:
        self.log, self.plan = log, plan
        self.rates = rates_of(expr_of(plan.schedule))
        self.epoch = steps_per_epoch(plan)
        self.rows = rows_of(log)
        self.every, self.sample = self.rows
        self.peak = float(self.sample.lr.max())
        self.on_sample = {alignment: self.planned(alignment, self.sample.steps) for alignment in alignments(log, plan)}
        self.ranked = sorted(self.on_sample, key=self._rank)
        self.best = self.ranked[0]
        self._on_every_row: dict[Alignment, Floats] = {}

    def planned(self, alignment: Alignment, counter: Floats) -> Floats:
        """The plan's rates at some values of the log's counter."""
        steps = alignment.steps(counter)
        if not alignment.mean_over:
            return self.rates(steps)
        means: Floats = self.rates(steps[:, None] + alignment.mean_over * _MEAN_PROBES).mean(axis=1)
        return means

    def on_every_row(self, alignment: Alignment) -> Floats:
        if alignment not in self._on_every_row:
            self._on_every_row[alignment] = self.planned(alignment, self.every.steps)
        return self._on_every_row[alignment]

    def agrees(self, alignment: Alignment, rows: Rows, planned: Floats) -> Flags:
        """Which rows hold the planned rates, to within their rounding."""
        if alignment.mean_over:
            rows = rows._replace(tolerance=rows.tolerance + _MEAN_SLACK * self.peak)
        return rows.agree(planned)

    def sample_agrees(self, alignment: Alignment) -> Flags:
        return self.agrees(alignment, self.sample, self.on_sample[alignment])

    def every_row_agrees(self, alignment: Alignment) -> Flags:
        return self.agrees(alignment, self.every, self.on_every_row(alignment))

    def rows_that_follow(self, alignment: Alignment) -> int:
        """How many rows agree with the plan before the first that does not."""
        agreeing = count_leading(self.sample_agrees(alignment))
        end = self.sample.steps[agreeing] if agreeing < self.sample.size else np.inf
        earlier = self.every.take(slice(np.searchsorted(self.every.steps, end)))
        return count_leading(self.agrees(alignment, earlier, self.planned(alignment, earlier.steps)))

    def is_near(self, rows: Rows, gaps: Floats) -> bool:
        return bool((gaps <= rows.tolerance + _NEAR * np.maximum(rows.lr, self.peak / 100)).all())

    def mean_gap(self, alignment: Alignment) -> float:
        return float(np.abs(self.on_sample[alignment] - self.sample.lr).mean())

    def _rank(self, alignment: Alignment) -> tuple[int, float]:
        """Alignments that rounding cannot tell apart tie, unless one of them is exact."""
        if not self.sample_agrees(alignment).all():
            return 2, self.mean_gap(alignment)
        is_exact = np.abs(self.on_sample[alignment] - self.sample.lr).max() <= 1e-12 * self.peak
        return (0 if is_exact else 1), 0

    def place(self, row: int) -> str:
        """A row in words, such as "step 1,200"."""
        return f"{self.log.unit} {self.log.steps[row]:,}"

    def contrast(self, row: int, planned: float) -> str:
        """A row beside the plan, in no more digits than it takes to tell the two apart."""
        for digits in range(4, 18):
            logged, wanted = (written(float(rate), digits).removesuffix(".0") for rate in (self.log.lr[row], planned))
            if logged != wanted:
                break
        return f"at {self.place(row)} it has {logged}, and the plan {wanted}"

"""Past runs, each with its peak and how it ended."""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from lrexplorer._core.plan import Plan, as_plan
from lrexplorer._core.run import Run
from lrexplorer._core.schedule import Schedule
from lrexplorer._edit.bound import terms
from lrexplorer._edit.facts import Facts, facts
from lrexplorer._errors import ScheduleError, invalid
from lrexplorer._expr.evaluate import Flags, Floats
from lrexplorer._logs.log import Log, Losses, first_epoch, update_countings
from lrexplorer._logs.plans import plan_of_log

Outcome: TypeAlias = Literal["finished", "diverged", "unfinished"]

FEWEST_PEAKS = 3  # of a sweep
SAME_LENGTH = 0.02  # two lengths that differ by no larger a share count as one
_GRID = np.linspace(0, 1, 201)
_TAIL = 0.05  # of the rows: their mean is a run's final training loss


@dataclass(frozen=True, eq=False)
class Trial:
    """One past run. `loss` is NaN unless it has finished."""

    name: str
    plan: Plan
    peak: float
    loss: float
    outcome: Outcome = "finished"
    losses: Losses | None = None  # over time, if it came from a log
    log: Log | None = None
    noise: float = 0.0  # the standard error of `loss`, as far as its own rows show

    @property
    def steps(self) -> int:
        return self.plan.run.total_steps

    @cached_property
    def facts(self) -> Facts:
        return facts(self.plan)

    @property
    def warmup_steps(self) -> int:
        return self.facts.peak_step

    @property
    def floor(self) -> float:
        return self.facts.last

    @cached_property
    def decay(self) -> Floats:
        """The way from the peak to the run's end, from 1 down to 0, whatever its length and its floor."""
        rates = self.plan.schedule(np.round(self.warmup_steps + _GRID * (self.steps - 1 - self.warmup_steps)))
        if math.isclose(self.floor, self.peak, rel_tol=0.01):
            return rates / self.peak
        return (rates - self.floor) / (self.peak - self.floor)


def of_pair(number: int, pair: Sequence[object]) -> Trial:
    subject, loss = pair
    if isinstance(loss, bool) or not (isinstance(loss, Real) and isinstance(subject, Schedule | Plan)):
        raise invalid(f"run {number}", pair, "it must be a log, or a pair of a schedule and its final loss")
    peak = terms(subject, f"run {number}").peak  # which refuses one that has no length
    final = float(loss)
    return Trial(f"run {number}", as_plan(subject), peak, final, "finished" if math.isfinite(final) else "diverged")


def of_logs(logs: Sequence[Log]) -> list[Trial]:
    """A trial for each log, all judged by one loss.

    That is the validation loss, unless a sound run has none although it went past the others' first validation.
    """
    sound = {log: losses_of(log) for log in logs if not turns_nan(log)}
    validated = [losses.steps[0] for losses in sound.values() if losses.is_validation]
    first = min(validated, default=math.inf)
    if any(not losses.is_validation and log.steps[-1] > first for log, losses in sound.items()):
        sound = {log: _training_losses(log) for log in sound}
    ends = Counter(map(steps_run, sound))
    trials = []
    for log in logs:
        plan = plan_of_log(log)
        if not log.total_steps and ends[steps_run(log)] >= FEWEST_PEAKS:  # so many runs share an end by design
            plan = plan if _is_over(plan, log) else plan.replace(run=Run(steps_run(log)))
        diverged = Trial(log.name, plan, facts(plan).peak, math.nan, "diverged", log.measured, log)
        trials.append(_judged_by(sound[log], log, diverged) if log in sound else diverged)
    return trials


def losses_of(log: Log) -> Losses:
    if log.measured is None:
        raise ScheduleError(f"{log.name} has no loss: log one beside the rate, or name its column with loss=.")
    return log.measured


def _training_losses(log: Log) -> Losses:
    if log.loss is None:
        raise ScheduleError(f"{log.name} has only a validation loss, and others have none: give all the same one.")
    return Losses("loss", log.steps, log.loss)


def _judged_by(losses: Losses, log: Log, trial: Trial) -> Trial:
    is_known = np.isfinite(losses.values)
    steps, values = losses.steps[is_known], losses.values[is_known]
    is_stale = log.steps[-1] - steps[-1] > max(np.diff(steps).max(initial=0), SAME_LENGTH * log.steps[-1])
    if is_stale or not _is_over(trial.plan, log):
        return dataclasses.replace(trial, outcome="unfinished", losses=losses)
    tail = values[-1:] if losses.is_validation else values[-math.ceil(_TAIL * values.size) :]
    noise = float(tail.std() / math.sqrt(tail.size))
    return dataclasses.replace(trial, loss=float(tail.mean()), outcome="finished", losses=losses, noise=noise)


def _is_over(plan: Plan, log: Log) -> bool:
    """Whether a log reaches its plan's end. Its last row may stand up to one interval before that."""
    total, interval = plan.run.total_steps, np.diff(steps_of(log)).max(initial=1)
    return bool(total - steps_run(log) - interval <= SAME_LENGTH * total)


def turns_nan(log: Log) -> bool:
    """Whether its rate or its loss ends in NaN. The Trainer logs such a loss as 0."""
    if log.nan_after is not None:
        return True
    if log.measured is None:
        return bool(log.loss_columns)  # the column has no number at all
    for values in (log.measured.values, log.loss):
        if values is not None and ends_in_a_gap(is_sound := np.isfinite(values) & (values != 0)):
            sound = np.abs(values[is_sound])
            # A small task can be learnt so well that its logged loss rounds to 0.
            if not (sound.size and values[-1] == 0 and sound[-1] < sound[0] / 100):
                return True
    return False


def ends_in_a_gap(has_loss: Flags) -> bool:
    """Whether the last rows lack a loss that was due. A log may have one in every tenth row only."""
    rows = np.flatnonzero(has_loss)
    if rows.size < 2:
        return not rows.size or (rows[0] == 0 and has_loss.size > 1)
    return bool(has_loss.size - 1 - rows[-1] >= np.median(np.diff(rows)))


def steps_of(log: Log) -> Floats:
    """Where its rows lie in the plan that is read from it."""
    if log.unit == "epoch":
        return ((log.steps - first_epoch(log)) * (log.stride or 1)).astype(np.float64)
    return update_countings(log)[0].steps.astype(np.float64)


def steps_run(log: Log) -> int:
    """A log that counts from 0 has each row at the start of an interval, and any other at its end."""
    steps = steps_of(log)
    if log.unit == "epoch":
        return int(steps[-1] + (log.stride or 1))
    return int(steps[-1] + (np.diff(steps).min(initial=steps[-1] + 1) if steps[0] == 0 else 0))

"""The few numbers that sum up a curve."""

from typing import NamedTuple

import numpy as np

from lrexplorer._core.parameters import parts
from lrexplorer._core.plan import Function, Plan, as_plan, counts_epochs
from lrexplorer._core.run import Run
from lrexplorer._core.schedule import Schedule, expr_of, traits_of
from lrexplorer._expr.evaluate import Floats, finite_values
from lrexplorer._expr.numbers import brief
from lrexplorer._expr.sampling import scattered, summit_near, survey
from lrexplorer._expr.timeline import spans
from lrexplorer._expr.tree import WARMING, Expr


class Facts(NamedTuple):
    peak: float
    peak_step: int  # the first step at the peak
    first: float
    last: float
    warmup_share: float  # of the run's steps
    area: float  # the sum of the values: exact up to 1,200 steps, else estimated


def facts(plan: Plan | Schedule | Function, run: Run | None = None) -> Facts:
    """The `peak` and its `peak_step`, the `first` and `last` value, the `warmup_share` and the `area` of a rate.

    Args:
        plan: A schedule, or a plan, of which the learning rate counts. For another curve, pass `plan["name"]`.
        run: The run, in place of the plan's own or the schedule's length.

    >>> import lrexplorer as lrx
    >>> lrx.facts(lrx.warmup_linear(peak=0.5, total_steps="100%", warmup_steps="20%"), lrx.Run(10))
    Facts(peak=0.5, peak_step=2, first=0.0, last=0.0625, warmup_share=0.2, area=2.5)
    """
    plan = as_plan(plan, run)
    expr, total = expr_of(plan.schedule), plan.run.total_steps
    steps, values = survey(expr, total)
    peak, peak_step = summit_near(expr, steps, values)
    first, last = finite_values(expr, [0, total - 1]).tolist()
    warming = sum(span.end - span.start for span in spans(expr, 0, total) if span.phase.role in WARMING)
    may_warm_up_unmarked = not warming and is_free_form(plan.schedule) and peak_step < total - 1
    if may_warm_up_unmarked and is_a_climb(values[steps <= peak_step]):
        warming = peak_step
    return Facts(peak, peak_step, first, last, warming / total, _area(expr, steps, values))


def step_unit(plan: Plan) -> str:
    """The word for one step of a plan."""
    return "epoch" if counts_epochs(plan) else "step"


def length_in_words(plan: Plan) -> str:
    """Such as "10,000 steps" or "90 epochs"."""
    return f"{plan.run.total_steps:,} {step_unit(plan)}s"


def is_free_form(schedule: Schedule) -> bool:
    """Whether a schedule has phases that may not say what they are for, so that only its shape tells."""
    return any(traits_of(part).is_free_form for _, part in parts(schedule))


def is_a_climb(values: Floats) -> bool:
    """Whether some values rise by degrees, without falling on the way."""
    moves = np.diff(values)
    return bool(moves.size and moves.min() >= 0 and moves.max() < (values[-1] - values[0]) / 2)


def in_words(known: Facts, unit: str) -> dict[str, str]:
    """Each fact's name and value, as they are shown. `unit` is what a step of the plan is."""
    return {
        "peak": f"{brief(known.peak)} at {unit} {known.peak_step:,}",
        "first": brief(known.first),
        "last": brief(known.last),
        "warm-up": f"{100 * known.warmup_share:.3g}%",
        "area": brief(known.area),
    }


def _area(expr: Expr, steps: Floats, values: Floats) -> float:
    """The samples themselves, and between each two the mean of two mirrored probes, which is exact on a line."""
    between = np.diff(steps) - 1
    offsets = np.floor(between * scattered(between.size))
    left, right = finite_values(expr, [steps[:-1] + 1 + offsets, steps[1:] - 1 - offsets])
    with np.errstate(over="ignore"):
        return float(values.sum() + (between * (left / 2 + right / 2)).sum())

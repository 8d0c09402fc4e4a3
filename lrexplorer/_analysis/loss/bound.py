"""The last-iterate bound of convex optimization, as a guide to the peak (Schaipp et al., arXiv:2501.18965).

    D**2 / (2 * area) + G**2 * noise / 2

Scaling a schedule scales both its area and its noise, so at the best peak `area * noise = (D / G)**2`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._errors import ScheduleError
from ..._formula.evaluate import Floats
from ..._model.plan import Plan, stated_run
from ..._model.schedule import Schedule, expr_of
from .knots import Stretches, cut, learning_rate

_RESIDUE = 1e-12  # of the peak: what rounding leaves of a rate of 0


class Terms(NamedTuple):
    """`area` and `noise` are those of the schedule scaled to a peak of 1."""

    peak: float
    area: float  # the sum of the rates
    noise: float  # the last positive rate, plus each earlier one squared over the sum of those after it


def _shares(run: Stretches) -> tuple[Floats, Floats]:
    """Each stretch's mean rate and the sum of the rates after it, in peaks."""
    rates = run.area / run.size / (run.peak or 1)
    rates[rates < _RESIDUE] = 0
    # From the end: the difference of two sums from the start cancels to 0.
    return rates, np.append(np.cumsum((rates * run.size)[:0:-1])[::-1], 0)


def _tail_shrinks(run: Stretches) -> Floats:
    rates, tails = _shares(run)
    pieces: Floats = 50 * np.sqrt(rates) * np.log1p(rates * run.size / (tails + rates * 1e-3 + 1e-300))
    return pieces


def terms(subject: Schedule | Plan, name: str = "schedule") -> Terms:
    schedule = learning_rate(subject, name)
    stated = stated_run(subject) if isinstance(subject, Plan) else None
    total = stated.total_steps if stated else schedule.length
    if not total:
        raise ScheduleError(
            f"{name} ({schedule.policy}) has no length: give it one with .lasting(steps), or pass a plan with a run.",
            missing=["total_steps"],
        )
    run = cut(expr_of(schedule), total - 1, _tail_shrinks)
    if not run.peak:
        raise ScheduleError(f"{name} ({schedule.policy}) is 0 at every step, so it has no peak.")
    rates, tails = _shares(run)
    tails += rates * (run.size - 1) / 2  # as seen from the middle of the stretch
    noise = np.divide(run.size * rates**2, tails, out=rates.copy(), where=tails > 0)
    return Terms(run.peak, float(rates @ run.size), float(noise.sum()))


def transfer_peak(tuned: Schedule | Plan, other: Schedule | Plan) -> float:
    """The peak that suits `other`, given that the peak of `tuned` is tuned: a starting point from theory.

    Only the shape and the length of `other` count. Scale all of it to the new peak, a final rate included.
    """
    known, wanted = terms(tuned, "tuned"), terms(other, "other")
    return known.peak * math.sqrt(known.area * known.noise / (wanted.area * wanted.noise))

"""A loss forecast: the law's constants, where they came from, and how far they reach."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from ..._errors import ScheduleError, invalid, unknown
from ..._formula.evaluate import Floats, valid_steps
from ..._formula.expr import Expr
from ..._formula.numbers import brief
from ..._model.kinds import Number
from ..._model.plan import Plan
from ..._model.schedule import Schedule, expr_of
from . import fitting
from .knots import Stretches, cut, learning_rate, rate_moves, warmup_end
from .law import History, Law

TIE = 0.04  # the published law overstates one recorded gap between final losses by this much
LIMITS = (
    "The constants do not carry over to other models or data, and the law knows nothing of divergence. "
    f"Final losses within {TIE} are a tie."
)
MAX_RUNS = 12
_DRAWN = 300  # knots
_AFFORDABLE = 2e7  # knots × steps
_SLACK = 1.02  # a log stops a little short of its run's end

# fmt: off
_PUBLISHED = {  # the mean error on the six test runs, and the constants
    "25M": (0.00110, Law(3.0404540607184405, 0.524686039368193, 0.5078685704877554, 363.7875162170278,
                         2.0656081241337327, 0.5827901296148124, 0.6414225733502996)),
    "100M": (0.00142, Law(2.6514477024161742, 0.6011515230827974, 0.4529581100522778, 437.94642760340304,
                          2.132456121480403, 0.5978519925072291, 0.6552364418199805)),
    "400M": (0.00168, Law(2.374744659170942, 0.6542121550244083, 0.42878731201783993, 523.4246437117536,
                          2.0246273548931515, 0.5935049336845727, 0.6347245666876161)),
}
# fmt: on


class Reach(NamedTuple):
    """What the fitted runs covered."""

    lowest_rate: float
    lowest_peak: float
    highest_peak: float
    shortest: float
    longest: float


@dataclass(frozen=True, repr=False)
class LossModel:
    """The Multi-Power Law for one model and its data. Make one with `published` or `fit`.

    `setup` says where the constants came from. `held_out_error` is the mean relative error on runs
    that were left out of the fit (0.001 is 0.1%), or `None`. `notes` say what else to know.
    """

    setup: str
    held_out_error: float | None
    notes: tuple[str, ...]
    _law: Law
    _reach: Reach

    @staticmethod
    def published(size: str) -> LossModel:
        """The constants of Luo et al. for their "25M", "100M" or "400M" language model."""
        if not isinstance(size, str) or size not in _PUBLISHED:
            raise unknown("model size", size, _PUBLISHED)
        error, law = _PUBLISHED[size]
        setup = (
            f"Fitted by Luo et al. (arXiv:2503.12811) to their {size}-parameter Llama-2 language model: three runs "
            "of 16,000 to 24,000 steps, with a peak of 3e-4 and 2,160 steps of warm-up."
        )
        note = "The held-out error is that of six other runs with the same peak and warm-up, of up to 72,000 steps."
        return LossModel(setup, error, (note,), law, Reach(3e-5, 3e-4, 3e-4, 16_000, 24_000))

    @staticmethod
    def fit(runs: Iterable[tuple[Schedule | Plan, ArrayLike, ArrayLike]]) -> LossModel:
        """Fit the law to runs of one model on the same data, each `(schedule, steps, losses)`."""
        given = list(runs) if isinstance(runs, Iterable) else []
        if not 0 < len(given) <= MAX_RUNS or isinstance(given[0], Schedule | Plan):
            raise invalid("runs", runs, f"it must be a list of 1 to {MAX_RUNS} runs, each (schedule, steps, losses)")
        seen = []
        for number, run in enumerate(given, 1):
            try:
                seen.append(fitting.observed(run))
            except ScheduleError as error:
                raise ScheduleError(f"Run {number}: {error}", missing=error.missing) from None
        law, held_out = fitting.fitted(seen), fitting.held_out_errors(seen)
        notes = []
        for number, each in enumerate(seen, 1):
            alone = f"{held_out[number]:.2%} when left out" if number in held_out else "it cannot be left out"
            dropped = f" Rows without a finite, positive loss: {each.dropped:,}." * bool(each.dropped)
            notes.append(f"Run {number}: a mean error of {fitting.error(law, each):.2%}, and {alone}.{dropped}")
        if len(held_out) < len(seen):
            notes.append("What a decay does rests on one run, and is unchecked. Add a run with another decay.")
        peaks, lengths = [each.peak for each in seen], [each.steps for each in seen]
        lowest = min(each.lowest_rate for each in seen)
        reach = Reach(lowest, min(peaks), max(peaks), min(lengths), max(lengths))
        setup = (
            f"Fitted to {len(seen)} logged run{'s' * (len(seen) > 1)} of {_lengths(reach)} steps, "
            f"with a peak of {_peaks(reach)}."
        )
        return LossModel(setup, sum(held_out.values()) / len(held_out) if held_out else None, tuple(notes), law, reach)

    @overload
    def predict(self, schedule: Schedule | Plan, steps: float | np.number[Any]) -> float: ...
    @overload
    def predict(self, schedule: Schedule | Plan, steps: ArrayLike) -> Floats: ...
    def predict(self, schedule: Schedule | Plan, steps: ArrayLike) -> float | Floats:
        """The loss after each of `steps`. It is infinite until the first positive rate."""
        expr, asked = expr_of(learning_rate(schedule)), valid_steps(steps)
        distinct, order = np.unique(asked.astype(np.float64), return_inverse=True)
        if not asked.size:
            return np.empty(asked.shape)
        run = _refined(expr, cut(expr, distinct[-1]), 16, distinct.size)  # no slider waits for this
        found: Floats = self._law.losses(History(expr, run, distinct))[order.ravel()].reshape(asked.shape)
        return found if found.ndim or isinstance(steps, np.ndarray) else float(found)

    def _forecast(self, schedule: Schedule | Plan, total_steps: int) -> tuple[Floats, Floats]:
        """Steps and finite losses to draw, from the first positive rate to the last step."""
        expr = expr_of(learning_rate(schedule))
        run = cut(expr, total_steps - 1)
        run = _refined(expr, run, min(self._law.B * run.peak / 0.4, 4), _DRAWN)  # the error grows with B * peak
        # The loss bends most just after a jump.
        jumps = run.end[np.abs(run.first - run.before) > 0.05 * run.peak][-8:]
        bends = (jumps[:, None] + np.ceil(total_steps / 2 ** np.arange(4, 11))).ravel()
        steps = np.concatenate([run.end[:: 1 + run.end.size // _DRAWN], bends, np.linspace(0, total_steps - 1, 100)])
        steps = np.unique(np.minimum(steps.round(), total_steps - 1))
        losses = self._law.losses(History(expr, run, steps))
        return steps[np.isfinite(losses)], losses[np.isfinite(losses)]

    def _cautions(self, schedule: Schedule | Plan, total_steps: int) -> list[str]:
        """The ways in which a run goes beyond the fitted ones."""
        run, reach = cut(expr_of(learning_rate(schedule)), total_steps - 1), self._reach
        later = run.last[warmup_end(run) :]
        rises = later - np.minimum.accumulate(later) > 0.01 * run.peak
        cautions = []
        if not reach.lowest_peak / _SLACK <= run.peak <= reach.highest_peak * _SLACK:
            cautions.append(f"The peak, {brief(run.peak)}, is outside the fitted range ({_peaks(reach)}).")
        if not reach.shortest / _SLACK <= total_steps <= reach.longest * _SLACK:
            cautions.append(f"The length, {total_steps:,} steps, is outside the fitted range ({_lengths(reach)}).")
        if later.min() < min(reach.lowest_rate - 0.01 * run.peak, later[0]):
            cautions.append(
                f"The rate falls to {brief(later.min())}, below the fitted rates (from {brief(reach.lowest_rate)})."
            )
        if rises.any():
            cautions.append("The rate rises again after the warm-up: the law is tested on decays only.")
        return cautions

    def _to_dict(self) -> dict[str, Any]:
        described = {"setup": self.setup, "held_out_error": self.held_out_error, "notes": list(self.notes)}
        return described | self._law._asdict() | self._reach._asdict()

    @staticmethod
    def _from_dict(data: object) -> LossModel:
        keys = ("setup", "held_out_error", "notes", *Law._fields, *Reach._fields)
        if not isinstance(data, dict) or data.keys() != set(keys):
            raise invalid("loss model", data, f"it must hold exactly {', '.join(keys)}")
        setup, error, notes = (data[key] for key in keys[:3])
        if not isinstance(notes, list) or not all(isinstance(text, str) for text in (setup, *notes)):
            raise invalid("loss model", data, "its setup must be a text, and its notes a list of texts")
        exponent, factor = Number(0, 2, above=True), Number(0, 1e100, above=True)
        kinds = (Number(-1e100, 1e100), factor, exponent, factor, factor, exponent, Number(0, 1))
        law = Law(*(kind.parse(key, data[key]) for key, kind in zip(Law._fields, kinds, strict=True)))
        reach = Reach(*(Number(0).parse(key, data[key]) for key in Reach._fields))
        error = None if error is None else Number(0).parse("held_out_error", error)
        return LossModel(setup, error, tuple(notes), law, reach)

    def __repr__(self) -> str:
        error = "none" if self.held_out_error is None else f"{self.held_out_error:.3%}"
        return f"<LossModel: {self.setup} Held-out error: {error}.>"


def _refined(expr: Expr, run: Stretches, times: float, steps: int) -> Stretches:
    """`run` cut so many times finer, as far as the losses at so many steps stay quick."""
    times = min(times, _AFFORDABLE / (run.end.size * max(steps, 1_000)))
    return cut(expr, run.end[-1], lambda each: times * rate_moves(each)) if times > 1 else run


def _peaks(reach: Reach) -> str:
    return " to ".join(dict.fromkeys(map(brief, (reach.lowest_peak, reach.highest_peak))))


def _lengths(reach: Reach) -> str:
    return " to ".join(dict.fromkeys(f"{steps:,.0f}" for steps in (reach.shortest, reach.longest)))

"""Least squares on a policy's own formula, with its lengths free to lie between whole steps."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._errors import ScheduleError
from ..._formula.evaluate import Floats
from ..._formula.expr import Const, lift
from ..._model.policy import DEFINITIONS
from ..._model.schedule import Schedule
from .rows import Rows, most_skips, rates_of

Params: TypeAlias = dict[str, Any]  # a policy's parameters, and the log's "offset"

LEVELS = ("peak", "final", "start")
LENGTHS = ("offset", "total_steps", "warmup_steps", "decay_steps", "period", "timescale")
_NUDGE = 1e-7
_DAMPINGS = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0)


@dataclass(frozen=True)
class Fit:
    policy: str
    rows: Rows

    def rates(self, params: Params, shift: float = 0) -> Floats:
        """NaN if the policy refuses the parameters."""
        bound = {name: Const(each, name) if isinstance(each, float | int) else each for name, each in params.items()}
        del bound["offset"]
        try:
            curve = DEFINITIONS[self.policy].body(**bound)
        except (ScheduleError, ArithmeticError, TypeError):
            return np.full(self.rows.steps.shape, np.nan)
        return rates_of(lift(curve.value))(self.rows.steps - params["offset"] + shift)

    def schedule(self, params: Params) -> Schedule:
        """Raises `ScheduleError` if the parameters describe none that anybody would write."""
        if max(params.get("final", 0), params.get("start", 0)) >= params["peak"]:
            raise ScheduleError("The peak is not the highest value.")
        if params.get("power", 1) > 10:
            raise ScheduleError("So high a power only imitates an exponential.")
        implied = {"offset", "timescale"} if params.get("timescale") == params["warmup_steps"] else {"offset"}
        return Schedule(self.policy, {name: value for name, value in params.items() if name not in implied})

    def residuals(self, params: Params) -> Floats:
        """In units of each row's tolerance."""
        return (self.rates(params) - self.rows.lr) / self.rows.tolerance

    def cost(self, params: Params) -> float:
        return _cost(self.residuals(params))

    def evenly(self, tolerance: float) -> "Fit":
        return replace(self, rows=self.rows._replace(tolerance=np.full(self.rows.lr.shape, tolerance)))

    def free(self, params: Params, pinned: Collection[str] = ()) -> list[str]:
        if self.rows.steps[0] <= 1 and params["warmup_steps"] == 0:
            pinned = [*pinned, "warmup_steps"]  # the shortest warm-up would drop the first row to 0
        return [name for name, value in params.items() if isinstance(value, float | int) and name not in pinned]

    def unit(self, name: str, params: Params) -> float:
        """A change of a parameter that moves the curve by about its own height."""
        if name in LEVELS:
            return float(self.rows.lr.max())
        if name in ("offset", "warmup_steps"):
            return float(max(params["warmup_steps"], self.rows.steps[-1] / 10, 1))
        return float(abs(params[name]) or 1)

    def slopes(self, params: Params, names: Iterable[str], residuals: Floats) -> Floats:
        """The residuals' derivatives, a column for each parameter, per `unit`."""
        nudged = [self.residuals(params | {name: params[name] + _NUDGE * self.unit(name, params)}) for name in names]
        return np.nan_to_num((np.array(nudged) - residuals).T / _NUDGE, nan=0, posinf=0, neginf=0)

    def solve(self, params: Params, pinned: Collection[str] = (), rounds: int = 25) -> Params:
        """Levenberg-Marquardt from `params`, which moves all but the `pinned`."""
        names, residuals = self.free(params, pinned), self.residuals(params)
        for _ in range(rounds if names else 0):
            before = _cost(residuals)
            if not 1e-3 < before < math.inf:
                break
            left, sizes, right = np.linalg.svd(self.slopes(params, names, residuals), full_matrices=False)
            sizes[sizes < 3e-8 * sizes[0]] = 0  # do not wander where the log cannot see
            units = np.array([self.unit(name, params) for name in names])
            for damping in _DAMPINGS:
                inverse = right.T * (sizes / (sizes**2 + (damping * sizes[0]) ** 2 + 1e-300)) @ left.T
                trial, gaps = params, residuals
                # A second stride on the same slopes follows a curved valley, which a partial log makes.
                for _stride in range(2):
                    moves = np.nan_to_num(inverse @ gaps * units).tolist()
                    trial = trial | {name: trial[name] - move for name, move in zip(names, moves, strict=True)}
                    if _cost(gaps := self.residuals(trial)) < before:
                        break
                if _cost(gaps) < before:
                    params, residuals = trial, gaps
                    break
            if _cost(residuals) > 0.97 * before:
                break
        return params

    def doubts(self, params: Params, pinned: Collection[str]) -> dict[str, float]:
        """How far each parameter can move, with the others making up for it, before the log would show it."""
        names = self.free(params, pinned)
        slopes = self.slopes(params, names, self.residuals(params))
        result, noise = {}, 1e-7 * np.linalg.norm(self.rows.lr / self.rows.tolerance)
        for index, name in enumerate(names):
            own, others = slopes[:, index], np.delete(slopes, index, axis=1)
            alone = float(np.linalg.norm(own - others @ np.linalg.lstsq(others, own, rcond=1e-9)[0]))
            result[name] = self.unit(name, params) / alone if alone > noise + 1e-6 * np.linalg.norm(own) else math.inf
        return result

    def without_skips(self, params: Params) -> "Fit":
        """The rows on the scheduler's clock, which stands still at each update that was skipped.

        Each round adds the skip that explains the most, to first order, with all else refitted.
        """
        residuals = self.residuals(params)
        slope = (self.rates(params, 0.01) - self.rates(params, -0.01)) * 50 / self.rows.tolerance
        basis, sizes, _ = np.linalg.svd(self.slopes(params, self.free(params), residuals), full_matrices=False)
        basis = basis[:, sizes > 1e-6 * sizes[0]]
        skips = np.tril(np.ones((slope.size, slope.size))) * slope[:, None]  # column i: a skip just before row i
        skips, residuals = (each - basis @ (basis.T @ each) for each in (skips, residuals))
        gram, pull = skips.T @ skips, skips.T @ residuals
        chosen: list[int] = []
        counts, left = np.empty(0), np.diag(gram)
        while len(chosen) < min(most_skips(self.rows.steps[-1]), slope.size / 4, 40):
            gains = (pull - gram[:, chosen] @ counts) ** 2 / np.where(left > 1e-9 * np.diag(gram), left, np.inf)
            chosen.append(int(np.nan_to_num(gains).argmax()))
            inverse = np.linalg.pinv(gram[np.ix_(chosen, chosen)], hermitian=True)
            counts = inverse @ pull[chosen]
            left = np.diag(gram) - (gram[:, chosen] @ inverse * gram[:, chosen]).sum(axis=1)
            if _cost(residuals - skips[:, chosen] @ counts) < 1e-4 * _cost(residuals):
                break
        behind = np.cumsum(np.bincount(np.array(chosen, int), np.round(counts), slope.size))
        return replace(self, rows=self.rows._replace(steps=self.rows.steps - behind))


@dataclass(frozen=True)
class StepDecay(Fit):
    """A constant, times `gamma` for each drop. The log itself says where the drops are."""

    drops: NDArray[np.intp]  # how many lie before each row
    around: NDArray[np.int64]  # the logged steps on either side of each
    logged: Floats  # the rows' steps before any skips are taken out

    def rates(self, params: Params, shift: float = 0) -> Floats:
        level = {name: value for name, value in params.items() if name != "gamma"}
        factors: Floats = np.power(params["gamma"], self.drops)
        return super().rates(level, shift) * factors

    def schedule(self, params: Params) -> Schedule:
        behind = params["offset"] + np.interp(self.around[:, :1], self.logged, self.logged - self.rows.steps)
        milestones = [_roundest(low + 1, high) for low, high in (self.around - behind).astype(int).tolist()]
        gaps = np.diff(milestones)
        if gaps.size >= 3 and np.ptp(gaps) and np.gcd.reduce(gaps) < 5:
            raise ScheduleError("So many drops at such odd steps follow a metric, not a plan.")
        return Fit("multi_step", self.rows).schedule(params | {"milestones": milestones})


def _roundest(low: int, high: int) -> int:
    units: Iterable[int] = (step * 10**power for power in range(15, -1, -1) for step in (5, 1))
    return next(high // unit * unit for unit in units if high // unit * unit >= low)


def _cost(residuals: Floats) -> float:
    cost = float(residuals @ residuals)
    return cost if math.isfinite(cost) else math.inf

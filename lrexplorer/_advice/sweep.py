"""The best peak of runs that differ only in their peak: the lowest point of a parabola in log(peak)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrexplorer._expr.evaluate import Floats
from lrexplorer._expr.numbers import rounded

from .trials import FEWEST_PEAKS, Trial

_NEAR = math.log(3)  # a parabola holds only near the best run; its neighbours always count
_LEAST_NOISE = 0.001  # of the loss: two runs of one language model with the same rates differ by about as much
_STANDARD_ERRORS = 2
_WITH_ONE_SEED = 1 / 3  # of the way to the next peak: the band reaches so far where no seeds show the noise
_NEXT = (2.0, 4.0)  # the least and the most that the next peak to try lies from the best


class Band(NamedTuple):
    """A peak, and those that the data cannot tell from it."""

    peak: float
    low: float
    high: float

    def times(self, factor: float) -> "Band":
        return Band(self.peak * factor, self.low * factor, self.high * factor)


class Sweep(NamedTuple):
    trials: Sequence[Trial]  # by their peaks
    best: Trial
    band: Band
    loss: float  # at the band's peak, or of the best run if that is not known
    edge: str = ""  # "highest" or "lowest", if no run lies beyond the best
    fit: tuple[Floats, Floats] | None = None  # peaks and losses along the parabola


def peaks_tried(trials: Sequence[Trial]) -> list[float]:
    return sorted({_peak(each) for each in trials if each.outcome != "unfinished"})


def _peak(trial: Trial) -> float:
    """Seeds of one peak may be read from their logs a hair apart."""
    return rounded(trial.peak, 3)


def _safe_runs(trials: Sequence[Trial]) -> list[Trial]:
    """The finished runs below the lowest peak at which any run diverged."""
    unsafe = min((_peak(each) for each in trials if each.outcome == "diverged"), default=math.inf)
    return [each for each in trials if each.outcome == "finished" and _peak(each) < unsafe]


def sweep_of(trials: Sequence[Trial]) -> Sweep | None:
    """`None` if there are too few runs, or no peak is safe."""
    tried, safe = peaks_tried(trials), _safe_runs(trials)
    if len(tried) < FEWEST_PEAKS or not safe:
        return None
    seeds = {peak: [each for each in safe if _peak(each) == peak] for peak in peaks_tried(safe)}
    means = {peak: float(np.mean([each.loss for each in runs])) for peak, runs in seeds.items()}
    peak = min(means, key=means.__getitem__)
    best, place = seeds[peak][0], tried.index(peak)
    if place in (0, len(tried) - 1):
        edge, neighbour = ("lowest", tried[1]) if place == 0 else ("highest", tried[-2])
        return Sweep(trials, best, _beyond(peak, neighbour), means[peak], edge)
    below, above = tried[place - 1], tried[place + 1]
    if below not in means or above not in means:  # a run that diverged says nothing about the curve between
        return Sweep(trials, best, Band(peak, math.sqrt(below * peak), math.sqrt(peak * above)), means[peak])
    near = [each for each in means if abs(math.log(each / peak)) <= _NEAR or each in (below, above)]
    for peaks in (near, [below, peak, above]):
        fitted = _fitted(trials, best, {each: seeds[each] for each in peaks}, _noise(seeds, means[peak]))
        if fitted and below <= fitted.band.peak <= above:
            return fitted
    return Sweep(trials, best, Band(peak, below, above), means[peak])


def _beyond(best: float, neighbour: float) -> Band:
    """The next peak to try. The best may lie anywhere from between the last two runs to beyond that one."""
    spacing = float(np.clip(max(best / neighbour, neighbour / best), *_NEXT))
    factor = spacing if best > neighbour else 1 / spacing
    low, high = sorted([math.sqrt(best * neighbour), best * factor**2])
    return Band(best * factor, low, high)


def _noise(seeds: dict[float, list[Trial]], loss: float) -> float:
    """How far one run's loss lies from the mean of its peak."""
    runs = [each for same in seeds.values() for each in same]
    squares = sum(float(np.var([each.loss for each in same])) * len(same) for same in seeds.values())
    between_seeds = math.sqrt(squares / max(len(runs) - len(seeds), 1))
    return max(between_seeds, float(np.median([each.noise for each in runs])), _LEAST_NOISE * abs(loss))


def _fitted(trials: Sequence[Trial], best: Trial, seeds: dict[float, list[Trial]], noise: float) -> Sweep | None:
    """With a parabola through the mean losses of some peaks. `None` if that has no lowest point."""
    logs = np.log(np.array(list(seeds)) / best.peak)
    means = np.array([np.mean([each.loss for each in runs]) for runs in seeds.values()])
    parabola = np.polyfit(logs, means, 2)
    curvature, slope, _ = parabola
    if not curvature > 0:
        return None
    repeats = float(np.mean([len(runs) for runs in seeds.values()]))
    misfit = math.sqrt(np.square(means - np.polyval(parabola, logs)).sum() / max(means.size - parabola.size, 1))
    tolerance = _STANDARD_ERRORS * max(noise / math.sqrt(repeats), misfit)
    lowest, reach = -slope / (2 * curvature), math.sqrt(tolerance / curvature)
    if repeats == 1:
        reach = max(reach, _WITH_ONE_SEED * float(np.diff(logs).mean()))
    # The band holds each run that did as well as the best, and says nothing of a peak far beyond the runs.
    as_good = logs[means <= means.min() + tolerance]
    low = max(min(lowest - reach, as_good.min()), logs.min() - _NEAR)
    high = min(max(lowest + reach, as_good.max()), logs.max() + _NEAR)
    band = Band(*(best.peak * np.exp(np.clip([lowest, low, high], -50, 50))).tolist())
    along = np.linspace(logs.min(), logs.max(), 50)
    fit = best.peak * np.exp(along), np.polyval(parabola, along).astype(np.float64)
    return Sweep(trials, best, band, float(np.polyval(parabola, lowest)), fit=fit)

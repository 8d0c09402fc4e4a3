"""A few thousand true points that stand for a curve of any length, and its peak."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .evaluate import Floats, finite_values
from .timeline import breakpoints
from .tree import Expr

COLUMNS = 600  # about the plot's width in pixels


def key_steps(expr: Expr, first: int, last: int, columns: int = COLUMNS) -> Floats:
    """An even grid from `first` to `last`, and both sides of each breakpoint. Sorted."""
    if last - first <= 2 * columns:
        return np.arange(first, last + 1, dtype=np.float64)
    grid = np.round(np.linspace(first, last, columns + 1))
    breaks = breakpoints(expr, grid)
    steps = np.concatenate([grid, breaks - 1, breaks, breaks + 1])
    return np.unique(steps[(steps >= first) & (steps <= last)])


@lru_cache(maxsize=32)  # an edit leaves most of the curves on the screen as they were
def outline(expr: Expr, first: int, last: int) -> tuple[Floats, Floats]:
    """Steps and values to draw. They are shared, and so read-only."""
    steps = key_steps(expr, first, last)
    steps, values = _refined(expr, steps, finite_values(expr, steps))
    if steps.size > 4 * COLUMNS:
        columns = ((steps - first) * (COLUMNS / (last - first))).astype(np.intp)
        steps, values = _banded(steps, values, columns)
    steps.flags.writeable = values.flags.writeable = False
    return steps, values


def _banded(steps: Floats, values: Floats, columns: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """A crowded column keeps its ends and extremes, which draws a band."""
    opens = np.flatnonzero(np.diff(columns, prepend=-1))
    closes = np.append(opens[1:], steps.size) - 1
    by_value = np.lexsort((values, columns))
    kept = np.unique(np.concatenate([opens, closes, by_value[opens], by_value[closes]]))
    return steps[kept], values[kept]


def _refined(expr: Expr, steps: Floats, values: Floats) -> tuple[Floats, Floats]:
    """With more points wherever a probe misses the line: in a steep fall, or a wave that has no breakpoints."""
    gaps = np.diff(steps)
    probes = steps[:-1] + np.floor(gaps * scattered(gaps.size))
    missed = np.abs(finite_values(expr, probes) - np.interp(probes, steps, values)) > np.abs(values).max() / 200
    if not missed.any():
        return steps, values
    missed |= missed.mean() > 0.01  # what shows in many gaps hides in the others
    shares = scattered(16 * int(missed.sum())).reshape(-1, 16)
    steps = np.union1d(steps, steps[:-1][missed, None] + np.floor(gaps[missed, None] * shares**2))
    return steps, finite_values(expr, steps)


def scattered(count: int) -> Floats:
    """Shares from 0 to 1 that do not beat with any cycle."""
    return np.arange(1.0, count + 1) * (5**0.5 - 1) / 2 % 1


def survey(expr: Expr, total_steps: int) -> tuple[Floats, Floats]:
    """The key steps of a whole run, and their values. They crowd at the start, where a quick decay is soon over."""
    early = np.floor(total_steps ** np.linspace(0, 1, 200)) - 1
    steps = np.union1d(key_steps(expr, 0, total_steps - 1), early)
    return steps, finite_values(expr, steps)


class Summit(NamedTuple):
    value: float
    step: int


def summit(expr: Expr, total_steps: int) -> Summit:
    """The highest value of a run, and its first step."""
    return summit_near(expr, *survey(expr, total_steps))


def summit_near(expr: Expr, steps: Floats, values: Floats) -> Summit:
    """The summit, given a survey's samples. A smooth top lies between samples, so close in on it."""
    while True:
        peak = float(values.max())
        top = int(np.argmax(values >= peak - abs(peak) * 1e-15))
        around = steps[max(top - 1, 0) : top + 2]
        if around[-1] - around[0] < around.size:  # no step lies between them
            return Summit(peak, int(steps[top]))
        steps = np.union1d(key_steps(expr, int(around[0]), int(around[-1])), around)
        values = finite_values(expr, steps)

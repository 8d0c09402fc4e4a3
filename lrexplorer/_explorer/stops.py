"""Round numbers: the stops of a slider, and where a dragged value lands.

Every slider of a form asks for its stops at each move, hence the caches.
"""

import math
from functools import cache, lru_cache

from lrexplorer._core.kinds import Length, Number, Whole
from lrexplorer._core.run import Run, clock_of
from lrexplorer._expr.numbers import rounded
from lrexplorer._plot.axes import round_up

from .fields import Field

# The stops within one power of ten.
_SPARSE = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_COARSE = (1, 1.2, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9)
_FINE = tuple(tenth / 10 for tenth in (*range(10, 20), *range(20, 50, 2), *range(50, 100, 5)))


def snapped(number: float, grain: float) -> float:
    """To a round multiple of about `grain`."""
    quantum = round_up(grain)
    return rounded(round(number / quantum) * quantum, 15)


def run_length_in_units_of(field: Field, run: Run) -> float:
    if field.unit == "steps":
        return run.total_steps / field.tick
    return _run_length(run, field.unit)


@lru_cache
def _run_length(run: Run, unit: str) -> float:
    return float(clock_of(run).reading(unit, run.total_steps))


@cache
def _logarithmic(lowest: int, highest: int, mantissas: tuple[float, ...]) -> tuple[float, ...]:
    stops = (float(f"{mantissa}e{power}") for power in range(lowest, highest) for mantissa in mantissas)
    return (*stops, 10.0**highest)


@lru_cache
def _even(low: float, high: float, most: int = 200) -> tuple[float, ...]:
    quantum = round_up((high - low) / most)
    count = math.ceil((high - low) / quantum - 1e-9)
    return (*(rounded(low + index * quantum, 12) for index in range(count)), high)


def slider_stops(field: Field, run: Run) -> list[float]:
    """The numbers that a field's slider stops at, in the field's unit."""
    kind = field.kind
    if isinstance(kind, Number):
        stops = _number_stops(kind, field.number)
        return sorted({stop for stop in stops if _allows(kind, stop)})
    assert isinstance(kind, Whole)
    reach = run_length_in_units_of(field, run) if isinstance(kind, Length) else max(field.number, 10)
    if kind.low <= 0:
        stops = _part_stops(reach)
    elif field.unit != "steps":
        stops = list(_even(0, 1.5 * reach)[1:])
    else:  # a total or a period: it may well be far from the present length
        power = round(math.log10(max(reach, 1)))
        lowest = 0 if field.is_tick else max(power - 3, 0)
        stops = list(_logarithmic(lowest, power + 1, _FINE))
    if field.unit == "steps":
        return sorted({round(stop) for stop in stops})
    return sorted(set(stops))


def _allows(kind: Number, number: float) -> bool:
    if kind.above and number == kind.low:
        return False
    return kind.low <= number <= kind.high


def _number_stops(kind: Number, number: float) -> list[float]:
    if kind.scale == "log":
        lowest, highest = (-7, 0) if number <= 1 else (-4, 3)
        return [0, *_logarithmic(lowest, highest, _COARSE)]
    if kind.scale == "near one":
        return [*_even(0, 0.9, 45), *(rounded(1 - gap, 12) for gap in _logarithmic(-6, -1, _COARSE)), 1]
    top = min(kind.high, round_up(max(2, 2 * abs(number))))
    return list(_even(max(kind.low, -top), top))


def _part_stops(reach: float) -> list[float]:
    """For a part of the run: even stops, and finer ones near 0, where a long run's warm-up lies."""
    even = _even(0, reach, 100)
    quantum = even[1]
    power = math.floor(math.log10(quantum))
    return [*even, *(stop for stop in _logarithmic(power - 2, power + 2, _SPARSE) if stop < 3 * quantum)]

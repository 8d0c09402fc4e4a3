"""Round numbers: the stops of a slider, and where a dragged value lands."""

import math
from functools import cache

from .._formula.numbers import rounded
from .._model.kinds import Length, Number
from .._model.run import Run, clock_of
from .fields import Field

_COARSE = (1, 1.2, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9)
_FINE = (*(tenth / 10 for tenth in (*range(10, 20), *range(20, 50, 2), *range(50, 100, 5))),)


def round_up(number: float, mantissas: tuple[float, ...] = (1, 2, 5)) -> float:
    decade = 10.0 ** math.floor(math.log10(max(number, 1e-300)))
    return rounded(next(m * decade for m in (*mantissas, 10) if m * decade >= number * (1 - 1e-12)), 6)


def snapped(number: float, grain: float) -> float:
    """To a round multiple of about `grain`."""
    quantum = round_up(grain)
    return rounded(round(number / quantum) * quantum, 15)


@cache
def _logarithmic(lowest: int, highest: int, mantissas: tuple[float, ...]) -> tuple[float, ...]:
    return (*(float(f"{m}e{power}") for power in range(lowest, highest) for m in mantissas), 10.0**highest)


def _even(low: float, high: float, stops: int = 200) -> list[float]:
    quantum = round_up((high - low) / stops)
    return [rounded(low + index * quantum, 12) for index in range(math.ceil((high - low) / quantum - 1e-9))] + [high]


def ladder(field: Field, run: Run) -> list[float]:
    """The numbers that a field's slider stops at, in the field's unit."""
    kind = field.kind
    number, unit = field.amount or (0, "steps")
    if isinstance(kind, Number):
        if kind.scale == "log":
            stops = [0, *_logarithmic(-7, 0, _COARSE)] if number <= 1 else [0, *_logarithmic(-4, 3, _COARSE)]
        elif kind.scale == "near one":
            stops = [*_even(0, 0.9, 45), *(rounded(1 - gap, 12) for gap in _logarithmic(-6, -1, _COARSE)), 1]
        else:
            top = min(kind.high, round_up(max(2, 2 * abs(number))))
            stops = _even(max(kind.low, -top), top)
        return sorted(
            {stop for stop in stops if kind.low <= stop <= kind.high and not (kind.above and stop == kind.low)}
        )
    reach = float(clock_of(run).reading(unit, run.total_steps)) / (field.tick if unit == "steps" else 1)
    if not isinstance(kind, Length):
        reach = max(number, 10)
    low = getattr(kind, "low", 0)
    if low <= 0 or unit != "steps":
        stops = _even(0, reach * (1.5 if low > 0 else 1))[low > 0 :]
    else:  # a total or a period: it may well be far from the present length
        power = round(math.log10(max(reach, 1)))
        stops = list(_logarithmic(0 if field.is_tick else max(power - 3, 0), power + 1, _FINE))
    return sorted({round(stop) if unit == "steps" else stop for stop in stops})

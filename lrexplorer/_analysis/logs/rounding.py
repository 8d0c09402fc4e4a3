"""From fitted parameters to the round ones that somebody typed."""

import math
from collections.abc import Iterator

import numpy as np

from ..._formula.numbers import rounded
from .fitting import LENGTHS, Fit, Params

_ORDER = ("growth", "gamma", "power", "peak", "start", "warmup_steps", "final", *LENGTHS)
_MOST_TRIES = 100


def digits(number: float) -> int:
    """The significant digits that it takes to write."""
    return len(f"{abs(number):.11e}".partition("e")[0].replace(".", "").rstrip("0"))


class Rounding:
    """Pins one parameter after another to its roundest value at which the others can still fit the log."""

    def __init__(self, fit: Fit, params: Params, stated_total: int | None, *, exact: bool) -> None:
        self.fit, self.params, self.stated_total, self.tries = fit, params, stated_total, 0
        self.allowed = fit.cost(params) * (1.05 if exact else 2.5) + 4

    def results(self) -> list[Params]:
        """One for each offset that fits: a log without its warm-up seldom tells them apart."""
        fitted = self.params
        if fitted["warmup_steps"] < 0:
            fitted = self.fit.solve(fitted | {"warmup_steps": 0}, ["warmup_steps"])
        offsets = [0, 1, round(fitted["offset"])]
        if self.stated_total and "total_steps" in fitted:
            implied = round(fitted["offset"] + fitted["total_steps"] - self.stated_total)
            offsets += [implied] * (0 <= implied <= 50)
        found = [self.at_offset(fitted, each) for each in dict.fromkeys(offsets)]
        if not any(found):  # a lone row in the warm-up fits any offset, but few give it a whole length
            found = [self.at_offset(fitted, each) for each in (2, 3, 4) if each not in offsets]
        return list(filter(None, found))

    def at_offset(self, params: Params, offset: int) -> Params | None:
        self.tries = 0
        return self.pinning(params, (), "offset", offset)

    def pinning(self, params: Params, pinned: tuple[str, ...], name: str, value: float) -> Params | None:
        self.tries += 1
        pinned = (*pinned, name)
        params = self.fit.solve(params | {name: value}, pinned, rounds=10)
        rest = sorted(self.fit.free(params, pinned), key=_ORDER.index)
        if self.fit.cost(params) > self.allowed and not np.abs(self.fit.residuals(params)).max() <= 1:
            return None
        if not rest:
            return params
        for candidate in dict.fromkeys(self.candidates(params, rest[0])):
            if self.tries < _MOST_TRIES and (found := self.pinning(params, pinned, rest[0], candidate)):
                return found
        return None

    def candidates(self, params: Params, name: str) -> list[float]:
        """The values that people choose for it, then its fitted value to more and more digits."""
        value, shares = params[name], [rounded(params["peak"] * share, 12) for share in (0, 0.1, 0.01)]
        usual: dict[str, list[float]] = {
            "total_steps": [self.stated_total] if self.stated_total else [],
            "timescale": [params["warmup_steps"]],
            "warmup_steps": [0],
            "final": shares,
            "start": shares,
        }
        options = [*usual.get(name, []), *_roundings(value)]
        if name == "peak":  # before the first row, a straight line may start anywhere
            options = sorted([*options, *_roundings(float(self.fit.rows.lr.max()))], key=digits)
        if name == "final":  # a straight line may end anywhere from the last row on
            options += _roundings(float(self.fit.rows.lr[-1]))
        return [round(each) for each in (*options, max(value, 0))] if name in LENGTHS else options


def _roundings(value: float) -> Iterator[float]:
    for count in (1, 2, 3, 4, 5, 6, 8, 12) if 1e-300 < value < 1e300 else ():
        yield (nearest := rounded(value, count))
        unit = 10.0 ** (math.floor(math.log10(value)) + 1 - count)
        if count <= 3 and abs(value - nearest) > 1e-4 * unit:
            yield rounded(nearest + math.copysign(unit, value - nearest), count)

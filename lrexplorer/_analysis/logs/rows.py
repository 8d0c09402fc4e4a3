"""A few hundred rows that stand for a log of any length, and how exact their rates are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from ..._files.logs import Log
from ..._formula.evaluate import Floats, evaluate
from ..._formula.expr import Expr

Rates: TypeAlias = Callable[[Floats], Floats]

_EVEN_ROWS = 400
_SKIP_WINDOW = 48


class Rows(NamedTuple):
    steps: Floats
    lr: Floats
    tolerance: Floats  # how far the true rate may lie from the logged one

    def take(self, which: Any) -> Rows:
        return Rows(*(each[which] for each in self))

    def without(self, which: Any) -> Rows:
        return Rows(*(np.delete(each, which) for each in self)) if self.lr.size > 2 else self


class Precision(NamedTuple):
    digits: int
    decimals: int
    noise: float

    def rows(self, steps: Any, lr: Floats) -> Rows:
        unit = np.maximum(_decade(lr) * 10.0 ** (1 - self.digits), 10.0**-self.decimals)
        return Rows(steps.astype(np.float64), lr, unit / 2 + self.noise)


_SAMPLES: WeakKeyDictionary[Log, tuple[Rows, Precision]] = WeakKeyDictionary()


def sample(log: Log) -> tuple[Rows, Precision]:
    """Rows spread evenly, and those at the ends, the peak and the sharpest turns. Found once for a log."""
    if log not in _SAMPLES:
        size = log.lr.size
        kept = np.arange(size)
        if size > _EVEN_ROWS:
            turns = np.abs(np.diff(np.diff(log.lr) / np.diff(log.steps)))
            marks = np.array([1, size - 2, log.lr.argmax(), *np.argpartition(turns, -40)[-40:] + 1])
            spread = np.concatenate([np.linspace(0, size - 1, _EVEN_ROWS), np.geomspace(1, size - 1, 40)])
            kept = np.unique(np.concatenate([spread.astype(int), marks - 1, marks, marks + 1]).clip(0, size - 1))
        precision = _precision(log.lr[kept])
        _SAMPLES[log] = precision.rows(log.steps[kept], log.lr[kept]), precision
    return _SAMPLES[log]


def _decade(lr: Floats) -> Floats:
    return 10.0 ** np.floor(np.log10(np.maximum(lr, 1e-300)))


def _precision(lr: Floats) -> Precision:
    """The fewest significant digits, and the fewest decimals, that write every rate."""
    lr, peak = np.unique(lr), float(lr.max()) or 1.0

    def fewest(values: Floats, most: int) -> int:
        scaled = values * 10.0 ** np.arange(most)[:, None]
        whole = (np.abs(scaled - np.round(scaled)) <= 1e-15 * scaled).all(axis=1)
        return int(whole.argmax()) if whole.any() else most

    with np.errstate(all="ignore"):
        digits, decimals = 1 + fewest(lr / _decade(lr), 15), fewest(lr, 40)
        single = digits <= 9 or bool((lr.astype(np.float32) == lr).all())
    if digits == 1 or (digits == 2 and lr.size < 8):  # 0.1 and 0.01 are round by choice, not by rounding
        digits, decimals = 3, 40
    return Precision(digits, decimals, peak * (4e-7 if single else 1e-10))


def rates_of(expr: Expr) -> Rates:
    """A formula's values, also between steps, and before step 0 as at it."""
    return lambda steps: evaluate(expr, np.maximum(steps, 0))


def most_skips(last_step: float) -> float:
    """A loss scale takes a few tries to settle, and then overflows every few hundred updates at most."""
    return min(24 + 0.003 * last_step, last_step / 4)


def lags(rates: Rates, rows: Rows) -> list[int]:
    """How many steps each row is behind, as far into the log as skipped updates explain it."""
    found: list[int] = []
    most = most_skips(rows.steps[-1])
    for start in range(0, rows.steps.size, 32):
        steps, lr, tolerance = rows.take(np.s_[start : start + 32, None])
        least = lag = found[-1] if found else 0
        for agrees in np.abs(rates(steps - least - np.arange(_SKIP_WINDOW)) - lr) <= tolerance:
            lag += int(agrees[lag - least :].argmax())
            if not agrees[lag - least] or lag > most:
                return found
            found.append(lag)
    return found

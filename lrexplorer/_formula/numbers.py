"""Numbers as people type and read them: `3e-4`, `10_000`, `10k`, `3%`, `5 epochs`."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

from .._errors import invalid

_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}
_UNITS = {"": "steps", "step": "steps", "%": "%", "epoch": "epochs", "token": "tokens"}
_TYPED = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?) ?([kmbt]?) ?(?:(%)|(step|epoch|token)s?)?"


class Amount(NamedTuple):
    number: Decimal
    unit: str  # "steps" (also for a bare number), "%", "epochs" or "tokens"

    def __str__(self) -> str:
        number = float(self.number)
        if self.unit == "tokens":
            return f"{abbreviated(number, digits=15)} tokens"
        unit = "%" if self.unit == "%" else " " + self.unit.removesuffix("s" * (number == 1))
        return f"{number:.15g}{unit}"


def read_amount(name: str, text: str) -> Amount:
    plain = " ".join(text[:100].lower().replace("_", "").replace("\N{MINUS SIGN}", "-").split())
    if re.match(r"[1-9]\d{0,2}(,\d{3})+(?![\d,])", plain):
        plain = plain.replace(",", "")
    match = re.fullmatch(_TYPED, plain)
    if not match or len(text) > 100:
        rule = "write a decimal point, not a comma" if "," in plain else "type a number such as 3e-4, 10_000 or 10k"
        raise invalid(name, text, rule)
    number, suffix, percent, word = match.groups()
    return Amount(Decimal(number) * _SUFFIXES[suffix], _UNITS[percent or word or ""])


def rounded(number: float, digits: int) -> float:
    """To so many significant digits."""
    return float(f"{number:.{digits}g}")


def written(number: float, digits: int = 17) -> str:
    """As a Python literal that a person would type: `2_000`, `0.1`, `3e-4`."""
    if isinstance(number, int):
        return f"{number:_}"
    number = rounded(number, digits)
    if number == 0 or 0.01 <= abs(number) < 1e6 or not math.isfinite(number):
        return repr(number)
    return f"{Decimal(repr(number)).normalize():e}".replace("+", "")


def brief(number: float) -> str:
    """For a sentence or a table."""
    return written(float(number), 4).removesuffix(".0")


def abbreviated(number: float, digits: int = 4) -> str:
    """`375M`, `2.87T`."""
    for suffix, size in reversed(_SUFFIXES.items()):
        if abs(number) >= size and (suffix or size == 1):
            return f"{number / size:.{digits}g}{suffix if suffix == 'k' else suffix.upper()}"
    return f"{number:.{digits}g}"

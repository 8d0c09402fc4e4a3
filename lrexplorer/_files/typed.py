"""Values that people type for a config's settings."""

import json

from .._errors import ScheduleError
from .._formula.numbers import read_amount


def typed_value(text: str) -> object:
    """`50k` and `1e-4` are numbers, `true` and `[1, 2]` are JSON, and anything else is text."""
    try:
        number, unit = read_amount("value", text)
        if unit == "steps":
            return int(number) if number == int(number) else float(number)
    except ScheduleError:
        pass
    try:
        return json.loads(text[:1_000].lower() if text.isalpha() else text[:1_000])
    except (ValueError, RecursionError):
        return text.strip()

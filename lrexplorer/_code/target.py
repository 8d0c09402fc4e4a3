"""What a target declares, and what a caller may ask of it."""

from collections.abc import Callable
from typing import NamedTuple

from .._model.plan import Plan


class Options(NamedTuple):
    native: bool = False  # use the framework's own schedulers, where they make the same curve
    wiring: str | None = None  # a key of `WIRINGS`: add a function that trains the run


class Target(NamedTuple):
    write: Callable[[Plan, Options], str]
    order: int  # its place among the targets
    has_built_ins: bool = False  # `native` chooses between a formula and the framework's own schedulers
    takes_wiring: bool = False

"""The clock of the tokens seen, which bends where the batch size changes."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from .._formula.expr import FOREVER, STEP, Const, Expr, Phase, named, op, phases
from .._formula.numbers import rounded


class Stage(NamedTuple):
    """From `step` on, a step sees `size` tokens, and each next one `growth` times more."""

    step: int
    seen: float
    size: float
    growth: float = 0.0

    def seen_after(self, steps: int | Fraction) -> float | Fraction:
        worth = math.expm1(steps * math.log1p(self.growth)) / self.growth if self.growth else steps
        return self.seen + self.size * worth

    def steps_until(self, tokens: float | Fraction) -> Fraction:
        worth = (Fraction(tokens) - Fraction(self.seen)) / Fraction(self.size)
        if self.growth and worth:  # a hair less, lest float noise round a whole step up
            return Fraction(math.log1p(worth * self.growth) / math.log1p(self.growth) - 1e-9)
        return worth


def position_at(stages: Sequence[Stage], tokens: float | Fraction) -> Fraction:
    """In steps, not rounded."""
    stage = next(stage for stage in reversed(stages) if stage.seen <= tokens)
    return stage.step + stage.steps_until(tokens)


def step_at_tokens(stages: Sequence[Stage], tokens: float | Fraction) -> int:
    """The first step before which so many tokens have been seen."""
    return math.ceil(position_at(stages, tokens))


def token_clock(stages: Sequence[Stage]) -> Expr:
    """The tokens seen before each step."""
    starts = [Const(stage.step, f"stage_{number}_start") for number, stage in enumerate(stages, 1)]
    sizes = [Const(float(stage.size), f"stage_{number}_batch_tokens") for number, stage in enumerate(stages, 1)]
    parts = []
    for number, (stage, start, size) in enumerate(zip(stages, starts, sizes, strict=True), 1):
        steps = STEP - start
        if stage.growth:
            gain = sizes[number] - size
            ramp = Const(rounded(float(gain) / stage.growth, 15), f"stage_{number}_ramp_tokens")
            growth = named(f"stage_{number}_batch_growth", gain / ramp)
            steps = op("expm1", steps * op("log1p", growth)) / growth
        seen = Const(float(stage.seen), f"stage_{number}_tokens_before")
        parts.append(Phase(f"stage {number}", seen + size * steps, [*starts, Const(FOREVER)][number]))
    return phases(*parts)

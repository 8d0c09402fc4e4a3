"""How a curve starts: its warm-up, and the joins that should be smooth."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lrexplorer._core.combinators.compose import HELD
from lrexplorer._edit.facts import is_a_climb
from lrexplorer._expr.evaluate import Floats, evaluate
from lrexplorer._expr.numbers import brief
from lrexplorer._expr.timeline import Span, spans
from lrexplorer._expr.tree import STEP, WARMING, Named, rewrite

from .curve import CheckedCurve, Fault

_LONG_WARMUP = 0.6  # of the run: 1cycle climbs for up to half of it
_SHORTEST_RUN = 10  # steps, for a share of it to mean something
_FEWEST_ZEROS = 5  # some warm-ups have two steps at 0
_FEWEST_DECADES = 2  # of a range test
_RAMP_SAMPLES = 11  # enough to tell a climb by factors from a straight one

_MEND_WARMUP = "End the warm-up on the value that comes next, or start the decay's clock after it."
_MEND_JOIN = "Keep the old curve, and continue it with a phase that starts at 'previous'."


def faults(curve: CheckedCurve) -> Iterator[Fault | None]:
    if curve.is_rate:
        yield from (_falling_warmup(curve, span) for span in curve.reached)
        yield _long_warmup(curve)
    if curve.quantity == "lr":
        yield _zero_start(curve)
    if curve.has_unmarked_warmup:
        yield _jump_at_the_summit(curve)
    yield from _jumps_at_seams(curve)


def _falling_warmup(curve: CheckedCurve, span: Span) -> Fault | None:
    if span.phase.role != "warmup":
        return None
    first, last = evaluate(span.formula, [span.start, max(span.end - 1, span.start + 1)])
    if not first - last > curve.visible:
        return None
    return Fault(
        "falling_warmup",
        span.start,
        f"The warm-up falls from {brief(first)} to {brief(last)}, from step {span.start:,}. "
        "Start it below the peak, or raise the peak.",
    )


def _long_warmup(curve: CheckedCurve) -> Fault | None:
    """One that outlasts the run is unfinished, and an unmarked climb to the very end may be a decay that rises."""
    end = 0
    if not curve.has_unmarked_warmup:
        for span in curve.reached:
            if span.phase.role != "warmup":
                break
            end = span.end
    elif climbs_to_its_summit(curve) and curve.summit.step < curve.total - 1:
        top = curve.summit.value * (1 - 1e-9)  # a plateau may be level but for rounding
        end = curve.first_where(lambda value: value >= top, curve.values >= top) or curve.summit.step
    if curve.total < _SHORTEST_RUN or not _LONG_WARMUP * curve.total < end <= curve.total + 1:
        return None
    if end == curve.total and is_range_test(evaluate(curve.expr, np.linspace(0, end - 1, _RAMP_SAMPLES).round())):
        return None  # it is meant to climb to its end
    return Fault(
        "long_warmup",
        0,
        f"The warm-up takes {min(end, curve.total):,} of the run's {curve.total:,} steps "
        f"({min(end / curve.total, 1):.0%}). Shorten it, or check that it counts optimizer updates.",
    )


def is_range_test(rates: Floats) -> bool:
    """Whether evenly spaced rates climb by factors. A linear warm-up spends most of its steps in its last decade."""
    rates = rates[rates > 0]
    if rates.size < 3 or (np.diff(rates) < 0).any():
        return False
    low, middle, high = np.log10([rates[0], np.median(rates), rates[-1]])
    return bool(high - low >= _FEWEST_DECADES and abs(middle - (low + high) / 2) < (high - low) / 4)


def climbs_to_its_summit(curve: CheckedCurve) -> bool:
    return is_a_climb(curve.values[curve.steps <= curve.summit.step])


def _zero_start(curve: CheckedCurve) -> Fault | None:
    """A warm-up from 0 that moves once an epoch. A phase that holds 0 on purpose is no finding."""
    zeros = curve.first_where(lambda value: value != 0, curve.values != 0)
    if not zeros or zeros < 2:
        return None
    opening = curve.reached[0]
    if opening.phase.role != "warmup" and opening.end <= zeros:
        return None
    is_an_epoch = zeros >= (curve.run.steps_per_epoch or np.inf)
    if not is_an_epoch and zeros < max(_FEWEST_ZEROS, curve.total / 1_000):
        return None
    return Fault(
        "zero_start",
        0,
        f"The rate is 0 until step {zeros:,}, so {'the first epoch trains' if is_an_epoch else 'those steps train'} "
        "nothing. Start the warm-up above 0, or let it move at every update.",
    )


def _jumps_at_seams(curve: CheckedCurve) -> Iterator[Fault | None]:
    """A held curve moves in stairs on purpose, so it must also jump when it is not held."""
    unheld = rewrite(curve.expr, lambda node: STEP if isinstance(node, Named) and node.name == HELD else None)
    unheld_spans = curve.reached if unheld is curve.expr else spans(unheld, 0, curve.total)
    real = [span.start for before, span in pairwise(unheld_spans) if _jump_at_seam(curve, before, span)]
    for before, span in pairwise(curve.reached):
        if any(before.start < step <= span.start for step in real):
            yield _jump_at_seam(curve, before, span)


def _jump_at_seam(curve: CheckedCurve, before: Span, span: Span) -> Fault | None:
    if not before.phase.seam or span.phase.role == "after":
        return None
    step = span.start
    last, heading = evaluate(before.formula, [step - 1, step])
    earlier, first, second = evaluate(span.formula, [step - 1, step, step + 1])
    if step - before.start == 1 and before.phase.role == "warmup" and first > last:
        return None  # a warm-up of one step is all jump
    if not _gap(last, heading, earlier, first) > max(curve.visible, 1.5 * abs(second - first)):
        return None
    if before.phase.role in WARMING:
        return _jump(step, "warm-up ends", first, heading, _MEND_WARMUP)
    return _jump(step, "continued run joins", first, heading, _MEND_JOIN)


def _jump_at_the_summit(curve: CheckedCurve) -> Fault | None:
    """A climb ends at the peak: it jumps up onto it, or down just after it. Both sides are continued straight."""
    for step in (curve.summit.step, curve.summit.step + 1):
        if not 3 <= step < curve.total - 1:
            continue
        sooner, before, last, first, second = evaluate(curve.expr, step + np.arange(-3.0, 2))
        if not 0 < last - before < 2 * (before - sooner):
            continue  # it was not climbing steadily
        heading, earlier = 2 * last - before, 2 * first - second
        if last <= first <= heading or second > first:
            continue  # it rounds off, or climbs on
        if _gap(last, heading, earlier, first) > max(curve.visible, 1.5 * _next_move(curve, step)):
            return _jump(step, "warm-up ends", first, heading, _MEND_WARMUP)
    return None


def _next_move(curve: CheckedCurve, step: int) -> float:
    """The size of the next step that it takes, if that comes soon: stairs may start where the warm-up ends."""
    level = curve.at(step)
    moved = curve.first_where(lambda value: value != level, (curve.steps > step) & (curve.values != level))
    if moved is None or moved > 2 * step:
        return 0
    return abs(curve.at(max(moved, step + 1)) - level)


def _gap(last: float, heading: float, earlier: float, first: float) -> float:
    """Between two phases, each taken a step into the other. Conventions differ on which owns the meeting point."""
    return float(np.nanmin(np.abs([first - heading, first - last, earlier - last])))


def _jump(step: int, where: str, value: float, heading: float, advice: str) -> Fault:
    return Fault(
        "jump",
        step,
        f"At step {step:,}, where the {where}, the value jumps to {brief(value)}; "
        f"it was heading for {brief(heading)}. {advice}",
    )

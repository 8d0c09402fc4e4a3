"""Schedules that take turns: a sequence of phases, and a run that is continued or resumed."""

import bisect
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from lrexplorer._errors import ScheduleError
from lrexplorer._expr.evaluate import Flags, Floats, evaluate
from lrexplorer._expr.numbers import rounded
from lrexplorer._expr.shapes import maximum, starting_at
from lrexplorer._expr.timeline import Span, landmarks, spans
from lrexplorer._expr.tree import (
    FOREVER,
    STEP,
    At,
    Const,
    Expr,
    Operand,
    Phase,
    assume,
    constants_in,
    is_op,
    lift,
    named,
    nodes,
    phases,
    pin,
)

from ..clock import Clock, Context
from ..kinds import ListOf, Need
from ..parameters import warmup_steps_of
from ..policy import Curve, Steps, Traits
from ..schedule import Child, Inner, Schedule, as_python, curve_of, filled, needs_of, part, part_length
from ..traced import as_typed, node_of, traced
from ..units import Amount
from . import combinator, curve_like, phase_name, told_apart


def sequence(*phases: Schedule) -> Schedule:
    """Schedules one after another, each on its own clock and for its own `length`.

    Args:
        phases: The last may be endless. A rate of "previous" starts a phase where the one before ended,
            and a length of "rest" takes what the other phases leave of the run.

    Example:
        >>> up = lrx.ramp(start=0, end=1, total_steps=10)
        >>> lrx.sequence(up, lrx.ramp(end=0, total_steps=100))([5, 10, 35])
        array([0.5 , 1.  , 0.75])
    """
    return Schedule("sequence", {"phases": phases})


class Succession(ListOf):
    """The phases of a sequence: each starts where, and when, the one before ends."""

    def needs(self, value: Any) -> set[Need]:
        return needs_of(value[0]) | (super().needs(value) - {"previous"})

    def fill(self, value: Any, context: Context) -> Any:
        resting = [phase for phase in value if "rest" in needs_of(phase)]
        if len(resting) > 1:
            raise ScheduleError(f"{len(resting)} phases last for the 'rest' of the run: only one can.")
        clock = context.clock
        if clock is None:
            return [filled(value[0], context), *value[1:]]
        result = []
        for index, phase in enumerate(value):
            if "rest" in needs_of(phase):
                closing = self._closing_steps(value[index + 1 :], clock, int(clock.total - context.reserved))
                resolved = filled(phase, context._replace(reserved=context.reserved + closing))
                context = context._replace(unrounded=0, rounded=0)
            else:
                resolved = filled(phase, context)
                context = _past(phase, resolved, context)
            result.append(resolved)
            context = context._replace(start=context.after(_length(resolved)), previous=None)
        return result

    def _closing_steps(self, last: Sequence[Schedule], clock: Clock, end: int) -> Expr:
        """The steps that the `last` phases take, if they are to finish at `end`."""

        def finish(start: int) -> Expr:
            return sum(map(_length, self.fill(last, Context(clock, start=start))), lift(start))

        if not clock.bends:
            return finish(0)
        # A length in tokens depends on the batch size, and so on where it starts. Most often the batch has settled.
        settled = int(finish(end)) - end
        if settled <= end and finish(end - settled) <= end < finish(end - settled + 1):
            return lift(settled)
        latest_start = bisect.bisect_right(range(end + 1), end, key=lambda start: int(finish(start))) - 1
        return lift(end - latest_start)


def _length(phase: Schedule) -> Expr:
    length = curve_of(phase).length
    return lift(0 if length is None else length)


def _past(given: Schedule, resolved: Schedule, context: Context) -> Context:
    """Where a length with a unit ends a phase, the next phase makes up for its rounding."""
    for name, value in given.params.items():
        if isinstance(as_typed(value), Amount) and resolved.params[name] == resolved.length and not context.in_tokens:
            return context.past(as_typed(value), node_of(resolved.params[name]), f"exact_{value.name}")
    return context


def continuing(schedule: Schedule, before: Schedule, step: Operand, before_name: str) -> Schedule:
    """`schedule`, with "previous" replaced by the value that `before` is heading for at `step`."""
    if not needs_of(schedule):
        return schedule
    curve, past = curve_of(before), part(before_name, before)
    jumps = bool(_jumps(past, np.array([float(step)]))[0])
    has_stairs = any(map(_is_stair, nodes(past)))
    earlier = maximum(lift(step) - 1, 0)
    on_a_stair = has_stairs and evaluate(past, int(earlier)) == evaluate(past, int(step))
    last_step = earlier if jumps or on_a_stair else lift(step)
    origin: Expr = At(past, last_step)
    if curve.final is not None and step is curve.length and not jumps:
        origin = lift(curve.final)
    elif has_stairs and _are_all_stairs(past, int(step)):
        warmup_steps = warmup_steps_of(before)
        if warmup_steps is not None:
            assume(step > warmup_steps)
    elif jumps or has_stairs or _jumps(past, landmarks(past)).any():
        # An edit of the generated code could move the join onto a jump, or off it.
        pin(step, *(each for each in constants_in(past) if each.integer))
    value = rounded(float(evaluate(past, int(last_step))), 13)
    return filled(schedule, Context(previous=traced(Const(value, "previous", least=0, origin=origin))))


def _is_stair(node: Expr) -> bool:
    return is_op(node, "//", "count")


def _are_all_stairs(curve: Expr, step: int) -> bool:
    """Whether a curve is flat between its jumps, but for a warm-up that is over by `step`."""

    def is_flat(node: Expr) -> bool:
        if node.value is not None or _is_stair(node):
            return True
        if isinstance(node, At):
            return any(map(is_flat, node.args))
        return node is not STEP and all(map(is_flat, node.args))

    def is_over(span: Span) -> bool:
        return span.phase.role == "warmup" and span.start == 0 and span.end < step

    return all(is_over(span) or is_flat(span.formula) for span in spans(curve))


def _jumps(curve: Expr, steps: Floats) -> Flags:
    """Whether a restart or a drop falls on each very step. That is no part of the past, and shows a hair before."""
    a_hair_before = np.maximum(steps * (1 - 1e-12), steps - 0.5)
    latest, nearly, reached = evaluate(curve, [np.maximum(steps - 1, 0), a_hair_before, steps])
    noise = 1e-15 * np.abs(reached)
    smooth: Flags = np.abs(nearly - reached) <= np.abs(latest - reached) / 2 + noise
    return ~smooth


def named_phases(schedules: Sequence[Schedule]) -> dict[str, Schedule]:
    """The phases of a sequence in whole steps, each under its name, with a number for "previous"."""
    names: list[str] = []
    result: list[Schedule] = []
    for schedule in schedules:
        if result:
            length = part_length(f"Phase {len(result)}", result[-1])
            schedule = continuing(schedule, result[-1], length, told_apart(names)[-1])
        names.append(phase_name(schedule))
        result.append(schedule)
    return dict(zip(told_apart(names), result, strict=True))


@combinator(Traits("sequence"), lambda params: f"lrx.sequence({', '.join(map(as_python, params['phases']))})")
def _sequence(*, phases: Annotated[Sequence[Schedule], Succession(Child(), least=1)]) -> Curve:
    """Phases, one after another."""
    return _in_turn(named_phases(phases))


def _in_turn(schedules: dict[str, Schedule]) -> Curve:
    parts = []
    start = lift(0)
    for name, schedule in schedules.items():
        length = curve_of(schedule).length
        end = lift(FOREVER) if length is None else named(f"{name} end step", start + length)
        parts.append(Phase(name, starting_at(start, part(name, schedule)), end))
        start = end
    first = next(iter(schedules.values()))
    return curve_like(first, phases(*parts), None if length is None else start)


def _handing_over(past: Schedule, step: int, later: Expr, length: Expr | None) -> Curve:
    value = phases(Phase("past", part("past", past), step, seam=True), Phase("new", later))
    return curve_like(past, value, length)


@combinator(Traits("handover", restarts_clock=True))
def continue_from(*, schedule: Inner, step: Steps, then: Annotated[Schedule, Child(follows="step")]) -> Curve:
    """Continued from a step, with a new part on its own clock."""
    then = continuing(then, schedule, step, "past")
    length = None if then.length is None else step + part_length("then", then)
    return _handing_over(schedule, step, starting_at(step, part("new", then)), length)


@combinator(Traits("handover"))
def resume_with(*, schedule: Inner, step: Steps, then: Inner) -> Curve:
    """Resumed at a step under another config, on the run's clock."""
    length = None if then.length is None else maximum(part_length("then", then), step)
    return _handing_over(schedule, step, part("new", then), length)

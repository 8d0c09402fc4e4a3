"""Combinators: policies whose parameters are schedules. `Schedule`'s methods lead here."""

import bisect
import functools
import operator
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Any

from .._errors import ScheduleError
from .._formula.evaluate import evaluate
from .._formula.expr import (
    FOREVER,
    STEP,
    Const,
    Expr,
    Op,
    Part,
    Phase,
    Restart,
    at,
    lift,
    named,
    nodes,
    phases,
    rewrite,
)
from .._formula.numbers import read_amount, rounded
from .._formula.shapes import labelled, maximum, minimum, starting_at
from .._formula.timeline import spans
from .family import Family
from .kinds import (
    MAX_COUNT,
    PREVIOUS,
    REST,
    Context,
    Count,
    Factor,
    Inherited,
    ListOf,
    Number,
    Period,
    Rate,
    Row,
    Steps,
    Whole,
)
from .policy import Curve, require
from .run import Run
from .schedule import Child, Inner, Schedule, part, part_length
from .tokens import Stage, step_at_tokens, token_clock

HELD = "held_step"  # the name of the clock that `hold` puts a schedule on

_combinator = Family(
    "",
    "",
    phases="Schedules that run one after another, each on its own clock",
    factors="Schedules whose values are multiplied",
    schedule="The schedule that is changed",
    factor="Multiplies every value",
    low="No value is below this",
    high="No value is above this",
    times="How often it runs in all; for ever if empty",
    every="The value changes once in this long",
    steps="How long it lasts",
    step="The first step that is new",
    then="What runs from that step on",
    clock="The tokens that each step sees; the run fills this in",
).policy()


class Succession(ListOf):
    """The phases of a sequence: each starts where, and when, the one before ends."""

    def needs(self, value: Any) -> set[str]:
        return set(value[0]._needs) | (super().needs(value) - {"previous"})

    def fill(self, value: Any, context: Context) -> Any:
        resting = [index for index, phase in enumerate(value) if REST in phase._needs]
        if len(resting) > 1:
            raise ScheduleError(f"{len(resting)} phases last for the 'rest' of the run: only one can.")
        filled = []
        for index, phase in enumerate(value):
            reserved = context.reserved
            if index in resting and context.run:
                reserved += self._closing_steps(value[index + 1 :], context.run, context.run.total_steps - reserved)
            filled.append(phase._filled(context._replace(reserved=reserved)))
            early = Fraction(0) if index in resting else _rounded_away(phase, filled[-1], context)
            context = context._replace(start=context.after(filled[-1].length or 0), previous=None, early=early)
        return filled

    def _closing_steps(self, last: Sequence[Schedule], run: Run, end: int) -> int:
        """The steps that the `last` phases take, if they are to finish at `end`."""

        def finish(start: int) -> int:
            return start + sum(phase.length or 0 for phase in self.fill(last, Context(run, start=start)))

        if not run.batch_changes:
            return finish(0)
        # A length in tokens depends on the batch size, and so on where it starts.
        return end + 1 - bisect.bisect_right(range(end + 1), end, key=finish)


def _rounded_away(given: Schedule, filled: Schedule, context: Context) -> Fraction:
    """The part of a step by which a phase's end was rounded up. The next phase makes up for it."""
    if context.run and not context.in_tokens:
        for name, value in given.params.items():
            if isinstance(value, str) and value not in (REST, PREVIOUS) and filled.params[name] == filled.length:
                return -context.run._far_end(read_amount(name, value), context.start - context.early) % 1
    return context.early


def _joined(schedule: Schedule, before: Schedule, step: int) -> Schedule:
    """`schedule`, with "previous" replaced by the value that `before` is heading for at `step`."""
    if not schedule._needs:
        return schedule
    # A restart or a drop on that very step is no part of the past. It shows a hair before the step.
    probes = [max(step - 1, 0), max(step * (1 - 1e-12), step - 0.5), step]
    latest, nearly, reached = evaluate(lift(before._curve.value), probes).tolist()
    smooth = abs(nearly - reached) <= abs(latest - reached) / 2
    return schedule._filled(Context(previous=Inherited(rounded(reached if smooth else latest, 13))))


def _curve_like(schedule: Schedule, value: Expr, length: Expr | float | None) -> Curve:
    return Curve(value, length, schedule._curve.quantity)


def sequence(*phases: Schedule) -> Schedule:
    """Schedules one after another, each on its own clock and for its own `length`.

    The last may be endless. A rate of "previous" starts a phase where the one before ended, and a
    length of "rest" takes what the other phases leave of the run.
    """
    return Schedule("sequence", {"phases": phases})


@_combinator
def _sequence(*, phases: Annotated[Sequence[Schedule], Succession(Child(), least=1)]) -> Curve:
    """Phases, one after another."""
    return _in_turn(phases)


def _in_turn(schedules: Sequence[Schedule]) -> Curve:
    parts, before = [], None
    start: Expr = Const(0)
    for number, schedule in enumerate(schedules, 1):
        name = f"phase_{number}"
        if before:
            schedule = _joined(schedule, before, before.length or 0)
        endless = number == len(schedules) and schedule.length is None
        end = lift(FOREVER) if endless else named(f"{name}_until", start + part_length(name, schedule))
        parts.append(Phase(f"phase {number}", starting_at(start, part(name, schedule)), end))
        start, before = end, schedule
    return _curve_like(schedules[0], phases(*parts), None if start == FOREVER else start)


@_combinator
def product(*, factors: Annotated[Sequence[Schedule], ListOf(Child(), least=1)]) -> Curve:
    """Schedules multiplied together."""
    names = [f"factor_{number}" for number in range(1, len(factors) + 1)]
    lengths = [part_length(name, each) for name, each in zip(names, factors, strict=True) if each.length]
    value = functools.reduce(operator.mul, map(part, names, factors))
    return _curve_like(factors[0], value, max(lengths, default=None))


@_combinator
def scale(*, schedule: Inner, factor: Factor) -> Curve:
    """Multiplied by a number."""
    return _curve_like(schedule, factor * part("", schedule), schedule._curve.length)


@_combinator
def clamp(*, schedule: Inner, low: Rate | None = None, high: Rate | None = None) -> Curve:
    """Kept between two bounds."""
    require(low is None or high is None or low <= high, low, f"it must be at most high ({high})")
    value = part("", schedule)
    value = value if low is None else maximum(value, low)
    return _curve_like(schedule, value if high is None else minimum(value, high), schedule._curve.length)


@_combinator
def repeat(*, schedule: Inner, times: Count | None = None) -> Curve:
    """Started over at each end."""
    period, once = named("cycle_steps", part_length("", schedule)), part("", schedule)
    if not period:
        raise ScheduleError(f"This {schedule.policy} has a length of 0, so it cannot repeat.")
    again = at(once, named("position", STEP % period))
    if times is None:
        return _curve_like(schedule, labelled("repeats", again), None)
    last = named("last_cycle_start", (times - 1) * period)
    value = phases(Phase("repeats", again, last), Phase("last repeat", starting_at(last, once)))
    return _curve_like(schedule, value, times * period)


@_combinator
def hold(*, schedule: Inner, every: Period) -> Curve:
    """Held for an epoch at a time."""
    value = at(part("", schedule), named(HELD, STEP // every * every))
    return _curve_like(schedule, value, schedule._curve.length)


@_combinator
def lasting(*, schedule: Inner, steps: Period) -> Curve:
    """Cut or extended to a length."""
    return _curve_like(schedule, part("", schedule), steps)


def _handing_over(past: Schedule, step: int, later: Expr, length: Expr | None) -> Curve:
    value = phases(Phase("past", part("past", past), step, seam=True), Phase("new", later))
    return _curve_like(past, value, length)


@_combinator
def continue_from(*, schedule: Inner, step: Steps, then: Annotated[Schedule, Child(follows="step")]) -> Curve:
    """Continued from a step, with a new part on its own clock."""
    then = _joined(then, schedule, int(step))
    length = None if then.length is None else step + part_length("new", then)
    return _handing_over(schedule, step, starting_at(step, part("new", then)), length)


@_combinator
def resume_with(*, schedule: Inner, step: Steps, then: Inner) -> Curve:
    """Resumed at a step under another config, on the run's clock."""
    length = None if then.length is None else maximum(part_length("new", then), step)
    return _handing_over(schedule, step, part("new", then), length)


@_combinator
def momentum(*, schedule: Inner) -> Curve:
    """The momentum that goes with a schedule."""
    if schedule._curve.momentum is None:
        raise ScheduleError(f"This {schedule.policy} has no momentum curve.")
    return Curve(schedule._curve.momentum, schedule._curve.length, "momentum")


class _InTokens(Child):
    def fill(self, value: Any, context: Context) -> Any:
        if context.in_tokens:
            raise ScheduleError("by_tokens cannot hold another by_tokens: apply it once, to the whole schedule.")
        if context.run:
            context.run._need("tokens")
        return super().fill(value, context._replace(in_tokens=context.run is not None))


class TokenClock(ListOf):
    def needs(self, value: Any) -> set[str]:
        return set() if value else {"run"}

    def fill(self, value: Any, context: Context) -> Any:
        if context.start and not value:
            raise ScheduleError("by_tokens counts from the start of the run: apply it to the whole sequence.")
        return context.run._stages if context.run and not value else value

    def bind(self, name: str, value: Any) -> Any:
        if value[0][:2] != (0, 0) or any(a[0] >= b[0] or a[1] >= b[1] for a, b in pairwise(value)):
            raise ScheduleError("A token clock starts at step 0 with 0 tokens seen, and both rise from stage to stage.")
        stages = [Stage(*row) for row in value]
        if stages[-1].growth or any(a.growth and b.size <= a.size for a, b in pairwise(stages)):
            raise ScheduleError("In a token clock, a stage whose batch grows needs a larger one after it.")
        return stages


def _in_tokens(node: Expr) -> Expr | None:
    """Generated code must not call a count of tokens `WARMUP_STEPS`."""
    if isinstance(node, Const) and node.name.endswith("steps"):
        return Const(node.value, node.name.removesuffix("steps") + "tokens")
    return None


_STAGE = Row(step=Whole(0), seen=Number(0), size=Number(1), growth=Number(0, MAX_COUNT))


@_combinator
def by_tokens(
    *, schedule: Annotated[Schedule, _InTokens()], clock: Annotated[Sequence[Stage], TokenClock(_STAGE)] = ()
) -> Curve:
    """On the clock of the tokens seen."""
    inner = part("", schedule)
    for node in nodes(inner):
        stepped = isinstance(node, Op) and node.name in ("//", "%", "count") and node.value is None
        if stepped or isinstance(node, Restart):
            raise ScheduleError(
                "by_tokens takes smooth shapes only. Drops and cycles just need their lengths in tokens."
            )
    # Each phase ends on a whole step, found here: float32 cannot count tokens.
    tokens, parts = named("tokens", token_clock(clock)), []
    for span in spans(lift(schedule._curve.value)):
        end = Const(step_at_tokens(clock, span.end), f"{span.phase.name.replace('-', '')}_until")
        parts.append(
            span.phase._replace(value=at(Part("", rewrite(span.formula, _in_tokens), None), tokens), until=end)
        )
    length = schedule.length and step_at_tokens(clock, schedule.length)
    return _curve_like(schedule, phases(*parts), length)

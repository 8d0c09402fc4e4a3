"""Translation: a target proposes policies of its own framework, and one is kept only if it is the same curve."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .._errors import ScheduleError
from .._formula.evaluate import evaluate
from .._formula.expr import FOREVER
from .._formula.timeline import spans
from .._model.plan import Plan, resolved_curves
from .._model.schedule import Schedule, definition_of, expr_of
from .pieces import NoBuiltIn, Piece, Samples
from .wrapping import WIDTH

Proposal = Callable[[], Schedule]  # not built yet: most are never needed, and a framework may refuse some


def proposal(policy: str, **params: Any) -> Proposal:
    return lambda: Schedule(policy, params)


def in_a_row(pieces: Sequence[Piece], built_in: Callable[[Piece], Schedule]) -> Iterator[Proposal]:
    """A built-in for each piece, each on its own clock. One that holds its last value needs none for that.

    `optax.join_schedules` holds the row for any target: torch writes it as a `SequentialLR`.
    """

    def joined(kept: Sequence[Piece]) -> Schedule:
        parts, boundaries = [built_in(piece) for piece in kept], [piece.start for piece in kept[1:]]
        return (
            Schedule("optax.join_schedules", {"schedules": parts, "boundaries": boundaries}) if boundaries else parts[0]
        )

    if len(pieces) > 1 and pieces[-1].shape == "constant":
        yield lambda: joined(pieces[:-1])
    yield lambda: joined(pieces)


def translated(curve: Samples, proposals: Iterable[Proposal], otherwise: str) -> Schedule:
    """The first proposal that equals the curve. Raises `NoBuiltIn`, saying why, if none does."""
    for build in proposals:
        try:
            if curve.equal(schedule := build()):
                return schedule
        except NoBuiltIn as reason:
            otherwise = str(reason)
        except ScheduleError:
            continue
    raise NoBuiltIn(otherwise)


def arguments(schedule: Schedule) -> dict[str, Any]:
    """The parameters that are not at their defaults."""
    defaults = definition_of(schedule).parameters.defaults
    return {name: value for name, value in schedule.params.items() if name not in defaults or value != defaults[name]}


def steady_value(plan: Plan, name: str) -> float | None:
    """The value of a curve that is one number."""
    curve = resolved_curves(plan)[name]
    return curve.params["peak"] if curve.policy == "constant" and not curve.params["warmup_steps"] else None


def past_the_run(curve: Samples, built_in: Schedule) -> str:
    """A warning, where the built-in leaves the curve once the run is over."""
    if failure := next((span for span in spans(expr_of(built_in)) if span.phase.fails), None):
        return f"From step {failure.start:,}, {failure.phase.fails}."
    later = [min(curve.until + offset, FOREVER - 1) for offset in (0, 1, curve.until // 3, curve.until)]
    if (
        curve.schedule.length
        and abs(evaluate(expr_of(built_in), later) - evaluate(curve.expr, later)).max() > curve.slack
    ):
        return f"Past the run's {curve.until:,} steps, the built-in leaves the planned curve."
    return ""


def comment(text: str, indent: str = "") -> str:
    """Lines of comment, each with its line break."""
    return "".join(f"{indent}# {line}\n" for line in textwrap.wrap(text, WIDTH - 2 - len(indent)))

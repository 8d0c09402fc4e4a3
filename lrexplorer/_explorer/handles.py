"""Points to drag. Nudging a parameter shows which breakpoint or level it moves, so any policy has them."""

from typing import Any, NamedTuple

import numpy as np

from .._formula.evaluate import Floats, evaluate
from .._formula.numbers import rounded
from .._formula.timeline import landmarks, spans
from .._model.kinds import Kind, Length, Number, Whole
from .._model.run import clock_of
from .._model.schedule import Schedule, expr_of, part_count
from .edits import variant
from .fields import Field
from .ladders import snapped
from .view import Path, View

_MOST_FIELDS = 24


class Lever(NamedTuple):
    """A field that moves a handle along one axis, by `gain` for each unit of its own."""

    field: Field
    number: float
    gain: float

    def value(self, distance: float, grain: float) -> Any:
        """The round value that moves the handle by `distance`, to within about `grain`."""
        exact = max(self.number + distance / self.gain, 0)
        if isinstance(self.field.kind, Whole):
            return self.field.at(snapped(exact, grain / abs(self.gain)))
        return self.field.at(rounded(snapped(exact, grain / abs(self.gain)), 2))


_Offer = list[tuple[float, Lever]]  # the steps at which a field could have its handle, the best first


class Handle(NamedTuple):
    step: float
    level: float
    along: Lever | None
    upward: Lever | None

    @property
    def name(self) -> str:
        return " and ".join(lever.field.label for lever in (self.along, self.upward) if lever)

    def moves(self, step: float | None, level: float | None, grains: tuple[float, float]) -> dict[Path, Any]:
        """The values that bring the handle to a point. `None` leaves that axis alone."""
        axes = zip((self.along, self.upward), (step, level), (self.step, self.level), grains, strict=True)
        return {
            lever.field.path: lever.value(to - at, grain) for lever, to, at, grain in axes if lever and to is not None
        }


def handles(view: View, fields: list[Field]) -> list[Handle]:
    if not isinstance(view.edited, Schedule):
        return []
    expr, total = expr_of(view.plan[view.editing[1]]), view.plan.run.total_steps
    numeric = [field for field in fields if field.amount and field.path[0] != "run" and not field.is_tick]
    numeric, marks = numeric[:_MOST_FIELDS], landmarks(expr)
    if part_count(view.edited) > 1:  # a part has breakpoints also where it has handed over to another
        found = spans(expr)
        inner = ([m for m in landmarks(each.formula) if each.start < m < each.end] + [each.start] for each in found)
        marks = np.where(np.isin(marks, np.concatenate(list(inner))), marks, np.nan)
    offers = [_moved_marks(view, field, marks) for field in numeric if _is_position(field.kind)]
    # A field that moves few breakpoints chooses first: a cool-down's length before the total.
    along = _assigned(sorted(offers, key=lambda offer: len({step for step, _ in offer})))
    steps = np.array([*sorted(along), *sorted({0.0, float(total)} - along.keys())])
    levels = evaluate(expr, steps)
    heights = [field for field in numeric if isinstance(field.kind, Number) and not _is_position(field.kind)]
    heights.sort(key=lambda field: not getattr(field.kind, "level", False))
    upward = _assigned([_moved_levels(view, field, steps, levels) for field in heights])
    points = zip(steps.tolist(), levels.tolist(), strict=True)
    made = (Handle(step, level, along.get(step), upward.get(step)) for step, level in points)
    return [handle for handle in made if (handle.along or handle.upward) and np.isfinite(handle.level)]


def _is_position(kind: Kind) -> bool:
    return isinstance(kind, Length) or (isinstance(kind, Number) and kind.scale == "linear" and not kind.level)


def _assigned(offers: list[_Offer]) -> dict[float, Lever]:
    """Each field gets the first step of its offer that is still free."""
    taken: dict[float, Lever] = {}
    for offer in offers:
        taken.update([each for each in offer if all(abs(each[0] - step) > 1 for step in taken)][:1])
    return taken


def _nudged(view: View, field: Field, number: float, nudge: float) -> tuple[Schedule, float] | None:
    """The curve with the field a little higher, or else a little lower; and by how much."""
    for change in (nudge, -nudge):
        if schedule := variant(view, field, number + change):
            return schedule, change
    return None


def _moved_marks(view: View, field: Field, marks: Floats) -> _Offer:
    """The breakpoints that a field moves most directly, the earliest first."""
    run, (number, unit) = view.plan.run, field.amount or (0, "")
    is_length = isinstance(field.kind, Length)
    reach = (
        float(clock_of(run).reading(unit, run.total_steps)) / (field.tick if unit == "steps" else 1) if is_length else 1
    )
    nudge = (number or reach) / 50
    if not (nudged := _nudged(view, field, number, max(round(nudge), 1) if is_length and unit == "steps" else nudge)):
        return []
    before, moved, change = marks, landmarks(expr_of(nudged[0])), nudged[1]
    if moved.shape != marks.shape:  # a phase has appeared: see where a second nudge takes it
        further = variant(view, field, number + 2 * change)
        if not further or (twice := landmarks(expr_of(further))).shape != moved.shape:
            return []
        before = np.maximum(2 * moved - twice, 0)
    gains = (moved - before) / change
    # Near step 0 a period is one of very many, and no handle could be told from the next.
    least = run.total_steps / 50 if getattr(field.kind, "low", 0) > 0 else 0
    indices = np.flatnonzero((np.abs(moved - before) >= 1) & (before >= least) & (before <= 1.05 * run.total_steps))
    indirect = np.round(np.abs(np.log2(np.abs(gains[indices]) * reach / run.total_steps)))
    direct = sorted(indices[indirect == indirect.min(initial=9)], key=before.__getitem__)
    return [(float(before[index]), Lever(field, number, float(gains[index]))) for index in direct]


def _moved_levels(view: View, field: Field, steps: Floats, levels: Floats) -> _Offer:
    """The steps whose value follows a field along a straight line, the most sensitive first."""
    assert isinstance(field.kind, Number)
    number, height = field.value, float(np.abs(levels).max())
    if not (nudged := _nudged(view, field, number, number / 8 or height / 8 or 1e-4)):
        return []
    with np.errstate(all="ignore"):
        gains = np.nan_to_num((evaluate(expr_of(nudged[0]), steps) - levels) / nudged[1], posinf=0, neginf=0)
        proportional = np.isclose(gains * number, levels, rtol=1e-6, atol=0) & (gains != 0)
        strong = field.kind.level & (np.abs(gains) > (0.2 if field.kind.scale == "log" else 0.05 * height))
        order = np.argsort(-np.round(np.abs(gains) / (np.abs(gains).max() or 1), 2), kind="stable")
    return [(float(steps[i]), Lever(field, number, float(gains[i]))) for i in order if proportional[i] or strong[i]]

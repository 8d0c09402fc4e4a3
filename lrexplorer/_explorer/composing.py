"""Changes to the structure of the edited curve: its phases, and what wraps it."""

import contextlib
from typing import Any

from .._errors import ScheduleError
from .._formula.numbers import rounded
from .._formula.sampling import summit
from .._model.context import Context
from .._model.kinds import PREVIOUS
from .._model.plan import stated_run
from .._model.schedule import Schedule, expr_of, filled
from .edits import example, in_steps, with_values
from .fields import Field, form_fields
from .view import Path, View

CONTINUATIONS = ("cool down", "extend", "re-warm")
WRAPPERS = {
    "scale": "Multiply by a number",
    "product": "Multiply by another schedule",
    "clamp": "Keep between two bounds",
    "repeat": "Repeat",
    "hold": "Hold for each epoch",
    "lasting": "Cut or extend",
    "resume_with": "Resume under a changed config",
    "by_tokens": "Follow tokens, not steps",
}


def _ramp(end: float | str, steps: int | str, shape: str = "linear") -> Schedule:
    return Schedule("ramp", {"end": end, "total_steps": steps, "shape": shape})


def _edited(view: View) -> tuple[Schedule, Schedule]:
    """The edited curve as given, and in whole steps."""
    if not isinstance(view.edited, Schedule):
        raise ScheduleError("This group has no curve of its own: choose a policy for it first.")
    return view.edited, view.edited.resolve(view.plan.run)


def _value(view: View, path: Path) -> Any:
    found: Any = view.edited
    for key in path[2:]:
        found = found.params if key == "params" else found[key]
    return found


def with_phase(view: View) -> View:
    """One more phase at the end, which starts where the last one ends."""
    schedule, resolved = _edited(view)
    total = view.plan.run.total_steps
    phases = list(schedule.params["phases"]) if schedule.policy == "sequence" else [schedule]
    if resolved.length is None:
        phases[-1] = phases[-1].lasting(max(total // 2, 1))
    room = total - (resolved.length or total)
    rising = resolved(total) > resolved(0) and resolved(total) > resolved(max(total - 2, 0))
    steps = room if stated_run(view.plan) and room > 0 else max(int(rounded(total * (7 if rising else 0.25), 1)), 1)
    return view.with_edited(Schedule("sequence", {"phases": [*phases, _ramp(PREVIOUS if rising else 0.0, steps)]}))


def rearranged(view: View, path: Path, action: str) -> View:
    """A list's item moved "up" or "down", doubled ("copy") or removed; or a wrapper removed."""
    *holder, place = path
    if not isinstance(place, int):
        return with_values(view, {tuple(holder[:-1]): _value(view, path)})
    items = list(_value(view, tuple(holder)))
    item = items.pop(place)
    if action != "remove":
        items.insert(max(place + {"up": -1, "down": 1, "copy": 0}[action], 0), item)
    if action == "copy":
        items.insert(place, item)
    if holder[-1] == "phases" and items:
        # A phase that comes first has none before it, so it starts on the value that the curve peaked at.
        peak = summit(expr_of(_edited(view)[1]), view.plan.run.total_steps).value
        with contextlib.suppress(ScheduleError):
            return with_values(view, {tuple(holder): items})
        items[0] = filled(items[0], Context(previous=rounded(peak, 4)))
    return with_values(view, {tuple(holder): items})


def with_part_policy(view: View, field: Field, policy: str) -> View:
    """Another policy for a part. A phase keeps its length, and starts where the one before ends if it can."""
    part = example(policy, stated_run(view.plan))
    if field.path[-2] == "phases" or field.path[-1] == "then":
        old = field.value
        length = old.params.get("total_steps") or old.params.get("steps") or old.resolve(view.plan.run).length or 1_000
        joins = field.path[-1] != 0
        if "total_steps" in part.params and part.params.keys() & {"peak", "start"}:
            settings = {"total_steps": length, "warmup_steps": 0, "decay_steps": 0}
            settings |= {"start" if "start" in part.params else "peak": PREVIOUS} if joins else {}
            part = part.replace(**{name: value for name, value in settings.items() if name in part.params})
        else:
            part = part.lasting(length if not isinstance(length, tuple) else length[-1])
    elif field.path[-1] == "schedule" and "base_lr" in part.params and field.path[-2] != "params":
        part = part.replace(base_lr=1.0)  # an item of caffe2.composite is a factor
    return with_values(view, {field.path: part})


def wrapped(view: View, wrapper: str) -> View:
    schedule, resolved = _edited(view)
    run = view.plan.run
    total, peak = run.total_steps, summit(expr_of(resolved), run.total_steps).value
    stated, half = stated_run(view.plan), max(total // 2, 1)
    makers = {
        "scale": lambda: schedule.scale(0.5),
        "product": lambda: schedule * Schedule("multi_step", {"peak": 1.0, "milestones": [half], "gamma": 0.5}),
        "clamp": lambda: schedule.clamp(low=rounded(peak / 4, 1)),
        "repeat": lambda: (schedule if resolved.length else schedule.lasting(half)).repeat(2),
        "hold": lambda: schedule.hold("1 epoch" if stated and run.steps_per_epoch else max(total // 20, 1)),
        "lasting": lambda: schedule.lasting(total),
        "resume_with": lambda: schedule.resume_with(half, schedule),
        "by_tokens": schedule.by_tokens,
    }
    return view.with_edited(makers[wrapper]())


def continued(view: View, step: int, steps: int, how: str) -> View:
    """The run, continued from `step` for `steps` more. Lengths are fixed first, so that the past stays."""
    plan, (_, past) = view.plan, _edited(view)
    peak = summit(expr_of(past), plan.run.total_steps).value
    floor = rounded(min(past(plan.run.total_steps), past(step)), 3)
    warming = max(steps // 10, 1)
    if how == "re-warm":
        rise = [_ramp(rounded(peak, 3), warming), _ramp(floor, max(steps - warming, 1), "cosine")]
        then = Schedule("sequence", {"phases": rise})
    else:
        then = _ramp(floor, steps, "cosine") if how == "extend" else _ramp(0.0, steps)
    fixed = in_steps(plan)
    if stated_run(plan):
        fixed = fixed.replace(run=plan.run.replace(total_steps=step + steps, epochs=None, tokens=None))
    return view.with_plan(fixed).with_edited(past.continue_from(step, then)).but(zoom=None)


def sweepable(view: View) -> list[Field]:
    return [
        field
        for field in form_fields(view)
        if field.amount and field.path[0] != "run" and field.path[2:3] == ("params",)
    ]

"""Changes to values: each takes a view and gives the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._analysis.facts import facts
from .._errors import ScheduleError
from .._formula.numbers import rounded
from .._formula.sampling import telling_steps
from .._model.kinds import Length, Number
from .._model.plan import LayerDecay, Plan, as_plan, resolved_groups, stated_run, valid_name
from .._model.policy import DEFINITIONS
from .._model.run import Run, run_from_dict
from .._model.schedule import Child, Schedule, curve_of, definition_of, expr_of, horizon_of, needs_of
from .._policies.recipes import recipe
from .fields import RUN_LENGTH, Field, form_fields, put
from .view import Entry, Path, View

_LENGTHS = ("total_steps", "epochs", "tokens")
NEW_CURVES = {"weight_decay": (0.04, 0.4), "beta1": (0.85, 0.95), "momentum": (0.85, 0.95), "lr": (3e-4, 0.0)}
NEW_GROUPS = ("a multiplier", "layer-wise decay", "its own curve")


def example(policy: str, run: Run | None = None) -> Schedule:
    """A policy on settings that show its character, stretched over `run`."""
    schedule = Schedule(policy, DEFINITIONS[policy].example)
    if run is None or run.total_steps == horizon_of(schedule):
        return schedule
    return Plan(lr=schedule).rescale(run).curves["lr"]


def with_values(view: View, values: Mapping[Path, Any]) -> View:
    """With the values at some paths replaced."""
    if values.get(RUN_LENGTH, 0) is None and view.plan.run.to_dict().keys() == {"total_steps"}:
        return view.with_plan(in_steps(view.plan).replace(run=None))
    needs_run = any(path[0] == "run" or _has_unit(value) for path, value in values.items())
    if needs_run and not stated_run(view.plan):
        view = with_stated_run(view)
    plan = view.plan
    groups = {name: vars(group) if isinstance(group, LayerDecay) else group for name, group in plan.groups.items()}
    data: dict[str, Any] = {"run": plan.run.to_dict(), "curves": plan.curves, "groups": groups}
    for path, value in values.items():
        if path[0] == "run" and path[1] in _LENGTHS and value is not None:
            data["run"] = {name: each for name, each in data["run"].items() if name not in _LENGTHS}
        data = put(data, path, value)
    run = stated_run(plan)
    if data["run"] != plan.run.to_dict():
        if not any(data["run"].get(name) for name in _LENGTHS):
            data["run"]["total_steps"] = plan.run.total_steps
        run = run_from_dict(data["run"])
        tuned = view.tuned_batch or plan.run.global_batch
        view = view.but(tuned_batch=tuned if run.global_batch not in (tuned, None) else None)
    return view.with_plan(plan.replace(run=run, groups=data["groups"], **data["curves"]))


def in_steps(plan: Plan) -> Plan:
    """With every length fixed, so that it no longer follows the run."""
    return plan.replace(groups=resolved_groups(plan), **{name: plan[name] for name in plan.curves})


def _has_unit(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_unit, value))
    return isinstance(value, str) and (value == "rest" or value.endswith(("%", "epoch", "epochs", "tokens")))


def with_stated_run(view: View) -> View:
    """The length that stood in for the run becomes the run, and what was that long now follows it."""
    plan = view.plan
    if plan.schedule.length and definition_of(plan.schedule).family and plan == as_plan(example(plan.schedule.policy)):
        return view.with_plan(plan.rescale(plan.run))  # nobody chose these lengths, so all of them follow
    whole: dict[Path, str] = {}
    for path in view.editable():
        for field in form_fields(view.but(editing=path)):
            if isinstance(field.kind, Length) and field.kind.low > 0 and field.path != RUN_LENGTH:
                whole |= {field.path: "100%"} if (field.value or 0) * field.tick == plan.run.total_steps else {}
    return with_values(view.with_plan(plan.replace(run=plan.run)), whole)


def with_policy(view: View, policy: str, *, reset: bool = False) -> View:
    """The edited curve under another policy, on the settings that it last had there."""
    plan, edited = view.plan, view.edited
    alone = len(view.editable()) == 1
    slot = () if alone else view.editing
    remembered = {**view.remembered, (slot, edited.policy): edited} if isinstance(edited, Schedule) else view.remembered
    fresh = (
        Schedule("sequence", {"phases": [_FIRST_PHASE]}) if policy == "sequence" else example(policy, stated_run(plan))
    )
    schedule = fresh if reset else remembered.get((slot, policy), fresh)
    view = view.but(remembered=remembered, sweep=(), zoom=None)
    if not alone:
        return view.with_edited(schedule)
    return view.with_plan(with_first_curve(plan, schedule).replace(notes=()))


def with_first_curve(plan: Plan, schedule: Schedule) -> Plan:
    """A plan of one curve takes the schedule's quantity: it may turn from rate to weight decay, and back."""
    run = plan.run if isinstance(schedule, Schedule) and "run" in needs_of(schedule) else stated_run(plan)
    (quantity,), name = as_plan(schedule, run).curves, next(iter(plan.curves))
    turns = len(plan.curves) == 1 and not plan.groups and name == curve_of(plan.schedule).quantity
    curves: dict[str, Any] = {name: None, quantity if turns else name: schedule}
    return plan.replace(run=run, **curves)


_FIRST_PHASE = {"policy": "ramp", "params": {"start": 0.0, "end": 3e-4, "total_steps": 1_000}}


def reset(view: View) -> View:
    """The edited curve on its policy's defaults; a composed one, on those of the policy it was made from."""
    schedule = view.edited
    while isinstance(schedule, Schedule) and not definition_of(schedule).family and schedule.policy != "sequence":
        if schedule.policy == "follow":
            return view.with_edited(Schedule("follow", {"curve": schedule.params["curve"]}))
        schedule = schedule.params.get("schedule") or schedule.params["factors"][0]
    return with_policy(view, schedule.policy, reset=True) if isinstance(schedule, Schedule) else view.with_edited(1.0)


def with_recipe(view: View, name: str) -> View:
    own_run = view.own_run if view.plan.notes else stated_run(view.plan)
    return view.with_entry(plan=recipe(name), name=name).but(
        own_run=own_run, tuned_batch=None, zoom=None, sweep=(), editing=()
    )


def with_curve(view: View, name: str) -> View:
    name = valid_name(name.strip())
    if name in (*view.plan.curves, "run", "groups", "notes", "self"):
        raise ScheduleError(f"The name {name!r} is taken.")
    start, end = NEW_CURVES.get(name, (0.99, 1.0))
    view = view if stated_run(view.plan) else with_stated_run(view)
    curve = Schedule("ramp", {"start": start, "end": end, "total_steps": "100%", "shape": "cosine"})
    return view.with_plan(view.plan.replace(**{name: curve})).but(editing=("curves", name))


def with_group(view: View, name: str, kind: str) -> View:
    if (name := valid_name(name.strip())) in view.plan.groups:
        raise ScheduleError(f"There is a group {name!r} already.")
    first = next(iter(view.plan.curves.values()))
    group = dict(zip(NEW_GROUPS, (0.5, LayerDecay(0.9, 12), first), strict=True))[kind]
    return view.with_plan(view.plan.replace(groups={**view.plan.groups, name: group})).but(editing=("groups", name))


def scaled(view: View, factor: float) -> View:
    """The first curve times `factor`: through its own rates where that is the same, so that it stays plain."""
    first = view.but(editing=())
    schedule, run = first.edited, view.plan.run
    steps = telling_steps(expr_of(view.plan.schedule), 0, run.total_steps - 1, 50)
    rates = [f for f in form_fields(first) if isinstance(f.kind, Number) and f.kind.is_rate and f.amount]
    result = first.with_edited(schedule * rounded(factor, 4))
    for chosen in (rates, rates[:1]):
        candidate = with_values(first, {field.path: rounded(field.value * factor, 4) for field in chosen})
        if np.allclose(candidate.plan.schedule(steps), factor * view.plan.schedule(steps), rtol=2e-3, atol=0):
            result = candidate
            break
    return result.but(editing=view.editing, tuned_batch=None)


def matching_area(view: View, reference: int) -> View:
    ours, theirs = (facts(plan).area for plan in (view.plan, view.entries[reference].plan))
    if not (ours > 0 and theirs > 0):
        raise ScheduleError("Both curves need an area above 0 to be matched.")
    return scaled(view, theirs / ours)


def pinned(view: View) -> View:
    """The present plan stays as it is, and editing goes on in a copy."""
    return view.but(entries=(*view.entries, Entry(view.plan)), active=len(view.entries))


def selected(view: View, index: int) -> View:
    """With another of the plotted plans being edited. A late click may name one that is gone."""
    return view.but(active=index, sweep=()) if index < len(view.entries) else view


def unpinned(view: View, index: int) -> View:
    if index >= len(view.entries) or len(view.entries) == 1:
        return view
    entries = view.entries[:index] + view.entries[index + 1 :]
    return view.but(entries=entries, active=min(view.active - (index < view.active), len(entries) - 1))


def variant(view: View, field: Field, number: float) -> Schedule | None:
    """The edited curve in whole steps, with another number in one field; `None` if that is invalid."""
    try:
        schedule: Schedule = Child().parse("", put(view.edited, field.path[2:], field.at(number)))
        return schedule.resolve(view.plan.run)
    except ScheduleError:
        return None

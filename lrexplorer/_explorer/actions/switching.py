"""Another policy, or another formula, for the edited curve. The run stays, and the essentials carry over."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from lrexplorer._core.combinators.follow import follow
from lrexplorer._core.parameters import address_of, children, parts, replaced, value_at
from lrexplorer._core.plan import Plan, resolved_on, stated_run, with_provenance
from lrexplorer._core.policy import definition
from lrexplorer._core.provenance import Provenance
from lrexplorer._core.run import Run
from lrexplorer._core.schedule import Schedule, curve_of, definition_of, horizon_of, needs_of, traits_of, with_unit
from lrexplorer._edit import attempt
from lrexplorer._edit.essentials import Essentials, at_peak, essentials_of, values_for
from lrexplorer._edit.length import WHOLE_RUN, length_address, phases_of, stretched
from lrexplorer._errors import ScheduleError, invalid
from lrexplorer._policies.recipes import recipe_of

from ..view import (
    BLANK,
    CURVES,
    GROUPS,
    Draft,
    Entry,
    Former,
    Location,
    Memory,
    RecipeMove,
    Slot,
    View,
    contents,
    is_own_curve,
    stand_ins,
    with_contents,
    with_stand_ins,
)
from . import recipes
from .runs import tied_slots

FORMULA_TEXT = "source"  # the parameter that holds a formula's text
RANGE_TEST = "range test"  # in the list of policies
USUAL_VALUES = {"weight_decay": (0.04, 0.4), "beta1": (0.85, 0.95), "momentum": (0.85, 0.95), "lr": (3e-4, 0.0)}
_MOSTLY = 0.75  # a text that keeps this share of another's words is an edit of it, and no other function
_FIRST_CURVE = Slot(CURVES, "")  # whatever its name, which changes with what its policy schedules


def example(policy: str, run: Run | None = None) -> Schedule:
    """A policy on settings that show its character, stretched over `run`."""
    schedule = _bare_example(policy)
    if run is None or run.total_steps == horizon_of(schedule):
        return schedule
    return _in_shares(schedule, None, run)


def _bare_example(policy: str) -> Schedule:
    if definition(policy).traits.structure == "sequence":
        warmup = Schedule("ramp", {"start": 0.0, "end": 3e-4, "total_steps": 1_000})
        return Schedule(policy, {"phases": [warmup]})
    return Schedule(policy, definition(policy).example)


def _in_shares(schedule: Schedule, own_run: Run | None, run: Run) -> Schedule:
    return Plan(own_run, lr=schedule).rescale(run).curves["lr"]


def range_test() -> Plan:
    """A short run of its own, whose log `lrx.advise` reads."""
    ramp = Schedule("ramp", {"start": 1e-7, "end": 10.0, "total_steps": WHOLE_RUN, "shape": "exponential"})
    note = "A range test. Log the step, the rate and the loss at each update, and drop that log here."
    return Plan(Run(200), lr=ramp, notes=[note])


def with_policy(view: View, policy: str) -> View:
    if policy == RANGE_TEST:
        entry = Entry(range_test()).in_front_of(view.entry)
        return view.with_entry(entry).but(log_y=True, zoom=None, sweep=None)
    if recipes.is_only_looked_at(view):
        view = view.with_the_one_behind()
    if isinstance(view.edited, Schedule) and view.edited.policy == policy:
        return view
    run, memory = view.plan.run, _leaving(view)
    if definition(policy).traits.structure == "follower":
        schedule = _follower(view)
    else:
        is_rate = curve_of(_bare_example(policy)).quantity == "lr"
        wanted = _suited(memory, run) if is_rate else Essentials()
        schedule = _carried_over(policy, memory.former.get(policy), wanted, run)
        memory = memory._replace(arrived=essentials_of(schedule, run))
    return with_schedule(view, schedule).with_entry(memories={**view.entry.memories, _memory_slot(view): memory})


def _follower(view: View) -> Schedule:
    if view.editing == view.first_curve:
        raise ScheduleError("This is the curve that others follow. Add a curve or a group, and let that one follow.")
    return follow(view.first_curve.name)


def _memory_slot(view: View) -> Slot:
    return _FIRST_CURVE if view.editing == view.first_curve else view.editing


def _leaving(view: View) -> Memory:
    """The memory of the edited curve, with what is on screen added to it."""
    edited, run = view.edited, view.plan.run
    memory = view.entry.memories.get(_memory_slot(view), Memory())
    if not is_own_curve(edited):
        return memory._replace(wanted=essentials_of(view.plan.schedule, run), warmup_run=run.total_steps)
    former = Former(with_unit(edited, "step"), run, view.editing in tied_slots(view.entry))
    memory = memory._replace(former={**memory.former, edited.policy: former})
    if curve_of(edited.resolve(run)).quantity != "lr":
        return memory
    now = essentials_of(edited, run)._asdict()
    changed = {name: value for name, value in now.items() if value not in (None, getattr(memory.arrived, name))}
    if now["warmup"] is not None:
        memory = memory._replace(warmup_run=run.total_steps)
    return memory._replace(wanted=memory.wanted._replace(**changed))


def _suited(memory: Memory, run: Run) -> Essentials:
    """The run or the peak may have changed under a policy that showed no warm-up or floor."""
    peak, warmup, floor = memory.wanted
    if isinstance(warmup, int) and memory.warmup_run > run.total_steps and 2 * warmup > run.total_steps:
        warmup = f"{100 * warmup / memory.warmup_run:.3g}%"
    if memory.arrived.floor is None and peak and floor and floor >= peak:
        floor = 0.0
    return Essentials(peak, warmup, floor)


def _carried_over(policy: str, former: Former | None, wanted: Essentials, run: Run) -> Schedule:
    """A policy with as many of the essentials as it takes. It is never refused for a value that is not on screen."""
    bases = list(_bases(policy, former, wanted.peak, run))
    fewer = [wanted._replace(floor=None), wanted._replace(warmup=None), Essentials(wanted.peak), Essentials()]
    for essentials in [wanted, *fewer]:
        for base in bases:
            if schedule := attempt(_fitted, base, essentials, run):
                return schedule
    return _bare_example(policy)


def _bases(policy: str, former: Former | None, peak: float | None, run: Run) -> Iterator[Former]:
    """What to start from, the best first: the policy as it was left, that on the present run, and its example."""
    if former:
        yield former
        if moved := attempt(_in_shares, former.schedule, former.run, run):
            yield former._replace(schedule=moved, run=run)
    bare = _bare_example(policy)
    own_run = Run(10_000) if phases_of(bare) else Run(horizon_of(bare))
    ends_with_run = bare.length == own_run.total_steps and length_address(bare, own_run) is not None
    if moved := attempt(_in_shares, attempt(at_peak, bare, peak) or bare, own_run, run):
        yield Former(moved, run, ends_with_run)


def _fitted(base: Former, essentials: Essentials, run: Run) -> Schedule | None:
    values = values_for(essentials, base.schedule, base.run)
    if base.ends_with_run and (length := length_address(base.schedule, base.run)):
        schedule = stretched(base.schedule, length, run, values)
    else:
        schedule = replaced(base.schedule, values)
    resolved = resolved_on(schedule, run)
    # Where the warm-up is half of a cycle, carrying it over would end the curve early.
    return schedule if base.ends_with_run or resolved.length == base.schedule.resolve(run).length else None


def with_schedule(view: View, schedule: Schedule) -> View:
    """With a schedule of another policy as the edited curve."""
    if view.editing == view.first_curve and view.entry.name == recipe_of(view.plan):
        view = view.with_entry(name="")
    if not view.has_one_curve:
        return view.with_edited(schedule).but(sweep=None)
    plan = with_contents(view.plan, _as_only_curve(view.plan, schedule, view.plan.run))
    if view.entry.source is None:  # the notes were on the curve that has gone
        plan = with_provenance(plan.replace(notes=()), Provenance())
    return view.with_entry(view.entry.without_offer(RecipeMove), plan=plan, tied=None).but(sweep=None, zoom=None)


def _as_only_curve(plan: Plan, schedule: Schedule, run: Run) -> dict[Slot, Schedule | None]:
    """A plan of one curve takes the schedule's quantity: it may turn from rate to weight decay, and back."""
    name = next(iter(plan.curves))
    if name != curve_of(plan.schedule).quantity:
        return {Slot(CURVES, name): schedule}
    return {Slot(CURVES, name): None, Slot(CURVES, curve_of(schedule.resolve(run)).quantity): schedule}


def with_first_curve(plan: Plan, schedule: Schedule) -> Plan:
    """For a schedule from Python, whose own length stands in for a run that nobody has stated."""
    if not isinstance(schedule, Schedule):
        raise invalid("schedule", schedule, "it must be a schedule")
    changes: dict[Slot, Schedule | None] = {Slot(CURVES, next(iter(plan.curves))): schedule}
    if len(plan.curves) == 1 and not plan.groups:
        changes = _as_only_curve(plan, schedule, plan.run)
    curves: dict[str, Any] = {slot.name: curve for slot, curve in changes.items()}
    changed = plan.replace(run=plan.run if "run" in needs_of(schedule) else stated_run(plan), **curves)
    return with_stand_ins(changed, stand_ins(changed), stand_ins(plan))


def reset(view: View) -> View:
    """The edited curve on its policy's defaults; a composed one, on those of the policy that it was made from."""
    schedule = view.edited
    if not is_own_curve(schedule):
        return view.with_edited(1.0 if view.editing.section == GROUPS else _follower(view))
    while not definition_of(schedule).family and not phases_of(schedule) and (inner := children(schedule)):
        schedule = next(iter(inner.values()))
    memories = {slot: memory for slot, memory in view.entry.memories.items() if slot != _memory_slot(view)}
    drafts = {text: Draft(draft.drawn) for text, draft in view.entry.drafts.items()}
    return with_schedule(view, _on_defaults(schedule, view)).with_entry(memories=memories, drafts=drafts)


def _on_defaults(schedule: Schedule, view: View) -> Schedule:
    """Most examples are learning rates, so a curve of anything else goes back to what a new one would be."""
    if traits_of(schedule).is_own_formula:
        return _as_written(schedule)
    name, run = view.editing.name, view.plan.run
    fresh = example(schedule.policy, run)
    if view.editing.section == GROUPS or name in ("lr", curve_of(fresh.resolve(run)).quantity):
        return fresh
    ends = view.plan[name]([0, run.total_steps]).tolist()  # nothing else tells what a free curve is of
    return cosine_between(*USUAL_VALUES.get(name, ends))


def cosine_between(start: float, end: float) -> Schedule:
    return Schedule("ramp", {"start": start, "end": end, "total_steps": WHOLE_RUN, "shape": "cosine"})


def formula_around(plan: Plan, location: Location) -> Location | None:
    """The formula whose text stands at a location, if one does."""
    slot, address = location
    if not address or address.name != FORMULA_TEXT:
        return None
    is_formula = traits_of(value_at(contents(plan)[slot], address.owner)).is_own_formula
    return slot.at(address.owner) if is_formula else None


def with_formula_text(entry: Entry, formula: Location, text: str) -> Entry:
    """With a formula's new text. Names that have no value in it get stand-ins, until they are given one."""
    slot, address = formula
    curve, run = contents(entry.plan)[slot], entry.plan.run
    old: Schedule = value_at(curve, address)
    new, unknowns = _read_formula(text, old)
    unset = unknowns
    if _is_an_edit(old.params[FORMULA_TEXT], new.params[FORMULA_TEXT]):
        new, unset = _with_tuning_of(old, new), unknowns - old.params.keys()
    new = attempt(_standing_in, new, unset, old, run) or new
    # A function that states its own length brings its run along, unless the user has chosen one.
    length = address_of(new, "length")
    if not address and run == BLANK.run and length and isinstance(value_at(new, length), int):
        run = Run(new.resolve(run).length)
    plan = with_contents(entry.plan, {slot: replaced(curve, {address: new})}, run)
    given = [each for each in stand_ins(plan) if each.is_within(formula) and each.address.name not in unknowns]
    plan = with_stand_ins(plan, [slot.at(address.parameter(name)) for name in unset], given)
    drafts = dict(entry.with_refused(old.params[FORMULA_TEXT], None).drafts)
    drafts[new.params[FORMULA_TEXT]] = Draft(text)
    in_use = {each: drafts[each] for each in _formula_texts(plan) if each in drafts}
    return entry._replace(plan=plan, tied=None, drafts=in_use)


def _formula_texts(plan: Plan) -> list[str]:
    schedules = [each for each in contents(plan).values() if isinstance(each, Schedule)]
    formulas = [part for each in schedules for _, part in parts(each) if traits_of(part).is_own_formula]
    return [formula.params[FORMULA_TEXT] for formula in formulas]


def with_refused_text(view: View, location: Location, text: str) -> View:
    in_the_plan = value_at(contents(view.plan)[location.slot], location.address)
    return view.with_entry(view.entry.with_refused(in_the_plan, text))


def _is_an_edit(old: str, new: str) -> bool:
    before, after = re.findall(r"[\w.]+|\S", old), re.findall(r"[\w.]+|\S", new)
    kept = sum(block.size for block in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks())
    return kept >= _MOSTLY * len(before)


def _read_formula(text: str, old: Schedule) -> tuple[Schedule, set[str]]:
    """A formula on the values in its text, and the names that have none there. Those keep their `old` values."""
    from lrexplorer._python.formula import from_text, unknowns

    missing = unknowns(text)
    return from_text(text, {name: old.params.get(name, value) for name, value in missing.items()}), set(missing)


def _as_written(formula: Schedule) -> Schedule:
    return _read_formula(formula.params[FORMULA_TEXT], formula)[0]


def _with_tuning_of(old: Schedule, new: Schedule) -> Schedule:
    """With the values that sliders have moved away from constants which both texts share."""
    written = (attempt(_as_written, old) or old).params
    shared = [name for name, value in written.items() if name != FORMULA_TEXT and new.params.get(name) == value]
    tuned = {name: old.params[name] for name in shared if old.params.get(name, written[name]) != written[name]}
    try:
        return new.replace(**tuned)
    except ScheduleError as error:
        edited = ", ".join(name for name in written if name in new.params and name not in (*shared, FORMULA_TEXT))
        raise ScheduleError(
            f"The new {edited or 'text'} clashes with the values that you have tuned. {error}"
        ) from None


def _standing_in(new: Schedule, unset: set[str], old: Schedule, run: Run) -> Schedule:
    """The best stand-ins for its length, peak, warm-up and floor are those of the curve that was on screen."""
    values = values_for(essentials_of(old, run), new, run)
    if length := address_of(new, "length"):
        values[length] = WHOLE_RUN
    fitted = replaced(new, {address: value for address, value in values.items() if address.name in unset})
    resolved_on(fitted, run)
    return fitted

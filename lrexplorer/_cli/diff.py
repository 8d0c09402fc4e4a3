"""`lrexplorer diff`: how the curve of one file differs from that of another."""

import json
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lrexplorer._configs.document import Document
from lrexplorer._configs.reading import read_configs, settled
from lrexplorer._core.plan import Plan, group_rates, provenance_of, resolved_curves
from lrexplorer._core.schedule import Schedule, expr_of
from lrexplorer._core.typed import show_value
from lrexplorer._edit import attempt
from lrexplorer._edit.facts import Facts, facts, length_in_words, step_unit
from lrexplorer._errors import unknown
from lrexplorer._expr.comparison import difference_in_run
from lrexplorer._expr.evaluate import Floats
from lrexplorer._expr.numbers import brief
from lrexplorer._open.kinds import configs_of
from lrexplorer._plot import Chart, Planned

from .project import kept_for
from .reports import overrides_of

_SHARES = np.linspace(0, 1, 101)
_ANOTHER_SHAPE = 0.02  # of the fall from the peak: decays that lie farther apart differ in shape
_ANOTHER_FLOOR = 0.005  # of the peak


def diff(options: Namespace) -> int:
    old, new = configs_of([options.old]), configs_of([options.new])
    old, new = _named_after(old, new, "old"), _named_after(new, old, "new")
    given = overrides_of(options)
    answers = kept_for([*old, *new]).answers | given
    plans, stand_ins = _plans(old, new, answers, given)
    changes = list(changes_between(*plans))
    notes = []
    if stand_ins:
        values = ", ".join(f"{name} = {show_value(value)}" for name, value in stand_ins.items())
        notes.append(f"The files do not tell all, so both are compared on the same stand-ins: {values}.")
    if answers and not changes:
        notes += (f"Without the values given for {', '.join(answers)}, {each}." for each in _bare_changes(old, new))
    findings = (finding for plan in plans for finding in provenance_of(plan).findings)
    notes += dict.fromkeys(finding.message for finding in findings if finding.kind in ("assumed", "unread_key"))
    if options.output:
        from .plot import write_picture

        write_picture(Chart([Planned("old", plans[0]), Planned("new", plans[1])]), options.output)
    if options.json:
        old_facts, new_facts = (facts(plan)._asdict() | {"total_steps": plan.run.total_steps} for plan in plans)
        report = {"same": not changes, "changes": changes, "old": old_facts, "new": new_facts, "notes": notes}
        print(json.dumps(report, indent=2))
    else:
        print(*(changes or ["The curve is the same."]), *(f"note: {note}" for note in notes), sep="\n")
    return 1 if changes else 0


def _named_after(documents: list[Document], others: Sequence[Document], role: str) -> list[Document]:
    """A pipe has a number for a name. It is a version of the other file, so it has that one's syntax and folder."""
    if len(documents) > 1 or not (documents[0].name.isdigit() or documents[0].name == "stdin"):
        return documents
    return [documents[0]._replace(name=f"{role} {others[-1].name}", folder=others[-1].folder)]


def _plans(
    old: Sequence[Document], new: Sequence[Document], answers: Mapping[str, object], given: Mapping[str, object]
) -> tuple[list[Plan], dict[str, object]]:
    """Both plans, and the stand-ins that they share. An answer has to suit only one of them."""
    readings = [read_configs(documents, None, answers) for documents in (old, new)]
    for name in given.keys() & set(readings[0].unused) & set(readings[1].unused):
        raise unknown("override", name, readings[1].names)
    stand_ins = {each.name: each.value for reading in readings for each in reading.questions if each.state == "open"}
    plans = []
    for documents, reading in zip((old, new), readings, strict=True):
        own = {name: value for name, value in answers.items() if name not in reading.unused}
        own |= {name: stand_ins[name] for name in reading.missing}
        plans.append(settled(read_configs(documents, None, own), documents))
    return plans, stand_ins


def _bare_changes(old: list[Document], new: list[Document]) -> Iterator[str]:
    """The changes between the files themselves, which a value that is given for both can hide."""
    if compared := attempt(_plans, old, new, {}, {}):
        plans, _ = compared
        yield from changes_between(*plans)


def changes_between(old: Plan, new: Plan) -> Iterator[str]:
    """Each change in a few words. There is at least one if the plans differ at any step."""
    lengths = [length_in_words(plan) for plan in (old, new)]
    if lengths[0] != lengths[1]:
        yield f"the run goes from {lengths[0]} to {lengths[1]}"
    before, after = _curves(old), _curves(new)
    for name in before | after:
        if name not in before or name not in after:
            yield f"{name} is {'gone' if name in before else 'new'}"
        elif (old.run, before[name]) != (new.run, after[name]):
            prefix = "" if name == "lr" else f"{name}: "
            yield from (prefix + change for change in _of_a_curve(before[name], old, after[name], new))


def _curves(plan: Plan) -> dict[str, Schedule]:
    return dict(resolved_curves(plan)) | {f"group {name}": rate for name, rate in group_rates(plan).items()}


def _of_a_curve(before: Schedule, old: Plan, after: Schedule, new: Plan) -> list[str]:
    difference = difference_in_run(expr_of(after), expr_of(before), min(old.run.total_steps, new.run.total_steps))
    if difference is None:
        return []
    was, now, changes = facts(before, old.run), facts(after, new.run), []
    if brief(was.peak) != brief(now.peak):
        factor = f" × {now.peak / was.peak:.3g}" if was.peak else ""
        changes.append(f"peak{factor}, from {brief(was.peak)} to {brief(now.peak)}")
    warmups = [round(known.warmup_share * plan.run.total_steps) for known, plan in ((was, old), (now, new))]
    if warmups[0] != warmups[1]:
        changes.append(_on_the_warmup(warmups[0], warmups[1], step_unit(new)))
    floors = [known.last / (known.peak or 1) for known in (was, now)]
    if abs(floors[0] - floors[1]) > _ANOTHER_FLOOR:
        changes.append(f"it ends at {floors[1]:.1%} of its peak, where it ended at {floors[0]:.1%}")
    if np.abs(_decay(before, old, was) - _decay(after, new, now)).max() > _ANOTHER_SHAPE:
        policies = f": {after.policy}, where it was {before.policy}" if before.policy != after.policy else ""
        changes.append(f"the decay has another shape{policies}")
    if changes or old.run.total_steps != new.run.total_steps:
        return changes
    return [f"at {step_unit(new)} {difference.step:,} it is {difference.actual:.9g}, and was {difference.expected:.9g}"]


def _on_the_warmup(old: int, new: int, unit: str) -> str:
    if not new:
        return f"the warm-up is gone; it was {old:,} {unit}s"
    return f"the warm-up goes from {old:,} to {new:,} {unit}s" if old else f"a warm-up of {new:,} {unit}s is new"


def _decay(schedule: Schedule, plan: Plan, known: Facts) -> Floats:
    """The way from the warm-up's end to the last step, whatever its length, its peak and its floor."""
    last = plan.run.total_steps - 1
    start = min(known.warmup_share * plan.run.total_steps, last)
    values = schedule(np.round(start + _SHARES * (last - start)))
    return (values - known.last) / ((known.peak - known.last) or 1)

"""The sections that change what a plan is made of: its run, its phases, and its curves and groups."""

import ipywidgets as w

from lrexplorer._core.kinds import Length
from lrexplorer._core.schedule import Schedule
from lrexplorer._core.typed import read_value
from lrexplorer._edit.length import phases_of

from ..actions import composing, edits, runs, switching
from ..actions.composing import Continuation, continued, continued_at
from ..fields import run_fields
from ..session import Session
from ..view import RUN, View
from .form import Form
from .kit import Kit, Widget, update
from .page import Page

_CONTINUATION_TIPS = {
    Continuation.COOL_DOWN: "Keep the past, and fall to 0 from there",
    Continuation.EXTEND: "Keep the past, and reach the planned final value at the new end",
    Continuation.REWARM: "Keep the past, warm up to the peak again, and decay",
}


def run_panel(kit: Kit, page: Page) -> list[Widget]:
    session = kit.session
    counting = kit.menu(
        "count in",
        "What you state the run's length in",
        options=lambda _: [(unit, unit) for unit in runs.LENGTHS],
        chosen=lambda _: _counting(session),
        change=edits.with_counting,
        classes="segments",
        kind=w.ToggleButtons,
    )
    arithmetic = kit.note(lambda view: runs.shown_run(view.entry).explain().split("\n"), "arithmetic")
    form = Form(kit, sliders=False)
    kit.on_render(lambda view: form.show(run_fields(view.entry, _counting(session), _needed(session))))
    tie = kit.control(
        w.Checkbox,
        "the schedule spans the run",
        "Turn this off to give the schedule a length of its own",
        edits.with_tie,
    )

    def tick_by_epoch(view: View) -> View:
        return edits.with_values(view, {field.location: "1 epoch" for field in session.frame.fields if field.is_tick})

    percent = kit.button("Lengths in %", "Make every length a share of the run, to stretch with it", edits.in_percent)
    ticks = kit.button("Tick once an epoch", "Set the steps in a tick from the run", tick_by_epoch)
    kit.when(lambda view: view.plan.run.steps_per_epoch and any(field.is_tick for field in session.frame.fields), ticks)
    return [
        counting,
        arithmetic,
        form.box,
        kit.when(edits.edited_length, kit.bind(tie, value=edits.is_tied)),
        kit.box("line", percent, ticks),
        kit.note(lambda _: ["Any length can be typed as 3%, 5 epochs or 375M tokens."]),
    ]


def _needed(session: Session) -> set[str]:
    """The settings of the run that have a waiting value, or that one waits for."""
    names = {name for problem in session.problems.values() for name in problem.error.missing}
    return names | {slot.name for slot, _ in session.problems if slot.section == RUN}


def _counting(session: Session) -> str:
    """What the user chose; or else the unit of the run's length, or one that the run has been told about."""
    view = session.view
    run = runs.shown_run(view.entry)
    if view.counting:
        return view.counting
    if (unit := runs.unit_of(run)) != "steps":
        return unit
    needed = _needed(session)
    if run.dataset_size or "dataset_size" in needed:
        return "epochs"
    return "tokens" if run.sequence_length or "sequence_length" in needed else "steps"


def is_sequence(view: View) -> bool:
    """For a sequence, the button that adds a phase stands right below the phases, and not in their section."""
    return isinstance(view.edited, Schedule) and bool(phases_of(view.edited))


def add_phase_button(kit: Kit) -> Widget:
    return kit.button("Add a phase", "Add a phase at the end of the run; the others make room", composing.with_phase)


def phases_panel(kit: Kit, page: Page) -> list[Widget]:
    options = [(wrapper.label, name) for name, wrapper in composing.WRAPPERS.items()]
    wrapper = kit.control(w.Dropdown, "change", "What to do to the whole curve", options=options)
    apply = kit.button("Apply", "Wrap the curve in this change", lambda view: composing.wrapped(view, wrapper.value))
    add = kit.when(lambda view: not is_sequence(view), kit.box("line", add_phase_button(kit)))
    return [add, kit.box("line", wrapper, apply), *_continuation(kit)]


def _continuation(kit: Kit) -> list[Widget]:
    start = kit.control(w.Text, "continue from", "The first new step: 8000, 80% or 5 epochs")
    until = kit.control(w.Text, "until", "The new end of the run: 12k, 120% or 8 epochs")
    boxes = start, until
    suggested: tuple[str, str] | None = None

    def suggest(view: View) -> None:
        """Once a run has been continued, shares would count from its new length, so the boxes turn to steps."""
        nonlocal suggested
        step = continued_at(view.plan)
        texts = ("80%", "120%") if step is None else (f"{step:_}", f"{view.plan.run.total_steps:_}")
        if texts != suggested:
            suggested = texts
            update(start, value=texts[0])
            update(until, value=texts[1])

    def button(how: Continuation) -> Widget:
        def edit(view: View) -> View:
            step, end = (view.plan.run.steps(read_value(Length(0), box.description, box.value)) for box in boxes)
            return continued(view, step, end, how)

        return kit.button(how.value, _CONTINUATION_TIPS[how], edit)

    kit.on_render(suggest)
    return [start, until, kit.box("line", *map(button, Continuation))]


def curves_panel(kit: Kit, page: Page) -> list[Widget]:
    tip = "weight_decay, momentum and beta1 drive the optimizer; any other name is a free curve"
    curve = kit.control(w.Combobox, "curve", tip, options=list(switching.USUAL_VALUES)[:3], value="weight_decay")
    shapes = [("its own curve", False), ("a factor of the rate", True)]
    following = kit.control(w.Dropdown, "as", "Whether it follows the learning rate", options=shapes)
    group = kit.control(w.Text, "group", "The name key of a parameter group", value="embeddings")
    kinds = [(kind.value, kind) for kind in edits.NewGroup]
    kind = kit.control(w.Dropdown, "with", "What sets the group's rate. All but its own curve follow lr", options=kinds)
    add_curve = kit.button(
        "Add", "Add this curve", lambda view: edits.with_curve(view, curve.value, following=following.value)
    )
    add_group = kit.button("Add", "Add this group", lambda view: edits.with_group(view, group.value, kind.value))
    remove = kit.button("Remove", "Remove the curve or group being edited", lambda view: view.with_edited(None))
    kit.bind(remove, description=lambda view: f"Remove {view.editing.name}", disabled=lambda view: view.has_one_curve)
    return [
        curve,
        kit.box("line", following, add_curve),
        group,
        kit.box("line", kind, add_group),
        kit.box("line", remove),
    ]

"""The sections that unfold. Each is built when it is first opened, and returns what keeps it up to date."""

from collections.abc import Callable
from typing import Any, TypeAlias

import ipywidgets as w

from ..._analysis.logs.identify import identify
from ..._analysis.logs.plans import plan_of_match
from ..._analysis.loss.bound import transfer
from ..._analysis.loss.model import LIMITS, LossModel
from ..._errors import ScheduleError
from ..._files.document import Document
from ..._formula.numbers import brief
from ..._model.plan import valid_name
from .. import composing, edits, opening
from ..fields import run_fields
from ..view import View
from .form import Form
from .kit import Kit, flag, lines, update
from .page import Page
from .prompts import batch_prompt

Panel: TypeAlias = tuple[list[Any], Callable[[View], None]]


def run_panel(kit: Kit, page: Page) -> Panel:
    form, sums, offer = Form(kit, sliders=False), kit.text(), batch_prompt(kit)

    def in_percent(_: View) -> View:
        return kit.session.view.with_plan(kit.session.view.plan.rescale(kit.session.view.plan.run))

    def per_epoch(_: View) -> View:
        return edits.with_values(kit.session.view, {f.path: "1 epoch" for f in kit.session.frame.fields if f.is_tick})

    percent = kit.button(
        "Lengths in %", "Make every length a share of the run, so that it stretches with it", in_percent
    )
    ticks = kit.button("Tick once an epoch", "Set the steps in a tick from the run", per_epoch)

    def show(view: View) -> None:
        form.show(run_fields(view.plan))
        offer.show(view)
        update(sums, value=lines(*view.plan.run.explain().split("\n")))
        flag(ticks, "hidden", not any(field.is_tick for field in kit.session.frame.fields))

    hint = kit.text(value=lines("With a run, any length can be typed as 3%, 5 epochs or 375M tokens."))
    return [hint, form.box, offer.box, sums, kit.box("line", percent, ticks)], show


def compose_panel(kit: Kit, page: Page) -> Panel:
    session = kit.session
    options = [(label, key) for key, label in composing.WRAPPERS.items()]
    wrapper = kit.control(w.Dropdown, "change", "What to do to the whole curve", options=options)
    apply = kit.button(
        "Apply", "Wrap the curve in this change", lambda _: composing.wrapped(session.view, wrapper.value)
    )
    start = kit.control(
        w.Text, "continue from", "The first new step: 8000, 80% or 5 epochs", value="80%", continuous_update=True
    )
    length = kit.control(w.Text, "for", "The length of the new part", value="40%", continuous_update=True)

    def continuation(how: str) -> Any:
        def act(_: View) -> View:
            run = session.view.plan.run
            return composing.continued(session.view, run.steps(start.value), run.steps(length.value), how)

        return kit.button(how.capitalize(), f"Keep the past as it is, and {how} from there without a jump", act)

    add = kit.button(
        "Add a phase", "Append a phase that starts where this curve ends", lambda _: composing.with_phase(session.view)
    )
    buttons = map(continuation, composing.CONTINUATIONS)
    return [
        kit.box("line", add),
        kit.box("line", wrapper, apply),
        start,
        length,
        kit.box("line", *buttons),
    ], lambda view: None


def curves_panel(kit: Kit, page: Page) -> Panel:
    session = kit.session
    tip = "weight_decay, momentum and beta1 drive the optimizer; any other name is a free curve"
    curve = kit.control(w.Combobox, "curve", tip, options=list(edits.NEW_CURVES)[:3], value="weight_decay")
    group = kit.control(
        w.Text, "group", "The name key of a parameter group", value="embeddings", continuous_update=True
    )
    kind = kit.control(w.Dropdown, "with", "What sets the group's rate", options=edits.NEW_GROUPS)
    add_curve = kit.button("Add", "Add this curve", lambda _: edits.with_curve(session.view, curve.value))
    add_group = kit.button("Add", "Add this group", lambda _: edits.with_group(session.view, group.value, kind.value))
    remove = kit.button("Remove", "Remove the curve or group being edited", lambda _: session.view.with_edited(None))

    def show(view: View) -> None:
        update(remove, description=f"Remove {view.editing[1]}", disabled=len(view.editable()) == 1)

    return [kit.box("line", curve, add_curve), group, kit.box("line", kind, add_group), kit.box("line", remove)], show


def compare_panel(kit: Kit, page: Page) -> Panel:
    session = kit.session

    def theory(_: View) -> View:
        peak = session.frame.analysis.facts[session.view.active].peak
        return edits.scaled(
            session.view, transfer(session.view.entries[against.value].plan, session.view.plan).peak / peak
        )

    name = kit.control(
        w.Text,
        "name",
        "A name for the curve being edited",
        lambda view, text: session.view.with_entry(name=text and valid_name(text)),
    )
    sweep = kit.control(
        w.Dropdown, "sweep", "Draw a fan of curves over one parameter", lambda view, path: view.but(sweep=path)
    )
    difference = kit.switch("difference", "show the difference", "Plot each pinned curve minus the edited one")
    against = kit.control(w.Dropdown, "against", "The pinned curve to measure against", lambda view, _: None)
    area = kit.button(
        "Match area",
        "Rescale the peak so that both curves have one area",
        lambda _: edits.matching_area(session.view, against.value),
    )
    peak = kit.button(
        "Use the peak from theory", "Rescale the peak by the last-iterate bound of convex optimization", theory
    )
    advice = kit.text()
    with_pins = kit.box("stack", difference, against, kit.box("line", area, peak))

    def show(view: View) -> None:
        fields = (("nothing", ()), *((field.label, field.path) for field in composing.sweepable(view)))
        update(sweep, options=fields, value=view.sweep if view.sweep in dict(map(reversed, fields)) else ())  # type: ignore[arg-type]
        update(name, value=view.entries[view.active].name, placeholder=view.label(view.active))
        update(difference, value=view.difference)
        pins = tuple((view.label(index), index) for index in range(len(view.entries)) if index != view.active)
        update(against, options=pins)
        flag(with_pins, "hidden", not pins)
        text = "Pin a curve to compare others with it."
        if pins:
            update(against, index=against.index or 0)
            try:
                suggested, cautions = transfer(view.entries[against.value].plan, view.plan)
                suited = brief(float(f"{suggested:.2g}"))
                text = f"If the peak of {against.label} is tuned, theory suggests about {suited} here."
                text = " ".join([text, "Take it as a starting point.", *cautions])
            except ScheduleError as error:
                text = str(error)
        update(advice, value=lines(text))

    return [name, sweep, with_pins, advice], show


def open_panel(kit: Kit, page: Page) -> Panel:
    session = kit.session
    pasted = kit.control(
        w.Textarea,
        "text",
        "A config, a log, a saved plan or a share link",
        classes="paste",
        rows=3,
        placeholder="…or paste one here, or a share link",
    )
    choose = page.files_button("Choose files…", "Open configs, logs or a saved plan")
    read = kit.button(
        "Open the text",
        "Open what is pasted above",
        lambda _: opening.opened(session.view, [Document("pasted text", pasted.value)]),
    )

    column = kit.control(
        w.Dropdown,
        "rate column",
        "Which of the last log's rates to show",
        lambda view, name: opening.with_column(session.view, name),
    )
    matches = kit.control(
        w.Dropdown, "looks like", "The schedules that fit the last log, simplest first", lambda view, _: None
    )
    use = kit.button(
        "Make it the plan",
        "Edit this match, and get its code",
        lambda _: session.view.with_plan(plan_of_match(matches.value, session.view.logs[-1])),
    )
    forget = kit.button("Close the logs", "Take the logs off the plot", lambda _: session.view.but(logs=()))
    about = kit.text()
    with_log = kit.box("stack", column, matches, about, kit.box("line", use, forget))
    identified: list[object] = [None]

    def show(view: View) -> None:
        flag(with_log, "hidden", not view.logs)
        if not view.logs:
            return
        if identified[0] is not (log := view.logs[-1]):
            identified[0] = log
            update(column, options=tuple(log.columns), value=log.column)
            flag(column, "hidden", len(log.columns) < 2)
            update(
                matches,
                options=tuple((f"{each.schedule.policy} (error {each.error:.1g})", each) for each in identify(log)),
                index=0,
            )
        match = matches.value
        update(
            about,
            value=lines(repr(match.schedule) * match.fits, *plan_of_match(match, log).notes, *log.notes),
        )

    hint = kit.text(value=lines("Drop a trainer's config, a log or a saved plan anywhere on the explorer."))
    return [hint, pasted, kit.box("line", choose, read), with_log], show


def loss_panel(kit: Kit, page: Page) -> Panel:
    published = [(f"published, {size} model", LossModel.published(size)) for size in ("25M", "100M", "400M")]
    model = kit.control(
        w.Dropdown, "forecast", "Predict the loss with the Multi-Power Law", lambda view, loss: view.but(loss=loss)
    )
    fit = kit.button(
        "Fit to the open logs", "Fit the law to the losses of your own runs", lambda _: opening.fitted(kit.session.view)
    )
    about = kit.text()

    def show(view: View) -> None:
        own = [] if view.loss in (None, *dict(published).values()) else [("fitted to your logs", view.loss)]
        update(model, options=(("off", None), *published, *own))
        update(model, index=[value for _, value in model.options].index(view.loss))
        texts = ["Draws the predicted loss under the schedule."]
        if view.loss:
            error = view.loss.held_out_error
            texts = [LIMITS, f"Held-out error: {error:.2%}." if error else "", *view.loss.notes]
        update(about, value=lines(*texts))

    return [model, kit.box("line", fit), about], show


PANELS: dict[str, Callable[[Kit, Page], Panel]] = {
    "Run: epochs, tokens, batch": run_panel,
    "Phases and continuation": compose_panel,
    "More curves and groups": curves_panel,
    "Compare and sweep": compare_panel,
    "Open a config or a log": open_panel,
    "Loss forecast": loss_panel,
    "Save and share": lambda kit, page: (page.share_panel(), lambda view: None),
}

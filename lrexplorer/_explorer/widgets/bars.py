"""The rows of controls above the form, the plot and the code."""

from html import escape

import ipywidgets as w

from ..._code import TARGETS
from ..._code.wiring import WIRINGS
from ..._model.plan import LayerDecay
from ..._model.run import clock_of
from ..._model.schedule import Schedule, definition_of
from .. import edits
from ..view import View
from .kit import Kit, Widget
from .picker import Picker, policy_choices, recipe_choices


def header(kit: Kit) -> Widget:
    session = kit.session
    policies = kit.bind(kit.make(Picker, "picker main-picker", hint="Choose a policy"), label=_policy_label)
    policies.offer(policy_choices, lambda policy: kit.apply(lambda view: edits.with_policy(view, policy)))
    recipes = kit.make(Picker, "picker", label="Recipes", hint="Open a published training recipe")
    recipes.offer(recipe_choices, lambda name: kit.apply(lambda view: edits.with_recipe(view, name)))
    undo = kit.button("Undo", "Undo (Ctrl+Z)", lambda _: session.undo())
    redo = kit.button("Redo", "Redo (Ctrl+Shift+Z)", lambda _: session.redo())
    buttons = [
        kit.bind(undo, disabled=lambda _: not session.past),
        kit.bind(redo, disabled=lambda _: not session.future),
        kit.button("Reset", "Back to this policy's defaults", edits.reset),
        kit.button("Pin", "Keep this curve on the plot, and go on editing a copy", edits.pinned),
    ]
    summary = kit.bind(kit.text("summary"), value=_summary)
    return kit.box("header", policies, summary, kit.box("line", recipes, *buttons))


def _policy_label(view: View) -> str:
    if isinstance(view.edited, Schedule):
        return view.edited.policy
    return "layer-wise decay" if isinstance(view.edited, LayerDecay) else "multiplier"


def _summary(view: View) -> str:
    if not isinstance(view.edited, Schedule):
        return ""
    definition = definition_of(view.edited)
    return f'<span title="{escape(definition.doc)}">{escape(definition.summary)}</span>'


def plot_bar(kit: Kit) -> Widget:
    log_y = kit.switch("log_y", "log y", "Show the rate on a logarithmic scale")
    axis = kit.menu(
        "x-axis",
        "The unit of the x-axis. Epochs and tokens appear once the run can count them",
        options=lambda view: [(unit, unit) for unit in clock_of(view.plan.run).units],
        chosen=lambda view: view.axis,
        change=lambda view, unit: view.but(axis=unit, zoom=None),
    )
    unzoom = kit.button("Show all", "Undo the zoom, as a double click does", lambda view: view.but(zoom=None))
    return kit.box("line plot-bar", log_y, axis, kit.when(lambda view: view.zoom, unzoom))


def code_bar(kit: Kit) -> Widget:
    tabs = kit.menu(
        "",
        "",
        options=lambda _: [(target, target) for target in TARGETS],
        chosen=lambda view: view.target,
        change=lambda view, target: view.but(target=target),
        classes="tabs",
        kind=w.ToggleButtons,
    )
    kit.bind(tabs, tooltips=lambda _: tuple(f"Code for {target}" for target in TARGETS))
    native = kit.switch("native", "built-ins", "Use the framework's own schedulers, where they give this very curve")
    kit.bind(native, disabled=lambda view: view.target in ("numpy", "transformers"))
    wirings = [("schedule only", None), *((label, key) for key, label in WIRINGS.items())]
    wiring = kit.choice("wiring", "wiring", "Add the code that steps the scheduler", lambda _: wirings, "unlabelled")
    kit.bind(wiring, disabled=lambda view: view.target != "torch")
    return kit.box("line code-bar", tabs, native, wiring)

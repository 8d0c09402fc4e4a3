"""The column of controls: the form, the sections that unfold, and the messages."""

from html import escape

import ipywidgets as w

from ..._model.plan import title
from ..._model.schedule import Schedule
from .. import composing
from ..view import View
from .form import Form
from .kit import Binding, Kit, Widget, lines
from .page import Page
from .panels import PANELS
from .prompts import config_prompt, recipe_prompt


class Sections:
    """A section is built when it is first opened, and kept up to date only while it is open."""

    def __init__(self, kit: Kit, page: Page) -> None:
        self.kit, self.page = kit, page
        self._bindings: dict[int, list[Binding]] = {}
        self._logs: object = ()
        stacks = [kit.box("stack") for _ in PANELS]
        self.accordion = kit.make(w.Accordion, "sections", children=stacks, selected_index=None)
        for index, heading in enumerate(PANELS):
            self.accordion.set_title(index, heading)
        self.accordion.observe(lambda _: kit.act(lambda: None), "selected_index")
        kit.on_render(self._render)

    def _render(self, view: View) -> None:
        if view.logs and view.logs is not self._logs:
            self.accordion.selected_index = list(PANELS).index("Open a config or a log")
        self._logs = view.logs
        index = self.accordion.selected_index
        if index is None:
            return
        if index not in self._bindings:
            panel = list(PANELS.values())[index]
            (self.accordion.children[index].children, show), bound = self.kit.apart(lambda: panel(self.kit, self.page))
            self._bindings[index] = [show, bound]
        for binding in self._bindings[index]:
            binding(view)


def controls(kit: Kit, sections: Widget) -> Widget:
    editing = kit.choice("editing", "editing", "Which curve or group the controls change", _editable)
    form, prompts = Form(kit), [config_prompt(kit), recipe_prompt(kit)]
    kit.on_render(lambda _: form.show(kit.session.frame.fields))
    for prompt in prompts:
        kit.on_render(prompt.show)
    add_phase = kit.button("Add a phase", "Append a phase that starts where the last ends", composing.with_phase)
    return kit.box(
        "controls",
        *(prompt.box for prompt in prompts),
        kit.when(lambda view: len(view.editable()) > 1, editing),
        form.box,
        kit.when(lambda view: isinstance(view.edited, Schedule) and view.edited.policy == "sequence", add_phase),
        kit.bind(kit.text("note notes"), value=_notes),
        sections,
        kit.bind(kit.text("notice"), value=lambda _: kit.notice and f'<span role="alert">{escape(kit.notice)}</span>'),
    )


def _editable(view: View) -> list[tuple[str, object]]:
    return [(title(name) if part == "curves" else f"group {name}", (part, name)) for part, name in view.editable()]


def _notes(view: View) -> str:
    if not view.plan.notes:
        return ""
    return f"<details open><summary>Notes on this plan</summary>{lines(*view.plan.notes)}</details>"

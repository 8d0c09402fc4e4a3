"""The explorer widget: its layout, and the one method that brings all of it in line with the view."""

import os
from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING, Any

import ipywidgets as w

from ..._code import TARGETS
from ..._code.wiring import WIRINGS
from ..._files.document import Document, decode
from ..._model import storage
from ..._model.plan import LayerDecay, Plan, as_plan, title
from ..._model.run import clock_of
from ..._model.schedule import Schedule, definition_of
from .. import composing, edits, exports, opening
from ..session import Session
from ..view import View
from .form import Form
from .kit import Kit, close, flag, lines, update
from .panels import PANELS
from .prompts import config_prompt, recipe_prompt
from .screen import Picker, Screen, policy_choices, recipe_choices

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Explorer(w.Box):  # type: ignore[misc]
    """What `lrx.explore` returns."""

    def __init__(self, view: View, *, follow_link: bool) -> None:
        self._session = Session(view)
        self._kit = kit = Kit(self._session, self._render)
        self._follow_link = follow_link
        self._screen = kit.make(Screen, "screen")
        self._screen.on_msg(lambda _, message, buffers: self._receive(message, buffers))
        self._screen.observe(lambda change: self._receive(change.new, []), "gesture")
        parts = [self._header(), self._controls(), self._plot_bar(), self._code_bar(), self._screen]
        super().__init__([kit.box("grid", *parts)], _dom_classes=["lrx"])
        self._reveal_log()
        kit.render()

    @property
    def schedule(self) -> Schedule:
        """The learning rate (or else the first curve), in whole steps. Setting it keeps the rest of the plan."""
        return self.plan.schedule

    @schedule.setter
    def schedule(self, schedule: Schedule) -> None:
        self.plan = edits.with_first_curve(self.plan, schedule)

    @property
    def plan(self) -> Plan:
        return self._session.view.plan

    @plan.setter
    def plan(self, plan: Plan) -> None:
        self._session.show(self._session.view.with_plan(as_plan(plan)).but(zoom=None))
        self._kit.render()

    @property
    def figure(self) -> "go.Figure":
        """A Plotly figure of what is shown."""
        import plotly.graph_objects as go

        return go.Figure(self._session.frame.figure.data, self._session.frame.figure.layout)

    @property
    def code(self) -> str:
        """The text of the code pane."""
        return self._session.frame.code

    @property
    def link(self) -> str:
        """A link to this view, which `lrx.explore` opens too."""
        return exports.link(self._session.view, self._kit.page)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole view as JSON, which `lrx.explore` and `lrx.load` open."""
        storage.write(path, self._session.view.to_saved())

    def close(self) -> None:
        if self.comm:
            for child in self.children:
                close(child)
            self._kit.close()
            self.layout.close()
        super().close()

    def __repr__(self) -> str:
        return f"<lrexplorer on {self.schedule.policy}: run this cell to see the sliders>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """With a picture, for a notebook that is read without a kernel."""
        picture = self.plan._repr_svg_()
        return super()._repr_mimebundle_(**options) | ({"image/svg+xml": picture} if picture else {})

    def _edit(self, change: Callable[..., View], *arguments: Any) -> Callable[[], View]:
        return lambda: change(self._session.view, *arguments)

    def _header(self) -> Any:
        kit, session = self._kit, self._session
        self._picker = kit.make(Picker, "picker main-picker", hint="Choose a policy")
        self._picker.offer(policy_choices, lambda policy: kit.act(self._edit(edits.with_policy, policy)))
        recipes = kit.make(Picker, "picker", label="Recipes", hint="Open a published training recipe")
        recipes.offer(recipe_choices, lambda name: kit.act(self._edit(edits.with_recipe, name)))
        self._summary, self._notice = kit.text("summary"), kit.text("notice")
        self._undo = kit.button("Undo", "Undo (Ctrl+Z)", session.undo)
        self._redo = kit.button("Redo", "Redo (Ctrl+Shift+Z)", session.redo)
        reset = kit.button("Reset", "Back to this policy's defaults", self._edit(edits.reset))
        pin = kit.button("Pin", "Keep this curve on the plot, and go on editing a copy", self._edit(edits.pinned))
        return kit.box(
            "header",
            self._picker,
            self._summary,
            kit.box("line", recipes, self._undo, self._redo, reset, pin),
            self._notice,
        )

    def _controls(self) -> Any:
        kit = self._kit
        self._editing = kit.setting(w.Dropdown, "editing", "editing", "Which curve or group the controls change")
        self._form, self._notes = Form(kit), kit.text("note notes")
        self._prompts = config_prompt(kit), recipe_prompt(kit)
        self._add_phase = kit.button(
            "Add a phase", "Append a phase that starts where the last ends", self._edit(composing.with_phase)
        )
        self._panels: dict[int, Callable[[View], None]] = {}
        self._sections = kit.make(
            w.Accordion, "sections", children=[kit.box("stack") for _ in PANELS], titles=tuple(PANELS)
        )
        self._sections.observe(lambda _: kit.act(lambda: None), "selected_index")
        return kit.box(
            "controls",
            *(prompt.box for prompt in self._prompts),
            self._editing,
            self._form.box,
            self._add_phase,
            self._notes,
            self._sections,
        )

    def _plot_bar(self) -> Any:
        kit, session = self._kit, self._session
        self._log_y = kit.setting(w.Checkbox, "log_y", "log y", "Show the rate on a logarithmic scale")
        tooltip = "The unit of the x-axis; epochs and tokens need a run"
        self._axis = kit.control(w.Dropdown, "x in", tooltip, lambda unit: session.view.but(axis=unit, zoom=None))
        self._unzoom = kit.button(
            "Show all", "Undo the zoom, as a double click does", lambda: session.view.but(zoom=None)
        )
        return kit.box("line plot-bar", self._log_y, self._axis, self._unzoom)

    def _code_bar(self) -> Any:
        kit = self._kit
        tips = [f"Code for {target}" for target in TARGETS]
        self._target = kit.setting(w.ToggleButtons, "target", "", "", "tabs", options=list(TARGETS), tooltips=tips)
        self._native = kit.setting(
            w.Checkbox, "native", "built-ins", "Use the framework's own schedulers, where they give this very curve"
        )
        options = [("no loop", None), *((label, key) for key, label in WIRINGS.items())]
        self._wiring = kit.setting(
            w.Dropdown, "wiring", "wiring", "Add the code that steps the scheduler", "unlabelled", options=options
        )
        return kit.box("line code-bar", self._target, self._native, self._wiring)

    def _send(self, kind: str, text: str = "", **content: Any) -> None:
        self._screen.send({"kind": kind, **content}, [text.encode()])

    def _receive(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """What happened on the page."""
        session, act = self._session, self._kit.act
        match message:
            case {"kind": "hello"}:
                self._kit.page = message["page"]
                if message["needs_plotly"]:
                    self._screen.send_plotly()
                if self._follow_link and message["link"]:
                    self._follow_link = False
                    act(self._edit(opening.opened, [Document("link", message["link"])]))
            case {"kind": "grab"}:
                session.gesture = None
            case {"kind": "drag"}:
                act(lambda: session.drag(*(message[key] for key in ("gesture", "index", "x", "y", "grain"))))
            case {"kind": "zoom"}:
                act(self._edit(View.with_settings, {"zoom": message["range"]}))
            case {"kind": "select", "index": index} if index < len(session.view.entries):
                act(lambda: session.view.but(active=index, sweep=()))
            case {"kind": "unpin", "index": index} if index < len(session.view.entries) > 1:
                act(self._edit(edits.unpinned, index))
            case {"kind": "undo" | "redo" as direction}:
                act(getattr(session, direction))
            case {"kind": "files"}:
                files = zip(message["names"], buffers, strict=True)
                act(lambda: opening.opened(session.view, [decode(name, bytes(data)) for name, data in files]))
                self._reveal_log()

    def _reveal_log(self) -> None:
        if self._session.view.logs:
            self._sections.selected_index = list(PANELS).index("Open a config or a log")

    def _render(self) -> None:
        session, kit = self._session, self._kit
        view, edited = session.view, session.view.edited
        self._screen.show(session.frame)
        self._form.show(session.frame.fields)
        definition = definition_of(edited) if isinstance(edited, Schedule) else None
        update(
            self._picker,
            label=definition.id
            if definition
            else "layer-wise decay"
            if isinstance(edited, LayerDecay)
            else "multiplier",
        )
        summary = f'<span title="{escape(definition.doc)}">{escape(definition.summary)}</span>' if definition else ""
        update(self._summary, value=summary)
        update(self._notice, value=f'<span role="alert">{escape(kit.notice)}</span>' * bool(kit.notice))
        update(self._undo, disabled=not session.past)
        update(self._redo, disabled=not session.future)
        options = tuple(
            (title(name) if part == "curves" else f"group {name}", (part, name)) for part, name in view.editable()
        )
        update(self._editing, options=options, value=view.editing)
        flag(self._editing, "hidden", len(options) == 1)
        flag(self._add_phase, "hidden", not definition or definition.id != "sequence")
        notes = f"<details open><summary>Notes on this plan</summary>{lines(*view.plan.notes)}</details>"
        update(self._notes, value=notes * bool(view.plan.notes))
        for prompt in self._prompts:
            prompt.show(view)
        update(self._log_y, value=view.log_y)
        update(self._axis, options=tuple(clock_of(view.plan.run).units), value=view.axis)
        flag(self._unzoom, "hidden", not view.zoom)
        update(self._target, value=view.target)
        update(self._native, value=view.native, disabled=view.target in ("numpy", "transformers"))
        update(self._wiring, index=[None, *WIRINGS].index(view.wiring), disabled=view.target != "torch")
        if (opened := self._sections.selected_index) is not None:
            if opened not in self._panels:
                children, self._panels[opened] = list(PANELS.values())[opened](kit, self._send)
                self._sections.children[opened].children = children
            self._panels[opened](view)

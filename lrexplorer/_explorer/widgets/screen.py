"""The two widgets with JavaScript of their own: the picker, and the plot with its text and code."""

from collections.abc import Callable
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

import anywidget
import numpy as np
import traitlets

from ..._formula.sampling import outline
from ..._model.policy import DEFINITIONS, policies
from ..._model.schedule import Schedule, expr_of, horizon_of
from ..._policies.recipes import GALLERY, recipe
from .. import exports, report
from ..edits import example
from ..session import Frame


def _static(*names: str) -> str:
    return "\n".join((files("lrexplorer._explorer") / "static" / name).read_text("utf-8") for name in names)


class Screen(anywidget.AnyWidget):
    """One message carries all that a slider changes. `gesture` brings back what the pointer did."""

    _esm = _static("plot.js", "screen.js")
    _css = _static("style.css")

    frame = traitlets.Any().tag(sync=True)
    gesture = traitlets.Dict().tag(sync=True, echo_update=False)
    shown: Frame | None = None

    def show(self, frame: Frame) -> None:
        if frame is self.shown:
            return
        self.shown, view, figure = frame, frame.view, frame.figure
        data = [
            {key: each.tobytes() if isinstance(each, np.ndarray) else each for key, each in trace.items()}
            for trace in figure.data
        ]
        self.frame = {
            "data": data,
            "layout": figure.layout,
            "handles": [
                {
                    "name": handle.name,
                    "x": float(figure.clock.x(handle.step)),
                    "y": handle.level,
                    "axis": figure.axes.get(view.editing[1], "y").replace("y", "yaxis"),
                    "moves": "x" * bool(handle.along) + "y" * bool(handle.upward),
                }
                for handle in frame.handles
            ],
            "facts": report.facts_html(view, frame.analysis),
            "findings": report.findings_html(view, frame.analysis),
            "loss": report.loss_html(view, frame.analysis),
            "call": escape(exports.python_call(view)),
            "code": report.code_html(frame.code),
        }

    def send_plotly(self) -> None:
        """From the installed package, and only to a page that asks: nothing loads from the network."""
        self.send({"kind": "plotly"}, [(files("plotly") / "package_data" / "plotly.min.js").read_bytes()])


class Picker(anywidget.AnyWidget):
    """A button that opens a searchable list. The list is sent when it is first opened."""

    _esm = _static("picker.js")

    label = traitlets.Unicode().tag(sync=True)
    hint = traitlets.Unicode().tag(sync=True)
    choices = traitlets.Any().tag(sync=True)

    def offer(self, choices: Callable[[], list[dict[str, str]]], pick: Callable[[str], None]) -> None:
        def receive(_: object, message: dict[str, Any], buffers: object) -> None:
            if "pick" in message:
                pick(message["pick"])
            else:
                self.choices = choices()

        self.on_msg(receive)


def _choice(name: str, group: str, summary: str, keywords: str, schedule: Schedule, total: int) -> dict[str, str]:
    steps, values = outline(expr_of(schedule), 0, total - 1)
    kept = np.unique(np.linspace(0, steps.size - 1, 64).astype(int))
    points = zip(steps[kept] / total * 56, 21 - 20 * values[kept] / (values.max() or 1), strict=True)
    return {
        "name": name,
        "group": group,
        "summary": summary,
        "keywords": keywords,
        "points": " ".join(f"{x:.1f},{y:.1f}" for x, y in points),
    }


@cache
def policy_choices() -> list[dict[str, str]]:
    found = [(DEFINITIONS[policy], example(policy)) for policy in policies()]
    choices = [
        _choice(each.id, each.family, each.summary, each.doc, schedule, horizon_of(schedule))
        for each, schedule in found
    ]
    phases = {"name": "sequence", "summary": "Build a run from phases of your own.", "keywords": "phases editor"}
    return [*choices, choices[1] | phases]


@cache
def recipe_choices() -> list[dict[str, str]]:
    plans = {name: recipe(name) for name in GALLERY}
    return [
        _choice(name, "Published recipes", GALLERY[name], "", plan.schedule, plan.run.total_steps)
        for name, plan in plans.items()
    ]

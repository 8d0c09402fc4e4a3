"""The widget that draws: the plot, with its text and code."""

from html import escape
from importlib.resources import files

import anywidget
import numpy as np
import traitlets

from .. import exports, report
from ..session import Frame
from .kit import static


class Screen(anywidget.AnyWidget):
    """One message carries all that a slider changes. `gesture` brings back what the pointer did."""

    _esm = static("plot.js", "screen.js")
    _css = static("style.css", "page.css")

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

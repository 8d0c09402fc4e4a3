"""A view as a Plotly figure. It is plain data: `plotly.graph_objects` would take longer than the redraw."""

import html
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._analysis.checks import Finding
from .._errors import ScheduleError
from .._formula.evaluate import Floats, evaluate
from .._formula.sampling import COLUMNS, outline
from .._formula.timeline import spans
from .._model.plan import Plan, group_rates, resolved_curves, title
from .._model.run import clock_of
from .._model.schedule import Schedule, expr_of
from .analysis import Analysis
from .ladders import round_up
from .view import View

# Okabe and Ito's colours, which stay apart under colour blindness, and on light and dark themes.
COLOURS = ("#0f83c6", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b5a900", "#8c8c8c", "#9467e0")
_SHADES = {"warmup": "230,159,0", "warmdown": "230,159,0", "decay": "15,131,198", "after": "128,128,128"}
_MOST_PHASES = 24
AXIS_TITLES = {"steps": "step", "epochs": "epoch", "tokens": "tokens", "%": "% of the run"}
_PAST_THE_END = 1.06
_MAIN, _OTHER, _GAP, _PLOT_WIDTH = 232, 84, 18, 480  # pixels
_MARGIN = {"l": 68, "r": 14, "t": 26, "b": 42}
_GRID = {"gridcolor": "rgba(128,128,128,0.18)", "zerolinecolor": "rgba(128,128,128,0.5)"}


def _text(text: str) -> str:
    return html.escape(text, quote=False)


class Clock:
    """Steps of one plan, on the x-axis."""

    def __init__(self, view: View, plan: Plan) -> None:
        self.unit = view.axis
        self.run = plan.run if view.axis in clock_of(plan.run).units else view.plan.run

    def x(self, steps: Any) -> Floats:
        return clock_of(self.run).reading(self.unit, steps)

    def step(self, x: float) -> float:
        x = min(max(x, 0), 1e15)
        return min(self.run.steps(f"{x:.15g} tokens") if self.unit == "tokens" else x / float(self.x(1)), 1e15)


class Figure:
    """`data` and `layout`, and the `axes` ("y", "y2", …) of the curves by name."""

    def __init__(self, view: View, analysis: Analysis) -> None:
        self.view, self.clock = view, Clock(view, view.plan)
        self.data: list[dict[str, Any]] = []
        self.axes: dict[str, str] = {}
        self._titles: list[str] = []
        ends = [float(Clock(view, entry.plan).x(entry.plan.run.total_steps)) for entry in view.entries]
        ends += [float(self.clock.x(verdict.steps).max(initial=0)) for _, verdict in analysis.verdicts]
        self.window = view.zoom or (-0.012 * max(ends), max(ends) * _PAST_THE_END)
        self._curves(analysis)
        self._overlays(analysis)
        self._mark(analysis.findings)
        self.layout = self._layout()

    def _panel(self, name: str, heading: str) -> str:
        self._titles.append(heading)
        return self.axes.setdefault(name, f"y{len(self._titles)}".removesuffix("1" * (len(self._titles) == 1)))

    def _steps(self, clock: Clock) -> tuple[int, int]:
        return math.floor(clock.step(self.window[0])), math.ceil(clock.step(self.window[1]))

    def _trace(self, name: str, axis: str, clock: Clock, steps: Floats, values: Floats, **style: Any) -> None:
        trace = {
            "type": "scatter",
            "mode": "lines",
            "name": _text(name),
            "yaxis": axis,
            "x": clock.x(steps),
            "y": values,
        }
        hover = "%{y:.4~e}" if np.abs(values).max(initial=0) < 0.02 else "%{y:.5~g}"
        hover += " at step %{customdata:,d}" * (clock.unit != "steps")
        if "line" in style:
            style["line"] = style["line"] | {"simplify": False}  # the points are already few, and chosen
        self.data.append(trace | {"hovertemplate": hover, "showlegend": False} | style)
        if clock.unit != "steps":
            self.data[-1]["customdata"] = steps

    def _line(self, name: str, axis: str, clock: Clock, schedule: Schedule, line: dict[str, Any], **style: Any) -> None:
        steps, values = outline(expr_of(schedule), *self._steps(clock))
        if np.count_nonzero(np.diff(np.sign(np.diff(values))) < -1) > COLUMNS / 4:
            style["opacity"] = 0.55  # a band, which would hide what lies under it
        mode = "lines+markers" if steps.size < 80 else "lines"
        self._trace(name, axis, clock, steps, values, mode=mode, line=line, marker={"size": 5}, **style)

    def _curves(self, analysis: Analysis) -> None:
        view, plan = self.view, self.view.plan
        compared = len(view.entries) > 1
        for place, name in enumerate(resolved_curves(plan)):
            axis = self._panel(name, title(name))
            for index, entry in sorted(enumerate(view.entries), key=lambda pair: pair[0] != view.active):
                if schedule := resolved_curves(entry.plan).get(name) or (entry.plan.schedule if place == 0 else None):
                    line = {"color": COLOURS[index], "width": 2.5 if index == view.active else 1.5}
                    label = view.label(index) if compared else title(name)
                    self._line(
                        label,
                        axis,
                        Clock(view, entry.plan),
                        schedule,
                        line,
                        meta=index,
                        showlegend=place == 0 and (compared or bool(plan.groups)),
                    )
        for index, (name, rate) in enumerate(group_rates(plan, every_layer=False).items()):
            self.axes.setdefault(name, "y")
            line = {"color": COLOURS[(len(view.entries) + index) % len(COLOURS)], "width": 1.5, "dash": "dash"}
            self._line(name, "y", self.clock, rate, line, showlegend=True)
        for index, (label, schedule) in enumerate(analysis.fan):
            line = {"color": COLOURS[view.active], "width": 1, "dash": "dot"}
            opacity = 0.35 + 0.6 * index / len(analysis.fan)
            self._line(
                label, self.axes.get(view.editing[1], "y"), self.clock, schedule, line, opacity=opacity, showlegend=True
            )

    def _overlays(self, analysis: Analysis) -> None:
        view, (first, last) = self.view, self._steps(self.clock)
        for index, (log, verdict) in enumerate(analysis.verdicts):
            inside = np.flatnonzero((verdict.steps >= first) & (verdict.steps <= last))
            rows = inside[:: 1 + inside.size // 400]
            marker = {"color": COLOURS[(4 + index) % len(COLOURS)], "size": 4, "opacity": 0.8}
            self._trace(
                log.name,
                "y",
                self.clock,
                verdict.steps[rows],
                log.lr[rows],
                mode="markers",
                marker=marker,
                showlegend=True,
            )
        if view.difference and analysis.gaps:
            axis = self._panel("\0difference", "pinned minus edited")
            for gap in analysis.gaps:
                steps, values = outline(gap.expr, first, last)
                self._trace(
                    f"gap of {view.label(gap.index)}",
                    axis,
                    self.clock,
                    steps,
                    values,
                    line={"color": COLOURS[gap.index], "width": 1.5},
                )
        if analysis.forecasts:
            axis = self._panel("\0loss", "predicted loss")
            for index, (steps, losses) in analysis.forecasts.items():
                name = f"loss of {view.label(index)}" if len(view.entries) > 1 else "predicted loss"
                line = {"color": COLOURS[index], "width": 1.5}
                self._trace(name, axis, Clock(view, view.entries[index].plan), steps, losses, line=line)

    def _mark(self, findings: Sequence[Finding]) -> None:
        for finding in findings[:6]:
            steps = np.array([finding.step], dtype=float)
            marker = {"symbol": "triangle-up-open", "size": 30, "color": "#d55e00", "line": {"width": 2}}
            values = evaluate(expr_of(self.view.plan[finding.curve]), steps)
            style = {"mode": "markers", "marker": marker, "cliponaxis": self.view.zoom is not None}
            self._trace(finding.kind, self.axes.get(finding.curve, "y"), self.clock, steps, values, **style)

    def _shapes(self) -> list[dict[str, Any]]:
        view, total, (low, high) = self.view, self.view.plan.run.total_steps, self.window
        schedule = view.plan[view.editing[1]] if isinstance(view.edited, Schedule) else view.plan.schedule
        found = spans(expr_of(schedule), 0, total)[:_MOST_PHASES]
        edges = np.clip(self.clock.x([*(span.start for span in found), found[-1].end, total]), low, high).tolist()
        bands = [
            (
                start,
                end,
                "past the schedule" if span.phase.role == "after" else span.phase.name,
                f"{_SHADES.get(span.phase.role, '0,158,115')},{0.08 + index % 2 / 20:.2f}",
            )
            for index, (span, start, end) in enumerate(zip(found, edges, edges[1:], strict=False))
        ]
        bands = [
            band
            for band in [*bands, (edges[-1], high, "past the end", _SHADES["after"] + ",0.16")]
            if band[0] < band[1]
        ]
        shapes, labelled = [], [(high + 0.02 * (high - low), math.inf)]
        # Names go above their phases, the widest first. One that finds no room there stands on end.
        for start, end, name, shade in sorted(bands, key=lambda band: band[0] - band[1]):
            middle, reach = (start + end) / 2, 3.2 * len(name) * (high - low) / _PLOT_WIDTH
            label: dict[str, Any] = {
                "text": _text(name),
                "font": {"size": 11},
                "textposition": "top center",
                "yanchor": "bottom",
            }
            if middle - reach < low:
                middle, label["textposition"] = start + reach, "top left"
            if all(middle + reach < left or middle - reach > right for left, right in labelled):
                labelled.append((middle - reach, middle + reach))
            else:
                label |= {"textangle": -90, "textposition": "middle center", "yanchor": "middle"}
                label["text"] = _text(name) if (end - start) / (high - low) * _PLOT_WIDTH > 10 else ""
            box = {"type": "rect", "x0": start, "x1": end, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
            shapes.append(
                box | {"name": _text(name), "fillcolor": f"rgba({shade})", "line": {"width": 0}, "label": label}
            )
        return sorted(shapes, key=lambda shape: shape["x0"])

    def _range(self, name: str, axis: str, logarithmic: bool) -> list[float]:
        """Round limits, so that a curve is seen to move while its axis stands still."""
        low_x, high_x = self.window
        traces = [trace for trace in self.data if trace["yaxis"] == axis]
        values = np.concatenate([t["y"][(t["x"] >= low_x) & (t["x"] <= high_x) | (t["x"].size < 4)] for t in traces])
        values = values[np.isfinite(values) & ((values > 0) | (not logarithmic))]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.1, 1.0)
        if max(-low, high) > 1e300:
            raise ScheduleError("The curve grows too large to draw.")
        if logarithmic:
            top = math.log10(round_up(high * 1.1, (1, 3)))
            return [max(math.floor(math.log10(low) - 0.05), top - 8), top]
        if name == "\0loss":  # the first steps' loss would flatten all the rest
            settled = np.concatenate([t["y"][t["x"] >= t["x"][-1] / 8] for t in traces])
            high = min(high, settled.max()) if low < settled.max() else high
            grain = round_up(max(high - low, 1e-3) / 3)  # about one tick
            return [grain * math.floor(low / grain - 0.1), grain * math.ceil(high / grain)]
        if (self.view.zoom or axis != "y") and high > low:
            return [low - 0.08 * (high - low), high + 0.08 * (high - low)]
        top = round_up(high * 1.08, (1, 1.5, 2, 3, 4, 6, 8)) if high > 0 else 1e-3
        return [min(1.1 * low, -0.035 * top), top]

    def _layout(self) -> dict[str, Any]:
        view, others = self.view, len(self._titles) - 1
        heights = [
            _MAIN - 40 * (others > 1),
            *[_OTHER + 46 * (heading == "predicted loss") for heading in self._titles[1:]],
        ]
        inner = sum(heights) + _GAP * others
        legend = sum(trace["showlegend"] for trace in self.data)
        room = 20 * math.ceil(legend / 3) + 6 * bool(legend)
        spans_few_steps = view.axis == "steps" and self.window[1] - self.window[0] < 2e4
        layout: dict[str, Any] = {
            "height": inner + _MARGIN["t"] + _MARGIN["b"] + room,
            "margin": _MARGIN | {"b": _MARGIN["b"] + room, "autoexpand": False},
            "font": {"size": 12},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "hovermode": "x unified",
            "showlegend": legend > 0,
            "legend": {"orientation": "h", "x": 0, "y": -_MARGIN["b"] / inner, "yanchor": "top", "font": {"size": 11}},
            "shapes": self._shapes(),
            "xaxis": _GRID
            | {
                "title": {"text": AXIS_TITLES[view.axis], "standoff": 4, "font": {"size": 12}},
                "range": list(self.window),
                "anchor": f"y{others + 1}" if others else "y",
                "hoverformat": ",d" if view.axis == "steps" else ",.6~r",
                "tickformat": ",~r" * bool(view.zoom and spans_few_steps),
                "exponentformat": "B",
                "dtick": 1 if view.axis == "steps" and self.window[1] - self.window[0] < 8 else None,
                "zeroline": False,
                "spikethickness": -2,  # Plotly adds a white rim of 2
                "spikecolor": "gray",
                "spikedash": "solid",
            },
        }
        top = inner
        names = {axis: name for name, axis in reversed(self.axes.items())}
        for place, (heading, height) in enumerate(zip(self._titles, heights, strict=True), 1):
            axis = f"y{place}" if place > 1 else "y"
            logarithmic = view.log_y and place == 1
            lines = textwrap.wrap(heading.replace("_", " "), height // 7, max_lines=2, placeholder="…")
            low, high = limits = self._range(names[axis], axis, logarithmic)
            tiny = logarithmic or max(-low, high) < 0.02
            layout[axis.replace("y", "yaxis")] = (
                _GRID
                | {
                    "title": {
                        "text": "<br>".join(map(_text, lines)),
                        "standoff": 6,
                        "font": {"size": 12 if place == 1 else 11},
                    },
                    "type": "log" if logarithmic else "linear",
                    "range": limits,
                    "domain": [max(top - height, 0) / inner, top / inner],
                    "tickformat": ".4~e" if tiny else "",
                    "labelalias": {"0e+0": "0"},
                    "nticks": 6 if place == 1 else 4,
                    "fixedrange": True,
                }
                | ({"dtick": 1 + (high - low > 6)} if logarithmic and high - low > 1.5 else {})
            )
            top -= height + _GAP
        return layout

"""The text under the plot, and the code, as HTML. Whatever a user wrote is escaped."""

from collections.abc import Iterator
from functools import lru_cache
from html import escape

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from .._analysis.facts import worded
from .._analysis.loss.model import LIMITS, TIE
from .._formula.numbers import brief
from .._model.plan import resolved_curves
from .._model.schedule import curve_of
from .analysis import Analysis
from .figure import COLOURS
from .view import View

_LEXER, _FORMATTER = PythonLexer(), HtmlFormatter(nowrap=True)


def facts_html(view: View, analysis: Analysis) -> str:
    """A line of facts; or, with pinned curves, a table of them."""
    rows = [worded(each) for each in analysis.facts]
    if len(rows) == 1:
        return "".join(f"<span>{name} <b>{text}</b></span> " for name, text in rows[0].items())
    for index, row in enumerate(rows if view.loss else ()):
        row["loss"] = f"{analysis.forecasts[index][1][-1]:.3f}" if index in analysis.forecasts else "none"
    gaps = {gap.index: f"{brief(gap.size)} at step {gap.step:,}" if gap.size else "none" for gap in analysis.gaps}
    head = "".join(f"<th>{name}</th>" for name in ["", *rows[0], "largest gap", ""])
    body = "".join(
        f'<tr class="{"lrx-active" * (index == view.active)}"><td>'
        f'<button data-act="select" data-index="{index}" title="Edit {escape(view.label(index))}">'
        f'<i style="background:{COLOURS[index]}"></i>{escape(view.label(index))}</button></td>'
        + "".join(f"<td>{text}</td>" for text in [*row.values(), gaps.get(index, "(being edited)")])
        + f'<td><button data-act="unpin" data-index="{index}" title="Remove this curve">'
        "×</button></td></tr>"
        for index, row in enumerate(rows)
    )
    return f"<table><tr>{head}</tr>{body}</table>"


def findings_html(view: View, analysis: Analysis) -> str:
    lines = [_line("good" if each.matches else "bad", f"{log.name}:", each.message) for log, each in analysis.verdicts]
    lines += [_line("bad", finding.kind.replace("_", " ") + ":", finding.message) for finding in analysis.findings]
    lines += [
        _line("bad", "", curve_of(curve).warning)
        for curve in resolved_curves(view.plan).values()
        if curve_of(curve).warning
    ]
    return "".join(lines) or _line("good", "", f"No findings over {view.plan.run.total_steps:,} steps.")


def loss_html(view: View, analysis: Analysis) -> str:
    if not view.loss:
        return ""
    return "".join(_loss_lines(view, analysis)) + _line("note", "", f"{view.loss.setup} {LIMITS}")


def _loss_lines(view: View, analysis: Analysis) -> Iterator[str]:
    finals = {index: float(losses[-1]) for index, (_, losses) in analysis.forecasts.items()}
    best = min(finals.values(), default=0)
    tied = [index for index, loss in finals.items() if loss - best <= TIE]
    for index, cautions in analysis.cautions.items():
        name = f"{view.label(index)}:" if len(view.entries) > 1 else "Forecast:"
        text = f"final loss {finals[index]:.3f}" if index in finals else "none"
        if len(finals) > 1 and index in finals:
            leading = f"a tie (within {TIE})" if len(tied) > 1 else "the lowest"
            text += f", {leading}" if index in tied else f", {finals[index] - best:.3f} above the lowest"
            text += " by extrapolation" * any(analysis.cautions.values())
        yield _line("bad" if cautions else "note", name, " ".join([text + ".", *cautions]))


def _line(tone: str, lead: str, text: str) -> str:
    return f'<p class="lrx-{tone}"><b>{escape(lead)}</b> {escape(text)}</p>'


def code_html(code: str) -> str:
    return "\n\n\n".join(map(_highlighted, code.rstrip().split("\n\n\n")))


@lru_cache(maxsize=64)
def _highlighted(block: str) -> str:
    """Block by block, since a slider changes only the constants."""
    return escape(block) if len(block) > 20_000 else highlight(block, _LEXER, _FORMATTER).rstrip("\n")

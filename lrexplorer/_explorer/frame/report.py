"""The text under the plot, and the code, as HTML. Whatever a user wrote is escaped."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from html import escape

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from lrexplorer._core.plan import counts_epochs, curve_warnings
from lrexplorer._core.run import Run
from lrexplorer._edit.facts import in_words, length_in_words, step_unit
from lrexplorer._expr.numbers import brief
from lrexplorer._plot.figure import COLOURS

from ..fields import FormulaBox
from ..view import BatchChange, FormerWork, JoinedFiles, RecipeMove, View, stand_ins
from . import Frame
from .analysis import Analysis, differ_in_decay_alone
from .pane import Rewritten, python_call

_LEXER, _FORMATTER = PythonLexer(), HtmlFormatter(nowrap=True)
_LINE = re.compile(r'^(?: *"""(?s:.*?)""")?.*', re.MULTILINE)  # a whole docstring counts as one
_NOT_RANKED = "The forecast cannot rank peaks or warm-ups: drop the logs of a sweep for that."
_WHILE_OFFERED: dict[type, str] = {
    RecipeMove: "It is for the recipe's own run",
    BatchChange: "Its peak is not scaled to the new batch",
    JoinedFiles: "It reads the configs as one run",
    FormerWork: "It lacks your earlier answers and edits",
}


def parts(frame: Frame, *, is_refusing: bool) -> dict[str, str]:
    """The HTML of each element of screen.html that has the class lrx-NAME."""
    view, analysis = frame.view, frame.analysis
    facts = in_words(analysis.facts[view.active], step_unit(view.plan))
    return {
        "facts": " ".join(f"<span>{name} <b>{text}</b></span>" for name, text in facts.items()),
        "comparison": _comparison(view, analysis) if len(view.entries) > 1 else "",
        "findings": _findings(view, analysis, lacks_a_value=is_refusing or _shows_a_draft(frame)),
        "loss": _loss(view, analysis) if view.loss else "",
        "refusal": _refusal(frame),
        "call": escape(python_call(view)),
    }


def _refusal(frame: Frame) -> str:
    """Why the config is not written, or else what follows from its changes."""
    if frame.write_back is None:
        return ""
    if not frame.write_back.refusal:
        return "".join(_line("bad", "Note:", remark) for remark in frame.write_back.remarks)
    return _line("bad", "Not written:", f"{frame.write_back.refusal} Its {frame.view.target} code is below.")


def _comparison(view: View, analysis: Analysis) -> str:
    rows = [_compared(view, analysis, index) for index in range(len(view.entries))]
    head = "".join(f"<th>{name}</th>" for name in ["", *rows[0], ""])
    return f"<table><tr>{head}</tr>{''.join(_table_row(view, index, row) for index, row in enumerate(rows))}</table>"


def _compared(view: View, analysis: Analysis, index: int) -> dict[str, str]:
    plan, facts = view.entries[index].plan, analysis.facts[index]
    words = in_words(facts, step_unit(plan))
    length = f"{plan.run.total_steps:,}{' epochs' if counts_epochs(plan) else ''}"
    row = {"steps": length, "peak": brief(facts.peak)}
    row |= {name: words[name] for name in ("warm-up", "last", "area")}
    if view.loss:
        unequal = _inequality(view.plan.run, [entry.plan.run for entry in view.entries])
        heading = "loss (unequal runs)" if unequal else "loss"
        row[heading] = f"{analysis.forecasts[index].final:.3f}" if index in analysis.forecasts else "none"
    gap = analysis.gaps.get(index)
    if gap is None:
        row["largest gap"] = "(being edited)"
    else:
        row["largest gap"] = f"{brief(gap.size)} at {step_unit(view.plan)} {gap.step:,}" if gap.size else "none"
    return row


def _table_row(view: View, index: int, row: dict[str, str]) -> str:
    label = escape(view.label(index))
    name = _button("select", index, f"Edit {label}", f'<i style="background:{COLOURS[index]}"></i>{label}')
    cells = [name, *row.values(), _button("unpin", index, "Remove this curve", "×")]
    opening = '<tr class="lrx-active">' if index == view.active else "<tr>"
    return f"{opening}{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _button(command: str, index: int, tooltip: str, content: str) -> str:
    """The page sends a click on it to `Kit.commands`."""
    return f'<button data-act="{command}" data-index="{index}" title="{tooltip}">{content}</button>'


def _shows_a_draft(frame: Frame) -> bool:
    """Whether a formula's box has a text that cannot be drawn."""
    return any(field.offered and isinstance(field.kind, FormulaBox) for field in frame.fields)


def _findings(view: View, analysis: Analysis, *, lacks_a_value: bool) -> str:
    lines = [_line("bad", "not applied:", "The curve is drawn without the marked value.")] if lacks_a_value else []
    on_stand_ins = view.entry.open_questions
    for log, verdict in analysis.verdicts:
        if on_stand_ins and not verdict.matches:
            lines.append(_line("note", f"{log.name}:", "There is no verdict until the questions are answered."))
        else:
            lines.append(_line("good" if verdict.matches else "bad", f"{log.name}:", verdict.message))
    if advice := analysis.advice:
        is_taken = brief(advice.peak) == brief(analysis.facts[view.active].peak)
        take = _button("advised", 0, "Scale the plan to this peak. Undo takes it back", f"Take {brief(advice.peak)}")
        lines.append(_line("note", "Your runs:", advice.message, take if advice.bracketed and not is_taken else ""))
    for index, (finding, fix) in enumerate(zip(analysis.findings, analysis.fix_labels, strict=True)):
        button = _button("fix", index, "Apply this fix. Undo takes it back", escape(fix)) if fix else ""
        lines.append(_line("bad", finding.kind.replace("_", " ") + ":", finding.message, button))
    lines += [_line("bad", "", warning) for warning in curve_warnings(view.plan)]
    if stand_ins(view.plan):
        lines.append(_line("bad", "assumed:", "The formula is drawn on stand-in values."))
    return "".join(lines) or _line("good", "", f"No findings over {length_in_words(view.plan)}.")


def _loss(view: View, analysis: Analysis) -> str:
    from lrexplorer._advice.model import LIMITS, tie

    assert view.loss
    lines = []
    for index, cautions in analysis.cautions.items():
        name = f"{view.label(index)}:" if len(view.entries) > 1 else "Forecast:"
        rank = _rank(view, analysis, index, partial(tie, view.loss))
        lines.append(_line("bad" if cautions else "note", name, " ".join([rank, *cautions])))
    parameter, _, variants = analysis.sweep or ("", "", ())
    swept = [f"{parameter} = {each.value}: {each.forecast.final:.3f}" for each in variants if each.forecast]
    if variants:
        lines.append(_line("note", "Sweep:", "; ".join(swept) + "." if swept else _NOT_RANKED))
    return "".join([*lines, _line("note", "", LIMITS)])


def _rank(view: View, analysis: Analysis, index: int, tie_at: Callable[[float], float]) -> str:
    """A plan's final loss, and its place among the others'."""
    finals = {place: forecast.final for place, forecast in analysis.forecasts.items()}
    if index not in finals:
        return "none."
    text = f"final loss {finals[index]:.3f}"
    if len(finals) == 1:
        return f"{text}."
    others = [view.entries[place].plan.run for place in finals if place != index]
    inequality = _inequality(view.entries[index].plan.run, others)
    if not all(differ_in_decay_alone(view.entries[index].plan, view.entries[place].plan) for place in finals):
        return f"{text}{inequality}. {_NOT_RANKED}"
    best = min(finals.values())
    tie = tie_at(best)
    leaders = [place for place, loss in finals.items() if loss - best <= tie]
    if index not in leaders:
        text += f", {finals[index] - best:.3f} above the lowest"
    elif len(leaders) > 1:
        text += f", a tie (within {tie:.2g})"
    else:
        text += ", the lowest"
    if any(analysis.cautions.values()):
        text += " by extrapolation"
    return f"{text}{inequality}."


def _inequality(run: Run, others: list[Run]) -> str:
    """A longer run, or a larger batch, reaches a lower loss under any schedule."""
    if lengths := sorted({other.total_steps for other in others} - {run.total_steps}):
        return f", but the runs are unequal: {run.total_steps:,} steps against {_listed(lengths)}"
    batches = sorted({other.global_batch or 0 for other in others} - {run.global_batch, 0})
    if run.global_batch and batches:
        return f", but the runs are unequal: a batch of {run.global_batch:,} against {_listed(batches)}"
    return ""


def _listed(numbers: list[int]) -> str:
    return " and ".join(f"{number:,}" for number in numbers)


def _line(tone: str, lead: str, text: str, button: str = "") -> str:
    return f'<p class="lrx-{tone}"><b>{escape(lead)}</b> {escape(text)}{button}</p>'


def pane_html(frame: Frame) -> str:
    """The code; or the changes to the user's config, and the code only if they cannot be written."""
    written = frame.write_back
    if written is None or written.refusal:
        return code_html(frame.code)
    changed = [file for file in written.files if file.is_changed]
    if not changed:
        return _remark("Nothing has changed yet. Tune the curve, and the changes to your file appear here.")
    return "".join(map(_diff, changed))


def _diff(file: Rewritten) -> str:
    tags = {"-": "del", "+": "ins", " ": "span"}
    hunks = [
        "".join(f"<{tags[mark]}>{mark} {escape(line)}</{tags[mark]}>\n" for mark, line in hunk) for hunk in file.hunks()
    ]
    return _remark(file.original.name) + _remark("⋯").join(hunks)


def _remark(text: str) -> str:
    return f'<span class="lrx-remark">{escape(text)}</span>'


def code_html(code: str) -> str:
    return "\n".join(map(_highlighted, _LINE.findall(code.rstrip())))


@lru_cache(maxsize=1_024)
def _highlighted(line: str) -> str:
    """Line by line, since a slider changes few of them."""
    return escape(line) if len(line) > 20_000 else highlight(line, _LEXER, _FORMATTER).rstrip("\n")


def not_in_a_copy(frame: Frame, *, is_refusing: bool) -> str:
    """What to say with each copy or download."""
    entry, remarks = frame.view.entry, []
    if is_refusing or _shows_a_draft(frame):
        remarks.append("The marked value is not in it.")
    if names := [question.name for question in entry.open_questions]:
        remarks.append(f"It rests on stand-ins for {', '.join(names)}.")
    elif stand_ins(entry.plan):
        remarks.append("It rests on the formula's stand-ins.")
    if entry.offer:
        remarks.append(f"{_WHILE_OFFERED[type(entry.offer)]}: the offer is still open.")
    return " ".join(remarks)

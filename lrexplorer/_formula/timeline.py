"""Where things happen on a curve, read off its formula: phases, jumps and restarts."""

import bisect
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .evaluate import Floats, evaluate
from .expr import FOREVER, STEP, At, Expr, Named, Op, Part, Phase, Phases, Restart, at, nodes
from .shapes import RESTART_NUDGE

_MOST_MARKS = 20_000
_PRIORITY = {"warmup": 4, "warmdown": 4, "decay": 3, "": 1, "after": 0}


class Span(NamedTuple):
    """Steps `start` to `end` (excluded). `formula` is this phase's alone, and goes on past both."""

    start: int
    end: int
    phase: Phase
    formula: Expr


def spans(node: Expr, start: int = 0, end: int = FOREVER) -> list[Span]:
    """The curve's phases, in order."""
    if isinstance(node, Phases):
        edges = [0, *map(int, node.ends), FOREVER]
        return [
            _inside(span, phase, closes=span.end == high)
            for phase, value, (low, high) in zip(node.parts, node.values, pairwise(edges), strict=True)
            if max(low, start) < min(high, end)
            for span in spans(value, max(low, start), min(high, end))
        ]
    if isinstance(node, Part):
        return list(_split(spans(node.args[0], start, end), node.length or FOREVER, end))
    if isinstance(node, Named):
        return spans(node.args[0], start, end)
    if isinstance(node, At) and _only_rises(node.args[1]):
        body, clock = node.args
        first, last = evaluate(clock, [start, end - 1])
        inner = spans(body, max(int(first), 0), max(int(last), 0) + 1)
        cuts = _invert(clock, np.array([span.start for span in inner[1:]]), np.zeros(1), ())
        edges = [start, *map(int, np.clip(cuts, start, end)), end]
        return [
            Span(low, high, span.phase, at(span.formula, clock))
            for span, (low, high) in zip(inner, pairwise(edges), strict=True)
            if low < high
        ]
    if isinstance(node, Op) and any(isinstance(each, Phases) for each in nodes(node)):
        return _overlay(node, [spans(arg, start, end) for arg in node.args], end)
    return [Span(start, end, Phase("", node), node)]


def _only_rises(clock: Expr) -> bool:
    return not any(
        isinstance(node, Phases | Restart) or (isinstance(node, Op) and node.name == "%") for node in nodes(clock)
    )


def _inside(span: Span, outer: Phase, *, closes: bool) -> Span:
    phase = span.phase if span.phase.name else outer
    seam = span.phase.seam or (closes and outer.seam)
    return span._replace(phase=phase._replace(seam=seam, fails=span.phase.fails or outer.fails))


def _split(planned: list[Span], length: int, end: int) -> Iterator[Span]:
    for span in planned:
        if span.phase.role == "warmup" and span.start < length and span.end < end:
            yield span  # one that outlasts the plan is still a warm-up
            continue
        if span.start < length:
            yield span._replace(end=min(span.end, length))
        if span.end > length:
            after = span.phase._replace(name="past the end", role="after", seam=False)
            yield span._replace(start=max(span.start, length), phase=after)


def _overlay(node: Op, layers: list[list[Span]], end: int) -> list[Span]:
    """The phases of a product or a sum: each stretch is named after its most telling part."""
    result = []
    for low, high in pairwise([*sorted({span.start for layer in layers for span in layer}), end]):
        here = [layer[bisect.bisect_right(layer, low, key=lambda s: s.end)] for layer in layers]
        lead = max(here, key=lambda span: _PRIORITY[span.phase.role] if span.phase.name else -1)
        fails = next((span.phase.fails for span in here if span.phase.fails), "")
        phase = lead.phase._replace(seam=lead.phase.seam and lead.end == high, fails=fails)
        result.append(Span(low, high, phase, node.with_args([span.formula for span in here])))
    return result


def breakpoints(expr: Expr, grid: Floats) -> Floats:
    """The steps at which the curve may jump or turn.

    Of a pattern that repeats, these are the repeats on which the steps of `grid` fall.
    """
    return np.concatenate([np.empty(0), *_breaks(expr, grid, (), set())])


def landmarks(expr: Expr) -> Floats:
    """The breakpoints of the first cycle, in an order that a small edit leaves unchanged."""
    return breakpoints(expr, np.zeros(1))


_Outer = tuple[tuple[Expr, Floats], ...]  # the enclosing clocks, innermost first, with their grids


def _breaks(node: Expr, grid: Floats, outer: _Outer, seen: set[int]) -> Iterator[Floats]:
    if node.value is not None or id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, At):
        body, clock = node.args
        yield from _breaks(clock, grid, outer, seen)
        yield from _breaks(body, evaluate(clock, grid), ((clock, grid), *outer), set())
        return
    if isinstance(node, Phases):
        changes = [end.value for end, (a, b) in zip(node.ends, pairwise(node.values), strict=True) if a is not b]
        yield _invert(STEP, np.array(changes, dtype=float), grid, outer)
    elif isinstance(node, Part) and node.length:
        yield _invert(STEP, np.array([node.length], dtype=float), grid, outer)
    elif isinstance(node, Op) and node.name == "count":
        yield _invert(node.args[1], np.array(node.args[0].value, dtype=float), grid, outer)
    elif isinstance(node, Restart) or (isinstance(node, Op) and node.name in ("//", "%")):
        clock, starts, lengths = _cycles_at(node, grid)
        smooth_turns = [starts + lengths / 2] if isinstance(node, Op) and node.name == "%" else []
        yield _invert(clock, np.concatenate([starts + lengths, *smooth_turns, starts]), grid, outer)
    elif isinstance(node, Op) and node.name in ("min", "max") and node.args[1].value is not None:
        yield _invert(node.args[0], np.array([float(node.args[1])]), grid, outer)
    for arg in node.args[1:] if isinstance(node, Restart) else node.args:
        yield from _breaks(arg, grid, outer, seen)


def _cycles_at(node: Expr, grid: Floats) -> tuple[Expr, Floats, Floats]:
    """The clock that `node` cuts into cycles, and the start and length of those that `grid` meets."""
    clock, period = node.args[1:3] if isinstance(node, Restart) else node.args
    readings, first = np.maximum(evaluate(clock, grid), 0), float(period)
    with np.errstate(all="ignore"):
        if not isinstance(node, Restart):
            starts = np.unique(np.floor(readings / first)) * first
            return clock, starts, np.full(starts.shape, first)
        growth = float(node.args[3])
        met = np.unique(np.floor(np.log1p(readings * (growth - 1) / first) / np.log(growth)))
        # The first cycles are the shortest, so the grid alone would step over them.
        early = np.arange(min(np.nanmax(met, initial=0), 64))
        scales = growth ** np.concatenate([early, met])
        return clock, first * (scales - 1) / (growth - 1) / (1 + RESTART_NUDGE), first * scales


def _invert(clock: Expr, marks: Floats, grid: Floats, outer: _Outer) -> Floats:
    """The steps at which `clock` first reaches each mark, in each cycle that `grid` meets."""
    if clock is STEP:
        whole: Floats = np.ceil(marks)
        return _invert(outer[0][0], whole, outer[0][1], outer[1:]) if outer else whole
    if isinstance(clock, Named):
        return _invert(clock.args[0], marks, grid, outer)
    if isinstance(clock, Restart) or (isinstance(clock, Op) and clock.name == "%"):
        inner, starts, lengths = _cycles_at(clock, grid)
        if not clock.integer or isinstance(clock, Op):
            marks = marks[(marks >= 0) & (marks <= lengths.max())]
            stride = 1 + marks.size * starts.size // _MOST_MARKS
            return _invert(inner, (starts[::stride, None] + marks).ravel(), grid, outer)
    if isinstance(clock, Op) and len(clock.args) == 2:
        a, b = clock.args
        inner, number = (a, b.value) if a.value is None else (b, a.value)
        if number is not None and inner.value is None:
            if clock.name == "-":
                return _invert(inner, marks + number if inner is a else number - marks, grid, outer)
            if clock.name in ("+", "min", "max"):
                return _invert(inner, marks - number if clock.name == "+" else marks, grid, outer)
            if clock.name == "*" and number:
                return _invert(inner, marks / number, grid, outer)
            if clock.name in ("/", "//") and inner is a:
                marks = np.ceil(marks) if clock.name == "//" else marks
                return _invert(inner, marks * number, grid, outer)
    return np.empty(0)

"""A curve as a row of plain shapes, read off its values. Built-in schedulers are chosen from these."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._formula.evaluate import Floats, evaluate
from .._formula.expr import FOREVER, Const, Expr, Op, Restart, nodes
from .._formula.numbers import rounded
from .._formula.timeline import Span, breakpoints, landmarks, spans
from .._model.schedule import Schedule, expr_of

ENDLESS = 2**40  # stands for "every step"
MOST_PIECES = 12
_TOLERANCE = 1e-10  # of the peak


class NoBuiltIn(Exception):
    """Why a framework's own schedulers cannot make a curve, as a sentence."""


class Piece(NamedTuple):
    """Steps `start` to `until` (excluded), on a clock of their own.

    shape                     steps                  last            number
    constant
    linear, cosine, 1-sqrt    of the whole move      where it ends
    polynomial                of the whole move      where it ends   the power
    exponential, stairs       for one factor                         the factor
    drops                                                            the factor at each of `marks`
    restarts                  of the first cycle     the floor       the growth
    inverse_sqrt              the timescale
    """

    start: int
    until: int
    shape: str
    first: float
    last: float = 0.0
    steps: int = 0
    number: float = 1.0
    marks: tuple[int, ...] = ()


def _cosine(x: Floats) -> Floats:
    done: Floats = (1 - np.cos(np.pi * x)) / 2
    return done


class Samples:
    """A curve at the steps that tell it from any other: over the run, or over all steps if it is endless."""

    def __init__(self, schedule: Schedule, total_steps: int) -> None:
        self.schedule, self.expr, self.total_steps = schedule, expr_of(schedule), total_steps
        self._nodes = list(nodes(self.expr))
        self.until = total_steps if schedule.length else ENDLESS
        self.spans = [span for span in spans(self.expr) if span.start < self.until]
        edges = [*(span.start for span in self.spans), self.until]
        shares = np.linspace(0, 1, 14)
        grids = [
            start + np.concatenate([(end - start) * shares, (end - start) ** shares, np.arange(4)])
            for start, end in pairwise(edges)
        ]
        self.grid = np.unique(np.floor(np.concatenate([*grids, total_steps * shares])))
        breaks = np.unique(breakpoints(self.expr, self.grid))
        self.breaks = breaks[(breaks > 0) & (breaks < self.until)]
        between = np.floor(self.breaks + np.diff(self.breaks, append=self.until) * 0.37)
        self.steps = self._around(np.append(self.breaks, edges), np.append(self.grid, between))
        self.values = evaluate(self.expr, self.steps)
        self.slack = _TOLERANCE * float(np.abs(self.values[self.steps < total_steps]).max())

    def _around(self, breaks: Floats, grid: Floats) -> Floats:
        steps = np.unique(np.concatenate([grid, breaks - 1, breaks, breaks + 1]))
        return steps[(steps >= 0) & (steps < self.until)]

    def _close(self, actual: Floats | float, expected: Floats) -> bool:
        with np.errstate(all="ignore"):
            near = np.abs(actual - expected) <= np.maximum(self.slack, _TOLERANCE * np.abs(expected))
        return bool((near & np.isfinite(expected) | (actual == expected)).all())

    def equal(self, other: Schedule) -> bool:
        """Whether `other` is the same curve, and its original gets through the run without raising."""
        if not self._close(evaluate(expr_of(other), self.steps), self.values):
            return False
        steps = self._around(breakpoints(expr_of(other), self.grid), np.empty(0))
        raises = any(span.phase.fails for span in spans(expr_of(other), 0, self.total_steps))
        return not raises and self._close(evaluate(expr_of(other), steps), evaluate(self.expr, steps))

    def pieces(self, shapes: Collection[str]) -> list[Piece]:
        """The curve in as few of these `shapes` as its phases allow."""
        found: list[Piece] = []
        for span in self.spans:
            for piece in self._cut(span, {"constant", *shapes}):
                if found and found[-1].until > piece.start:
                    shortened = found.pop()._replace(until=piece.start)
                    found += [shortened] * (shortened.start < shortened.until)
                if found and found[-1].shape == piece.shape == "constant" and found[-1].first == piece.first:
                    piece = piece._replace(start=found.pop().start)
                found.append(piece)
            if len(found) > MOST_PIECES:
                raise NoBuiltIn(f"It would take more than {MOST_PIECES} built-ins in a row.")
        return [*map(self._trimmed, found[:-1]), found[-1]]

    def _trimmed(self, piece: Piece) -> Piece:
        """A line that is cut short, as one that ends there: it may have been heading past the peak."""
        steps = piece.until - piece.start
        if piece.shape != "linear" or piece.steps <= steps:
            return piece
        return piece._replace(
            steps=steps, last=self._tidy(piece.first + (piece.last - piece.first) * steps / piece.steps)
        )

    def _cut(self, span: Span, shapes: Collection[str]) -> list[Piece]:
        start, until = span.start, min(span.end, self.until)
        # Conventions differ by a step on where a shape starts and ends, and a phase may stop short of its end.
        ends = [span.end, span.end - 1] if span.end < ENDLESS else []
        if ends and self._close(*evaluate(self.expr, ends)):
            ends.reverse()
        ends += sorted({int(mark) for mark in landmarks(span.formula) if until <= mark < ENDLESS})[:2]
        if piece := self._piece(start, until, ends, shapes) or self._piece(max(start - 1, 0), until, ends, shapes):
            return [piece]
        inner = self.breaks[(self.breaks > start) & (self.breaks < until)]
        cuts = [*map(int, inner), until] if inner.size < 2 * MOST_PIECES else []
        parts: list[Piece] = []
        while cuts and start < until:
            # The nearer breakpoint may be just the middle of a cycle.
            highs = [cut for cut in cuts if cut > start][1::-1]
            fits = (self._piece(start, high, [high] * (high < until) + ends, shapes) for high in highs)
            if not (piece := next(filter(None, fits), None)):
                break
            parts.append(piece)
            start = piece.until
        if start < until:
            name = f" ({span.phase.name})" * bool(span.phase.name)
            raise NoBuiltIn(f"No built-in follows this curve from step {span.start:,}{name}.")
        return parts

    def _piece(self, start: int, until: int, ends: list[int], shapes: Collection[str]) -> Piece | None:
        low, high = np.searchsorted(self.steps, (start, until))
        t, values = self.steps[low:high] - start, self.values[low:high]
        if not np.isfinite(values[0]):
            return None
        blank = Piece(start, until, "constant", self._tidy(values[0]))
        with np.errstate(all="ignore"):
            for piece, curve in self._guesses(blank, t, values, [end - start for end in ends if end > start]):
                if piece.shape in shapes and piece.last >= 0 and self._close(curve, values):
                    return piece._replace(last=self._tidy(piece.last))
        return None

    def _guesses(
        self, blank: Piece, t: Floats, values: Floats, lengths: list[int]
    ) -> Iterator[tuple[Piece, Floats | float]]:
        """Each shape that could be it, fitted to two samples, with its values at all of them."""
        first = values[0]
        yield blank, first

        def moving(shape: str, steps: int, done: Floats, number: float = 1.0) -> tuple[Piece, Floats]:
            furthest = done.argmax()
            change = (values[furthest] - first) / done[furthest]
            last = 0.0 if abs(first + change) <= self.slack / 100 else first + change
            return blank._replace(shape=shape, last=last, steps=steps, number=number), first + change * done

        for steps in lengths:
            yield moving("linear", steps, t / steps)
            yield moving("cosine", steps, _cosine(t / steps))
            yield moving("1-sqrt", steps, np.sqrt(t / steps))
            for power in self._operands("**", 1):
                yield moving("polynomial", steps, 1 - (1 - t / steps) ** power, power)

        ratios = values / first
        changes = np.flatnonzero(np.diff(values)) + 1
        if not (first > 0 and changes.size):
            return
        period, factor = int(t[changes[0]]), float(ratios[changes[0]])
        factor = next((base for base in self._operands("**", 0) if abs(base - factor) < 1e-14), rounded(factor, 15))
        if period == 1:
            yield blank._replace(shape="exponential", steps=1, number=factor), first * factor**t
        elif changes.size > 1:
            yield blank._replace(shape="stairs", steps=period, number=factor), first * factor ** np.floor(t / period)
        if changes.size <= 100 and (np.diff(t)[changes - 1] == 1).all():
            marks = tuple(map(int, t[changes]))
            drops = first * factor ** np.searchsorted(marks, t, side="right")
            yield blank._replace(shape="drops", number=factor, marks=marks), drops
        timescale = np.round(t[t.size // 2] / (ratios[t.size // 2] ** -2 - 1))
        if 1 <= timescale < ENDLESS:
            yield blank._replace(shape="inverse_sqrt", steps=int(timescale)), first / np.sqrt(1 + t / timescale)
        if (again := np.flatnonzero(np.abs(values[1:] - first) <= self.slack / 1e4) + 1).size:
            restart = next((int(t[index]) for index in again if values[index - 1] != first), 0)
            growth = next((float(node.args[3]) for node in self._nodes if isinstance(node, Restart)), 1.0)
            if restart and growth.is_integer():
                starts = restart * np.cumsum([0, *growth ** np.arange(42)])
                cycle = np.searchsorted(starts, t, side="right") - 1
                x = t % restart / restart if growth == 1 else (t - starts[cycle]) / (restart * growth**cycle)
                yield moving("restarts", restart, _cosine(x), growth)

    def _operands(self, operator: str, side: int) -> list[float]:
        found: list[Expr] = [node.args[side] for node in self._nodes if isinstance(node, Op) and node.name == operator]
        return [float(each) for each in found if each.value is not None and abs(each.value) < FOREVER]

    def _tidy(self, value: float) -> float:
        """The parameter that `value` stands for, or else `value` without float noise."""
        given = (node.value for node in self._nodes if isinstance(node, Const) and isinstance(node.value, float))
        return next((each for each in given if abs(each - value) <= self.slack / 100), rounded(value, 12) + 0.0)


def peak(pieces: Collection[Piece]) -> float:
    """The rate to make a torch optimizer with, since its schedulers take shares of that."""
    if not (highest := max(max(piece.first, piece.last) for piece in pieces)) > 0:
        raise NoBuiltIn("The rate never rises above 0.")
    return highest

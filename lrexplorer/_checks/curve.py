"""One curve on one run, as the checks see it: its values, and what its phases say that it should do."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lrexplorer._core.parameters import parts
from lrexplorer._core.run import Run
from lrexplorer._core.schedule import Schedule, expr_of
from lrexplorer._edit.facts import is_free_form
from lrexplorer._expr.evaluate import Flags, Floats, evaluate
from lrexplorer._expr.sampling import Summit, outline, summit
from lrexplorer._expr.timeline import landmarks, spans
from lrexplorer._expr.tree import FOREVER, WARMING

Quantity: TypeAlias = Literal["lr", "group", "momentum", "weight_decay", "free"]

_VISIBLE = 0.005  # of the peak: a smaller jump or climb is no finding
_KEPT_BITS = 36
_PROBES = 1_000  # steps that a search tries at once, which costs about as much as one


class Fault(NamedTuple):
    """A finding, but for the name of its curve."""

    kind: str
    step: int
    message: str


class CheckedCurve:
    def __init__(self, schedule: Schedule, run: Run, quantity: Quantity, cool_down: float) -> None:
        self.cool_down = cool_down  # the share of the run that its config sets aside to rest on the floor
        self.schedule, self.run, self.quantity = schedule, run, quantity
        self.expr, self.total = expr_of(schedule), run.total_steps
        self.is_rate = quantity in ("lr", "group")

        self.parts = [part for _, part in parts(schedule)]
        self._is_free_form = is_free_form(schedule)

        self.steps, values = outline(self.expr, 0, self.total - 1)
        self.values = self._levelled(values)
        self.peak, self.final = float(np.abs(self.values).max()), float(self.values[-1])
        self.visible = _VISIBLE * self.peak

        self.spans = spans(self.expr)
        self.reached = [span for span in self.spans if span.start < self.total]
        self.planned = [span for span in self.spans if span.phase.role != "after"] or self.spans

        # Where no phase tells a rate's warm-up or its decay, they are read off its shape.
        roles = {span.phase.role for span in self.spans}
        free_form = self.is_rate and self._is_free_form
        self.has_unmarked_warmup = free_form and roles.isdisjoint(WARMING)
        self.has_unmarked_decay = free_form and "decay" not in roles

    def at(self, step: float) -> float:
        """Before step 0, as at it."""
        return float(self._levelled(evaluate(self.expr, max(step, 0))))

    def _levelled(self, values: Floats) -> Floats:
        """A line between two equal points wavers in its last bits, which would hide that it is flat."""
        if not self._is_free_form:
            return values
        mantissas, exponents = np.frexp(values)
        levelled: Floats = np.ldexp(np.round(mantissas * 2.0**_KEPT_BITS), exponents - _KEPT_BITS)
        return levelled

    def first(self, index: int, holds: Callable[[Floats], Flags]) -> int:
        """The first step at which `holds`, given that sample `index` is the first sample to."""
        low = int(self.steps[index - 1]) + 1 if index else 0
        high = int(self.steps[index])
        while low < high:
            probes = np.arange(low, high, math.ceil((high - low) / _PROBES))
            hits = probes[holds(self._levelled(evaluate(self.expr, probes)))]
            if hits.size:
                high = int(hits[0])
            misses = probes[probes < high]
            if misses.size:
                low = int(misses[-1]) + 1
        return high

    def first_where(self, holds: Callable[[Floats], Flags], sampled: Flags) -> int | None:
        """The first step at which `holds`, given for which samples it does."""
        return self.first(int(sampled.argmax()), holds) if sampled.any() else None

    @cached_property
    def summit(self) -> Summit:
        return summit(self.expr, self.total)

    @cached_property
    def changes(self) -> list[int]:
        """The samples that differ from the one before, by their index."""
        indices: list[int] = (1 + np.flatnonzero(np.diff(self.values))).tolist()
        return indices

    @cached_property
    def flat_from(self) -> int:
        """The step from which it keeps its final value."""
        return self.first(self.changes[-1], lambda value: value == self.final) if self.changes else 0

    @cached_property
    def later_marks(self) -> list[int]:
        """The steps from the run's end on at which it may jump or turn, in order."""
        marks = np.unique(landmarks(self.expr))
        return [int(mark) for mark in marks[(marks >= self.total) & (marks < FOREVER)]]

    def drops_at(self, step: int) -> bool:
        """Whether it steps down there, rather than slides."""
        earlier, before, after = evaluate(self.expr, [max(step - 2, 0), max(step - 1, 0), step])
        return bool(before - after > max(0.01 * before, 3 * abs(earlier - before)))

    def epochs_hint(self, length: int) -> str:
        """A sentence to append, if a length in steps is about the run's number of epochs."""
        steps_per_epoch = self.run.steps_per_epoch or 1
        if steps_per_epoch < 5 or not 0.8 <= length * steps_per_epoch / self.total <= 1.05:
            return ""
        return f" Or were {length:,} epochs meant? Then step the scheduler once an epoch."

    def is_frozen_later(self) -> bool:
        """Whether it is a group that is switched off on purpose."""
        if self.quantity != "group" or self.final != 0:
            return False
        return self.drops_at(self.flat_from) and self.at(self.flat_from - 1) > self.visible

"""Findings: ways in which a schedule does not fit its run."""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from .._formula.evaluate import evaluate
from .._formula.expr import FOREVER, STEP, Expr, Named, rewrite
from .._formula.numbers import brief
from .._formula.sampling import outline
from .._formula.timeline import Span, spans
from .._model.compose import HELD
from .._model.plan import Plan, as_plan, resolved_curves, resolved_groups
from .._model.run import Run
from .._model.schedule import Schedule, expr_of

KINDS = ("rebound", "ends_early", "unfinished", "jump", "falling_warmup", "invalid")

_WELL_BEFORE = 0.9  # of the run, of the decay, or of the way down
_VISIBLE = 0.005  # of the peak: a smaller jump or climb is no finding
_WARMING = ("warmup", "warmdown")

_Found: TypeAlias = tuple[int, str] | None  # a step and a message


@dataclass(frozen=True)
class Finding:
    """`message` says what happens at `step` of `curve`, and how to fix it."""

    kind: str
    step: int
    message: str
    curve: str = "lr"


def check(schedule: Schedule | Plan, run: Run | None = None) -> list[Finding]:
    """What is wrong with a schedule or a plan on its run, by step. A healthy one has no finding."""
    plan = as_plan(schedule, run)
    own = {name: group for name, group in resolved_groups(plan).items() if isinstance(group, Schedule)}
    # The momentum that a policy brings along would only repeat the findings of its rate.
    curves = [*((name, resolved_curves(plan)[name]) for name in plan.curves), *own.items()]
    findings = [
        Finding(kind, step, f"{name}: {message}" if len(curves) > 1 else message, name)
        for name, curve in curves
        for kind, step, message in _Inspection(expr_of(curve), plan.run.total_steps).findings()
        if kind != "falling_warmup" or name == "lr" or name in own
    ]
    return sorted(findings, key=lambda finding: finding.step)


class _Inspection:
    """One curve on one run. Each check is a method that gives what it found, if anything."""

    def __init__(self, expr: Expr, total: int) -> None:
        self.expr, self.total = expr, total
        self.spans = spans(expr)
        self.reached = [span for span in self.spans if span.start < total]
        self.planned = [span for span in self.spans if span.phase.role != "after"] or self.spans
        self.steps, self.values = outline(expr, 0, total - 1)
        self.peak = float(np.abs(self.values).max())
        self.visible = _VISIBLE * self.peak

    def findings(self) -> Iterator[tuple[str, int, str]]:
        unfinished = self.unfinished_warmup() or self.unfinished_decay()
        found = [
            ("invalid", self.failing()),
            ("invalid", self.negative()),
            *(("falling_warmup", self.falling_warmup(span)) for span in self.reached),
            *(("jump", found) for found in self.jumps()),
            *(("rebound", self.rebound(*pair)) for pair in pairwise(self.reached)),
            ("unfinished", unfinished),
            ("ends_early", None if unfinished else self.ends_early()),
        ]
        return ((kind, *finding) for kind, finding in found if finding)

    def first(self, index: int, holds: Callable[[float], bool]) -> int:
        """The first step at which `holds`, given that sample `index` is the first sample to."""
        low = int(self.steps[index - 1]) + 1 if index else 0
        steps = range(low, int(self.steps[index]))
        return low + bisect.bisect_left(steps, True, key=lambda step: holds(float(evaluate(self.expr, step))))

    def failing(self) -> _Found:
        span = next((span for span in self.reached if span.phase.fails), None)
        return span and (span.start, f"From step {span.start:,} of {self.total:,}, {span.phase.fails}.")

    def negative(self) -> _Found:
        noise = -1e-9 * self.visible
        if not (below := self.values < noise).any():
            return None
        step = self.first(int(below.argmax()), lambda value: value < noise)
        return step, f"The value is negative from step {step:,}. End the decay at 0 or above, or clamp it."

    def falling_warmup(self, span: Span) -> _Found:
        if span.phase.role != "warmup":
            return None
        first, last = evaluate(span.formula, [span.start, max(span.end - 1, span.start + 1)])
        if not first - last > self.visible:
            return None
        return span.start, (
            f"The warm-up falls from {brief(first)} to {brief(last)}, from step {span.start:,}. "
            "Start it below the peak, or raise the peak."
        )

    def jumps(self) -> Iterator[_Found]:
        """A held curve moves in stairs on purpose, so it must also jump when it is not held."""
        unheld = rewrite(self.expr, lambda node: STEP if isinstance(node, Named) and node.name == HELD else None)
        seams = pairwise(self.reached if unheld is self.expr else spans(unheld, 0, self.total))
        real = [span.start for before, span in seams if self.jump(before, span)]
        for before, span in pairwise(self.reached):
            if any(before.start < step <= span.start for step in real):
                yield self.jump(before, span)

    def jump(self, before: Span, span: Span) -> _Found:
        if not before.phase.seam or span.phase.role == "after":
            return None
        step = span.start
        last, heading = evaluate(before.formula, [step - 1, step])
        earlier, first, second = evaluate(span.formula, [step - 1, step, step + 1])
        # Conventions differ by a step on which phase owns the meeting point.
        gap = np.nanmin(np.abs([first - heading, first - last, earlier - last]))
        lone_step = step - before.start == 1 and before.phase.role == "warmup" and first > last
        if lone_step or not gap > max(self.visible, 1.5 * abs(second - first)):
            return None
        where, fix = "continued run joins", "Keep the old curve, and continue it with a phase that starts at 'previous'"
        if before.phase.role in _WARMING:
            where, fix = (
                "warm-up ends",
                "End the warm-up on the value that comes next, or start the decay's clock after it",
            )
        return step, (
            f"At step {step:,}, where the {where}, the value jumps to {brief(first)}; "
            f"it was heading for {brief(heading)}. {fix}."
        )

    def rebound(self, before: Span, span: Span) -> _Found:
        if span.phase.role != "after" or before.phase.role != "decay":
            return None
        start, last = evaluate(self.expr, [before.start, span.start - 1])
        inside = self.values[(self.steps >= span.start - 1) & (self.steps < span.end)]
        falling = inside if last <= start else -inside
        back = falling - np.minimum.accumulate(falling)
        if back.max(initial=0) <= self.visible / 5:
            return None
        return span.start, (
            f"Past its planned end at step {span.start:,}, the curve {'climbs' if last <= start else 'falls'} "
            f"again, to {brief(inside[back.argmax()])}. Make it as long as the run ({self.total:,} steps), "
            "or hold its last value."
        )

    def unfinished_warmup(self) -> _Found:
        current = self.reached[-1]
        if current.phase.role not in _WARMING or current.end <= self.total + 1:
            return None
        return self.total - 1, (
            f"The run ends after {self.total:,} steps, but the warm-up takes until step {current.end:,}. "
            "Shorten the warm-up, or check that it counts optimizer updates."
        )

    def unfinished_decay(self) -> _Found:
        ends = [span.end for span in self.planned if span.phase.role == "decay" and span.end < FOREVER]
        if not ends or ends[-1] <= self.total + 1:
            return None
        # A short cool-down can be missed whole by a run that is nearly long enough.
        now, final = evaluate(self.expr, [self.total, ends[-1] - 1])
        if self.total >= _WELL_BEFORE * ends[-1] and abs(now - final) <= (1 - _WELL_BEFORE) * self.peak:
            return None
        return self.total - 1, (
            f"The run ends after {self.total:,} steps, at {brief(self.values[-1])}, but the decay takes until step "
            f"{ends[-1]:,}. Shorten the schedule to the run, or check that it counts optimizer updates."
        )

    def ends_early(self) -> _Found:
        decay, final, late = self.planned[-1], self.values[-1], _WELL_BEFORE * self.total
        moving = np.flatnonzero(self.values != final)
        if decay.phase.role != "decay" or not moving.size or self.steps[moving[-1]] >= late:
            return None
        flat = self.first(int(moving[-1]) + 1, lambda value: value == final)
        # A curve that moves once an epoch is flat in its last one, however few they are.
        changes = [decay.start, *self.steps[1:][np.diff(self.values) != 0]]
        tread = changes[-1] - changes[-2] if decay.end >= self.total else 0
        if flat <= decay.start or flat + max(tread, 1) >= late:
            return None
        return flat, (
            f"The decay is over at step {flat:,} of {self.total:,}, and the rest runs at {brief(final)}. "
            "Make the decay as long as the run, and step the scheduler once per optimizer update."
        )

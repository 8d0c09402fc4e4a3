"""The policies worth trying on a log, each with first guesses read off its rows."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from ..._files.logs import Log
from .fitting import Fit, Params, StepDecay
from .rows import Rows

Start: TypeAlias = tuple[Fit, list[Params]]

_MOST_DROPS = 200


def tiers(log: Log, rows: Rows) -> Iterator[list[Start]]:
    """The simplest policies first."""
    steps, lr, _ = rows
    last, peak = float(steps[-1]), float(lr.max())
    top = int(lr[: 1 + np.append(np.diff(lr) < 0, True).argmax()].argmax())  # the first summit
    base: Params = {"offset": 0.0, "peak": peak, "warmup_steps": float(steps[top]) if top else 0.0}
    bases = [base]
    if top:  # the warm-up ends on either side of it
        bases = [base | {"warmup_steps": float(steps[row : row + 2].mean()) + 0.1} for row in (top - 1, top)]
    yield [(Fit("constant", rows), bases)]

    floor = top + int(lr[top:].argmin())
    ends = [(total, 0.0) for total in {steps[floor] + 1, 1.5 * last, 3 * last, 10 * last, log.total_steps or last}]
    ends += [(steps[floor] + 1, lr[floor])]
    decays = [each | {"total_steps": float(total), "final": float(final)} for each in bases for total, final in ends]
    slowing = [each | {"timescale": scale + 1} for each in bases for scale in (base["warmup_steps"], last / 10)]
    yield [
        (Fit("warmup_linear", rows), decays),
        (Fit("warmup_cosine", rows), decays),
        (Fit("inverse_sqrt", rows), slowing),
        *_step_decay(log, rows, bases),
    ]

    # A root has no slope to follow where it touches 0, so the row that may lie there is left out.
    powers = [each | {"power": power} for each in decays for power in (0.6, 2.0, 4.0)]
    tier = [(Fit("warmup_polynomial", rows.without(floor)), powers), (Fit("warmup_exponential", rows), decays)]
    plateau = np.flatnonzero(lr == peak)
    for shape in ("linear", "cosine", "1-sqrt") if plateau.size > 1 else ():
        start = float(steps[plateau[-1] :][:2].mean())
        cooling = [each | {"decay_steps": each["total_steps"] - start, "shape": shape} for each in decays]
        tier.append((Fit("wsd", rows.without(plateau[-1]) if shape == "1-sqrt" else rows), cooling))
    if top:
        tier.append((Fit("one_cycle", rows), [each | {"start": float(lr[0])} for each in decays]))
    yield [*tier, *_restarts(rows, top, base)]


def _step_decay(log: Log, rows: Rows, bases: list[Params]) -> Iterator[Start]:
    top = int(log.lr.argmax())
    falls = top + np.flatnonzero(np.diff(log.lr[top:]))
    if 0 < falls.size <= min((log.lr.size - top) / 2, _MOST_DROPS):
        gamma = float(log.lr[-1] / log.lr[top]) ** (1 / falls.size)
        drops = np.searchsorted(log.steps[falls], rows.steps)
        fit = StepDecay("constant", rows, drops, log.steps[np.array([falls, falls + 1]).T], rows.steps)
        yield fit, [each | {"gamma": gamma} for each in bases]


def _restarts(rows: Rows, top: int, base: Params) -> Iterator[Start]:
    steps, lr, _ = rows
    jumps = top + np.flatnonzero(np.diff(lr[top:]) > 0)
    if 0 < jumps.size < lr.size / 3:
        reach = float(steps[jumps[-1] :][:2].mean()) - base["warmup_steps"]
        base = base | {"gamma": float(lr[jumps[-1] + 1] / lr[top]) ** (1 / jumps.size), "final": float(lr[top:].min())}
        cycles = [
            base | {"period": reach / sum(growth**each for each in range(jumps.size)), "growth": growth}
            for growth in (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 4.0)
        ]
        # A restart on the wrong side of a row leaves a gap that no small move closes.
        yield Fit("cosine_restarts", rows.without([jumps, jumps + 1])), cycles

"""Where a run leaves its plan, and the likely cause.

`watch` words its causes alike, so each of those sentences lacks its subject: "The log", or "The optimizer".
"""

import numpy as np

from lrexplorer._expr.evaluate import Flags, Floats
from lrexplorer._expr.numbers import brief

from ..rows import Rows, count_leading, most_skips
from .overlay import Alignment, Judgement, Overlay

# A scheduler runs too fast or too slow by a count of processes, or of accumulated batches.
USUAL_FACTORS = np.union1d(np.arange(2, 65), np.outer([3, 4, 5], 2 ** np.arange(4, 10)))
_ENOUGH_ROWS = 3  # to show that a log is back on its plan; rows at 0 do not count, as any schedule may end there

RESUMED_ANEW = "resumed without the scheduler's state?"
RESUMED_LONGER = "resumed with another total?"
OTHER_SETTINGS = "another warm-up, total or decay?"
NEVER_STEPPED = "stays at the plan's first rate: is scheduler.step() ever called?"
STANDS_STILL = "keeps its rate where the plan moves: is the scheduler never stepped, or stepped per epoch?"


def too_fast(factor: int) -> str:
    return f"runs {factor:,}× too fast: is the scheduler stepped once per process?"


def too_slow(factor: int) -> str:
    return f"runs {factor:,}× too slow: were the lengths counted in batches, with gradient accumulation?"


def per_step(steps_per_epoch: int) -> str:
    return f"is stepped per step, not per epoch: it runs {steps_per_epoch:,}× too fast."


def per_epoch(steps_per_epoch: int) -> str:
    return f"is stepped per epoch, not per step: it takes one step of the plan every {steps_per_epoch:,} steps."


def held(steps_per_epoch: int) -> str:
    return f"is stepped per epoch, not per step: its rate moves only every {steps_per_epoch:,} steps."


def scaled(factor: float) -> str:
    cause = "is the rate overridden or scaled, or is this another parameter group?"
    return f"has the plan's shape at {factor:.4g}× its rate: {cause}"


def at_another_scale(overlay: Overlay) -> Judgement | None:
    """A log that has the plan's shape at another height."""

    def fitted(rows: Rows, planned: Floats) -> tuple[float, Floats]:
        factor = rows.lr.sum() / planned.sum()
        return factor, np.abs(factor * planned - rows.lr)

    gaps = {alignment: fitted(overlay.sample, planned)[1] for alignment, planned in overlay.on_sample.items()}
    best = min(gaps, key=lambda alignment: gaps[alignment].max())
    # The factor of all rows may fit better than the sample's, so the sample only rules out gaps twice as large.
    if not overlay.is_near(overlay.sample, gaps[best] / 2):
        return None
    factor, every_gap = fitted(overlay.every, overlay.on_every_row(best))
    if factor > 0 and abs(factor - 1) > 1e-3 and overlay.is_near(overlay.every, every_gap):
        return Judgement("scaled", f"The log {scaled(factor)}", best)
    return None


def departing(overlay: Overlay, behind: Floats) -> Judgement | None:
    """A log that follows the plan at first."""
    followed = {alignment: overlay.rows_that_follow(alignment) for alignment in overlay.ranked}
    # Where the plan jumps, an alignment that is a step off follows for one more row, which proves nothing.
    alignment, since = next(each for each in followed if followed[each] >= max(followed.values()) - 1), 0
    # Skipped updates are assumed only if they explain far more rows, since chance lets them explain a few.
    # The rows that they explain must also pass for a match if the log ended there.
    plausible = np.flatnonzero(behind <= most_skips(overlay.every.steps[: behind.size]))
    if plausible.size and plausible[-1] > 2 * followed[alignment] + 1:
        since = int(plausible[-1]) + 1
        alignment = Alignment("skipped", ", but for skipped updates", shift=-float(behind[since - 1]))
    planned = overlay.on_every_row(alignment)
    agrees = overlay.every_row_agrees(alignment)
    agrees[:since] = True
    row, lr = count_leading(agrees), overlay.every.lr
    if row == agrees.size or np.count_nonzero(lr[:row]) < 2:
        return None
    back = agrees.size - count_leading(agrees[::-1])
    if np.count_nonzero(lr[back:]) >= _ENOUGH_ROWS:
        return _stray_rows(overlay, agrees, planned)._replace(alignment=alignment)
    sentence = (
        f"The log departs at {overlay.place(row)}: {_cause(overlay, alignment, row, planned[row])} "
        f"It matches up to {overlay.place(row - 1)}{alignment.phrase if since else ''}. "
        f"{_largest_gap(overlay, agrees, planned)}"
    )
    return Judgement("departs", sentence, alignment)


def _stray_rows(overlay: Overlay, agrees: Flags, planned: Floats) -> Judgement:
    """A log that follows the plan but for some rows."""
    wrong = np.flatnonzero(~agrees)
    extent = "for that row alone"
    if wrong.size > 1:
        extent = f"for {wrong.size:,} rows, the last at {overlay.place(wrong[-1])}"
    sentence = f"The log departs at {overlay.place(wrong[0])}, {extent}. {_largest_gap(overlay, agrees, planned)}"
    return Judgement("departs", f"{sentence} Does anything else set the rate there, or is a phase missing?")


def differing(overlay: Overlay) -> Judgement:
    alignment = overlay.best
    if overlay.log.unit == "step":  # with nothing to go by, assume no offset
        alignment = next(iter(overlay.on_sample))
    planned = overlay.on_every_row(alignment)
    gaps = _gaps(overlay, planned)
    worst = int(gaps.argmax())
    contrast = overlay.contrast(worst, planned[worst])
    return Judgement("differs", f"The log does not match: {contrast}, a gap of {brief(gaps[worst])}.")


def _gaps(overlay: Overlay, planned: Floats) -> Floats:
    gaps: Floats = np.abs(planned - overlay.every.lr)
    gaps[np.isnan(gaps)] = np.inf
    return gaps


def _largest_gap(overlay: Overlay, agrees: Flags, planned: Floats) -> str:
    gaps = _gaps(overlay, planned)
    gaps[agrees] = 0
    worst = int(gaps.argmax())
    return f"It is off by up to {brief(gaps[worst])}: {overlay.contrast(worst, planned[worst])}."


def _cause(overlay: Overlay, alignment: Alignment, row: int, planned: float) -> str:
    """The likely reason why `row` is the first to leave the plan."""
    steps, lr, tolerance = overlay.every
    at_the_peak = lr[row - 1] >= 0.99 * lr[:row].max()
    if at_the_peak and abs(lr[row] - planned) < 0.1 * overlay.peak:
        return OTHER_SETTINGS
    since_last_row = min((steps[row] - steps[row - 1]) * alignment.stride, 1_000)
    opening_rates = overlay.rates(np.arange(since_last_row + 2))
    starts_over = (np.abs(opening_rates - lr[row]) <= tolerance[row]).any() and lr[row] != lr[row - 1]
    return RESUMED_ANEW if starts_over else RESUMED_LONGER

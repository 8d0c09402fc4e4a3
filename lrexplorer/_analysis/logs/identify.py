"""The schedule that a log ran, from the log alone."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._errors import ScheduleError
from ..._files.logs import Log, read_log
from ..._model.schedule import Schedule, expr_of
from .fitting import LENGTHS, Fit, Params, StepDecay
from .rounding import Rounding, digits
from .rows import lags, most_skips, rates_of, sample
from .starts import tiers

_CLOSE = 0.02  # of the peak: the largest gap of a match that is not exact
_EXACT = 2  # of a row's tolerance: least squares leaves more than rounding does
_MOST_POINTS = 1_000


@dataclass(frozen=True)
class Match:
    """Step N of the log holds `schedule(N - offset)`, give or take `error` times the log's peak."""

    schedule: Schedule
    offset: int
    error: float
    notes: tuple[str, ...] = ()  # what the log cannot determine, and where it is no exact fit
    fits: bool = True


class _Guess(NamedTuple):
    fit: Fit
    params: Params


def identify(log: Log | str | os.PathLike[str]) -> list[Match]:
    """The schedules that fit a log, the simplest first. If none does, its points, with `fits` false."""
    log = log if isinstance(log, Log) else read_log(log)
    with np.errstate(all="ignore"):
        matches = _Search(log).matches() if log.lr.any() else []
    notes = ("The log counts epochs, so each step of this schedule is an epoch.",) * (log.unit == "epoch")
    return [replace(each, notes=each.notes + notes) for each in matches or [_points(log)]]


class _Search:
    def __init__(self, log: Log) -> None:
        self.log, self.rows, self.peak = log, sample(log)[0], float(log.lr.max())
        self.total = log.total_steps if log.unit == "step" else None

    def matches(self) -> list[Match]:
        near: list[_Guess] = []
        for tier in tiers(self.log, self.rows):
            # The offset and the final rate are usually 0; the other parameters need a row each.
            tier = [(fit, starts) for fit, starts in tier if len(starts[0]) - 2 <= fit.rows.lr.size]
            guesses = [guess for fit, starts in tier if (guess := self.fitted(fit, starts))]
            closest = sorted(guesses, key=self.gap)[:2] if self.log.unit == "step" else []
            if found := self.ranked(guesses, exact=True) or self.ranked(map(self.steadied, closest), exact=True):
                return found
            near += guesses
        near = [self.loosened(each) for each in near]
        enough = min(_CLOSE, 1e-4 + 2 * min(map(self.gap, near), default=0))
        close = [each for each in near if self.gap(each) <= enough][:2]
        return [each for each in self.ranked(close, exact=False) if each.error <= _CLOSE]

    def gap(self, guess: _Guess) -> float:
        return float(np.abs(guess.fit.rates(guess.params) - guess.fit.rows.lr).max()) / self.peak

    def fitted(self, fit: Fit, starts: list[Params]) -> _Guess | None:
        """The best of a few descents, if it comes near. Rounding weighs rows unevenly, so that comes last."""
        even, guesses = fit.evenly(1e-10 * self.peak), []
        starts = sorted(starts, key=even.cost)
        for start in starts[:2] + [each for each in starts[2:] if each.get("final", 1)][:1]:
            for pinned in ("offset", "final"), ("offset",), ():
                start = even.solve(start, pinned)
                if self.gap(_Guess(fit, start)) <= 3 * _CLOSE + (fit.rows.tolerance / self.peak).max():
                    guesses.append(_Guess(fit, fit.solve(start, pinned)))
                    if _is_exact(guesses[-1]):
                        return guesses[-1]
                    guesses[-1] = _Guess(fit, start)
        return min(guesses, key=self.gap, default=None)

    def steadied(self, guess: _Guess) -> _Guess:
        fit, params = guess
        for _ in range(3):
            fit = fit.evenly(1e-10 * self.peak).without_skips(params)
            params = fit.solve(params)
        behind = guess.fit.rows.steps - fit.rows.steps
        if np.ptp(behind) > most_skips(self.rows.steps[-1]):
            return guess
        fit = replace(fit, rows=guess.fit.rows._replace(steps=fit.rows.steps))
        return _Guess(fit, fit.solve(params))

    def loosened(self, guess: _Guess) -> _Guess:
        """The nearest that whole lengths come, with a tolerance to suit."""
        even, params, pinned = guess.fit.evenly(1e-10 * self.peak), guess.params, []
        for name in filter(params.__contains__, LENGTHS):
            pinned.append(name)
            params = even.solve(params | {name: round(params[name])}, pinned, rounds=3)
        return _Guess(even.evenly((self.gap(_Guess(even, params)) + 1e-9) * self.peak / 2), params)

    def ranked(self, guesses: Iterable[_Guess], *, exact: bool) -> list[Match]:
        """The roundest form of each guess, the one with the fewest digits first."""
        best = []
        for guess in filter(_is_exact, guesses) if exact else guesses:
            forms = Rounding(*guess, self.total, exact=exact).results()
            found = filter(None, (self.match(_Guess(guess.fit, each), exact) for each in forms))
            best += sorted(found, key=self.digits)[:1]
        return sorted(best, key=self.digits)

    def digits(self, match: Match) -> float:
        params = match.schedule.params
        typed = [each for each in params.values() if isinstance(each, int | float) and each != self.total]
        oddness = 9 if match.offset > self.rows.steps[0] else min(abs(match.offset), 3) / 2
        return sum(map(digits, [*typed, *params.get("milestones", ())])) + oddness

    def match(self, guess: _Guess, exact: bool) -> Match | None:
        try:
            schedule, offset = guess.fit.schedule(guess.params), guess.params["offset"]
        except ScheduleError:
            return None
        notes, error = list(self.doubts(guess)), _error(self.log, schedule, offset)
        rates, loose = rates_of(expr_of(schedule)), self.rows._replace(tolerance=_EXACT * self.rows.tolerance)
        if (np.abs(rates(loose.steps - offset) - loose.lr) <= loose.tolerance).all():
            if error > 1e-6 + loose.tolerance.max() / self.peak:
                notes.insert(0, f"A few rows differ, by up to {error:.2%} of the peak.")
        elif not exact:
            notes.insert(0, f"This is close, but not what ran: it is off by up to {100 * error:.2g}% of the peak.")
        else:
            if len(behind := lags(rates, loose)) < loose.steps.size:
                return None
            offset = sorted(behind)[len(behind) // 2]
            error = _error(self.log, schedule, offset)
            notes.insert(0, f"The offset grows from {behind[0]} to {behind[-1]}, as it does when updates are skipped.")
        return Match(schedule, offset, error, tuple(notes))

    def doubts(self, guess: _Guess) -> Iterator[str]:
        fit, params = guess
        first, last = (self.rows.steps[[0, -1]] - params["offset"]).tolist()
        total = params.get("total_steps")
        known = ["offset", "total_steps"] if total and total == self.total else ["offset"]
        unfinished = total and last + np.diff(self.rows.steps).max(initial=1) < total
        known += [name for name in ("start", "warmup_steps", *["final"] * (not unfinished)) if params.get(name) == 0]
        vague = [
            name
            for name, doubt in (fit.doubts(params, known) if fit.free(params, known) else {}).items()
            if doubt > max(0.5 * (name in LENGTHS), 0.005 * (params[name] or params["peak"]))
        ]
        if vague:
            yield f"The log does not determine {', '.join(vague)}: other values fit too, and these are the roundest."
        if first > max(params["warmup_steps"], 1):
            yield f"The log starts at {self.log.unit} {self.log.steps[0]:,}, so a shorter warm-up does not show."
        if isinstance(fit, StepDecay) and np.diff(fit.around).max() > 1:
            yield "Each milestone is the roundest step between the rows on either side of its drop."
        if total is None:
            yield "The log does not tell how long the run was planned to be, or what comes after its last row."
        elif unfinished:
            yield f"The log stops at {last / total:.0%} of this schedule: the rest is extrapolated."


def _is_exact(guess: _Guess) -> bool:
    return bool(np.abs(guess.fit.residuals(guess.params)).max() <= _EXACT)


def _error(log: Log, schedule: Schedule, offset: int) -> float:
    return float(
        np.abs(rates_of(expr_of(schedule))(np.subtract(log.steps, offset, dtype=float)) - log.lr).max()
        / (log.lr.max() or 1)
    )


def _points(log: Log) -> Match:
    """The log itself, without the rows inside a flat stretch."""
    moves = np.diff(log.lr, prepend=np.nan, append=np.nan) != 0
    kept = np.flatnonzero(moves[:-1] | moves[1:])
    if kept.size > _MOST_POINTS:
        kept = np.searchsorted(log.steps, sample(log)[0].steps)
    schedule = Schedule("points", {"steps": log.steps[kept], "values": log.lr[kept]})
    note = "No policy fits this log, so these are its own points."
    if 0 < np.count_nonzero(np.diff(log.lr)) < min(log.lr.size / 4, 20) and log.lr[-1] < log.lr.max():
        note += " Its drops may follow a metric, as those of ReduceLROnPlateau do."
    return Match(schedule, 0, _error(log, schedule, 0), (note,), fits=False)

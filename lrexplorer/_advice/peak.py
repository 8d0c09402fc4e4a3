"""`lrx.advise`: from a user's own runs to the peak for a plan."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from lrexplorer._checks.beginnings import is_range_test
from lrexplorer._core.parameters import parts
from lrexplorer._core.plan import Function, Plan, as_plan
from lrexplorer._core.run import Run
from lrexplorer._core.schedule import Schedule
from lrexplorer._edit.bound import LENGTH_EXPONENT, terms, transfer
from lrexplorer._edit.facts import length_in_words
from lrexplorer._errors import ScheduleError, invalid
from lrexplorer._expr.numbers import brief, rounded
from lrexplorer._logs.formats import as_log, distinctly_named
from lrexplorer._logs.log import Log

from .grouping import are_comparable, are_equally_long, grouped, have_one_shape
from .range_test import RangeTest, range_test_of
from .sweep import Band, Sweep, peaks_tried, sweep_of
from .trials import FEWEST_PEAKS, Trial, of_logs, of_pair

MAX_RUNS = 200
_PUBLISHED_EXPONENTS = (0.0, 0.5)  # of the length, from the least to the most that others have measured
_PLAUSIBLE_EXPONENTS = (-0.5, 1.0)  # a steeper one, from two sweeps, is put down to their noise
_ANOTHER_LENGTH = 1.5  # times as long: closer lengths show no exponent
_DIGITS = 3


@dataclass(frozen=True)
class Advice:
    """What `lrx.advise` says.

    Attributes:
        peak: The peak for the plan. If `bracketed` is false, it is the next one to try, on the runs' own schedule.
        low: The lowest peak that the runs cannot tell from it.
        high: The highest.
        bracketed: Whether the runs reach past the best peak on both sides.
        message: The same in sentences, with what it rests on.

    >>> import lrexplorer as lrx
    >>> cosine = lrx.warmup_cosine(peak=1e-3, total_steps=1_000)
    >>> runs = [(cosine.replace(peak=peak), loss) for peak, loss in [(1e-3, 3.3), (2e-3, 3.2), (4e-3, 3.1)]]
    >>> advice = lrx.advise(runs, cosine)
    >>> advice.peak, advice.bracketed
    (0.008, False)
    """

    peak: float
    low: float
    high: float
    bracketed: bool
    message: str


class Study(NamedTuple):
    """What some runs show, for whatever plan: sweeps of the peak, or else a range test."""

    sweeps: Sequence[Sweep] = ()
    strays: Sequence[Trial] = ()  # runs that belong to no sweep
    range_test: RangeTest | None = None

    @property
    def logs(self) -> list[Log]:
        """The logs of its sweeps, or that of its range test."""
        logs = [trial.log for sweep in self.sweeps for trial in sweep.trials if trial.log]
        return [self.range_test.log] if self.range_test else logs


def advise(
    runs: Iterable[object] | Log | str | os.PathLike[str],
    plan: Plan | Schedule | Function | None = None,
    run: Run | None = None,
) -> Advice:
    """The peak for a plan, from your own runs of the same model, data and batch.

    Args:
        runs: Three or more that differ in their peak. Each is a log (a path, a folder or a `Log`), or a pair of a
            schedule and its final loss. Or one log of a range test.
        plan: A plan or a schedule, of which the shape and the length count: scale all of it to the advised peak, its
            floor included. Without one, the shape and the length of the runs count.
        run: The run, in place of the plan's own or the schedule's length.

    >>> import lrexplorer as lrx
    >>> cosine = lrx.warmup_cosine(peak=1e-3, total_steps=1_000)
    >>> runs = [(cosine.replace(peak=peak), loss) for peak, loss in [(1e-3, 3.3), (2e-3, 3.2), (4e-3, 3.3)]]
    >>> lrx.advise(runs, cosine).peak
    0.002
    """
    return advice_for(study_of(runs), None if plan is None else as_plan(plan, run))


def study_of(runs: object) -> Study:
    if isinstance(runs, Log | str | os.PathLike):
        runs = [runs]
    given: list[Any] = list(runs) if isinstance(runs, Iterable) else []
    if not 0 < len(given) <= MAX_RUNS:
        raise invalid("runs", runs, f"it must be 1 to {MAX_RUNS} logs, or pairs of a schedule and its final loss")
    pairs = [of_pair(number, each) for number, each in enumerate(given, 1) if _is_pair(each)]
    sources = [each for each in given if not _is_pair(each)]
    logs = distinctly_named([as_log(each) for each in sources], sources)
    if tests := [log for log in logs if is_range_test(log.lr)]:
        if len(given) > 1:
            raise ScheduleError(
                f"{tests[0].name} is a range test, and cannot be compared with other runs: give it alone."
            )
        return Study(range_test=range_test_of(tests[0]))
    groups = grouped([*pairs, *of_logs(logs)])
    sweeps = [sweep for group in groups if (sweep := sweep_of(group))]
    if not sweeps:
        raise ScheduleError(_why_no_sweep(groups))
    return Study(sweeps, [each for group in groups if all(group is not one.trials for one in sweeps) for each in group])


def _is_pair(run: object) -> TypeGuard[Sequence[object]]:
    return isinstance(run, list | tuple) and len(run) == 2 and not isinstance(run[0], dict)


def _why_no_sweep(groups: Sequence[Sequence[Trial]]) -> str:
    trials = [each for group in groups for each in group]
    if trials and all(each.outcome == "diverged" for each in trials):
        return f"Every run diverged: try a peak of {brief(min(each.peak for each in trials) / 10)} and below."
    largest = max(groups, key=lambda group: len(peaks_tried(group)), default=())
    if len(peaks_tried(largest)) >= FEWEST_PEAKS:  # and yet none is safe
        diverged = [each for each in largest if each.outcome == "diverged"]
        lowest = min(diverged, key=lambda each: each.peak)
        return (
            f"Even the lowest peak diverged, in {lowest.name}: try {brief(rounded(lowest.peak / 3, _DIGITS))} and "
            "below. If something else made that run fail, leave it out."
        )
    sentences = [
        f"A sweep needs {FEWEST_PEAKS} finished runs that differ only in their peak, and these have "
        f"{len(peaks_tried(largest))}. Try peaks about three times apart, each in a file or a folder of its own. "
        "Or give one range test, whose rate climbs by the same factor at each step."
    ]
    if len(groups) > 1:
        kinds = "; ".join(f"{_names(group)} ({_described(group[0])})" for group in groups[:6])
        sentences.append(f"These differ in their shape, length or batch: {kinds}.")
    return " ".join([*sentences, *_on_unsound_runs(trials)])


def advice_for(study: Study, plan: Plan | None) -> Advice:
    if study.range_test:
        return _of_range_test(study.range_test)
    target = None if plan is None else Trial("the plan", plan, terms(plan, "plan").peak, math.nan)
    sweep = min(study.sweeps, key=lambda each: _distance(each, target))
    band, sentences = sweep.band, [_on_the_sweep(sweep)]
    trials = [*(each for one in study.sweeps for each in one.trials), *study.strays]
    if not sweep.edge:
        if target:
            band, carrying = _carried(sweep, target, study.sweeps)
            sentences += carrying
        if (cap := _cap(sweep.best, trials)) < band.high:
            band = Band(min(band.peak, cap), min(band.low, cap / 2), cap)
            sentences.append(f"It stays at or below {brief(rounded(cap, _DIGITS))}, short of the peak that diverged.")
    sentences += [*_on_unsound_runs(trials), *_on_all_sweeps(study.sweeps)]
    if strays := [each for each in study.strays if each.outcome == "finished"]:
        sentences.append(f"Left out, as too few runs share their schedule: {_names(strays)}.")
    return _advice(band, not sweep.edge, sentences)


def _advice(band: Band, bracketed: bool, sentences: Sequence[str]) -> Advice:
    peak, low, high = (rounded(each, _DIGITS) for each in band)
    head = f"Use a peak of {brief(peak)}; the best may lie anywhere from {brief(low)} to {brief(high)}."
    if not bracketed:
        head = f"The best peak is not bracketed yet: try {brief(peak)} next, in a run like the others."
    return Advice(peak, low, high, bracketed, " ".join([head, *sentences]))


def _of_range_test(test: RangeTest) -> Advice:
    seen = f"In {test.log.name}, learning starts at {brief(rounded(test.learns_from, 2))}"
    seen += f" and the loss is lowest at {brief(rounded(test.lowest_at, 2))}."
    if test.breaks_at is None:
        ending = f"It has not broken down by {brief(test.rates[-1])}, so a test that climbs further may find more."
    else:
        ending = f"It breaks down at {brief(rounded(test.breaks_at, 2))}."
    rough = "A range test is a rough guide, whatever the plan: three short runs across the band would narrow it."
    return _advice(test.band, not test.is_still_falling, [seen, ending, rough])


def _distance(sweep: Sweep, target: Trial | None) -> tuple[float, ...]:
    """The plan's batch counts most, then being the plan itself, then bracketing, then its shape and its length."""
    best = sweep.best
    if target is None:
        return bool(sweep.edge), sweep.loss
    has_its_shape = have_one_shape(best, target)
    is_the_plan = has_its_shape and are_equally_long(best, target)
    in_length = abs(math.log(target.steps / best.steps))
    return not are_comparable(best, target), not is_the_plan, bool(sweep.edge), not has_its_shape, in_length


def _carried(sweep: Sweep, target: Trial, sweeps: Sequence[Sweep]) -> tuple[Band, list[str]]:
    """The sweep's band on the plan's shape and length, and what was done to it."""
    source, band, sentences = sweep.best, sweep.band, []
    same_length = transfer(source.plan, target.plan, length_exponent=0)
    if not have_one_shape(source, target):
        for_shape = same_length.peak / source.peak
        band = band.times(for_shape)
        sentences.append(
            f"The plan has another shape, so the peak is multiplied by {for_shape:.3g}: the convex bound's ratio."
        )
    if not are_equally_long(source, target):
        times, own = target.steps / source.steps, _own_exponent(sweeps, source)
        exponent, *bounds = own or (LENGTH_EXPONENT, *_PUBLISHED_EXPONENTS)
        least, most = sorted(times**-each for each in bounds)
        band = Band(band.peak * times**-exponent, band.low * least, band.high * most)
        sentences.append(
            f"The plan is {times:.3g} times as long, so the peak is multiplied by {times**-exponent:.2g}. It falls "
            f"with the length by an exponent of {exponent:.2g}, which {'your' if own else 'public'} sweeps show; "
            f"the band allows for {bounds[0]:.2g} to {bounds[1]:.2g}."
        )
    if (batch := target.plan.run.global_batch) and not source.plan.run.global_batch:
        sentences.append(f"The runs are taken to have the plan's batch of {batch:,}; another needs a sweep of its own.")
    return band, [*sentences, *same_length.cautions]


def _own_exponent(sweeps: Sequence[Sweep], source: Trial) -> tuple[float, float, float] | None:
    """How the best peak falls with the length among the sweeps of each shape, and the bounds that their bands allow."""
    left = [each for each in sweeps if not each.edge and are_comparable(each.best, source)]
    lengths, peaks, widths = [], [], []
    while left:
        alike = [each for each in left if have_one_shape(each.best, left[0].best)]
        left = [each for each in left if all(each is not other for other in alike)]
        steps, best, low, high = np.log([[each.best.steps, *each.band] for each in alike]).T
        if np.ptp(steps) >= math.log(_ANOTHER_LENGTH):
            lengths += (steps - steps.mean()).tolist()
            peaks += (best - best.mean()).tolist()
            widths += ((high - low) / 2).tolist()
    if not lengths:
        return None
    weights = np.array(lengths) / np.dot(lengths, lengths)  # of each peak in the slope of a least-squares line
    exponent, error = -np.dot(weights, peaks), np.linalg.norm(weights * widths)
    middle, least, most = np.clip([exponent, exponent - error, exponent + error], *_PLAUSIBLE_EXPONENTS).tolist()
    return middle, least, most


def _cap(best: Trial, trials: Sequence[Trial]) -> float:
    """Among runs like the best: midway between the lowest peak above it that diverged, and the highest that did not."""
    alike = [each for each in trials if are_comparable(each, best) and have_one_shape(each, best)]
    above = (each.peak for each in alike if each.outcome == "diverged" and each.peak > best.peak)
    diverged = min(above, default=math.inf)
    sound = max(each.peak for each in alike if each.outcome == "finished" and each.peak < diverged)
    return math.sqrt(sound * diverged)


def _on_the_sweep(sweep: Sweep) -> str:
    best, count = sweep.best, sum(each.outcome == "finished" for each in sweep.trials)
    loss = "loss"
    if best.losses:
        loss = "validation loss" if best.losses.is_validation else "training loss"
    winner = "best safe one" if any(each.outcome == "diverged" for each in sweep.trials) else "best"
    seen = f"Of {count} finished ({_described(best)}), the {winner} has a peak of {brief(best.peak)}"
    seen += f" and a final {loss} of {best.loss:.4g}"
    if sweep.edge:
        return f"{seen}. That is the {sweep.edge} peak that was tried."
    if sweep.fit is None:
        return f"{seen}."
    return f"{seen}; a parabola through its neighbours is lowest at {brief(rounded(sweep.band.peak, _DIGITS))}."


def _on_unsound_runs(trials: Sequence[Trial]) -> Iterator[str]:
    for outcome, heading in (("diverged", "Diverged"), ("unfinished", "Unfinished, and not ranked")):
        if found := [
            f"{each.name} (peak {brief(rounded(each.peak, _DIGITS))})" for each in trials if each.outcome == outcome
        ]:
            yield f"{heading}: {', '.join(found)}."


def _on_all_sweeps(sweeps: Sequence[Sweep]) -> Iterator[str]:
    """How each sweep did at its own best peak. Only those of one length and batch are ranked."""
    by_size = defaultdict(list)
    for sweep in sorted(sweeps, key=lambda each: each.loss) if len(sweeps) > 1 else ():
        by_size[_size(sweep.best)].append(f"{_shape(sweep.best)}, {sweep.loss:.4g} at {_own_best(sweep)}")
    for size, ranks in by_size.items():
        yield f"At the best peak, in {size}: {'; '.join(ranks)}."


def _own_best(sweep: Sweep) -> str:
    return f"{brief(sweep.best.peak)}, the {sweep.edge} tried" if sweep.edge else brief(rounded(sweep.band.peak, 2))


def _described(trial: Trial) -> str:
    return f"{_shape(trial)}, {_size(trial)}"


def _size(trial: Trial) -> str:
    batch = trial.plan.run.global_batch
    return length_in_words(trial.plan) + (f" at a batch of {batch:,}" if batch else "")


def _shape(trial: Trial) -> str:
    """Its last policy, with what tells it from others of that policy."""
    *_, (_, schedule) = parts(trial.plan.schedule)
    words = [schedule.policy]
    if isinstance(easing := schedule.params.get("shape"), str):
        words.append(easing)
    if not trial.facts.warmup_share:
        words.append("with no warm-up")
    held = float(np.mean(trial.decay > 0.999)) * (1 - trial.facts.warmup_share)
    if 0.02 < trial.floor / trial.peak < 0.99:
        words.append(f"down to {trial.floor / trial.peak:.0%}")
    if held > 0.15 and trial.floor < 0.99 * trial.peak:
        words.append(f"held for {held:.0%}")
    return " ".join(words)


def _names(trials: Sequence[Trial]) -> str:
    return ", ".join(each.name for each in trials[:6]) + (", …" if len(trials) > 6 else "")

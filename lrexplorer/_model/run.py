"""A training run: how many optimizer updates it has, and what each one sees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .._errors import ScheduleError, invalid, unknown
from .._formula.evaluate import Floats, evaluate
from .._formula.expr import STEP
from .._formula.numbers import Amount, abbreviated, read_amount
from .immutable import Immutable
from .kinds import Flag, Kind, Length, ListOf, Number, Row, Whole
from .tokens import Stage, position_at, token_clock

FIELDS: dict[str, Kind] = {
    "total_steps": Whole(1),
    "dataset_size": Whole(1),
    "epochs": Number(0, above=True),
    "tokens": Whole(1, "tokens"),
    "sequence_length": Whole(1, "tokens"),
    "batch_size": Whole(1),
    "devices": Whole(1),
    "accumulation": Whole(1),
    "drop_last": Flag(),
    "batch_changes": ListOf(Row(at=Length(1), batch_size=Whole(1))),
    "batch_ramp": Flag(),
}
_DEFAULTS = {"devices": 1, "accumulation": 1, "drop_last": False, "batch_changes": (), "batch_ramp": False}
_NO_LENGTH = "The run has no length: give total_steps, epochs or tokens."


class Run(Immutable):
    """The length of a run, in optimizer updates, and the meaning of an epoch and a token.

    Give `total_steps`; or `epochs`, `dataset_size` and `batch_size`; or `tokens`, `sequence_length`
    and `batch_size`. `batch_size` is per device: an update sees `batch_size * devices *
    accumulation` samples. Every division rounds up, except that `drop_last` drops an epoch's last,
    incomplete update.

    `batch_changes` lists `(at, batch_size)`, with `at` in steps or such as "252M tokens". With
    `batch_ramp`, the batch grows to each size in proportion to the tokens seen, not at once.
    """

    dataset_size: int | None
    epochs: float | None
    tokens: int | None
    sequence_length: int | None
    batch_size: int | None
    devices: int
    accumulation: int
    drop_last: bool
    batch_changes: tuple[tuple[int | str, int], ...]
    batch_ramp: bool
    _given: dict[str, Any]
    _stages: tuple[Stage, ...]  # empty unless it can count tokens
    _total: int | None  # a run of no length is of use only to fill the gaps of a config

    def __init__(
        self,
        total_steps: float | str | None = None,
        *,
        dataset_size: float | str | None = None,
        epochs: float | None = None,
        tokens: float | str | None = None,
        sequence_length: int | None = None,
        batch_size: int | None = None,
        devices: int | None = None,
        accumulation: int | None = None,
        drop_last: bool = False,
        batch_changes: Sequence[tuple[int | str, int]] = (),
        batch_ramp: bool = False,
    ) -> None:
        arguments = locals()
        given = {
            name: kind.parse(name, arguments[name]) for name, kind in FIELDS.items() if arguments[name] is not None
        }
        given = {name: value for name, value in given.items() if value}
        if not given:
            raise ScheduleError(_NO_LENGTH, missing=["total_steps"])
        settings = {name: given.get(name, _DEFAULTS.get(name)) for name in FIELDS if name != "total_steps"}
        vars(self).update(settings, _given=given)
        vars(self).update(_stages=self._token_stages())
        if self.batch_changes and (not self._stages or dataset_size):
            raise ScheduleError("batch_changes needs batch_size and sequence_length, and no dataset_size.")
        if self.steps_per_epoch == 0:
            rule = f"with drop_last, it must fill one update of {self.global_batch:,} samples"
            raise invalid("dataset_size", self.dataset_size, rule)
        vars(self).update(_total=self._length())

    def _length(self) -> int | None:
        totals = {"total_steps": self._given.get("total_steps")}
        for unit in ("epochs", "tokens"):
            if unit in self._given:
                totals[unit] = self._steps(Amount(Decimal(str(self._given[unit])), unit))
        totals = {name: total for name, total in totals.items() if total}
        if len(set(totals.values())) > 1:
            claims = " but ".join(f"{name} gives {total:,} steps" for name, total in totals.items())
            raise ScheduleError(f"The run's length is given twice: {claims}. Keep one.")
        return Whole(1).parse("total_steps", next(iter(totals.values()))) if totals else None

    @property
    def total_steps(self) -> int:
        if self._total is None:
            raise ScheduleError(_NO_LENGTH, missing=["total_steps"])
        return self._total

    @property
    def global_batch(self) -> int | None:
        """The samples in an update, before any of `batch_changes`."""
        return self.batch_size and self.batch_size * self.devices * self.accumulation

    @property
    def steps_per_epoch(self) -> int | None:
        if not (self.dataset_size and self.global_batch):
            return None
        steps = Fraction(self.dataset_size, self.global_batch)
        return math.floor(steps) if self.drop_last else math.ceil(steps)

    def steps(self, length: float | str) -> int:
        """Whole steps for `2000`, "3%", "5 epochs" or "375M tokens", from the start. Rounds up."""
        parsed = Length(0).parse("length", length)
        return self._steps(read_amount("length", parsed)) if isinstance(parsed, str) else parsed

    def replace(self, /, **changes: Any) -> Run:
        """A run with some settings changed; `None` removes one."""
        return Run._from_dict(self._given | changes)

    def explain(self) -> str:
        """The arithmetic behind `total_steps`, a line for each stage of it."""
        lines, batch, per_epoch = [], self.global_batch, self.steps_per_epoch
        if batch:
            lines.append(
                f"batch {self.batch_size:,} × {self.devices:,} device{'s' * (self.devices > 1)}"
                f" × {self.accumulation:,} accumulated = {batch:,} samples a step"
            )
        if per_epoch:
            rounding = "down" if self.drop_last else "up"
            lines.append(
                f"{self.dataset_size:,} samples ÷ {batch:,} = {per_epoch:,} steps an epoch (rounded {rounding})"
            )
        if self._stages:
            lines.append(f"{batch:,} × {self.sequence_length:,} = {self._stages[0].size:,} tokens a step")
        change = "growing until" if self.batch_ramp else "from"
        lines += [f"{change} step {stage.step:,}: {stage.size:,} tokens a step" for stage in self._stages[1:]]
        if self.epochs:
            epochs = Amount(Decimal(str(self.epochs)), "epochs")
            rounding = " (rounded up)" * bool(epochs.number * (per_epoch or 0) % 1)
            lines.append(f"{epochs} × {per_epoch:,} = {self.total_steps:,} steps{rounding}")
        elif self.tokens:
            lines.append(f"{abbreviated(self.tokens)} tokens take {self.total_steps:,} steps (rounded up)")
        elif self._total:
            lines.append(f"{self._total:,} steps")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """The arguments that make it."""
        return {name: FIELDS[name].plain(value) for name, value in self._given.items()}

    @staticmethod
    def _from_dict(settings: object) -> Run:
        if not isinstance(settings, dict):
            raise invalid("run", settings, "it must map settings to values")
        for name in settings.keys() - FIELDS.keys():
            raise unknown("run setting", name, FIELDS)
        return Run(**settings)

    def _units(self) -> list[str]:
        return ["steps", *["epochs"] * bool(self.steps_per_epoch), *["tokens"] * bool(self._stages), "%"]

    def _need(self, unit: str) -> None:
        needs = {"epochs": "dataset_size", "tokens": "sequence_length"}
        if unit not in self._units():
            missing = [name for name in (needs[unit], "batch_size") if name not in self._given]
            raise ScheduleError(f"To count {unit}, the run needs {' and '.join(missing)}.", missing=missing)

    def _steps(self, amount: Amount, start: int | Fraction = 0, *, backward: bool = False) -> int:
        """The steps that an amount takes from `start`, or up to it. Both ends round up to whole steps."""
        return abs(math.ceil(self._far_end(amount, start, backward=backward)) - math.ceil(start))

    def _far_end(self, amount: Amount, start: int | Fraction, *, backward: bool = False) -> Fraction:
        """In steps, not rounded. Where a token clock bends, the start matters."""
        self._need(amount.unit)
        number = Fraction(amount.number) * (-1 if backward else 1)
        if amount.unit != "tokens":
            return start + number * self._steps_per(amount.unit)
        stage = next(stage for stage in reversed(self._stages) if stage.step <= start)
        return position_at(self._stages, max(Fraction(stage.seen_after(start - stage.step)) + number, Fraction(0)))

    def _steps_per(self, unit: str) -> Fraction:
        if unit == "%":
            return Fraction(self.total_steps, 100)
        return Fraction(self.steps_per_epoch or 1 if unit == "epochs" else 1)

    def _reading(self, unit: str, steps: Any) -> Floats:
        """What the clock of `unit` reads at some steps."""
        return evaluate(token_clock(self._stages) if unit == "tokens" else STEP / float(self._steps_per(unit)), steps)

    def _token_stages(self) -> tuple[Stage, ...]:
        if not (self.sequence_length and self.batch_size):
            return ()
        per_sample = self.devices * self.accumulation * self.sequence_length
        stages = [Stage(0, 0, self.batch_size * per_sample)]
        for position, batch in self.batch_changes:
            last, size = stages[-1], batch * per_sample
            amount = read_amount("batch_changes", str(position))
            in_tokens = amount.unit == "tokens"
            if not in_tokens and (self.batch_ramp or amount.unit != "steps"):
                raise invalid("batch_changes", position, "say when in tokens" + " or steps" * (not self.batch_ramp))
            if amount.number <= (last.seen if in_tokens else last.step):
                raise invalid("batch_changes", position, "each change must come after the one before")
            if self.batch_ramp:
                if size < last.size:
                    raise invalid("batch_changes", batch, "with batch_ramp, the batch cannot shrink")
                last = stages[-1] = last._replace(growth=(size - last.size) / (float(amount.number) - last.seen))
            steps = math.ceil(last.steps_until(Fraction(amount.number))) if in_tokens else int(position) - last.step
            stages.append(Stage(last.step + steps, round(last.seen_after(steps)), size))
        return tuple(stages)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and _DEFAULTS | self._given == _DEFAULTS | other._given

    def __hash__(self) -> int:
        return hash(frozenset((_DEFAULTS | self._given).items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Run._from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        return f"lrx.Run({', '.join(f'{name}={FIELDS[name].python(value)}' for name, value in self._given.items())})"


def valid_run(run: object) -> Run:
    if not isinstance(run, Run):
        raise invalid("run", run, "it must be an lrx.Run")
    return run


class Clock:
    """A run's steps in other units."""

    def __init__(self, run: Run) -> None:
        self.units, self.stages, self.reading = run._units(), run._stages, run._reading


def clock_of(run: Run) -> Clock:
    return Clock(run)


def known_length(run: Run) -> int | None:
    """`total_steps`, or `None` for a run that only fills the gaps of a config."""
    return run._total


def run_from_dict(settings: object) -> Run:
    return Run._from_dict(settings)

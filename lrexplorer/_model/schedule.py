"""The schedule: a policy and its parameters, as an immutable value."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from .._errors import ScheduleError, invalid, refuse_oversized, unknown
from .._formula.evaluate import Floats, finite_values, valid_steps
from .._formula.expr import Const, Expr, Part, lift
from .._formula.numbers import rounded
from .._formula.timeline import landmarks
from .immutable import Immutable
from .kinds import MAX_COUNT, Context, Kind
from .policy import Curve, Definition, definition
from .run import Run, valid_run
from .sketch import sketch

MAX_DEPTH = 16
MAX_PARTS = 256


class Schedule(Immutable):
    """A pure function of the 0-based optimizer update. Make one with a policy or `from_dict`."""

    __array_ufunc__ = None  # `np.float64(0.1) * s` defers to __rmul__

    policy: str
    params: Mapping[str, Any]
    _definition: Definition
    _needs: set[str]
    _depth: int
    _parts: int

    def __init__(self, policy: str, params: Mapping[str, Any]) -> None:
        found = definition(policy)
        params = found.parameters.parse(policy, params, prefix="")
        children = list(_children(found.parameters, params))
        vars(self).update(
            policy=policy,
            params=params,
            _definition=found,
            _needs=found.parameters.needs(params),
            _depth=1 + max((child._depth for child in children), default=0),
            _parts=1 + sum(child._parts for child in children),
        )
        if self._depth > MAX_DEPTH:
            raise ScheduleError(f"Schedules are nested {self._depth} deep: the limit is {MAX_DEPTH}.")
        if self._parts > MAX_PARTS:
            raise ScheduleError(f"The schedule has {self._parts} parts: the limit is {MAX_PARTS}.")
        if "run" not in self._needs and (self.length or 0) > MAX_COUNT:
            raise invalid("length", self.length, "it must be at most 10**15")

    @functools.cached_property
    def _curve(self) -> Curve:
        if "run" in self._needs:
            raise ScheduleError(
                f"This {self.policy} has lengths with units, so it has values only with a run: "
                "use s.resolve(run), or pass run=.",
                missing=["run"],
            )
        curve: Curve = self._definition.body(**self._definition.parameters.bind("", self.params))
        parts = _children(self._definition.parameters, self.params)
        return curve._replace(warning=curve.warning or max((part._curve.warning for part in parts), default=""))

    @functools.cached_property
    def _expr(self) -> Expr:
        if self._needs == {"previous"}:
            raise ScheduleError(
                f"This {self.policy} starts at 'previous', but no phase comes before it: "
                "give it a number, or put it later in a sequence."
            )
        return Part("", lift(self._curve.value), self.length)

    @property
    def length(self) -> int | None:
        """The steps that it is planned for, or `None` if it is endless."""
        return None if self._curve.length is None else int(self._curve.length)

    @functools.cached_property
    def _horizon(self) -> int:
        """The length, or for an endless schedule a round one that shows what it does."""
        marks = landmarks(self._expr)
        last = float(marks[marks <= MAX_COUNT].max(initial=0))
        return self.length or max(10_000, min(int(rounded(2 * last, 1)), MAX_COUNT))

    @overload
    def __call__(self, step: float | np.number[Any]) -> float: ...
    @overload
    def __call__(self, step: ArrayLike) -> Floats: ...
    def __call__(self, step: ArrayLike) -> float | Floats:
        values = finite_values(self._expr, valid_steps(step))
        return values if values.ndim or isinstance(step, np.ndarray) else float(values)

    def to_dict(self) -> dict[str, Any]:
        """As JSON holds it; `lrx.from_dict` is the way back."""
        return {"policy": self.policy, "params": self._definition.parameters.plain(self.params)}

    def replace(self, /, **params: Any) -> Schedule:
        """The same policy with some parameters changed."""
        return Schedule(self.policy, {**self.params, **params})

    def resolve(self, run: Run) -> Schedule:
        """The same schedule in whole steps of `run`."""
        return self._filled(Context(valid_run(run)))

    def _filled(self, context: Context) -> Schedule:
        if not (self._needs or context.in_tokens):
            return self
        return Schedule(self.policy, self._definition.parameters.fill(self.params, context))

    def _within(self, combinator: str, **params: Any) -> Schedule:
        return Schedule(combinator, {"schedule": self, **params})

    def __mul__(self, other: Schedule | float) -> Schedule:
        if not isinstance(other, Schedule):
            return self.scale(other)
        factors = [each.params["factors"] if each.policy == "product" else [each] for each in (self, other)]
        return Schedule("product", {"factors": [*factors[0], *factors[1]]})

    __rmul__ = __mul__

    def scale(self, factor: float) -> Schedule:
        """`factor * s`."""
        return self._within("scale", factor=factor)

    def clamp(self, low: float | None = None, high: float | None = None) -> Schedule:
        """Keep the values between two bounds."""
        return self._within("clamp", low=low, high=high)

    def repeat(self, times: int | None = None) -> Schedule:
        """Start over at its end, for ever or so many times in all."""
        return self._within("repeat", times=times)

    def hold(self, every: float | str = "1 epoch") -> Schedule:
        """Change only once an epoch, or once `every` so many steps."""
        return self._within("hold", every=every)

    def lasting(self, steps: float | str) -> Schedule:
        """The same curve with another length, which is its share of a sequence."""
        return self._within("lasting", steps=steps)

    def continue_from(self, step: float | str, then: Schedule) -> Schedule:
        """Keep the past, and run `then` on its own clock from `step`.

        A `ramp` starts where the past ended, so it joins without a jump.
        """
        return self._within("continue_from", step=step, then=then)

    def resume_with(self, step: float | str, then: Schedule) -> Schedule:
        """What a checkpoint does under a changed config: `then` takes over on the run's clock."""
        return self._within("resume_with", step=step, then=then)

    def by_tokens(self) -> Schedule:
        """Follow the tokens seen, not the steps. The two differ where the batch size changes."""
        return self._within("by_tokens")

    def momentum(self) -> Schedule:
        """The momentum curve of a policy that has one, such as `torch.OneCycleLR`."""
        return self._within("momentum")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and (self.policy, self.params) == (other.policy, other.params)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        """The Python that makes it."""
        members = self._definition.parameters.members(self.params)
        shown = {name: kind.python(value) for name, kind, value in members}
        if self.policy == "product":
            return f"({' * '.join(map(repr, self.params['factors']))})"
        if self.policy == "sequence":
            return f"lrx.sequence({shown['phases'][1:-1]})"
        if self.policy == "by_tokens" and self.params["clock"]:
            return f"lrx.from_dict({self.to_dict()})"
        owner = "lrx" if self._definition.family else shown.pop("schedule")
        arguments = (f"{name}={text}" for name, text in shown.items() if name != "clock")
        return f"{owner}.{self.policy}({', '.join(arguments)})"

    def _repr_svg_(self) -> str | None:
        return None if self._needs else sketch({self.policy: self._expr}, self._horizon)


class Child(Kind):
    """A schedule inside another. One that `follows` starts at the step which that parameter holds."""

    def __init__(self, follows: str = "") -> None:
        self.follows = follows

    def parse(self, name: str, value: Any) -> Any:
        if isinstance(value, Schedule):
            return value
        if not isinstance(value, Mapping) or "policy" not in value:
            raise invalid(name, value, "it must be a schedule, or a dict of its 'policy' and 'params'")
        for key in value.keys() - {"policy", "params"}:
            raise unknown("key", key, ["policy", "params"])
        return Schedule(value["policy"], value.get("params", {}))

    def plain(self, value: Any) -> Any:
        return value.to_dict()

    def python(self, value: Any) -> str:
        return repr(value)

    def needs(self, value: Any) -> set[str]:
        return set(value._needs) - ({"previous"} if self.follows else set())

    def fill(self, value: Any, context: Context) -> Any:
        if self.follows:
            context = context._replace(start=context.after(context.siblings[self.follows]), previous=None)
        return value._filled(context)

    def members(self, value: Any) -> list[tuple[Any, Kind, Any]]:
        return [("params", value._definition.parameters, value.params)]


Inner = Annotated[Schedule, Child()]


def _children(kind: Kind, value: Any) -> Iterator[Schedule]:
    for _, member_kind, member in kind.members(value):
        if isinstance(member, Schedule):
            yield member
        elif not isinstance(member, float | int):
            yield from _children(member_kind, member)


def part(name: str, schedule: Schedule) -> Expr:
    """A schedule's formula for use inside another's, its constants prefixed with `name`."""
    return Part(name, lift(schedule._curve.value), schedule.length)


def part_length(name: str, schedule: Schedule) -> Expr:
    """Likewise its length, which it must have."""
    if schedule._curve.length is None:
        raise ScheduleError(
            f"{name.replace('_', ' ').capitalize() or 'The schedule'} ({schedule.policy}) is endless: "
            "give it a length with .lasting(steps)."
        )
    length = Part(name, lift(schedule._curve.length), None)
    length.value, length.integer = schedule.length, True
    return length if schedule.length else Const(0)


def warned(schedule: Schedule) -> Schedule:
    """The schedule, once its warning, if any, has gone to whoever called our caller."""
    if "run" not in schedule._needs and schedule._curve.warning:
        warnings.warn(schedule._curve.warning, stacklevel=3)
    return schedule


def from_dict(data: Mapping[str, Any]) -> Schedule:
    """The schedule that `{"policy": id, "params": {...}}` describes; `to_dict` is the way back."""
    refuse_oversized(data, "The schedule")
    return warned(Child().parse("schedule", data))


# What the other layers read. These are functions, so that a schedule's public members stay few.


def expr_of(schedule: Schedule) -> Expr:
    """Its formula. Raises if it lacks a run, or a phase before it."""
    return schedule._expr


def curve_of(schedule: Schedule) -> Curve:
    """What its policy's body gave."""
    return schedule._curve


def definition_of(schedule: Schedule) -> Definition:
    return schedule._definition


def horizon_of(schedule: Schedule) -> int:
    """Its length, or for an endless schedule a round one that shows what it does."""
    return schedule._horizon


def needs_of(schedule: Schedule) -> set[str]:
    """Which of "run", "rest" and "previous" it cannot do without."""
    return schedule._needs


def part_count(schedule: Schedule) -> int:
    return schedule._parts


def filled(schedule: Schedule, context: Context) -> Schedule:
    """With numbers for all that the context gives a meaning."""
    return schedule._filled(context)

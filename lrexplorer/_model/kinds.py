"""Kinds of parameter. A kind validates a value, and tells the explorer which control to show."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, is_typeddict

import numpy as np

from .._errors import ScheduleError, invalid, unknown
from .._formula.expr import Const
from .._formula.numbers import Amount, read_amount, written

if TYPE_CHECKING:
    from .run import Run

MAX_COUNT = 10**15
MAX_ITEMS = 10_000
PREVIOUS = "previous"  # a rate: where the phase before ended
REST = "rest"  # a length: whatever the other phases leave of the run


class Inherited(float):
    """What "previous" stands for. Generated code ties it to the constant that it came from."""


class Context(NamedTuple):
    """What gives "3%", "rest" and "previous" their meaning."""

    run: Run | None = None
    previous: float | None = None
    start: int = 0  # the step at which this phase begins
    early: Fraction = Fraction(0)  # how far before `start` it would begin, but for rounding
    reserved: int = 0  # the steps that later phases take
    in_tokens: bool = False  # lengths become tokens, not steps
    siblings: Mapping[str, Any] = {}  # the policy's parameters, filled so far

    def after(self, length: int) -> int:
        """The step at which a filled length ends, counted from `start`."""
        if self.in_tokens and self.run:
            return self.start + self.run._steps(Amount(Decimal(length), "tokens"), self.start)
        return self.start + length


class Kind:
    def parse(self, name: str, value: Any) -> Any:
        """The immutable, canonical form of a caller's value."""
        raise NotImplementedError

    def plain(self, value: Any) -> Any:
        """As JSON holds it."""
        return value

    def python(self, value: Any) -> str:
        return repr(value) if isinstance(value, str | bool | None) else written(value)

    def needs(self, value: Any) -> set[str]:
        """Which of "run", "rest" and "previous" the value cannot do without."""
        return set()

    def fill(self, value: Any, context: Context) -> Any:
        return value

    def bind(self, name: str, value: Any) -> Any:
        """What the policy's body receives."""
        return value

    def members(self, value: Any) -> list[tuple[Any, Kind, Any]]:
        """The key, kind and value of each thing that a container holds."""
        return []


def _real(name: str, value: Any) -> int | float:
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise invalid(name, value, "it must be a number")
    if not abs(value) < 1e308:
        raise invalid(name, value, "it must be finite")
    return value


class Number(Kind):
    """`scale` is how its slider moves. A `level` sets the height of the curve, and gets a handle."""

    def __init__(
        self,
        low: float = -math.inf,
        high: float = math.inf,
        *,
        above: bool = False,
        scale: Literal["linear", "log", "near one"] = "linear",
        level: bool = False,
    ) -> None:
        self.low, self.high, self.above, self.scale, self.level = low, high, above, scale, level
        self.is_rate = level and scale == "log"

    def parse(self, name: str, value: Any) -> Any:
        if self.is_rate and (isinstance(value, Inherited) or (isinstance(value, str) and value == PREVIOUS)):
            return value
        number = _real(name, value)
        if number < self.low or (self.above and number == self.low):
            rule = f"it must be {'above' if self.above else 'at least'} {self.low:g}"
            raise invalid(name, number, rule if self.low or self.above else "it cannot be negative")
        if number > self.high:
            raise invalid(name, number, f"it must be at most {self.high:g}")
        return float(number) + 0.0  # -0.0 becomes 0.0

    def needs(self, value: Any) -> set[str]:
        return {"previous"} if value == PREVIOUS else set()

    def fill(self, value: Any, context: Context) -> Any:
        return context.previous if value == PREVIOUS and context.previous is not None else value

    def bind(self, name: str, value: Any) -> Any:
        if value == PREVIOUS:  # until a phase has its place in a sequence, only its length is used
            return Const(1.0, name)
        return Const(float(value), name, "inherited" if isinstance(value, Inherited) else "rate" * self.is_rate)


class Whole(Kind):
    """A count, which may be typed as text: "10k", or with the name of its `unit`."""

    def __init__(self, low: int, unit: str = "steps") -> None:
        self.low, self.unit = low, unit

    def parse(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            amount = read_amount(name, value)
            if amount.unit not in ("steps", self.unit):
                raise invalid(name, value, f"it is a plain count, and cannot be in {amount.unit}")
            value = float(amount.number)
        number = _real(name, value)
        if number < self.low:
            raise invalid(name, number, f"it must be at least {self.low}" if self.low else "it cannot be negative")
        if number != int(number):
            raise invalid(name, number, "it must be a whole number")
        if number > MAX_COUNT:
            raise invalid(name, number, "it must be at most 10**15")
        return int(number)

    def bind(self, name: str, value: Any) -> Any:
        return Const(value, name)


class Length(Whole):
    """Steps, or text with a unit.

    `per` names the parameter that holds the steps in a tick, for a length that counts ticks.
    A length that is `from_end` counts back from the policy's `total_steps`, or from the run's.
    """

    def __init__(self, low: int, *, per: str = "", from_end: bool = False) -> None:
        super().__init__(low)
        self.per, self.from_end = per, from_end

    def parse(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            if value.strip().lower() == REST:
                return REST
            amount = read_amount(name, value)
            if amount.unit != "steps":
                if not 0 <= amount.number <= MAX_COUNT or (self.low and not amount.number):
                    raise invalid(name, value, f"it must be {'above' if self.low else 'from'} 0, up to 10**15")
                return str(amount)
            if self.per and "step" in value.lower():
                raise invalid(name, value, f"it counts in units of {self.per}, so give a bare number, % or epochs")
        return super().parse(name, value)

    def needs(self, value: Any) -> set[str]:
        return {"run", REST} if value == REST else {"run"} if isinstance(value, str) else set()

    def fill(self, value: Any, context: Context) -> Any:
        run = context.run
        if run is None or not (isinstance(value, str) or context.in_tokens):
            return value
        origin, early = context.start, Fraction(0) if self.from_end else context.early
        if self.from_end:
            total = context.siblings.get("total_steps")
            origin = context.after(total) if isinstance(total, int) else run.total_steps
        if value == REST:
            steps = run.total_steps - context.start - context.reserved
            if steps < self.low:
                raise ScheduleError(f"The other phases leave no rest of the run's {run.total_steps:,} steps.")
        else:
            amount = read_amount("length", str(value))
            if context.in_tokens and amount.unit == "tokens":
                return math.ceil(amount.number)
            steps = max(run._steps(amount, origin - early, backward=self.from_end), self.low)
        if context.in_tokens:
            here, there = run._reading("tokens", [origin, max(origin - steps, 0) if self.from_end else origin + steps])
            return round(abs(there - here))
        return -(-steps // context.siblings[self.per]) if self.per else steps


class Flag(Kind):
    def parse(self, name: str, value: Any) -> Any:
        if not isinstance(value, bool | np.bool_):
            raise invalid(name, value, "it must be True or False")
        return bool(value)


class Choice(Kind):
    def __init__(self, options: Sequence[str]) -> None:
        self.options = tuple(options)

    def parse(self, name: str, value: Any) -> Any:
        if not isinstance(value, str) or value not in self.options:
            raise unknown(name, value, self.options)
        return str(value)


class Maybe(Kind):
    """Another kind, or `None`."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def parse(self, name: str, value: Any) -> Any:
        return None if value is None else self.kind.parse(name, value)

    def plain(self, value: Any) -> Any:
        return None if value is None else self.kind.plain(value)

    def python(self, value: Any) -> str:
        return "None" if value is None else self.kind.python(value)

    def needs(self, value: Any) -> set[str]:
        return set() if value is None else self.kind.needs(value)

    def fill(self, value: Any, context: Context) -> Any:
        return None if value is None else self.kind.fill(value, context)

    def bind(self, name: str, value: Any) -> Any:
        return None if value is None else self.kind.bind(name, value)

    def members(self, value: Any) -> list[tuple[Any, Kind, Any]]:
        return [] if value is None else self.kind.members(value)


class _Container(Kind):
    def needs(self, value: Any) -> set[str]:
        return {need for _, kind, member in self.members(value) for need in kind.needs(member)}

    def plain(self, value: Any) -> Any:
        return [kind.plain(member) for _, kind, member in self.members(value)]

    def python(self, value: Any) -> str:
        return f"[{', '.join(kind.python(member) for _, kind, member in self.members(value))}]"

    def fill(self, value: Any, context: Context) -> Any:
        return tuple(kind.fill(member, context) for _, kind, member in self.members(value))


def _listed(name: str, value: Any) -> Sequence[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise invalid(name, value, "it must be a list")
    return value


class ListOf(_Container):
    """The body gets a list of numbers as one table, and any other list item by item."""

    def __init__(self, kind: Kind, *, least: int = 0) -> None:
        self.kind, self.least = kind, least
        self.most = MAX_ITEMS if isinstance(kind, Number | Whole) else 100

    def parse(self, name: str, value: Any) -> Any:
        pairs = isinstance(value, Mapping) and isinstance(self.kind, Row)
        items = list(value.items()) if pairs else _listed(name, value)
        if not self.least <= len(items) <= self.most:
            raise ScheduleError(f"{name} has {len(items):,} items: it takes from {self.least} to {self.most:,}.")
        return tuple(self.kind.parse(f"{name}[{index}]", item) for index, item in enumerate(items))

    def bind(self, name: str, value: Any) -> Any:
        if isinstance(self.kind, Number | Whole):
            return Const(tuple(1.0 if item == PREVIOUS else item for item in value), name)
        stem = name.removesuffix("s")
        return [self.kind.bind(f"{stem}_{index}", item) for index, item in enumerate(value, 1)]

    def members(self, value: Any) -> list[tuple[Any, Kind, Any]]:
        return [(index, self.kind, item) for index, item in enumerate(value)]


class Row(_Container):
    """A short list whose places have names, such as `[start_epoch, factor]`."""

    def __init__(self, **fields: Kind) -> None:
        self.fields = fields

    def parse(self, name: str, value: Any) -> Any:
        if len(cells := _listed(name, value)) != len(self.fields):
            raise invalid(name, value, f"it must be [{', '.join(self.fields)}]")
        pairs = zip(self.fields.items(), cells, strict=True)
        return tuple(kind.parse(f"{name}.{field}", cell) for (field, kind), cell in pairs)

    def bind(self, name: str, value: Any) -> Any:
        pairs = zip(self.fields.items(), value, strict=True)
        return tuple(kind.bind(f"{name}_{field}", cell) for (field, kind), cell in pairs)

    def members(self, value: Any) -> list[tuple[Any, Kind, Any]]:
        return list(zip(range(len(value)), self.fields.values(), value, strict=True))


class Record(_Container):
    """Named values: a policy's parameters, or a dict among them."""

    def __init__(self, fields: dict[str, Kind], defaults: Mapping[str, Any] = {}) -> None:
        self.fields, self.defaults = fields, defaults

    def parse(self, name: str, value: Any, prefix: str | None = None) -> Any:
        if not isinstance(value, Mapping):
            raise invalid(name, value, "it must map names to values")
        for field in value:
            if field not in self.fields:
                raise unknown(f"{name} parameter", field, self.fields)
        given = {**self.defaults, **value}
        if missing := [field for field in self.fields if field not in given]:
            raise ScheduleError(f"{name} is missing {', '.join(missing)}.", missing=missing)
        prefix = f"{name}." if prefix is None else prefix
        return MappingProxyType({f: kind.parse(prefix + f, given[f]) for f, kind in self.fields.items()})

    def plain(self, value: Any) -> Any:
        return dict(zip(self.fields, super().plain(value), strict=True))

    def python(self, value: Any) -> str:
        pairs = (f"{field!r}: {kind.python(member)}" for field, kind, member in self.members(value))
        return f"{{{', '.join(pairs)}}}"

    def fill(self, value: Any, context: Context) -> Any:
        filled = dict(value)
        # Twice, since a length in ticks needs the length of a tick, which may have a unit too.
        for ticks in (False, True):
            for field, kind in self.fields.items():
                if bool(tick_parameter(kind)) == ticks:
                    filled[field] = kind.fill(value[field], context._replace(siblings=filled))
        return filled

    def bind(self, name: str, value: Any) -> Any:
        return {f: kind.bind(f"{name}_{f}" if name else f, member) for f, kind, member in self.members(value)}

    def members(self, value: Any) -> list[tuple[Any, Kind, Any]]:
        return [(field, kind, value[field]) for field, kind in self.fields.items()]


def tick_parameter(kind: Kind) -> str:
    if isinstance(kind, Maybe | ListOf):
        return tick_parameter(kind.kind)
    return kind.per if isinstance(kind, Length) else ""


def kind_of(annotation: Any) -> Kind:
    """The kind that a parameter's type annotation stands for."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        kind: Kind = args[-1]
        return kind
    if origin in (Union, UnionType):
        return Maybe(kind_of(args[0]))
    if origin is Literal:
        return Choice(args)
    if origin is Sequence:
        return ListOf(kind_of(args[0]))
    if is_typeddict(annotation):
        return Record({name: kind_of(hint) for name, hint in annotation.__annotations__.items()})
    return {bool: Flag()}[annotation]


# `| Any` admits text such as "3%" or "previous", while a policy's body is checked for numbers.
Rate = Annotated[float, Number(0, scale="log", level=True)]
Start = Annotated[float | Any, Number(0, scale="log", level=True)]
Factor = Annotated[float, Number(0, level=True)]
Gamma = Annotated[float, Number(0, scale="near one")]
Small = Annotated[float, Number(0, scale="log")]
Power = Annotated[float, Number(0)]
Positive = Annotated[float, Number(0, above=True)]
Share = Annotated[float, Number(0, 1)]
Steps = Annotated[int | Any, Length(0)]
Period = Annotated[int | Any, Length(1)]
LastSteps = Annotated[int | Any, Length(0, from_end=True)]
Count = Annotated[int, Whole(1)]

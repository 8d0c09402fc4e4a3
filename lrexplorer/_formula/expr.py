"""Formulas of the step, as immutable trees.

A policy does arithmetic on its parameters and on `STEP`, and gets a tree. The evaluator, the
timeline and the code writers each walk that one tree, so they cannot disagree.
"""

from __future__ import annotations

import bisect
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

Role: TypeAlias = Literal["", "warmup", "warmdown", "decay", "after"]

FOREVER = 2**53  # the first step that float64 cannot tell from the next

_SCALAR: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": math.pow,
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "float": float,
    "count": bisect.bisect_right,  # how many entries of a sorted table are <= x
    "item": operator.getitem,
}
_KEEP_INTEGERS = {"+", "-", "*", "//", "%", "neg", "abs", "min", "max", "item"}


def _binary(name: str, *, flipped: bool = False) -> Callable[[Expr, Operand], Expr]:
    return lambda a, b: op(name, b, a) if flipped else op(name, a, b)


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[Expr, Operand], bool]:
    return lambda a, b: compare(a.value, b.value if isinstance(b, Expr) else b)


class Expr:
    """A node. One that does not depend on the step has a `value`, and compares as that number."""

    args: tuple[Expr, ...] = ()
    value: Any = None
    integer = False

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return self

    __add__, __radd__ = _binary("+"), _binary("+", flipped=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", flipped=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", flipped=True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", flipped=True)
    __floordiv__, __mod__ = _binary("//"), _binary("%")
    __pow__, __rpow__ = _binary("**"), _binary("**", flipped=True)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __neg__(self) -> Expr:
        return op("neg", self)

    def __abs__(self) -> Expr:
        return op("abs", self)

    def __eq__(self, other: object) -> bool:
        value = other.value if isinstance(other, Expr) else other
        return self is other or (self.value is not None and self.value == value)

    def __bool__(self) -> bool:
        return self.value is None or bool(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __iter__(self) -> Iterator[Expr]:
        return (op("item", self, index) for index in range(len(self)))

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Operand) -> Expr:
        return op("item", self, index)


Operand: TypeAlias = Expr | float


class Const(Expr):
    """A number, or a table (a tuple) of them. With a name, generated code makes it a constant.

    `sort` is "rate" for a parameter that is one, and "inherited" for a rate that was "previous".
    """

    def __init__(self, value: float | tuple[float, ...], name: str = "", sort: str = "") -> None:
        self.value, self.name, self.sort = value, name, sort
        entries = value if isinstance(value, tuple) else (value,)
        self.integer = all(isinstance(entry, int) for entry in entries)


class Var(Expr):
    """An argument of the formula."""

    def __init__(self, name: str, *, integer: bool) -> None:
        self.name, self.integer = name, integer


STEP = Var("step", integer=True)
PI = Const(math.pi)


class Op(Expr):
    def __init__(self, name: str, args: Sequence[Expr]) -> None:
        self.name, self.args = name, tuple(args)
        self.integer = name in ("floor", "ceil", "count") or (
            name in _KEEP_INTEGERS and all(arg.integer for arg in args)
        )
        if all(arg.value is not None for arg in args):
            try:
                function = _SCALAR.get(name) or getattr(math, name)
                self.value = function(*(arg.value for arg in args))
            except (ArithmeticError, ValueError):
                self.value = math.nan  # harmless in a phase of no steps, refused anywhere else

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return op(self.name, *args)


class Named(Expr):
    """An intermediate result, which generated code gives a line of its own."""

    def __init__(self, name: str, body: Expr) -> None:
        self.name, self.args, self.value, self.integer = name, (body,), body.value, body.integer

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return named(self.name, args[0])


class At(Expr):
    """`body` on another clock, such as `STEP - start`, `STEP // epoch` or `STEP % period`."""

    def __init__(self, body: Expr, clock: Expr) -> None:
        self.args, self.integer = (body, clock), body.integer

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return at(*args)


class Part(Expr):
    """A whole schedule: where its plan ends, and the prefix of its constants inside another."""

    def __init__(self, name: str, body: Expr, length: int | None) -> None:
        self.name, self.args, self.length = name, (body,), length

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return Part(self.name, args[0], self.length)


class Restart(Expr):
    """The cycle that a clock is in, or its position there, for cycles of `period * growth ** i`.

    Its arguments are the float64 formula, the clock, the period and the growth.
    """

    def __init__(self, part: Literal["cycle", "position"], args: Sequence[Expr]) -> None:
        self.part, self.args, self.integer = part, tuple(args), part == "cycle"

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return Restart(self.part, args)


class Phase(NamedTuple):
    """A stretch of a curve, from the end of the one before up to step `until` (excluded).

    `role` tells the checks what to expect: a "warmup" rises, a "warmdown" is a warm-up that falls
    on purpose, and a "decay" should end with the run. With `seam`, the next phase should join this
    one without a jump. `fails` says what the original does here, if it raises or gives NaN.
    """

    name: str
    value: Operand
    until: Operand = FOREVER
    role: Role = ""
    seam: bool = False
    fails: str = ""


class Phases(Expr):
    def __init__(self, parts: Sequence[Phase]) -> None:
        self.parts = tuple(parts)
        self.values = tuple(lift(part.value) for part in parts)
        self.ends = tuple(lift(part.until) for part in parts[:-1])
        self.args = self.values + self.ends

    def with_args(self, args: Sequence[Expr]) -> Expr:
        ends = [*args[len(self.parts) :], lift(FOREVER)]
        rows = zip(self.parts, args, ends, strict=False)
        return phases(*(part._replace(value=value, until=end) for part, value, end in rows))


def lift(x: Operand) -> Expr:
    return x if isinstance(x, Expr) else Const(x)


def _is(x: Expr, number: int) -> bool:
    return isinstance(x, Const) and x.value == number


def op(name: str, *operands: Operand) -> Expr:
    """Apply an operator, or a function that `math` and numpy share. Zeros and ones drop out."""
    args = [lift(operand) for operand in operands]
    a, b = args[0], args[-1]
    if (name in ("+", "-") and _is(b, 0)) or (name in ("*", "//", "**") and _is(b, 1)):
        return a
    if name == "/" and isinstance(b, Const) and b.value == 1 and not (b.integer and b.name):
        return a
    if (name == "+" and _is(a, 0)) or (name == "*" and _is(a, 1)):
        return b
    if (name in ("*", "/") and _is(a, 0)) or (name == "*" and _is(b, 0)):
        return Const(0)
    if name == "**" and (_is(a, 1) or _is(b, 0)):
        return Const(1)
    if name == "-" and _is(a, 0):
        return op("neg", b)
    if name == "max" and a is STEP and _is(b, 0):
        return a
    node = Op(name, args)
    literals = all(isinstance(x, Const) and not x.name and x is not PI for x in args)
    return Const(node.value) if literals else node


def named(name: str, x: Operand) -> Expr:
    x = lift(x)
    return x if isinstance(x, Const | Var) else Named(name, x)


def at(body: Operand, clock: Expr) -> Expr:
    body = lift(body)
    return body if clock is STEP or body.value is not None else At(body, clock)


def phases(*parts: Phase) -> Expr:
    """One phase after another, all on the same clock. The last never ends; empty ones drop out."""
    kept, start = [], 0
    for part in parts[:-1]:
        if part.until > start:
            kept.append(part)
            start = int(part.until)
    return Phases(kept if start >= FOREVER else [*kept, parts[-1]._replace(until=FOREVER)])


def rewrite(expr: Expr, rule: Callable[[Expr], Expr | None], memo: dict[int, tuple[Expr, Expr]] | None = None) -> Expr:
    """Replace each node for which `rule` has an answer, top down. Shared nodes stay shared."""
    done = {} if memo is None else memo

    def visit(node: Expr) -> Expr:
        if id(node) not in done:
            result = rule(node)
            if result is None:
                args = [visit(arg) for arg in node.args]
                result = node if all(map(operator.is_, args, node.args)) else node.with_args(args)
            done[id(node)] = result, node  # holding the node keeps its id from being reused
        return done[id(node)][0]

    return visit(expr)


def nodes(expr: Expr) -> Iterator[Expr]:
    """Every node once, parents first."""
    seen, stack = set(), [expr]
    while stack:
        node = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            stack.extend(reversed(node.args))

"""Formulas of the step, as immutable trees.

A policy does arithmetic on its parameters and on `STEP`, and gets a tree. The evaluator, the
timeline and the code writers each walk that one tree, so they cannot disagree.
"""

from __future__ import annotations

import bisect
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias


class Notes:
    def __init__(self) -> None:
        self.assumptions: list[Expr] = []  # conditions on the constants
        self.requirements: list[Expr] = []  # those without which the policy refuses them
        self.quirks: list[str] = []


_open: ContextVar[Notes | None] = ContextVar("notes", default=None)


@contextmanager
def noting() -> Iterator[Notes]:
    """Collect what is noted while a formula is built."""
    notes = Notes()
    token = _open.set(notes)
    try:
        yield notes
    finally:
        _open.reset(token)


def note_assumption(condition: Expr) -> None:
    if notes := _open.get():
        notes.assumptions.append(condition)


def note_requirement(condition: Expr) -> None:
    if notes := _open.get():
        notes.requirements.append(condition)


def quirk(sentence: str) -> None:
    """Explain what a reader of the generated code could take for a mistake."""
    if notes := _open.get():
        notes.quirks.append(sentence)


Role: TypeAlias = Literal["", "warmup", "warmdown", "decay", "after"]
WARMING = ("warmup", "warmdown")  # the roles of a warm-up: YOLO warms its biases down from above

FOREVER = 2**53  # the first step that float64 cannot tell from the next
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}  # of each comparison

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
    "round": round,
    "exact": lambda number: Fraction(str(number)),  # the decimal as it is written
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "not": operator.not_,
    "where": lambda condition, a, b: a if condition else b,
    "list": lambda *entries: entries,
    "len": len,
    "sorted": lambda table: tuple(sorted(table)),
    "count": bisect.bisect_right,  # how many entries of a sorted table are <= x
    "item": operator.getitem,
}
_GIVE_INTEGERS = {"floor", "ceil", "round", "trunc", "count", "len"}
_KEEP_INTEGERS = {"+", "-", "*", "//", "%", "neg", "abs", "min", "max", "item", "list", "sorted", "where"}


def _binary(name: str) -> Callable[[Expr, Operand], Expr]:
    return lambda a, b: op(name, a, b)


def _reflected(name: str) -> Callable[[Expr, Operand], Expr]:
    return lambda a, b: op(name, b, a)


def _comparison(name: str) -> Callable[[Expr, object], Any]:
    def compare(a: Expr, b: object) -> Any:
        if isinstance(b, Expr | int | float):
            return op(name, a, b)
        return NotImplemented

    return compare


class Expr:
    """A node. One that does not depend on the step has a `value`: a number, or a table (a tuple) of them.

    One that is `live` depends on a constant that generated code names, and that a user may edit.
    """

    args: tuple[Expr, ...] = ()
    value: Any = None
    integer = False
    live = False

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return self

    __add__, __radd__ = _binary("+"), _reflected("+")
    __sub__, __rsub__ = _binary("-"), _reflected("-")
    __mul__, __rmul__ = _binary("*"), _reflected("*")
    __truediv__, __rtruediv__ = _binary("/"), _reflected("/")
    __floordiv__, __rfloordiv__ = _binary("//"), _reflected("//")
    __mod__, __rmod__ = _binary("%"), _reflected("%")
    __pow__, __rpow__ = _binary("**"), _reflected("**")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")
    __hash__ = object.__hash__  # by identity, since == builds a formula

    def __neg__(self) -> Expr:
        return op("neg", self)

    def __abs__(self) -> Expr:
        return op("abs", self)

    def __bool__(self) -> bool:
        if self.value is None:
            raise TypeError('A formula of the step is neither true nor false: use phases(...) or op("where", ...).')
        return bool(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __iter__(self) -> Iterator[Expr]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Operand) -> Expr:
        return op("item", self, index)


Operand: TypeAlias = Expr | float


class Const(Expr):
    """A number or a table. With a name it is live, unless it is `off`: then it drops out like a plain number.

    `least` is a bound that no valid edit goes below. `origin` is the arithmetic that gave the value,
    which generated code prints in its place, and `remark` is a comment there.
    """

    def __init__(
        self,
        value: float | Fraction | tuple[float, ...],
        name: str = "",
        *,
        off: bool = False,
        least: float = -math.inf,
        origin: Expr | None = None,
        remark: str = "",
    ) -> None:
        self.value = value
        self.name = name
        self.live = bool(name) and not off
        self.least = least
        self.origin = origin
        self.remark = remark
        entries = value if isinstance(value, tuple) else (value,)
        self.integer = all(isinstance(entry, int) for entry in entries)


class Var(Expr):
    """An argument of the formula."""

    def __init__(self, name: str, *, integer: bool) -> None:
        self.name = name
        self.integer = integer


STEP = Var("step", integer=True)
PI = Const(math.pi)


class Op(Expr):
    def __init__(self, name: str, args: Sequence[Expr]) -> None:
        self.name = name
        self.args = tuple(args)
        self.live = any(arg.live for arg in args)
        numbers = args[1:] if name == "where" else args
        self.integer = name in _GIVE_INTEGERS or (name in _KEEP_INTEGERS and all(arg.integer for arg in numbers))
        if all(arg.value is not None for arg in args):
            function = _SCALAR.get(name) or getattr(math, name)
            try:
                self.value = function(*(arg.value for arg in args))
            except (ArithmeticError, ValueError):
                self.value = math.nan  # harmless in a phase of no steps, refused anywhere else

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return op(self.name, *args)


class Named(Expr):
    """An intermediate result, which generated code gives a line of its own."""

    def __init__(self, name: str, body: Expr) -> None:
        self.name = name
        self.args = (body,)
        self.value = body.value
        self.integer = body.integer
        self.live = body.live

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return named(self.name, args[0])


class At(Expr):
    """`body` on another clock, such as `STEP - start`, `STEP // epoch` or `STEP % period`."""

    def __init__(self, body: Expr, clock: Expr) -> None:
        self.args = (body, clock)
        self.integer = body.integer

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return at(*args)


class Part(Expr):
    """A whole schedule: where its plan ends, what its policy noted, and its name inside another."""

    def __init__(self, name: str, body: Expr, length: int | None, notes: Notes | None = None) -> None:
        self.name = name
        self.args = (body,)
        self.length = length
        self.notes = notes or Notes()

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return Part(self.name, args[0], self.length, self.notes)


class Leader(Expr):
    """Another curve of the plan, which generated code calls by its name."""

    def __init__(self, curve: str, body: Expr) -> None:
        self.curve = curve
        self.args = (body,)

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return Leader(self.curve, args[0])


class Restart(Expr):
    """The cycle that a clock is in, or its position there, for cycles of `period * growth ** i`.

    Its arguments are the float64 formula, the clock, the period and the growth.
    """

    def __init__(self, part: Literal["cycle", "position"], args: Sequence[Expr]) -> None:
        self.part = part
        self.args = tuple(args)
        self.integer = part == "cycle"

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return Restart(self.part, args)


class Laps(Expr):
    """A clock that starts over each period, and runs on from the start of its last lap.

    Its arguments are the formula, the clock beneath it, the period and that last start.
    """

    integer = True

    def __init__(self, args: Sequence[Expr]) -> None:
        self.args = tuple(args)

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return Laps(args)


class Phase(NamedTuple):
    """A stretch of a curve, from the end of the one before up to step `until` (excluded).

    `name` says what it does. `role` tells the checks what to expect: a "warmup" rises, a "warmdown" is
    a warm-up that falls on purpose, and a "decay" should end with the run. With `seam`, the next phase
    should join this one without a jump. `fails` says what the original does here, if it raises or gives NaN.
    With `then_rests`, its trainer runs on for a while after this decay, on purpose.
    """

    name: str
    value: Operand
    until: Operand = FOREVER
    role: Role = ""
    seam: bool = False
    fails: str = ""
    then_rests: bool = False


class Stretch(NamedTuple):
    """The steps of a phase that has some."""

    start: int
    end: int
    phase: Phase
    value: Expr


class Phases(Expr):
    """A step is in the first phase that it lies before the end of. `stretches` leaves out the empty ones."""

    def __init__(self, parts: Sequence[Phase]) -> None:
        self.parts = tuple(parts)
        self.values = tuple(lift(part.value) for part in parts)
        self.ends = tuple(lift(part.until) for part in parts[:-1])
        self.args = self.values + self.ends
        self.stretches: list[Stretch] = []
        start = 0
        for part, value in zip(parts, self.values, strict=True):
            end = _whole_end(part)
            if end > start:
                self.stretches.append(Stretch(start, end, part, value))
                start = end

    def with_args(self, args: Sequence[Expr]) -> Expr:
        values = args[: len(self.parts)]
        ends = [*args[len(self.parts) :], lift(FOREVER)]
        rows = zip(self.parts, values, ends, strict=True)
        return phases(*(part._replace(value=value, until=end) for part, value, end in rows))


def _whole_end(phase: Phase) -> int:
    until = lift(phase.until).value
    if not until > 0:
        return 0
    return math.ceil(min(until, FOREVER))


def lift(x: Operand) -> Expr:
    return x if isinstance(x, Expr) else Const(x)


def is_op(node: Expr, *names: str) -> bool:
    return isinstance(node, Op) and node.name in names


def is_plain(x: Operand, number: float) -> bool:
    """Whether `x` is this number, and no edit of the generated code can change that."""
    x = lift(x)
    return isinstance(x, Const) and not x.live and x.value == number


def op(name: str, *operands: Operand) -> Expr:
    """Apply an operator, or a function that `math` and numpy share. Plain zeros and ones drop out."""
    args = [lift(operand) for operand in operands]
    if len(args) == 2 and (args[0].value in (0, 1) or args[1].value in (0, 1)):
        shorter = _without_identity(name, *args)
        if shorter is not None:
            return shorter
    if name == "where" and isinstance(args[0], Const) and not args[0].live:
        return args[1] if args[0].value else args[2]
    node = Op(name, args)
    if all(isinstance(arg, Const) and not arg.live and arg is not PI for arg in args):
        return Const(node.value)
    return node


def _without_identity(name: str, a: Expr, b: Expr) -> Expr | None:
    if is_plain(b, 0):
        if name in ("+", "-") or (name == "max" and a is STEP):
            return a
        if name == "*":
            return Const(0)
        if name == "**":
            return Const(1)
    if is_plain(b, 1) and (name in ("*", "/", "**") or (name == "//" and a.integer)):
        return a
    if is_plain(a, 0):
        if name == "+":
            return b
        if name == "-":
            return op("neg", b)
        if name in ("*", "/"):
            return Const(0)
    if is_plain(a, 1):
        if name == "*":
            return b
        if name == "**":
            return Const(1)
    return None


def assume(condition: Expr | bool) -> bool:
    """Whether a condition on the parameters holds, where the form of the formula depends on it.

    Generated code refuses an edit that would turn the answer around.
    """
    holds = bool(condition)
    if isinstance(condition, Op) and condition.live:
        note_assumption(condition if holds else opposite(condition))
    return holds


def opposite(condition: Op) -> Expr:
    if condition.name in OPPOSITES:
        return op(OPPOSITES[condition.name], *condition.args)
    return op("not", condition)


def pin(*numbers: Operand) -> None:
    """Note that the formula was worked out for just these values."""
    for number in map(lift, numbers):
        assume(number == Const(number.value))


def named(name: str, x: Operand) -> Expr:
    x = lift(x)
    if isinstance(x, Const | Var) or not name:
        return x
    return Named(name, x)


def unnamed(node: Expr) -> Expr:
    while isinstance(node, Named):
        node = node.args[0]
    return node


def at(body: Operand, clock: Expr) -> Expr:
    body = lift(body)
    if clock is STEP or body.value is not None:
        return body
    return At(body, clock)


def phases(*parts: Phase) -> Expr:
    """One phase after another, all on the same clock. The last never ends.

    An empty phase drops out, unless an edit of the generated code could give it steps.
    """
    kept: list[Phase] = []
    start = lift(0)  # the latest end so far
    for part in parts[:-1]:
        until = lift(part.until)
        if until.value > start.value:
            if not until.live and until.value >= FOREVER:
                return Phases([*kept, part._replace(until=FOREVER)])
            kept.append(part)
            start = until
        elif _could_open(part, start):
            kept.append(part)
    return Phases([*kept, parts[-1]._replace(until=FOREVER)])


def _could_open(empty: Phase, start: Expr) -> bool:
    until = lift(empty.until)
    if until is start or is_plain(until, 0) or not (until.live or start.live):
        return False
    if math.isnan(until.value) or any(map(_has_no_value, nodes(lift(empty.value)))):
        assume(until <= start)
        return False
    return True


def _has_no_value(node: Expr) -> bool:
    if is_op(node, "/") and node.args[1].value == 0:
        return True
    return isinstance(node.value, float) and math.isnan(node.value)


Memo: TypeAlias = dict[int, tuple[Expr, Expr]]  # a result, and the node: holding it keeps its id from being reused


def rewrite(expr: Expr, rule: Callable[[Expr], Expr | None], memo: Memo | None = None) -> Expr:
    """Replace each node for which `rule` has an answer, top down. Shared nodes stay shared."""
    done = {} if memo is None else memo

    def visit(node: Expr) -> Expr:
        if id(node) not in done:
            result = rule(node)
            if result is None:
                args = [visit(arg) for arg in node.args]
                unchanged = all(map(operator.is_, args, node.args))
                result = node if unchanged else node.with_args(args)
            done[id(node)] = result, node
        return done[id(node)][0]

    return visit(expr)


def nodes(expr: Expr, operands: Callable[[Expr], Sequence[Expr]] | None = None) -> Iterator[Expr]:
    """Every node once, parents first. `operands` gives those of a node's arguments to go into, if not all."""
    seen = set()
    stack = [expr]
    while stack:
        node = stack.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            stack.extend(reversed(operands(node) if operands else node.args))


def constants_in(expr: Expr) -> Iterator[Const]:
    """The live constants that a formula names."""
    return (node for node in nodes(expr) if isinstance(node, Const) and node.live)

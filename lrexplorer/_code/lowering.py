"""Rewrites that bring a formula into the form in which it is printed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from .._errors import invalid
from .._formula.evaluate import evaluate
from .._formula.expr import (
    STEP,
    At,
    Const,
    Expr,
    Leader,
    Named,
    Op,
    Operand,
    Part,
    Phase,
    Phases,
    Restart,
    Var,
    lift,
    named,
    nodes,
    op,
    phases,
    rewrite,
)
from .._formula.shapes import MOST_DIVISIONS, cycle_start, first_step_from

INT32 = 2**31
_MOST_RESTARTS = 1_000_000
_DEFINED_EVERYWHERE = {"+", "-", "*", "neg", "abs", "min", "max", "cos", "sin", "tanh", "count", "float"}


class Function(Expr):
    """A call of a helper function: `body`, which has phases, at `clock`."""

    def __init__(self, name: str, body: Expr, clock: Expr) -> None:
        self.name, self.body, self.args = name, body, (clock,)

    def with_args(self, args: Sequence[Expr]) -> Expr:
        return Function(self.name, self.body, args[0])


class Table(Expr):
    """A constant list: `entry` for each `INDEX` below `size`."""

    INDEX = Var("cycle", integer=True)

    def __init__(self, name: str, entry: Expr, size: int) -> None:
        self.name, self.entry, self.size, self.integer = name, entry, size, entry.integer


def qualified(expr: Expr, prefix: str, renames: dict[str, str]) -> Expr:
    """Without parts: each constant's name says which part it came from."""

    def full(name: str) -> str:
        return renames.get(prefix + name, prefix + renames.get("*" + name, name))

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Part):
            inner = qualified(node.args[0], f"{prefix}{node.name}_" if node.name else prefix, renames)
            return named(prefix + node.name, inner) if node.name and inner.value is None else inner
        if isinstance(node, Leader):
            return qualified(node.args[0], "", {})
        if isinstance(node, Const) and node.name:
            # A zero drops out of most formulas, so editing a constant for it would mislead.
            return Const(node.value, full(node.name) if node.live else "")
        if isinstance(node, Named) and node.value is not None:
            return named(full(node.name), qualified(node.args[0], prefix, renames))
        return None

    return rewrite(expr, rule)


def lowered(expr: Expr, *, horizon: float) -> Expr:
    """With phases only at the top of a function, and no other clock but a function's argument."""
    done: dict[int, Expr] = {}

    def body(node: Expr) -> Expr:
        """`node` as a function's body."""
        if id(node) not in done:
            done[id(node)] = _flattened(node, inline, horizon)
        return done[id(node)]

    def call(node: Expr, clock: Expr) -> Expr:
        name = node.name if isinstance(node, Named) else ""
        inner = body(node.args[0] if isinstance(node, Named) else node)
        if isinstance(inner, Phases):
            by_epoch = isinstance(clock, Named) and clock.name == "epoch"
            return Function(name or "at_epoch" * by_epoch, inner, clock)
        return named(name, _on_clock(inner, clock)) if name else _on_clock(inner, clock)

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, At):
            return call(node.args[0], inline(node.args[1]))
        if isinstance(node, Phases) or (isinstance(node, Named) and isinstance(node.args[0], Phases)):
            return call(node, STEP)
        return None

    inlined: dict[int, tuple[Expr, Expr]] = {}

    def inline(node: Expr) -> Expr:
        return rewrite(node, rule, inlined)

    return body(expr)


def _on_clock(expr: Expr, clock: Expr) -> Expr:
    return rewrite(expr, lambda node: clock if node is STEP else None)


def _flattened(node: Expr, inline: Callable[[Expr], Expr], horizon: float) -> Expr:
    """One level of phases, each with a formula of its own; or a plain formula, if one will do."""
    if isinstance(node, Op) and node.name == "*" and node.args[0].value is not None:
        factor, inner = node.args
        if isinstance(inner, Phases):
            scaled = {id(value): factor * value for value in inner.values}
            node = inner.with_args([*(scaled[id(value)] for value in inner.values), *inner.ends])
    if not isinstance(node, Phases):
        result = inline(node)
        return result.body if isinstance(result, Function) and result.args[0] is STEP else result
    kept: list[Phase] = []
    for part, value in zip(node.parts, node.values, strict=True):
        value = _ending(inline(value), part.until)
        if kept and (
            kept[-1].value is value or (value.value is not None and lift(kept[-1].value).value == value.value)
        ):
            kept[-1] = kept[-1]._replace(until=part.until)
        else:
            kept.append(part._replace(value=value))
        if part.until >= horizon:
            break
    return phases(*kept) if len(kept) > 1 else _flattened(kept[0].value, lambda same: same, horizon)  # type: ignore[arg-type]


def _ending(expr: Expr, until: Operand) -> Expr:
    """A phase's formula, without the clamp or the last branch that takes effect just as the phase ends."""

    def reaches(clock: Expr, mark: Operand) -> bool:
        moving = (node for node in nodes(clock) if node.value is None and node is not STEP)
        straight = all(isinstance(node, Named) or (isinstance(node, Op) and node.name in ("-", "/")) for node in moving)
        return straight and bool(evaluate(clock, 0) < evaluate(clock, int(until)) == float(mark))

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Op) and node.name == "min" and node.args[1].value == 1 and reaches(node.args[0], 1):
            return node.args[0]
        if isinstance(node, Function) and isinstance(node.body, Phases) and reaches(node.args[0], node.body.ends[-1]):
            *kept, _ = node.body.parts
            if len(kept) == 1:
                return _on_clock(node.body.values[0], node.args[0])
            return Function(node.name, phases(*kept), node.args[0])
        return None

    return rewrite(expr, rule)


def guarded(expr: Expr, start: Expr | None, end: Expr | None, name: str) -> Expr:
    """A phase's formula, safe to evaluate at steps outside the phase, as `where` does."""
    if not _may_fail(expr):
        return expr
    clock: Expr = STEP if start is None else op("max", STEP, start)
    return _on_clock(expr, named(name, clock if end is None else op("min", clock, end - 1)))


def _may_fail(expr: Expr) -> bool:
    for node in nodes(expr):
        if isinstance(node, Restart) or (isinstance(node, Function) and _may_fail(node.body)):
            return True
        if isinstance(node, Op) and node.value is None and node.name not in _DEFINED_EVERYWHERE:
            by_constant = node.name in ("/", "//", "%") and node.args[1].value is not None
            if not (by_constant or (node.name == "**" and node.args[1].value == 2)):
                return True
    return False


def narrowed(expr: Expr) -> Expr:
    """For float32 and int32, at steps below 2**31: boundaries stay in integers, and none overflows."""
    done: dict[tuple[int, bool], Expr] = {}

    def visit(node: Expr, exact: bool) -> Expr:
        """An `exact` node decides a boundary, so it must not become a float."""
        if (id(node), exact) not in done:
            result = convert(node, exact)
            other = done.get((id(node), not exact))
            same = other is not None and other.integer == result.integer
            done[id(node), exact] = other if other is not None and same else result
        return done[id(node), exact]

    def convert(node: Expr, exact: bool) -> Expr:
        if node.value is not None:
            return node if not node.integer or _fits(node) else _as_float(node)
        if isinstance(node, Restart):
            return _from_table(node, visit(node.args[1], True), visit(node.args[-1], True))
        if isinstance(node, At):
            return node.with_args([visit(node.args[0], exact), visit(node.args[1], True)])
        if isinstance(node, Phases):
            return node.with_args([*(visit(value, exact) for value in node.values), *node.ends])
        if not isinstance(node, Op):
            return node.with_args([visit(arg, exact) for arg in node.args])
        a, b = node.args[0], node.args[-1]
        if node.name in ("%", "//") and (divided := _without_product(node)) is not None:
            return divided.with_args([visit(arg, True) for arg in divided.args])
        if node.name in ("min", "%", "//") and a.integer and b.integer and not _fits(b):
            return Const(0) if node.name == "//" else visit(a, exact)
        if node.name == "count" and not _fits(a):
            reached = tuple(entry for entry in a.value if entry < INT32)
            return op("count", Const(reached, "reachable_steps"), visit(b, True)) if reached else Const(0)
        exact = node.name in ("//", "%", "count", "item") or (node.integer and (exact or node.name == "-"))
        args = [visit(arg, exact) for arg in node.args]
        if node.name in ("+", "*") and not exact and all(arg.integer for arg in args):
            which = 0 if a.value is not None else 1
            args[which] = _as_float(args[which])
        if node.name == "**" and a.value is not None and a > 0.99:
            return op("exp", args[1] * op("log", a))  # rounding such a base would compound
        return node.with_args(args)

    return visit(expr, False)


def _without_product(node: Op) -> Expr | None:
    """`parts * x % steps` or `parts * x // steps`, for x up to `steps`, where the product would overflow."""
    product, steps = node.args
    if not (isinstance(product, Op) and product.name == "*" and product.integer and steps.integer):
        return None
    parts, x = product.args
    if parts.value is None or _fits(parts * steps) or not parts <= min(steps.value, MOST_DIVISIONS):
        return None
    size = steps // parts
    rest = named("rest", parts * (x % size) - steps % parts * (x // size))
    return rest % steps if node.name == "%" else x // size + rest // steps


def _fits(node: Expr) -> bool:
    entries = node.value if isinstance(node.value, tuple) else [node.value or 0]
    return all(abs(entry) < INT32 for entry in entries)


def _as_float(node: Expr) -> Expr:
    if isinstance(node, Const) and isinstance(node.value, tuple):
        return Const(tuple(map(float, node.value)), f"{node.name}_as_floats")
    if isinstance(node, Const) and not node.name:
        return Const(float(node))
    return Op("float", [node])


def _from_table(node: Restart, clock: Expr, number: Expr) -> Expr:
    """A float32 logarithm finds a restart a cycle late, so look it up."""
    period, growth = node.args[2:4]
    reach = INT32 * (float(growth) - 1) / float(period)
    # Shrinking cycles end once they are far shorter than a step.
    size = math.ceil((math.log1p(reach) if reach > -1 else math.log(1e-3 / float(period))) / math.log(float(growth)))
    if size > _MOST_RESTARTS:
        raise invalid("growth", float(growth), f"optax code lists its restarts, and this gives over {_MOST_RESTARTS:,}")
    start = cycle_start(Table.INDEX, period, growth)
    first = op("min", first_step_from(start), INT32 - 1)
    firsts = Table("restarts", first, size)
    if node.part == "cycle":
        return op("count", firsts, clock) - 1
    whole = float(growth).is_integer() and float(period).is_integer()
    lag = 0 if whole else Table("restart_lags", op("max", first - start, 0.0), size)[number]
    return clock - firsts[number] + lag

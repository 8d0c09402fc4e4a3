"""The numpy walker: a formula's values at any steps."""

from collections import Counter
from collections.abc import Callable, Container
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lrexplorer._errors import ScheduleError, invalid

from .tree import FOREVER, STEP, At, Expr, Named, Op, Phases, nodes

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
_Values: TypeAlias = Floats | float  # one number stands for the same at every step

_CHUNK = 16_384  # intermediate arrays stay in cache, and most chunks lie within one phase
_UNDERFLOW = -746  # exp() of less is 0


def _power(base: _Values, exponent: _Values) -> _Values:
    if not (isinstance(base, float) and isinstance(exponent, np.ndarray) and exponent.size):
        return np.power(base, exponent)
    if exponent[0] == exponent[-1] and (exponent == exponent[0]).all():  # a count of drops or cycles seldom moves
        return float(np.power(base, exponent[:1])[0])
    if not 0 < base < 1:
        return np.power(base, exponent)
    # pow is many times slower where it underflows, and a long decay is nearly all underflow.
    above_zero = exponent < _UNDERFLOW / np.log(base)
    return np.power(base, exponent, out=np.zeros(np.shape(exponent)), where=above_zero)


def _as_number(test: np.ufunc) -> Callable[..., _Values]:
    """True and false as 1 and 0, since Python lets one add and multiply them."""
    return lambda *args: test(*args).astype(np.float64)


_NUMPY: dict[str, Callable[..., _Values]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": lambda a, b: np.floor(a / b),  # exact below FOREVER, and far quicker than floor_divide
    "%": lambda a, b: a - np.floor(a / b) * b,
    "**": _power,
    "neg": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "float": np.positive,
    "<": _as_number(np.less),
    "<=": _as_number(np.less_equal),
    ">": _as_number(np.greater),
    ">=": _as_number(np.greater_equal),
    "==": _as_number(np.equal),
    "!=": _as_number(np.not_equal),
    "and": _as_number(np.logical_and),
    "or": _as_number(np.logical_or),
    "not": _as_number(np.logical_not),
    "count": lambda table, x: np.searchsorted(table, x, side="right").astype(np.float64),
    "item": lambda table, index: table.take(np.asarray(index, dtype=np.intp), mode="clip"),
}
# As Python has them: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10.
_OF_FRACTIONS = {"//": np.floor_divide, "%": np.mod}


class _Walk:
    """One pass over some steps. `scratch` has the ids of the nodes whose values may be written over."""

    def __init__(self, steps: Floats, scratch: Container[int]) -> None:
        self.steps = steps
        self.scratch = scratch
        self.known: dict[int, _Values] = {}  # by the id of a node, since nodes are shared

    def values(self, node: Expr) -> _Values:
        if node is STEP:
            return self.steps
        if node.value is not None and not isinstance(node.value, tuple):
            return float(node.value)
        if id(node) not in self.known:
            self.known[id(node)] = self._work_out(node)
        return self.known[id(node)]

    def spread(self, node: Expr) -> Floats:
        """A value for each step."""
        values = self.values(node)
        if isinstance(values, np.ndarray) and values.ndim:
            return values
        return np.full(self.steps.shape, values)

    def _work_out(self, node: Expr) -> _Values:
        if node.value is not None:
            return np.array(node.value, dtype=np.float64)
        if isinstance(node, Op):
            return self._apply(node)
        if isinstance(node, At):
            body, clock = node.args
            return _Walk(self.spread(clock), self.scratch).spread(body)
        if isinstance(node, Phases):
            return self._select(node)
        return self.values(node.args[0])

    def _apply(self, node: Op) -> _Values:
        function = _NUMPY.get(node.name) or getattr(np, node.name)
        if node.name in _OF_FRACTIONS and not node.integer:
            function = _OF_FRACTIONS[node.name]
        operands = [self.values(arg) for arg in node.args]
        for arg, operand in zip(node.args, operands, strict=True):
            if id(arg) in self.scratch and isinstance(function, np.ufunc) and np.ndim(operand):
                in_place: Floats = function(*operands, out=operand)
                return in_place
        return function(*operands)

    def _select(self, node: Phases) -> Floats:
        """Each phase is evaluated on its own steps only."""
        stretches, steps = node.stretches, self.steps
        if len(stretches) == 1:
            return self.spread(stretches[0].value)
        # Not the stretches' whole ends: a fit to a log moves both the ends and the steps by fractions.
        ends = [float(stretch.phase.until) for stretch in stretches[:-1]]
        first, last = np.searchsorted(ends, (steps.min(), steps.max()), side="right")
        if first == last:
            return self.spread(stretches[first].value)
        result = np.full(steps.shape, np.nan)
        edges = [-np.inf, *ends, np.inf]
        for index in range(first, last + 1):
            inside = (steps >= edges[index]) & (steps < edges[index + 1])
            if inside.any():
                result[inside] = _Walk(steps[inside], self.scratch).values(stretches[index].value)
        return result


def _scratch(expr: Expr) -> set[int]:
    """The intermediate results that only one node reads. Writing over them spares the allocator."""
    readers = Counter(id(arg) for node in nodes(expr) for arg in node.args)

    def is_own_array(node: Expr) -> bool:
        if readers[id(node)] != 1 or node.value is not None:
            return False
        return isinstance(node, Op) or (isinstance(node, Named) and is_own_array(node.args[0]))

    return {id(node) for node in nodes(expr) if is_own_array(node)}


def evaluate(expr: Expr, steps: ArrayLike) -> Floats:
    """Values at steps that are known to be valid. Overflow shows as infinity or NaN."""
    steps = np.asarray(steps)
    flat = steps.reshape(-1)
    scratch = _scratch(expr) if flat.size > _CHUNK else ()
    result = np.empty(steps.size)
    with np.errstate(all="ignore"):
        for start in range(0, flat.size, _CHUNK):
            chunk = flat[start : start + _CHUNK].astype(np.float64, copy=False)
            result[start : start + _CHUNK] = _Walk(chunk, scratch).values(expr)
    return result.reshape(steps.shape)


def finite_values(expr: Expr, steps: ArrayLike) -> Floats:
    values = evaluate(expr, steps)
    if not np.isfinite(values).all():
        step = int(np.asarray(steps)[~np.isfinite(values)].min())
        raise ScheduleError(f"The curve overflows at step {step:,}: it grows past the largest float.")
    return values


def valid_steps(steps: object) -> NDArray[Any]:
    """A caller's steps as an array, or an error that names the first bad one."""
    rule = "a step is a whole number from 0 to 2**53 - 1"
    if isinstance(steps, range) and steps:
        valid_steps([steps[0], steps[-1]])
    try:
        array = np.arange(steps.start, steps.stop, steps.step) if isinstance(steps, range) else np.asarray(steps)
    except (ValueError, OverflowError):
        raise invalid("step", steps, rule) from None
    except MemoryError:
        raise invalid("step", steps, "so many values do not fit in memory") from None
    if array.dtype.kind not in "iuf":
        raise invalid("step", steps, rule)
    if array.size == 0:
        return array
    whole = array.dtype.kind != "f" or (np.floor(array) == array).all()
    if whole and array.min() >= 0 and float(array.max()) < FOREVER:
        return array
    wide = array.astype(np.float64)
    good = (wide >= 0) & (wide < FOREVER) & (np.floor(wide) == wide)
    raise invalid("step", array[~good][0].item(), rule)

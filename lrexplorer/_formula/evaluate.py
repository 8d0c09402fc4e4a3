"""The numpy walker: a formula's values at any steps."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import ScheduleError, invalid
from .expr import FOREVER, STEP, At, Expr, Op, Phases

Floats: TypeAlias = NDArray[np.float64]
_Values: TypeAlias = Floats | float  # one number stands for the same at every step
_Known: TypeAlias = dict[int, _Values]  # by the id of a node, since nodes are shared

_CHUNK = 16_384  # intermediate arrays stay in cache, and most chunks lie within one phase
_UNDERFLOW = -746  # exp() of less is 0


def _power(base: _Values, exponent: _Values) -> _Values:
    if not (isinstance(base, float) and 0 < base < 1):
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
    "item": lambda table, index: table.take(index.astype(np.intp), mode="clip"),
}
# As Python has them: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10.
_OF_FRACTIONS = {"//": np.floor_divide, "%": np.mod}


def _walk(node: Expr, steps: Floats, known: _Known) -> _Values:
    if node is STEP:
        return steps
    if node.value is not None and not isinstance(node.value, tuple):
        return float(node.value)
    if id(node) not in known:
        known[id(node)] = _work_out(node, steps, known)
    return known[id(node)]


def _work_out(node: Expr, steps: Floats, known: _Known) -> _Values:
    if node.value is not None:
        return np.array(node.value, dtype=np.float64)
    if isinstance(node, Op):
        function = _NUMPY.get(node.name) or getattr(np, node.name)
        if node.name in _OF_FRACTIONS and not node.integer:
            function = _OF_FRACTIONS[node.name]
        return function(*[_walk(arg, steps, known) for arg in node.args])
    if isinstance(node, At):
        body, clock = node.args
        return _spread(body, _spread(clock, steps, known), {})
    if isinstance(node, Phases):
        return _select(node, steps, known)
    return _walk(node.args[0], steps, known)


def _spread(node: Expr, steps: Floats, known: _Known) -> Floats:
    """A value for each step."""
    values = _walk(node, steps, known)
    if isinstance(values, np.ndarray) and values.ndim:
        return values
    return np.full(steps.shape, values)


def _select(node: Phases, steps: Floats, known: _Known) -> Floats:
    """Each phase is evaluated on its own steps only."""
    stretches = node.stretches
    if len(stretches) == 1:
        return _spread(stretches[0].value, steps, known)
    # Not the stretches' whole ends: a fit to a log moves both the ends and the steps by fractions.
    ends = [float(stretch.phase.until) for stretch in stretches[:-1]]
    first, last = np.searchsorted(ends, (steps.min(), steps.max()), side="right")
    if first == last:
        return _spread(stretches[first].value, steps, known)
    result = np.full(steps.shape, np.nan)
    edges = [-np.inf, *ends, np.inf]
    for index in range(first, last + 1):
        inside = (steps >= edges[index]) & (steps < edges[index + 1])
        if inside.any():
            result[inside] = _walk(stretches[index].value, steps[inside], {})
    return result


def evaluate(expr: Expr, steps: ArrayLike) -> Floats:
    """Values at steps that are known to be valid. Overflow shows as infinity or NaN."""
    steps = np.asarray(steps)
    flat = steps.reshape(-1)
    result = np.empty(steps.size)
    with np.errstate(all="ignore"):
        for start in range(0, flat.size, _CHUNK):
            chunk = flat[start : start + _CHUNK].astype(np.float64, copy=False)
            result[start : start + _CHUNK] = _walk(expr, chunk, {})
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

"""The numpy walker: a formula's values at any steps."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import ScheduleError, invalid
from .expr import FOREVER, STEP, At, Expr, Op, Phases

Floats: TypeAlias = NDArray[np.float64]

_CHUNK = 16_384  # intermediate arrays stay in cache, and most chunks lie within one phase


def _power(base: Any, exponent: Any) -> Any:
    if np.ndim(base) or not 0 < base < 1:
        return np.power(base, exponent)
    # pow is many times slower where it underflows, and a long decay is nearly all underflow.
    return np.power(base, exponent, out=np.zeros(exponent.shape), where=exponent < -746 / np.log(base))


_NUMPY: dict[str, Callable[..., Any]] = {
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
    "count": lambda table, x: np.searchsorted(table, x, side="right").astype(np.float64),
    "item": lambda table, index: table.take(index.astype(np.intp), mode="clip"),
}


def _walk(node: Expr, steps: Floats, memo: dict[int, Any]) -> Any:
    if node is STEP:
        return steps
    if node.value is not None and not isinstance(node.value, tuple):
        return float(node.value)
    if id(node) not in memo:
        result: Any
        if node.value is not None:
            result = np.array(node.value, dtype=np.float64)
        elif isinstance(node, Op):
            function = _NUMPY.get(node.name) or getattr(np, node.name)
            result = function(*[_walk(arg, steps, memo) for arg in node.args])
        elif isinstance(node, At):
            result = _spread(node.args[0], _spread(node.args[1], steps, memo), {})
        elif isinstance(node, Phases):
            result = _select(node, steps, memo)
        else:
            result = _walk(node.args[0], steps, memo)
        memo[id(node)] = result
    return memo[id(node)]


def _spread(node: Expr, steps: Floats, memo: dict[int, Any]) -> Floats:
    result: Floats = _walk(node, steps, memo)
    return result if np.ndim(result) else np.full(steps.shape, result)


def _select(node: Phases, steps: Floats, memo: dict[int, Any]) -> Floats:
    if not node.ends:
        return _spread(node.values[0], steps, memo)
    ends = np.array([end.value for end in node.ends], dtype=np.float64)
    first, last = np.searchsorted(ends, (steps.min(), steps.max()), side="right")
    if first == last:
        return _spread(node.values[first], steps, memo)
    result = np.full(steps.shape, np.nan)
    edges = [-np.inf, *ends, np.inf]
    for index in range(first, last + 1):
        inside = (steps >= edges[index]) & (steps < edges[index + 1])
        if inside.any():
            result[inside] = _walk(node.values[index], steps[inside], {})
    return result


def evaluate(expr: Expr, steps: Any) -> Floats:
    """Values at steps that are known to be valid. Overflow shows as infinity or NaN."""
    steps = np.asarray(steps)
    flat, result = steps.reshape(-1), np.empty(steps.size)
    with np.errstate(all="ignore"):
        for start in range(0, flat.size, _CHUNK):
            chunk = flat[start : start + _CHUNK].astype(np.float64, copy=False)
            result[start : start + _CHUNK] = _walk(expr, chunk, {})
    return result.reshape(steps.shape)


def finite_values(expr: Expr, steps: Any) -> Floats:
    values = evaluate(expr, steps)
    if not np.isfinite(values).all():
        step = int(np.asarray(steps)[~np.isfinite(values)].min())
        raise ScheduleError(f"The curve overflows at step {step:,}: it grows past the largest float.")
    return values


def valid_steps(steps: object) -> NDArray[Any]:
    """A caller's steps as an array, or an error that names the first bad one."""
    rule = "a step is a whole number from 0 to 2**53 - 1"
    try:
        array = np.asarray(steps)
    except ValueError:
        raise invalid("step", steps, rule) from None
    if array.dtype.kind not in "iuf":
        raise invalid("step", steps, rule)
    if array.size:
        whole = array.dtype.kind != "f" or (np.floor(array) == array).all()
        if not (whole and array.min() >= 0 and float(array.max()) < FOREVER):
            wide = array.astype(np.float64)
            good = (wide >= 0) & (wide < FOREVER) & (np.floor(wide) == wide)
            raise invalid("step", array[~good][0].item(), rule)
    return array

"""Parameters that remember where they came from, so that generated code can link them by identity.

Each is a plain number or table to all but `Kind.bind`, which hands the policy's body its node.
"""

from typing import Any

from .._formula.expr import Expr, lift


class Traced:
    node: Expr


class _TracedInt(int, Traced):
    pass


class _TracedFloat(float, Traced):
    pass


class _TracedTable(tuple[Any, ...], Traced):
    pass


def traced(node: Expr, value: Any = None) -> Any:
    """The node's value, as a parameter. A table that still holds "previous" gives its own `value`."""
    value = node.value if value is None else value
    result: Traced
    if isinstance(value, tuple):
        result = _TracedTable(value)
    elif isinstance(value, int):
        result = _TracedInt(value)
    else:
        result = _TracedFloat(value)
    result.node = node
    return result


def node_of(number: float) -> Expr:
    return number.node if isinstance(number, Traced) else lift(number)

"""How a policy is defined, and the register of those that are."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from .._errors import ScheduleError, invalid, unknown
from .._formula.expr import Const, Expr, Operand, Var
from .kinds import Record, kind_of

GROUP_BASE = Var("base", integer=False)  # a parameter group's own starting value


class Curve(NamedTuple):
    """What a policy's body returns."""

    value: Operand
    length: Operand | None = None
    quantity: str = "lr"
    momentum: Operand | None = None  # a second curve, which the original drives with the first
    per_group: Expr | None = None  # in terms of GROUP_BASE, where groups do not just keep their ratios
    warning: str = ""


class Definition:
    """A policy, as read from its function's signature and docstring. A combinator's `family` is empty."""

    def __init__(
        self, policy_id: str, body: Any, family: str, glossary: Mapping[str, str], example: Mapping[str, Any]
    ) -> None:
        self.id, self.body, self.family, self.glossary, self.example = policy_id, body, family, glossary, example
        self._annotations = dict(body.__annotations__)

    @cached_property
    def parameters(self) -> Record:
        found = inspect.signature(self.body).parameters.values()
        defaults = {each.name: each.default for each in found if each.default is not each.empty}
        return Record({each.name: kind_of(self._annotations[each.name]) for each in found}, defaults)

    @cached_property
    def doc(self) -> str:
        return inspect.getdoc(self.body) or ""

    @property
    def summary(self) -> str:
        return self.doc.partition("\n")[0]


DEFINITIONS: dict[str, Definition] = {}
NO_CURVE: dict[str, str] = {}  # ids that people may ask for, and why there is nothing to show


def definition(policy_id: object) -> Definition:
    if isinstance(policy_id, str):
        if policy_id in DEFINITIONS:
            return DEFINITIONS[policy_id]
        if policy_id in NO_CURVE:
            raise ScheduleError(f"{policy_id} has no curve to show: {NO_CURVE[policy_id]}.")
    raise unknown("policy", policy_id, policies())


def policies() -> list[str]:
    """Every policy id."""
    return [each.id for each in DEFINITIONS.values() if each.family]


def require(holds: object, parameter: object, rule: str) -> None:
    """Refuse a combination of parameters, naming the one to change."""
    if not holds:
        assert isinstance(parameter, Const)
        raise invalid(parameter.name, parameter.value, rule)


def require_fit(warmup: Operand, total: Operand) -> None:
    assert isinstance(total, Const)
    require(warmup <= total, warmup, f"the warm-up must fit in {total.name} ({total:,})")

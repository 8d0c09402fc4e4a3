"""What every target has in common: a function for each curve of a plan, and the groups' rates."""

import json
import textwrap
from itertools import groupby
from typing import Any

from .._formula.evaluate import evaluate
from .._formula.expr import Const, nodes
from .._formula.numbers import rounded, written
from .._formula.sampling import summit, telling_steps
from .._formula.timeline import spans
from .._model.kinds import Maybe, Number
from .._model.plan import DRIVEN, LayerDecay, Plan, group_rates, resolved_curves
from .._model.policy import GROUP_BASE
from .._model.schedule import Schedule, curve_of, definition_of, expr_of, horizon_of
from .lowering import qualified
from .source import Dialect, Source
from .wrapping import WIDTH

_BASES = {"lr": "BASE_LR", "weight_decay": "BASE_WEIGHT_DECAY"}
_WRAPPERS = ("scale", "clamp", "hold", "repeat", "lasting", "by_tokens")  # each holds one schedule
_RESERVED = (
    "schedule",
    "group_rates",
    "make_scheduler",
    "make_optimizer",
    "Scheduler",
    "group",
    "optimizer",
    "labels",
    "rate",
    "self",
    "base",
    "ratio",
    "layer",
    "name",
    "groups",
    "adamw",
    "rate_factor",
    "group_factor",
    "group_factors",
    "keep_settings",
    "made_with",
    "save_step",
    "load_step",
    "functools",
    "inspect",
    "warnings",
    "group_weight_decay",
    "get_scheduler",
    "TRAINING_ARGUMENTS",
)


class Script(Source):
    """A file with `schedule(step)` for the plan's first curve, and a function for each other one."""

    def __init__(self, plan: Plan, dialect: Dialect, *, per_group: bool = False, base_lr: float | None = None) -> None:
        """`base_lr` is for a built-in that needs the optimizer to have that rate."""
        super().__init__(dialect, *_RESERVED)
        self.plan = plan
        if base_lr:
            self.constants["BASE_LR"], self.values["BASE_LR"] = self.literal(Const(base_lr)), base_lr
        self._leading: list[str] = []
        names = list(resolved_curves(plan))
        self.functions = {names[0]: "schedule"} | {name: self.claim(name.lower()) for name in names[1:]}
        own = {
            name: self.claim(f"{name.lower()}_lr") for name, group in plan.groups.items() if isinstance(group, Schedule)
        }
        self._names |= set(_BASES.values())
        for name, function in self.functions.items():
            self._curve(name, function, resolved_curves(plan)[name], per_group and name == "weight_decay")
        for name, function in own.items():
            self._curve("", function, group_rates(plan, every_layer=False)[name], per_group=False)
        if plan.groups:
            self._group_rates(own)

    def _curve(self, quantity: str, function: str, schedule: Schedule, per_group: bool) -> None:
        brought_along = quantity == "momentum" and quantity not in self.plan.curves  # so it shares the rate's constants
        prefix = "" if function == "schedule" or brought_along else f"{function}_"
        renames = {"step": "switch_step"} | ({"*final": "final_lr"} if quantity == "lr" else {})
        level = _level(schedule)
        rules = curve_of(schedule).per_group
        base = _BASES.get(quantity)
        if base and level is not None and self.values.get(base, level) == level and (level > 0 or rules is not None):
            self.constants[base], self.values[base] = self.literal(level), level.value
            self._defined[base, self.constants[base]] = renames[prefix + level.name] = base
        self._leading += [
            _BASES.get(quantity, ""),
            *(renames.get(f"*{name}", prefix + name).upper() for name in schedule.params),
        ]
        if per_group and rules is not None:
            self.function("group_weight_decay", qualified(rules, prefix, renames), GROUP_BASE)
            result = "group_weight_decay(step, BASE_WEIGHT_DECAY)" if level else "0.0"
            self.blocks.append(self._def(function, [f"return {result}"]))
        else:
            expr = qualified(expr_of(schedule), prefix, renames)
            self.function(function, expr)

    def base(self, quantity: str) -> str:
        """The constant that an optimizer is made with. A curve with no such parameter lends its peak."""
        name = _BASES[quantity]
        if name not in self.constants:
            peak = summit(expr_of(resolved_curves(self.plan)[quantity]), self.plan.run.total_steps).value
            self.constants[name] = written(rounded(peak, 6) if peak > 1e-30 else 1.0)
            self.remarks[name] = "for the optimizer: the curve does not depend on it"
        return name

    def argument(self, value: Any, *, share: bool = False) -> str:
        """An argument of a built-in, in terms of the constants if they give it in just one way.

        A `share` is a rate divided by BASE_LR.
        """
        if isinstance(value, str | bool):
            return string(value) if isinstance(value, str) else repr(value)
        known = {name: each for name, each in self.values.items() if type(each) is type(value)}
        ways = [known]
        if isinstance(value, int):
            ways.append({f"{a} - {b}": known[a] - known[b] for a in known for b in known})
            ways.insert(1, {f"{name} - 1": each - 1 for name, each in known.items()})
        elif share:
            ways.append({f"{name} / BASE_LR": rounded(each / known["BASE_LR"], 15) for name, each in known.items()})
            ways.append(
                {f"1 / {name}": rounded(1 / n, 15) for name, n in self.values.items() if isinstance(n, int) and n}
            )
        for way in ways if value not in (0, 1) else ():
            if len(names := [name for name, each in way.items() if each == value]) == 1:
                return names[0]
        return f"[{', '.join(map(self.argument, value))}]" if isinstance(value, tuple) else self.literal(Const(value))

    def _group_rates(self, own: dict[str, str]) -> None:
        entries = []
        for name, group in self.plan.groups.items():
            if isinstance(group, LayerDecay):
                decay = self.constant(f"{name}_decay", written(group.decay))
                layers = self.constant(f"{name}_layers", written(group.layers))
                entries.append(
                    f"**{{\n            {string(name + '.')} + str(layer): schedule(step)"
                    f"\n            * {decay} ** ({layers} - 1 - layer)"
                    f"\n            for layer in range({layers})\n        }}"
                )
            elif isinstance(group, Schedule):
                entries.append(f"{string(name)}: {own[name]}(step)")
            else:
                factor = "" if group == 1 else self.constant(f"{name}_multiplier", written(group)) + " * "
                entries.append(f"{string(name)}: {factor}schedule(step)")
        self.blocks.append(
            'def group_rates(step):\n    """The learning rate of each parameter group, by name."""\n'
            "    return {\n" + "".join(f"        {entry},\n" for entry in entries) + "    }"
        )

    def finish(self, usage: str = "") -> str:
        warnings = dict.fromkeys(
            textwrap.fill(curve_of(curve).warning, WIDTH) for curve in resolved_curves(self.plan).values()
        )
        paragraphs = [textwrap.fill(_description(self.plan.schedule), WIDTH - 6), *warnings, usage]
        if free := [function for name, function in self.functions.items() if name not in DRIVEN]:
            calls = ", ".join(f"{function}(step)" for function in free)
            paragraphs.append(textwrap.fill(f"Call these in your training loop: {calls}.", WIDTH))
        docstring = "\n\n".join(filter(None, paragraphs))
        return self.text(docstring + "\n" * ("\n" in docstring), self._leading)


def base_arguments(plan: Plan) -> str:
    """What the optimizer has to be made with, as words."""
    return " and ".join(f"{name}={base}" for name, base in _BASES.items() if name in plan.curves)


def _description(schedule: Schedule) -> str:
    summary = definition_of(schedule).summary
    if definition_of(schedule).family:
        warming, _, rest = summary.partition(", then ")
        skipped = warming == "Linear warm-up" and spans(expr_of(schedule))[0].phase.role != "warmup"
        return rest[0].upper() + rest[1:] if skipped else summary
    if "schedule" in schedule.params:
        return f"{_description(schedule.params['schedule'])} {summary}"
    names = [span.phase.name for span in spans(expr_of(schedule)) if span.phase.role != "after"]
    names = [name for name, _ in groupby(names)]
    return f"{summary[:-1]}: {', then '.join(names)}." if 0 < len(names) < 9 and all(names) else summary


def _level(schedule: Schedule) -> Const | None:
    """The parameter that sets the height of the whole curve.

    Of a policy, the rate whose name says so, or else the first. Of a composition, the rate at its peak.
    """
    if schedule.policy in _WRAPPERS:
        return _level(schedule.params["schedule"])
    rates = {}
    for name, kind, value in definition_of(schedule).parameters.members(schedule.params):
        kind = kind.kind if isinstance(kind, Maybe) else kind
        if isinstance(kind, Number) and kind.is_rate and value is not None:
            rates[name] = value
    if rates:
        name = next(name for hint in ("peak", "base_", "max_lr", "warmup_target", "") for name in rates if hint in name)
        return Const(rates[name], name)
    expr = qualified(expr_of(schedule), "", {})
    peak = evaluate(expr, telling_steps(expr_of(schedule), 0, horizon_of(schedule), 50)).max()
    inner = [node for node in nodes(expr) if isinstance(node, Const) and node.name and isinstance(node.value, float)]
    return max((rate for rate in inner if peak / 2 <= rate.value <= 1.1 * peak), key=float, default=None)


def string(text: str) -> str:
    """A user's text as a Python string literal."""
    return json.dumps(text, ensure_ascii=False)

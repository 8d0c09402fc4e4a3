"""optax schedules, which run under `jax.jit` in float32 and int32."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from ..._formula.evaluate import evaluate
from ..._formula.expr import PI, Expr, Op, op, rewrite
from ..._formula.numbers import rounded, written
from ..._formula.shapes import maximum
from ..._model.plan import Plan
from ..._model.schedule import Schedule, expr_of
from ..curves import Script, string
from ..lowering import INT32
from ..native import Proposal, arguments, comment, in_a_row, past_the_run, proposal, translated
from ..pieces import NoBuiltIn, Piece, Samples
from ..source import Dialect
from ..target import Options, Target
from ..wrapping import wrapped

_JAX = Dialect("jnp", narrow=True, signature="(step{})", prologue="step = jnp.asarray(step, dtype=jnp.int32)")
_ANGLE_ERROR = 5e-7  # relative, after a few roundings to float32
_SHAPES = ("linear", "cosine", "polynomial", "exponential", "stairs", "drops")
_HYPERPARAMETERS = {"lr": "learning_rate", "weight_decay": "weight_decay", "momentum": "b1", "beta1": "b1"}

_OPTIMIZER = '''def make_optimizer():
    """AdamW, with every scheduled setting."""
    return optax.inject_hyperparams(optax.adamw)(
{settings}    )'''

_GROUPED_OPTIMIZER = '''def make_optimizer(labels):
    """AdamW. `labels` gives each parameter the name of its group, or "default"."""

    def adamw(rate):
        return optax.inject_hyperparams(optax.adamw)(
{settings}        )

    groups = {{
        name: adamw(lambda step, name=name: group_rates(step)[name])
        for name in group_rates(0)
    }}
    return optax.multi_transform({{"default": adamw(schedule), **groups}}, labels)'''


class _JaxScript(Script):
    def _curve(self, quantity: str, function: str, schedule: Schedule, per_group: bool) -> None:
        super()._curve(quantity, function, schedule, per_group)
        self.blocks[-1] = comment(_drift(schedule, self.plan.run.total_steps)) + self.blocks[-1]


class _NativeScript(_JaxScript):
    """Each curve is one of optax's own schedules, if one is the same."""

    def _curve(self, quantity: str, function: str, schedule: Schedule, per_group: bool) -> None:
        curve = Samples(schedule, self.plan.run.total_steps)
        try:
            checked = (lambda build=build: _in_32_bits(build(), curve) for build in _proposals(curve))
            built_in = translated(curve, checked, "optax's schedules cannot be set to these values.")
        except NoBuiltIn as reason:
            super()._curve(quantity, function, schedule, per_group)
            self.blocks[-1] = comment(f"Not one of optax's own schedules. {reason}") + self.blocks[-1]
        else:
            self.imports.add("import optax")
            self.blocks.append(comment(past_the_run(curve, built_in)) + wrapped(f"{function} = {_python(built_in)}"))


def write(plan: Plan, options: Options) -> str:
    script = (_NativeScript if options.native else _JaxScript)(plan, _JAX)
    if any(_JAX.prologue in block for block in script.blocks):
        script.imports.add("import jax.numpy as jnp")
    settings = {_HYPERPARAMETERS[name]: f for name, f in script.functions.items() if name in _HYPERPARAMETERS}
    if "learning_rate" not in settings:
        arguments = "".join(f", {name}={function}" for name, function in settings.items())
        return script.finish(f"Use: optax.inject_hyperparams(optax.adamw)(learning_rate{arguments})" * bool(settings))
    if len(settings) == 1 and not plan.groups:
        return script.finish("Use: optax.adamw(learning_rate=schedule)")
    script.imports.add("import optax")
    template, indent = (_GROUPED_OPTIMIZER, 12) if plan.groups else (_OPTIMIZER, 8)
    settings |= {"learning_rate": "rate"} if plan.groups else {}
    script.blocks.append(
        template.format(settings="".join(f"{' ' * indent}{name}={f},\n" for name, f in settings.items()))
    )
    return script.finish()


def _drift(schedule: Schedule, total_steps: int) -> str:
    """A warning, where a cosine runs through so many waves that float32 loses its phase."""

    def rounded_off(node: Expr) -> Expr | None:
        if isinstance(node, Op) and node.name == "cos":
            return op("cos", node.args[0] + maximum(node.args[0] - 2 * PI, 0) * _ANGLE_ERROR)
        return None

    steps = np.floor(np.geomspace(1, INT32, 2_000)) - 1
    exact, blurred = (evaluate(expr, steps) for expr in (expr_of(schedule), rewrite(expr_of(schedule), rounded_off)))
    with np.errstate(all="ignore"):
        peak = np.maximum(np.maximum.accumulate(np.abs(exact)), np.abs(exact[steps < total_steps]).max())
        wrong = np.abs(blurred - exact) > 2e-5 * peak
    if not wrong.any():
        return ""
    step = int(steps[max(wrong.argmax() - 1, 0)])
    return f"Beyond step {step:,}, the float32 error can pass 2e-5 of the peak."


def _python(value: Any, name: str = "") -> str:
    if isinstance(value, Schedule):
        return f"{value.policy}({', '.join(f'{key}={_python(each, key)}' for key, each in arguments(value).items())})"
    if name == "boundaries_and_scales":
        return "{" + ", ".join(f"{written(step)}: {written(scale)}" for step, scale in dict(value).items()) + "}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{string(key)}: {_python(each)}" for key, each in value.items()) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_python, value))}]"
    return string(value) if isinstance(value, str) else repr(value) if isinstance(value, bool) else written(value)


def _proposals(curve: Samples) -> Iterator[Proposal]:
    schedule = curve.schedule
    if all(each.policy.startswith("optax.") for each in _parts(schedule)):
        yield lambda: schedule
    pieces = curve.pieces(_SHAPES)
    up, *rest = pieces
    if up.shape == "linear" and rest:
        warmup = {"init_value": up.first, "peak_value": up.last, "warmup_steps": up.steps}
        down = rest[0]
        if down.shape == "constant" and up.first < up.last:
            yield proposal("optax.warmup_constant_schedule", **warmup)
        elif down.shape == "cosine":
            total = up.steps + down.steps
            yield proposal("optax.warmup_cosine_decay_schedule", **warmup, decay_steps=total, end_value=down.last)
        elif down.shape in ("exponential", "stairs"):
            yield proposal("optax.warmup_exponential_decay_schedule", **warmup, **_exponential(down))
    if rest and all(piece.shape == "constant" and piece.first for piece in pieces):
        scales = {later.start: rounded(later.first / piece.first, 12) for piece, later in pairwise(pieces)}
        yield proposal("optax.piecewise_constant_schedule", init_value=up.first, boundaries_and_scales=scales)
    yield from in_a_row(pieces, _built_in)


def _exponential(piece: Piece) -> dict[str, Any]:
    steps, rate = piece.steps, piece.number
    if piece.shape == "exponential" and abs(rate - 1) < 0.01:  # float32 would round it, and the error compounds
        steps = piece.until - piece.start if piece.until < INT32 else 10 ** round(-math.log10(abs(rate - 1)))
        rate = rounded(rate**steps, 11)
    return {"transition_steps": steps, "decay_rate": rate, "staircase": piece.shape == "stairs"}


def _built_in(piece: Piece) -> Schedule:
    params: dict[str, Any] = {"init_value": piece.first}
    if piece.shape == "constant":
        return Schedule("optax.constant_schedule", {"value": piece.first})
    if piece.shape == "cosine":
        if not piece.first:
            raise NoBuiltIn("Its cosines are multiples of their first value, so none can start at 0.")
        params |= {"decay_steps": piece.steps, "alpha": rounded(piece.last / piece.first, 12)}
        return Schedule("optax.cosine_decay_schedule", params)
    if piece.shape == "drops":
        params |= {"boundaries_and_scales": dict.fromkeys(piece.marks, piece.number)}
        return Schedule("optax.piecewise_constant_schedule", params)
    if piece.shape in ("exponential", "stairs"):
        return Schedule("optax.exponential_decay", params | _exponential(piece))
    params |= {"end_value": piece.last, "transition_steps": piece.steps}
    return Schedule(
        f"optax.{piece.shape}_schedule", params | ({"power": piece.number} if piece.shape != "linear" else {})
    )


def _parts(schedule: Schedule) -> Iterator[Schedule]:
    yield schedule
    for part in schedule.params.get("schedules", ()) if schedule.policy == "optax.join_schedules" else ():
        yield from _parts(part)


def _in_32_bits(schedule: Schedule, curve: Samples) -> Schedule:
    """Refuse what optax would get wrong under `jax.jit`, in float32 and int32."""
    for part in _parts(schedule):
        params = part.params
        steps = [part.length or 0, *(row[0] for row in params.get("boundaries_and_scales") or ())]
        if max([*steps, *params.get("boundaries", ()), *(v for v in params.values() if isinstance(v, int))]) >= INT32:
            raise NoBuiltIn("Its steps would overflow int32.")
        if params.get("exponent", 1) < 0.5:
            raise NoBuiltIn("In float32, so low an exponent magnifies its rounding near the end of the decay.")
        rate, period, power = params.get("decay_rate", 1), params.get("transition_steps", 0), params.get("power", 1)
        # XLA divides by multiplying with a rounded reciprocal.
        reciprocal = np.float32(1 / (period or 1))
        left = 1 - (period or 1) * float(reciprocal)
        if power % 1 and (left < 0 or left**power > 1e-5):
            raise NoBuiltIn(
                f"Under jax.jit, float32 rounding makes its polynomial end {'in NaN' if left < 0 else 'too high'}."
            )
        if rate in (0, 1) or not period:
            continue
        if abs(rate - 1) < 0.003:
            raise NoBuiltIn(f"float32 rounds a decay_rate of {rate}, and the error compounds.")
        if params["staircase"]:
            drops = np.arange(1, 1 + math.ceil(-12 / math.log(rate)) if rate < 1 else 100)  # those that still show
            drops = drops[drops * period < min(curve.until, INT32)]
            found = np.floor(np.array([drops * period - 1, drops * period], np.float32) * reciprocal)
            if (found != [drops - 1, drops]).any():
                raise NoBuiltIn(
                    f"In float32, its staircase misplaces some of the drops that come every {period:,} steps."
                )
    return schedule


TARGET = Target(write, order=2, has_built_ins=True)

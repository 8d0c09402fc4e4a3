"""optax schedules, which run under `jax.jit` in float32 and int32."""

from collections.abc import Mapping, Sequence
from functools import partial

from lrexplorer._core.combinators.follow import is_follower
from lrexplorer._core.parameters import parts
from lrexplorer._core.plan import counts_epochs, stated_run
from lrexplorer._core.schedule import Schedule, expr_of
from lrexplorer._errors import invalid

from ..curves import NoBuiltIn, Script, steady_curves
from ..forms import FunctionScript, ModuleScript
from ..printer import Routine
from ..printer.lines import Lines, block, docstring, fitted, function, indented, string
from ..printer.narrowing import INT32, drift
from ..printer.printing import Dialect
from ..tracing import TracedPlan
from . import Options, optax_built_ins, refuse_epochs

_JAX = Dialect("jnp", narrow=True, prologue="{step} = jnp.asarray({step}, dtype=jnp.int32)")
_ON_RESUMING = "A checkpoint holds only the count of updates, so a resume takes these values."


def module_form(plan: TracedPlan, options: Options) -> str:
    script = ModuleScript(plan, _JAX)
    _add_curves(script, options)
    if usage := _usage_of_one_curve(script):
        return script.text(usage)
    steady = {
        name: script.show(value) for name, value in steady_curves(plan, {"weight_decay", "momentum", "beta1"}).items()
    }
    _add_make_optimizer(script, steady)
    return script.text()


def function_form(plan: TracedPlan, options: Options) -> str:
    script = FunctionScript(plan, _JAX)
    _add_curves(script, options)
    resuming = [_ON_RESUMING] if options.native else []
    if usage := _usage_of_one_curve(script):
        return script.text(usage, *resuming)
    steady = {name: script.setting(name) for name in script.settings}
    opening = ["settings = settings or {}"]
    if plan.plan.groups:
        opening += ["", block("def group_rates(step):", script.named_rates())]
    _add_make_optimizer(script, steady, [*script.keywords, "settings=None"], opening)
    return script.text(*resuming)


def _add_curves(script: Script, options: Options) -> None:
    plan = script.plan
    if plan.run.total_steps > INT32 and (stated_run(plan) or plan.schedule.length):
        raise invalid(
            "total_steps", plan.run.total_steps, f"optax counts in int32, so a run has at most {INT32:,} steps"
        )
    script.add_curves(partial(_add_built_in if options.native else _add_formula, script))


def _add_formula(script: Script, function: str, schedule: Schedule, *remarks: str) -> None:
    script.imports.add("import jax.numpy as jnp")
    script.add_curve(function, schedule, *remarks, drift(expr_of(schedule), script.plan.run.total_steps))


def _add_built_in(script: Script, function: str, schedule: Schedule) -> None:
    """One of optax's own schedules, if one is the same curve. A curve that follows another calls that."""
    if any(is_follower(part) for _, part in parts(schedule)):
        _add_formula(script, function, schedule)
        return
    try:
        found = optax_built_ins.translated(script.traced, schedule)
    except NoBuiltIn as reason:
        _add_formula(script, function, schedule, f"Not one of optax's own schedules. {reason}")
        return
    script.imports.add("import optax")
    script.require(found.conditions)
    script.routines.append(
        Routine(function, [optax_built_ins.python(script, found.schedule)], "", [found.past_the_run])
    )


def _driven(script: Script) -> list[str]:
    return [name for name in ("lr", "weight_decay", script.momentum) if name and name in script.traced.curves]


def _usage_of_one_curve(script: Script) -> str:
    """How to use the schedule. It is empty if the plan has so much to drive that it gets a `make_optimizer`."""
    plan, driven = script.plan, _driven(script)
    if not driven:
        return "Call it in your training loop."
    if driven != ["lr"] or plan.groups:
        refuse_epochs(plan, "optax")
        return ""
    if counts_epochs(plan):
        return "Use: optax.adamw(learning_rate=lambda count: schedule(count // steps_per_epoch))"
    return "Use: optax.adamw(learning_rate=schedule)"


def _add_make_optimizer(
    script: Script, steady: Mapping[str, str], keywords: Sequence[str] = (), opening: Sequence[str] = ()
) -> None:
    """`steady` has the text of each setting that is one number. `opening` starts the function's body."""
    plan = script.plan
    script.imports.add("import optax")
    fixed, moving = {}, {}
    for curve in _driven(script):
        name = "b1" if curve == script.momentum else curve
        value = steady.get(curve) or script.reference(script.functions[curve])
        if name == "b1" and plan.momentum_groups:
            moving[name] = f"{value} if name in [{', '.join(map(string, plan.momentum_groups))}] else None"
        elif curve in steady:
            fixed[name] = value
        else:
            moving[name] = value
    rate = moving.pop("lr", "learning_rate")
    if plan.groups:
        rate = "rate_of(name)"

    body = list(opening)
    if moving:
        script.imports.add("import jax.numpy as jnp")
        body += _injecting(fixed, list(moving), may_lack_b1=bool(plan.momentum_groups))
        made = f"inject({', '.join([rate, *moving.values()])})"
    else:
        made = f"optimizer({', '.join([rate, *_keywords(fixed), '**options'])})"
    usage = ["`options` go to the optimizer, such as mask= or b2=."]
    if moving.get("b1") or fixed.get("b1"):
        usage[0] += " It must take b1=."
    if any(keyword.startswith("settings") for keyword in keywords):
        usage.append("`settings` go to the schedule.")
    first = [] if "lr" in plan.curves else ["learning_rate"]
    if plan.groups:
        usage.append('`labels` gives each parameter the name of its group, or "default".')
        first = ["labels"]
        body += _for_each_group(made, script.call(script.functions["lr"]))
    else:
        body += fitted(f"return {made}")
    arguments = [*first, "optimizer=optax.adamw", *keywords, "**options"]
    script.blocks.append(function("make_optimizer", arguments, [*docstring(*usage), *body]))


def _keywords(settings: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items()]


def _injecting(fixed: Mapping[str, str], moving: list[str], *, may_lack_b1: bool) -> Lines:
    """Only the settings that move are injected, so that `b2` and the like stay as the optimizer has them."""
    passed = _keywords({name: name for name in moving} | dict(fixed))
    lines = []
    if may_lack_b1 and "b1" in moving:
        passed[passed.index("b1=b1")] = "**given"
        lines.append('given = {} if b1 is None else {"b1": b1}')
    lines += fitted(f"return optimizer({', '.join(['learning_rate', *passed, '**options'])})", 2)
    return [
        "",
        block(f"def with_settings({', '.join(['learning_rate', *moving])}):", lines),
        "",
        "# By default they would be rounded to the parameters' type, such as bfloat16.",
        "inject = optax.inject_hyperparams(with_settings, hyperparam_dtype=jnp.float32)",
    ]


def _for_each_group(made: str, default_rate: str) -> Lines:
    return [
        "",
        "def rate_of(name):",
        f"    return lambda step: group_rates(step).get(name, {default_rate})",
        "",
        "groups = {}",
        'for name in ["default", *group_rates(0)]:',
        *indented(fitted(f"groups[name] = {made}", 2)),
        "return optax.multi_transform(groups, labels)",
    ]

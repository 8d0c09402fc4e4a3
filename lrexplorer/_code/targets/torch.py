"""Plain Python, and a torch scheduler around it."""

import textwrap
from collections.abc import Iterator
from typing import Any

from ..._formula.numbers import rounded
from ..._model.plan import DRIVEN, Plan, resolved_curves
from ..._model.schedule import Schedule, curve_of
from ..curves import Script
from ..native import Proposal, arguments, comment, in_a_row, past_the_run, proposal, steady_value, translated
from ..pieces import ENDLESS, NoBuiltIn, Piece, Samples, peak
from ..source import Dialect
from ..target import Options, Target
from ..wiring import with_wiring
from ..wrapping import wrapped

_SHAPES = ("linear", "cosine", "polynomial", "exponential", "stairs", "drops", "restarts")

MAKE_SCHEDULER = '''def make_scheduler(optimizer):
    """Call scheduler.step() after each optimizer.step().

    To resume, build the optimizer and the scheduler first, then load both state dicts.
    """
'''
CHECK_RATE = """\
    if optimizer.defaults["lr"] != BASE_LR:
        raise ValueError("Create the optimizer with lr=BASE_LR.")
"""
_CHECK_ONE_RATE = """\
    if any(group["lr"] != BASE_LR for group in optimizer.param_groups):
        raise ValueError("Create the optimizer with lr=BASE_LR, in every group.")
"""
_CHECK_DECAY = """\
    settings = [optimizer.defaults, *optimizer.param_groups]
    if all(each["weight_decay"] != BASE_WEIGHT_DECAY for each in settings):
        raise ValueError("Create the optimizer with weight_decay=BASE_WEIGHT_DECAY.")
"""
_KEEP_DECAY = """\
    for group in optimizer.param_groups:
        group.setdefault("initial_weight_decay", group["weight_decay"])
"""
_CHECK_MOMENTUM = """\
    if not {"betas", "momentum"} & optimizer.defaults.keys():
        raise ValueError("This optimizer has no momentum or betas to schedule.")
"""
_CHECK_GROUPS = """\
    names = {group.get("name") for group in optimizer.param_groups}
    if missing := [name for name in group_rates(0) if name not in names]:
        raise ValueError(f"The optimizer has no parameter group named {missing}.")
"""
_SCHEDULER = '''class Scheduler(torch.optim.lr_scheduler.LambdaLR):
    """Moves the optimizer's other settings along with its rate."""

    def step(self):
        super().step()
        step = self.last_epoch
        for group in self.optimizer.param_groups:
'''
_SET_DECAY_BY_RATIO = """ratio = group["initial_weight_decay"] / BASE_WEIGHT_DECAY
group["weight_decay"] = ratio * {}(step)
"""
_SET_DECAY_BY_RULE = """if base := group["initial_weight_decay"]:
    group["weight_decay"] = group_weight_decay(step, base)
"""
_SET_MOMENTUM = """if "betas" in group:
    group["betas"] = ({0}(step), *group["betas"][1:])
else:
    group["momentum"] = {0}(step)
"""
_GROUP_FACTOR = '''def group_factor(group):
    """A named group gets its own rate; any other keeps its ratio to BASE_LR."""
    name = group.get("name")
    if name not in group_rates(0):
        return lambda step: schedule(step) / BASE_LR
    group["initial_lr"] = BASE_LR
    return lambda step: group_rates(step)[name] / BASE_LR'''


def write(plan: Plan, options: Options) -> str:
    code = _write(plan, options.native)
    return with_wiring(code, plan, options.wiring) if options.wiring else code


def _write(plan: Plan, native: bool) -> str:
    why = ""
    if native:
        try:
            return _with_built_ins(plan)
        except NoBuiltIn as reason:
            why = f"Not torch's own schedulers. {reason}"
    script = Script(plan, Dialect(), per_group=True)
    add_scheduler(script, why)
    return script.finish()


def add_scheduler(script: Script, why: str) -> None:
    """`make_scheduler`, which drives the optimizer with the script's functions."""
    plan = script.plan
    script.imports.add("import torch")
    functions, checks, settings, factor = script.functions, "", "", "lambda step: 1.0"
    if "lr" in functions:
        checks, factor = CHECK_RATE, f"lambda step: schedule(step) / {script.base('lr')}"
    if plan.groups:
        script.blocks.append(_GROUP_FACTOR)
        checks, factor = (checks + _CHECK_GROUPS, "[group_factor(group) for group in optimizer.param_groups]")
    if "weight_decay" in functions:
        script.base("weight_decay")
        checks += _CHECK_DECAY + _KEEP_DECAY
        by_ratio = curve_of(resolved_curves(plan)["weight_decay"]).per_group is None
        settings += _SET_DECAY_BY_RATIO.format(functions["weight_decay"]) if by_ratio else _SET_DECAY_BY_RULE
    if momentum := functions.get("momentum") or functions.get("beta1"):
        checks += _CHECK_MOMENTUM
        settings += _SET_MOMENTUM.format(momentum)
    if settings:
        script.blocks.append(_SCHEDULER + textwrap.indent(settings, " " * 12).rstrip())
    scheduler = "Scheduler" if settings else "torch.optim.lr_scheduler.LambdaLR"
    result = comment(why, "    ") + wrapped(f"    return {scheduler}(optimizer, {factor})")
    script.blocks.append(MAKE_SCHEDULER + checks + result)


def _with_built_ins(plan: Plan) -> str:
    others = [name for name in plan.curves if name in DRIVEN and name != "lr"]
    steady_decay = others == ["weight_decay"] and steady_value(plan, "weight_decay")
    if plan.groups or "lr" not in plan.curves or (others and not steady_decay):
        raise NoBuiltIn("They schedule one learning rate, and this plan has more to drive.")
    curve = Samples(plan.schedule, plan.run.total_steps)
    built_in = translated(curve, _proposals(curve), "They cannot be set to these values.")
    parts = built_in.params.get("schedules", [built_in])
    script = Script(plan, Dialect(), base_lr=_base_lr(parts[0]))
    lines = [_call(script, part) for part in parts]
    if len(parts) > 1:
        milestones = script.argument(built_in.params["boundaries"])
        lines = [f"phases = [{', '.join(lines)}]", f"lr_scheduler.SequentialLR(optimizer, phases, {milestones})"]
    lines = ["lr_scheduler = torch.optim.lr_scheduler", *lines[:-1], f"return {lines[-1]}"]
    # These take rates, not factors, so groups with other rates would not keep their ratios.
    absolute = any({"eta_min", "max_lr"} & arguments(part).keys() for part in parts)
    checks = (_CHECK_ONE_RATE if absolute else CHECK_RATE) + _CHECK_DECAY * bool(steady_decay)
    note = comment(f"These give the rates of schedule(). {past_the_run(curve, built_in)}", "    ")
    script.imports.add("import torch")
    script.blocks.append(MAKE_SCHEDULER + checks + note + "\n".join(wrapped(f"    {line}") for line in lines))
    return script.finish()


def _base_lr(built_in: Schedule) -> float:
    rate: float = built_in.params.get("base_lr") or built_in.params.get("max_lr", 0)
    return rate


def _call(script: Script, schedule: Schedule) -> str:
    name, given = schedule.policy.removeprefix("torch."), arguments(schedule)
    if name != "CyclicLR":
        given.pop("base_lr", None)
    settings = (f"{key}={script.argument(value, share='factor' in key)}" for key, value in given.items())
    return f"lr_scheduler.{name}({', '.join(['optimizer', *settings])})"


def _proposals(curve: Samples) -> Iterator[Proposal]:
    schedule = curve.schedule
    own = schedule.policy.startswith("torch.") and schedule.params["steps_per_tick"] == 1
    if own and _base_lr(schedule) and schedule.params.get("factor") != 0:
        yield lambda: schedule
        if failure := next((span for span in curve.spans if span.phase.fails), None):
            raise NoBuiltIn(f"From step {failure.start:,}, {failure.phase.fails}.")
    if curve_of(schedule).momentum is not None:
        raise NoBuiltIn("None moves both the rate and the momentum like this, when stepped at each update.")
    pieces = curve.pieces(_SHAPES)
    base_lr = peak(pieces)
    if len(pieces) == 2 and pieces[0].shape == pieces[1].shape == "cosine" and pieces[0].first and pieces[1].last:
        up, down = pieces
        total = up.steps + down.steps + 1  # OneCycleLR reaches each turn a step early
        yield proposal(
            "torch.OneCycleLR",
            max_lr=up.last,
            total_steps=total,
            pct_start=(up.steps + 1) / total,
            cycle_momentum=False,
            div_factor=rounded(up.last / up.first, 12),
            final_div_factor=rounded(up.first / down.last, 12),
        )
    yield from in_a_row([*_leaving_zero(pieces)], lambda piece: _built_in(piece, base_lr, curve.until))


def _leaving_zero(pieces: list[Piece]) -> Iterator[Piece]:
    """LinearLR refuses to start at 0, so such a line gets its first step from a ConstantLR."""
    for piece in pieces:
        if piece.shape == "linear" and not piece.first:
            yield Piece(piece.start, piece.start + 1, "constant", 0.0)
            if piece.start + 1 < piece.until:
                first = piece.last / piece.steps
                yield piece._replace(start=piece.start + 1, first=first, steps=max(piece.steps - 1, 1))
        else:
            yield piece


def _built_in(piece: Piece, base_lr: float, run_steps: int) -> Schedule:
    first, last = (rounded(rate / base_lr, 15) for rate in (piece.first, piece.last))

    def scheduler(name: str, **params: Any) -> Schedule:
        return Schedule(f"torch.{name}", {"base_lr": base_lr, **params})

    if piece.shape == "constant" and piece.until < ENDLESS:
        # Past the last step too: on leaving a factor of 0, ConstantLR divides by it.
        return scheduler("ConstantLR", factor=first, total_iters=piece.until - piece.start + (piece.until == run_steps))
    if piece.shape == "constant" and first == 1:
        return scheduler("ConstantLR", factor=1.0)
    if piece.shape == "constant":
        return scheduler("LinearLR", start_factor=first, end_factor=first)
    if piece.shape == "linear":
        return scheduler("LinearLR", start_factor=first, end_factor=last, total_iters=piece.steps)
    if abs(first - 1) > 1e-11:
        raise NoBuiltIn(f"Only their lines can start below the peak, and at step {piece.start:,} a curve does.")
    if piece.shape == "polynomial":
        if last:
            raise NoBuiltIn("PolynomialLR can only end at 0.")
        return scheduler("PolynomialLR", total_iters=piece.steps, power=piece.number)
    if piece.shape == "cosine":
        return scheduler("CosineAnnealingLR", T_max=piece.steps, eta_min=piece.last)
    if piece.shape == "restarts":
        return scheduler("CosineAnnealingWarmRestarts", T_0=piece.steps, T_mult=piece.number, eta_min=piece.last)
    if piece.shape == "drops":
        return scheduler("MultiStepLR", milestones=piece.marks, gamma=piece.number)
    if piece.shape == "stairs":
        return scheduler("StepLR", step_size=piece.steps, gamma=piece.number)
    return scheduler("ExponentialLR", gamma=piece.number)


TARGET = Target(write, order=1, has_built_ins=True, takes_wiring=True)

"""Plain Python, and a torch scheduler around it."""

from collections.abc import Iterator
from typing import Any

from ..._formula.numbers import rounded
from ..._model.plan import DRIVEN, Plan
from ..._model.schedule import Schedule, curve_of
from ..curves import Script
from ..native import Proposal, arguments, in_a_row, past_the_run, proposal, steady_value, translated
from ..pieces import ENDLESS, NoBuiltIn, Piece, Samples, peak
from ..scheduler import add_built_in, add_scheduler
from ..source import Dialect
from ..target import Options, Target
from ..wiring import add_wiring

_SHAPES = ("linear", "cosine", "polynomial", "exponential", "stairs", "drops", "restarts")


def write(plan: Plan, options: Options) -> str:
    script = _script(plan, options.native)
    if options.wiring:
        add_wiring(script, options.wiring)
    return script.finish()


def _script(plan: Plan, native: bool) -> Script:
    why = ""
    if native:
        try:
            return _with_built_ins(plan)
        except NoBuiltIn as reason:
            why = f"Not torch's own schedulers. {reason}"
    script = Script(plan, Dialect(), per_group=True)
    add_scheduler(script, why)
    return script


def _with_built_ins(plan: Plan) -> Script:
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
    script.imports.add("import torch")
    add_built_in(
        script,
        built_in.policy,
        ["lr_scheduler = torch.optim.lr_scheduler", *lines[:-1], f"scheduler = {lines[-1]}"],
        note=f"These give the rates of schedule(). {past_the_run(curve, built_in)}",
        one_rate=any({"eta_min", "max_lr"} & arguments(part).keys() for part in parts),
        checks_weight_decay=bool(steady_decay),
    )
    return script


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

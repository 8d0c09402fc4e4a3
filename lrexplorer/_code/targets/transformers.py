"""For the Hugging Face Trainer: its own settings where they make the curve, or else a torch scheduler."""

from collections.abc import Iterator
from typing import Any

from ..._formula.numbers import rounded
from ..._model.plan import DRIVEN, Plan, resolved_curves, stated_run
from ..._model.schedule import Schedule
from .. import trainer
from ..curves import Script
from ..native import Proposal, arguments, comment, past_the_run, proposal, steady_value, translated
from ..pieces import NoBuiltIn, Samples, peak
from ..scheduler import add_scheduler
from ..source import Dialect
from ..target import Options, Target
from ..wrapping import wrapped

_SHAPES = ("linear", "cosine", "1-sqrt", "polynomial", "inverse_sqrt")
_SETTINGS = {"weight_decay": "weight_decay", "beta1": "adam_beta1", "momentum": "adam_beta1"}


def write(plan: Plan, options: Options) -> str:
    """The same file with or without `native`: the Trainer's own settings are always the better way."""
    try:
        settings = _constant_settings(plan)
        curve = Samples(plan.schedule, plan.run.total_steps)
        built_in = translated(curve, _proposals(curve), "No lr_scheduler_type makes this curve.")
    except NoBuiltIn as reason:
        script = Script(plan, Dialect(), per_group=True)
        add_scheduler(script, f"TrainingArguments cannot set this up. {reason}")
        trainer.add_scheduled_trainer(script)
        return script.finish(trainer.scheduler_usage(plan))
    params = arguments(built_in)
    script = Script(plan, Dialect(), base_lr=params.pop("base_lr"))
    params.pop("num_training_steps", None)
    scheduler_type = built_in.policy.partition(".")[2]
    entries = {"learning_rate": "BASE_LR", "lr_scheduler_type": script.argument(scheduler_type)}
    if warmup_steps := params.pop("num_warmup_steps", 0):
        entries["warmup_steps"] = script.argument(warmup_steps)
    if plan.schedule.length or stated_run(plan):
        entries["max_steps"] = script.argument(plan.run.total_steps)
    if params:
        entries["lr_scheduler_kwargs"] = _dict({name: script.argument(value) for name, value in params.items()})
    entries |= {name: script.argument(value) for name, value in settings.items()}
    remarks = [trainer.version_note(scheduler_type, params), past_the_run(curve, built_in)]
    note = comment(" ".join(["These settings give the rates of schedule().", *filter(None, remarks)]))
    script.blocks.append(note + wrapped(f"TRAINING_ARGUMENTS = {_dict(entries)}"))
    trainer.add_get_scheduler(script, built_in.policy, params)
    trainer.add_scheduled_trainer(script)
    return script.finish(trainer.ARGUMENTS_USAGE)


def _dict(entries: dict[str, str]) -> str:
    return "{" + ", ".join(f'"{name}": {text}' for name, text in entries.items()) + "}"


def _constant_settings(plan: Plan) -> dict[str, float | None]:
    settings = {
        _SETTINGS[name]: steady_value(plan, name) for name in resolved_curves(plan) if name in DRIVEN and name != "lr"
    }
    if plan.groups or "lr" not in plan.curves or None in settings.values():
        raise NoBuiltIn("It schedules one learning rate, and nothing else.")
    return settings


def _proposals(curve: Samples) -> Iterator[Proposal]:
    """The Trainer takes `num_training_steps` from the run, so every proposal has the run's length."""
    schedule, total = curve.schedule, curve.total_steps
    if schedule.policy.startswith("transformers.") and schedule.params["base_lr"] > 0:
        yield proposal(schedule.policy, **{**schedule.params, "num_training_steps": total})
    pieces = curve.pieces(_SHAPES)
    base_lr = peak(pieces)
    warming = pieces[0].first < base_lr
    warmup_steps = max(pieces[0].steps, min(pieces[0].until, curve.spans[0].end)) if warming else 0
    down = next((piece for piece in pieces[warming:] if piece.shape != "constant"), None)

    def of_type(name: str, **params: Any) -> Proposal:
        common = {"base_lr": base_lr, "num_warmup_steps": warmup_steps, "num_training_steps": total}
        return lambda: Schedule(f"transformers.{name}", common | params)

    if down is None:
        yield of_type("constant_with_warmup" if warmup_steps else "constant")
    elif down.shape == "inverse_sqrt":
        yield of_type("inverse_sqrt", timescale=None if down.steps == warmup_steps else down.steps)
    elif down.shape == "cosine":
        yield of_type("cosine_with_min_lr", min_lr=down.last) if down.last else of_type("cosine")
        for start in (None, rounded(pieces[0].first / base_lr, 12)):
            yield of_type("cosine_warmup_with_min_lr", min_lr=down.last, warmup_lr_rate=start)
        yield of_type("cosine_with_restarts", num_cycles=round((total - warmup_steps) / down.steps))
    elif down.shape != "1-sqrt":
        yield of_type("linear")
        yield of_type("polynomial", lr_end=down.last, power=down.number)
    if down and down.shape in ("linear", "cosine", "1-sqrt"):
        yield of_type(
            "warmup_stable_decay",
            num_decay_steps=down.steps,
            num_stable_steps=None if down.start + down.steps == total else down.start - warmup_steps,
            warmup_type="cosine" if warming and pieces[0].shape == "cosine" else "linear",
            decay_type=down.shape,
            min_lr_ratio=rounded(down.last / base_lr, 12),
        )


TARGET = Target(write, order=3)

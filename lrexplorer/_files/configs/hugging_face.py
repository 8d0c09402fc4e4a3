"""TrainingArguments, as the Trainer, TRL, the alignment handbook and LLaMA-Factory spell them."""

import math
from collections.abc import Callable

from ..._model.plan import Plan
from ..._model.policy import NO_CURVE, definition, policies
from ..._model.run import Run
from ..._model.schedule import Schedule
from ..document import Document
from . import deepspeed
from ._config import Config, Trainer
from ._lengths import devices, exact_run, share, stated_total
from ._syntax import parse

WITH_DEEPSPEED = {"DeepSpeed": "deepspeed."}
TYPES = [name.partition(".")[2] for name in (*policies(), *NO_CURVE) if name.startswith("transformers.")]
_TYPE_KEYS = ("lr_scheduler_type", "lr_scheduler")
_KWARGS = "lr_scheduler_kwargs"
_EPOCH_KEYS = ("num_train_epochs", "num_epochs")


def step_limit(config: Config) -> int | None:
    """`max_steps`, whose -1 means that the epochs decide."""
    limit = config.peek("max_steps")
    if config.overrides("total_steps") or limit not in (None, -1, 0):
        return int(config.fact("total_steps", "max_steps"))
    config.value("max_steps", default=None)
    return None


def _run(config: Config) -> Run:
    batch = config.fact("batch_size", "per_device_train_batch_size", default=8)
    accumulation = config.fact("accumulation", "gradient_accumulation_steps", default=1)
    total = step_limit(config)
    if total:
        config.no_effect("the length in steps wins", *_EPOCH_KEYS, "epochs")
    elif stated_total(config) or (config.knows("total_steps") and config.peek("epochs", *_EPOCH_KEYS) is None):
        total = config.fact("total_steps")
        config.no_effect("the run's total_steps stands for the epochs of the data", *_EPOCH_KEYS)
    if total:
        size = config.fact("dataset_size", default=None)
        count = config.fact("devices", default=1 if config.given_run and config.given_run.dataset_size else None)
        return exact_run(total, dataset_size=size, batch_size=batch, devices=count, accumulation=accumulation)

    epochs, size, count = config.fact("epochs", *_EPOCH_KEYS, default=3), config.fact("dataset_size"), devices(config)
    drop_last = config.flag("dataloader_drop_last")
    batches = size // (batch * count) if drop_last else -(-size // (batch * count))
    total = math.ceil(epochs * max(-(-batches // accumulation), 1))
    if any(config.peek(key) for key in ("packing", "neat_packing", "val_size", "max_samples")):
        config.note("dataset_size counts what is trained on: the examples left after any split, cap or packing.")
    settings = {"batch_size": batch, "devices": count, "accumulation": accumulation, "drop_last": drop_last}
    return exact_run(total, dataset_size=size, epochs=epochs, **settings)


def _warmup(config: Config, run: Run) -> int | str:
    steps = config.number("warmup_steps", default=None if config.peek("warmup_ratio") else 0)
    if steps:
        config.no_effect("warmup_steps wins", "warmup_ratio")
    ratio = steps or config.number("warmup_ratio", default=None, high=1) or 0
    return int(steps) if steps and steps >= 1 else share(run, ratio, math.ceil(run.total_steps * ratio))


def scheduler(config: Config, name: str, peak: float, warmup: int | str) -> Schedule:
    """What the Trainer builds for an `lr_scheduler_type`."""
    policy, fixed = f"transformers.{name}", {"base_lr": peak, "num_warmup_steps": warmup, "num_training_steps": "100%"}
    if name == "constant" and warmup:
        config.note("The warm-up has no effect: 'constant' ignores it, and 'constant_with_warmup' does not.")
        fixed["num_warmup_steps"] = 0
    if isinstance(text := config.peek(_KWARGS), str):
        config.derive(_KWARGS, {_KWARGS: parse(Document(_KWARGS, text))})
    config.ignore(_KWARGS)
    params = config.parameters(policy, f"{_KWARGS}.", skip=list(fixed))
    if "min_lr_rate" in definition(policy).parameters.fields and params["min_lr"] is None:
        params["min_lr_rate"] = config.number(f"{_KWARGS}.min_lr_rate")
    return config.schedule(policy, **fixed, **params)


def plan(config: Config, run: Run, peak: float, warmup: int | str, own: Callable[[], Schedule]) -> Plan:
    """With the Trainer's `own` schedule, unless a DeepSpeed scheduler takes its place."""
    if not any(key.startswith("deepspeed.") for key in config.values):
        if isinstance(path := config.values.get("deepspeed"), str):
            config.note(f"The DeepSpeed config {path[:200]!r} is not loaded. If it has a scheduler, that one wins.")
        return Plan(run, lr=own())
    accumulation = config.values.get("deepspeed.gradient_accumulation_steps", 1)
    if accumulation not in ("auto", config.peek("accumulation", "gradient_accumulation_steps") or 1):
        config.note("The Trainer and DeepSpeed differ on gradient_accumulation_steps: set DeepSpeed's to 'auto'.")

    steps = run.steps(warmup)
    for key, value in [
        ("optimizer.params.lr", peak),
        ("scheduler.params.warmup_max_lr", peak),
        ("scheduler.params.warmup_num_steps", max(steps, 1)),
        ("scheduler.params.total_num_steps", run.total_steps),
    ]:
        if config.peek(f"deepspeed.{key}") not in (None, "auto", value):
            config.note(f"DeepSpeed's {key} is not the Trainer's {value}: the Trainer refuses to start. Use 'auto'.")
    if config.value("deepspeed.scheduler.type", default=None) is None:
        config.no_effect("the Trainer's learning_rate wins", "deepspeed.optimizer.params.lr")
        return Plan(run, lr=own())
    kwargs = [key for key in config.values if key.startswith((_KWARGS, "cosine_"))]
    config.note("The DeepSpeed scheduler wins over the Trainer's.")
    config.no_effect("the Trainer builds no scheduler", *_TYPE_KEYS, *kwargs)
    auto = {"base_lr": peak, "warmup_max_lr": peak, "warmup_num_steps": warmup or 1, "total_num_steps": "100%"}
    return Plan(run, lr=deepspeed.scheduler(config, "deepspeed.", auto))


def read(config: Config) -> Plan:
    run, peak = _run(config), config.number("learning_rate", default=5e-5)
    warmup = _warmup(config, run)

    def own() -> Schedule:
        return scheduler(config, config.choice(*_TYPE_KEYS, among=TYPES, default="linear"), peak, warmup)

    return plan(config, run, peak, warmup, own)


_MARKS = ["lr_scheduler_type", "num_train_epochs", "per_device_train_batch_size"]
_MARKS += [f"learning_rate {key}" for key in ("max_steps", "warmup_steps", "warmup_ratio", "model_name_or_path")]
TRAINER = Trainer("the Hugging Face Trainer", _MARKS, read, generic=True, includes=WITH_DEEPSPEED)

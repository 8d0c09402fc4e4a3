"""DeepSpeed's JSON, alone or under the Hugging Face Trainer."""

from collections.abc import Mapping
from typing import Any

from ..._model.plan import Plan
from ..._model.policy import definition
from ..._model.run import Run
from ..._model.schedule import Schedule
from ._config import REQUIRED, Config, Trainer
from ._lengths import optional_run

_TYPES = ["WarmupLR", "WarmupDecayLR", "WarmupCosineLR", "OneCycle", "LRRangeTest"]


def scheduler(config: Config, prefix: str, auto: Mapping[str, Any]) -> Schedule:
    """The scheduler block. `auto` holds the Trainer's value for each parameter that it can fill."""
    name = config.choice(prefix + "scheduler.type", among=_TYPES)
    record, block = definition(f"deepspeed.{name}").parameters, prefix + "scheduler.params."
    auto = {"warmup_min_lr": 0.0, **auto}
    params = {
        field: config.value(
            block + field, default=record.defaults.get(field, REQUIRED), kind=kind, auto=auto.get(field)
        )
        for field, kind in record.fields.items()
        if field != "base_lr"
    }
    rate = prefix + "optimizer.params.lr"
    if "base_lr" in record.fields and params.get("warmup_max_lr") is None:
        default = auto.get("base_lr", REQUIRED)
        params["base_lr"] = config.value(rate, default=default, kind=record.fields["base_lr"], auto=auto.get("base_lr"))
    config.no_effect(f"{name} sets the rate itself", rate)
    if params.get("warmup_type") == "log":
        config.note("DeepSpeed's warm-up is logarithmic, unless warmup_type is 'linear'.")
    return config.schedule(f"deepspeed.{name}", **params)


def read(config: Config) -> Plan:
    if config.value("scheduler.type", default=None) is None:
        config.note("There is no scheduler here: the rate stays put, unless the training script brings its own.")
        peak = config.number("optimizer.params.lr")
        return Plan(optional_run(config), lr=config.schedule("constant", peak=peak))
    run: Run | None
    if config.peek("scheduler.params.total_num_steps") == "auto":
        run = Run(config.fact("total_steps"))
    else:
        run = optional_run(config)
    return Plan(run, lr=scheduler(config, "", {"total_num_steps": "100%"}))


_MARKS = ["scheduler.type", "optimizer.params.lr", "zero_optimization.stage", "train_micro_batch_size_per_gpu"]
TRAINER = Trainer("DeepSpeed", _MARKS, read, generic=True)

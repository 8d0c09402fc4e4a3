"""OLMo's YAML, whose lengths count steps, tokens ("50e9T") or epochs ("2ep")."""

import re

from ..._errors import invalid
from ..._model.kinds import Whole
from ..._model.plan import Plan
from ..._model.run import Run, clock_of
from ._config import Config, Trainer
from ._lengths import whole_run

_DECAYING = ["cosine_with_warmup", "linear_with_warmup", "max_scheduler", "cosine_linear_envelope"]
_NAMES = [*_DECAYING, "inverse_sqrt_with_warmup", "constant_with_warmup", "constant"]


def _planned_run(config: Config) -> Run:
    batch = {
        "batch_size": config.whole("global_train_batch_size", default=512, low=1),
        "sequence_length": config.fact("sequence_length", "model.max_sequence_length", default=1024),
    }
    duration = config.peek("max_duration")
    if config.overrides("total_steps") or not str(duration).endswith(("T", "ep")):
        return Run(config.fact("total_steps", "max_duration", default=10_000), **batch)
    match = re.fullmatch(r"(.*?) *(T|ep)", config.value("max_duration"), re.DOTALL)
    assert match
    amount = Whole(1).parse("max_duration", match[1])
    if match[2] == "T":
        return Run(tokens=amount, **batch)
    dataset_size = config.fact("dataset_size")
    config.complete()
    return Run(epochs=amount, dataset_size=dataset_size, drop_last=True, **batch)


def read(config: Config) -> Plan:
    planned = _planned_run(config)
    stop = config.whole("stop_at", default=None, low=1)
    run = planned.replace(total_steps=stop, tokens=None, epochs=None) if stop else planned
    peak = config.number("optimizer.learning_rate", default=1e-4)
    name = config.choice("scheduler.name", among=_NAMES, default="cosine_with_warmup")
    if name not in _DECAYING:
        config.no_effect(f"{name} has no final rate", "scheduler.alpha_f", "scheduler.t_max")
    if name == "constant":
        config.no_effect("constant has no warm-up", "scheduler.t_warmup", "scheduler.warmup_min_lr")
        return Plan(run, lr=config.schedule("constant", peak=peak))

    in_tokens = config.choice("scheduler.units", among=["steps", "tokens"], default="steps") == "tokens"
    tick = int(clock_of(planned).reading("tokens", 1)) if in_tokens else 1
    warmup = int(config.number("scheduler.t_warmup", default=100))
    end = (in_tokens and planned.tokens) or planned.total_steps * tick
    end = int(config.number("scheduler.t_max", default=end)) if name in _DECAYING else max(end, warmup)
    if end < 1:
        raise invalid("scheduler.t_max", end, "it must be at least 1")
    schedule = config.schedule(
        "olmo.scheduler",
        learning_rate=peak,
        name=name,
        t_warmup=f"{warmup} tokens" if in_tokens else warmup,
        t_max=f"{end} tokens" if in_tokens else whole_run(run, end),
        warmup_min_lr=config.number("scheduler.warmup_min_lr", default=None),
        **({"alpha_f": config.number("scheduler.alpha_f", default=0.1)} if name in _DECAYING else {}),
    )
    # Whole steps are exact unless a length ends inside a batch.
    return Plan(run, lr=schedule.by_tokens() if warmup % tick or end % tick else schedule)


TRAINER = Trainer("OLMo", ["scheduler.t_warmup", "global_train_batch_size", "scheduler.name max_duration"], read)

"""nanotron's YAML. Its schedule is `wsd`, except where the decay starts inside the warm-up."""

from ..._errors import ScheduleError
from ..._model.plan import Plan
from ._config import Config, Trainer
from ._lengths import exact_run, whole_run

_BLOCK = "optimizer.learning_rate_scheduler."


def read(config: Config) -> Plan:
    total = config.fact("total_steps", "tokens.train_steps")
    peak = config.number(_BLOCK + "learning_rate")
    warmup = config.whole(_BLOCK + "lr_warmup_steps", default=0)
    ramps = config.choice(_BLOCK + "lr_warmup_style", among=["linear", "constant"], default="linear") == "linear"
    start = config.whole(_BLOCK + "lr_decay_starting_step", default=None)
    length = config.whole(_BLOCK + "lr_decay_steps", default=None)
    final = config.number(_BLOCK + "min_decay_lr", default=None)
    if length is None:
        length = total - warmup - (start or 0)
        if start and warmup:
            config.note(f"Without lr_decay_steps, the decay ends {warmup:,} steps (one warm-up) before the run does.")
    if final is None:
        config.note("Without min_decay_lr the rate never falls: nanotron sets it to learning_rate.")
    run = exact_run(
        total,
        batch_size=config.fact("batch_size", "tokens.micro_batch_size", default=None),
        devices=config.fact("devices", "parallelism.dp", default=None),
        accumulation=config.fact("accumulation", "tokens.batch_accumulation_per_replica", default=None),
        sequence_length=config.fact("sequence_length", "tokens.sequence_length", default=None),
    )
    config.complete()
    if not warmup and not length:
        raise ScheduleError("with neither warm-up nor decay steps, nanotron trains at learning_rate squared.")
    start, length = warmup if start is None else start, max(length, 0)
    ramp = max(warmup, 1) if ramps else 0  # even a linear warm-up of no steps makes step 0's rate 0
    joins = start >= max(warmup, ramp) and start + length > warmup
    schedule = config.schedule(
        "wsd",
        peak=peak,
        total_steps=whole_run(run, max(start + length, 1)),
        warmup_steps=ramp if joins else 0,
        decay_steps=length,
        final=peak if final is None else final,
        shape=config.choice(_BLOCK + "lr_decay_style", among=["linear", "cosine", "1-sqrt"], default="linear"),
    )
    if not joins:
        schedule = config.schedule("constant", peak=peak, warmup_steps=ramp).resume_with(warmup + 1, schedule)
    return Plan(run, lr=schedule)


TRAINER = Trainer("nanotron", [_BLOCK + "learning_rate", "tokens.train_steps"], read)

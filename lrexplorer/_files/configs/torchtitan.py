"""torchtitan's TOML."""

from ..._model.plan import Plan
from ._config import Config, Trainer
from ._lengths import exact_run, share, whole_run


def read(config: Config) -> Plan:
    batch = config.value("training.global_batch_size", default=None)
    known = batch not in (None, -1)
    run = exact_run(
        config.fact("total_steps", "training.steps", default=10_000),
        batch_size=(
            config.whole("training.global_batch_size", low=1)
            if known
            else config.fact("batch_size", "training.local_batch_size", "training.batch_size", default=8)
        ),
        devices=1 if known else config.fact("devices", default=None),
        sequence_length=config.fact("sequence_length", "training.seq_len", default=2048),
    )
    total = config.whole("lr_scheduler.total_steps", default=None, low=1) or run.total_steps
    warmup = config.whole("lr_scheduler.warmup_steps", "training.warmup_steps", default=200)
    if warmup > total:
        config.note(f"torchtitan cuts the warm-up to the schedule's {total:,} steps.")
        warmup = total
    ratio, decay = config.number("lr_scheduler.decay_ratio", default=None), None
    if ratio is not None:
        decay = min(round(total * ratio), total - warmup)
        if decay < round(total * ratio):
            config.note(f"torchtitan cuts the decay to the {decay:,} steps that the warm-up leaves.")
    schedule = config.schedule(
        "torchtitan.warmup_stable_decay",
        lr=config.number("optimizer.lr", default=8e-4),
        total_steps=whole_run(run, total),
        warmup_steps=warmup,
        decay_steps=decay and share(run, ratio, decay),
        decay_type=config.choice("lr_scheduler.decay_type", among=["linear", "sqrt", "cosine"], default="linear"),
        min_lr_factor=config.number("lr_scheduler.min_lr_factor", "lr_scheduler.lr_min", default=0.0),
    )
    return Plan(run, lr=schedule)


TRAINER = Trainer("torchtitan", ["training.steps optimizer.lr", "lr_scheduler.warmup_steps optimizer.lr"], read)

"""GPT-NeoX's YAML, which holds DeepSpeed's settings too."""

import math

from ..._model.plan import Plan
from ._config import Config, Trainer
from ._lengths import exact_run, whole_run


def read(config: Config) -> Plan:
    optimizer = str(config.value("optimizer.type", default=None))
    if optimizer.lower() == "onebitadam":
        config.refuse("GPT-NeoX hands this optimizer's schedule to DeepSpeed", "optimizer.type")
    total = config.fact("total_steps", "train_iters")
    length = config.whole("lr_decay_iters", default=None)
    if length is None:
        length = math.floor(total * config.number("lr_decay_fraction", default=1))
    run = exact_run(
        total,
        batch_size=config.fact("batch_size", "train_micro_batch_size_per_gpu", default=None),
        devices=config.fact("devices", default=None),
        accumulation=config.fact("accumulation", "gradient_accumulation_steps", "gas", default=1),
        sequence_length=config.fact("sequence_length", "seq_length", default=None),
    )
    schedule = config.schedule(
        "gpt_neox.AnnealingLR",
        lr=config.number("optimizer.params.lr", default=0.001),
        lr_decay_iters=whole_run(run, max(length, 1)),
        version=config.choice("version", among=["2026", "2023", "v1.0"], default="2026"),
        **config.parameters("gpt_neox.AnnealingLR", "", skip=["lr", "lr_decay_iters", "version"]),
    )
    config.no_effect("lr_decay_iters wins", "lr_decay_fraction")
    config.no_effect("the rate is optimizer.params.lr", "lr")
    config.no_effect("GPT-NeoX gives DeepSpeed a scheduler of its own", "scheduler.type")
    if schedule.params["version"] != "v1.0":
        config.note("Pythia trained on GPT-NeoX v1.0, whose decay differs: to see it, override version with 'v1.0'.")
    return Plan(run, lr=schedule)


TRAINER = Trainer(
    "GPT-NeoX",
    ["train_iters optimizer.params.lr", "train_iters warmup", "lr_decay_style warmup", "lr_decay_style optimizer.type"],
    read,
    includes={"DeepSpeed": ""},
)

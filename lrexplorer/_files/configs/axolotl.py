"""axolotl's YAML: the Hugging Face Trainer, under other names, defaults and roundings."""

import math

from ..._model.plan import Plan
from ..._model.run import Run
from ..._model.schedule import Schedule
from . import hugging_face
from ._config import Config, Trainer
from ._lengths import devices, exact_run, share, stated_total


def _run(config: Config) -> Run:
    batch = config.fact("batch_size", "micro_batch_size", default=1)
    accumulation = config.fact("accumulation", "gradient_accumulation_steps", default=1)
    total = hugging_face.step_limit(config)
    if total:
        config.no_effect("the length in steps wins", "num_epochs")
    elif config.flag("sample_packing") or stated_total(config):  # only a run can tell how the samples pack
        total = config.fact("total_steps")
    if total:
        return exact_run(
            total,
            dataset_size=config.fact("dataset_size", default=None),
            batch_size=batch,
            devices=config.fact("devices", default=None),
            accumulation=accumulation,
        )
    epochs, size, count = config.fact("epochs", "num_epochs", default=1), config.fact("dataset_size"), devices(config)
    total = math.ceil(size * epochs / (batch * count * accumulation))
    return exact_run(
        total, dataset_size=size, epochs=epochs, batch_size=batch, devices=count, accumulation=accumulation
    )


def _warmup(config: Config, run: Run) -> int | str:
    steps, ratio = config.whole("warmup_steps", default=None), None
    if steps is not None:
        config.no_effect("warmup_steps wins", "warmup_ratio")
    elif (ratio := config.number("warmup_ratio", default=None, high=1)) is not None:
        steps = int(ratio * run.total_steps)
    else:
        config.note("With no warm-up stated, axolotl warms up for 3% of the run, and at most 100 steps.")
        steps = min(int(0.03 * run.total_steps), 100)
    steps = 2 if steps == 1 else steps
    return share(run, ratio, steps) if ratio else steps


def read(config: Config) -> Plan:
    run, peak = _run(config), config.number("learning_rate")
    warmup = _warmup(config, run)

    def own() -> Schedule:
        config.refuse("axolotl's restarts are not drawn", "jagged_restart_steps", "relora_steps")
        name = config.choice("lr_scheduler", among=hugging_face.TYPES, default="cosine")
        if name == "cosine":
            config.refuse("axolotl's quadratic warm-up is not drawn", "lr_quadratic_warmup")
        floor = config.number("cosine_min_lr_ratio", default=None, high=1) if name == "cosine" else None
        if not floor:
            config.no_effect("it takes a cosine with a floor", "cosine_min_lr_ratio", "cosine_constant_lr_ratio")
            return hugging_face.scheduler(config, name, peak, warmup)
        if floor == 1:
            config.note("With cosine_min_lr_ratio = 1, the cosine never falls.")
        if ratio := config.number("cosine_constant_lr_ratio", default=None, high=1):
            end = share(run, ratio, int(run.total_steps * ratio))
            return config.schedule("warmup_cosine", peak=peak, total_steps=end, warmup_steps=warmup, final=peak * floor)
        return config.schedule(
            "transformers.cosine_with_min_lr",
            base_lr=peak,
            num_warmup_steps=warmup,
            num_training_steps="100%",
            min_lr_rate=floor,
        )

    return hugging_face.plan(config, run, peak, warmup, own)


_MARKS = ["learning_rate micro_batch_size", "learning_rate base_model num_epochs", "learning_rate sample_packing"]
TRAINER = Trainer("axolotl", _MARKS, read, includes=hugging_face.WITH_DEEPSPEED)

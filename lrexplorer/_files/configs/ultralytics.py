"""Ultralytics' args.yaml, and YOLOv5's opt.yaml and hyp.yaml."""

from typing import Any

from ..._model.kinds import Whole
from ..._model.plan import Plan
from ._config import Config, Trainer
from ._lengths import exact_run, per_epoch, stated_total, steps_per_epoch

_OPTIMIZERS = ["auto", "SGD", "MuSGD", "RMSProp", "Adam", "Adamax", "AdamW", "NAdam", "RAdam"]


def _setting(config: Config, key: str, default: float) -> Any:
    return config.number(key, f"hyp.{key}", default=default)


def _optimizer(config: Config, yolov5: bool, images: int, batch: int, epochs: int) -> dict[str, Any]:
    name = config.choice("optimizer", among=_OPTIMIZERS, default="SGD" if yolov5 else "auto")
    if name != "auto":
        rates = {"lr0": _setting(config, "lr0", 0.01), "warmup_bias_lr": _setting(config, "warmup_bias_lr", 0.1)}
        return rates | {"momentum": None if "Adam" in name else _setting(config, "momentum", 0.937)}
    config.no_effect("optimizer 'auto' picks its own rates. Name an optimizer to keep yours", "lr0", "warmup_bias_lr")
    if -(-images // max(batch, config.whole("nbs", default=64))) * epochs > 10_000:
        config.ignore("classes", "nc")
        config.note("For a run of over 10,000 updates, optimizer 'auto' means SGD or MuSGD at 0.01.")
        return {"lr0": 0.01, "warmup_bias_lr": 0, "momentum": _setting(config, "momentum", 0.937)}
    # The number of classes is in the data set's own YAML.
    if numbered := [key for key in config.values if key.startswith("names.")]:
        config.derive(numbered[0], {"nc": len(numbered)})
    elif isinstance(names := config.values.get("names"), list):
        config.derive("names", {"nc": len(names)})
    classes = config.value("nc", kind=Whole(1), fact="classes")
    rate = round(0.002 * 5 / (4 + classes), 6)
    config.note(f"For a run of up to 10,000 updates, optimizer 'auto' means AdamW at 0.01 / (4 + classes) = {rate:g}.")
    return {"lr0": rate, "warmup_bias_lr": 0, "momentum": None}


def _warmup_steps(config: Config, yolov5: bool, batches: int, epochs: int) -> int:
    warmup = _setting(config, "warmup_epochs", 3.0)
    floored = max(round(warmup * batches), 100) if warmup or yolov5 else 0
    capped = round(min(warmup, epochs - 1) * batches)
    if floored == capped:
        config.ignore("warmup_floor")
        return int(capped)
    config.note(
        f"The warm-up takes {floored:,} batches in YOLOv5 and up to Ultralytics 8.4.60, and {capped:,} from 8.4.120. "
        "Override warmup_floor to choose."
    )
    return int(floored if config.flag("warmup_floor", default="quantize" not in config.values) else capped)


def read(config: Config) -> Plan:
    config.refuse("the epochs of a timed run depend on the machine", "time")
    yolov5 = any(key in config.values for key in ("anchor_t", "hyp.anchor_t", "noautoanchor"))
    epochs = Whole(1).parse("epochs", config.fact("epochs", "epochs", default=100))
    stated = config.peek("batch", "batch_size")
    if isinstance(stated, int | float) and stated < 1 and not config.overrides("batch_size"):
        config.ignore("batch")
        batch = config.fact("batch_size")  # the trainer fits it to the GPU's memory
    else:
        batch = config.fact("batch_size", "batch", "batch_size", default=16)
    config.no_effect("batch counts all devices together", "devices")
    size = None if stated_total(config) else config.fact("dataset_size")
    batches = -(-size // batch) if size else steps_per_epoch(config, epochs)
    run = exact_run(epochs * batches, dataset_size=size, epochs=epochs, batch_size=batch)

    params = _optimizer(config, yolov5, size or batches * batch, batch, epochs)
    if params["momentum"] is None:
        config.no_effect("Adam's momentum is not warmed up", "warmup_momentum", "hyp.warmup_momentum")
    else:
        params["warmup_momentum"] = _setting(config, "warmup_momentum", 0.8)
    warmup = _warmup_steps(config, yolov5, batches, epochs)
    # Every args.yaml that Ultralytics saved before 8.0.228 lacks `time`, and those versions all lag.
    lag = config.flag("lag", default=yolov5 or ("save_dir" in config.values and "time" not in config.values))
    if lag:
        config.note("This version lags: after the warm-up, each epoch runs at the rate of the one before.")
    config.note("A step here is a batch: the trainer may accumulate several for one update.")
    schedule = config.schedule(
        "ultralytics.trainer",
        lrf=_setting(config, "lrf", 0.01),
        epochs="100%",
        iters_per_epoch=per_epoch(run, batches),
        warmup_steps=f"{warmup // batches} epochs" if size and warmup and not warmup % batches else warmup,
        cos_lr=config.flag("cos_lr"),
        lag=lag,
        **params,
    )
    return Plan(
        run, lr=schedule, groups={"bias": schedule.replace(bias_group=True)} if params["warmup_bias_lr"] else {}
    )


TRAINER = Trainer("Ultralytics", ["lr0", "lrf", "hyp.lr0", "noautoanchor", "imgsz epochs"], read)

"""The args.yaml of timm's train.py."""

from typing import Any

from ..._errors import invalid
from ..._model.kinds import ListOf, Number, Whole
from ..._model.plan import Plan
from ..._model.policy import definition
from ._config import Config, Trainer
from ._lengths import devices, exact_run, per_epoch, stated_total, steps_per_epoch

_CYCLING = {"cosine": "Cosine", "tanh": "Tanh", "poly": "Poly"}
_OTHERS = {"step": "Step", "constant": "Step", "multistep": "MultiStep", "wsd": "WSD", "rsqrt": "WSD"}
_KEYS = ["decay_epochs", "decay_milestones", "decay_rate", "patience_epochs", "cooldown_epochs", "min_lr"]
_KEYS += ["lr_cycle_mul", "lr_cycle_decay", "lr_cycle_limit", "lr_k_decay", "lr_decay_fn", "lr_stable_timescale"]
_KEYS += ["warmup_epochs", "warmup_lr", "warmup_prefix"]


def _peak(config: Config, samples: int, count: int | None) -> float:
    if peak := config.number("lr", default=None):
        config.no_effect("lr is given, so nothing is scaled", "lr_base", "lr_base_size", "lr_base_scale")
        return float(peak)
    adaptive = any(word in str(config.value("opt", default="sgd")).lower() for word in ("ada", "lamb"))
    scale = config.value("lr_base_scale", default=None) or ("sqrt" if adaptive else "linear")
    ratio = samples * (count or devices(config)) / config.whole("lr_base_size", default=256, low=1)
    return float(config.number("lr_base", default=0.1) * (ratio**0.5 if scale == "sqrt" else ratio))


def _decay(config: Config, sched: str, epochs: int, warmup: int, prefix: bool, ticks: int) -> dict[str, Any]:
    """The parameters of the scheduler's class, for an epoch of so many `ticks`."""
    if sched == "constant":
        return {"decay_t": 1, "decay_rate": 1}
    if sched == "multistep":
        milestones = config.value("decay_milestones", default=[90, 180, 270], kind=ListOf(Whole(0)))
        return {"decay_t": [m * ticks for m in milestones], "decay_rate": config.number("decay_rate", default=0.1)}
    if sched == "step":
        every = config.number("decay_epochs", default=90)
        if every * ticks % 1:
            raise invalid("decay_epochs", every, "drops a fractional number of ticks apart are not drawn")
        return {"decay_t": every * ticks, "decay_rate": config.number("decay_rate", default=0.1)}
    params = {"t_initial": epochs * ticks, "lr_min": config.number("min_lr", default=0.0)}
    if sched in _CYCLING:
        params["cycle_limit"] = config.whole("lr_cycle_limit", default=1, low=1)
        params["cycle_mul"] = config.number("lr_cycle_mul", default=1.0)
        params["cycle_decay"] = config.number("lr_cycle_decay", default=0.5)
        params |= {} if sched == "tanh" else {"k_decay": config.number("lr_k_decay", default=1.0)}
        return params | ({"power": config.number("decay_rate", default=0.1)} if sched == "poly" else {})
    params["t_initial"] -= 0 if prefix else warmup * ticks
    cooling = config.number("decay_epochs", default=0.2)
    timescale = config.number("lr_stable_timescale", default=None)
    return params | {
        "decay_t": round(cooling * (params["t_initial"] if cooling < 1 else ticks)),
        "stable_fn": "rsqrt" if sched == "rsqrt" else "constant",
        "stable_timescale": timescale and timescale * ticks,
        "decay_fn": config.value("lr_decay_fn", default="linear" if sched == "rsqrt" else "1-sqrt"),
    }


def _epochs_run(config: Config, sched: str, epochs: int, warmup_prefix: int) -> int:
    """timm extends the run by the restarts, a warm-up prefix and the cool-down."""
    total = epochs
    if sched in _CYCLING:
        cycles = config.value("lr_cycle_limit", default=1, kind=Number(1, 100))
        growth = config.value("lr_cycle_mul", default=1.0, kind=Number(0, 100, above=True))
        total = int(epochs * (cycles if growth == 1 else (growth**cycles - 1) / (growth - 1)))
    total += warmup_prefix
    if sched in (*_CYCLING, "wsd", "rsqrt"):
        total += config.whole("cooldown_epochs", default=0)
    if total != epochs:
        config.note(f"The run lasts {total:,} epochs, not {epochs:,}: timm adds restarts, prefix and cool-down.")
    return total


def read(config: Config) -> Plan:
    config.refuse("random noise is not drawn", "lr_noise")
    sched = config.choice("sched", among=[*_CYCLING, *_OTHERS, "plateau", "none"], default="cosine")
    policy = f"timm.{(_CYCLING | _OTHERS).get(sched, 'Plateau')}LRScheduler" if sched != "none" else "constant"
    fields = definition(policy).parameters.fields
    epochs = Whole(1).parse("epochs", config.fact("epochs", "epochs", default=300))
    warmup = 0 if sched == "none" else config.whole("warmup_epochs", default=5)
    prefix = sched != "none" and config.flag("warmup_prefix")
    epochs_run = _epochs_run(config, sched, epochs, warmup * prefix)

    batch = config.fact("batch_size", "batch_size", default=128)
    accumulation = config.fact("accumulation", "grad_accum_steps", default=1)
    if stated_total(config):
        size, count, steps = None, config.fact("devices", default=None), steps_per_epoch(config, epochs_run)
    else:
        size, count = config.fact("dataset_size"), devices(config)
        steps = max(-(-(-(-size // count) // batch) // accumulation), 1)  # each device drops its last, short batch
    settings = {"batch_size": batch, "devices": count, "accumulation": accumulation}
    run = exact_run(epochs_run * steps, dataset_size=size, epochs=epochs_run, drop_last=bool(size), **settings)

    peak = _peak(config, batch * accumulation, count)
    params: dict[str, Any] = {"peak": peak}
    if sched != "none":
        ticks = steps if config.flag("sched_on_updates") else 1
        params = _decay(config, sched, epochs, warmup, prefix, ticks) | {
            "base_lr": peak,
            "warmup_t": warmup * ticks,
            "warmup_lr_init": config.number("warmup_lr", default=1e-5),
            "steps_per_tick": per_epoch(run, steps) if ticks == 1 else 1,
        }
        params |= {"warmup_prefix": prefix} if "warmup_prefix" in fields else {}
    config.no_effect(f"sched is {sched!r}", *_KEYS)
    config.no_effect("lr_noise is off", "lr_noise_pct", "lr_noise_std")
    return Plan(run, lr=config.schedule(policy, **params))


TRAINER = Trainer("timm", ["sched"], read)

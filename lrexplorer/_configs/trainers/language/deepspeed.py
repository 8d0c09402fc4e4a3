"""DeepSpeed's JSON, alone or under the Hugging Face Trainer."""

from collections.abc import Mapping

from lrexplorer._core.plan import Plan
from lrexplorer._core.policy import policies_by_name
from lrexplorer._core.run import Run
from lrexplorer._core.schedule import Schedule

from ...rules import Checked, Config, Trainer
from ...rules.files import Block
from ...rules.keys import TOTAL_STEPS, Key, one_of, rate_key, shown
from ...rules.plans import argument_keys, exclusive, make, optional_run, read_parameters, takes_optimizer_rate

CHECKED = Checked("DeepSpeed", "0.20, commit edaa7221")

_POLICIES = policies_by_name("deepspeed", "torch")
_OWN_TYPES = list(policies_by_name("deepspeed"))

TYPE = Key("scheduler.type", one_of(*_POLICIES))  # it takes torch's schedulers too, and steps them at each update
RATE = rate_key("optimizer.params.lr")
_PREFIX = "deepspeed."


def claims(block: Block) -> bool:
    if block.has("zero_optimization.stage", "train_micro_batch_size_per_gpu", "steps_per_print"):
        return True
    if block.has("scheduler.type"):
        return block.value("scheduler.type") in _OWN_TYPES or block.has("optimizer.params.lr train_batch_size")
    shared = ("optimizer.params.lr", "train_batch_size", "fp16.enabled", "bf16.enabled", "gradient_clipping")
    return block.has("optimizer.params.lr", "bf16.enabled") and sum(map(block.has, shared)) > 1


def scheduler(config: Config, prefix: str, auto: Mapping[str, object]) -> Schedule:
    """The scheduler block. `auto` holds the Trainer's value for each parameter that it can fill."""
    name = config[TYPE.under(prefix)]
    policy, rate = _POLICIES[name], RATE.under(prefix)
    keys = argument_keys(policy, prefix + "scheduler.params.")
    params: dict[str, object] = {}
    for field, value in {"warmup_min_lr": 0.0, **auto}.items():
        if field in keys and config.peek(keys[field]) == "auto":
            params[field] = config.derive(keys.pop(field), value, 'the Trainer, for "auto"')
    params |= read_parameters(config, policy, exclusive(keys))

    if takes_optimizer_rate(policy) and params.get("warmup_max_lr") is None:
        is_the_trainers = "base_lr" in auto and config.peek(rate) in (None, "auto")
        params["base_lr"] = auto["base_lr"] if is_the_trainers else config[rate]
    if config.peek(rate) in (params.get("base_lr"), params.get("warmup_max_lr"), params.get("cycle_max_lr")):
        config.accept(rate)
    else:
        config.no_effect(f"{name} sets the rate itself", rate)
    if params.get("warmup_type") == "log":
        config.note("DeepSpeed's warm-up is logarithmic, unless warmup_type is 'linear'.")
    return make(policy, **params)


def under_the_trainer(config: Config, run: Run, peak: float, warmup: int | str) -> Schedule | None:
    """The scheduler that takes the place of the Trainer's, if there is one."""
    accumulation = config.uses["accumulation"].value
    assert isinstance(accumulation, int)
    stated = config.files.value(_PREFIX + "gradient_accumulation_steps") or 1
    config.mirrors[_PREFIX + "gradient_accumulation_steps"] = accumulation
    if stated not in ("auto", accumulation):
        config.report(
            "ignored_setting",
            f"The Trainer and DeepSpeed differ on gradient_accumulation_steps: {shown('the Trainer', accumulation)}, "
            f"{shown('DeepSpeed', stated)}. Set DeepSpeed's to 'auto'.",
        )
    repeated: dict[str, float] = {
        "optimizer.params.lr": peak,
        "scheduler.params.warmup_max_lr": peak,
        "scheduler.params.warmup_num_steps": max(run.steps(warmup), 1),
        "scheduler.params.total_num_steps": run.total_steps,
    }
    for key, value in repeated.items():
        config.mirrors[_PREFIX + key] = value
        if config.peek(rate_key(_PREFIX + key)) not in (None, "auto", value):
            message = f"DeepSpeed's {key} is not the Trainer's {value}: the Trainer refuses to start. Use 'auto'."
            config.report("ignored_setting", message)

    if config.peek(TYPE.under(_PREFIX)) is None:
        config.accept(TYPE.under(_PREFIX), RATE.under(_PREFIX))
        return None
    auto = {"base_lr": peak, "warmup_max_lr": peak, "warmup_num_steps": warmup or 1, "total_num_steps": "100%"}
    return scheduler(config, _PREFIX, auto)


def read(config: Config) -> Plan:
    plan = _alone(config)
    asked = [key for key in config.keys.values() if key.name in config.missing]
    lacks_the_run = TOTAL_STEPS in asked and _follows_the_run(config)
    lacks_a_value = any(config.peek(key) == "auto" for key in asked)
    config.is_supplement = lacks_the_run or lacks_a_value  # "auto" leaves both to the Trainer's file
    return plan


def _follows_the_run(config: Config) -> bool:
    return config.files.value("scheduler.params.total_num_steps") == "auto"


def _alone(config: Config) -> Plan:
    if config.peek(TYPE) is None:
        config.accept(TYPE)
        config.note("There is no scheduler here: the rate stays put, unless the training script brings its own.")
        peak = config[RATE]
        return Plan(optional_run(config), lr=make("constant", peak=peak))
    if any(setting.value == "auto" for _, setting in config.files.winners()):
        config.obstacles.append('A value that is "auto" is set in the Trainer\'s file: give that too.')
    run = Run(config[TOTAL_STEPS]) if _follows_the_run(config) else optional_run(config)
    return Plan(run, lr=scheduler(config, "", {"total_num_steps": "100%"}))


TRAINER = Trainer("DeepSpeed", claims, read, (CHECKED,), harmless="gradient_accumulation_steps")

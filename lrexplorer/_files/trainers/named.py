"""Any config or script that names a scheduler which we have, as Hydra's `_target_` and Lightning's `class_path` do."""

import functools
import math
import operator
import re
from dataclasses import replace

from ..._errors import ScheduleError
from ..._model.kinds import Length
from ..._model.plan import Plan
from ..._model.policy import definition, policies
from ..._model.schedule import Schedule, needs_of
from ..._model.sequence import sequence
from ..settings import CALLEE, INTERVAL, POSITIONAL, Section, Setting, Unknown
from . import _vocabulary as terms
from ._config import Config
from ._keys import TEXT, WHOLES, Key, one_of
from ._lengths import optional_run, per_epoch
from ._parameters import make, parameter_keys, parameters, rate_groups
from ._records import AnyKey
from ._timeline import Timeline
from ._trainer import Trainer
from ._vocabulary import Finder

_FAMILIES = ("torch", "timm", "optax", "keras")
_POLICIES = {policy.partition(".")[2]: policy for policy in reversed(policies()) if policy.startswith(_FAMILIES)}
_POLICIES |= {
    "get_linear_schedule_with_warmup": "transformers.linear",
    "get_cosine_schedule_with_warmup": "transformers.cosine",
    "get_cosine_with_hard_restarts_schedule_with_warmup": "transformers.cosine_with_restarts",
    "get_polynomial_decay_schedule_with_warmup": "transformers.polynomial",
    "get_constant_schedule": "transformers.constant",
    "get_constant_schedule_with_warmup": "transformers.constant_with_warmup",
    "get_cosine_with_min_lr_schedule_with_warmup": "transformers.cosine_with_min_lr",
    "get_wsd_schedule": "transformers.warmup_stable_decay",
}
del _POLICIES["join_schedules"], _POLICIES["sgdr_schedule"]  # their parameters are other schedules
_BY_TYPE = "get_scheduler"  # of transformers and diffusers, whose first argument names the type
_COMBINING = ("SequentialLR", "ChainedScheduler")
_NAMING_KEYS = (CALLEE, "class_path", "_component_", "target", "class", "class_name", "name", "type", "obj")
_ARGUMENT_BLOCKS = ("init_args.", "params.", "kwargs.", "args.", "config.")
_WHOLE_LENGTHS = ("T_max", "total_steps", "num_training_steps", "t_initial", "decay_steps", "total_iters")
_TYPES = one_of(*(policy.partition(".")[2] for policy in policies() if policy.startswith("transformers.")))
TICK = Key("", one_of("epoch", "step"), fact="interval")


def _class_name(setting: Setting) -> str | None:
    if setting.name not in _NAMING_KEYS or not isinstance(setting.value, str):
        return None
    name = setting.value.rpartition(".")[2]
    if name == _BY_TYPE:
        return name if setting.value.startswith(("transformers", "diffusers")) else None
    return name if name in _POLICIES or name in _COMBINING else None


def _parts(settings: dict[str, Setting], block: str) -> list[str]:
    """The blocks of the schedulers that a SequentialLR or a ChainedScheduler takes."""
    named = {setting.block for setting in settings.values() if _class_name(setting)}
    inner = sorted(each for each in named if each.startswith(f"{block}."))
    for key in ("schedulers", f"{POSITIONAL}.1", f"{POSITIONAL}.0"):
        stated = settings.get(f"{block}.{key}")
        if not inner and stated and isinstance(stated.value, Unknown):
            scope = block.rpartition(".")[0]
            variables = re.findall(r"[\w.]+", stated.value.text.lower())
            inner = [each for name in variables if (each := f"{scope}.{name}".lstrip(".")) in named]
    return inner


def scheduler_blocks(section: Section) -> list[str]:
    """Those that name a scheduler, and are no part of another."""
    settings = dict(section.by_key)
    named = {setting.block: name for setting in settings.values() if (name := _class_name(setting))}
    combining = [block for block, name in named.items() if name in _COMBINING][:20]
    parts = {part for block in combining for part in _parts(settings, block)}
    return [block for block in named if block not in parts]


class _Reader:
    def __init__(self, config: Config) -> None:
        self.config, self.block = config, config.files.focus
        self.settings = dict(config.files.winners())
        self.found = Finder(config, self.block, is_guess=False)
        self.counts_epochs = self._counts_epochs()
        self.timeline = Timeline(self.found, counts_steps=not self.counts_epochs)

    def _name(self, block: str) -> str:
        setting = next(each for each in self.settings.values() if each.block == block and _class_name(each))
        self.config.accept(setting.key)
        return str(_class_name(setting))

    def _policy(self, block: str) -> str:
        name = self._name(block)
        if name != _BY_TYPE:
            return _POLICIES[name]
        return (
            "transformers." + self.config[Key(f"{block}.name {block}.{POSITIONAL}.0", _TYPES, fact="lr_scheduler_type")]
        )

    def _arguments(self, block: str) -> str:
        prefix = f"{block}." if block else ""
        return next((prefix + inner for inner in _ARGUMENT_BLOCKS if self.config.files.under(prefix + inner)), prefix)

    def _counts_epochs(self) -> bool:
        """Whether the scheduler is stepped once an epoch."""
        name = self._name(self.block)
        if name not in _COMBINING and "steps_per_tick" not in definition(self._policy(self.block)).parameters.fields:
            return False
        parent = self.block.rpartition(".")[0]
        keys = [f"{self.block}.{INTERVAL}", f"{self.block}.interval", f"{parent}.interval".lstrip(".")]
        stated = next((key for key in keys if self.config.files.value(key) in ("epoch", "step")), None)
        if stated:
            return self.config[replace(TICK, spelled=stated, tunable=False)] == "epoch"
        if self.config.files.has("lr_scheduler.class_path") and self.block == "lr_scheduler":
            return self.config[TICK.defaulting_to("epoch")] == "epoch"  # as LightningCLI steps it
        epochs = self.config.peek(self.found.key(terms.EPOCHS))
        values = [
            each.value for key, each in self.settings.items() if key.startswith(self.block) and "_args_.0" not in key
        ]
        numbers = [max(each, default=0) if isinstance(each, list) else each for each in values]  # type: ignore[type-var]
        fits_epochs = isinstance(epochs, int | float) and not any(
            (isinstance(each, int) and each > 2 * epochs) or (isinstance(each, Unknown) and "len(" in each.text)
            for each in numbers
        )
        guess = "epoch" if fits_epochs and name not in ("OneCycleLR", "CyclicLR") else "step"
        return self.config.assume(TICK, guess, f"{name} is taken to be stepped once in each {guess}.") == "epoch"

    def _keys(self, block: str, policy: str) -> dict[str, AnyKey]:
        """Each parameter, by its name or by its place among a call's arguments."""
        skip = ["steps_per_tick"] if policy == "torch.CyclicLR" else ["steps_per_tick", "base_lr"]
        keys = parameter_keys(policy, self._arguments(block), skip=skip)
        first = 0 if policy.startswith(("optax", "keras")) else 1  # the others take the optimizer first
        if self._name(block) == _BY_TYPE:
            first = 2
        return {
            name: replace(key, spelled=f"{key.spelled} {block}.{POSITIONAL}.{at}")
            for at, (name, key) in enumerate(keys.items(), first)
        }

    def _worked_out(self, name: str, key: AnyKey, whole: Unknown | None) -> object:
        """A length that the script computes, or that the config leaves to it; `None` if it has to be asked for."""
        stated = self.config.peek(key)
        if not isinstance(key.holds.inner, Length) or not (stated is None or isinstance(stated, Unknown)):
            return None
        if isinstance(stated, Unknown) and re.fullmatch(
            r"len\([\w.]*(loader|dl)\w*(\(\))?\)", stated.base or stated.text
        ):
            guess: int | str = math.ceil(round(stated.factor * self.timeline.steps_per_epoch, 6))
        elif (
            isinstance(stated, Unknown) and whole and stated is not whole and stated.base == (whole.base or whole.text)
        ):
            guess = f"{100 * stated.factor / whole.factor:.12g}%"
        elif name in _WHOLE_LENGTHS and (stated or key.full_name not in self.config.known) and self._needs(key, stated):
            guess = "100%"
        else:
            return None
        text = f"{name} is left to the code" if stated is None else f"{name} is computed, as {stated!r}"
        return self.config.assume(key, guess, f"{text}, and is taken to be {guess}.")

    @staticmethod
    def _needs(key: AnyKey, stated: object) -> bool:
        return stated is not None or (key.default is None and key.name != "total_steps")

    def schedule(self, block: str, peak: float | None = None) -> Schedule:
        if self._name(block) in _COMBINING:
            return self._combined(block)
        policy = self._policy(block)
        keys, fields = self._keys(block, policy), definition(policy).parameters.fields
        stated = (self.config.peek(keys[name]) for name in _WHOLE_LENGTHS if name in keys)
        whole = next((value for value in stated if isinstance(value, Unknown)), None)
        params = {
            name: value for name, key in keys.items() if (value := self._worked_out(name, key, whole)) is not None
        }
        params |= parameters(self.config, policy, {name: key for name, key in keys.items() if name not in params})
        if policy == "torch.OneCycleLR" and not (params["total_steps"] or params["steps_per_epoch"]):
            params["total_steps"] = self.config.assume(
                keys["total_steps"], "100%", "The cycle is taken to span the run."
            )
        if "base_lr" in fields and "base_lr" not in params:
            params["base_lr"] = self.rate() if peak is None else peak
        elif unused := self.found.setting(terms.RATE._replace(names=terms.RATE.names[1:])):
            self.config.accept(unused.key)  # the optimizer's own rate, which this scheduler overwrites
        if self.counts_epochs:
            params["steps_per_tick"] = self._tick()
        return make(policy, **params)

    def rate(self) -> float:
        rates = {
            repr(setting.value) for setting in self.settings.values() if terms.rank(terms.RATE, setting) is not None
        }
        stated = self.found.setting(terms.RATE)
        if stated and len(rates) > 1 and not isinstance(stated.value, Unknown):
            self.config.doubt("assumed", f"Of several rates, {stated.key} is taken to be this scheduler's.")
        return self.found[terms.RATE]

    def _tick(self) -> int | str:
        steps = self.timeline.steps_per_epoch
        return per_epoch(self.timeline.run, steps) if self.timeline.has_length else steps

    def _combined(self, block: str) -> Schedule:
        parts, name = _parts(self.settings, block), self._name(block)
        if not parts or any(self._name(part) in _COMBINING for part in parts):
            raise ScheduleError(f"the schedulers of this {name} cannot be told from the text: use from_scheduler.")
        self.config.accept(f"{self._arguments(block)}schedulers")
        if name == "ChainedScheduler":
            factors = [self.schedule(parts[0]), *(self.schedule(part, 1.0) for part in parts[1:])]
            if any(factor.params.get("eta_min") for factor in factors):
                self.config.doubt("assumed", "The chain is drawn as a product, which is not exact with an eta_min.")
            return functools.reduce(operator.mul, factors)
        key = Key(f"{self._arguments(block)}milestones {block}.{POSITIONAL}.2", WHOLES)
        starts = [0, *self.config[key]]
        if len(starts) != len(parts):
            raise ScheduleError(f"SequentialLR has {len(parts)} schedulers, so it needs {len(parts) - 1} milestones.")
        tick = self.timeline.steps_per_epoch if self.counts_epochs else 1
        *first, last = map(self.schedule, parts)
        lengths = [(end - start) * tick for start, end in zip(starts, starts[1:], strict=False)]  # noqa: RUF007
        return sequence(*(each.lasting(steps) for each, steps in zip(first, lengths, strict=True) if steps), last)


def read(config: Config) -> Plan:
    reader = _Reader(config)
    schedule = reader.schedule(reader.block)
    needs_run = reader.timeline.has_length or "run" in needs_of(schedule)
    run = reader.timeline.run if needs_run else optional_run(config)
    rate, used = reader.found.setting(terms.RATE), config.uses.get("learning_rate")
    groups = rate_groups(config, float(str(used.value)), rate.block) if rate and used else {}
    config.accept(Key(f"{reader.block}._partial_ {reader.block}.optimizer {reader.block}.verbose", TEXT))
    return Plan(run, lr=schedule, groups=groups)


TRAINER = Trainer(
    "a config that names its scheduler", lambda block: bool(scheduler_blocks(block.section)), read, is_known=False
)

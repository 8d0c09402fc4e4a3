"""What a trainer's module works with: settings that remember how they were read."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..._errors import ScheduleError, invalid, quoted, unknown
from ..._formula.numbers import written
from ..._model.kinds import Choice, Flag, Kind, Number, Whole
from ..._model.lengths import read_amount
from ..._model.plan import Plan
from ..._model.policy import definition
from ..._model.run import FIELDS, Run, known_length
from ..._model.schedule import Schedule

REQUIRED: Any = object()
_ABOUT_THE_RATE = re.compile(r"(^|[._])lr([._]|$)|learn|warm_?up|sched(uler)?([._]|$)")


class Trainer(NamedTuple):
    """Each module of this package has one, named TRAINER.

    A file is this trainer's if it has all the keys of one of `marks`, and a `generic` trainer's only
    if it is no other's. `includes` maps the titles of trainers whose files may come along to the
    prefix that their keys get.
    """

    title: str
    marks: Sequence[str]
    read: Callable[["Config"], Plan]
    generic: bool = False
    includes: Mapping[str, str] = {}


def flattened(data: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys, in lower case and with underscores."""
    for key, value in data.items():
        name = prefix + str(key).strip().lower().replace("-", "_")
        if isinstance(value, Mapping):
            yield from flattened(value, f"{name}.")
        else:
            yield name, value


def _typed(value: Any) -> Any:
    """A number or a flag that was written as text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_typed(item) for item in value]
    if isinstance(value, str):
        value = value.strip()
        if re.fullmatch(r"[-+]?[\d_.]+(e[-+]?\d+)?", value, re.IGNORECASE):
            with suppress(ValueError):
                return float(value)
        return {"true": True, "false": False}.get(value.lower(), value)
    return value


def _shown(key: str, value: Any) -> str:
    number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30
    last = key.rpartition(".")[2]
    name = last if "_" in last else key.replace("deepspeed.", "DeepSpeed's ")
    return f"{name} = {written(int(value) if value % 1 == 0 else value) if number else quoted(value)}"


class Config:
    """The files of one run, with the caller's overrides above them and the caller's run below.

    A value that nobody gives reads as 1 until `complete` raises, so that one error names them all.
    """

    def __init__(self, run: Run | None, overrides: Mapping[str, Any]) -> None:
        self.given_run = run
        self.values: dict[str, Any] = {}
        self._overrides = dict(flattened(overrides))
        self._files: dict[str, list[tuple[str, Any]]] = {}  # every file that sets a key, the winner last
        self._blocks: set[str] = set()
        self._asked: set[str] = set()
        self._missing: dict[str, str] = {}
        self._sources: dict[str, dict[str, Any]] = {}
        self._remarks: list[str] = []

    def add(self, file: str, values: Mapping[str, Any]) -> None:
        for key, value in values.items():
            self.values[key] = value
            self._blocks.add(key.rpartition(".")[0])
            self._files.setdefault(key, []).append((file, value))

    def derive(self, source_key: str, data: Mapping[str, Any]) -> None:
        """Add settings that follow from a key, as if they stood beside it."""
        self.add(self._find([source_key])[0], dict(flattened(data)))

    def note(self, remark: str) -> None:
        self._remarks.append(remark)

    def _find(self, keys: Sequence[str], fact: str = "") -> tuple[str, str, Any]:
        """The source, name and value of the first of some spellings that is set."""
        for key in (fact, *keys):
            for name, value in reversed(self._overrides.items()):
                if f".{key}".endswith(f".{name}"):
                    return "overrides", name, _typed(value)
        for key in keys:
            value = self.values.get(key)
            if isinstance(value, str) and value.startswith("${"):  # OmegaConf's reference to another key
                value = self.values.get(value[2:-1], value)
            if value is not None:
                return self._files[key][-1][0], key, _typed(value)
        return "", "", None

    def peek(self, *keys: str) -> Any:
        """A value as it stands, or `None`. It does not count as used."""
        return self._find(keys)[2]

    def value(
        self, *keys: str, default: Any = REQUIRED, kind: Kind | None = None, fact: str = "", auto: Any = None
    ) -> Any:
        """A setting, under any of its spellings.

        `fact` is its name in a `Run`, which may fill the gap, and `auto` is what "auto" stands for.
        """
        keys = tuple(key.lower() for key in keys)
        self._asked.update((fact, *keys))
        source, name, value = self._find(keys, fact)
        asked_as, unset = fact or keys[0].rpartition(".")[2], ""
        if value == "auto" and auto is not None:
            source, value = 'the Trainer, for "auto"', auto
        elif isinstance(value, str) and kind and (value == "auto" or value.startswith("${")):
            unset, value, default = f"it is {quoted(value)}", None, REQUIRED
        if value is None and kind and (block := next((k for k in keys if k in self._blocks), None)):
            raise ScheduleError(f"{block} holds other keys, where one value was expected.")
        in_run = self._in_run(fact)
        if value is None and in_run is not None:
            source, name, value = "the run", fact, in_run
        elif value is None and default is REQUIRED:
            self._missing[asked_as] = self._missing.get(asked_as) or unset
            return 1
        elif value is None:
            source, name, value = "the defaults", asked_as, default
        if value is None:
            return None
        if isinstance(kind, Number) and isinstance(value, str) and (typed := read_amount(name, value)).unit == "steps":
            value = float(typed.number)
        value = kind.parse(name, value) if kind else value
        self._sources.setdefault(source, {})[name] = value
        if in_run not in (None, value):
            self.note(f"The run's {_shown(fact, in_run)} has no effect: {_shown(name, value)} in {source} wins.")
        for key in keys:
            for file, beaten in self._files.get(key, ()):
                if file != source and beaten not in (None, "auto") and _typed(beaten) != value:
                    self.note(f"{_shown(key, beaten)} in {file} has no effect: {_shown(name, value)} in {source} wins.")
        return value

    def number(self, *keys: str, default: Any = REQUIRED, high: float = 1e15) -> Any:
        return self.value(*keys, default=default, kind=Number(0, high))

    def whole(self, *keys: str, default: Any = REQUIRED, low: int = 0) -> Any:
        return self.value(*keys, default=default, kind=Whole(low))

    def flag(self, *keys: str, default: bool = False) -> bool:
        value = self.value(*keys, default=default)
        return bool(Flag().parse(keys[0], bool(value) if value in (0, 1) else value))

    def choice(self, *keys: str, among: Sequence[str], default: Any = REQUIRED) -> str:
        value = self.value(*keys, default=default)
        if self.peek(*keys) is None and default is REQUIRED:
            self.complete()
        spellings = {option.lower(): option for option in among}
        typed = f"{value:g}" if isinstance(value, float) else str(value)
        return str(Choice(among).parse(keys[0], spellings.get(typed.lower(), value)))

    def fact(self, name: str, *keys: str, default: Any = REQUIRED) -> Any:
        """A setting of the run, by its name there and by the trainer's."""
        return self.value(*keys, default=default, kind=FIELDS[name], fact=name)

    def knows(self, fact: str) -> bool:
        """Whether the caller has given this setting of the run."""
        return self.overrides(fact) or self._in_run(fact) is not None

    def _in_run(self, fact: str) -> Any:
        run = self.given_run
        return run and (known_length(run) if fact == "total_steps" else run.to_dict().get(fact))

    def overrides(self, name: str) -> bool:
        return self._overrides.get(name) is not None

    def parameters(self, policy: str, prefix: str, *, skip: Sequence[str] = ()) -> dict[str, Any]:
        """A policy's parameters, from a block that spells them as the policy does."""
        record = definition(policy).parameters
        return {
            name: self.value(prefix + name, default=record.defaults.get(name, REQUIRED), kind=kind)
            for name, kind in record.fields.items()
            if name not in skip
        }

    def ignore(self, *keys: str) -> None:
        self._asked.update(keys)

    def no_effect(self, reason: str, *keys: str) -> None:
        """Note those of `keys` that are set, but that nothing has read."""
        found = [self._find([key]) for key in keys if key not in self._asked]
        self._asked.update(keys)
        idle = {name: v for source, name, v in found if name not in self._sources.get(source, ())}
        if shown := [_shown(name, value) for name, value in idle.items() if value not in (None, "auto")]:
            self.note(f"{', '.join(shown)} {'has' if len(shown) == 1 else 'have'} no effect: {reason}.")

    def refuse(self, reason: str, *keys: str) -> None:
        """Refuse to draw a curve that one of `keys` would change."""
        self._asked.update(keys)
        for key in keys:
            if value := self.peek(key):
                raise invalid(key, value, f"{reason}. To see the curve without it, override it with None")

    def complete(self) -> None:
        if self._missing:
            names = ", ".join(f"{name} ({why})" if why else name for name, why in self._missing.items())
            hint = " A run with total_steps stands in for dataset_size." * ("dataset_size" in self._missing)
            raise ScheduleError(f"the curve needs overrides for {names}.{hint}", missing=self._missing)

    def schedule(self, policy: str, **params: Any) -> Schedule:
        self.complete()
        return Schedule(policy, params)

    def notes(self) -> list[str]:
        """What was read, once the trainer is done. An override that it never asked for is an error."""
        known = {".".join(key.split(".")[cut:]) for key in self._asked - {""} for cut in range(key.count(".") + 1)}
        for name in self._overrides:
            if name not in known:
                raise unknown("override", name, sorted({key.rpartition(".")[2] for key in known}))
        notes = [
            f"From {source}: {', '.join(_shown(*pair) for pair in values.items())}."
            for source, values in sorted(self._sources.items(), key=lambda pair: pair[0] == "the defaults")
        ]
        files = dict.fromkeys(file for setters in self._files.values() for file, _ in setters)
        idle = [f"Nothing in {file} shapes the curve." for file in files if file not in self._sources]
        unread = [
            key
            for key, value in self.values.items()
            if value and key not in self._asked and _ABOUT_THE_RATE.search(key)
        ]
        left = [f"Not read, so not drawn: {', '.join(key[:80] for key in unread[:20])}."] * bool(unread)
        return list(dict.fromkeys([*self._remarks, *idle, *left, *notes]))

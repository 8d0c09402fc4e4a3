"""The settings of one run's files, under the keys by which its trainer knows them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

from ..settings import CALLEE, ConfigSection, Origin, Setting, Value, normal_key
from .keys import is_aside


@dataclass(frozen=True)
class Block:
    """The settings under one key of a section; `root` is "" for all of them."""

    section: ConfigSection
    root: str = ""

    def inner_key(self, setting: Setting) -> str | None:
        """A setting's key as seen from inside the block, or `None` if it lies outside."""
        if not self.root:
            return setting.key
        inside = setting.key.startswith(f"{self.root}.")
        return setting.key[len(self.root) + 1 :] if inside else None

    @cached_property
    def by_key(self) -> Mapping[str, Setting]:
        prefix = f"{self.root}." if self.root else ""
        return {key[len(prefix) :]: setting for key, setting in self.section.by_key.items() if key.startswith(prefix)}

    def has(self, *marks: str) -> bool:
        """Whether the block has all the keys of any one mark, such as "epochs imgsz"."""
        return any(all(key in self.by_key for key in mark.split()) for mark in marks)

    def value(self, key: str) -> Value:
        setting = self.by_key.get(key)
        return setting.value if setting else None

    @property
    def callee(self) -> str:
        """The name of the class or function that takes these settings, if they are a call's."""
        return str(self.value(CALLEE) or "").rpartition(".")[2]


class Contribution(NamedTuple):
    """What one file gives to the run."""

    file: str
    section_index: int
    block: Block
    prefix: str = ""  # of the keys of a trainer that comes along, as DeepSpeed does with the Trainer
    is_claimed: bool = True  # otherwise it only adds some keys, as a data set's YAML does


@dataclass(frozen=True)
class RunSettings:
    """The settings of one run's files, by key."""

    parts: Sequence[Contribution]
    by_key: Mapping[str, Sequence[Setting]]  # all that set a key, the winner last
    outside: Sequence[Setting]  # the settings that lie outside the claimed blocks
    focus: str = ""  # the block or function that was chosen, where a reader looks at whole files

    def get(self, key: str) -> Setting | None:
        """The setting that wins, unless that is empty."""
        settings = self.by_key.get(key)
        if not settings or settings[-1].value in (None, ""):
            return None
        return settings[-1]

    def first(self, keys: Sequence[str]) -> Setting | None:
        """The setting that wins, of the first of these keys that is not empty."""
        for key in keys:
            if setting := self.get(key):
                return setting
        return None

    def value(self, key: str) -> Value:
        setting = self.get(key)
        return setting.value if setting else None

    def has(self, *keys: str) -> bool:
        """Whether any of the keys is there at all, even empty."""
        return any(key in self.by_key for key in keys)

    def under(self, prefix: str) -> list[str]:
        return [key for key in self.by_key if key.startswith(prefix)]

    def winners(self) -> Iterator[tuple[str, Setting]]:
        return ((key, settings[-1]) for key, settings in self.by_key.items())

    def named(self, names: Sequence[str]) -> Setting | None:
        """A setting of one of these names, in whichever block, for a key that is not where its trainer has it."""
        if self.callee:
            return None  # a call has all its arguments in sight
        settings = [*(setting for _, setting in self.winners()), *self.outside]
        companions = {part.file for part in self.parts if part.prefix}
        for name in names:
            for setting in settings:
                usable = setting.value not in (None, "", "auto") and not is_own_code(setting)
                if setting.name == name and usable and setting.file not in companions and not is_aside(setting.block):
                    return setting
        return None

    def flag_behind(self, setting: Setting) -> Setting | None:
        """The flag from which a script's setting has its value, if the command that launches it is here too."""
        if not setting.computed:
            return None
        launchers = [section for section in self.sections if section.program == setting.file]
        flags = [flag for section in launchers for flag in section.settings if flag.value == setting.value]
        return max(flags, key=lambda flag: flag.name in normal_key(setting.computed), default=None)

    @property
    def main(self) -> Contribution:
        """Of the files that hold a schedule, the last that sets most of the keys."""
        own = [part for part in self.parts if not part.prefix]
        return max(reversed(own), key=lambda part: (part.is_claimed, len(part.block.by_key)))

    @property
    def callee(self) -> str:
        """The class or function that takes the main file's settings, if they are a call's."""
        return self.main.block.callee

    @cached_property
    def _command(self) -> ConfigSection:
        """The command that is given the main file, if that is no command itself."""
        main = self.main
        for section in self.sections:
            arguments = [*section.words, *(setting.value for setting in section.settings)] if section.program else []
            if not main.block.section.program and any(str(each).endswith(main.file) for each in arguments):
                return section
        return main.block.section

    @property
    def program(self) -> str:
        """What is run, if the files tell."""
        return self._command.program

    @property
    def subcommand(self) -> str:
        """The program with its first word, as in "trl dpo"."""
        return " ".join([self.program, *self._command.words[:1]])

    @property
    def sections(self) -> list[ConfigSection]:
        return [part.block.section for part in self.parts]

    @property
    def devices(self) -> Setting | None:
        """The number of devices that a launcher states."""
        return next((section.devices for section in reversed(self.sections) if section.devices), None)

    def with_values(self, values: Mapping[str, object]) -> RunSettings:
        """The settings as they would be if the files were edited to hold these values."""
        changed = {}
        for key, value in values.items():
            settings = self.by_key.get(key) or [Setting((key,), None, self.main.file)]
            changed[key] = [replace(settings[-1], value=cast(Value, value))]
        return replace(self, by_key={**self.by_key, **changed})


def index_settings(parts: Sequence[Contribution], *, flatten: bool = False, focus: str = "") -> RunSettings:
    by_key: dict[str, list[Setting]] = {}
    inside: set[Setting] = set()
    for part in parts:
        for setting in part.block.section.settings:
            if key := part.block.inner_key(setting):
                by_key.setdefault(setting.name if flatten else part.prefix + key, []).append(setting)
                inside.add(setting)
    outside = (setting for part in parts for setting in part.block.section.settings if setting not in inside)
    return RunSettings(parts, by_key, list(dict.fromkeys(outside)), focus)


def is_own_code(setting: Setting) -> bool:
    """Whether a setting is a script's variable or option, to which only that script gives a meaning."""
    return setting.origin in (Origin.VARIABLE, Origin.DEFAULT)

"""What a trainer's rules are written with: `Config`, whose settings remember how they were read, and `Trainer`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from lrexplorer._core.kinds import Choice, Number
from lrexplorer._core.plan import Plan
from lrexplorer._core.provenance import FileFinding, FileFindingKind
from lrexplorer._errors import ScheduleError, invalid

from .. import Question, State
from ..settings import MAX_OPTIONS, Origin, Setting, Unknown
from .files import Block, RunSettings
from .keys import DEFAULTS, GUESSES, OVERRIDES, RUN, AnyKey, AnyText, Key, Use, shown, shown_value

T = TypeVar("T")
_LAST_RESORTS = (100, 0.1, True)  # stand-ins for a count, a share and a flag


class Requirement(NamedTuple):
    """The versions of a trainer that take a key, or its value."""

    message: str
    is_met: bool  # it is taken to be, unless a version was given


class Config:
    """The files of one run, with the caller's `overrides` above them and what fills their `gaps` below.

    A value that nobody gives becomes an open question, and the rules go on with a stand-in.
    """

    def __init__(self, files: RunSettings, overrides: Mapping[str, object], gaps: Mapping[str, object]) -> None:
        self.files, self.overrides, self.gaps = files, overrides, gaps
        self.keys: dict[str, AnyKey] = {}  # all that the rules have read, by full name
        self.uses: dict[str, Use] = {}
        self.questions: dict[str, Question] = {}
        self.answers: dict[str, object] = {}  # what the caller gave, and no file could
        self.known: set[str] = set()  # names and spellings that the rules have dealt with
        self.mirrors: dict[str, float] = {}  # keys that repeat another's value, and so are rewritten with it
        self.followers: set[str] = set()  # computed keys that the plan works out too, so they may follow an edit
        self.obstacles: list[str] = []  # why a value cannot be changed in these files
        self.requirements: dict[str, Requirement] = {}  # by spelling, for keys that not every version takes
        self.findings: list[FileFinding] = []
        self.remarks: list[str] = []
        self.cool_down = 0.0  # the share of the run that the trainer adds after the schedule, to rest on its floor
        self.is_supplement = False  # the files say that another one answers an open question

    # Reading

    def __getitem__(self, key: Key[T]) -> T:
        """The value that is given, or else the trainer's default, or else a stand-in."""
        given = self.get(key)
        if given is not None:
            was_asked = key.default is None or (key.asks_if_blank and self.files.has(*key.spellings))
            if was_asked and not self._is_in_files(key) and not self.is_open(key.name):
                self._ask(key, given, "answered")
            return given
        was_left_blank = key.asks_if_blank and self.files.has(*key.spellings) and key.name not in self.overrides
        if key.default is not None and not was_left_blank:
            return self.use(key, Use(key.name, key.default, DEFAULTS))
        return self._stand_in(key)

    def get(self, key: Key[T]) -> T | None:
        """The value that is given, if one is. One that the text cannot tell is asked for."""
        self._register(key)
        if key.default is not None and self._is_left_to_the_program(key):
            text = f"{key.spellings[0]} is null or empty, which the program may fill in. "
            text += f"It is taken to be {key.default!r}."
            return self.assume(key, key.default, text)
        use = self._find(key)
        if use is None:
            self._refuse_block(key)
            return None
        if self._is_unknown(key, use.value):
            return self._stand_in(key, use.value)
        value = self.use(key, use)
        if use.source in (OVERRIDES, RUN) and not self._is_in_files(key):
            self._remember(key, value, use.source)
        return value

    def assume(self, key: Key[T], value: T, text: str, state: State = "assumed") -> T:
        """The value that is given, or else a guess, which `text` states and an answer can replace."""
        self._register(key)
        use = self._find(key)
        if use is None or self._is_unknown(key, use.value):
            self._ask(key, value, state, text)
            if state == "assumed":
                self.report("assumed", f"{text} To change that, set {key.name}.")
            return self.use(key, Use(key.name, value, GUESSES if state == "assumed" else DEFAULTS))
        given = self.use(key, use)
        if not self._is_in_files(key):
            self._ask(key, given, "answered", text)
        return given

    def peek(self, key: AnyKey) -> object:
        """A value as it stands, or `None`. It does not count as used."""
        use = self._find(key)
        return use.value if use else None

    def source(self, key: AnyKey) -> str | None:
        """Where a value is given: in a file, by its name, or in OVERRIDES or the RUN."""
        use = self._find(key)
        return use.source if use else None

    def use(self, key: Key[T], use: Use) -> T:
        """Record that a value goes into the plan, and what it beats."""
        self._register(key)
        value = key.parse(use.name, use.value)
        use = use._replace(value=value)
        if self.uses.get(key.full_name) != use:
            self.uses[key.full_name] = use
            self._question_source(key, use)
            self._note_beaten(key, use)
        return value

    def derive(self, key: Key[T], value: T, source: str) -> T:
        """Use a value that follows from something else in `source`."""
        return self.use(key, Use(key.spellings[0], value, source))

    def is_overridden(self, name: str) -> bool:
        return self.overrides.get(name) is not None

    def is_given(self, name: str) -> bool:
        """Whether the caller has given this setting of the run."""
        return self.is_overridden(name) or name in self.gaps

    def is_open(self, name: str) -> bool:
        return name in self.questions and self.questions[name].state == "open"

    @property
    def missing(self) -> list[str]:
        """The names of the open questions."""
        return list(filter(self.is_open, self.questions))

    # Remarks

    def note(self, remark: str) -> None:
        self.remarks.append(remark)

    def report(self, kind: FileFindingKind, message: str, *, first: bool = False) -> None:
        """Add a finding about the files."""
        self.findings.insert(0 if first else len(self.findings), FileFinding(kind, message))

    def report_if_set(self, effects: Mapping[str, str]) -> None:
        """Name the keys that change the curve in a way that is not drawn, each with its effect."""
        for key, effect in effects.items():
            if self.files.value(key):
                self.accept(key)
                self.report("unread_key", f"Not read, so not drawn: {key}. {effect}")

    def offer(self, key: AnyKey, value: object, text: str, state: State) -> None:
        """List a value among those that an answer can change, unless it is asked for already."""
        self.questions.setdefault(key.name, Question(key.name, text, value, state, key.holds.options))

    def accept(self, *keys: AnyKey | str) -> None:
        """Take keys as understood, though they play no part."""
        for key in keys:
            self.known.update([key] if isinstance(key, str) else [key.name, *key.spellings])

    def no_effect(self, reason: str, *keys: AnyKey) -> None:
        """Report those of `keys` that are set, but that nothing has read. A dumped default only gets a note."""
        mistakes: list[Use] = []
        dumped: list[Use] = []
        for key in keys:
            use = None if key.full_name in self.uses else self._find(key)
            if use is None or use.value == "auto" or use.source == RUN:
                continue
            if _was_chosen(key, use):
                mistakes.append(use)
            else:
                dumped.append(use)
        self.accept(*keys)
        if mistakes:
            self.report("ignored_setting", _have_no_effect(mistakes, reason))
        if dumped:
            self.note(_have_no_effect(dumped, reason))

    def refuse(self, reason: str, *keys: AnyKey) -> None:
        """Refuse to draw a curve that one of `keys` would change."""
        self.accept(*keys)
        for key in keys:
            if value := self.peek(key):
                raise invalid(key.name, value, f"{reason}. To see the curve without it, override it with None")

    # Looking up

    def _find(self, key: AnyKey) -> Use | None:
        for full in filter(None, (key.fact, *key.spellings)):
            for name, value in reversed(list(self.overrides.items())):
                if f".{full}".endswith(f".{name}"):
                    is_unset = value is None or (name != key.fact and value in key.unset)
                    return None if is_unset else Use(name, value, OVERRIDES)
        in_files = self._find_in_files(key)
        if in_files and not self._is_unknown(key, in_files.value):
            return in_files
        if key.full_name in self.gaps:
            return Use(key.name, self.gaps[key.full_name], RUN)
        return in_files

    def _find_in_files(self, key: AnyKey) -> Use | None:
        for spelling in key.spellings:
            setting = self.files.get(spelling)
            if setting and setting.value not in key.unset:
                return Use(spelling, setting.value, setting.file, setting)
        setting = self.files.devices if key.fact == "devices" else None
        if key.loosely and not self.files.has(*key.spellings):
            setting = self.files.named([*key.spellings, *key.loosely.split()])
        if setting and setting.value not in key.unset:
            return Use(setting.key, setting.value, setting.file, setting)
        return None

    def _is_left_to_the_program(self, key: AnyKey) -> bool:
        """Whether the files have a null or an empty text, where the trainer gives that no meaning."""
        is_unset = self.overrides.get(key.name, True) is None
        if is_unset or key.asks_if_blank or self._find_in_files(key):
            return False
        values = (self.files.by_key[each][-1].value for each in key.spellings if self.files.has(each))
        return any(value in (None, "") and value not in key.unset for value in values)

    def _is_in_files(self, key: AnyKey) -> bool:
        use = self._find_in_files(key)
        return use is not None and not self._is_unknown(key, use.value)

    @staticmethod
    def _is_unknown(key: AnyKey, value: object) -> bool:
        takes_words = isinstance(key.holds.inner, Choice | AnyText)
        return isinstance(value, Unknown) or (value == "auto" and not takes_words)

    def _refuse_block(self, key: AnyKey) -> None:
        if not isinstance(key.holds.inner, Number) or key.name in self.overrides:
            return
        for spelling in key.spellings:
            if self.files.under(f"{spelling}."):
                raise ScheduleError(f"{spelling} holds other keys, where one value was expected.")

    # Keeping records

    def _register(self, key: AnyKey) -> None:
        self.keys.setdefault(key.full_name, key)
        self.accept(key)

    def _remember(self, key: Key[T], value: T, source: str) -> None:
        """Keep the caller's value as an answer, if the files could not have told it.

        An override of an ordinary key is no answer: it changes the config.
        """
        was_unknown = self._find_in_files(key) is not None
        is_no_setting = source == RUN or not key.spellings or key.fact.endswith(("total_steps", "version"))
        if was_unknown or is_no_setting:
            self.answers[key.full_name] = value
        if was_unknown:
            self._ask(key, value, "answered")

    def _ask(self, key: AnyKey, value: object, state: State, text: str = "") -> None:
        options = key.holds.options
        if options and isinstance(value, str) and value not in options:  # a version need not be one that is offered
            options = (*options, value)
        self.questions[key.name] = Question(key.name, text or key.asked_as, value, state, options)
        if state == "answered":
            self.answers[key.full_name] = value

    def _stand_in(self, key: Key[T], stated: object = None) -> T:
        text = key.asked_as
        if stated is not None:
            text += f" The file says {shown_value(stated)}."
        options = stated.options[:MAX_OPTIONS] if isinstance(stated, Unknown) else ()
        if options:
            text += f" It may be {', '.join(map(shown_value, options))}."
        for candidate in (*options, key.stand_in, key.default, *key.holds.options, *_LAST_RESORTS):
            try:
                value = key.parse(key.name, candidate)
            except ScheduleError:
                continue
            if value is not None:
                self._ask(key, value, "open", text)
                if options and not key.holds.options:
                    self.questions[key.name] = self.questions[key.name]._replace(options=tuple(map(str, options)))
                return value
        raise ScheduleError(text, missing=[key.name])

    def _question_source(self, key: AnyKey, use: Use) -> None:
        """Report an assumption if a value comes from a setting that may not be the one that counts."""
        if use.setting is None:
            return
        if use.setting.doubt:
            text = f"{use} is taken to hold, though line {use.setting.doubt} of {use.source} may change it."
        elif use.setting.conditional:
            text = f"{use} is taken to hold, though in {use.source} it depends on a branch."
        elif key.loosely and use.name not in key.spellings:
            text = f"{shown(use.setting.key, use.value)} is taken for the trainer's {key.spellings[0]}."
        else:
            return
        self._ask(key, use.value, "assumed", text)
        self.report("assumed", f"{text} To change that, set {key.name}.")

    def _note_beaten(self, key: AnyKey, use: Use) -> None:
        in_run = self.gaps.get(key.fact, use.value)
        if in_run != use.value:
            self.note(f"The run's {shown(key.fact, in_run)} has no effect: {use} in {use.source} wins.")
        for spelling in key.spellings:
            for setting in self.files.by_key.get(spelling, ()):
                if setting is use.setting or setting.value in (None, "", "auto", use.value, *key.unset):
                    continue
                beaten = shown(spelling, setting.value)
                if use.setting and _are_duplicates(setting, use.setting):
                    self.report("ignored_setting", _duplicate(setting, use.setting))
                elif setting.file != use.source and not isinstance(setting.value, Unknown):
                    self.note(f"{beaten} in {setting.file} has no effect: {use} in {use.source} wins.")


def _was_chosen(key: AnyKey, use: Use) -> bool:
    """Whether somebody meant a value, and it is not merely a default that a trainer saved in its file."""
    if not use.value or (use.source == OVERRIDES and not key.spellings):
        return False
    was_typed = use.setting is None or use.setting.origin in (Origin.FLAG, Origin.ARGUMENT)
    defaults = [list(each) if isinstance(each, tuple) else each for each in (key.default, *key.dumped)]
    return was_typed or use.value not in defaults


def _have_no_effect(uses: list[Use], reason: str) -> str:
    verb = "has" if len(uses) == 1 else "have"
    return f"{', '.join(map(str, uses))} {verb} no effect: {reason}."


def _are_duplicates(loser: Setting, winner: Setting) -> bool:
    """Whether a key is stated twice. A script that assigns a variable twice makes no such mistake."""
    is_stated = loser.origin in (Origin.KEY, Origin.FLAG) and loser.origin == winner.origin
    return is_stated and loser.file == winner.file and not (loser.conditional or winner.conditional)


def _duplicate(loser: Setting, winner: Setting) -> str:
    def where(setting: Setting) -> str:
        return shown(setting.key, setting.value) + (f" on line {setting.line}" if setting.line else "")

    return f"{where(loser)} has no effect: it is set twice in {loser.file}, and {where(winner)} wins. Keep one."


ANY_SCRIPT = "any script"  # the entry point of a library, which users' own scripts hand their options to


class Checked(NamedTuple):
    """What a trainer's rules were compared with. A run that names another entry point or stage is assumed."""

    project: str
    versions: str
    entry_points: tuple[str, ...] = ()  # programs, "program subcommand", classes and functions
    stages: Mapping[str, tuple[str, ...]] = MappingProxyType({})  # for each key that chooses a kind of training


@dataclass(frozen=True, eq=False)
class Trainer:
    """What a trainer's module defines. `claims` tells whether a block is its own; a general reader has none."""

    title: str
    claims: Callable[[Block], bool] | None
    read: Callable[[Config], Plan]
    checked: tuple[Checked, ...] = ()
    harmless: str = ""  # the whole names of keys that look as if they change the curve, and do not
    includes: Mapping[str, str] = field(default_factory=dict)  # trainers whose files may come along, and their prefix
    flattens: bool = False  # it pays no heed to the blocks that its keys stand in

    @property
    def is_known(self) -> bool:
        """Whether these are one real trainer's rules. Otherwise they fit any script, whose own variables may matter."""
        return self.claims is not None


def marked_by(*marks: str) -> Callable[[Block], bool]:
    """A `claims` for the blocks that have all the keys of any one mark."""
    return lambda block: block.has(*marks)

"""What the explorer shows, as one immutable value, and its saved form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard, cast

from lrexplorer._codegen import FORMS, TARGETS, WIRINGS
from lrexplorer._core import storage
from lrexplorer._core.address import WHOLE, Address
from lrexplorer._core.clock import AXES
from lrexplorer._core.kinds import Choice, Flag, Kind, ListOf, Maybe, Number, Row, Whole
from lrexplorer._core.parameters import parts
from lrexplorer._core.plan import (
    Group,
    LayerDecay,
    Plan,
    counts_epochs,
    group_rates,
    plan_from_dict,
    provenance_of,
    resolved_curves,
    stated_run,
    valid_name,
    with_provenance,
)
from lrexplorer._core.policy import DEFINITIONS
from lrexplorer._core.run import Run, clock_of
from lrexplorer._core.schedule import Schedule, traits_of, with_unit
from lrexplorer._edit import attempt
from lrexplorer._edit.essentials import Essentials
from lrexplorer._edit.length import follows
from lrexplorer._errors import ScheduleError, invalid, unknown

if TYPE_CHECKING:
    from lrexplorer._advice.model import LossModel
    from lrexplorer._configs import Question, Reading
    from lrexplorer._configs.document import Document
    from lrexplorer._logs.log import Log

MAX_ENTRIES = 9  # the one being edited, and eight pinned
_MOST_WAITING = 16
BLANK = Plan(lr=Schedule("warmup_cosine", DEFINITIONS["warmup_cosine"].example))  # what the explorer opens on
MY_CONFIG = "my config"  # the tab of the code pane that is no target


# What a slot can be a member of. The first three are parts of `Plan.to_dict()`.
CURVES, GROUPS, RUN, ANSWERS, LOG = "curves", "groups", "run", "answers", "log"


class Slot(NamedTuple):
    """A curve or a group of a plan, a setting of its run, or an answer about a file."""

    section: str
    name: str

    def at(self, address: Address = WHOLE) -> Location:
        return Location(self, address)


class Location(NamedTuple):
    """Where an editable value stands: in which slot, and where within the schedule that the slot holds."""

    slot: Slot
    address: Address

    @property
    def keys(self) -> list[str | int]:
        """As a saved view spells it."""
        return [*self.slot, *self.address]

    @property
    def is_setting(self) -> bool:
        """Whether it is a setting of the run, or an answer about the configs."""
        return self.slot.section in (RUN, ANSWERS)

    def is_within(self, outer: Location) -> bool:
        return self.slot == outer.slot and self.address.is_within(outer.address)


RATE = Slot(CURVES, "lr")
RUN_LENGTH = Slot(RUN, "total_steps").at()
STRIDE = Slot(LOG, "stride").at()


class RecipeMove(NamedTuple):
    """The offer to move a recipe to another run."""

    run: Run
    typed: bool  # the run's boxes show it, marked as not applied


class BatchChange(NamedTuple):
    """The offer to scale the peak with the batch."""

    tuned_for: int


class JoinedFiles(NamedTuple):
    """The offer to open alone some configs that have joined the open ones, but could be another run's."""

    names: tuple[str, ...]


class FormerWork(NamedTuple):
    """The offer to keep the answers and the edits of the configs that these have replaced."""

    names: tuple[str, ...]


Offer: TypeAlias = RecipeMove | BatchChange | JoinedFiles | FormerWork


class Draft(NamedTuple):
    """What was typed in a formula's box. A plan holds only the statements that its curve needs."""

    drawn: str
    refused: str | None = None  # a later text, which cannot be drawn yet


class Former(NamedTuple):
    """A schedule as it was when another policy took its place."""

    schedule: Schedule
    run: Run
    ends_with_run: bool


class Memory(NamedTuple):
    """What a curve keeps of the policies that it has had."""

    former: Mapping[str, Former] = {}  # by policy
    wanted: Essentials = Essentials()
    # What the present policy made of them. Only what has been edited since is wanted anew, so that
    # passing through a policy that rounds the warm-up, or cannot reach 0, changes nothing.
    arrived: Essentials = Essentials()
    warmup_run: int = 0  # the length of the run for which the warm-up was chosen


class ConfigInputs(NamedTuple):
    """The open configs, and all else that their reading depends on."""

    documents: tuple[Document, ...]  # one that has no text was too large for the tab to keep
    run: Run | None = None  # fills gaps
    log: Log | None = None  # the first that is open, which may answer a question
    answers: Mapping[str, object] = {}
    idle_edits: Mapping[Location, object] = {}  # of parameters that the policy of these files does not have


class OpenConfigs(NamedTuple):
    """What some `ConfigInputs` give."""

    reading: Reading
    plan: Plan  # before any edit


class LogFile(NamedTuple):
    """An open log, and the answers about it."""

    document: Document
    column: str | None = None
    stride: float | None = None
    loss: str | None = None
    log: Log | None = None  # what these give; nothing, if the file was too large for the tab to keep


class Entry(NamedTuple):
    """A plan on the plot. A saved plan holds it and its name; a tab keeps the rest too."""

    plan: Plan
    name: str = ""
    inputs: ConfigInputs | None = None
    source: OpenConfigs | None = None
    behind: Entry | None = None  # what waits while a recipe, a config or a log's match takes its place
    offer: Offer | None = None
    drafts: Mapping[str, Draft] = {}  # by the text in the plan, so that each follows its formula
    tied: frozenset[Slot] | None = None  # the curves whose length is tied to the run's; `None`: all that end with it
    memories: Mapping[Slot, Memory] = {}
    joins: Mapping[Location, float] = {}  # numbers that stand in for "previous" while their phase comes first

    @property
    def open_questions(self) -> list[Question]:
        """What its configs cannot tell, and nobody has answered."""
        questions = self.source.reading.questions if self.source else ()
        return [question for question in questions if question.state == "open"]

    @property
    def typed_move(self) -> RecipeMove | None:
        return self.offer if isinstance(self.offer, RecipeMove) and self.offer.typed else None

    def draft_of(self, text: str) -> Draft:
        return self.drafts.get(text, Draft(text))

    def with_refused(self, text: str, refused: str | None) -> Entry:
        draft = self.draft_of(text)._replace(refused=refused)
        return self._replace(drafts={**self.drafts, text: draft})

    def without_offer(self, kind: type) -> Entry:
        return self._replace(offer=None) if isinstance(self.offer, kind) else self

    def with_those_behind(self) -> list[Entry]:
        return [self, *(self.behind.with_those_behind() if self.behind else ())]

    def in_front_of(self, other: Entry) -> Entry:
        """With `other` waiting behind it. Of a long queue the first stays, since that is the user's own plan."""
        *newer, oldest = other._replace(offer=None).with_those_behind()
        for each in reversed(newer[: _MOST_WAITING - 1]):
            oldest = each._replace(behind=oldest)
        return self._replace(behind=oldest)


@dataclass(frozen=True)
class View:
    entries: tuple[Entry, ...]
    active: int = 0
    editing: Slot = RATE  # the first curve takes the place of one that the plan does not have
    log_y: bool = False
    axis: str = "steps"
    zoom: tuple[float, float] | None = None  # in the axis's unit
    target: str = "torch"
    native: bool = False
    form: str = "function"
    wiring: str | None = None
    difference: bool = False
    sweep: Location | None = None
    loss: LossModel | None = None
    # A saved plan does not hold the rest.
    log_files: tuple[LogFile, ...] = ()
    companions: tuple[Document, ...] = ()  # files that hold no schedule, and wait for the config that does
    no_schedule: str = ""  # why they cannot be drawn
    prefers_config: bool = True  # whether the code pane shows the user's config, if one is open
    counting: str | None = None  # what the Run section was told to count in

    def __post_init__(self) -> None:
        if len(self.entries) > MAX_ENTRIES:
            raise ScheduleError(f"The explorer overlays up to {MAX_ENTRIES - 1} curves on the one being edited.")
        if self.editing not in contents(self.plan):
            vars(self)["editing"] = self.first_curve
        if self.axis not in clock_of(self.plan.run).units:
            vars(self).update(axis="steps", zoom=None)
        if self.wiring:  # it trains with the module's scheduler
            vars(self)["form"] = "module"

    @property
    def entry(self) -> Entry:
        return self.entries[self.active]

    @property
    def plan(self) -> Plan:
        return self.entry.plan

    @property
    def logs(self) -> tuple[Log, ...]:
        return tuple(file.log for file in self.log_files if file.log)

    @property
    def edited(self) -> Group:
        """The curve or group that the form shows, as given."""
        return contents(self.plan)[self.editing]

    @property
    def tab(self) -> str:
        """What the code pane shows."""
        return MY_CONFIG if self.entry.source and self.prefers_config else self.target

    @property
    def first_curve(self) -> Slot:
        return Slot(CURVES, next(iter(self.plan.curves)))

    @property
    def has_one_curve(self) -> bool:
        return len(self.plan.curves) + len(self.plan.groups) == 1

    def label(self, index: int) -> str:
        entry = self.entries[index]
        return entry.name or f"{ascii_uppercase[index]}: {entry.plan.schedule.policy}"

    def but(self, **changes: Any) -> View:
        return replace(self, **changes)

    def with_entry(self, entry: Entry | None = None, /, **changes: Any) -> View:
        """With the edited entry replaced, or some of its fields."""
        entries = list(self.entries)
        entries[self.active] = (entry or self.entry)._replace(**changes)
        return self.but(entries=tuple(entries))

    def with_plan(self, plan: Plan) -> View:
        """With a plan that was made elsewhere. The entry keeps its name, its memories and its files."""
        return self.with_entry(plan=plan, tied=None, offer=None)

    def with_contents(self, changes: Mapping[Slot, Group | None], run: Run | None = None) -> View:
        """With some curves and groups replaced or removed. Those that end with the run are tied to it anew."""
        return self.with_entry(plan=with_contents(self.plan, changes, run), tied=None)

    def with_the_one_behind(self) -> View:
        """With the plan that waits behind the edited one, as it was left."""
        return self.with_entry(self.entry.behind or Entry(BLANK)).but(zoom=None, sweep=None)

    def with_edited(self, content: Group | None) -> View:
        return self.with_contents({self.editing: content})

    def settings(self) -> dict[str, Any]:
        """The saved settings that differ from their defaults, as JSON holds them."""
        default = View(self.entries, self.active)
        changed = [name for name in SETTINGS if getattr(self, name) != getattr(default, name)]
        saved = {name: SETTINGS[name].plain(getattr(self, name)) for name in changed}
        saved["active"] = self.active
        if any(entry.name for entry in self.entries):
            saved["names"] = [entry.name for entry in self.entries]
        return saved

    def with_settings(self, settings: object) -> View:
        if not isinstance(settings, Mapping):
            raise invalid("view", settings, "it must map settings to values")
        for name in settings.keys() - {*SETTINGS, "active", "names"}:
            raise unknown("view setting", name, [*SETTINGS, "active", "names"])
        names = settings.get("names", [entry.name for entry in self.entries])
        if not isinstance(names, list) or len(names) != len(self.entries):
            raise invalid("names", names, "it must hold one name for each plan")
        entries = tuple(entry._replace(name=plan_name(name)) for entry, name in zip(self.entries, names, strict=True))
        changes = {name: kind.parse(name, settings[name]) for name, kind in SETTINGS.items() if name in settings}
        if (zoom := changes.get("zoom")) and not zoom[0] < zoom[1]:
            raise invalid("zoom", zoom, "it must run from low to high")
        if "target" in changes:
            changes["prefers_config"] = False
        return self.but(
            entries=entries, active=_valid_index(settings.get("active", self.active), len(names)), **changes
        )

    def to_saved(self) -> dict[str, Any]:
        pinned = [entry.plan.to_dict() for index, entry in enumerate(self.entries) if index != self.active]
        return storage.stamped(plan=self.plan.to_dict(), view=self.settings() | {"pinned": pinned})

    @staticmethod
    def from_saved(data: object) -> View:
        saved = storage.migrated(data)
        if not isinstance(saved["view"], dict) or not isinstance(saved["view"].get("pinned", []), list):
            raise invalid("view", saved["view"], "it must map settings to values, with a list of 'pinned' plans")
        settings = dict(saved["view"])
        if cast(Mapping[str, int], data)["version"] < 3:  # the module was the only form of code
            settings["form"] = "module"
        plans = settings.pop("pinned", [])[:MAX_ENTRIES]
        plans.insert(_valid_index(settings.get("active", 0), len(plans) + 1), saved["plan"])
        return View(tuple(Entry(plan_from_dict(plan)) for plan in plans)).with_settings(settings)


def contents(plan: Plan) -> dict[Slot, Group]:
    """The curves and then the groups, as given."""
    curves: dict[Slot, Group] = {Slot(CURVES, name): curve for name, curve in plan.curves.items()}
    return curves | {Slot(GROUPS, name): group for name, group in plan.groups.items()}


def with_contents(plan: Plan, changes: Mapping[Slot, Group | None], run: Run | None = None) -> Plan:
    """With some curves and groups replaced or removed. A run that only stood in is stated before it would move.

    What is put into a plan of epochs counts epochs too.
    """
    if counts_epochs(plan):
        changes = {slot: with_unit(new, "epoch") if is_own_curve(new) else new for slot, new in changes.items()}
    curves: dict[str, Any] = {slot.name: curve for slot, curve in changes.items() if slot.section == CURVES}
    groups = {**plan.groups, **{slot.name: group for slot, group in changes.items() if slot.section == GROUPS}}
    kept = {name: group for name, group in groups.items() if group is not None}
    arguments: dict[str, Any] = {"groups": kept, **curves}
    if plan.momentum_groups:
        able = {name for name, group in kept.items() if not isinstance(group, LayerDecay)}
        arguments["momentum_groups"] = [name for name in plan.momentum_groups if name in able]
    changed = None
    if run is None and not stated_run(plan):
        changed = attempt(plan.replace, **arguments)  # lengths with units need a stated run
    if changed is None or changed.run != plan.run:
        changed = plan.replace(run=run or plan.run, **arguments)
    return with_stand_ins(changed, stand_ins(changed), stand_ins(plan))


def stand_ins(plan: Plan) -> frozenset[Location]:
    """The parameters of its formulas that nobody has given a value. Its caveats name them, so they are saved."""
    caveats = provenance_of(plan).caveats
    if not caveats:
        return frozenset()
    found = []
    for slot, content in contents(plan).items():
        for address, part in parts(content) if isinstance(content, Schedule) else ():
            if traits_of(part).is_own_formula:
                found += [slot.at(address.parameter(name)) for name in part.params]
    return frozenset(location for location in found if _caveat(location) in caveats)


def with_stand_ins(plan: Plan, new: Iterable[Location] = (), old: Iterable[Location] = ()) -> Plan:
    """With a caveat for each of the `new` stand-ins, in place of those for the `old` ones."""
    provenance, added = provenance_of(plan), sorted(set(map(_caveat, new)))
    removed = {*map(_caveat, old), *added}
    kept = [caveat for caveat in provenance.caveats if caveat not in removed]
    return with_provenance(plan, provenance._replace(caveats=(*kept, *added)))


def _caveat(stand_in: Location) -> str:
    return f"In the formula for {stand_in.slot.name}, {stand_in.address.name} is a stand-in: set it before you train."


def is_own_curve(content: object) -> TypeGuard[Schedule]:
    """Whether a curve or a group is a schedule that follows no other."""
    return isinstance(content, Schedule) and not follows(content)


def curve_at(plan: Plan, slot: Slot) -> Schedule:
    """A curve, or a group's rate, in whole steps. Of a layer-wise decay, the first layer's."""
    if slot.section == CURVES:
        return resolved_curves(plan)[slot.name]
    rates = group_rates(plan, every_layer=False)
    return rates[slot.name] if slot.name in rates else rates[f"{slot.name}.0"]


def plan_name(name: object) -> str:
    return "" if name == "" else valid_name(name)


def _valid_index(active: object, count: int) -> int:
    place: int = Whole(0).parse("active", active)
    if place >= count:
        raise invalid("active", active, f"there are only {count} plans")
    return place


class _SavedKey(Kind):
    def parse(self, name: str, value: Any) -> Any:
        return value if isinstance(value, str) else Whole(0).parse(name, value)


class _SavedLocation(Kind):
    """Too few keys are no location."""

    def parse(self, name: str, value: Any) -> Any:
        match ListOf(_SavedKey()).parse(name, value):
            case (section, member, *keys):
                return Slot(section, member).at(Address(keys))
        return None

    def plain(self, value: Any) -> Any:
        return value.keys


class _SavedSlot(_SavedLocation):
    def parse(self, name: str, value: Any) -> Any:
        location = super().parse(name, value)
        return location.slot if location else RATE

    def plain(self, value: Any) -> Any:
        return list(value)


class _SavedModel(Kind):
    def parse(self, name: str, value: Any) -> Any:
        from lrexplorer._advice.model import model_from_dict

        return model_from_dict(value)

    def plain(self, value: Any) -> Any:
        from lrexplorer._advice.model import model_to_dict

        return model_to_dict(value)


SETTINGS: dict[str, Kind] = {
    "editing": _SavedSlot(),
    "log_y": Flag(),
    "axis": Choice(AXES),
    "zoom": Maybe(Row(start=Number(-1e18, 1e18), end=Number(-1e18, 1e18))),
    "target": Choice(list(TARGETS)),
    "native": Flag(),
    "form": Choice(FORMS),
    "wiring": Maybe(Choice(list(WIRINGS))),
    "difference": Flag(),
    "sweep": _SavedLocation(),
    "loss": Maybe(_SavedModel()),
}

"""What the explorer shows, as one immutable value, and its saved form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._analysis.loss.model import LossModel, model_from_dict, model_to_dict
from .._code import TARGETS
from .._code.wiring import WIRINGS
from .._errors import ScheduleError, invalid, unknown
from .._model import storage
from .._model.kinds import Choice, Flag, Kind, ListOf, Maybe, Number, Row, Whole
from .._model.plan import Plan, plan_from_dict, valid_name
from .._model.run import Run, clock_of
from .._model.schedule import Schedule

if TYPE_CHECKING:
    from .._files.document import Document
    from .._files.logs import Log

Path: TypeAlias = tuple[Any, ...]  # into `Plan.to_dict()`, such as ("curves", "lr", "params", "peak")

MAX_ENTRIES = 9  # the one being edited, and eight pinned


class Entry(NamedTuple):
    plan: Plan
    name: str = ""


class Configs(NamedTuple):
    """Configs that wait for what they cannot tell, and the answers so far."""

    documents: tuple[Document, ...]
    run: Run | None = None
    log: Log | None = None
    answers: Mapping[str, Any] = {}
    missing: tuple[str, ...] = ()
    question: str = ""


@dataclass(frozen=True)
class View:
    entries: tuple[Entry, ...]
    active: int = 0
    editing: Path = ()  # ("curves", name) or ("groups", name); the first curve if there is no such
    log_y: bool = False
    axis: str = "steps"
    zoom: tuple[float, float] | None = None  # in the axis's unit
    target: str = "torch"
    native: bool = False
    wiring: str | None = None
    difference: bool = False
    sweep: Path = ()
    loss: LossModel | None = None
    # The rest is not saved.
    logs: tuple[Log, ...] = ()
    log_source: Document | None = None  # of the last log, to read another of its columns
    configs: Configs | None = None
    remembered: Mapping[tuple[Path, str], Schedule] = field(default_factory=dict)
    tuned_batch: int | None = None  # the batch that the peak was chosen for, if that has changed since
    own_run: Run | None = None  # the run that a recipe displaced

    def __post_init__(self) -> None:
        if len(self.entries) > MAX_ENTRIES:
            raise ScheduleError(f"The explorer overlays up to {MAX_ENTRIES - 1} curves on the one being edited.")
        if self.editing not in self.editable():
            vars(self)["editing"] = self.editable()[0]
        if self.axis not in clock_of(self.plan.run).units:
            vars(self).update(axis="steps", zoom=None)

    @property
    def plan(self) -> Plan:
        return self.entries[self.active].plan

    @property
    def edited(self) -> Any:
        """The curve or group that the form shows, as given."""
        return getattr(self.plan, self.editing[0])[self.editing[1]]

    def editable(self) -> list[Path]:
        return [(part, name) for part in ("curves", "groups") for name in getattr(self.plan, part)]

    def label(self, index: int) -> str:
        entry = self.entries[index]
        return entry.name or f"{'ABCDEFGHI'[index]}: {entry.plan.schedule.policy}"

    def but(self, **changes: Any) -> View:
        return replace(self, **changes)

    def with_entry(self, **changes: Any) -> View:
        entries = list(self.entries)
        entries[self.active] = entries[self.active]._replace(**changes)
        return self.but(entries=tuple(entries), configs=None)

    def with_plan(self, plan: Plan) -> View:
        return self.with_entry(plan=plan)

    def with_edited(self, curve: object) -> View:
        """With the edited curve or group replaced; `None` removes it."""
        part, name = self.editing
        if part == "curves":
            return self.with_plan(self.plan.replace(**{name: curve}))
        groups = {key: group for key, group in {**self.plan.groups, name: curve}.items() if group is not None}
        return self.with_plan(self.plan.replace(groups=groups))

    def settings(self) -> dict[str, Any]:
        """The saved settings that differ from their defaults, as JSON holds them."""
        default = View(self.entries, self.active)
        changed = [name for name in _SETTINGS if getattr(self, name) != getattr(default, name)]
        saved = {name: _SETTINGS[name].plain(getattr(self, name)) for name in changed}
        names = [entry.name for entry in self.entries]
        return saved | {"active": self.active} | ({"names": names} if any(names) else {})

    def with_settings(self, settings: object) -> View:
        if not isinstance(settings, Mapping):
            raise invalid("view", settings, "it must map settings to values")
        for name in settings.keys() - {*_SETTINGS, "active", "names"}:
            raise unknown("view setting", name, [*_SETTINGS, "active", "names"])
        names = settings.get("names", [entry.name for entry in self.entries])
        if not isinstance(names, list) or len(names) != len(self.entries):
            raise invalid("names", names, "it must hold one name for each plan")
        entries = [Entry(e.plan, "" if n == "" else valid_name(n)) for e, n in zip(self.entries, names, strict=True)]
        changes = {name: kind.parse(name, settings[name]) for name, kind in _SETTINGS.items() if name in settings}
        if (zoom := changes.get("zoom")) and not zoom[0] < zoom[1]:
            raise invalid("zoom", zoom, "it must run from low to high")
        return self.but(
            entries=tuple(entries), active=_place(settings.get("active", self.active), len(names)), **changes
        )

    def to_saved(self) -> dict[str, Any]:
        pinned = [entry.plan.to_dict() for index, entry in enumerate(self.entries) if index != self.active]
        return storage.stamped(plan=self.plan.to_dict(), view=self.settings() | {"pinned": pinned})

    @staticmethod
    def from_saved(data: object) -> View:
        saved = storage.opened(data)
        if not isinstance(saved["view"], dict) or not isinstance(saved["view"].get("pinned", []), list):
            raise invalid("view", saved["view"], "it must map settings to values, with a list of 'pinned' plans")
        settings = dict(saved["view"])
        plans = settings.pop("pinned", [])[:MAX_ENTRIES]
        plans.insert(_place(settings.get("active", 0), len(plans) + 1), saved["plan"])
        return View(tuple(Entry(plan_from_dict(plan)) for plan in plans)).with_settings(settings)


def _place(active: object, count: int) -> int:
    place: int = Whole(0).parse("active", active)
    if place >= count:
        raise invalid("active", active, f"there are only {count} plans")
    return place


class _Key(Kind):
    def parse(self, name: str, value: Any) -> Any:
        return value if isinstance(value, str) else Whole(0).parse(name, value)


class _Model(Kind):
    def parse(self, name: str, value: Any) -> Any:
        return model_from_dict(value)

    def plain(self, value: Any) -> Any:
        return model_to_dict(value)


_SETTINGS: dict[str, Kind] = {
    "editing": ListOf(_Key()),
    "log_y": Flag(),
    "axis": Choice(["steps", "epochs", "tokens", "%"]),
    "zoom": Maybe(Row(start=Number(-1e18, 1e18), end=Number(-1e18, 1e18))),
    "target": Choice(list(TARGETS)),
    "native": Flag(),
    "wiring": Maybe(Choice(list(WIRINGS))),
    "difference": Flag(),
    "sweep": ListOf(_Key()),
    "loss": Maybe(_Model()),
}

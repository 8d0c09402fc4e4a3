"""A plan: a run, and everything that is scheduled on it."""

from __future__ import annotations

import keyword
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeAlias

from .._errors import ScheduleError, invalid, refuse_oversized, unknown
from .immutable import Immutable
from .kinds import Number, Whole
from .rescale import rescaled
from .run import FIELDS, Run, valid_run
from .schedule import Child, Schedule
from .sketch import sketch

MAX_CURVES = 12
MAX_GROUPS = 64
MAX_LAYERS = 1_000
MAX_NAME = 80
DRIVEN = ("lr", "weight_decay", "momentum", "beta1")  # the curves that an optimizer takes
_TITLES = {"lr": "learning rate", "weight_decay": "weight decay"}
_RESERVED = ("run", "groups", "notes")


@dataclass(frozen=True)
class LayerDecay:
    """Groups `NAME.0` to `NAME.{layers - 1}`: the last at the full rate, each earlier one `decay` times the next."""

    decay: float
    layers: int

    def __post_init__(self) -> None:
        vars(self).update(
            decay=Number(0, 1, above=True).parse("decay", self.decay), layers=Whole(1).parse("layers", self.layers)
        )
        if self.layers > MAX_LAYERS:
            raise invalid("layers", self.layers, f"it must be at most {MAX_LAYERS:,}")

    def __repr__(self) -> str:
        return f"lrx.LayerDecay({self.decay}, layers={self.layers})"


Group: TypeAlias = float | LayerDecay | Schedule


class Plan(Immutable):
    """A run and its named curves: `Plan(run, lr=s, weight_decay=..., ema_momentum=...)`.

    `lr`, `weight_decay`, `momentum` and `beta1` drive the optimizer; any other name is a free
    curve. A number is a constant curve. `groups` maps the name of a parameter group to a multiplier
    of `lr`, a `LayerDecay`, or a rate schedule of its own. Without a run, the length of the first
    curve stands in for it.
    """

    run: Run
    curves: Mapping[str, Schedule]  # as given, units included
    groups: Mapping[str, Group]
    notes: tuple[str, ...]
    _stated_run: Run | None
    _resolved: dict[str, Schedule]  # in whole steps, with the momentum that a policy brings along
    _resolved_groups: dict[str, Group]

    def __init__(
        self,
        /,
        run: Run | None = None,
        *,
        groups: Mapping[str, Group] | None = None,
        notes: Sequence[str] = (),
        **curves: Schedule | float,
    ) -> None:
        if run is not None:
            valid_run(run)
        if not isinstance(groups, Mapping | None) or len(groups or ()) > MAX_GROUPS:
            raise invalid("groups", groups, f"it must map up to {MAX_GROUPS} names to their rates")
        if not isinstance(notes, list | tuple) or not all(isinstance(note, str) for note in notes):
            raise invalid("notes", notes, "it must be a list of texts")
        if not 1 <= len(curves) <= MAX_CURVES:
            raise ScheduleError(f"A plan has from 1 to {MAX_CURVES} curves, such as lr=...; this has {len(curves)}.")
        if groups and "lr" not in curves:
            raise ScheduleError("A plan with groups needs an lr curve.", missing=["lr"])
        if {"momentum", "beta1"} <= curves.keys():
            raise ScheduleError("momentum and beta1 drive the same setting of the optimizer: keep one.")
        order = sorted(curves, key=lambda name: name != "lr")
        given = {valid_name(name): _curve(name, curves[name]) for name in order}
        parsed = {valid_name(name): _group(name, group) for name, group in (groups or {}).items()}
        for name in parsed:
            stem, _, layer = name.rpartition(".")
            if isinstance(parsed.get(stem), LayerDecay) and layer.isdigit():
                raise invalid("group", name, f"that name is taken by a layer of {stem!r}")
        first = given[order[0]]
        for name, curve in curves.items():
            _refuse_misnamed(name, curve, first)
        actual = run or Run(first._horizon)
        resolved = {name: curve.resolve(actual) for name, curve in given.items()}
        if resolved[order[0]]._curve.momentum is not None and not {"momentum", "beta1"} & given.keys():
            resolved["momentum"] = resolved[order[0]].momentum()
        own = {name: group.resolve(actual) for name, group in parsed.items() if isinstance(group, Schedule)}
        for schedule in (*resolved.values(), *own.values()):
            schedule([0, actual.total_steps - 1])  # refuse now what has no values on this run
        vars(self).update(
            run=actual,
            curves=MappingProxyType(given),
            groups=MappingProxyType(parsed),
            notes=tuple(notes),
            _stated_run=run,
            _resolved=resolved,
            _resolved_groups=parsed | own,
        )

    @property
    def schedule(self) -> Schedule:
        """The learning rate (or else the first curve), in whole steps."""
        return next(iter(self._resolved.values()))

    def __getitem__(self, name: str) -> Schedule:
        """A curve, or the rate of a parameter group, in whole steps."""
        if isinstance(name, str) and (found := self._resolved.get(name) or self._group_rates().get(name)):
            return found
        raise unknown("curve or group", name, [*self._resolved, *self._group_rates()])

    __iter__ = None  # or `in` and `for` would try the curves 0, 1, …

    def _group_rates(self, *, every_layer: bool = True) -> dict[str, Schedule]:
        rates = {}
        for name, group in self._resolved_groups.items():
            if isinstance(group, LayerDecay):
                for layer in range(group.layers if every_layer else 1):
                    rates[f"{name}.{layer}"] = self.schedule * group.decay ** (group.layers - 1 - layer)
            else:
                rates[name] = group if isinstance(group, Schedule) else self.schedule * group
        return rates

    def replace(self, /, **changes: Any) -> Plan:
        """A plan with another `run`, other `groups` or `notes`, or some curves changed; `None` removes a curve."""
        settings: dict[str, Any] = {"run": self._stated_run, "groups": self.groups, "notes": self.notes, **self.curves}
        return Plan(**{name: value for name, value in (settings | changes).items() if value is not None})

    def rescale(self, run: Run) -> Plan:
        """This plan on another run, with every length keeping its share of the whole."""
        runs = self.run, valid_run(run)
        curves = {name: rescaled(curve, self._resolved[name], *runs) for name, curve in self.curves.items()}
        groups = {name: rescaled(group, self._resolved_groups[name], *runs) for name, group in self.groups.items()}
        return self.replace(run=run, groups=groups, **curves)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, which `lrx.load` and the explorer open."""
        from . import storage  # only now, to keep importing the package quick

        storage.write(path, storage.stamped(plan=self.to_dict()))

    def to_dict(self) -> dict[str, Any]:
        """As JSON holds it: the "plan" of a saved file."""
        return {
            "run": self._stated_run and self._stated_run.to_dict(),
            "curves": {name: curve.to_dict() for name, curve in self.curves.items()},
            "groups": {name: _plain_group(group) for name, group in self.groups.items()},
            "notes": list(self.notes),
        }

    @staticmethod
    def _from_dict(data: object) -> Plan:
        refuse_oversized(data, "The plan")
        if not isinstance(data, dict) or not isinstance(data.get("curves"), dict):
            raise invalid("plan", data, "it must hold 'curves'")
        for key in data.keys() - {"curves", *_RESERVED}:
            raise unknown("part of a plan", key, ["curves", *_RESERVED])
        for name in data["curves"]:
            if valid_name(name) in _RESERVED:
                raise invalid("curve name", name, "that name is taken")
        run = None if data.get("run") is None else Run._from_dict(data["run"])
        return Plan(run, groups=data.get("groups"), notes=data.get("notes", ()), **data["curves"])

    def _key(self) -> tuple[object, ...]:
        return self._stated_run, tuple(self.curves.items()), tuple(self.groups.items()), self.notes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan._from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        """The Python that makes it, without the notes."""
        arguments = [repr(self._stated_run)] * bool(self._stated_run)
        for name, curve in self.curves.items():
            plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
            arguments.append(f"{name}={curve!r}" if plain else f"**{{{name!r}: {curve!r}}}")
        arguments += [f"groups={dict(self.groups)!r}"] * bool(self.groups)
        return "lrx.Plan(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"

    def _repr_svg_(self) -> str | None:
        curves = self._resolved | self._group_rates(every_layer=False)
        return sketch({title(name): curve._expr for name, curve in curves.items()}, self.run.total_steps)


def title(curve_name: str) -> str:
    return _TITLES.get(curve_name, curve_name)


def valid_name(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME or not name.isprintable():
        raise invalid("name", name, f"it must be one line of 1 to {MAX_NAME} characters")
    return name


def _refuse_misnamed(name: str, curve: object, first: Schedule) -> None:
    """Any name makes a free curve, so a slip such as `plan.replace(peak=1e-3)` would change nothing."""
    if name in ("schedule", "learning_rate"):
        raise invalid("curve name", name, "a plan's learning rate is named lr")
    if not isinstance(curve, Schedule | Mapping) and name not in DRIVEN and (name in FIELDS or name in first.params):
        owner = "the run" if name in FIELDS else first.policy
        raise invalid(name, curve, f"that would be a new, constant curve. To change {owner}, use its own replace")


def _curve(name: str, curve: object) -> Schedule:
    if isinstance(curve, Schedule | Mapping):
        schedule: Schedule = Child().parse(name, curve)
        return schedule
    return Schedule("constant", {"peak": Number(0).parse(name, curve)})


def _group(name: str, group: object) -> Group:
    if isinstance(group, Mapping) and group.keys() == {"decay", "layers"}:
        return LayerDecay(**group)
    if isinstance(group, Schedule | Mapping):
        return _curve(name, group)
    return group if isinstance(group, LayerDecay) else float(Number(0).parse(name, group))


def _plain_group(group: Group) -> object:
    if isinstance(group, LayerDecay):
        return {"decay": group.decay, "layers": group.layers}
    return group.to_dict() if isinstance(group, Schedule) else group


def as_plan(subject: Schedule | Plan, run: Run | None = None) -> Plan:
    """What `to_code`, `check` and `explore` work on."""
    if isinstance(subject, Plan):
        return subject if run is None else subject.replace(run=run)
    if not isinstance(subject, Schedule):
        raise invalid("schedule", subject, "it must be a schedule or a plan")
    curves: dict[str, Any] = {(subject if run is None else subject.resolve(run))._curve.quantity: subject}
    return Plan(run, **curves)


def stated_run(plan: Plan) -> Run | None:
    """The run that it was given, or `None` if its first curve's length stands in."""
    return plan._stated_run


def resolved_curves(plan: Plan) -> dict[str, Schedule]:
    """In whole steps, with the momentum that a policy brings along."""
    return plan._resolved


def resolved_groups(plan: Plan) -> dict[str, Group]:
    return plan._resolved_groups


def group_rates(plan: Plan, *, every_layer: bool = True) -> dict[str, Schedule]:
    return plan._group_rates(every_layer=every_layer)


def plan_from_dict(data: object) -> Plan:
    return Plan._from_dict(data)

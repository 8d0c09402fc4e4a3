"""A plan as a flat list of editable fields, each at a path into its plain data."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._formula.numbers import abbreviated, rounded, written
from .._model.kinds import PREVIOUS, REST, Kind, Length, ListOf, Maybe, Number, Record, Row, Whole, tick_parameter
from .._model.lengths import read_amount
from .._model.plan import LayerDecay, Plan, stated_run
from .._model.run import FIELDS
from .._model.schedule import Schedule, definition_of
from .._model.typed import read_value
from .view import Path, View

MOST_SLIDERS = 8  # of one list; a longer one is typed
RUN_LENGTH = ("run", "total_steps")

_RUN_HELP = {
    "total_steps": "The run's length in optimizer updates; or give epochs, or tokens",
    "epochs": "Passes over the data set",
    "tokens": "The token budget, such as 300B",
    "dataset_size": "Samples in the data set",
    "sequence_length": "Tokens in a sample",
    "batch_size": "Samples in one forward pass on one device",
    "devices": "Data-parallel processes",
    "accumulation": "Batches that are accumulated into one update",
    "drop_last": "Drop each epoch's last, incomplete update",
    "batch_changes": "Later batch sizes, such as 252M tokens: 64, 2T tokens: 128",
    "batch_ramp": "Grow to each later batch size gradually",
}


class Field(NamedTuple):
    """A value; or, with a schedule or a list's item as its `value`, the heading of the fields below it."""

    path: Path
    label: str
    kind: Kind  # never a Maybe
    value: Any
    help: str = ""
    optional: bool = False
    tick: int = 1  # the steps in one unit of a length
    is_tick: bool = False  # whether other lengths count in units of this one
    heading: bool = False

    @property
    def amount(self) -> tuple[float, str] | None:
        """A number and its unit, if the value is one."""
        if not isinstance(self.kind, Number | Whole) or self.value in (None, PREVIOUS, REST):
            return None
        if isinstance(self.value, str):
            amount = read_amount(self.label, self.value)
            return float(amount.number), amount.unit
        return self.value, "steps"

    def at(self, number: float) -> Any:
        """The value for another number in the same unit."""
        unit = (self.amount or (0, "steps"))[1]
        if unit != "steps":
            return f"{number:.12g} {unit}"
        return round(number) if isinstance(self.kind, Whole) else float(f"{number:.12g}")

    def read(self, text: str) -> Any:
        """The value for what a person typed."""
        if self.optional and text.strip().lower() in ("", "none"):
            return None
        return read_value(self.kind, self.label, text)


def shown(value: Any, separator: str = ", ") -> str:
    """A value as a text box shows it."""
    if isinstance(value, tuple | list):
        return separator.join(shown(item, ": ") for item in value)
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int) and value >= 10**7 and value == rounded(value, 4):
        return abbreviated(value)
    # Few enough digits that the exponent stays in sight.
    return written(value, 9 if 0.01 <= value < 1e6 else 5).removesuffix(".0")


def form_fields(view: View) -> list[Field]:
    """The fields of the curve or group being edited."""
    path, edited, plan = view.editing, view.edited, view.plan
    if isinstance(edited, LayerDecay):
        return [
            Field(
                (*path, "decay"),
                "decay",
                Number(0, 1, scale="near one"),
                edited.decay,
                "Each layer's share of the next one's rate",
            ),
            Field((*path, "layers"), "layers", Whole(1), edited.layers, "How many layers there are"),
        ]
    if not isinstance(edited, Schedule):
        return [Field(path, "multiplier", Number(0), edited, "This group's share of the learning rate")]
    fields = list(_of_schedule(path, edited, plan))
    if (plan.schedule.length is None or stated_run(plan)) and not (plan.run.epochs or plan.run.tokens):
        tip = "The run's length in steps. Empty it to let the schedule's own stand in"
        fields.append(Field(RUN_LENGTH, "run length", Length(1), plan.run.total_steps, tip, optional=True))
    return fields


def run_fields(plan: Plan) -> list[Field]:
    run = plan.run
    return [
        Field(
            ("run", name),
            name,
            FIELDS[name],
            getattr(run, name) if name != "total_steps" else run.to_dict().get(name),
            text,
            True,
        )
        for name, text in _RUN_HELP.items()
    ]


def _of_schedule(path: Path, schedule: Schedule, plan: Plan) -> Iterator[Field]:
    definition = definition_of(schedule)
    ticks = set()

    def visit(path: Path, name: str, label: str, kind: Kind, value: Any) -> Iterator[Field]:
        optional, kind = isinstance(kind, Maybe), kind.kind if isinstance(kind, Maybe) else kind
        tick = plan.run.steps(schedule.params[per]) if (per := tick_parameter(kind)) else 1
        ticks.add(per)
        field = Field(path, label, kind, value, definition.glossary.get(name, ""), optional, tick)
        members = [] if value is None else kind.members(value)
        if isinstance(value, Schedule):
            yield field._replace(heading=True)
            yield from _of_schedule(path, value, plan)
        elif isinstance(kind, Record):
            yield field._replace(heading=True)
            for key, each, member in members:
                yield from visit((*path, key), key, key, each, member)
        elif isinstance(kind, ListOf) and not isinstance(kind.kind, Number | Whole | Row):
            for index, each, member in members:
                yield from visit((*path, index), name, f"{name.removesuffix('s')} {index + 1}", each, member)
        elif isinstance(kind, Row):
            for key, (index, each, member) in zip(kind.fields, members, strict=True):
                yield from visit((*path, index), key, key + label[label.rindex("[") :], each, member)
        elif name != "clock":
            yield field
            for index, each, member in members if len(members) <= MOST_SLIDERS else ():
                yield from visit((*path, index), name, f"{label}[{index}]", each, member)

    members = definition.parameters.members(schedule.params)
    fields = [field for name, *rest in members for field in visit((*path, "params", name), name, name, *rest)]
    for field in fields:
        yield field._replace(is_tick=True) if field.path[:-2] == path and field.label in ticks else field


def put(data: Any, path: Path, value: Any) -> Any:
    """A copy of plain data with one value replaced. A schedule on the way is opened, the others stay whole."""
    if not path:
        return value
    if isinstance(data, Schedule):
        data = {"policy": data.policy, "params": data.params}
    copy: Any = dict(data) if isinstance(data, Mapping) else list(data)
    copy[path[0]] = put(copy[path[0]], path[1:], value) if path[1:] else value
    return copy

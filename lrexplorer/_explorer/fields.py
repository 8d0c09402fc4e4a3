"""A plan as a flat list of editable fields, each at its location."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from lrexplorer._core.address import WHOLE, Address
from lrexplorer._core.combinators.sequence import continuing, named_phases
from lrexplorer._core.kinds import (
    PREVIOUS,
    REST,
    Choice,
    Flag,
    Kind,
    Length,
    ListOf,
    Maybe,
    Name,
    Number,
    Record,
    Row,
    Whole,
)
from lrexplorer._core.parameters import Parameter, parameters, value_at
from lrexplorer._core.plan import LayerDecay, counts_epochs
from lrexplorer._core.run import FIELDS
from lrexplorer._core.schedule import Child, Schedule, definition_of, traits_of
from lrexplorer._core.typed import read_untyped, read_value, show_value
from lrexplorer._core.units import Amount, Unit, read_amount
from lrexplorer._edit.length import WHOLE_RUN, future_of, phases_of
from lrexplorer._expr.numbers import written

from .actions import logs, runs
from .actions.switching import FORMULA_TEXT
from .view import ANSWERS, CURVES, RUN, RUN_LENGTH, STRIDE, Entry, Location, Slot, View, stand_ins

MOST_SLIDERS = 8  # of one list; a longer one is typed
_BOX = 12  # characters that fit in the box beside a slider
_ABOUT = "≈"

_RUN_HELP = {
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
_RUN_BOXES = {
    "steps": runs.BATCH,
    "epochs": ("epochs", "dataset_size", *runs.BATCH, "drop_last"),
    "tokens": ("tokens", "sequence_length", *runs.BATCH, "batch_changes"),
}


class Untyped(Kind):
    """An answer about a config, which only its trainer can judge."""


class FormulaBox(Kind):
    """The text of a formula, which only its parser can judge."""


class NumberWithUnit(NamedTuple):
    number: float
    unit: Unit


class Field(NamedTuple):
    """A value; or, with a schedule or a list's item as its `value`, the heading of the fields below it."""

    location: Location
    label: str
    kind: Kind  # never a Maybe
    value: Any
    help: str = ""
    optional: bool = False
    placeholder: str = ""  # what counts while it is empty
    tick: int = 1  # the steps in one unit of a length
    is_tick: bool = False  # whether other lengths count in units of this one
    heading: bool = False
    part: str = ""  # the heading that it stands under
    offered: bool = False  # the value is part of an offer, or a stand-in
    in_schedule: bool = False  # it is a parameter of the edited curve

    @property
    def amount(self) -> NumberWithUnit | None:
        """A number and its unit, if the value is one."""
        if not isinstance(self.kind, Number | Whole) or self.value in (None, PREVIOUS, REST):
            return None
        if isinstance(self.value, str):
            amount = read_amount(self.label, self.value)
            return NumberWithUnit(float(amount.number), amount.unit)
        return NumberWithUnit(self.value, "steps")

    @property
    def number(self) -> float:
        """Its value without the unit; 0 if it is no number."""
        return self.amount.number if self.amount else 0

    @property
    def unit(self) -> Unit:
        return self.amount.unit if self.amount else "steps"

    @property
    def can_sweep(self) -> bool:
        return self.amount is not None and self.in_schedule

    @property
    def full_label(self) -> str:
        return f"{self.part}: {self.label}" if self.part else self.label

    @property
    def exact_text(self) -> str:
        return show_value(self.value)

    @property
    def text(self) -> str:
        """As its box shows it. A number whose exponent would be out of sight is rounded, and marked as that."""
        if isinstance(self.value, float) and len(self.exact_text) > _BOX:
            return _ABOUT + written(self.value, 5)
        return self.exact_text

    def at(self, number: float) -> object:
        """The value for another number in the same unit."""
        number = float(f"{number:.12g}")
        if self.unit != "steps":
            return Amount(number, self.unit)
        return round(number) if isinstance(self.kind, Whole) else number

    def read(self, text: str) -> object:
        """The value for what a person typed."""
        if text == self.text and self.value is not None:
            return self.value
        if isinstance(self.kind, FormulaBox):
            return text
        if isinstance(self.kind, Untyped):
            return read_untyped(text) if text.strip() else None
        kind = Maybe(self.kind) if self.optional else self.kind
        return read_value(kind, self.label, text.strip().removeprefix(_ABOUT))


def form_fields(view: View) -> list[Field]:
    """The fields of the curve or group being edited, with the run's length after the peak."""
    slot, edited = view.editing, view.edited
    if isinstance(edited, LayerDecay):
        share = Number(0, 1, scale="near one")
        decay, layers = slot.at(WHOLE.parameter("decay")), slot.at(WHOLE.parameter("layers"))
        fields = [
            Field(decay, "decay", share, edited.decay, "Each layer's share of the next one's rate"),
            Field(layers, "layers", Whole(1), edited.layers, "How many layers there are"),
        ]
    elif isinstance(edited, Schedule):
        fields = _of_schedule(view, edited)
    else:
        fields = [Field(slot.at(), "multiplier", Number(0), edited, "This group's share of the learning rate")]
    if isinstance(edited, Schedule) and not definition_of(edited).family:  # apart from the lengths of its parts
        return [_run_length(view.entry), *fields]
    first = 1 if fields and isinstance(fields[0].kind, FormulaBox) else 0
    after_peak = first + 1 if fields[first:] and not fields[first].heading else first
    return [*fields[:after_peak], _run_length(view.entry), *fields[after_peak:]]


def _run_length(entry: Entry) -> Field:
    total = runs.shown_run(entry).total_steps
    unit = "epochs" if counts_epochs(entry.plan) else "optimizer updates"
    tip = f"The run's length in {unit}. It stays while schedules change"
    return Field(RUN_LENGTH, "total_steps", Length(1), total, tip, offered=total != entry.plan.run.total_steps)


def _of_schedule(view: View, schedule: Schedule) -> list[Field]:
    resolved = schedule.resolve(view.plan.run)
    fields = list(_of_part(view, schedule, resolved, WHOLE, ""))
    own_total = WHOLE.parameter("total_steps")
    if "total_steps" not in schedule.params:
        return fields
    # The run's control stands for a length of the same name, for as long as the two are the same.
    place, value = view.editing.at(own_total), value_at(schedule, own_total)
    is_run = view.editing in runs.tied_slots(view.entry) and value_at(resolved, own_total) == view.plan.run.total_steps
    if is_run or value in (None, WHOLE_RUN):
        return [field for field in fields if field.location != place]
    return [field._replace(label="own total_steps") if field.location == place else field for field in fields]


def _of_part(view: View, schedule: Schedule, resolved: Schedule, address: Address, part: str) -> Iterator[Field]:
    """A schedule's own parameters, the peak first, and below each schedule that it holds, that one's."""
    if traits_of(schedule).is_own_formula:
        tip = "An expression in step, or a Python function of the step. It is read, and never run"
        location = view.editing.at(address.parameter(FORMULA_TEXT))
        drawn, refused = view.entry.draft_of(schedule.params[FORMULA_TEXT])
        field = Field(location, "formula", FormulaBox(), drawn, tip)
        yield field if refused is None else field._replace(value=refused, offered=True)
    own = [each for each in parameters(schedule, nested=False, longest=MOST_SLIDERS) if not each.hidden]
    # The example says which parameter is the peak, since a row must not change places while its slider moves.
    definition = definition_of(schedule)
    peak = WHOLE.parameter(definition.meanings({**schedule.params, **definition.example}).get("peak", ""))
    # A row after a part would seem to belong to it, so the rows come first.
    holders = {each.address.name for each in own if isinstance(each.kind, Child | Record)}
    own.sort(key=lambda each: (each.address != peak, each.address.name in holders))
    ticks = {each.kind.per for each in own if isinstance(each.kind, Length)}
    phase_names = list(named_phases(phases_of(resolved)))
    for each in own:
        if isinstance(each.kind, Row) or (isinstance(each.kind, ListOf) and _holds_parts(each.kind)):
            continue  # only its members have rows
        field = Field(
            location=view.editing.at(address / each.address),
            label=_label(each, resolved, phase_names),
            kind=_choice_of_curves(view) if isinstance(each.kind, Name) else each.kind,
            value=each.value,
            help=each.help,
            optional=each.optional,
            placeholder="none" if each.optional else "",
            tick=each._replace(owner=resolved).tick,
            is_tick=each.name in ticks,
            heading=isinstance(each.kind, Child | Record),
            part=part,
            in_schedule=True,
        )
        yield field._replace(offered=field.location in stand_ins(view.plan))
        if isinstance(each.value, Schedule):
            inner = value_at(resolved, each.address)
            if each.address == future_of(resolved):
                inner = continuing(inner, resolved.params["schedule"], resolved.params["step"], "past")
            yield from _of_part(view, each.value, inner, address / each.address, field.label)


def _holds_parts(kind: ListOf) -> bool:
    return isinstance(kind.kind, Child | Record)


def _label(parameter: Parameter, resolved: Schedule, phase_names: list[str]) -> str:
    """Its Python name; or for a part, what it does or its number."""
    if future_of(resolved) and isinstance(parameter.kind, Child):
        return "new part" if parameter.address == future_of(resolved) else "the past"
    if parameter.address.position is None:
        return parameter.name
    index = next(key for key in parameter.address.members if isinstance(key, int))  # of the row, in a list of rows
    if not isinstance(parameter.kind, Child | Record):
        return f"{parameter.name}[{index}]"
    if phase_names:
        return phase_names[index]
    return f"{parameter.name.removesuffix('s')} {index + 1}"


def _choice_of_curves(view: View) -> Choice:
    return Choice([name for name in view.plan.curves if Slot(CURVES, name) != view.editing])


def run_fields(entry: Entry, unit: str, needed: Collection[str] = ()) -> list[Field]:
    """The settings that count in `unit`, those that are `needed`, and any other that is set."""
    run = runs.shown_run(entry)
    given, applied = run.to_dict(), entry.plan.run.to_dict()
    unanswered = {question.name for question in entry.open_questions}
    names = {*_RUN_BOXES[unit], *needed, *given}
    if "batch_changes" in given:
        names.add("batch_ramp")
    fields = []
    for name in filter(names.__contains__, _RUN_HELP):
        value = getattr(run, name)
        field = Field(Slot(RUN, name).at(), name, FIELDS[name], value, _RUN_HELP[name], optional=True)
        if name in unanswered:
            field = field._replace(value=None, placeholder=f"stand-in: {show_value(value)}")
        elif entry.inputs and name in entry.inputs.answers:  # the trainer's rules may count it otherwise
            field = field._replace(value=entry.inputs.answers[name])
        elif name not in given and not isinstance(field.kind, Flag):
            field = field._replace(value=None, placeholder=show_value(value))
        fields.append(field._replace(offered=given.get(name) != applied.get(name)))
    return fields


def question_fields(entry: Entry, *, asked: bool) -> list[Field]:
    """What the open configs cannot tell. While any question is open, those that need an answer are `asked`."""
    if entry.source is None:
        return []
    fields = []
    for question in entry.source.reading.questions:
        is_asked = bool(entry.open_questions) and question.state in ("open", "answered")
        if is_asked != asked:
            continue
        name, value = question.name, question.value
        section, kind = (RUN, FIELDS[name]) if name in FIELDS else (ANSWERS, Untyped())
        field = Field(Slot(section, name).at(), name, kind, value, question.text, optional=True)
        if question.options:
            field = field._replace(kind=Choice(question.options), optional=False, value=str(value))
        elif isinstance(value, bool):
            field = field._replace(kind=Flag())
        if question.state in ("open", "assumed") and not isinstance(field.kind, Flag):
            # The box is left empty, so that giving the very same value is an answer too.
            guess = "stand-in" if question.state == "open" else "assumed"
            field = field._replace(value=None, optional=True, placeholder=f"{guess}: {show_value(value)}")
        fields.append(field)
    return fields


def stride_field(view: View) -> Field:
    from lrexplorer._logs.log import stride_kind

    log = view.logs[-1]
    tip = "The optimizer updates in one count of the log's counter: 0.25, if four micro-steps make an update"
    placeholder = "" if log.unit == "epoch" or log.counts_rows else "1"
    return Field(
        STRIDE, logs.stride_label(log), stride_kind(log), log.stride, tip, optional=True, placeholder=placeholder
    )

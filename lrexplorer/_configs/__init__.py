"""Trainers' configs: their text as settings, the settings as a plan, and new values back into the text."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from lrexplorer._core.plan import Plan
from lrexplorer._errors import ScheduleError


class NoSchedule(ScheduleError):
    """The files are valid, but hold no schedule. They may be of use beside one that does."""


State: TypeAlias = Literal["open", "assumed", "default", "answered"]


class Question(NamedTuple):
    """Something that the files do not settle. An answer under `name` takes the place of `value`.

    While it is "open", the value only stands in. One that is "assumed" is a guess, and makes a
    finding. A "default" is what the trainer's present version does.
    """

    name: str
    text: str
    value: object
    state: State
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    """The plan of some files. It is drawn on stand-in values while a question is open."""

    plan: Plan
    trainer: str
    questions: tuple[Question, ...]
    unused: tuple[str, ...] = ()  # answers that no rule asked for
    names: tuple[str, ...] = ()  # the names of all that can be answered
    is_supplement: bool = False  # the files say that another one answers an open question

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(question.name for question in self.questions if question.state == "open")

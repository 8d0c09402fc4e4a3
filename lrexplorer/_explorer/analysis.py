"""Everything that is worked out from a view, for the figure and the text beside it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._analysis.checks import check
from .._analysis.facts import facts
from .._analysis.logs.verdict import verdict
from .._analysis.loss.forecast import cautions, forecast
from .._analysis.loss.model import LossModel
from .._errors import ScheduleError
from .._formula.evaluate import Floats
from .._formula.expr import Expr
from .._formula.sampling import outline
from .._model.plan import Plan
from .._model.schedule import Schedule, expr_of
from .edits import variant
from .fields import Field, shown
from .ladders import ladder
from .view import View

_FAN = (0.25, 0.5, 0.75, 1.5, 2, 3)


class Gap(NamedTuple):
    """A pinned curve minus the edited one, and where that is largest while both run."""

    index: int  # type: ignore[assignment]
    expr: Expr
    step: int
    size: float


class Analysis:
    def __init__(self, view: View, fields: list[Field]) -> None:
        plans = [entry.plan for entry in view.entries]
        self.findings = check(view.plan)
        self.facts = [facts(plan) for plan in plans]
        self.gaps = [_gap(index, plan, view.plan) for index, plan in enumerate(plans) if index != view.active]
        self.verdicts = [(log, verdict(view.plan, log)) for log in view.logs if not view.configs]
        self.fan = next((_fan(view, field) for field in fields if field.path == view.sweep and field.amount), [])
        self.forecasts: dict[int, tuple[Floats, Floats]] = {}
        self.cautions: dict[int, list[str]] = {}
        for index, plan in enumerate(plans):
            if view.loss and "lr" in plan.curves:
                drawn, self.cautions[index] = _forecast(view.loss, plan.schedule, plan.run.total_steps)
                self.forecasts |= {index: drawn} if drawn else {}


@lru_cache(maxsize=16)
def _forecast(model: LossModel, schedule: Schedule, total: int) -> tuple[tuple[Floats, Floats] | None, list[str]]:
    try:
        steps, losses = forecast(model, schedule, total)
    except ScheduleError as error:
        return None, [str(error)]
    if not (losses.size and (losses > 0).all()):
        return None, ["The law gives no positive loss for this schedule.", *cautions(model, schedule, total)]
    return (steps, losses), cautions(model, schedule, total)


def _gap(index: int, pinned: Plan, edited: Plan) -> Gap:
    expr = expr_of(pinned.schedule) - expr_of(edited.schedule)
    steps, values = outline(expr, 0, min(pinned.run.total_steps, edited.run.total_steps) - 1)
    top = int(np.abs(values).argmax())
    # A smooth maximum lies between two samples, so look again between its neighbours.
    steps, values = outline(expr, int(steps[max(top - 1, 0)]), int(steps[min(top + 1, steps.size - 1)]))
    top = int(np.abs(values).argmax())
    return Gap(index, expr, int(steps[top]), float(values[top]))


def _fan(view: View, field: Field) -> list[tuple[str, Schedule]]:
    """The edited curve at a few round values of one field."""
    number, stops = (field.amount or (0, ""))[0], np.array(ladder(field, view.plan.run))
    if number and getattr(field.kind, "scale", "") != "near one":
        chosen = [stops[np.abs(stops - number * factor).argmin()] for factor in _FAN]
    else:
        here = int(np.abs(stops - number).argmin())
        offsets = np.arange(-3, 4) * stops.size // 20 if number else np.arange(1, 6) * stops.size // 12
        chosen = list(stops[np.clip(here + offsets, 0, stops.size - 1)])
    fan = [(float(each), variant(view, field, float(each))) for each in sorted(set(chosen) - {number})]
    return [(f"{field.label} = {shown(field.at(each))}", schedule) for each, schedule in fan if schedule]

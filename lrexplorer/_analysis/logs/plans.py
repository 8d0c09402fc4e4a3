"""Plans that a log gives, or completes."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..._errors import ScheduleError
from ..._files.configs import load_documents
from ..._files.document import Document
from ..._files.logs import Log
from ..._model.plan import Plan, as_plan
from ..._model.run import Run
from .identify import Match


def plan_of_match(match: Match, log: Log) -> Plan:
    shift = f", whose step N holds step N{-match.offset:+} of this schedule" * bool(match.offset)
    origin = [f"Identified from {log.name}{shift}."] * match.fits
    return as_plan(match.schedule).replace(notes=[*origin, *match.notes])


def load_with_log(
    documents: Sequence[Document], log: Log | None, run: Run | None, overrides: Mapping[str, Any]
) -> Plan:
    """The configs' plan. Where they cannot tell the run's length, the one that the log states stands in."""
    try:
        return load_documents(documents, run, overrides)
    except ScheduleError as error:
        if run or not (log and log.total_steps and {"dataset_size", "total_steps"} & set(error.missing)):
            raise
    plan = load_documents(documents, Run(log.total_steps), overrides)
    return plan.replace(notes=[*plan.notes, f"The run's {log.total_steps:,} steps are from {log.name}."])

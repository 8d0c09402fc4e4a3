"""Files, pasted text and links, opened into a view."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._analysis.logs.identify import identify
from .._analysis.logs.plans import load_with_log, plan_of_match
from .._analysis.logs.verdict import verdict
from .._analysis.loss.model import LossModel
from .._errors import ScheduleError
from .._files.document import Document, read
from .._files.logs import looks_like_log, parse_log
from .._files.sources import saved_data
from .._model import storage
from .._model.plan import Plan, as_plan
from .._model.run import Run, known_length
from .._model.schedule import Schedule
from . import links
from .edits import example, pinned
from .view import Configs, Entry, View

MAX_LOGS = 8


def first_view(subjects: Sequence[Any], run: Run | None, settings: Mapping[str, Any] | None) -> View:
    plans = [as_plan(subject, run) for subject in subjects if isinstance(subject, Schedule | Plan)]
    others = [subject for subject in subjects if not isinstance(subject, Schedule | Plan)]
    blank_run = None if others else run  # for a config, `run` only fills gaps, and may have no length
    view = View(tuple(map(Entry, plans or [as_plan(example("warmup_cosine", blank_run), blank_run)])))
    documents = [
        Document("link", each) if isinstance(each, str) and links.packed_in(each) else read(each) for each in others
    ]
    if documents:
        view = opened(view, documents, run, keep=bool(plans))
    return view if settings is None else view.with_settings(settings)


def opened(view: View, documents: Sequence[Document], run: Run | None = None, *, keep: bool = False) -> View:
    """Configs become the plan, and logs lie over it; with no plan of one's own yet, a log's best match is it.

    With `keep`, the present plans stay, pinned.
    """
    logs, configs = [], []
    for document in documents:
        if (packed := links.packed_in(document.text)) is None and looks_like_log(document):
            logs.append((document, parse_log(document)))
        elif storage.is_saved(data := saved_data(document) if packed is None else links.unpack(packed)) or packed:
            saved = View.from_saved(data)
            saved = saved.with_plan(as_plan(saved.plan, run)) if run and known_length(run) else saved
            view, keep = view.but(entries=view.entries + saved.entries) if keep else saved, True
        else:
            configs.append(document)
    for document, log in logs:
        view = view.but(logs=(*view.logs, log)[-MAX_LOGS:], log_source=document)
    if configs:
        view = (pinned(view) if keep else view).but(configs=Configs(tuple(configs), run))
    if view.configs and (configs or logs):
        return answered(view.but(configs=view.configs._replace(log=logs[-1][1] if logs else None)), {})
    if logs and not keep and view.entries == first_view([], None, None).entries:
        return view.with_plan(plan_of_match(identify(logs[0][1])[0], logs[0][1]))
    return view


def answered(view: View, answers: Mapping[str, Any]) -> View:
    """The waiting configs as the plan; or, while they still lack something, the view that asks for it."""
    assert view.configs
    configs = view.configs._replace(answers={**view.configs.answers, **answers})
    try:
        plan = load_with_log(configs.documents, configs.log, configs.run, configs.answers)
    except ScheduleError as error:
        if not error.missing:
            raise
        return view.but(configs=configs._replace(missing=error.missing, question=str(error)))
    return view.with_entry(plan=plan, name="").but(zoom=None, sweep=(), tuned_batch=None, own_run=None)


def with_column(view: View, column: str) -> View:
    assert view.log_source
    return view.but(logs=(*view.logs[:-1], parse_log(view.log_source, column)))


def fitted(view: View) -> View:
    """With a loss model fitted to the open logs. Each log's schedule is a plan that it matches, or its best match."""
    runs = []
    for log in view.logs:
        if log.loss is not None and np.isfinite(log.loss).any():
            plans = [*(entry.plan for entry in view.entries), None]
            plan = next(plan for plan in plans if plan is None or verdict(plan, log).matches)
            plan = plan or as_plan(identify(log)[0].schedule)
            runs.append((plan.schedule, np.maximum(np.round(verdict(plan, log).steps), 0), log.loss))
    if not runs:
        raise ScheduleError("Open some logs with a loss column first: drop them on the explorer.")
    return view.but(loss=LossModel.fit(runs))

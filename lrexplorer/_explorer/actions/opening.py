"""Files, pasted text and links, opened into a view. Files add up, in any order, and each can be closed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

from lrexplorer._configs import NoSchedule
from lrexplorer._core.plan import Function, Plan, as_plan, is_function
from lrexplorer._core.run import Run, known_length
from lrexplorer._core.schedule import Schedule
from lrexplorer._edit import attempt
from lrexplorer._errors import ScheduleError

from .. import links
from ..view import BLANK, MAX_ENTRIES, ConfigInputs, Entry, FormerWork, JoinedFiles, View
from . import logs, sources
from .edits import pinned
from .switching import example

if TYPE_CHECKING:
    from lrexplorer._configs.document import Document
    from lrexplorer._logs.log import Log

_NOT_KEPT = "was too large to keep"


def first_view(subjects: Sequence[object], run: Run | None, settings: Mapping[str, object] | None) -> View:
    plans, documents = [], []
    for subject in subjects:
        if isinstance(subject, Schedule | Plan) or is_function(subject):
            plans.append(as_plan(cast(Function, subject), run))
        else:
            documents += _documents_of(subject)
    # For a config, `run` only fills gaps, and may have no length.
    blank = BLANK if documents or run is None else as_plan(example(BLANK.schedule.policy, run), run)
    view = View(tuple(map(Entry, plans or [blank])))
    if documents:
        view = with_files(view, documents, run, keep=bool(plans))
    if view.companions:
        sources.entry_of(ConfigInputs(view.companions))  # raises, to say what they lack
    return view if settings is None else view.with_settings(settings)


def _documents_of(subject: object) -> list[Document]:
    from lrexplorer._configs.document import Document
    from lrexplorer._open.kinds import documents_of

    is_link = isinstance(subject, str) and links.packed_in(subject)
    return [Document("link", str(subject))] if is_link else documents_of([subject])


def dropped(view: View, files: Sequence[tuple[str, bytes]]) -> tuple[View, list[str]]:
    """With those of some files that open, and why the others do not."""
    from lrexplorer._configs.document import decode

    documents: list[Document] = []
    refusals: list[str] = []
    for name, data in files:
        with _noting(refusals):
            documents.append(decode(name, data))
    return with_files(view, documents, refusals=refusals), refusals


@contextmanager
def _noting(refusals: list[str] | None) -> Iterator[None]:
    try:
        yield
    except ScheduleError as error:
        if refusals is None:
            raise
        refusals.append(error.reason)


def with_files(
    view: View,
    documents: Sequence[Document],
    run: Run | None = None,
    *,
    keep: bool = False,
    refusals: list[str] | None = None,
) -> View:
    """Configs become the plan, and logs lie over it; with no plan of one's own yet, a log's best match is it.

    With `keep`, the present plans stay, pinned. With `refusals`, a file that does not open is noted there.
    """
    from lrexplorer._configs.syntax.json_text import saved_data
    from lrexplorer._open import FileKind
    from lrexplorer._open.kinds import kind_of

    had_logs = bool(view.log_files)
    configs: list[Document] = []
    for document in documents:
        with _noting(refusals):
            packed = links.packed_in(document.text)
            kind = kind_of(document) if packed is None else FileKind.PLAN
            if kind is FileKind.PLAN:
                saved = View.from_saved(saved_data(document) if packed is None else links.unpack(packed))
                view, keep = _with_saved(view, saved, run, keep=keep), True
            elif kind is FileKind.LOG:
                view = logs.with_log(view, document)
            elif refusals is not None and document.name in [each.name for each in configs]:
                raise ScheduleError(f"Two configs are named {document.name}, and only the first is opened.")
            else:
                configs.append(document)
    with _noting(refusals):
        if configs:
            return _with_configs(pinned(view).with_entry(Entry(BLANK)) if keep else view, configs, run)
        if view.logs and not (had_logs or keep) and [entry.plan for entry in view.entries] == [BLANK]:
            found = logs.study(view.logs)
            return view if found and found.range_test else logs.with_match(view, log=_first_whole_run(view))
    return view


def _first_whole_run(view: View) -> Log:
    """Of a sweep, the best run: the first may have diverged."""
    found = logs.study(view.logs)
    return (found and found.sweeps[0].best.log) or view.logs[0]


def _with_saved(view: View, saved: View, run: Run | None, *, keep: bool) -> View:
    """The edited plan waits behind the saved one, and the pinned ones stay."""
    if run and known_length(run):
        saved = saved.with_plan(as_plan(saved.plan, run))
    if keep:
        return view.but(entries=view.entries + saved.entries)
    known = [BLANK, *(entry.plan for entry in saved.entries)]

    def holds_more(entry: Entry) -> bool:
        return entry.plan not in known or bool(entry.inputs or entry.behind or entry.drafts)

    if holds_more(view.entry):
        saved = saved.with_entry(saved.entry.in_front_of(view.entry))
    others = [entry for index, entry in enumerate(view.entries) if index != view.active and holds_more(entry)]
    files = {name: getattr(view, name) for name in ("log_files", "companions", "no_schedule")}
    return saved.but(entries=(*saved.entries, *others), **files)


def _with_configs(view: View, configs: Sequence[Document], run: Run | None) -> View:
    """They join the open configs. Another version of one of those, or another trainer's, is another run."""
    entry, inputs, log = view.entry, view.entry.inputs, logs.evidence(view)
    if inputs is None:
        documents = _merged(view.companions, configs)
        try:
            return _instead(view, ConfigInputs(documents, run, log))
        except NoSchedule as reason:
            return view.but(companions=documents, no_schedule=str(reason))
    texts = {document.name: document.text for document in inputs.documents}
    joint = inputs._replace(documents=_merged(inputs.documents, configs))
    is_of_this_run = all(texts.get(each.name) in (None, "", each.text) for each in configs)
    if is_of_this_run and entry.source is None:  # some of its files were too large to keep
        return view.with_entry(sources.attached(entry._replace(inputs=joint)))
    if is_of_this_run and (joined := attempt(sources.reread, entry, joint)) is not None:
        newcomers = tuple(each for each in configs if each.name not in texts)
        if newcomers and _make_a_plan(ConfigInputs(newcomers)):
            joined = joined._replace(offer=JoinedFiles(tuple(each.name for each in newcomers)))
        return _showing(view, joined)
    together, alone = ConfigInputs(joint.documents, inputs.run, log), ConfigInputs(tuple(configs), run, log)
    return _instead(view, alone if _make_a_plan(alone) and not _make_a_plan(together) else together)


def _make_a_plan(inputs: ConfigInputs) -> bool:
    return attempt(sources.entry_of, inputs) is not None


def _instead(view: View, inputs: ConfigInputs) -> View:
    """With the configs' own values and questions. What was on screen waits behind them."""
    entry, former = sources.entry_of(inputs).in_front_of(view.entry), view.entry
    if former.inputs and sources.has_own_work(former):
        entry = entry._replace(offer=FormerWork(tuple(document.name for document in former.inputs.documents)))
    return _showing(view, entry)


def alone(view: View, names: Sequence[str]) -> View:
    """With the configs that have just joined in place of the others."""
    inputs = view.entry.inputs
    assert inputs
    newcomers = tuple(document for document in inputs.documents if document.name in names)
    others = tuple(document for document in inputs.documents if document.name not in names)
    former = sources.reread(view.entry, inputs._replace(documents=others))
    return _instead(view.with_entry(former), ConfigInputs(newcomers, inputs.run, logs.evidence(view)))


def _merged(present: Sequence[Document], new: Sequence[Document]) -> tuple[Document, ...]:
    """A file that is dropped again takes the place of its older self."""
    by_name = {document.name: document for document in new}
    known = {document.name for document in present}
    return (*(by_name.get(old.name, old) for old in present), *(each for each in new if each.name not in known))


def _showing(view: View, entry: Entry) -> View:
    return view.with_entry(entry).but(companions=(), prefers_config=True, counting=None, zoom=None, sweep=None)


def pasted(view: View, text: str) -> View:
    """Each pasted text has a name of its own, so that they add up as files do."""
    from lrexplorer._configs.document import Document

    if not text.strip():
        raise ScheduleError("The box is empty: paste a config, a log or a share link into it first.")
    taken = {file.name for file in open_files(view)}
    names = ("pasted text", *(f"pasted text {number}" for number in range(2, len(taken) + 2)))
    return with_files(view, [Document(next(name for name in names if name not in taken), text)])


def back(view: View) -> View:
    """With the plan that waits behind the edited one, on the logs that are open now."""
    view = view.with_the_one_behind()
    return logs.with_log_files(view, view.log_files)


class OpenFile(NamedTuple):
    name: str
    role: str
    close: Callable[[View], View]


def open_files(view: View) -> list[OpenFile]:
    files, entry = [], view.entry
    documents = entry.inputs.documents if entry.inputs else ()
    for document in documents:
        role = entry.source.reading.trainer if entry.source and len(documents) == 1 else "read with the others"
        files.append(OpenFile(document.name, role if document.text else _NOT_KEPT, partial(_without_config, document)))
    for document in view.companions:
        files.append(OpenFile(document.name, "waits for a config", partial(_without_companion, document)))
    for index, file in enumerate(view.log_files):
        role = f"a log of {file.log.lr.size:,} rows" if file.log else _NOT_KEPT
        files.append(OpenFile(file.document.name, role, partial(_without_log, index)))
    return files


def not_kept(view: View) -> list[str]:
    """The names of the open files that the tab had no room for."""
    return [file.name for file in open_files(view) if file.role == _NOT_KEPT]


def without_file(view: View, index: int) -> View:
    """Without one of `open_files`. A late click may name one that is gone."""
    files = open_files(view)
    return files[index].close(view) if index < len(files) else view


def _without_config(closing: Document, view: View) -> View:
    entry, inputs = view.entry, view.entry.inputs
    assert inputs
    others = tuple(document for document in inputs.documents if document is not closing)
    if entry.source is None:  # the plan is all that is left of its files
        return view.with_entry(inputs=None)
    if not others:
        return back(view)
    try:
        return view.with_entry(sources.reread(entry.without_offer(JoinedFiles), inputs._replace(documents=others)))
    except NoSchedule as reason:
        return back(view).but(companions=others, no_schedule=str(reason))


def _without_companion(closing: Document, view: View) -> View:
    return view.but(companions=tuple(document for document in view.companions if document is not closing))


def _without_log(index: int, view: View) -> View:
    return logs.with_log_files(view, view.log_files[:index] + view.log_files[index + 1 :])


def linked(first: View, packed: str) -> View:
    """A link's view, with the cell's plans pinned beside it as far as there is room."""
    view = View.from_saved(links.unpack(packed))
    known = [entry.plan for entry in view.entries]
    known.append(BLANK)  # nobody chose the plan of an empty call
    pinned = [entry for entry in first.entries if entry.plan not in known]
    return view.but(entries=(*view.entries, *pinned)[:MAX_ENTRIES], log_files=first.log_files)

"""The one path of a config: its settings, on top of those of its bases, then a trainer's rules, then a plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from lrexplorer._core import storage
from lrexplorer._core.kinds import Whole
from lrexplorer._core.plan import Plan, counts_epochs, plan_from_dict, provenance_of, stated_run, with_provenance
from lrexplorer._core.provenance import Answer, Provenance, as_answer
from lrexplorer._core.run import FIELDS, Run, known_length, valid_run
from lrexplorer._core.storage import MAX_BYTES
from lrexplorer._edit.length import held_for_epochs
from lrexplorer._errors import ScheduleError, invalid, refuse_oversized, unknown

from .. import NoSchedule, Reading
from ..document import Document, read
from ..rules import Config
from ..rules.files import is_own_code
from ..rules.keys import DEFAULTS, Use, shown, shown_value
from ..settings import ConfigSection, Parsed, Setting, items_of, normal_key
from ..syntax import parse
from ..syntax.json_text import saved_data
from ..syntax.literals import typed
from .claims import ClaimedFiles, claim_files
from .review import review

_LENGTHS = ("total_steps", "epochs", "tokens")
_ON_STAND_INS = "This curve is drawn on stand-in values for"
_ALWAYS_WELCOME = ("dataset_size", "devices")  # facts of any run, whether or not its curve depends on them


def read_configs(
    documents: Sequence[Document], run: Run | None = None, answers: Mapping[str, object] | None = None
) -> Reading:
    """What one run's files describe. `answers` beat the files, and `run` only fills their gaps."""
    if not documents:
        raise ScheduleError("There is nothing to load: name at least one file.")
    if not isinstance(answers, Mapping | None):
        raise invalid("overrides", answers, "it must map names to values")
    refuse_oversized(answers, "overrides")
    gaps = {} if run is None else _gaps_of(valid_run(run))
    documents = distinctly_named(documents)
    saved = [data for document in documents if (data := saved_data(document))]
    files = [] if saved else with_bases(documents)
    try:
        if saved and len(documents) > 1:
            raise ScheduleError("a saved plan is complete: load it alone.")
        if saved:
            return Reading(_saved_plan(saved[0], run, answers or {}), "a saved plan", ())
        return _read_files(files, dict(_dotted_answers(answers or {})), gaps)
    except ScheduleError as error:
        names = ", ".join(document.name for document in documents)
        kind = NoSchedule if isinstance(error, NoSchedule) else ScheduleError
        raise kind(f"{names}: {error}", missing=error.missing) from None


def load_documents(
    documents: Sequence[Document], run: Run | None = None, overrides: Mapping[str, object] | None = None
) -> Plan:
    """The plan of one run's files."""
    return settled(read_configs(documents, run, overrides), documents)


def settled(reading: Reading, documents: Sequence[Document]) -> Plan:
    """The plan of a reading. An open question is an error here, and so is an unused override."""
    names = ", ".join(document.name for document in distinctly_named(documents))
    if reading.missing:
        questions = " ".join(question.text for question in reading.questions if question.state == "open")
        message = f"{names}: the curve needs overrides for {', '.join(reading.missing)}. {questions}"
        if "dataset_size" in reading.missing:
            message += " A run with total_steps stands in for dataset_size."
        ignored = [each.message for each in provenance_of(reading.plan).findings if each.kind == "ignored_setting"]
        kind = NoSchedule if reading.is_supplement else ScheduleError
        raise kind(" ".join([message, *ignored[:1]]), missing=reading.missing)
    if reading.unused:
        raise ScheduleError(f"{names}: {unknown('override', reading.unused[0], reading.names)}")
    return reading.plan


def distinctly_named(documents: Sequence[Document]) -> list[Document]:
    """The documents under names that differ. A number goes first, since the suffix tells the syntax."""
    names = [document.name for document in documents]
    return [
        document._replace(name=f"(file {at}) {document.name}") if names.count(document.name) > 1 else document
        for at, document in enumerate(documents, 1)
    ]


def _gaps_of(run: Run) -> dict[str, object]:
    total = known_length(run)
    return run.to_dict() | ({} if total is None else {"total_steps": total})


def _dotted_answers(answers: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in answers.items():
        name = prefix + normal_key(str(key))
        if isinstance(value, Mapping):
            yield from _dotted_answers(value, f"{name}.")
        elif isinstance(value, np.ndarray | np.generic):
            yield name, value.tolist()
        elif isinstance(value, str) and not name.endswith("version"):  # 4.50 is no number
            yield name, typed(value)
        else:
            yield name, value


def _read_files(files: Sequence[Parsed], answers: Mapping[str, object], gaps: Mapping[str, object]) -> Reading:
    claimed = claim_files(files, answers)
    choices = {question.name: question for question in claimed.questions}
    config = Config(claimed.files, {name: value for name, value in answers.items() if name not in choices}, gaps)
    config.questions |= choices
    config.answers |= {name: each.value for name, each in choices.items() if each.state == "answered"}
    plan = _follow_rules(claimed, config)

    review(config, claimed.trainer, plan)
    _report_assumptions(claimed, config, files)
    findings = tuple(dict.fromkeys(config.findings))
    notes = [f"Read as {_title(claimed)}.", *(each.message for each in findings), *config.remarks, *_sources(config)]
    notes += [f"{file} is unused: it holds none of this run's settings." for file in claimed.unused]
    provenance = Provenance(findings, _answers_to_keep(config), config.cool_down, caveats=_caveats(config))
    plan = with_provenance(plan.replace(notes=list(dict.fromkeys(notes))), provenance)

    known = {*config.known, *_ALWAYS_WELCOME}
    endings = {".".join(key.split(".")[cut:]) for key in known for cut in range(key.count(".") + 1)}
    unused = tuple(name for name in config.overrides if name not in endings)
    names = tuple(sorted({key.rpartition(".")[2] for key in known}))
    questions = tuple(config.questions.values())
    return Reading(plan, claimed.trainer.title, questions, unused, names, config.is_supplement)


def _caveats(config: Config) -> tuple[str, ...]:
    names = ", ".join(map(repr, config.missing))
    return (f"{_ON_STAND_INS} {names}. Give the real ones before you train.",) if names else ()


def is_drawn_on_stand_ins(plan: Plan) -> bool:
    """Whether a plan was read while a question was open, so that its run is invented."""
    return any(caveat.startswith(_ON_STAND_INS) for caveat in provenance_of(plan).caveats)


def _answers_to_keep(config: Config) -> tuple[tuple[str, Answer], ...]:
    """The answers for the plan to keep. The data's size is kept even if unused, since epochs depend on it."""
    answers = dict(config.answers)
    if isinstance(size := config.overrides.get("dataset_size"), int):
        answers.setdefault("dataset_size", size)
    return tuple((name, as_answer(value)) for name, value in answers.items())


def _follow_rules(claimed: ClaimedFiles, config: Config) -> Plan:
    try:
        return claimed.trainer.read(config)
    except ScheduleError as error:
        if not config.missing:
            raise
        message = f"{error} The curve needs values for {', '.join(config.missing)}, which may be the cause."
        raise ScheduleError(message, missing=config.missing, advice=" Give them as overrides.") from None


def _title(claimed: ClaimedFiles) -> str:
    title = claimed.trainer.title
    return f"a config of {title}" if claimed.trainer.is_known else title


def _report_assumptions(claimed: ClaimedFiles, config: Config, files: Sequence[Parsed]) -> None:
    for parsed in files:
        for remark in parsed.remarks:
            config.report("assumed", remark)
    if stand_ins := [shown(each.name, each.value) for each in config.questions.values() if each.state == "open"]:
        config.report("assumed", f"This is drawn on stand-in values: {', '.join(stand_ins)}. Give the real ones.")
    settings = [use.setting for use in config.uses.values() if use.setting]
    if claimed.trainer.is_known and settings and all(map(is_own_code, settings)):
        config.report(
            "assumed",
            f"These are a script's own names, which are taken to mean what they do in {claimed.trainer.title}. "
            "Check that its code treats them so.",
        )


def _sources(config: Config) -> list[str]:
    """Notes that list each value under its source, the defaults last."""
    by_source: dict[str, list[Use]] = {}
    for use in sorted(config.uses.values(), key=lambda use: use.source == DEFAULTS):
        by_source.setdefault(use.source, []).append(use)
    idle = [part.file for part in config.files.parts if part.file not in by_source]
    return [
        *(f"Nothing in {file} shapes the curve." for file in idle),
        *(f"From {source}: {', '.join(map(str, uses))}." for source, uses in by_source.items()),
    ]


def _saved_plan(data: dict[str, object], run: Run | None, overrides: Mapping[str, object]) -> Plan:
    """A saved plan, in which overrides change the run or the parameters of the first curve."""
    plan = plan_from_dict(storage.migrated(data)["plan"])
    if counts_epochs(plan) and "steps_per_epoch" in overrides:
        others = dict(overrides)
        steps_per_epoch = Whole(1).parse("steps_per_epoch", others.pop("steps_per_epoch"))
        return held_for_epochs(_saved_plan(data, run, others), steps_per_epoch)
    name, curve = next(iter(plan.curves.items()))
    for key in overrides.keys() - {*FIELDS, *curve.params}:
        raise unknown("override", key, [*curve.params, *FIELDS])
    settings = {key: value for key, value in overrides.items() if key in FIELDS}
    if counts_epochs(plan):  # its run is a number of epochs, and has a gap for their length
        gaps = {} if run is None else valid_run(run).to_dict()
        settings = {name: value for name, value in gaps.items() if name not in _LENGTHS} | settings
        if "dataset_size" in settings and not settings.keys() & _LENGTHS:
            settings["epochs"] = plan.run.total_steps
    run = stated_run(plan) or run
    if settings:
        if settings.keys() & _LENGTHS:
            settings = dict.fromkeys(_LENGTHS) | settings
        run = (run or plan.run).replace(**settings)
    # A length such as "100%" follows the run by itself.
    params = {key: value for key, value in overrides.items() if key in curve.params}
    params = {key: value for key, value in params.items() if not (key in FIELDS and curve.params[key] == "100%")}
    return plan.replace(run=run, **{name: curve.replace(**params)})


# Configs that build on others

MAX_BASES = 32  # for one file, with the bases of its bases
_LONGEST_PATH = 250  # characters; a longer name makes the file system raise
_SUFFIXES = (".py", ".yaml", ".yml", ".json")


def with_bases(documents: Sequence[Document]) -> list[Parsed]:
    """Each document's settings, on top of those of its bases. A document that is another's base goes into that one."""
    inheritance = _Inheritance(documents)
    files = [inheritance.merged(document, ()) for document in documents]
    return [parsed for parsed in files if parsed.name not in inheritance.taken] or files


class _Inheritance:
    """Merges a config with those that it names under `_base_`, as mmengine and detectron2 do."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.taken: set[str] = set()
        self.bases_read = 0

    def merged(self, document: Document, heirs: tuple[Document, ...]) -> Parsed:
        parsed = parse(document, beside=self.documents)
        section = parsed.sections[0]
        if "_base_" not in section.by_key or len(parsed.sections) > 1:
            return parsed
        stated = section.by_key["_base_"].value
        inherited: list[Setting] = []
        remarks = list(parsed.remarks)
        for path in items_of(stated):
            base = self._base(str(path), document, heirs)
            if base is None:
                remarks.append(
                    f"{document.name} builds on {shown_value(path)}, which is not here. What it sets is not drawn: "
                    "open it too."
                )
                continue
            merged = self.merged(base, (*heirs, document))
            inherited += merged.sections[0].settings
            remarks += merged.remarks
        settings = (*_surviving(inherited, section), *section.settings)
        return replace(parsed, sections=(replace(section, settings=settings),), remarks=tuple(remarks))

    def _base(self, path: str, heir: Document, heirs: tuple[Document, ...]) -> Document | None:
        """A base: among the open files by its name, or else on the disk where its heir says."""
        self.bases_read += 1
        if self.bases_read > MAX_BASES * len(self.documents):
            raise ScheduleError(f"{heir.name} builds on more than {MAX_BASES} files, or on itself.")
        name = PurePosixPath(path).name
        for document in self.documents:
            if document.name == name and document not in (heir, *heirs):
                self.taken.add(name)
                return document
        if heir.folder is None or not name.endswith(_SUFFIXES) or not path.isprintable() or len(path) > _LONGEST_PATH:
            return None
        file = heir.folder / path
        return read(file, MAX_BYTES)._replace(name=path) if file.is_file() else None


def _surviving(inherited: list[Setting], heir: ConfigSection) -> list[Setting]:
    """The inherited settings that stay. Blocks merge, but a list or a block with `_delete_` is replaced whole."""
    replaced = set(heir.by_key)
    for setting in heir.settings:
        if setting.name == "_delete_" and setting.value:
            replaced.add(setting.block)
        elif (listed := _list_key(setting)) is not None:
            replaced.add(listed)
    own_blocks = {setting.block for setting in heir.settings}

    def survives(setting: Setting) -> bool:
        parts = setting.key.split(".")
        parents = (".".join(parts[:depth]) for depth in range(1, len(parts)))
        return replaced.isdisjoint(parents) and _list_key(setting) not in own_blocks

    return list(filter(survives, inherited))


def _list_key(setting: Setting) -> str | None:
    """`param_scheduler`, for `param_scheduler.0.type`."""
    parts = setting.key.split(".")
    first_number = next((at for at, part in enumerate(parts) if part.isdigit()), None)
    return ".".join(parts[:first_number]) if first_number else None

"""What a path, a folder, an object or a drop is, and so who reads it.

The log readers are imported on first use, since most files show at once that they are configs.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lrexplorer._configs.document import Document, document_of, document_of_rows, fields_of, read
from lrexplorer._configs.settings import Value, items_of
from lrexplorer._configs.syntax import is_surely_config, json_text, parse, syntax_named
from lrexplorer._core import storage
from lrexplorer._errors import ScheduleError, invalid

from . import FileKind

MAX_FOLDER_FILES = 20_000  # a folder's further files are not looked at
_MAY_HAVE_A_RATE = re.compile(r"(?i)lr|learning|schedul")  # far quicker than parsing
_RATE = re.compile(r"(^|[._])(lr0?|blr|learning_rate|scheduler)([._]|$)")
# Where trainers save the settings that a run really had. These beat any other config in its folder.
_SAVED_BY_THE_RUN = (
    "args.yaml",
    "args.json",
    "opt.yaml",
    "hparams.yaml",
    "training_args.json",
    "training_args.yaml",
    ".hydra/config.yaml",
    "files/config.yaml",
    "vis_data/config.py",
    "wandb/latest-run/files/config.yaml",
)


def kind_of(document: Document) -> FileKind:
    """Whatever is neither a saved plan nor a log is a config, and its syntax says what is wrong with it."""
    if document.events:
        return FileKind.LOG
    if json_text.saved_data(document) is not None:
        return FileKind.PLAN
    # A sweep, a list of stages and a notebook's outputs can have many lines with a rate in them.
    if is_surely_config(document.name, document.text):
        return FileKind.CONFIG
    from lrexplorer._logs.formats import looks_like_log

    return FileKind.LOG if looks_like_log(document) else FileKind.CONFIG


def documents_of(subjects: Iterable[object]) -> list[Document]:
    """The documents in files, folders, configs in memory and lists of a log's rows."""
    return [document for subject in subjects for document in _documents(subject)]


def configs_of(subjects: Iterable[object]) -> list[Document]:
    """As `documents_of`, for a caller that wants no logs: a folder's is left out, and any other is refused."""
    documents = []
    for subject in subjects:
        folder = _folder(subject)
        found = _configs_in(folder) if folder else _documents(subject)
        if not found:
            raise ScheduleError(f"The folder {folder} holds no config with a learning rate. A log opens with read_log.")
        documents += found
    for document in documents:
        if kind_of(document) is FileKind.LOG:
            raise ScheduleError(f"{document.name} is a log, not a config: open it with read_log.")
    return documents


def _documents(subject: object) -> list[Document]:
    if isinstance(subject, Document):
        return [subject]
    if folder := _folder(subject):
        return _run_in(folder)
    if isinstance(subject, str | os.PathLike):
        return [read(subject)]
    if fields_of(subject) is not None:
        return [document_of(subject)]
    if isinstance(subject, list | tuple) and subject and all(isinstance(row, Mapping) for row in subject):
        return [document_of_rows(subject)]
    rule = "it must be the path of a file or a folder, a dict, a dataclass, a namespace, or a list of a log's rows"
    raise invalid("path", subject, rule)


def _folder(subject: object) -> Path | None:
    if not isinstance(subject, str | os.PathLike):
        return None
    path = storage.valid_path(subject)
    return path if os.path.isdir(path) else None


def _run_in(folder: Path) -> list[Document]:
    """A folder opens as a run: its config, and its newest log."""
    from lrexplorer._logs.formats import newest_log

    documents = _configs_in(folder)
    if log := newest_log(folder):
        documents.append(read(log))
    if not documents:
        raise ScheduleError(f"The folder {folder} holds no config with a learning rate, and no log.")
    return documents


def _configs_in(folder: Path) -> list[Document]:
    """The config that the run saved, or else the folder's only one, with those that it names."""
    configs = {document: _files_named_in(document) for document in _with_a_rate(_files_in(folder))}
    named = {name for names in configs.values() for name in names}
    main = list(islice(_with_a_rate(folder / name for name in _SAVED_BY_THE_RUN), 1))
    main = main or [each for each in configs if each.name not in named] or list(configs)
    if len(main) > 1:
        names = ", ".join(document.name for document in main[:10])
        raise ScheduleError(f"The folder {folder} holds several configs ({names}): name those of one run.")
    wanted = _files_named_in(main[0]) if main else set()
    for name in _deepspeed_files(main[0]) if main else ():
        if os.path.isfile(folder / name):  # even with no rate, it shows that it has no scheduler
            configs.setdefault(read(folder / name, storage.MAX_BYTES), set())
    # The main one goes last, so that a command's flags beat the file that it names.
    return [each for each in configs if each.name in wanted and not each.name.endswith(".py")] + main


def _files_named_in(document: Document) -> set[str]:
    paths: list[Value] = []
    for section in parse(document).sections:
        paths += [section.program, *section.words, *(setting.value for setting in section.settings)]
    listed = [each for path in paths for each in items_of(path)]
    return {os.path.basename(path) for path in listed if isinstance(path, str)} - {document.name}


def _deepspeed_files(document: Document) -> set[str]:
    settings = (setting for section in parse(document).sections for setting in section.settings)
    return {
        os.path.basename(each.value) for each in settings if each.name == "deepspeed" and isinstance(each.value, str)
    }


def _files_in(folder: Path) -> list[Path]:
    try:
        files = (path for path in folder.iterdir() if syntax_named(path.name))
        return sorted(islice(files, MAX_FOLDER_FILES))
    except OSError as error:
        raise ScheduleError(f"Cannot read the folder {folder}: {error.strerror}.") from None


def _with_a_rate(paths: Iterable[Path]) -> Iterator[Document]:
    for path in filter(os.path.isfile, paths):
        with suppress(ScheduleError):  # a run's folder holds much else
            document = read(path, storage.MAX_BYTES)
            if holds_a_schedule(document):
                yield document


def holds_a_schedule(document: Document) -> bool:
    """Whether it is a saved plan, or a config that names a rate."""
    if not _MAY_HAVE_A_RATE.search(document.text):
        return False
    if (kind := kind_of(document)) is not FileKind.CONFIG:
        return kind is FileKind.PLAN
    sections = parse(document).sections
    keys = (setting.key for section in sections for setting in section.settings)
    return any(section.functions for section in sections) or any(map(_RATE.search, keys))

"""Trainers' configs as plans. Each module whose name has no leading underscore reads one trainer's."""

import functools
import importlib
import os
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

from ..._errors import ScheduleError, invalid, refuse_oversized, unknown
from ..._model import storage
from ..._model.plan import Plan, plan_from_dict, stated_run
from ..._model.run import FIELDS, Run, valid_run
from ..document import Document, read
from ._config import Config, Trainer, flattened
from ._syntax import parse

__all__ = ["load", "load_documents", "parse"]


def load(*paths: str | os.PathLike[str], run: Run | None = None, overrides: Mapping[str, Any] | None = None) -> Plan:
    """The plan that one run's config files describe, or a saved plan.

    `overrides` beats the files, a later file beats an earlier one, and `run` only fills gaps.
    `plan.notes` says what was used and what has no effect. If the files cannot tell something,
    `ScheduleError.missing` names it, and each such name is a key for `overrides`.
    """
    return load_documents([read(path, storage.MAX_BYTES) for path in paths], run, overrides)


def load_documents(
    documents: Sequence[Document], run: Run | None = None, overrides: Mapping[str, Any] | None = None
) -> Plan:
    """`load`, for dropped files and pasted text."""
    if not documents:
        raise ScheduleError("There is nothing to load: name at least one file.")
    if run is not None:
        valid_run(run)
    if not isinstance(overrides, Mapping | None):
        raise invalid("overrides", overrides, "it must map names to values")
    refuse_oversized(overrides, "overrides")
    names = [document.name for document in documents]
    names = [f"{name} (file {at})" if names.count(name) > 1 else name for at, name in enumerate(names, 1)]
    files = dict(zip(names, map(_settings, documents), strict=True))
    try:
        if any(map(storage.is_saved, files.values())):
            return _saved(list(files.values()), run, overrides or {})
        return _read(files, Config(run, overrides or {}))
    except ScheduleError as error:
        raise ScheduleError(f"{', '.join(names)}: {error}", missing=error.missing) from None


@functools.cache
def trainers() -> list[Trainer]:
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    found: list[Trainer] = [importlib.import_module(f".{name}", __name__).TRAINER for name in names]
    return sorted(found, key=lambda trainer: trainer.generic)


def _settings(document: Document) -> dict[Any, Any]:
    data = parse(document)
    if not isinstance(data, dict):
        found = "is a list" if isinstance(data, list) else "is plain text"
        raise ScheduleError(f"{document.name} is not a config: it {found}, where keys and values were expected.")
    if "log_history" in data:
        raise ScheduleError(f"{document.name} is a log, not a config: open it with read_log.")
    return data


def _owner(data: dict[Any, Any]) -> Trainer | None:
    keys = dict(flattened(data)).keys()
    return next((each for each in trainers() if any(keys >= set(mark.split()) for mark in each.marks)), None)


def _read(files: dict[str, dict[Any, Any]], config: Config) -> Plan:
    owners = {name: _owner(data) for name, data in files.items()}
    claims = {owner.title: owner for owner in owners.values() if owner}
    if not claims:
        titles = ", ".join(trainer.title for trainer in trainers())
        raise ScheduleError(f"these keys are those of no known trainer. The known ones are {titles}.")
    trainer = next((each for each in claims.values() if claims.keys() <= {each.title, *each.includes}), None)
    if trainer is None:
        raise ScheduleError(f"these files are for different trainers ({', '.join(claims)}): load one run's at a time.")
    for name, owner in owners.items():
        config.add(name, dict(flattened(files[name], trainer.includes.get(owner.title, "") if owner else "")))
    plan = trainer.read(config)
    return plan.replace(notes=[f"Read as a config of {trainer.title}.", *config.notes()])


def _saved(files: list[dict[Any, Any]], run: Run | None, overrides: Mapping[str, Any]) -> Plan:
    """Overrides change a saved plan's run, or the parameters of its first curve."""
    if len(files) > 1:
        raise ScheduleError("a saved plan is complete: load it alone.")
    plan = plan_from_dict(storage.opened(files[0])["plan"])
    name, curve = next(iter(plan.curves.items()))
    for key in overrides.keys() - {*FIELDS, *curve.params}:
        raise unknown("override", key, [*curve.params, *FIELDS])
    run = stated_run(plan) or run
    if settings := {key: value for key, value in overrides.items() if key in FIELDS}:
        if settings.keys() & (lengths := ("total_steps", "epochs", "tokens")):
            settings = dict.fromkeys(lengths) | settings
        run = (run or plan.run).replace(**settings)
    # A length such as "100%" follows the run by itself.
    params = {key: value for key, value in overrides.items() if key in curve.params}
    params = {key: value for key, value in params.items() if not (key in FIELDS and curve.params[key] == "100%")}
    return plan.replace(run=run, **{name: curve.replace(**params)})

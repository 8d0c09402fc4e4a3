"""Runs and lengths in real units, wherever those give the trainer's own step counts."""

from contextlib import suppress
from typing import Any

from ..._errors import ScheduleError
from ..._model.run import Run, known_length
from ._config import Config


def exact_run(total_steps: int, **settings: Any) -> Run:
    """A run of `total_steps`, with its batch if all of that is known, and in epochs if they round alike."""
    if any(settings.get(name, 1) is None for name in ("batch_size", "devices", "accumulation")):
        return Run(total_steps)
    if settings.get("epochs") and settings.get("dataset_size"):
        with suppress(ScheduleError):  # drop_last may leave no whole update, where a trainer makes one
            if (run := Run(**settings)).total_steps == total_steps:
                return run
        settings["dataset_size"] = None  # its epochs are not the trainer's
    settings["epochs"] = None
    return Run(total_steps, **settings)


def share(run: Run, ratio: float, steps: int) -> int | str:
    """`ratio` of the run as a percentage, unless that rounds to other than `steps`."""
    text = f"{100 * ratio:.12g}%"
    return text if steps and run.steps(text) == steps else steps


def whole_run(run: Run, steps: int) -> int | str:
    return share(run, 1, steps)


def devices(config: Config) -> int:
    """A caller's run that describes the data means 1 device unless it says more."""
    run = config.given_run
    return int(config.fact("devices", default=1) if run and run.dataset_size else config.fact("devices"))


def stated_total(config: Config) -> bool:
    """Whether the caller gives the length in steps, in place of the size of the data."""
    return config.overrides("total_steps") or (config.knows("total_steps") and not config.knows("dataset_size"))


def steps_per_epoch(config: Config, epochs: int) -> int:
    """From the caller's `total_steps`, for a trainer whose schedule counts epochs."""
    total = config.fact("total_steps")
    config.no_effect("total_steps gives the length", "dataset_size")
    if total % epochs:
        raise ScheduleError(f"total_steps = {total:,}: it must be a multiple of the run's {epochs:,} epochs.")
    return int(total // epochs)


def optional_run(config: Config) -> Run | None:
    """The caller's run, for a file that holds a scheduler and no length."""
    total = config.fact("total_steps", default=None)
    if total is None:
        config.note("The run's length is not in the file, so the steps shown are only a window: give total_steps.")
        return None
    return config.given_run if config.given_run and known_length(config.given_run) == total else Run(total)


def per_epoch(run: Run, steps: int) -> int | str:
    return "1 epoch" if run.steps_per_epoch == steps else steps

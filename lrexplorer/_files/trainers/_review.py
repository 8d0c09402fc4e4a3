"""What the rules left unread, and what else in the files deserves a word."""

import difflib
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from ..._formula.sampling import summit
from ..._model.plan import Plan
from ..._model.schedule import expr_of
from ..settings import CALLEE, INTERVAL, POSITIONAL, Setting, Unknown
from ._config import Config
from ._names import is_about_the_batch, is_about_the_length, is_about_the_rate, is_other_work
from ._records import shown
from ._trainer import Trainer, is_own_code

MOST_NAMED = 20  # keys in one finding
_NEAR = 0.85  # the likeness of a slip such as warmup_stesp to its key
_OPTIMIZER_KEYS = ("optim", "opt", "optimizer", "optimizer_type", "optimizer_name", "type", "name", CALLEE)
_A_SCHEDULER = re.compile(r"(?i:lr_?schedul|warm_?up|anneal|adjust_l(earning_rate|r))|LR(OnPlateau)?$")
_SCHEDULE_FREE = re.compile(r"schedule[-_ ]?free", re.IGNORECASE)


def review(config: Config, trainer: Trainer, plan: Plan) -> None:
    unread = []
    for key, setting in _left_over(config, trainer):
        if meant := _near_miss(config, key, setting):
            message = f"Not read by the trainer: {shown(key, setting.value)} has no effect. Did you mean {meant}?"
            config.doubt("ignored_setting", message)
        elif _may_matter(config, key, setting):
            unread.append(f"{key[-80:]} = {shown('', setting.value).partition('= ')[2]}")
    if unread:
        more = f" and {len(unread) - MOST_NAMED:,} more" if len(unread) > MOST_NAMED else ""
        names = ", ".join(unread[:MOST_NAMED]) + more
        config.doubt(
            "unread_key", f"Not read, so not drawn: {names}. Check whether the rate or the length depends on it."
        )
    if hidden := config.files.get("**"):
        config.doubt("assumed", f"The call also takes **{hidden.value!r}, which is taken not to touch the schedule.")
    _check_schedule_free(config, plan)
    if "schedule" not in config.questions:
        _name_other_code(config)


def _name_other_code(config: Config) -> None:
    """Schedulers and functions in a script that are not the one that is drawn. They may wrap it, or follow it."""
    names = []
    for section in {id(part.block.section): part.block.section for part in config.files.parts}.values():
        names += [each.name for each in section.functions if not config.files.focus.startswith(f"{each.name} (")]
        for call in section.calls:
            key = f"{call.block}.{CALLEE}"
            if _A_SCHEDULER.search(call.name) and key not in config.known and not is_other_work(key):
                names.append(call.name)
    if names:
        listed = ", ".join(name[:80] for name in list(dict.fromkeys(names))[:MOST_NAMED])
        config.doubt("unread_key", f"Not read, so not drawn: the code of {listed}. Check whether it changes the rate.")


def schedule_free_optimizer(config: Config) -> Setting | None:
    for _, setting in config.files.winners():
        if setting.name in _OPTIMIZER_KEYS and isinstance(setting.value, str) and _SCHEDULE_FREE.search(setting.value):
            return setting
    return None


def _check_schedule_free(config: Config, plan: Plan) -> None:
    if optimizer := schedule_free_optimizer(config):
        total = plan.run.total_steps
        peak, step = summit(expr_of(plan.schedule), total)
        if step < total - 1 and plan.schedule(total - 1) < peak:
            config.doubt(
                "ignored_setting",
                f"{shown(optimizer.key, optimizer.value)} is schedule-free, and is meant to run at a constant rate, "
                "but this schedule decays. Choose a constant one, with a warm-up if you like.",
            )


def _left_over(config: Config, trainer: Trainer) -> Iterator[tuple[str, Setting]]:
    """The settings that are switched on, that no rule has dealt with, and that are not known to be harmless."""
    used = [use.setting for use in config.uses.values() if use.setting]
    used += filter(None, [config.files.flag_behind(setting) for setting in used])
    used_literals = {(setting.file, setting.span) for setting in used if setting.span}
    used_keys = {setting.key for setting in used}
    reads_own_code = not trainer.is_known or any(map(is_own_code, used))
    harmless = trainer.harmless.split()

    candidates = list(config.files.winners())
    if not config.files.main.block.callee:  # what stands around a call does not reach it
        candidates += [(setting.key, setting) for setting in config.files.outside]
    for key, setting in candidates:
        if (
            key in config.known
            or key.endswith("**")
            or setting.value in (None, "", "auto", "none", 0, -1, [])
            or is_other_work(key)
        ):
            continue
        was_passed_on = (setting.file, setting.span) in used_literals or used_keys.intersection(setting.feeds)
        if setting in used or was_passed_on or (is_own_code(setting) and not reads_own_code):
            continue
        is_part_of_a_call = setting.name in (INTERVAL, CALLEE) or POSITIONAL in key
        if not is_part_of_a_call and not any(fnmatchcase(key, pattern) for pattern in harmless):
            yield key, setting


def _near_miss(config: Config, key: str, setting: Setting) -> str | None:
    """The key that was probably meant: one that the rules looked for in the same block, and did not find."""
    block, _, name = key.rpartition(".")
    if is_own_code(setting) or len(name) > 40:
        return None
    wanted = [
        spelling.rpartition(".")[2]
        for each in config.keys.values()
        for spelling in each.spellings
        if spelling.rpartition(".")[0] == block and abs(len(spelling) - len(key)) <= 2
    ]
    return next(iter(difflib.get_close_matches(name, wanted, n=1, cutoff=_NEAR)), None)


def _may_matter(config: Config, key: str, setting: Setting) -> bool:
    if is_about_the_rate(key):
        return True
    if not isinstance(setting.value, int | float | list | Unknown):
        return False
    if is_about_the_length(key):
        return not (is_about_the_batch(key) and not _counts_data(config)) and not _is_neutral(key, setting)
    return is_about_the_batch(key) and _counts_data(config) and not _is_neutral(key, setting)


def _counts_data(config: Config) -> bool:
    """Whether the length was worked out from the size of the data, and so depends on the batch."""
    return "dataset_size" in config.questions


def _is_neutral(key: str, setting: Setting) -> bool:
    """An accumulation, a parallel size or a fraction of 1 changes nothing."""
    is_multiplier = is_about_the_batch(key) and "batch" not in setting.name.replace("batches", "")
    return is_multiplier and setting.value == 1 and not isinstance(setting.value, bool)

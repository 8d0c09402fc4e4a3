"""See a learning-rate schedule before it trains. Start with `lrexplorer.explore()`."""

import importlib as _importlib
import typing as _typing

from . import _policies as _policies
from ._errors import ScheduleError as ScheduleError
from ._model.follow import follow as follow
from ._model.plan import LayerDecay as LayerDecay
from ._model.plan import Plan as Plan
from ._model.policy import policies as policies
from ._model.run import Run as Run
from ._model.schedule import Schedule as Schedule
from ._model.schedule import from_dict as from_dict
from ._model.sequence import sequence as sequence

if _typing.TYPE_CHECKING:
    from ._analysis.checks import Finding as Finding
    from ._analysis.checks import check as check
    from ._analysis.facts import facts as facts
    from ._analysis.logs.identify import Match as Match
    from ._analysis.logs.identify import identify as identify
    from ._analysis.logs.verdict import Verdict as Verdict
    from ._analysis.logs.verdict import verdict as verdict
    from ._analysis.loss.bound import transfer_peak as transfer_peak
    from ._analysis.loss.model import LossModel as LossModel
    from ._analysis.watch import watch as watch
    from ._code import to_code as to_code
    from ._explorer import Explorer as Explorer
    from ._explorer import explore as explore
    from ._files.live import from_scheduler as from_scheduler
    from ._files.logs import Log as Log
    from ._files.logs import read_log as read_log
    from ._files.trainers import load as load
    from ._files.writing import to_config as to_config
    from ._model.own_formula import formula as formula
    from ._policies.catalogue import *  # noqa: F403
    from ._policies.recipes import recipe as recipe
    from ._policies.recipes import recipes as recipes

# Loaded on first use, so that importing the package costs little more than numpy.
_LAZY = {
    "check": "_analysis.checks",
    "Finding": "_analysis.checks",
    "facts": "_analysis.facts",
    "verdict": "_analysis.logs.verdict",
    "Verdict": "_analysis.logs.verdict",
    "Match": "_analysis.logs.identify",
    "watch": "_analysis.watch",
    "to_code": "_code",
    "explore": "_explorer",
    "Explorer": "_explorer",
    "identify": "_analysis.logs.identify",
    "transfer_peak": "_analysis.loss.bound",
    "LossModel": "_analysis.loss.model",
    "load": "_files.trainers",
    "to_config": "_files.writing",
    "from_scheduler": "_files.live",
    "Log": "_files.logs",
    "read_log": "_files.logs",
    "formula": "_model.own_formula",
    "recipe": "_policies.recipes",
    "recipes": "_policies.recipes",
}
_LAZY |= {policy.partition(".")[0]: "_policies.catalogue" for policy in policies()}
_FAMILIES = {policy.partition(".")[0] for policy in policies() if "." in policy}


def __dir__() -> list[str]:
    return [name for name in (*globals(), *_LAZY) if not name.startswith("_")]


def _sketch(subject: Schedule | Plan) -> str | None:
    from ._explorer.sketch import sketch

    return sketch(subject)


if _typing.TYPE_CHECKING:  # a type checker goes by the imports above
    __version__: str
else:
    # Without the families: `from lrexplorer import *` must not replace the caller's own `torch`.
    __all__ = [name for name in __dir__() if name not in _FAMILIES]
    Schedule._repr_svg_ = Plan._repr_svg_ = _sketch

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return _importlib.import_module("importlib.metadata").version(__name__)
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(f".{_LAZY[name]}", __name__), name)

"""A plan as a file to paste. A target is a module of `targets` with a `write(plan, native)`."""

import importlib
import pkgutil
from types import ModuleType

from .._errors import unknown
from .._model.kinds import Flag
from .._model.plan import Plan, as_plan
from .._model.run import Run
from .._model.schedule import Schedule
from . import targets


def _discover() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(targets.__path__)]
    modules = {name: importlib.import_module(f"{targets.__name__}.{name}") for name in names}
    return dict(sorted(modules.items(), key=lambda pair: pair[1].ORDER))


TARGETS = _discover()


def to_code(schedule: Schedule | Plan, target: str = "torch", *, run: Run | None = None, native: bool = False) -> str:
    """A Python file that defines `schedule(step)` for "torch", "optax", "transformers" or "numpy".

    With `native`, it uses the target's own built-ins where they make the same curve over the run, or
    at every step of an endless schedule. Where they do not, it has the formula and a comment on why.
    """
    if not isinstance(target, str) or target not in TARGETS:
        raise unknown("target", target, TARGETS)
    code: str = TARGETS[target].write(as_plan(schedule, run), Flag().parse("native", native))
    return code

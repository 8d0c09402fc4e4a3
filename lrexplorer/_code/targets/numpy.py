"""Vectorized numpy, for a step or an array of steps."""

from ..._model.plan import Plan
from ..curves import Script
from ..source import Dialect
from ..target import Options, Target

_NUMPY = Dialect("np", signature="(step{})", prologue="step = np.asarray(step, dtype=np.float64)")


def write(plan: Plan, options: Options) -> str:
    """numpy has no schedulers, so `native` changes nothing."""
    script = Script(plan, _NUMPY)
    script.imports.add("import numpy as np")
    return script.finish()


TARGET = Target(write, order=4)

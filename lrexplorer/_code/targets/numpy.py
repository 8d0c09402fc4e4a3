"""Vectorized numpy, for a step or an array of steps."""

from ..._model.plan import Plan
from ..curves import Script
from ..source import Dialect

ORDER = 4
_NUMPY = Dialect("np", signature="(step{})", prologue="step = np.asarray(step, dtype=np.float64)")


def write(plan: Plan, native: bool) -> str:
    """numpy has no schedulers, so `native` changes nothing."""
    script = Script(plan, _NUMPY)
    script.imports.add("import numpy as np")
    return script.finish()

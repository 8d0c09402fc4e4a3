"""Vectorized numpy, for a step or an array of steps."""

from ..._model.plan import Plan
from ..curves import Script
from ..printing import Dialect
from ..target import Options, Target
from ..tracing import TracedPlan

_NUMPY = Dialect(
    "np",
    signature="({step}{more})",
    prologue="{step} = np.asarray({step}, dtype=np.float64)",
    quietly='@np.errstate(divide="ignore", invalid="ignore")  # also evaluates what it does not pick',
)


def write(plan: Plan, options: Options) -> str:
    """numpy has no schedulers, so `native` changes nothing."""
    script = Script(TracedPlan(plan), _NUMPY)
    script.imports.add("import numpy as np")
    return script.finish()


TARGET = Target(write, order=4)

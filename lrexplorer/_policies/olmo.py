"""OLMo's schedulers, which count the current batch as already seen."""

from typing import Literal

from .._formula.expr import STEP, Phase, lift, named, op, phases
from .._formula.shapes import cosine, decay, linear, maximum, progress, remaining, rising
from .._model.family import Family
from .._model.kinds import Factor, Period, Rate, Steps
from .._model.policy import Curve, require_fit

_family = Family(
    "olmo",
    "OLMo",
    learning_rate="The rate where the warm-up ends",
    t_max="The planned length, warm-up included",
    t_warmup="The length of the warm-up",
    name="Which of OLMo's schedulers",
    alpha_f="The final rate, as a share of learning_rate",
    warmup_min_lr="The rate that the warm-up starts from; a tenth of learning_rate if empty",
    clock_start="What the clock reads at the first update; OLMo's reads 1",
)


@_family.policy(learning_rate=4e-4, t_max=10_000, t_warmup=1_000)
def scheduler(
    *,
    learning_rate: Rate,
    t_max: Period,
    t_warmup: Steps = 100,
    name: Literal[
        "cosine_with_warmup",
        "linear_with_warmup",
        "inverse_sqrt_with_warmup",
        "max_scheduler",
        "cosine_linear_envelope",
        "constant_with_warmup",
    ] = "cosine_with_warmup",
    alpha_f: Factor = 0.1,
    warmup_min_lr: Rate | None = None,
    clock_start: Steps = 1,
) -> Curve:
    """Linear warm-up from a tenth of the peak, then a decay, on a clock that starts at 1.

        with n = t + 1: from warmup_min_lr along n / t_warmup, then to alpha_f * learning_rate at n = t_max

    From OLMo. The inverse square root is `learning_rate * sqrt(t_warmup / n)`, "max_scheduler" is
    the higher of that and the cosine, and the envelope is the cosine times a falling line. For
    `units: tokens`, give the lengths in tokens and add `.by_tokens()`.
    """
    require_fit(t_warmup, t_max)
    peak, final = learning_rate, named("final_lr", learning_rate * alpha_f)
    start = named("start_lr", peak * 0.1) if warmup_min_lr is None else warmup_min_lr
    warm = named("decay_start", lift(t_warmup) - clock_start)
    warming = rising(linear(start, peak, STEP + clock_start, t_warmup), warm)
    end = named("decay_end", lift(t_max) - clock_start)
    x = progress(warm, end) if warm >= 0 else 1 - remaining(warm, end)  # step - warm could pass int32
    inverse_sqrt = peak / op("sqrt", 1 + (STEP - warm) / t_warmup) if t_warmup else 0
    rest = {
        "cosine_with_warmup": decay("cosine decay", cosine(peak, final, x)),
        "linear_with_warmup": decay("linear decay", linear(final, peak, remaining(warm, end))),
        "inverse_sqrt_with_warmup": Phase("inverse square root", inverse_sqrt),
        "max_scheduler": Phase("cosine or inverse square root", maximum(cosine(peak, final, x), inverse_sqrt)),
        "cosine_linear_envelope": decay("cosine decay", final + (1 - x) * cosine(peak - final, 0, x)),
        "constant_with_warmup": Phase("constant", peak),
    }
    return Curve(phases(warming, rest[name]), t_max)

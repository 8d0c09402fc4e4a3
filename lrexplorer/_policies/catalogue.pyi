# Written by scripts/policy_reference.py.
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from .._model.schedule import Schedule

__all__ = [
    "caffe2",
    "constant",
    "cosine_restarts",
    "deepspeed",
    "dinov3",
    "gpt_neox",
    "inverse_sqrt",
    "keras",
    "megatron",
    "mlnet",
    "mmengine",
    "mmpretrain",
    "multi_step",
    "olmo",
    "one_cycle",
    "optax",
    "points",
    "published",
    "ramp",
    "timm",
    "torch",
    "torchtitan",
    "transformers",
    "ultralytics",
    "warmup_cosine",
    "warmup_exponential",
    "warmup_linear",
    "warmup_polynomial",
    "wsd",
    "yolo",
]

def warmup_cosine(
    *, peak: float | str, total_steps: float | str, warmup_steps: float | str = 0, final: float = 0.0
) -> Schedule:
    """Linear warm-up, then cosine decay."""

def wsd(
    *,
    peak: float | str,
    total_steps: float | str,
    warmup_steps: float | str,
    decay_steps: float | str,
    final: float = 0.0,
    shape: Literal["linear", "cosine", "1-sqrt", "exponential"] = "linear",
) -> Schedule:
    """Warm-up, stable, decay: a plateau with a cool-down at the end."""

def warmup_linear(
    *, peak: float | str, total_steps: float | str, warmup_steps: float | str = 0, final: float = 0.0
) -> Schedule:
    """Linear warm-up, then linear decay."""

def warmup_polynomial(
    *,
    peak: float | str,
    total_steps: float | str,
    warmup_steps: float | str = 0,
    final: float = 0.0,
    power: float = 2.0,
) -> Schedule:
    """Linear warm-up, then polynomial decay."""

def warmup_exponential(
    *, peak: float | str, total_steps: float | str, warmup_steps: float | str = 0, final: float
) -> Schedule:
    """Linear warm-up, then exponential decay to a final value."""

def constant(*, peak: float | str, total_steps: float | str | None = None, warmup_steps: float | str = 0) -> Schedule:
    """One value, after an optional warm-up."""

def multi_step(
    *, peak: float | str, milestones: Sequence[float | str], gamma: float = 0.1, warmup_steps: float | str = 0
) -> Schedule:
    """A drop at each milestone."""

def inverse_sqrt(*, peak: float | str, warmup_steps: float | str = 0, timescale: float | str | None = None) -> Schedule:
    """Linear warm-up, then decay with the inverse square root of the step."""

def one_cycle(
    *,
    peak: float,
    total_steps: float | str,
    warmup_steps: float | str = 0,
    final: float = 0.0,
    start: float | str = 0.0,
) -> Schedule:
    """Half a cosine up, half a cosine down."""

def cosine_restarts(
    *,
    peak: float | str,
    period: float | str,
    warmup_steps: float | str = 0,
    final: float = 0.0,
    growth: float = 1.0,
    gamma: float = 1.0,
) -> Schedule:
    """Cosine decay with warm restarts (SGDR)."""

def points(*, steps: Sequence[float | str], values: Sequence[float], sampled: bool = False) -> Schedule:
    """Straight lines between given points."""

def ramp(
    *,
    start: float | str = "previous",
    end: float | str,
    total_steps: float | str,
    shape: Literal["linear", "cosine", "1-sqrt", "exponential"] = "linear",
) -> Schedule:
    """One move from a value to another: the building block of a sequence."""

class _torch:
    def StepLR(
        self, *, base_lr: float, step_size: float | str, gamma: float = 0.1, steps_per_tick: float | str = 1
    ) -> Schedule:
        """A drop every so many ticks."""
    def MultiStepLR(
        self, *, base_lr: float, milestones: Sequence[float | str], gamma: float = 0.1, steps_per_tick: float | str = 1
    ) -> Schedule:
        """A drop at each milestone."""
    def ConstantLR(
        self, *, base_lr: float, factor: float = ..., total_iters: float | str = 5, steps_per_tick: float | str = 1
    ) -> Schedule:
        """A lower rate at first."""
    def LinearLR(
        self,
        *,
        base_lr: float,
        start_factor: float = ...,
        end_factor: float = 1.0,
        total_iters: float | str = 5,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """A straight line from one share of the rate to another."""
    def ExponentialLR(self, *, base_lr: float, gamma: float, steps_per_tick: float | str = 1) -> Schedule:
        """The same small drop at every tick."""
    def PolynomialLR(
        self, *, base_lr: float, total_iters: float | str = 5, power: float = 1.0, steps_per_tick: float | str = 1
    ) -> Schedule:
        """Polynomial decay to 0."""
    def CosineAnnealingLR(
        self, *, base_lr: float, T_max: float | str, eta_min: float = 0.0, steps_per_tick: float | str = 1
    ) -> Schedule:
        """Cosine decay, with no warm-up."""
    def CosineAnnealingWarmRestarts(
        self,
        *,
        base_lr: float,
        T_0: float | str,
        T_mult: int = 1,
        eta_min: float = 0.0,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Cosine decay with warm restarts (SGDR)."""
    def CyclicLR(
        self,
        *,
        base_lr: float,
        max_lr: float,
        step_size_up: float | str = 2000,
        step_size_down: float | str | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        gamma: float = 1.0,
        cycle_momentum: bool = True,
        base_momentum: float = 0.8,
        max_momentum: float = 0.9,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Triangles between two rates, with the momentum moving the other way."""
    def OneCycleLR(
        self,
        *,
        max_lr: float,
        total_steps: float | str | None = None,
        epochs: int | None = None,
        steps_per_epoch: float | str | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float = 0.85,
        max_momentum: float = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 10000.0,
        three_phase: bool = False,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Up and down once (1cycle, onecycle), with the momentum moving the other way."""
    def ReduceLROnPlateau(self, *args: object, **params: object) -> Schedule: ...

torch: _torch

class _optax:
    def constant_schedule(self, *, value: float) -> Schedule:
        """One value."""
    def linear_schedule(
        self, *, init_value: float, end_value: float, transition_steps: float | str, transition_begin: float | str = 0
    ) -> Schedule:
        """A straight line from one value to another."""
    def polynomial_schedule(
        self,
        *,
        init_value: float,
        end_value: float,
        power: float,
        transition_steps: float | str,
        transition_begin: float | str = 0,
    ) -> Schedule:
        """A polynomial from one value to another."""
    def piecewise_constant_schedule(
        self,
        *,
        init_value: float,
        boundaries_and_scales: Mapping[Any, float] | Sequence[Sequence[float | str]] | None = None,
    ) -> Schedule:
        """A drop at each boundary."""
    def piecewise_interpolate_schedule(
        self,
        *,
        interpolate_type: Literal["linear", "cosine"],
        init_value: float,
        boundaries_and_scales: Mapping[Any, float] | Sequence[Sequence[float | str]] | None = None,
    ) -> Schedule:
        """Lines or half cosines between boundaries."""
    def linear_onecycle_schedule(
        self,
        *,
        transition_steps: float | str,
        peak_value: float,
        pct_start: float = 0.3,
        pct_final: float = 0.85,
        div_factor: float = 25.0,
        final_div_factor: float = 10000.0,
    ) -> Schedule:
        """Up, back and out in three straight lines (1cycle)."""
    def cosine_onecycle_schedule(
        self,
        *,
        transition_steps: float | str,
        peak_value: float,
        pct_start: float = 0.3,
        div_factor: float = 25.0,
        final_div_factor: float = 10000.0,
    ) -> Schedule:
        """Half a cosine up, half a cosine down (1cycle)."""
    def exponential_decay(
        self,
        *,
        init_value: float,
        transition_steps: float | str,
        decay_rate: float,
        transition_begin: float | str = 0,
        staircase: bool = False,
        end_value: float | None = None,
    ) -> Schedule:
        """Exponential decay, smooth or in stairs."""
    def warmup_exponential_decay_schedule(
        self,
        *,
        init_value: float,
        peak_value: float,
        warmup_steps: float | str,
        transition_steps: float | str,
        decay_rate: float,
        transition_begin: float | str = 0,
        staircase: bool = False,
        end_value: float | None = None,
    ) -> Schedule:
        """Linear warm-up, then exponential decay."""
    def warmup_constant_schedule(self, *, init_value: float, peak_value: float, warmup_steps: float | str) -> Schedule:
        """Linear warm-up, then one value."""
    def cosine_decay_schedule(
        self, *, init_value: float, decay_steps: float | str, alpha: float = 0.0, exponent: float = 1.0
    ) -> Schedule:
        """Cosine decay, with no warm-up."""
    def warmup_cosine_decay_schedule(
        self,
        *,
        init_value: float,
        peak_value: float,
        warmup_steps: float | str,
        decay_steps: float | str,
        end_value: float = 0.0,
        exponent: float = 1.0,
    ) -> Schedule:
        """Linear warm-up, then cosine decay."""
    def sgdr_schedule(self, *, cosine_kwargs: Sequence[Mapping[str, Any]]) -> Schedule:
        """Cosine cycles with warm restarts (SGDR), each with a warm-up of its own."""
    def join_schedules(self, *, schedules: Sequence[Schedule], boundaries: Sequence[float | str]) -> Schedule:
        """Schedules one after another, switched at given steps."""
    def reduce_on_plateau(self, *args: object, **params: object) -> Schedule: ...

optax: _optax

class _transformers:
    def linear(self, *, base_lr: float, num_warmup_steps: float | str = 0, num_training_steps: float | str) -> Schedule:
        """Linear warm-up, then linear decay to 0."""
    def cosine(
        self,
        *,
        base_lr: float,
        num_warmup_steps: float | str = 0,
        num_training_steps: float | str,
        num_cycles: float = 0.5,
    ) -> Schedule:
        """Linear warm-up, then cosine decay to 0."""
    def cosine_with_restarts(
        self, *, base_lr: float, num_warmup_steps: float | str = 0, num_training_steps: float | str, num_cycles: int = 1
    ) -> Schedule:
        """Linear warm-up, then equal cosines with hard restarts (SGDR)."""
    def polynomial(
        self,
        *,
        base_lr: float,
        num_warmup_steps: float | str = 0,
        num_training_steps: float | str,
        lr_end: float = 1e-07,
        power: float = 1.0,
    ) -> Schedule:
        """Linear warm-up, then polynomial decay."""
    def constant(
        self, *, base_lr: float, num_warmup_steps: float | str = 0, num_training_steps: float | str | None = None
    ) -> Schedule:
        """One rate, and no warm-up whatever is asked."""
    def constant_with_warmup(
        self, *, base_lr: float, num_warmup_steps: float | str = 0, num_training_steps: float | str | None = None
    ) -> Schedule:
        """Linear warm-up, then one rate."""
    def inverse_sqrt(
        self,
        *,
        base_lr: float,
        num_warmup_steps: float | str = 0,
        num_training_steps: float | str | None = None,
        timescale: float | str | None = None,
    ) -> Schedule:
        """Linear warm-up, then decay with the inverse square root of the step (Noam)."""
    def cosine_with_min_lr(
        self,
        *,
        base_lr: float,
        num_warmup_steps: float | str = 0,
        num_training_steps: float | str,
        num_cycles: float = 0.5,
        min_lr: float | None = None,
        min_lr_rate: float | None = None,
    ) -> Schedule:
        """Linear warm-up, then cosine decay to a floor."""
    def cosine_warmup_with_min_lr(
        self,
        *,
        base_lr: float,
        num_warmup_steps: float | str = 0,
        num_training_steps: float | str,
        num_cycles: float = 0.5,
        min_lr: float | None = None,
        min_lr_rate: float | None = None,
        warmup_lr_rate: float | None = None,
    ) -> Schedule:
        """Linear warm-up from above 0, then cosine decay to a floor."""
    def warmup_stable_decay(
        self,
        *,
        base_lr: float,
        num_warmup_steps: float | str = 0,
        num_decay_steps: float | str,
        num_training_steps: float | str | None = None,
        num_stable_steps: float | str | None = None,
        warmup_type: Literal["linear", "cosine", "1-sqrt"] = "linear",
        decay_type: Literal["linear", "cosine", "1-sqrt"] = "cosine",
        min_lr_ratio: float = 0.0,
        num_cycles: float = 0.5,
    ) -> Schedule:
        """Warm-up, stable, decay (WSD): a plateau with a cool-down at the end."""
    def reduce_lr_on_plateau(self, *args: object, **params: object) -> Schedule: ...
    def greedy(self, *args: object, **params: object) -> Schedule: ...

transformers: _transformers

class _timm:
    def CosineLRScheduler(
        self,
        *,
        base_lr: float,
        t_initial: float | str,
        lr_min: float = 0.0,
        cycle_mul: float = 1.0,
        cycle_decay: float = 1.0,
        cycle_limit: int = 1,
        warmup_t: float | str = 0,
        warmup_lr_init: float = 0.0,
        warmup_prefix: bool = False,
        k_decay: float = 1.0,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Linear warm-up, then cosine decay, with optional restarts (SGDR)."""
    def StepLRScheduler(
        self,
        *,
        base_lr: float,
        decay_t: float | str,
        decay_rate: float = 1.0,
        warmup_t: float | str = 0,
        warmup_lr_init: float = 0.0,
        warmup_prefix: bool = True,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Linear warm-up, then a drop every so many ticks."""
    def MultiStepLRScheduler(
        self,
        *,
        base_lr: float,
        decay_t: Sequence[float | str],
        decay_rate: float = 1.0,
        warmup_t: float | str = 0,
        warmup_lr_init: float = 0.0,
        warmup_prefix: bool = True,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Linear warm-up, then a drop at each milestone."""
    def PolyLRScheduler(
        self,
        *,
        base_lr: float,
        t_initial: float | str,
        power: float = 0.5,
        lr_min: float = 0.0,
        cycle_mul: float = 1.0,
        cycle_decay: float = 1.0,
        cycle_limit: int = 1,
        warmup_t: float | str = 0,
        warmup_lr_init: float = 0.0,
        warmup_prefix: bool = False,
        k_decay: float = 1.0,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Linear warm-up, then polynomial decay, with optional restarts."""
    def TanhLRScheduler(
        self,
        *,
        base_lr: float,
        t_initial: float | str,
        lb: float = -7.0,
        ub: float = 3.0,
        lr_min: float = 0.0,
        cycle_mul: float = 1.0,
        cycle_decay: float = 1.0,
        cycle_limit: int = 1,
        warmup_t: float | str = 0,
        warmup_lr_init: float = 0.0,
        warmup_prefix: bool = False,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Linear warm-up, then hyperbolic-tangent decay, with optional restarts."""
    def WSDLRScheduler(
        self,
        *,
        base_lr: float,
        t_initial: float | str,
        decay_t: float | str,
        lr_min: float = 0.0,
        stable_fn: Literal["constant", "rsqrt", "power"] = "constant",
        stable_timescale: float | str | None = None,
        stable_power: float = 0.5,
        decay_fn: Literal["linear", "1-sqrt", "cosine", "power", "exp"] = "1-sqrt",
        decay_power: float = 0.5,
        decay_ratio: float = 0.1,
        warmup_t: float | str = 0,
        warmup_lr_init: float = 0.0,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Warm-up, stable, decay (WSD): a plateau with a cool-down at the end."""
    def PlateauLRScheduler(self, *args: object, **params: object) -> Schedule: ...

timm: _timm

class _keras:
    def ExponentialDecay(
        self, *, initial_learning_rate: float, decay_steps: float | str, decay_rate: float, staircase: bool = False
    ) -> Schedule:
        """Exponential decay, smooth or in stairs."""
    def PiecewiseConstantDecay(self, *, boundaries: Sequence[float | str], values: Sequence[float]) -> Schedule:
        """Given rates between given steps."""
    def PolynomialDecay(
        self,
        *,
        initial_learning_rate: float,
        decay_steps: float | str,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
    ) -> Schedule:
        """Polynomial decay to a final rate."""
    def InverseTimeDecay(
        self, *, initial_learning_rate: float, decay_steps: float | str, decay_rate: float, staircase: bool = False
    ) -> Schedule:
        """Decay with the inverse of the step, smooth or in stairs."""
    def CosineDecay(
        self,
        *,
        initial_learning_rate: float,
        decay_steps: float | str,
        alpha: float = 0.0,
        warmup_target: float | None = None,
        warmup_steps: float | str = 0,
    ) -> Schedule:
        """Cosine decay, after an optional linear warm-up."""
    def CosineDecayRestarts(
        self,
        *,
        initial_learning_rate: float,
        first_decay_steps: float | str,
        t_mul: float = 2.0,
        m_mul: float = 1.0,
        alpha: float = 0.0,
    ) -> Schedule:
        """Cosine decay with warm restarts (SGDR)."""
    def ReduceLROnPlateau(self, *args: object, **params: object) -> Schedule: ...

keras: _keras

class _deepspeed:
    def WarmupLR(
        self,
        *,
        warmup_min_lr: float = 0.0,
        warmup_max_lr: float | None = None,
        warmup_num_steps: float | str = 1000,
        warmup_type: Literal["log", "linear"] = "log",
        base_lr: float | None = None,
    ) -> Schedule:
        """A warm-up, logarithmic by default, then one rate."""
    def WarmupDecayLR(
        self,
        *,
        total_num_steps: float | str,
        warmup_min_lr: float = 0.0,
        warmup_max_lr: float = 0.001,
        warmup_num_steps: float | str = 1000,
        warmup_type: Literal["log", "linear"] = "log",
    ) -> Schedule:
        """A warm-up, logarithmic by default, then linear decay."""
    def WarmupCosineLR(
        self,
        *,
        base_lr: float,
        total_num_steps: float | str,
        warmup_min_ratio: float = 0.0,
        warmup_num_steps: float | str = 1000,
        cos_min_ratio: float = 0.0001,
        warmup_type: Literal["log", "linear"] = "log",
    ) -> Schedule:
        """A warm-up, logarithmic by default, then cosine decay."""
    def OneCycle(
        self,
        *,
        cycle_min_lr: float,
        cycle_max_lr: float,
        decay_lr_rate: float = 0.0,
        cycle_first_step_size: float | str = 2000,
        cycle_second_step_size: float | str | None = None,
        cycle_first_stair_count: int = 0,
        cycle_second_stair_count: int | None = None,
        decay_step_size: float | str = 0,
        cycle_momentum: bool = True,
        cycle_min_mom: float = 0.8,
        cycle_max_mom: float = 0.9,
        decay_mom_rate: float = 0.0,
    ) -> Schedule:
        """One triangle (1cycle, onecycle), then an optional slow decay; the momentum moves the other way."""
    def LRRangeTest(
        self,
        *,
        lr_range_test_min_lr: float = 0.001,
        lr_range_test_step_size: float | str = 2000,
        lr_range_test_step_rate: float = 1.0,
        lr_range_test_staircase: bool = False,
    ) -> Schedule:
        """A rate that rises for ever, to find where training breaks."""

deepspeed: _deepspeed

class _gpt_neox:
    def AnnealingLR(
        self,
        *,
        lr: float,
        lr_decay_iters: float | str,
        warmup: float = 0.01,
        lr_decay_style: Literal["constant", "linear", "cosine", "exponential"] = "linear",
        min_lr: float = 0.0,
        version: Literal["2026", "2023", "v1.0"] = "2026",
    ) -> Schedule:
        """Linear warm-up, then a decay that is clipped at a floor."""

gpt_neox: _gpt_neox

class _megatron:
    def OptimizerParamScheduler(
        self,
        *,
        max_lr: float,
        lr_decay_steps: float | str,
        lr_warmup_steps: float | str = 0,
        lr_decay_style: Literal["constant", "linear", "cosine", "inverse-square-root", "WSD"] = "linear",
        min_lr: float = 0.0,
        init_lr: float = 0.0,
        wsd_decay_steps: float | str = 0,
        lr_wsd_decay_style: Literal["exponential", "linear", "cosine", "minus_sqrt"] = "exponential",
        warmup_short: float = 0.0,
        decay_short: float = 0.0,
        wsd_short: float = 0.0,
    ) -> Schedule:
        """Linear warm-up, then a decay that ends at a step counted from 0."""

megatron: _megatron

class _olmo:
    def scheduler(
        self,
        *,
        learning_rate: float,
        t_max: float | str,
        t_warmup: float | str = 100,
        name: Literal[
            "cosine_with_warmup",
            "linear_with_warmup",
            "inverse_sqrt_with_warmup",
            "max_scheduler",
            "cosine_linear_envelope",
            "constant_with_warmup",
        ] = ...,
        alpha_f: float = 0.1,
        warmup_min_lr: float | None = None,
        clock_start: float | str = 1,
    ) -> Schedule:
        """Linear warm-up from a tenth of the peak, then a decay, on a clock that starts at 1."""

olmo: _olmo

class _torchtitan:
    def warmup_stable_decay(
        self,
        *,
        lr: float = 0.0008,
        total_steps: float | str,
        warmup_steps: float | str = 200,
        decay_steps: float | str | None = None,
        decay_type: Literal["linear", "sqrt", "cosine"] = "linear",
        min_lr_factor: float = 0.0,
    ) -> Schedule:
        """Warm-up, stable, decay, with a first update above 0."""

torchtitan: _torchtitan

class _mmengine:
    def LinearLR(
        self,
        *,
        base_lr: float,
        end: float | str,
        begin: float | str = 0,
        start_factor: float = ...,
        end_factor: float = 1.0,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """A straight line from one share of the rate to another."""
    def ConstantLR(
        self,
        *,
        base_lr: float,
        end: float | str,
        begin: float | str = 0,
        factor: float = ...,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """A lower rate for a while."""
    def CosineAnnealingLR(
        self,
        *,
        base_lr: float,
        end: float | str,
        begin: float | str = 0,
        T_max: float | str | None = None,
        eta_min: float = 0.0,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Cosine decay between two ticks."""
    def PolyLR(
        self,
        *,
        base_lr: float,
        end: float | str,
        begin: float | str = 0,
        eta_min: float = 0.0,
        power: float = 1.0,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """Polynomial decay between two ticks."""
    def MultiStepLR(
        self,
        *,
        base_lr: float,
        end: float | str,
        milestones: Sequence[float | str],
        begin: float | str = 0,
        gamma: float = 0.1,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """A drop at each milestone."""
    def StepLR(
        self,
        *,
        base_lr: float,
        end: float | str,
        step_size: float | str,
        begin: float | str = 0,
        gamma: float = 0.1,
        steps_per_tick: float | str = 1,
    ) -> Schedule:
        """A drop every so many ticks."""
    def ExponentialLR(
        self, *, base_lr: float, end: float | str, gamma: float, begin: float | str = 0, steps_per_tick: float | str = 1
    ) -> Schedule:
        """The same small drop at every tick."""

mmengine: _mmengine

class _ultralytics:
    def trainer(
        self,
        *,
        lr0: float = 0.01,
        lrf: float = 0.01,
        epochs: float | str,
        iters_per_epoch: float | str,
        warmup_steps: float | str,
        cos_lr: bool = False,
        lag: bool = False,
        bias_group: bool = False,
        warmup_bias_lr: float = 0.1,
        momentum: float | None = 0.937,
        warmup_momentum: float = 0.8,
    ) -> Schedule:
        """A decay that moves once an epoch, under a warm-up that moves every batch."""

ultralytics: _ultralytics

class _published:
    def noam(self, *, peak: float, warmup_steps: float | str) -> Schedule:
        """Linear warm-up, then inverse square root, on a clock that starts at 1."""
    def bert(self, *, peak: float, total_steps: float | str, warmup_steps: float | str = 0) -> Schedule:
        """Linear warm-up over a linear decay that is already running."""
    def nanogpt(
        self, *, peak: float, total_steps: float | str, warmup_steps: float | str = 0, final: float = 0.0
    ) -> Schedule:
        """Linear warm-up that does not start at 0, then cosine decay."""
    def deit(
        self,
        *,
        peak: float,
        epochs: float | str,
        warmup_epochs: float | str,
        iters_per_epoch: float | str,
        start: float = 1e-06,
        final: float = 1e-05,
    ) -> Schedule:
        """Warm-up and cosine that move once an epoch, one epoch late."""

published: _published

class _caffe2:
    def fixed(self, *, base_lr: float) -> Schedule:
        """The same rate at every step."""
    def alter(
        self, *, base_lr: float, active_period: float | str, inactive_period: float | str, active_first: bool
    ) -> Schedule:
        """On and off in turn."""
    def step(self, *, base_lr: float, stepsize: float | str, gamma: float) -> Schedule:
        """A drop at even intervals."""
    def exp(self, *, base_lr: float, gamma: float) -> Schedule:
        """Exponential decay at every step."""
    def gate(self, *, base_lr: float, multiplier_1: float, multiplier_2: float, num_iter: float | str) -> Schedule:
        """One level, then another."""
    def inv(self, *, base_lr: float, gamma: float, power: float) -> Schedule:
        """Decay with an inverse power of the step."""
    def poly(self, *, base_lr: float, power: float, max_iter: float | str) -> Schedule:
        """Polynomial decay to 0."""
    def linear_warmup(self, *, base_lr: float, start_multiplier: float, num_iter: float | str) -> Schedule:
        """A linear warm-up, then a constant rate."""
    def constant_warmup(self, *, base_lr: float, multiplier: float, num_iter: float | str) -> Schedule:
        """A low rate, then a jump to the full one."""
    def piece_warmup(
        self, *, base_lr: float, m1: float, n1: float | str, m2: float, n2: float | str, m3: float
    ) -> Schedule:
        """Three levels in turn."""
    def hill(
        self,
        *,
        base_lr: float,
        num_iter: float | str,
        start_multiplier: float,
        gamma: float,
        power: float,
        end_multiplier: float,
    ) -> Schedule:
        """A linear warm-up, then inverse-power decay to a floor."""
    def slope(
        self,
        *,
        base_lr: float,
        num_iter_1: float | str,
        multiplier_1: float,
        num_iter_2: float | str,
        multiplier_2: float,
    ) -> Schedule:
        """A level, a straight slope, and a floor."""
    def cyclical(self, *, base_lr: float, max_lr: float, stepsize: float | str, decay: float) -> Schedule:
        """Triangles that shrink."""
    def cosine(
        self, *, base_lr: float, min_lr: float, max_lr: float, period: float | str, t_mult: float, lr_shrink: float
    ) -> Schedule:
        """Cosine decay with restarts (SGDR)."""
    def constant_then_linear_warmup(
        self,
        *,
        base_lr: float,
        start_warmup_multiplier: float,
        constant_warmup_num_iter: float | str,
        linear_warmup_num_iter: float | str,
    ) -> Schedule:
        """A low rate, a ramp, then the full rate."""
    def composite_cosine(
        self,
        *,
        base_lr: float,
        start_warmup_multiplier: float,
        constant_warmup_num_iter: float | str,
        linear_warmup_num_iter: float | str,
        cosine_min_lr: float,
        cosine_max_lr: float,
        cosine_period: float | str,
        cosine_t_mult: float,
        cosine_lr_shrink: float,
    ) -> Schedule:
        """A held and ramped warm-up, then cosine restarts."""
    def composite_cyclical(
        self,
        *,
        base_lr: float,
        start_warmup_multiplier: float,
        constant_warmup_num_iter: float | str,
        linear_warmup_num_iter: float | str,
        cyclical_max_lr: float,
        cyclical_step_size: float | str,
        cyclical_decay: float,
    ) -> Schedule:
        """A held and ramped warm-up, then triangles."""
    def composite(self, *, base_lr: float, items: Sequence[Mapping[str, Any]]) -> Schedule:
        """Other policies in turn, all on the run's clock."""

caffe2: _caffe2

class _mlnet:
    def lsr_decay(
        self,
        *,
        base_learning_rate: float = 0.1,
        batch_size: int,
        batches_per_epoch: float | str,
        lr_schedule: Mapping[Any, float] | Sequence[Sequence[float | str]] = ...,
    ) -> Schedule:
        """Drops at given epochs, scaled with the batch (the linear scaling rule)."""
    def exponential_decay(
        self,
        *,
        learning_rate: float = 0.01,
        num_epochs_per_decay: float = 2,
        decay_rate: float = 0.94,
        staircase: bool = True,
        batches_per_epoch: float | str,
    ) -> Schedule:
        """Exponential decay, in stairs or smooth."""
    def polynomial_decay(
        self,
        *,
        learning_rate: float = 0.01,
        num_epochs_per_decay: float = 2,
        end_learning_rate: float = 0.0001,
        power: float = 1,
        cycle: bool = False,
        batches_per_epoch: float | str,
    ) -> Schedule:
        """Polynomial decay to an end rate, which can start over."""

mlnet: _mlnet

class _dinov3:
    def cosine_scheduler(
        self,
        *,
        base_value: float,
        final_value: float,
        total_iters: float | str,
        warmup_iters: float | str = 0,
        start_warmup_value: float = 0,
        freeze_iters: float | str = 0,
        trunc_extra: float = 0,
    ) -> Schedule:
        """Frozen, warm-up, then a cosine that may be truncated."""
    def linear_warmup_cosine_decay(
        self,
        *,
        start: float,
        peak: float,
        end: float,
        warmup_iterations: float | str,
        total_iterations: float | str,
        cosine_iterations: float | str | None = None,
    ) -> Schedule:
        """Warm-up, cosine, then a constant tail."""

dinov3: _dinov3

class _yolo:
    def linear_warmup(
        self,
        *,
        base_lr: float = 0.01,
        wp_iter: float | str = 500,
        warmup_bias_lr: float = 0.1,
        bias_group: bool = False,
    ) -> Schedule:
        """A linear warm-up, which runs downward for biases."""
    def step(
        self,
        *,
        base_lr: float = 0.01,
        lr_step: Sequence[float | str],
        warmup_epoch: float | str,
        iters_per_epoch: float | str,
        warmup_bias_lr: float = 0.1,
        bias_group: bool = False,
    ) -> Schedule:
        """Warm-up, then tenfold drops at given epochs."""
    def cosine(
        self,
        *,
        base_lr: float = 0.01,
        min_lr: float,
        max_epoch: float | str,
        warmup_epoch: float | str,
        iters_per_epoch: float | str,
        warmup_bias_lr: float = 0.1,
        bias_group: bool = False,
    ) -> Schedule:
        """Warm-up, then a cosine that moves once an epoch."""
    def lambda_cosine(
        self, *, base_lr: float = 0.01, min_lr_ratio: float, epochs: float | str, iters_per_epoch: float | str
    ) -> Schedule:
        """A cosine that moves once an epoch, with no warm-up."""
    def lambda_linear(
        self, *, base_lr: float = 0.01, min_lr_ratio: float, epochs: float | str, iters_per_epoch: float | str
    ) -> Schedule:
        """A line that moves once an epoch, with no warm-up."""

yolo: _yolo

class _mmpretrain:
    def cosine_annealing_weight_decay(
        self,
        *,
        base_value: float,
        T_max: int | None = None,
        eta_min: float | None = None,
        eta_min_ratio: float | None = None,
        begin: int = 0,
        end: int = 1000000000,
        by_epoch: bool = True,
        convert_to_iter_based: bool = False,
        iters_per_epoch: float | str,
    ) -> Schedule:
        """Weight decay along a cosine, usually rising."""

mmpretrain: _mmpretrain

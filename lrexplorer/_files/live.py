"""Schedulers that exist in a running program, as schedules.

An object's attributes only suggest a named policy. The policy is returned if it gives the rates
that a copy of the object really gives; otherwise those rates are, as points.
"""

import copy
import functools
import inspect
import operator
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from .._errors import ScheduleError, invalid
from .._formula.evaluate import Floats, evaluate
from .._formula.numbers import brief, rounded
from .._formula.sampling import telling_steps
from .._model.kinds import MAX_ITEMS
from .._model.policy import definition
from .._model.run import Run, known_length, valid_run
from .._model.schedule import Schedule, expr_of, horizon_of
from .._model.sequence import sequence

MAX_SAMPLED = 5_000_000
_REPLAYED = 20_000  # steps of a torch scheduler that a named policy must match
_DIGITS = 14  # of a parameter that is worked out from others: the rest is float noise
_TRANSFORMERS = {
    "_get_constant_lambda": "constant",
    "_get_constant_schedule_with_warmup_lr_lambda": "constant_with_warmup",
    "_get_linear_schedule_with_warmup_lr_lambda": "linear",
    "_get_cosine_schedule_with_warmup_lr_lambda": "cosine",
    "_get_cosine_with_hard_restarts_schedule_with_warmup_lr_lambda": "cosine_with_restarts",
    "_get_polynomial_decay_schedule_with_warmup_lr_lambda": "polynomial",
    "_get_inverse_sqrt_schedule_lr_lambda": "inverse_sqrt",
    "_get_cosine_with_min_lr_schedule_with_warmup_lr_rate_lambda": "cosine_warmup_with_min_lr",
    "_get_wsd_scheduler_lambda": "warmup_stable_decay",
}


def from_scheduler(obj: object, run: Run | None = None) -> Schedule:
    """A torch scheduler, an optax schedule or any function of the step, as a schedule from step 0.

    It is a named policy where one fits. Otherwise it is `points(..., sampled=True)` over `run`, and a
    warning gives their error. A step is one call of `scheduler.step()`, and the rate is the first
    parameter group's. Neither the scheduler nor its optimizer changes.
    """
    if run is not None:
        valid_run(run)
    if isinstance(obj, Schedule):
        return obj
    schedulers = sys.modules.get("torch.optim.lr_scheduler")
    if schedulers and isinstance(obj, schedulers.ReduceLROnPlateau):
        definition("torch.ReduceLROnPlateau")  # raises, with the reason
    stepped = schedulers and isinstance(obj, schedulers.LRScheduler)
    if not stepped and (not callable(obj) or isinstance(obj, type)):
        raise invalid("obj", obj, "it must be a torch scheduler, an optax schedule or a function of the step")
    rates = functools.partial(_guarded, _replay if stepped else _call, obj)

    schedule = None
    with suppress(ScheduleError, LookupError, AttributeError, TypeError):  # not built as we know it
        guess = _name_torch(obj) if stepped else _name_optax(obj)
        last = horizon_of(guess)
        if guess.policy == "product":  # its length may be that of a short warm-up
            last = max(last, (run and known_length(run)) or 1_000)
        steps = np.arange(min(last, _REPLAYED)) if stepped else telling_steps(expr_of(guess), 0, 2 * last, 100)
        real = rates(steps.astype(np.int64))
        if np.abs(guess(steps) - real).max() <= (1e-9 if stepped else 1e-4) * np.abs(real).max():
            schedule = guess
    if schedule is None:
        if run is None:
            raise ScheduleError("No named policy fits this scheduler: pass run= to sample it.", missing=["run"])
        if run.total_steps > MAX_SAMPLED:
            raise invalid(
                "total_steps", run.total_steps, f"no named policy fits, and at most {MAX_SAMPLED:,} are sampled"
            )
        schedule = _points(rates(np.arange(run.total_steps)))
    if stepped:
        _warn_if_astray(obj, schedule)
    return schedule


def _guarded(rates: Callable[[Any, Any], Any], obj: object, steps: Any) -> Floats:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch warns of a scheduler whose optimizer never steps
            values = np.asarray(rates(obj, steps), dtype=np.float64).reshape(steps.shape)
    except Exception as error:
        raise ScheduleError(f"The scheduler fails within {steps[-1] + 1:,} steps: {error!r}.") from error
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        raise ScheduleError(f"The scheduler gives a rate of {values[bad][0]} at step {steps[bad][0]:,}.")
    return values


def _policy(policy: str, found: dict[str, Any]) -> Schedule:
    fields = definition(policy).parameters.fields
    return Schedule(policy, {name: found[name] for name in fields if name in found})


def _name_torch(scheduler: Any, base_lr: float | None = None) -> Schedule:
    kind, found, group = type(scheduler).__name__, dict(vars(scheduler)), scheduler.optimizer.param_groups[0]
    if kind == "SequentialLR":
        *parts, last = (_name_torch(part, base_lr) for part in scheduler._schedulers)
        lengths = np.diff([0, *scheduler._milestones])
        return sequence(*(part.lasting(steps) for part, steps in zip(parts, lengths, strict=True) if steps), last)
    if kind == "ChainedScheduler":
        first, *factors = scheduler._schedulers
        return functools.reduce(operator.mul, (_name_torch(each, 1.0) for each in factors), _name_torch(first, base_lr))
    found["base_lr"] = base_lr or float(scheduler.base_lrs[0])
    if kind == "LambdaLR":
        function = scheduler.lr_lambdas[0]
        found |= getattr(function, "keywords", {})
        name = _TRANSFORMERS[getattr(function, "func", function).__name__]
        return _policy("transformers." + name + "_with_min_lr" * (name == "cosine" and "min_lr_rate" in found), found)
    if kind == "MultiStepLR":
        found["milestones"] = sorted(scheduler.milestones.elements())
    elif kind == "CyclicLR":
        up = round(scheduler.total_size * scheduler.step_ratio)
        found |= {
            "max_lr": float(scheduler.max_lrs[0]),
            "step_size_up": up,
            "step_size_down": scheduler.total_size - up,
        }
        found |= {
            f"{key}_momentum": found[f"{key}_momentums"][0] for key in ("base", "max") if scheduler.cycle_momentum
        }
    elif kind == "OneCycleLR":
        phases = scheduler._schedule_phases
        found |= {key: group[key] for key in ("max_lr", "base_momentum", "max_momentum") if key in group} | {
            "pct_start": rounded(float((phases[0]["end_step"] + 1) / scheduler.total_steps), _DIGITS),
            "anneal_strategy": scheduler._anneal_func_type,
            "div_factor": rounded(float(group["max_lr"] / group["initial_lr"]), _DIGITS),
            "final_div_factor": rounded(float(group["initial_lr"] / group["min_lr"]), _DIGITS),
            "three_phase": len(phases) == 3,
        }
    return _policy(f"torch.{kind}", found)


def _replay(scheduler: Any, steps: Any) -> list[float]:
    """The rates of steps 0, 1, …, from a copy that is rewound onto an optimizer of its own."""
    torch = sys.modules["torch"]
    groups = [
        copy.deepcopy({key: value for key, value in group.items() if key not in ("params", "param_names")})
        | {"params": [torch.zeros(1)], "lr": float(group["initial_lr"])}
        for group in scheduler.optimizer.param_groups
    ]
    optimizer = torch.optim.Optimizer(groups, dict(scheduler.optimizer.defaults))
    twin, rates = _rewound(scheduler, optimizer), []
    if type(twin) is torch.optim.lr_scheduler.LambdaLR:  # many times quicker than stepping it
        return [float(twin.base_lrs[0] * twin.lr_lambdas[0](step)) for step in steps.tolist()]
    for step in steps:
        if step:
            twin.step()
        rates.append(float(optimizer.param_groups[0]["lr"]))
    return rates


def _rewound(scheduler: Any, optimizer: Any) -> Any:
    if hasattr(scheduler, "_schedulers"):
        parts = [_rewound(part, optimizer) for part in scheduler._schedulers]
        if hasattr(scheduler, "_milestones"):
            return type(scheduler)(optimizer, parts, list(scheduler._milestones))
        return type(scheduler)(parts, optimizer)
    # A lambda that is a model's method would take the whole model into the copy.
    shared = {id(each): each for each in getattr(scheduler, "lr_lambdas", ()) if inspect.ismethod(each)}
    twin = copy.copy(scheduler)
    vars(twin).update(
        copy.deepcopy(vars(scheduler), shared | {id(scheduler.optimizer): optimizer, id(scheduler): twin})
    )
    twin.last_epoch = -1
    if hasattr(twin, "T_cur"):
        twin.T_cur, twin.T_i = -1, twin.T_0
    twin._initial_step()
    return twin


def _warn_if_astray(scheduler: Any, schedule: Schedule) -> None:
    step = getattr(scheduler, "last_epoch", None)
    if isinstance(step, int) and step >= 0 and (schedule.policy != "points" or step < horizon_of(schedule)):
        real, drawn = float(scheduler.optimizer.param_groups[0]["lr"]), schedule(step)
        if abs(real - drawn) > 1e-3 * max(real, drawn, schedule(0), schedule(horizon_of(schedule) // 2)):
            message = f"At step {step:,} the optimizer's rate is {brief(real)}, but this scheduler alone gives "
            warnings.warn(f"{message}{brief(drawn)}: does something else set it too?", stacklevel=3)


def _name_optax(function: Any) -> Schedule:
    if not function.__module__.startswith("optax."):
        raise LookupError(function)
    maker, found = function.__qualname__.partition(".")[0], {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__, strict=True):
        with suppress(ValueError):  # a variable that the maker never set
            found[name] = cell.cell_contents
    if function.__name__ == "<lambda>":
        return _policy("optax.constant_schedule", {"value": found.get("value", found.get("init_value"))})
    if maker == "polynomial_schedule" and found["power"] == 1:
        maker = "linear_schedule"
    elif maker == "piecewise_interpolate_schedule":
        found["interpolate_type"] = found["interpolate_fn"].__name__.split("_")[1]
        found["boundaries_and_scales"] = dict(zip(found["boundaries"], found["scales"], strict=True))
    elif maker == "join_schedules":
        parts = found["schedules"] = [_name_optax(part) for part in found["schedules"]]
        if [part.policy for part in parts] == ["optax.linear_schedule", "optax.cosine_decay_schedule"]:
            up, down = (part.params for part in parts)
            meets = (up["end_value"], up["transition_steps"]) == (down["init_value"], found["boundaries"][0])
            if meets and not up["transition_begin"]:
                maker, steps, peak = "warmup_cosine_decay_schedule", up["transition_steps"], up["end_value"]
                found = {"init_value": up["init_value"], "peak_value": peak, "exponent": down["exponent"]}
                found |= {"warmup_steps": steps, "decay_steps": steps + down["decay_steps"]}
                found["end_value"] = rounded(float(peak * down["alpha"]), _DIGITS)
    return _policy(f"optax.{maker}", found)


def _call(function: Any, steps: Any) -> Any:
    first = function(int(steps[0]))
    jax = sys.modules.get("jax")
    if jax and (isinstance(first, jax.Array) or str(getattr(function, "__module__", "")).startswith("optax.")):
        with suppress(TypeError):  # jax cannot trace a function that branches on the step
            return jax.vmap(function)(steps)
    return [float(function(step)) for step in steps.tolist()]


def _points(rates: Floats) -> Schedule:
    """Every corner of the curve if they fit in the limit; else the sharpest, and an even grid."""
    rates = np.append(rates, rates[-1])  # the last point gives the schedule its length
    last, peak = rates.size - 1, rates.max()
    bends = np.abs(np.diff(rates, 2))
    kept = np.flatnonzero(bends > 1e-15 * peak)
    grid = np.array([0, last])
    if kept.size > MAX_ITEMS - 2:
        kept = np.argpartition(bends, -MAX_ITEMS // 2)[-MAX_ITEMS // 2 :]
        grid = np.linspace(0, last, MAX_ITEMS // 2).astype(np.int64)
    steps = np.union1d(grid, kept + 1)
    schedule = Schedule("points", {"steps": steps, "values": rates[steps], "sampled": True})
    error = np.abs(evaluate(expr_of(schedule), np.arange(rates.size)) - rates).max() / (peak or 1)
    warnings.warn(
        f"No named policy fits this scheduler, so it is sampled: {steps.size:,} points over {last:,} steps, "
        f"within {error:.1g} of the peak. Past the run they hold the last rate.",
        stacklevel=3,
    )
    return schedule

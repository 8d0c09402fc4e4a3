import random

import numpy as np
import pytest
from support import example

import lrexplorer as lrx
from lrexplorer._analysis.checks import KINDS, _Inspection
from lrexplorer._formula.expr import STEP
from lrexplorer._formula.shapes import labelled

COSINE = lrx.warmup_cosine(peak=1e-3, total_steps=1_000, warmup_steps=100, final=1e-5)
SWINGING = lrx.yolo.lambda_cosine(min_lr_ratio=0.1, epochs=10, iters_per_epoch=100)
RISING_DECAY = lrx.mmpretrain.cosine_annealing_weight_decay(
    base_value=0.04, eta_min=0.4, T_max=500, by_epoch=False, iters_per_epoch=1
)
UP = lrx.ramp(start=0, end=1e-3, total_steps=100)
DOWN = lrx.ramp(start=1e-3, end=0, total_steps=900)


def found(subject, total=None):
    return [(finding.kind, finding.step) for finding in lrx.check(subject, total and lrx.Run(total))]


FAULTS = [
    ("rebound", 1_000, SWINGING, 1_500),
    ("rebound", 1_000, 0.5 * SWINGING, 10**9),
    ("rebound", 1_100, lrx.sequence(UP.replace(end=0.01), SWINGING), 1_700),
    ("rebound", 1_000, SWINGING.lasting(1_500), 1_500),
    ("rebound", 500, RISING_DECAY, 800),
    ("ends_early", 1_000, COSINE, 4_000),
    ("ends_early", 1_000, COSINE, 10**9),
    ("ends_early", 1_000, COSINE.lasting(4_000), 4_000),
    ("ends_early", 1_000, COSINE.hold(10), 4_000),
    ("ends_early", 1_000, lrx.sequence(UP, DOWN), 1_200),
    ("ends_early", 450, DOWN.clamp(low=5e-4), 900),
    ("ends_early", 10**8, COSINE.replace(total_steps=10**8, final=0), 10**9),
    ("unfinished", 499, COSINE, 500),
    ("unfinished", 49, COSINE, 50),
    ("unfinished", 49, lrx.constant(peak=1, warmup_steps=100), 50),
    ("unfinished", 699, lrx.wsd(peak=1, total_steps=1_000, warmup_steps=10, decay_steps=200), 700),
    ("unfinished", 949, lrx.wsd(peak=1, total_steps=1_000, warmup_steps=10, decay_steps=50), 950),
    ("jump", 100, lrx.sequence(UP, DOWN.replace(start=5e-4)), 1_000),
    ("jump", 100, lrx.sequence(UP, DOWN.replace(start=2e-3)), 1_000),
    ("jump", 100, lrx.constant(peak=1, warmup_steps=100).resume_with(100, DOWN.replace(start=2.0)), 900),
    ("jump", 120, lrx.sequence(UP, DOWN.replace(start=5e-4)).hold(30), 1_000),
    ("jump", 800, COSINE.resume_with(800, COSINE.replace(total_steps=2_000)), 2_000),
    ("jump", 800, COSINE.continue_from(800, DOWN), 1_700),
    ("falling_warmup", 0, lrx.caffe2.linear_warmup(base_lr=0.1, start_multiplier=3, num_iter=100), 1_000),
    ("falling_warmup", 0, lrx.one_cycle(peak=1e-3, start=0.1, warmup_steps=300, total_steps=1_000), 1_000),
]


@pytest.mark.parametrize(("kind", "step", "schedule", "total"), FAULTS, ids=[f"{f[0]}-{f[1]}" for f in FAULTS])
def test_each_fault_is_one_finding_at_its_step(kind, step, schedule, total):
    assert found(schedule, total) == [(kind, step)]
    message = lrx.check(schedule, lrx.Run(total))[0].message
    assert f"{total if kind == 'unfinished' else step:,}" in message
    assert message.count(". ") >= 1 and message.endswith(".")  # what happens, then the fix


def test_a_negative_value_is_invalid_from_its_first_step():
    (finding,) = _Inspection(labelled("line", 1 - STEP / 123_456), 10**6).findings()
    assert finding[:2] == ("invalid", 123_457)


def test_every_kind_is_covered():
    assert {fault[0] for fault in FAULTS} | {"invalid"} == set(KINDS)


def healthy(rng, total):
    """A schedule as someone would plan it for a run of `total` steps."""
    peak = 10 ** rng.uniform(-5, 0)
    final = peak * rng.choice([0, 0, 0.01, 0.1])
    warm = rng.choice([0, 1, "1%", "10%", rng.randint(0, total // 3)])
    usual = {"peak": peak, "warmup_steps": warm, "total_steps": "100%"}
    shape = rng.choice(["linear", "cosine", "1-sqrt"])
    epochs = rng.randint(3, 12)
    tick = max(total // epochs, 1)
    per_epoch = {"base_lr": peak, "iters_per_epoch": tick}
    up = lrx.ramp(start=0, end=peak, total_steps=rng.choice([1, "5%", "20%"]))
    down = lrx.ramp(end=final, total_steps="rest", shape=shape)
    stop = rng.randint(total // 2, total - 1)
    cosine = lrx.warmup_cosine(**usual, final=final)
    in_steps = [
        cosine,
        lrx.warmup_linear(**usual, final=final),
        lrx.warmup_polynomial(**usual, final=final, power=rng.choice([0.5, 0.9, 2, 4])),
        lrx.warmup_exponential(**usual, final=peak / 100),
        lrx.wsd(**usual, decay_steps=rng.choice([0, 1, "10%", "50%"]), final=final, shape=shape),
        lrx.constant(**usual),
        lrx.one_cycle(**usual, start=peak / 25),
        lrx.multi_step(peak=peak, warmup_steps=warm, milestones=["50%", "75%"]),
        lrx.inverse_sqrt(peak=peak, warmup_steps=warm),
        lrx.cosine_restarts(peak=peak, warmup_steps=warm, period=rng.choice([2, "13%"]), growth=rng.choice([1, 2])),
        lrx.points(steps=[0, "10%", "100%"], values=[0, peak, final]),
        lrx.sequence(up, down),
        lrx.sequence(up, lrx.constant(peak="previous", total_steps="rest"), down.replace(total_steps="20%")),
        lrx.sequence(up, lrx.ramp(end=peak / 10, total_steps="33%"), down.replace(total_steps="rest")),
        lrx.sequence(
            up.replace(total_steps="10%"), lrx.ramp(end=peak / 2, total_steps="55%"), down.replace(total_steps="35%")
        ),
        lrx.constant(peak=1, warmup_steps=warm) * lrx.warmup_cosine(peak=peak, total_steps="100%"),
        lrx.constant(peak=1, warmup_steps=warm) * lrx.multi_step(peak=peak, milestones=["50%"]),
        lrx.warmup_cosine(peak=peak, total_steps="25%", warmup_steps=rng.choice([0, "2%"])).repeat(),
        cosine.continue_from(stop, down),
        lrx.constant(peak=peak, warmup_steps=warm).continue_from(stop, down),
        cosine.resume_with(stop, cosine),
        rng.random() * cosine,
    ]
    in_epochs = [
        cosine.hold(tick),
        lrx.wsd(**usual, decay_steps="30%").hold(tick),
        lrx.yolo.cosine(**per_epoch, min_lr=final, max_epoch=epochs, warmup_epoch=1, bias_group=rng.random() < 0.5),
        lrx.yolo.step(**per_epoch, lr_step=[1, 2], warmup_epoch=1, bias_group=rng.random() < 0.5),
        lrx.yolo.lambda_cosine(**per_epoch, min_lr_ratio=0.1, epochs=epochs),
        lrx.yolo.lambda_linear(**per_epoch, min_lr_ratio=0.1, epochs=epochs),
        lrx.ultralytics.trainer(
            epochs=epochs, iters_per_epoch=tick, warmup_steps=rng.randint(0, epochs * tick // 3), lag=rng.random() < 0.5
        ),
    ]
    return [*((each, total) for each in in_steps), *((each, tick * epochs) for each in in_epochs)]


@pytest.mark.parametrize("seed", range(40))
def test_healthy_schedules_have_no_finding(seed):
    rng = random.Random(seed)
    total = rng.choice([rng.randint(6, 30), rng.randint(30, 3_000), 10 ** rng.randint(4, 9)])
    for schedule, steps in healthy(rng, total):
        assert found(schedule, steps) == [], (schedule, steps)


@pytest.mark.parametrize("total", [1, 2, 3])
def test_the_shortest_runs(total):
    for warmup_steps in range(total + 1):
        assert found(lrx.warmup_cosine(peak=1, total_steps=total, warmup_steps=warmup_steps)) == []


@pytest.mark.parametrize("policy", lrx.policies())
def test_any_policy_is_checked_on_any_run(policy):
    for total in (1, 2, 700, 10**5):
        findings = lrx.check(example(policy), lrx.Run(total))
        assert all(0 <= finding.step < total and "nan" not in finding.message for finding in findings)


def test_a_plan_names_the_curve_and_sorts_by_step():
    falling = lrx.one_cycle(peak=0.9, start=0.95, warmup_steps=100, total_steps=2_000)
    groups = {"head": COSINE.replace(total_steps=500), "stem": 0.1}
    findings = lrx.check(lrx.Plan(lrx.Run(2_000), lr=COSINE, momentum=falling, groups=groups))
    assert [(each.curve, each.kind, each.step) for each in findings] == [
        ("head", "ends_early", 500),
        ("lr", "ends_early", 1_000),
    ]
    assert findings[0].message.startswith("head: ")


def test_a_free_curve_may_warm_up_and_then_hold():
    temperature = lrx.ramp(start=0.04, end=0.07, total_steps="5%")
    assert found(lrx.Plan(lrx.Run(1_000), lr=COSINE, temperature=temperature, ema=0.99)) == []


@pytest.mark.parametrize("arguments", [(None,), ("cosine",), (np.zeros(3),), (COSINE, 1_000), (COSINE, "1k")])
def test_wrong_types(arguments):
    with pytest.raises(lrx.ScheduleError, match="it must be"):
        lrx.check(*arguments)

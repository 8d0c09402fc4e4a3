import random

import numpy as np
import pytest

import lrexplorer as lrx
from lrexplorer._checks import KINDS, READING_KINDS

from support import example

COSINE = lrx.warmup_cosine(peak=1e-3, total_steps=1_000, warmup_steps=100, final=1e-5)
SWINGING = lrx.yolo.lambda_cosine(min_lr_ratio=0.1, epochs=10, iters_per_epoch=100)
RISING_DECAY = lrx.mmpretrain.cosine_annealing_weight_decay(
    base_value=0.04, eta_min=0.4, T_max=500, by_epoch=False, iters_per_epoch=1
)
UP = lrx.ramp(start=0, end=1e-3, total_steps=100)
DOWN = lrx.ramp(start=1e-3, end=0, total_steps=900)
ROUND_TRIP = lrx.torch.CosineAnnealingLR(base_lr=1e-3, T_max=500)
DROPS = lrx.multi_step(peak=0.1, milestones=[300, 600])
TIMM = lrx.timm.CosineLRScheduler(base_lr=1e-3, t_initial=95, warmup_t=5, warmup_prefix=True, steps_per_tick=10)


def sampled(schedule, total):
    """Its values at every step, with nothing to say what they are for."""
    return lrx.points(steps=np.arange(total + 1), values=schedule(np.arange(total + 1).clip(max=total - 1)))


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
    ("ends_early", 1_000, COSINE.replace(warmup_steps=0).hold(10), 4_000),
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
    ("jump", 120, lrx.sequence(UP.replace(start=1e-5), DOWN.replace(start=5e-4)).hold(30), 1_000),
    ("jump", 800, COSINE.resume_with(800, COSINE.replace(total_steps=2_000)), 2_000),
    ("jump", 800, COSINE.continue_from(800, DOWN), 1_700),
    ("falling_warmup", 0, lrx.caffe2.linear_warmup(base_lr=0.1, start_multiplier=3, num_iter=100), 1_000),
    ("falling_warmup", 0, lrx.one_cycle(peak=1e-3, start=0.1, warmup_steps=300, total_steps=1_000), 1_000),
    ("jump", 100, lrx.sequence(UP, DOWN.replace(start=1.01e-3)), 1_000),  # by 1% of the peak
    ("ends_early", 900, COSINE.replace(total_steps=900), 1_000),
    ("ends_early", 970, COSINE.replace(total_steps=970), 1_000),
    ("ends_early", 989, COSINE.replace(total_steps=989), 1_000),
    ("ends_early", 500, TIMM.replace(t_initial=45, warmup_lr_init=1e-5), 1_000),
    ("ends_early", 1_000, lrx.points(steps=[0, 100, 1_000], values=[0, 1e-3, 0]), 10_000),
    ("ends_early", 970, sampled(COSINE.replace(total_steps=970), 1_000), 1_000),
    ("ends_early", 900, sampled(DOWN.hold(50), 1_000), 1_000),
    ("rebound", 500, sampled(ROUND_TRIP, 1_000), 1_000),
    ("rebound", 500, sampled(ROUND_TRIP, 600), 600),
    ("rebound", 500, sampled(ROUND_TRIP, 3_300), 3_300),
    ("jump", 100, sampled(lrx.sequence(UP, DOWN.replace(start=5e-4)), 1_000), 1_000),
    ("jump", 100, sampled(lrx.sequence(UP, DOWN.replace(start=2e-3)), 1_000), 1_000),
    ("jump", 100, sampled(lrx.published.bert(peak=1e-4, total_steps=5_000, warmup_steps=100), 5_000), 5_000),
    ("unfinished", 499, sampled(COSINE, 1_000), 500),
    ("dies_early", 120, lrx.torch.StepLR(base_lr=0.1, step_size=30), 450_000),
    ("dies_early", 66, lrx.torch.ExponentialLR(base_lr=0.1, gamma=0.9), 100_000),
    ("dies_early", 66, sampled(lrx.torch.ExponentialLR(base_lr=0.1, gamma=0.9), 9_000), 9_000),
    ("dies_early", 60, lrx.torch.MultiStepLR(base_lr=0.1, milestones=[30, 60]), 450_000),
    ("unreached", 499, DROPS, 500),
    ("unreached", 599, DROPS, 600),
    ("unreached", 29, lrx.torch.StepLR(base_lr=0.1, step_size=30), 30),
    ("zero_rate", 0, lrx.sequence(lrx.constant(peak=0, total_steps=100), COSINE), 1_100),
    ("zero_rate", 1_000, lrx.sequence(COSINE, lrx.constant(peak=0, total_steps=300), DOWN), 2_200),
    ("zero_rate", 900, lrx.sequence(DOWN, lrx.constant(peak=0, total_steps="rest")), 2_000),
    ("unreached", 19, lrx.torch.StepLR(base_lr=0.1, step_size=30), 20),
    (
        "unreached",
        999,
        lrx.sequence(lrx.constant(peak=1, total_steps=1_000), lrx.constant(peak=0.1).lasting(50)),
        1_000,
    ),
    ("single_cycle", 999, lrx.transformers.cosine_with_restarts(base_lr=1, num_training_steps=1_000), 1_000),
    ("single_cycle", 999, lrx.torch.CosineAnnealingWarmRestarts(base_lr=1, T_0=1_000, T_mult=2), 1_000),
    ("single_cycle", 999, lrx.cosine_restarts(peak=1, period=5_000), 1_000),
    ("single_cycle", 999, lrx.torch.CyclicLR(base_lr=0.1, max_lr=1), 1_000),
    ("zero_start", 0, TIMM, 1_000),
    ("zero_start", 0, COSINE.hold(50), 1_000),
    ("zero_start", 0, sampled(TIMM, 1_000), 1_000),
    ("rising_decay", 100, COSINE.replace(peak=2e-5, final=3e-5), 1_000),
    ("rising_decay", 999, sampled(COSINE.replace(peak=2e-5, final=3e-5), 1_000), 1_000),
    ("rising_decay", 0, lrx.cosine_restarts(peak=2e-5, final=3e-5, period=300), 1_000),
    ("rising_decay", 600, DROPS.replace(gamma=2), 1_000),
    ("long_warmup", 0, COSINE.replace(warmup_steps=800), 1_000),
    ("long_warmup", 0, lrx.points(steps=[0, 800, 1_000], values=[0, 1e-3, 0]), 1_000),
    ("zero_rate", 0, lrx.constant(peak=0), 1_000),
    ("zero_rate", 0, 0 * COSINE, 1_000),
    ("implausible", 1, COSINE.replace(peak=2e4), 1_000),
    ("implausible", 73, lrx.torch.ExponentialLR(base_lr=0.1, gamma=1.1), 1_040),
]


@pytest.mark.parametrize(("kind", "step", "schedule", "total"), FAULTS, ids=[f"{f[0]}-{f[1]}" for f in FAULTS])
def test_each_fault_is_one_finding_at_its_step(kind, step, schedule, total):
    assert found(schedule, total) == [(kind, step)]
    message = lrx.check(schedule, lrx.Run(total))[0].message
    assert f"{step:,}" in message or f"{total:,}" in message or step == 0
    assert message.count(". ") >= 1 and message.endswith(".")  # what happens, then the fix


def test_a_negative_value_is_invalid_from_its_first_step():
    overshooting = lrx.torchtitan.warmup_stable_decay(lr=1, total_steps=123_455, warmup_steps=0, decay_steps=1_000)
    [step] = [each.step for each in lrx.check(overshooting, lrx.Run(10**6)) if "negative" in each.message]
    assert overshooting(step - 1) >= 0 > overshooting(step)


def test_every_kind_is_covered():
    assert {fault[0] for fault in FAULTS} | {"invalid", *READING_KINDS} == set(KINDS)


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
        lrx.one_cycle(**usual, start=peak / 100, final=final).hold(tick),
        lrx.wsd(**usual | {"warmup_steps": 0}, decay_steps="30%").hold(tick),
        lrx.yolo.cosine(**per_epoch, min_lr=final, max_epoch=epochs, warmup_epoch=1, bias_group=rng.random() < 0.5),
        lrx.yolo.step(**per_epoch, lr_step=[1], warmup_epoch=1, bias_group=rng.random() < 0.5),
        lrx.yolo.lambda_cosine(**per_epoch, min_lr_ratio=0.1, epochs=epochs),
        lrx.yolo.lambda_linear(**per_epoch, min_lr_ratio=0.1, epochs=epochs),
        lrx.ultralytics.trainer(
            epochs=epochs, iters_per_epoch=tick, warmup_steps=rng.randint(0, epochs * tick // 3), lag=rng.random() < 0.5
        ),
    ]
    return [*((each, total) for each in in_steps), *((each, tick * epochs) for each in in_epochs)]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("schedule", "total"),
    [
        (lrx.sequence(UP, DOWN.replace(start=1.004e-3)), 1_000),  # a jump of 0.4% of the peak
        (COSINE.replace(total_steps=990), 1_000),
        (lrx.sequence(COSINE, lrx.constant(peak="previous", total_steps="rest")), 4_000),
        (TIMM.replace(warmup_lr_init=1e-5), 1_100),
        (lrx.sequence(lrx.constant(peak=0, total_steps=40), COSINE), 1_040),
        (COSINE.replace(peak=1), 1_000),
        (COSINE.replace(peak=30), 1_000),
        (DROPS, 601),
        (lrx.torch.StepLR(base_lr=0.1, step_size=30), 90),
    ],
)
def test_what_is_slight_or_declared_is_no_finding(schedule, total):
    assert found(schedule, total) == []


@pytest.mark.filterwarnings("ignore:No named policy", "ignore:These points")
@pytest.mark.parametrize(
    ("ran", "findings"),
    [
        (COSINE.replace(total_steps=1_940), [("ends_early", 1_940)]),
        (lrx.multi_step(peak=0.1, milestones=[600, 1_200, 1_800]), []),
    ],
)
def test_a_sampled_scheduler_whose_flat_stretches_are_two_points_each(ran, findings):
    rates = ran(np.arange(2_000))
    assert found(lrx.from_scheduler(lambda step: rates[step], lrx.Run(2_000)), 2_000) == findings


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("1e-3 * (1 + cos(pi * step / 1000)) / 2", []),
        ("1e-3 * (1 + cos(pi * min(step / 970, 1))) / 2", [("ends_early", 970)]),
        ("1e-3 * (1 + cos(pi * step / 500)) / 2", [("rebound", 500)]),
        ("1e-3 * step / 100 if step < 100 else 5e-4", [("jump", 100)]),
        ("0.1 * 0.1 ** (step // 300)", []),
        ("0.1 * 0.1 ** (step // 30)", [("dies_early", 120)]),
        ("0.1 if step < 5000 else 0.01", [("unreached", 999)]),
        ("1e-3 * (1 - step / 500)", [("invalid", 501)]),
    ],
)
def test_a_formula_is_checked_like_a_policy(text, findings):
    assert found(lrx.formula(text), 1_000) == findings


def test_the_cool_down_of_a_timm_config_is_declared(tmp_path):
    config = "sched: cosine\nlr: 0.1\nlr_cycle_limit: 1\nepochs: 30\ncooldown_epochs: 10\nwarmup_epochs: 0\n"
    (tmp_path / "args.yaml").write_text(config)
    plan = lrx.load(tmp_path / "args.yaml", overrides={"dataset_size": 12_800, "devices": 1})
    plan.save(tmp_path / "plan.json")
    assert found(plan) == found(lrx.load(tmp_path / "plan.json")) == []
    assert found(plan.schedule, 4_000) == found(plan.replace(lr=plan.schedule), 8_000) == [("ends_early", 3_000)]


def test_a_follower_does_not_repeat_the_findings_of_its_leader():
    groups = {"same": lrx.follow(factor=0.1), "wild": lrx.follow(factor=1e7)}
    findings = lrx.check(lrx.Plan(lrx.Run(2_000), lr=COSINE, groups=groups))
    assert [(each.curve, each.kind) for each in findings] == [("wild", "implausible"), ("lr", "ends_early")]


def test_a_frozen_group_is_no_finding():
    on, off = lrx.constant(peak=1, total_steps=400), lrx.constant(peak=0, total_steps=600)
    groups = {"never": 0 * COSINE, "not": 0, "late": COSINE * lrx.sequence(off, on), "early": lrx.sequence(on, off)}
    assert found(lrx.Plan(lr=COSINE, weight_decay=0, groups=groups | {"cut": COSINE * groups["early"]})) == []


@pytest.mark.parametrize("value", [1.0, 1.5])
@pytest.mark.parametrize("name", ["momentum", "beta1"])
def test_a_momentum_stays_below_1(name, value):
    findings = lrx.check(lrx.Plan(lr=COSINE, **{name: value}))
    assert [(each.kind, each.curve) for each in findings] == [("implausible", name)]
    assert found(lrx.Plan(lr=COSINE, **{name: 0.999}, tokens_kept=512)) == []


def test_messages_name_the_likely_slip():
    def message(schedule, total):
        return lrx.check(schedule, lrx.Run(total))[0].message

    assert "2e-4 may have been meant" in message(COSINE.replace(peak=2e4), 1_000)
    assert "subtracted twice" in message(COSINE.replace(total_steps=900), 1_000)
    assert "gamma" in message(lrx.torch.ExponentialLR(base_lr=0.1, gamma=1.1), 1_040)
    assert "epochs" in message(lrx.torch.StepLR(base_lr=0.1, step_size=30), 450_000)


def more_healthy(rng, total):
    """Frameworks' schedulers, as they are meant to be used."""
    peak, epochs = 10 ** rng.uniform(-5, 0), rng.choice([12, 30, 90, 100])
    by_epoch = {"base_lr": peak, "steps_per_tick": total // epochs}
    by_step = {"base_lr": peak, "num_warmup_steps": rng.choice([0, "3%", "10%"]), "num_training_steps": "100%"}
    in_epochs = [
        lrx.torch.StepLR(**by_epoch, step_size=epochs // rng.choice([3, 4]), gamma=rng.choice([0.1, 0.5])),
        lrx.torch.MultiStepLR(**by_epoch, milestones=[epochs * 2 // 3, epochs * 11 // 12]),
        lrx.torch.ExponentialLR(**by_epoch, gamma=rng.choice([0.9, 0.95, 0.99])),
        lrx.torch.CosineAnnealingLR(**by_epoch, T_max=epochs),
        lrx.torch.CosineAnnealingWarmRestarts(**by_epoch, T_0=epochs // 5, T_mult=rng.choice([1, 2])),
        lrx.timm.CosineLRScheduler(
            **by_epoch, t_initial=epochs - 2, warmup_t=2, warmup_lr_init=peak / 100, warmup_prefix=True
        ),
    ]
    in_steps = [
        lrx.torch.OneCycleLR(max_lr=peak, total_steps="100%", pct_start=rng.choice([0.1, 0.3, 0.5])),
        lrx.torch.CyclicLR(base_lr=peak / 6, max_lr=peak, step_size_up=total // rng.randint(3, 40)),
        lrx.transformers.cosine(**by_step),
        lrx.transformers.linear(**by_step),
        lrx.transformers.cosine_with_restarts(**by_step, num_cycles=rng.randint(2, 5)),
    ]
    return [*((each, total) for each in in_steps), *((each, total // epochs * epochs) for each in in_epochs)]


@pytest.mark.slow
def test_false_alarms_on_1_500_healthy_schedules():
    """Half of them are bare points, where only the shape tells what is meant."""
    rng, cases = random.Random("false alarms"), []
    while len(cases) < 1_500:
        total = rng.randint(300, 2_500)
        for schedule, steps in [*healthy(rng, total), *more_healthy(rng, total)]:
            resolved = schedule.resolve(lrx.Run(steps))
            cases.append((schedule, sampled(resolved, steps) if rng.random() < 0.5 else resolved, steps))
    alarms = [(given, steps, kinds) for given, checked, steps in cases[:1_500] if (kinds := found(checked, steps))]
    assert len(alarms) < 15, "\n".join(map(str, alarms))


def test_a_free_curve_may_warm_up_and_then_hold():
    temperature = lrx.ramp(start=0.04, end=0.07, total_steps="5%")
    assert found(lrx.Plan(lrx.Run(1_000), lr=COSINE, temperature=temperature, ema=0.99)) == []


@pytest.mark.parametrize("arguments", [(None,), ("cosine",), (np.zeros(3),), (COSINE, 1_000), (COSINE, "1k")])
def test_wrong_types(arguments):
    with pytest.raises(lrx.ScheduleError, match="it must be"):
        lrx.check(*arguments)


@pytest.mark.parametrize("total", [10**6, 10**10])
def test_a_finding_between_two_samples_has_its_exact_step(total):
    for share in np.random.default_rng(0).uniform(0.2, 0.9, 10).tolist():
        rising = lrx.ramp(start=0.5, end=0.5 + 0.5 / share, total_steps=total)
        plan = lrx.Plan(lrx.Run(total), lr=lrx.constant(peak=1e-3), momentum=rising)
        (step,) = (finding.step for finding in lrx.check(plan) if finding.kind == "implausible")
        assert rising(step - 1) < 1 <= rising(step)

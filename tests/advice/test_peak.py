"""`lrx.advise`, on sweeps whose best peak is known, and on real ones."""

import contextlib
import csv
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

import lrexplorer as lrx
from lrexplorer._cli import main

from support import shared

COSINE = lrx.warmup_cosine(peak=1e-3, total_steps=2_000, warmup_steps=100)
WSD = lrx.wsd(peak=1e-3, total_steps=2_000, warmup_steps=100, decay_steps=400)
PEAKS = (1e-4, 3e-4, 1e-3, 3e-3)


def final_loss(peak, best=6e-4):
    return 3 + 0.05 * math.log(peak / best) ** 2


def sweep(schedule=COSINE, best=6e-4, peaks=PEAKS):
    return [(schedule.replace(peak=peak), final_loss(peak, best)) for peak in peaks]


def write_state(folder, peak, *, until=2_000, nan_from=math.inf, states_total=True):
    """The training loss would rank the peaks the other way round."""
    rows, schedule = [], COSINE.replace(peak=peak)
    for step in range(20, until + 1, 20):
        to_come = 5 * (1 - step / 2_000) ** 4
        loss = math.nan if step >= nan_from else 2 + 100 * peak + to_come
        rows.append({"step": step, "learning_rate": schedule(step - 1), "loss": loss})
        if step % 500 == 0:
            rows.append({"step": step, "eval_loss": loss * 0 + final_loss(peak) + to_come})
    (folder / str(peak)).mkdir()
    state = {"log_history": rows} | ({"max_steps": 2_000} if states_total else {})
    (folder / str(peak) / "trainer_state.json").write_text(json.dumps(state))
    return folder / str(peak)


@pytest.mark.parametrize("floor", [lambda peak: 1e-5, lambda peak: peak / 10], ids=["fixed", "following"])
def test_the_peak_is_the_lowest_point_whatever_the_floor(floor):
    runs = [(each.replace(final=floor(each.params["peak"])), loss) for each, loss in sweep()]
    advice = lrx.advise(runs)
    assert advice.peak == 6e-4 and advice.bracketed and 3e-4 < advice.low < 6e-4 < advice.high <= 1e-3


def test_repeated_seeds_narrow_the_band_and_noisy_ones_widen_it():
    once, four_times = lrx.advise(sweep()), lrx.advise(sweep() * 4)
    noisy = lrx.advise([(schedule, loss + shift) for schedule, loss in sweep() for shift in (-0.03, 0.03)])
    assert noisy.low < once.low < four_times.low < four_times.high <= once.high < noisy.high


def test_more_seeds_of_the_same_noise_narrow_the_band():
    two, eight = (
        lrx.advise([(schedule, loss + shift) for schedule, loss in sweep() for shift in (-0.03, 0.03) * pairs])
        for pairs in (1, 4)
    )
    # The reach in log(peak) is the root of the standard error, which four times the seeds at least halve.
    assert math.log(eight.high / eight.low) < math.log(two.high / two.low) / math.sqrt(2)


def test_one_seed_that_diverged_caps_the_advice_though_higher_runs_finished():
    runs = [*sweep(best=1e-3), (COSINE.replace(peak=1e-3), math.nan)]
    assert lrx.advise(runs).peak == 3e-4


@pytest.mark.parametrize(("peak", "lower"), [(1e-4, "3.33e-5"), (3e-5, "1e-5")], ids=["one seed", "a whole peak"])
def test_no_peak_is_advised_if_the_lowest_diverged(peak, lower):
    with pytest.raises(lrx.ScheduleError, match=f"lowest peak diverged, in run 5: try {lower} and below"):
        lrx.advise([*sweep(best=1e-3), (COSINE.replace(peak=peak), math.nan)])


@pytest.mark.parametrize(("best", "next_peak"), [(1e-1, 9e-3), (1e-6, 3.33e-5)])
def test_a_best_run_at_the_edge_gives_the_next_peak_to_try(best, next_peak):
    advice = lrx.advise(sweep(best=best), WSD.replace(total_steps=200_000))
    assert (advice.peak, advice.bracketed) == (next_peak, False) and "not bracketed" in advice.message


@pytest.mark.parametrize("loss", [math.nan, 9.0])
def test_a_diverged_run_is_left_out_and_caps_the_advice(loss):
    runs = [*sweep(WSD, best=1e-2), (WSD.replace(peak=5e-3), loss)]
    assert (lrx.advise(runs).peak, lrx.advise(runs).bracketed) == (3e-3, True)
    advice = lrx.advise(runs, COSINE)  # which would take nearly twice the peak
    assert 3e-3 < advice.peak == advice.high < 5e-3 and "Diverged: run 5" in advice.message


def test_the_peak_follows_the_plans_shape_and_length():
    here, longer = lrx.advise(sweep(), COSINE), lrx.advise(sweep(), COSINE.replace(total_steps=32_000))
    assert longer.peak == pytest.approx(6e-4 * 16**-0.15, rel=0.01)
    assert (longer.low, longer.high) == pytest.approx((here.low / 4, here.high), rel=0.01)
    by_the_bound = lrx.transfer_peak(COSINE.replace(peak=6e-4), WSD)
    assert lrx.advise(sweep(), WSD).peak == pytest.approx(by_the_bound, rel=0.01) and by_the_bound < 4e-4


def test_two_lengths_give_their_own_exponent():
    runs = [*sweep(best=1.2e-3), *sweep(COSINE.replace(total_steps=8_000), best=6e-4)]
    advice = lrx.advise(runs, COSINE.replace(total_steps=32_000))
    assert advice.peak == pytest.approx(3e-4, rel=0.01) and "0.5, which your sweeps show" in advice.message


def test_a_warmup_of_so_many_steps_does_not_hide_the_second_length():
    short = COSINE.replace(warmup_steps=300)
    runs = [*sweep(short, best=1.2e-3), *sweep(short.replace(total_steps=8_000), best=6e-4)]
    assert lrx.advise(runs, short.replace(total_steps=32_000)).peak == pytest.approx(3e-4, rel=0.01)


def test_an_exponent_from_close_lengths_is_as_unsure_as_their_bands():
    runs = [*sweep(), *sweep(COSINE.replace(total_steps=3_200), best=7.5e-4)]
    assert lrx.advise(runs, COSINE.replace(total_steps=30_000)).low < 6e-4


def test_a_sweep_of_the_plan_itself_counts_though_it_does_not_bracket():
    plan = COSINE.replace(total_steps=20_000)
    advice = lrx.advise([*sweep(), *sweep(plan, best=0.1, peaks=(1e-3, 3e-3, 1e-2))], plan)
    assert (advice.peak, advice.bracketed) == (0.0333, False) and "in 2,000 steps" in advice.message


def test_the_sweep_at_the_plans_batch_counts():
    small, large = (lrx.Run(2_000, batch_size=size) for size in (32, 512))
    runs = [(lrx.Plan(small, lr=each), loss - 1) for each, loss in sweep(best=3e-4)]
    runs += [(lrx.Plan(large, lr=each), loss) for each, loss in sweep(best=1.2e-3)]
    assert lrx.advise(runs, COSINE, large).peak == 1.2e-3
    assert "taken to have the plan's batch of 512" in lrx.advise(sweep(), COSINE, large).message


@pytest.mark.parametrize(
    ("losses", "held"),
    [
        ({1e-3: 3.03, 2e-3: 3.0, 4e-3: 5.8}, [2e-3]),
        ({1e-3: 3.3, 1.4e-3: 3.0, 2e-3: 3.2, 2.8e-3: 3.01, 4e-3: 3.3}, [1.4e-3, 2.8e-3]),
        ({1e-3: 0.12, 3e-3: 0.05, 1e-2: 0.13}, [2.3e-3, 4e-3]),
    ],
    ids=["a steep side", "a poor fit", "one seed of a small task"],
)
def test_the_band_is_no_narrower_than_the_runs_allow(losses, held):
    advice = lrx.advise([(COSINE.replace(peak=peak), loss) for peak, loss in losses.items()])
    assert all(advice.low <= peak <= advice.high for peak in held) and "Diverged" not in advice.message


def test_a_run_of_another_shape_that_diverged_caps_nothing():
    constant = lrx.constant(peak=2.1e-3, total_steps=50_000)
    advice = lrx.advise([*sweep(best=2.5e-3, peaks=(1e-3, 2e-3, 4e-3, 8e-3)), (constant, math.nan)])
    assert advice.peak == 2.5e-3 and "Diverged: run 5" in advice.message


def rows_of(schedule, peak, until=400, change=lambda step, loss: loss):
    rows = []
    for step in range(10, until + 1, 10):
        loss = change(step, final_loss(peak) + 5 * (1 - step / 400) ** 2)
        rows.append({"step": step, "lr": peak * schedule(step - 1), "loss": loss})
    return rows


DROPS = lrx.torch.StepLR(base_lr=1, step_size=150)


@pytest.mark.parametrize("schedule", [DROPS, lrx.constant(peak=1)], ids=["drops", "constant"])
def test_runs_of_an_endless_schedule_have_finished_where_they_all_end(schedule):
    logs = [*(rows_of(schedule, peak) for peak in PEAKS), rows_of(schedule, 6e-4, until=200)]
    advice = lrx.advise(logs)
    assert advice.peak == 6e-4 and "400 steps" in advice.message and "Unfinished" in advice.message


@pytest.mark.parametrize(
    ("until", "change"),
    [
        (400, lambda step, loss: math.nan),
        (400, lambda step, loss: math.nan if step == 100 or step > 300 else loss),
        (400, lambda step, loss: 8.0),
        (200, lambda step, loss: 12.0 if step == 200 else loss),
    ],
    ids=["NaN from the start", "NaN after a gap", "stuck", "stopped as it broke"],
)
def test_a_log_shows_that_it_diverged_whatever_the_best_runs_spikes(until, change):
    sound = [rows_of(DROPS, peak, change=lambda step, loss: 30 if step == 50 else loss) for peak in PEAKS[:3]]
    advice = lrx.advise([*sound, rows_of(DROPS, 3e-3, until, change)])
    assert (advice.peak, advice.bracketed) == (1e-3, True) and "Diverged" in advice.message


def test_a_run_that_broke_before_its_first_validation_leaves_the_others_theirs(tmp_path):
    broken = write_state(tmp_path, 1e-2, nan_from=60)
    state = json.loads((broken / "trainer_state.json").read_text())
    state["log_history"] = [row for row in state["log_history"] if "loss" in row]
    (broken / "trainer_state.json").write_text(json.dumps(state))
    assert lrx.advise([*(write_state(tmp_path, peak) for peak in PEAKS), broken]).peak == 6e-4
    with pytest.raises(lrx.ScheduleError, match="has diverged"):
        lrx.LossModel.fit([broken])


def test_logs_of_epochs_take_their_length_beside_a_config(tmp_path, capsys):
    paths = []
    for peak in PEAKS:
        paths.append(str(tmp_path / f"{peak}.csv"))
        rows = (f"{epoch},{peak},{final_loss(peak) + 10 - epoch}\n" for epoch in range(1, 11))
        Path(paths[-1]).write_text("epoch,lr,loss\n" + "".join(rows))
    (config := tmp_path / "args.yaml").write_text("learning_rate: 1e-3\nlr_scheduler_type: constant\nmax_steps: 400\n")
    assert main(["advise", *paths, "--plan", str(config), "--set", "steps_per_epoch=40", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["peak"] == 6e-4


def test_each_shape_is_ranked_at_its_own_best_peak():
    better = [(schedule, loss - 0.1) for schedule, loss in sweep(WSD, best=3e-4)]
    message = lrx.advise([*sweep(), *better], COSINE).message
    assert "wsd linear held for 75%, 2.9 at 3e-4; warmup_cosine, 3 at 6e-4" in message


@pytest.mark.parametrize(
    ("runs", "what_would_do"),
    [
        (sweep(peaks=PEAKS[:2]), "needs 3 finished runs"),
        ([*sweep(peaks=PEAKS[:2]), *sweep(WSD, peaks=PEAKS[2:])], "differ in their shape"),
        ([(schedule, math.nan) for schedule, _ in sweep()], "try a peak of 1e-5"),
        ([lrx.Log("bare", [1, 2], [0.1, 0.1])] * 3, "has no loss: log one"),
        ([(COSINE, "low")], "its final loss"),
        ([], "1 to 200 logs"),
    ],
)
def test_runs_that_cannot_tell_say_what_would_do(runs, what_would_do):
    with pytest.raises(lrx.ScheduleError, match=what_would_do):
        lrx.advise(runs, COSINE)


@pytest.mark.parametrize("states_total", [True, False])
def test_logs_are_judged_by_validation_and_stopped_ones_are_named(states_total, tmp_path):
    folders = [write_state(tmp_path, peak, states_total=states_total) for peak in PEAKS]
    stopped = write_state(tmp_path, 6e-4, until=600, states_total=states_total)
    broken = write_state(tmp_path, 1e-2, until=80, nan_from=60, states_total=states_total)
    advice = lrx.advise([*folders, stopped, broken], COSINE)
    assert advice.peak == 6e-4 and "Of 4 finished" in advice.message
    reached = re.search(rf"Diverged: {re.escape(str(broken))} \(peak (\S+)\)", advice.message)
    assert float(reached[1]) == pytest.approx(1e-2, rel=0.03)  # it broke down in its warm-up
    assert f"Unfinished, and not ranked: {stopped}" in advice.message


def test_a_log_keeps_its_training_loss_unless_another_is_named(tmp_path):
    folder = write_state(tmp_path, 1e-3)
    log, chosen = lrx.read_log(folder), lrx.read_log(folder, loss="eval_loss")
    assert log.loss[-1] == 2.1 and log.measured.steps.tolist() == [500, 1_000, 1_500, 2_000]
    assert chosen.loss[-1] == log.measured.values[-1] == final_loss(1e-3)
    with pytest.raises(lrx.ScheduleError, match="eval_loss"):
        lrx.read_log(folder, loss="evil_loss")


def test_the_command_prints_the_same(tmp_path, capsys):
    folders = [str(write_state(tmp_path, peak)) for peak in PEAKS]
    lrx.Plan(lr=WSD).save(tmp_path / "plan.json")
    assert main(["advise", *folders, "--plan", str(tmp_path / "plan.json"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == vars(lrx.advise(folders, WSD))
    assert main(["advise", *folders, "--loss", "loss"]) == 0
    assert "not bracketed" in capsys.readouterr().out


def test_a_real_sweep_carries_over_to_another_shape_at_twice_the_length():
    with shared("sweeps/slimpajama-124m.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["shape"], row["total_steps"]) == ("1-sqrt", "25000")]
    short = lrx.wsd(peak=1, total_steps=25_000, warmup_steps=300, decay_steps=5_000, shape="1-sqrt")
    runs = [(short.replace(peak=float(row["peak"])), float(row["final_loss"])) for row in rows]
    # The best recorded cosine of 50,000 steps has a peak of 2e-3.
    advice = lrx.advise(runs, lrx.warmup_cosine(peak=1, total_steps=50_000, warmup_steps=300))
    assert advice.low < 2e-3 < advice.high and advice.peak == pytest.approx(2e-3, rel=0.25)


def range_log(change=lambda losses: None, seed=0, until=1.0):
    """The loss falls from 1e-4 to 1e-2, and explodes from 0.1 on."""
    rates = np.geomspace(1e-7, 10, 240)
    losses = np.interp(np.log10(rates), [-4, -2, -1, -0.5, 1], [2.3, 0.5, 0.5, 3, 304])
    losses += np.random.default_rng(seed).normal(0, 0.05, rates.size)
    change(losses)
    rows = rates <= until
    return lrx.Log("range.csv", np.arange(rows.sum()), rates[rows], losses[rows])


DISTURBANCES = {
    "a spike": lambda losses: losses.put([130, 131], 40),
    "a spike in the valley": lambda losses: losses.put([165, 166], 400),
    "a deep dip": lambda losses: losses.put([60], -400),
    "a dip": lambda losses: losses.put([20, 21], 0.01),
    "a noisy start": lambda losses: losses.put(range(12), [9, 0.2, 5, 0.1, 4, 0.3, 6, 1, 3, 0.4, 4, 2]),
    "an end in NaN": lambda losses: losses.put(range(198, 240), np.nan),
}


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_nothing_but_the_trend_decides_a_range_test(disturbance):
    clean, disturbed = lrx.advise(range_log()), lrx.advise([range_log(DISTURBANCES[disturbance])], COSINE)
    assert 3e-3 < clean.peak < 3e-2 and clean.high < 0.1 and clean.high > 10 * clean.low
    assert disturbed.peak == pytest.approx(clean.peak, rel=0.3) and disturbed.bracketed and clean.bracketed


def test_a_range_test_that_stops_early_or_learns_nothing_says_so():
    still_falling = lrx.advise(range_log(until=1e-3))
    assert not still_falling.bracketed and still_falling.peak > 1e-3
    with pytest.raises(lrx.ScheduleError, match="does not fall"):
        lrx.advise(range_log(until=5e-5))
    with pytest.raises(lrx.ScheduleError, match="give it alone"):
        lrx.advise([range_log(), *sweep()])


def test_noise_alone_seldom_passes_for_a_range_test():
    rates, passed = np.geomspace(1e-7, 10, 240), 0
    for seed in range(100):
        log = lrx.Log("noise", np.arange(240), rates, np.random.default_rng(seed).normal(2.3, 0.05, 240))
        with contextlib.suppress(lrx.ScheduleError):
            passed += bool(lrx.advise(log))
    assert passed <= 3

"""The explorer, driven through its widgets with no browser."""

import csv
import io
import json
import random

import ipywidgets as w
import numpy as np
import pytest
from paging import act, drag, drop, handles_of, said_by_screen, zoom
from support import ROOT, assert_same_curve, example, execute

import lrexplorer as lrx
from lrexplorer._explorer import exports, links
from lrexplorer._explorer.widgets.panels import PANELS

COSINE = lrx.warmup_cosine(peak=3e-4, total_steps=10_000, warmup_steps=1_000, final=3e-5)
WSD = lrx.wsd(peak=3e-4, total_steps=10_000, warmup_steps=500, decay_steps=2_000)


@pytest.fixture(autouse=True)
def errors_in_callbacks_fail(monkeypatch):
    """ipywidgets would only log them."""
    monkeypatch.setattr(w.CallbackDispatcher, "__call__", lambda self, *args: [each(*args) for each in self.callbacks])
    yield
    w.Widget.close_all()


def shown(widget):
    if "lrx-hidden" not in widget._dom_classes:
        yield widget
        children = getattr(widget, "children", ())
        for index, child in enumerate(children):
            if not isinstance(widget, w.Accordion) or index == widget.selected_index:
                yield from shown(child)


def find(ui, kind, label, nth=0):
    return [each for each in shown(ui) if isinstance(each, kind) and each.description.replace("\u200b", "") == label][
        nth
    ]


def type_in(ui, **texts):
    for label, text in texts.items():
        find(ui, w.Text, label).value = text


def click(ui, label, nth=0):
    find(ui, w.Button, label, nth).click()


def pick(ui, name, picker=0):
    [each for each in shown(ui) if "lrx-picker" in each._dom_classes][picker]._handle_custom_msg({"pick": name}, [])


def unfold(ui, start):
    ui._sections.selected_index = next(index for index, title in enumerate(PANELS) if title.startswith(start))


def said(ui):
    return " ".join([*(each.value for each in shown(ui) if isinstance(each, w.HTML)), said_by_screen(ui)])


def test_a_slider_moves_curve_text_and_code():
    ui = lrx.explore()
    find(ui, w.IntSlider, "peak").value += 2
    assert ui.schedule == COSINE.replace(peak=4e-4)
    assert find(ui, w.Text, "peak").value == "4e-4" and "BASE_LR = 4e-4" in ui.code
    line = ui.figure.data[0]
    assert_same_curve(line.y, ui.schedule(line.x), 0)
    find(ui, w.IntSlider, "final").value = 0
    assert ui.schedule.params["final"] == 0


@pytest.mark.parametrize(("text", "steps"), [("20_000", 20_000), ("20k", 20_000), ("2e4", 20_000), ("1B", 10**9)])
def test_typed_numbers(text, steps):
    ui = lrx.explore()
    type_in(ui, total_steps=text)
    assert ui.schedule.length == steps
    slider = find(ui, w.IntSlider, "warmup_steps")
    slider.value = slider.max
    assert ui.schedule.params["warmup_steps"] == steps


def test_an_invalid_value_keeps_the_curve_and_waits_for_room():
    ui = lrx.explore()
    type_in(ui, peak="<b>fast")
    type_in(ui, warmup_steps="20k")
    assert ui.schedule == COSINE and "must fit" in said(ui) and "&lt;b&gt;fast" in said(ui)
    type_in(ui, total_steps="50k")
    assert ui.schedule == COSINE.replace(warmup_steps=20_000, total_steps=50_000) and "must fit" not in said(ui)


@pytest.mark.parametrize("run", [None, lrx.Run(dataset_size=50_000, epochs=90, batch_size=128)], ids=["alone", "run"])
def test_every_policy_opens_healthy_and_can_be_edited(run):
    ui = lrx.explore(run=run)
    for policy in lrx.policies():
        pick(ui, policy)
        assert ui.schedule.policy == policy and "No findings" in said(ui), (policy, said(ui))
        labels = {each.description.replace("\u200b", "") for each in shown(ui) if hasattr(each, "description")}
        lists = {name for name, value in ui.schedule.params.items() if isinstance(value, tuple)}
        assert ui.schedule.params.keys() - lists <= labels
        assert handles_of(ui), policy
        assert ui.figure.layout.yaxis.title.text == ("weight decay" if "weight_decay" in policy else "learning rate")


def test_settings_survive_a_switch_and_widgets_do_not_pile_up():
    ui = lrx.explore()
    type_in(ui, peak="1e-3")
    before = len(w.widget._instances)
    for policy in [*lrx.policies(), "warmup_cosine"]:
        pick(ui, policy)
    assert ui.schedule == COSINE.replace(peak=1e-3)
    assert len(w.widget._instances) <= before + 2  # a style for each new type of control
    click(ui, "Reset")
    assert ui.schedule == COSINE


def test_lists_and_composite_items_are_editable():
    ui = lrx.explore(example("points"))
    type_in(ui, steps="0, 5k")
    type_in(ui, values="1e-3, 0")
    assert ui.schedule == lrx.points(steps=[0, 5_000], values=[1e-3, 0])
    pick(ui, "caffe2.composite")
    click(ui, "+")
    find(ui, w.Dropdown, "schedule", 1).value = "caffe2.exp"
    type_in(ui, gamma="0.999")
    click(ui, "×", 0)
    assert [item["schedule"].policy for item in ui.schedule.params["items"]] == ["caffe2.exp", "caffe2.step"]
    assert ui.schedule(1_000) == pytest.approx(0.1 * 0.999**1_000)


def test_commas_in_a_list_are_not_guessed():
    ui = lrx.explore(example("multi_step"))
    type_in(ui, milestones="4,000, 7,000")
    type_in(ui, milestones="4,000,7,000")
    assert ui.schedule.params["milestones"] == (4_000, 7_000) and "put a space" in said(ui)


def test_a_run_that_a_unit_brought_is_in_sight_and_can_be_dropped():
    ui = lrx.explore()
    type_in(ui, warmup_steps="3%")
    type_in(ui, **{"run length": ""})
    type_in(ui, total_steps="1B")
    assert ui.plan == lrx.Plan(lr=COSINE.replace(warmup_steps=300, total_steps=10**9))


def test_setting_the_schedule_keeps_the_rest_of_the_plan():
    plan = lrx.Plan(lrx.Run(10_000), lr=COSINE, notes=["mine"])
    ui = lrx.explore(plan)
    ui.schedule = WSD
    assert ui.plan == plan.replace(lr=WSD) and "DECAY_STEPS" in ui.code


def test_saved_plans_are_overlaid(tmp_path):
    for name, schedule in {"a": COSINE, "b": WSD}.items():
        lrx.Plan(lr=schedule).save(tmp_path / name)
    assert [trace.name for trace in lrx.explore(tmp_path / "a", tmp_path / "b").figure.data] == [
        "A: warmup_cosine",
        "B: wsd",
    ]


def test_a_spike_in_a_billion_steps_is_drawn_and_can_be_zoomed_to():
    spike = lrx.caffe2.piece_warmup(base_lr=1, m1=0.1, n1=123_456_789, m2=1, n2=123_456_790, m3=0.1)
    ui = lrx.explore(spike, run=lrx.Run(10**9))
    assert max(ui.figure.data[0].y) == 1 and len(ui.figure.data[0].x) < 3_000
    zoom(ui, 123_456_780, 123_456_800)
    type_in(ui, m2="0.5")
    assert list(ui.figure.data[0].x) == list(range(123_456_780, 123_456_801))


def test_units_keep_their_meaning_and_scaling_is_only_offered():
    ui = lrx.explore()
    type_in(ui, warmup_steps="5 epochs")
    assert "dataset_size" in said(ui)
    unfold(ui, "Run")
    type_in(ui, dataset_size="64k", batch_size="64", epochs="20")
    assert (ui.schedule.length, ui.schedule.params["warmup_steps"]) == (20_000, 5_000)
    type_in(ui, batch_size="256")
    assert ui.schedule == COSINE.replace(total_steps=5_000, warmup_steps=1_250)
    click(ui, "Square root, × 2")
    assert ui.schedule.params["peak"] == 6e-4 and "Scale the peak" not in said(ui)
    find(ui, w.Dropdown, "x-axis").value = "epochs"
    assert ui.figure.data[0].x[np.argmax(ui.figure.data[0].y)] == 5


def test_phases_can_be_added_reordered_and_removed():
    ui = lrx.explore()
    pick(ui, "sequence")
    click(ui, "Add a phase")
    click(ui, "Add a phase")
    assert list(ui.schedule([0, 1_000, 8_000, 10_000])) == [0, 3e-4, 3e-4, 0]
    find(ui, w.Dropdown, "phase 3").value = "warmup_cosine"
    click(ui, "↑", 2)
    click(ui, "×", 0)
    assert list(ui.schedule([0, 1_000, 2_000])) == pytest.approx([3e-4, 1.65e-4, 3e-5])


@pytest.mark.parametrize("how", ["Cool down", "Extend", "Re-warm"])
def test_a_continued_run_keeps_its_past(how):
    ui = lrx.explore(COSINE.replace(total_steps="100%"), run=lrx.Run(10_000))
    unfold(ui, "Phases")
    click(ui, how)
    assert_same_curve(ui.schedule(np.arange(8_001)), COSINE(np.arange(8_001)), 1e-12)
    assert ui.plan.run.total_steps == 12_000 and lrx.check(ui.plan) == []
    assert 10_000 not in [handle["x"] for handle in handles_of(ui)]


def test_handles_land_on_round_numbers_and_a_drag_is_one_undo():
    ui = lrx.explore(WSD)
    drag(ui, "warmup_steps", 1_500, 1e-4)
    drag(ui, "warmup_steps", 2_011.3, 2.013e-4)
    drag(ui, "decay_steps", 5_990, gesture=2)
    assert ui.schedule == WSD.replace(warmup_steps=2_000, peak=2e-4, decay_steps=4_000)
    click(ui, "Undo")
    click(ui, "Undo")
    assert ui.schedule == WSD
    click(ui, "Redo")
    assert ui.schedule == WSD.replace(warmup_steps=2_000, peak=2e-4)


@pytest.mark.parametrize(
    ("schedule", "name", "to", "expected"),
    [
        (COSINE.replace(warmup_steps=0), "warmup_steps", 500, 500),
        (COSINE.replace(warmup_steps="10%"), "warmup_steps", 2_500, "25%"),
        (example("cosine_restarts"), "period", 2_500, 2_000),
        (example("multi_step"), "milestones[1]", 9_000, (5_000, 9_000)),
        (example("yolo.cosine"), "warmup_epoch", 1_990, 10),
    ],
)
def test_handles_move_what_they_name(schedule, name, to, expected):
    ui = lrx.explore(schedule, run=lrx.Run(10_000))
    drag(ui, name, to)
    assert ui.plan.curves["lr"].params[name.partition("[")[0]] == expected


def test_comparison():
    ui = lrx.explore(COSINE, WSD)
    steps = np.arange(10_000)
    gaps = WSD(steps) - COSINE(steps)
    assert f"at step {np.abs(gaps).argmax():,}" in said(ui)
    act(ui, "select", 1)
    unfold(ui, "Compare")
    click(ui, "Match area")
    assert ui.schedule.policy == "wsd" and ui.schedule(steps).sum() == pytest.approx(COSINE(steps).sum(), rel=1e-3)
    find(ui, w.Dropdown, "sweep").label = "decay_steps"
    assert "decay_steps = 4_000" in [trace.name for trace in ui.figure.data]
    for _ in range(8):
        click(ui, "Pin")
    assert "up to 8" in said(ui)


def test_the_loss_panel_states_its_limits_and_calls_a_tie():
    ui = lrx.explore(COSINE, COSINE.replace(final=2e-5))
    unfold(ui, "Loss")
    find(ui, w.Dropdown, "forecast").index = 3
    assert all(words in said(ui) for words in ["400M", "divergence", "a tie (within", "outside the fitted range"])
    predicted = ui.figure.data[2]
    assert predicted.y[-1] == pytest.approx(lrx.LossModel.published("400M").predict(COSINE, 9_999), abs=1e-3)


def test_an_absurd_forecast_is_not_shown():
    ui = lrx.explore(lrx.cosine_restarts(peak=3e-4, period=7, warmup_steps=500))
    unfold(ui, "Loss")
    find(ui, w.Dropdown, "forecast").index = 3
    assert "no positive loss" in said(ui) and "final loss" not in said(ui)


def log_of(schedule, model=None):
    steps = np.arange(100, schedule.length, 100)
    losses = model.predict(schedule, steps) if model else steps * 0 + 1
    return "step,lr,loss\n" + "".join(f"{s},{r},{x}\n" for s, r, x in zip(steps, schedule(steps), losses, strict=True))


def test_a_dropped_log_gets_a_verdict_and_becomes_the_plan():
    blank, ui = lrx.explore(), lrx.explore(COSINE.replace(peak=1e-3))
    drop(blank, log=log_of(WSD))
    assert blank.schedule == WSD
    drop(ui, **{"run.csv": log_of(WSD)})
    assert "run.csv:" in said(ui) and "The log matches" not in said(ui)
    click(ui, "Make it the plan")
    assert ui.schedule == WSD and "The log matches" in said(ui)


def test_a_loss_model_is_fitted_to_dropped_logs():
    ui, truth = lrx.explore(), lrx.LossModel.published("100M")
    drop(ui, a=log_of(WSD, truth), b=log_of(COSINE, truth))
    unfold(ui, "Loss")
    click(ui, "Fit to the open logs")
    assert "Fitted to 2 logged runs" in said(ui)
    assert ui.figure.data[-1].y[-1] == pytest.approx(truth.predict(WSD, 9_999), abs=0.02)


def test_what_a_config_lacks_is_asked_for():
    ui = lrx.explore()
    drop(
        ui,
        config="learning_rate: 1e-4\nlr_scheduler_type: cosine\nnum_train_epochs: 2\nper_device_train_batch_size: 10",
    )
    assert ui.schedule == COSINE
    type_in(ui, dataset_size="10k", devices="2")
    assert ui.schedule.policy == "transformers.cosine" and ui.plan.run.total_steps == 1_000


def test_a_run_fills_the_gaps_of_a_config(tmp_path):
    path = tmp_path / "args.yaml"
    path.write_text(
        "learning_rate: 1e-4\nlr_scheduler_type: cosine\nnum_train_epochs: 2\nper_device_train_batch_size: 10"
    )
    assert lrx.explore(path, run=lrx.Run(dataset_size=10_000, devices=2)).plan.run.total_steps == 1_000


@pytest.mark.parametrize("name", lrx.recipes())
def test_a_recipe_opens_and_fits_ones_own_run(name):
    ui = lrx.explore(run=lrx.Run(5_000))
    pick(ui, name, picker=1)
    assert ui.plan == lrx.recipe(name)
    click(ui, "Rescale")
    assert ui.plan.run.total_steps == 5_000


def busy_view():
    name = '<img onerror="x">"""'
    plan = lrx.Plan(
        lrx.Run(20_000), lr=WSD.replace(warmup_steps="3%"), groups={"=cmd()": 0.5}, notes=[name], **{name: 0.9}
    )
    settings = {"log_y": True, "axis": "%", "zoom": [10.0, 50.0], "target": "optax", "active": 1, "names": ["", name]}
    ui = lrx.explore(COSINE, plan, view=settings)
    unfold(ui, "Loss")
    find(ui, w.Dropdown, "forecast").index = 1
    return ui


def test_a_view_comes_back_from_a_file_a_link_and_a_call(tmp_path, monkeypatch):
    ui = busy_view()
    view = ui._session.view
    ui.save(tmp_path / "plan.json")
    assert lrx.load(tmp_path / "plan.json") == ui.plan
    call = exports.python_call(view).replace("lrx.explore(", "ui = lrx.explore(")
    copies = [lrx.explore(tmp_path / "plan.json"), lrx.explore(ui.link), execute(call)["ui"]]
    monkeypatch.setenv("BINDER_LAUNCH_HOST", "https://binder.example/")
    monkeypatch.setenv("BINDER_REQUEST", "v2/gh/owner/lrexplorer/HEAD")
    assert ui.link.startswith("https://binder.example/v2/gh/owner/lrexplorer/HEAD?urlpath=lab%2Ftree%2Fnotebooks")
    for copy in [*copies, lrx.explore(ui.link)]:
        assert copy._session.view == view


def test_names_stay_text():
    ui = busy_view()
    assert "<img" not in said(ui) + said_by_screen(ui, "code") + ui.figure.to_json().replace("\\u003c", "<")
    header, *rows = csv.reader(io.StringIO(exports.values_csv(ui._session.view)))
    assert "'=cmd()" in header and [float(row[1]) for row in rows] == list(ui.schedule(np.arange(20_000)))


def test_version_1_opens_whole():
    folder = ROOT / "tests/saved"
    for source in (folder / "version-1.json", (folder / "version-1.link").read_text()):
        ui = lrx.explore(source)
        assert ui._session.view.to_saved() == json.loads((folder / "version-1.json").read_text("utf-8")) | {
            "version": 2
        }
        assert list(ui.schedule([600, 19_999])) == [3e-4, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": "lrexplorer", "version": 99}', "newer"),
        ('{"format": "lrexplorer", "version": 1, "plan": {"cur', "line 1"),
        ('{"format": "lrexplorer", "version": 1, "plan": {"curves": {"lr": 1}}, "view": {"zoom": 3}}', "zoom"),
        ('{"format": "lrexplorer", "version": 1, "plan": ' + "[" * 50_000 + "]" * 50_000 + "}", "nested"),
        ("?lrx=" + links.pack({"a": 1})[:-3], "damaged"),
        ("?lrx=" + links.pack({"a": " " * 10**7}), "limit"),
    ],
    ids=range(6),
)
def test_a_bad_file_leaves_the_screen_as_it_was(text, cause):
    ui = lrx.explore(WSD)
    drop(ui, **{"plan.json": text})
    assert cause in said(ui) and ui.schedule == WSD


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "plan.json"
    lrx.Plan(lr=WSD).save(path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(lrx.ScheduleError, match="No space"):
        lrx.Plan(lr=COSINE).save(path)
    assert lrx.load(path).schedule == WSD and list(tmp_path.iterdir()) == [path]


def test_every_control_has_a_label_and_a_tooltip():
    ui = lrx.explore(example("caffe2.composite"), WSD)
    for title in PANELS:
        unfold(ui, title)
        for each in shown(ui):
            if isinstance(each, w.Button | w.Text | w.Textarea | w.Dropdown | w.Checkbox | w.IntSlider):
                assert each.description and each.tooltip, each


TYPED = "0|1|2|-1|0.5|1e300|1e-300|1e15|3%|100%|2 epochs|1B tokens||x|rest|previous|64|1, 2"


@pytest.mark.parametrize("seed", range(25))
def test_no_sequence_of_actions_gives_a_traceback_or_loses_the_view(seed):
    rng, ui = random.Random(seed), lrx.explore()
    for _ in range(150):
        widget = rng.choice(list(shown(ui)))
        if rng.random() < 0.1:
            unfold(ui, rng.choice(list(PANELS)))
        elif rng.random() < 0.04:
            pick(ui, *rng.choice([(rng.choice([*lrx.policies(), "sequence"]), 0), (rng.choice(lrx.recipes()), 1)]))
        elif rng.random() < 0.05 and (handles := handles_of(ui)):
            drag(ui, rng.choice(handles)["name"], rng.uniform(-1e3, 2e4), rng.uniform(-0.1, 1), rng.random())
        elif isinstance(widget, w.Button) and "csv" not in widget.description:
            widget.click()
        elif isinstance(widget, w.Text):
            widget.value = rng.choice(TYPED.split("|"))
        elif isinstance(widget, w.IntSlider):
            widget.value = rng.randint(0, widget.max)
        elif isinstance(widget, w.Checkbox):
            widget.value = not widget.value
        elif isinstance(widget, w.Dropdown | w.ToggleButtons) and widget.options:
            widget.index = rng.randrange(len(widget.options))
    assert lrx.explore(ui.link).plan == ui.plan

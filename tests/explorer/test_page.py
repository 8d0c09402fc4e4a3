"""The kernel's end of the page: handles, slider stops, zoom, curves sent ahead, links and kept edits."""

import base64
import html
import itertools
import re

import ipywidgets as w
import numpy as np
import pytest

import lrexplorer as lrx
from lrexplorer._advice.model import model_to_dict
from lrexplorer._explorer import links

from support.exploring import find, said
from support.paging import drag, drop, handles_of, hello, tell, zoom

LONG = lrx.warmup_cosine(peak=3e-4, total_steps=600_000, warmup_steps=2_000, final=3e-5)
WSD = lrx.wsd(peak=9e-4, total_steps=10_000, warmup_steps=500, decay_steps=2_000)


@pytest.fixture(autouse=True)
def no_configured_address(monkeypatch):
    for name in ("LREXPLORER_SITE", "BINDER_LAUNCH_HOST"):
        monkeypatch.delenv(name, raising=False)


def packed(ui):
    return links.packed_in(ui.link)


def plans(ui):
    return [entry.plan.schedule for entry in ui._session.view.entries]


def ticks(axis):
    low, high = axis.range
    return np.arange(np.ceil(low / axis.dtick), np.floor(high / axis.dtick) + 1) * axis.dtick


def test_an_axis_that_returns_gets_its_old_value_back():
    odd = LONG.replace(peak=1.234567e-4, warmup_steps=2_001)
    ui = lrx.explore(odd)
    drag(ui, "peak", x=90_000, y=2e-4)
    assert ui.schedule == odd.replace(peak=2e-4, warmup_steps=90_000)
    drag(ui, "peak", y=1e-4)
    assert ui.schedule == odd.replace(peak=1e-4)
    drag(ui, "peak")
    assert ui.schedule == odd
    ui.schedule = LONG
    drag(ui, "peak", y=1e-4)
    assert ui.schedule == LONG.replace(peak=1e-4)


def test_a_released_move_is_made_once():
    ui = lrx.explore(LONG)
    slider = find(ui, w.IntSlider, "peak")
    move = {"slider": slider.model_id, "position": slider.value + 2}
    tell(ui, "grab", slider=slider.model_id)
    slider.set_state({"value": move["position"]})
    ui.schedule = LONG
    tell(ui, "release", **move)
    assert ui.schedule == LONG
    tell(ui, "grab", slider=slider.model_id)
    tell(ui, "release", **move)  # This time, ipywidgets has held the move back.
    assert ui.schedule == LONG.replace(peak=4e-4)


def test_a_handle_lands_as_finely_as_the_axis_is_zoomed():
    ui = lrx.explore(LONG)
    drag(ui, "peak", y=3.00412e-4, grain=1e-8)
    assert ui.schedule.params["peak"] == 3.0041e-4


def test_the_last_handle_moves_the_end_of_the_run():
    ui = lrx.explore(LONG)
    drag(ui, "total_steps", x=400_010)
    assert ui.plan.run.total_steps == ui.schedule.length == 400_000


def test_a_long_runs_slider_reaches_short_warm_ups_and_every_round_share():
    ui = lrx.explore(LONG)
    slider, reached = find(ui, w.IntSlider, "warmup_steps"), set()
    for position in range(slider.max + 1):
        slider.value = position
        reached.add(ui.schedule.params["warmup_steps"])
    assert reached >= {0, 100, 500, 2_000, 5_000, 60_000, 600_000} and len(reached) < 130


@pytest.mark.parametrize(
    ("asked", "shown"),
    [
        ((1_000, 5_000), (1_000, 5_000)),
        ((-3_000, 1_000), (0, 4_000)),
        ((10**7, 10**7 + 50), (599_950, 600_000)),
        ((70.4, 70.6), (69.5, 71.5)),
        ((-(10**6), 10**6), (-7_200, 636_000)),
    ],
)
def test_the_window_stays_within_the_run_and_above_one_step(asked, shown):
    ui = lrx.explore(LONG)
    zoom(ui, *asked)
    assert ui.figure.layout.xaxis.range == pytest.approx(shown)


def test_a_window_follows_a_run_that_shrinks_under_it():
    ui = lrx.explore(LONG)
    zoom(ui, 500_000, 501_000)
    find(ui, w.Text, "total_steps").value = "10k"
    assert ui.figure.layout.xaxis.range[1] <= 10_600


@pytest.mark.parametrize("width", [2, 30, 5_000, 100_000])
def test_ticks_keep_apart_and_differ_however_far_one_zooms(width):
    ui = lrx.explore(LONG.replace(total_steps=10**9))
    zoom(ui, 123_456_789, 123_456_789 + width)
    x, y = ticks(ui.figure.layout.xaxis), ticks(ui.figure.layout.yaxis)
    assert 1 <= len(x) <= 5 and (x == x.round()).all()  # labels of eleven characters, on 420 pixels
    assert 2 <= len(y) == len({f"{tick:.4e}" for tick in y}) <= 8


def test_a_pinned_curve_and_its_gap_stop_where_its_run_does():
    ui = lrx.explore(LONG, WSD, view={"difference": True})
    _, pinned, gap = ui.figure.data
    assert pinned.x[-1] == gap.x[-1] == 10_000
    zoom(ui, 500_000, 501_000)
    assert max(ui.figure.data[1].x) == 10_000


def test_a_groups_handles_lie_on_the_group_even_if_a_curve_has_its_name():
    plan = lrx.Plan(lr=LONG, ema=0.5, groups={"ema": LONG.replace(peak=1e-4)})
    ui = lrx.explore(plan, view={"editing": ["groups", "ema"]})
    assert (handles_of(ui)[0]["y"], handles_of(ui)[0]["axis"]) == (1e-4, "yaxis")


def test_a_spike_in_a_long_log_is_drawn():
    ui, rates = lrx.explore(WSD), WSD(np.arange(10_000))
    rates[4_321] = 5e-3
    drop(ui, log="step,lr\n" + "".join(f"{step},{rate}\n" for step, rate in enumerate(rates)))
    assert max(ui.figure.data[1].y) == 5e-3 and len(ui.figure.data[1].y) < 500


def test_a_sweep_has_a_colour_and_a_legend_entry_for_each_value():
    ui = lrx.explore(WSD, view={"sweep": ["curves", "lr", "params", "peak"]})
    lines = [trace for trace in ui.figure.data if trace.showlegend]
    assert len(lines) == len({trace.line.color for trace in lines}) == 7


def test_each_value_of_a_sweep_has_its_loss_drawn_in_its_colour():
    model = lrx.LossModel.published("400M")
    ui = lrx.explore(WSD, view={"sweep": ["curves", "lr", "params", "decay_steps"], "loss": model_to_dict(model)})
    traces = {trace.name: trace for trace in ui.figure.data}
    assert traces["loss at 4_000"].line.color == traces["4_000"].line.color
    assert traces["loss at 4_000"].y[-1] == pytest.approx(
        model.predict(WSD.replace(decay_steps=4_000), 9_999), abs=1e-3
    )


def test_a_preview_sent_ahead_is_the_one_that_the_move_brings():
    ui = lrx.explore(WSD)
    slider = find(ui, w.IntSlider, "decay_steps")

    def ahead(*positions):
        return tell(ui, "stops", slider=slider.model_id, positions=list(positions))["previews"]

    (preview,), (refused,) = ahead(40), ahead(slider.max)
    assert ui.schedule == WSD and refused is None
    slider.value = 40
    picture = preview["picture"]
    assert ui._screen.contents["picture"] == picture
    assert html.unescape(re.sub("<[^>]*>", "", preview["code"])) == lrx.to_code(ui.plan, form="function").rstrip()
    steps, rates = (np.frombuffer(base64.b64decode(picture["data"][0][axis]["bdata"])) for axis in "xy")
    assert ui.schedule != WSD and list(rates) == list(ui.schedule(steps))
    assert ui._screen.contents["slide"] == {"slider": slider.model_id, "position": 40}
    find(ui, w.Text, "peak").value = "1e-3"
    assert ui._screen.contents["slide"] is None  # on which the page drops what it has
    find(ui, w.Text, "warmup_steps").value = "9_990"  # it waits for a shorter decay
    assert ahead(0) == []


def test_a_sliders_move_looks_for_handles_only_once_the_page_asks(monkeypatch):
    ui = lrx.explore(WSD)
    slider = find(ui, w.IntSlider, "decay_steps")
    with monkeypatch.context() as patch:
        patch.setattr("lrexplorer._explorer.frame.handles", lambda *_: pytest.fail("A move looked for handles."))
        tell(ui, "stops", slider=slider.model_id, positions=[41])
        slider.value = 40
    assert ui._screen.contents["picture"]["handles"] is None
    found = tell(ui, "findhandles")["handles"]
    assert 10_000 - ui.schedule.params["decay_steps"] in [handle["x"] for handle in found]
    assert found == lrx.explore(ui.plan)._screen.contents["picture"]["handles"]


def test_work_ahead_stops_when_its_turn_is_over(monkeypatch):
    monkeypatch.setattr("lrexplorer._explorer.gestures._TURN", 0)
    ui = lrx.explore(WSD)
    answer = tell(ui, "stops", slider=find(ui, w.IntSlider, "peak").model_id, positions=list(range(50)))
    assert len(answer["previews"]) == 1


@pytest.mark.parametrize(("cell", "beside"), [((), []), ((WSD,), [WSD]), ((LONG,), [])], ids=["empty", "other", "same"])
def test_a_link_opens_its_own_plan_with_the_cells_beside_it(cell, beside):
    ui = lrx.explore(*cell)
    hello(ui, link=packed(lrx.explore(LONG, view={"log_y": True})))
    assert ui.schedule == LONG and plans(ui) == [LONG, *beside] and ui.figure.layout.yaxis.type == "log"


def test_a_full_link_still_opens_and_a_damaged_one_says_so():
    many = [WSD.replace(warmup_steps=steps) for steps in range(9)]
    ui, other = lrx.explore(LONG), lrx.explore(LONG)
    hello(ui, link=packed(lrx.explore(*many)))
    assert plans(ui) == many
    hello(other, link=packed(ui)[:-9])
    assert other.schedule == LONG
    assert "damaged" in said(other)


def test_a_visitor_gets_an_explorer_of_their_own():
    ui, link = lrx.explore(WSD), packed(lrx.explore(LONG))
    hello(ui)
    guest = hello(ui, tab="theirs", link=link)["guest"]
    assert ui.schedule == WSD and guest == hello(ui, tab="theirs", visitor=True)["guest"]
    assert not hello(ui, tab="my second")["guest"] and not hello(ui)["guest"]
    for number in range(8):
        hello(ui, tab=str(number), link=link)
    assert guest not in w.widget._instances
    ui.close()
    assert sum(isinstance(each, lrx.Explorer) for each in w.widget._instances.values()) == 1


def test_kept_edits_come_back_only_to_the_unchanged_cell():
    before = lrx.explore(WSD)
    assert not before._screen.contents["saved"]
    drag(before, "peak", y=5e-4)
    key, kept = before._screen.contents["key"], before._screen.contents["saved"]
    after = lrx.explore(WSD)
    assert after._screen.contents["key"] == key != lrx.explore(LONG)._screen.contents["key"]
    assert hello(after, kept=kept)["restored"] and after.schedule == WSD.replace(peak=5e-4)
    assert handles_of(after) == handles_of(before)
    tell(after, "afresh")
    assert after.schedule == WSD and not after._screen.contents["saved"]


def test_of_a_tabs_edits_and_the_kernels_the_later_win(monkeypatch):
    monkeypatch.setattr("time.time", itertools.count(1).__next__)
    earlier, kept_by_tab, later = (lrx.explore(WSD) for _ in range(3))
    for ui, peak in [(earlier, 1e-4), (kept_by_tab, 2e-4), (later, 3e-4)]:
        ui.schedule = WSD.replace(peak=peak)
    kept = kept_by_tab._screen.contents["saved"]
    assert hello(earlier, kept=kept)["restored"] and earlier.schedule == WSD.replace(peak=2e-4)
    assert not hello(later, kept=kept)["restored"] and later.schedule == WSD.replace(peak=3e-4)


@pytest.mark.parametrize("kept", ["{", "[]", '{"saved": {"format": "lrexplorer", "version": 99}, "edited_at": 1}'])
def test_what_another_release_has_kept_does_no_harm(kept):
    ui = lrx.explore(WSD)
    assert not hello(ui, kept=kept)["restored"] and ui.schedule == WSD


@pytest.mark.parametrize(
    ("page", "address", "caveat"),
    [
        ("https://hub.example/user/me/lab/tree/a.ipynb", "https://hub.example/user/me/lab/tree/a.ipynb", ""),
        ("http://localhost:8888/lab", "http://localhost:8888/lab", "only on this machine"),
        ("http://[::1]:8866/", "http://[::1]:8866/", "only on this machine"),
        ("vscode-webview://1a2b3c/index.html", "", "no address"),
        ("", "", "no address"),
    ],
)
def test_a_link_carries_only_a_useful_address(page, address, caveat, monkeypatch):
    saved = lrx.explore(WSD)._session.view.to_saved()
    link = links.link(saved, page)
    assert link.address.partition("?")[0] == address and caveat in link.caveat and bool(caveat) == bool(link.caveat)
    assert lrx.explore(link.address).schedule == WSD
    monkeypatch.setenv("LREXPLORER_SITE", "https://owner.example/lrexplorer/")
    assert links.link(saved, page) == (f"https://owner.example/lrexplorer/?lrx={links.pack(saved)}", "")


def test_a_site_that_is_no_address_is_refused(monkeypatch):
    monkeypatch.setenv("LREXPLORER_SITE", "owner.example")
    with pytest.raises(lrx.ScheduleError, match=r"LREXPLORER_SITE = 'owner\.example'"):
        _ = lrx.explore().link


def test_a_link_that_is_no_archive_is_called_damaged_and_not_too_large():
    with pytest.raises(lrx.ScheduleError, match="damaged"):
        lrx.explore("?lrx=broken")

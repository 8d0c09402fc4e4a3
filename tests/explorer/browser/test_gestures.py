"""What you see is what you get: real mouse and keyboard, with the kernel near and 150 ms away."""

import json
import re

import pytest

import lrexplorer as lrx

from support.browsing import Tab, chromium, expect, serving

pytestmark = pytest.mark.browser

LONG = lrx.warmup_cosine(peak=3e-4, total_steps=600_000, warmup_steps=2_000, final=3e-5)
LINE = ".scatterlayer .js-line"


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    lrx.Plan(lr=LONG).save(folder / "long.json")
    with serving(folder, "lrexplorer", "long.json") as server, chromium() as browser:
        tab = Tab(browser, server.url(), height=1_000).ready()
        tab.unfold("Save")
        yield tab


@pytest.fixture(params=[0, 150], ids=["near", "far"])
def tab(opened, request):
    opened.page.evaluate(f"Object.assign(line, {{ delay: {request.param}, cut: false }})")
    opened.click("Start afresh")
    assert opened.copied("Copy") == lrx.to_code(LONG, form="function")
    yield opened
    assert [error for error in opened.errors if "blob:" in error] == opened.foreign == []


def plan_of(tab):
    """The parameters, once every edit has arrived."""
    return lrx.explore(tab.copied("Copy a link")).schedule.params


def write(tab, label, text):
    """Without Enter."""
    tab.entry(label).click()
    tab.page.keyboard.press("Control+a")
    tab.page.keyboard.type(text)


def sweep(tab, start, end):
    """Drags across the plot, between two shares of its width."""
    plot, mouse = tab.part(".nsewdrag").first.bounding_box(), tab.page.mouse
    mouse.move(plot["x"] + start * plot["width"], plot["y"] + 12)
    mouse.down()
    mouse.move(plot["x"] + end * plot["width"], plot["y"] + 12, steps=4)
    mouse.up()


def window(tab):
    tab.copied("Copy")
    tab.page.wait_for_function("!document.querySelector('.dragcover')")
    tab.curve()
    return tab.part(".js-plotly-plot").evaluate("plot => plot._fullLayout.xaxis.range")


def test_copies_and_downloads_wait_for_every_edit(tab, tmp_path):
    write(tab, "peak", "1.234567e-4")
    assert "peak=1.234567e-4" in tab.copied("Copy")
    write(tab, "peak", "5e-4")
    assert plan_of(tab)["peak"] == 5e-4
    # ipywidgets sends the first of these moves, and holds back the rest until that is answered.
    with tab.page.expect_download() as download, tab.cut_off():
        for _ in range(3):
            tab.knob("peak").press("ArrowRight")
        tab.click("Save plan")
    assert lrx.load(download.value.path()).schedule == LONG.replace(peak=8e-4)
    write(tab, "peak", "-1")
    assert "peak=8e-4" in tab.copied("Copy")
    expect(tab.part(".lrx-toast")).to_contain_text("The marked value is not in it")


def test_a_click_does_not_overtake_a_slider(tab):
    with tab.cut_off():
        for _ in range(2):
            tab.knob("peak").press("ArrowRight")
        tab.click("Pin")
    with tab.page.expect_download() as download:
        tab.click("Save plan")
    (pinned,) = json.loads(download.value.path().read_text())["view"]["pinned"]
    assert pinned["curves"]["lr"]["params"]["peak"] == 4e-4


@pytest.mark.parametrize("text", ["9e-4", "3e-4"], ids=["a new value", "the value before the moves"])
def test_typed_text_does_not_overtake_a_slider(tab, text):
    with tab.cut_off():
        for _ in range(2):
            tab.knob("peak").press("ArrowRight")
        write(tab, "peak", text)
        tab.page.keyboard.press("Enter")
    assert plan_of(tab)["peak"] == float(text)
    expect(tab.entry("peak")).to_have_value(text)


def test_a_late_answer_leaves_the_text_that_is_being_typed(tab):
    with tab.cut_off():
        tab.knob("peak").press("ArrowRight")
        tab.type("final", "1e-5")
        write(tab, "peak", "9e")
    expect(tab.code).to_contain_text("final=1e-5")
    tab.page.keyboard.type("-4\n")
    assert plan_of(tab)["peak"] == 9e-4


def test_a_later_move_beats_typed_text_and_a_later_text_beats_a_handle(tab):
    with tab.cut_off():
        tab.knob("final").press("ArrowRight")
        tab.type("peak", "5e-3")
        for _ in range(2):
            tab.knob("peak").press("ArrowRight")
    assert plan_of(tab)["peak"] == 4e-4
    with tab.cut_off():
        with tab.dragging(tab.handle("peak"), 0, 60):
            pass
        tab.type("peak", "7e-4")
    assert plan_of(tab)["peak"] == 7e-4


def test_edits_stay_with_their_curve_when_another_is_chosen(tab):
    tab.unfold("More curves")
    tab.click("Add")
    editing = tab.root.get_by_role("combobox", name="editing")
    expect(tab.entry("start")).to_be_visible()
    editing.select_option(index=0)
    expect(tab.entry("peak")).to_be_visible()
    with tab.cut_off():
        tab.type("final", "1e-5")
        for _ in range(2):
            tab.knob("peak").press("ArrowRight")
        editing.select_option(index=1)
        tab.type("peak", "9e-4")
    expect(tab.part(".lrx-problem")).to_contain_text("'9e-4' is not applied")
    tab.unfold("Save")
    plan = lrx.explore(tab.copied("Copy a link")).plan
    assert plan.schedule == LONG.replace(peak=4e-4, final=1e-5) and plan["weight_decay"].params["start"] == 0.04


def test_a_button_gets_all_the_text_of_its_box(tab):
    tab.unfold("Phases")
    expect(tab.entry("continue from")).to_be_visible()
    with tab.cut_off():
        write(tab, "continue from", "70000")
        tab.click("Cool down")
    tab.unfold("Save")
    assert plan_of(tab)["step"] == 70_000


def test_a_late_answer_leaves_a_formula_that_is_being_typed(tab):
    tab.pick("formula")
    box = tab.part(".lrx-formula textarea")
    text = "def get_lr(step, top=0.1):\n    share = 1 / (1 + step)\n    return top * share\n"
    box.fill(text)
    with tab.cut_off():
        tab.click("Draw it")
        box.press("Control+End")
        tab.page.keyboard.type("# More.")
    expect(tab.entry("top")).to_be_visible()
    expect(box).to_have_class(re.compile("lrx-unapplied"))
    assert box.input_value() == f"{text}# More."


def test_a_box_shows_the_curves_value_or_is_marked(tab):
    marked = re.compile("lrx-unapplied")
    write(tab, "peak", "5e-4")
    expect(tab.entry("peak")).to_have_class(marked)
    tab.part(".nsewdrag").first.click(force=True)
    expect(tab.code).to_contain_text("peak=5e-4")
    expect(tab.entry("peak")).not_to_have_class(marked)
    write(tab, "peak", "7e-4")
    tab.page.keyboard.press("Enter")
    expect(tab.code).to_contain_text("peak=7e-4")
    tab.page.keyboard.press("Control+z")
    expect(tab.code).to_contain_text("peak=5e-4")
    expect(tab.entry("peak")).to_have_value("5e-4")


def test_an_axis_that_ends_where_it_began_keeps_its_value(tab):
    with tab.dragging(tab.handle("peak"), -10, 60):
        pass
    dragged = plan_of(tab)
    assert dragged["warmup_steps"] == 2_000 and dragged["peak"] < 2.5e-4
    box = tab.handle("peak").bounding_box()
    with tab.dragging(tab.handle("peak"), 90, 40):
        expect(tab.entry("warmup_steps")).not_to_have_value("2_000")
        tab.page.mouse.move(box["x"] + 8, box["y"] + 6, steps=3)
    assert plan_of(tab) == dragged
    tab.handle("peak").press("ArrowRight")
    expect(tab.entry("warmup_steps")).not_to_have_value("2_000")
    tab.page.keyboard.press("ArrowLeft")
    assert plan_of(tab) == dragged


def test_zoom_and_pan_stay_within_the_run_and_a_handle_then_moves_finely(tab):
    sweep(tab, 0.002, 0.1)
    assert window(tab)[0] == 0
    tab.type("warmup_steps", "0")
    window(tab)
    tab.handle("peak").press("ArrowUp")
    assert 3e-4 < plan_of(tab)["peak"] < 3.01e-4
    before = window(tab)
    tab.part(".nsewdrag").first.hover(force=True)
    tab.part(".modebar-btn[data-title=Pan]").click()
    sweep(tab, 0.2, 0.8)
    assert window(tab) == pytest.approx(before)
    tab.part(".nsewdrag").first.hover(force=True)
    tab.part(".modebar-btn[data-title=Zoom]").click()


def test_a_move_is_drawn_without_the_kernel_from_a_curve_sent_ahead(tab):
    def line():
        """The height at which the line ends, in pixels."""
        return float(tab.part(LINE).first.get_attribute("d").rpartition(",")[2])

    def is_drawn_ahead():
        """Whether a move changes the line while the kernel is cut off. If so, that line and its code stay."""
        tab.curve()
        before = line()
        with tab.cut_off():
            tab.knob("final").press("ArrowRight")
            at_once, code_at_once = line(), tab.code.inner_text()
        tab.copied("Copy as Python")
        tab.curve()
        assert at_once == before or at_once == pytest.approx(line(), abs=0.1)
        assert at_once == before or code_at_once == tab.code.inner_text()
        return at_once != before

    def arrives():
        for _ in range(8):
            tab.knob("final").focus()
            tab.page.wait_for_timeout(500)
            if is_drawn_ahead():
                return True
        return False

    assert arrives()
    with tab.cut_off():
        tab.type("peak", "2e-4")
        assert not is_drawn_ahead()
    assert arrives()


def test_the_handles_return_to_the_curve_after_a_sliders_move(tab):
    before = tab.handle("peak").bounding_box()["x"]
    for _ in range(5):
        tab.knob("warmup_steps").press("ArrowRight")
    tab.copied("Copy as Python")
    expect(tab.handle("peak")).to_be_visible()
    assert tab.handle("peak").bounding_box()["x"] > before


def test_the_values_at_the_pointer_cover_no_curve(opened):
    area = opened.part(".nsewdrag").first
    area.hover(force=True)
    readout = opened.part(".lrx-readout")
    expect(readout).to_have_text(re.compile(r"step [\d,]+learning rate: \d\.\d+e-4"))
    assert readout.bounding_box()["y"] > area.bounding_box()["y"] + area.bounding_box()["height"]
    expect(opened.part(".hoverlayer .legend")).to_be_hidden()


def test_a_paste_that_would_break_the_connection_is_refused(opened):
    opened.page.evaluate("navigator.clipboard.writeText('1\\n'.repeat(3.3e6))")
    before = opened.entry("peak").input_value()
    opened.entry("peak").press("Control+v")
    expect(opened.part(".lrx-toast")).to_contain_text("Over 9 MB")
    expect(opened.entry("peak")).to_have_value(before)

"""The user's own formula, typed or pasted into the explorer."""

import ipywidgets as w
import pytest

import lrexplorer as lrx

from support.exploring import (
    COSINE,
    alerts,
    click,
    find,
    labels,
    pick,
    said,
    type_in,
)

PASTED = """
max_lr = 6e-4
warmup = 2000
max_iters = 600_000

def get_lr(it):
    if it < warmup:
        return max_lr * it / warmup
    return max_lr * max(0, 1 - (it - warmup) / (max_iters - warmup))
"""


def with_formula(text, **typed):
    ui = lrx.explore()
    type_in(ui, **typed)
    pick(ui, "formula")
    write(ui, text)
    return ui


def write(ui, text):
    find(ui, w.Textarea, "formula").value = text


def test_a_function_from_python_gets_sliders():
    def get_lr(step, peak=0.1, scale=50):
        return peak / (1 + step / scale)

    ui = lrx.explore(get_lr)
    type_in(ui, scale="100")
    assert ui.schedule(100) == 0.05 and labels(ui, w.IntSlider) == ["peak", "total_steps", "scale"]


def test_a_pasted_function_brings_its_values_and_its_run():
    ui = with_formula(PASTED)
    assert ui.plan.run.total_steps == 600_000 and list(ui.schedule([1_000, 301_000])) == [3e-4, 3e-4]
    type_in(ui, total_steps="10k")
    assert ui.schedule(6_000) == pytest.approx(3e-4)


def test_the_box_keeps_what_was_typed_and_a_link_only_what_the_curve_needs():
    text = f'# Mine.\nTOKEN = "hf_secret"\n{PASTED}'
    ui = with_formula(text)
    type_in(ui, max_lr="1e-3")
    assert find(ui, w.Textarea, "formula").value == text and "not applied" not in said(ui)
    shared = find(lrx.explore(ui.link), w.Textarea, "formula").value
    assert "get_lr" in shared and "Mine" not in shared and "hf_secret" not in shared
    ui.schedule = lrx.formula("0.1 / (1 + step)")
    assert find(ui, w.Textarea, "formula").value == "0.1 / (1 + step)"


def test_typed_text_follows_its_formula_and_outlasts_a_typo():
    text = f"# Mine.\n{PASTED}"
    ui = with_formula(text)
    type_in(ui, max_lr="1e-3")
    write(ui, f"{text}(")
    click(ui, "Reset")
    assert find(ui, w.Textarea, "formula").value == text
    write(ui, f"{text}(")
    ui.schedule = lrx.sequence(lrx.constant(peak=1e-4, total_steps=10), ui.schedule)
    assert find(ui, w.Textarea, "formula").value == f"{text}(" and "not applied" in said(ui)


def test_a_mended_typo_leaves_the_formulas_twin_too():
    twin = lrx.formula("0.1 / (1 + step)")
    ui = lrx.explore(twin * twin)
    write(ui, "0.1 / (")
    write(ui, "0.1 / (2 + step)")
    assert "not applied" not in said(ui) and ui.schedule(0) == pytest.approx(0.005)


def test_a_run_that_was_chosen_stays():
    assert with_formula(PASTED, total_steps="20k").plan.run.total_steps == 20_000


def test_missing_values_get_marked_stand_ins():
    ui = with_formula("base * min(step / warm, 1) * (1 - step / total)", peak="1e-3")
    assert "no value for" in said(ui) and ui.schedule.params["base"] == 1e-3 and ui.schedule.length == 10_000
    assert "No findings" not in said(ui)
    type_in(ui, base="0.001", warm="100")
    assert "no value for total." in said(ui)
    click(ui, "Keep them")
    assert "no value for" not in said(ui) and ui.schedule(5_000) == 5e-4


def test_editing_the_text_keeps_what_the_sliders_set():
    ui = with_formula(PASTED)
    type_in(ui, max_lr="1e-3", warmup="500")
    write(ui, PASTED.replace("warmup = 2000", "warmup = 3000"))
    assert (ui.schedule.params["max_lr"], ui.schedule.params["warmup"]) == (1e-3, 3_000)
    click(ui, "Reset")
    assert ui.schedule(3_000) == 6e-4


def test_a_refused_text_stays_in_its_box_and_the_curve_stays_too():
    ui = with_formula(PASTED)
    before = ui.plan
    write(ui, "__import__('os').getcwd()")
    assert ui.plan == before and len(alerts(ui)) == 1 and "getcwd" in find(ui, w.Textarea, "formula").value
    pick(ui, "warmup_cosine")
    assert ui.schedule == COSINE.replace(peak=6e-4, total_steps=600_000, warmup_steps=2_000)


def test_code_says_which_values_are_stand_ins_until_they_are_given():
    ui = with_formula("top / (1 + step / tau)")
    assert "top is a stand-in" in ui.code.splitlines()[1] and "tau is a stand-in" in lrx.to_code(ui.plan)
    ui = lrx.explore(ui.link)
    type_in(ui, top="0.25")
    assert "top is" not in ui.code and ui.code.startswith("# In the formula for lr, tau is a stand-in")
    click(ui, "Keep them")
    assert "stand-in" not in ui.code + said(ui)
    click(ui, "Undo")
    assert "tau is a stand-in" in ui.code
    write(ui, "top / (1 + step / 50)")
    assert "stand-in" not in ui.code


def test_stand_ins_leave_with_their_formula():
    ui = lrx.explore(lrx.Plan(lr=COSINE, weight_decay=0.1))
    pick(ui, "formula")
    write(ui, "top / (1 + step / 50)")
    assert "stand-in" in ui.code
    pick(ui, "wsd")
    assert "stand-in" not in ui.code

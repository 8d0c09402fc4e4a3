"""From a dropped config to the downloaded file, and the layout on a small screen, in JupyterLab."""

import pytest

import lrexplorer as lrx

from support.browsing import Tab, chromium, expect, serving
from support.exploring import log_of

pytestmark = pytest.mark.browser

CONFIG = (
    b"# <img src=x onerror=alert(1)>\r\n"
    b"learning_rate: 1.0e-4  # from the sweep\r\n"
    b"lr_scheduler_type: cosine\r\n"
    b"warmup_ratio: 0.1\r\n"
    b"num_train_epochs: 2\r\n"
    b"per_device_train_batch_size: 10\r\n"
)


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab"), "lrexplorer") as lab, chromium() as browser:
        yield Tab(browser, lab.url()).ready()


def test_the_curve_stays_in_view_of_every_control(tab):
    expect(tab.code.get_by_text("schedule", exact=True).first).to_be_in_viewport(ratio=1)
    expect(tab.part(".lrx-drop-zone")).to_be_in_viewport(ratio=1)
    tab.pick("timm cos")
    expect(tab.entry("warmup_t")).to_be_visible()
    tab.unfold("Save")
    tab.part(".lrx-drop-zone").scroll_into_view_if_needed()
    for part in (".lrx-plot", ".lrx-drop-zone"):
        expect(tab.part(part)).to_be_in_viewport(ratio=0.99)


def test_a_dropped_config_is_tuned_and_downloaded(tab, tmp_path):
    (tmp_path / "args.yaml").write_bytes(CONFIG)
    tab.drop(tmp_path / "args.yaml")
    expect(tab.part(".lrx-findings")).to_contain_text("stand-in")
    tab.type("dataset_size", "10k")
    tab.type("devices", "2")
    expect(tab.part(".lrx-findings")).to_contain_text("No findings over 1,000 steps")
    with tab.dragging(tab.knob("base_lr"), 15):
        expect(tab.part(".lrx-code del")).to_have_text("- learning_rate: 1.0e-4  # from the sweep")
    expect(tab.code).to_contain_text("<img src=x")
    tab.type("base_lr", "3e-4")
    tab.entry("num_warmup_steps").fill("5%")  # no Enter: the download waits for it
    with tab.page.expect_download() as download:
        tab.click("Download")
    download.value.save_as(written := tmp_path / "new" / download.value.suggested_filename)
    assert written.name == "args.yaml" and (tmp_path / "args.yaml").read_bytes() == CONFIG
    assert written.read_bytes() == CONFIG.replace(b"1.0e-4", b"3.0e-4").replace(b"0.1\r", b"0.05\r")
    steps, drawn = tab.curve()
    assert list(lrx.load(written, overrides={"dataset_size": 10_000, "devices": 2}).schedule(steps)) == drawn
    assert tab.copied("Copy").splitlines() == written.read_text().splitlines()


def test_a_dropped_config_and_log_come_back_after_a_restart(tab, tmp_path):
    config, log = tmp_path / "short.yaml", tmp_path / "rates.csv"
    config.write_text("learning_rate: 1.0e-4\nlr_scheduler_type: cosine\nmax_steps: 3000\n")
    log.write_text(log_of(lrx.load(config).schedule))
    tab.unfold("Save")
    tab.click("Start afresh")
    tab.drop(config, log)
    expect(tab.part(".lrx-findings .lrx-good")).to_contain_text("rates.csv")
    tab.type("base_lr", "2e-4")
    expect(tab.part(".lrx-code ins")).to_have_text("+ learning_rate: 2.0e-4")
    tab.restart_kernel().run_cell()
    expect(tab.part(".lrx-toast")).to_contain_text("Your last edits are back", timeout=120_000)
    expect(tab.part(".lrx-files b")).to_have_text(["short.yaml", "rates.csv"])
    expect(tab.part(".lrx-findings .lrx-bad")).to_contain_text("rates.csv")
    assert tab.copied("Copy") == config.read_text().replace("1.0e-4", "2.0e-4")

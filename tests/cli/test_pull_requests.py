"""`lrexplorer diff`, `check --each`, what `pyproject.toml` keeps, and the pre-commit hook."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lrexplorer._cli import main

from support import ROOT

GOOD = "learning_rate: 2.0e-5\nlr_scheduler_type: cosine\nmax_steps: 1000\nwarmup_steps: 100\n"
EPOCHS = "learning_rate: 2.0e-5\nlr_scheduler_type: cosine\nnum_train_epochs: 2\nper_device_train_batch_size: 10\n"
SICK = GOOD.replace("warmup_steps: 100", "warmup_steps: 900")
WITH_OUR_COMMAND = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text)
        status = main(line.split())
        captured = capsys.readouterr()
        return status, (captured.out + captured.err).splitlines()

    return run


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("2.0e-5", "2.0e-3", ["peak × 100, from 2e-5 to 2e-3"]),
        ("warmup_steps: 100\n", "", ["the warm-up is gone; it was 100 steps"]),
        ("warmup_steps: 100", "warmup_ratio: 0.2", ["the warm-up goes from 100 to 200 steps"]),
        ("max_steps: 1000", "max_steps: 2000", ["the run goes from 1,000 steps to 2,000 steps"]),
        ("cosine", "linear", ["the decay has another shape: transformers.linear, where it was transformers.cosine"]),
        (
            "cosine",
            "cosine_with_min_lr\nlr_scheduler_kwargs: {min_lr_rate: 0.1}",
            ["it ends at 10.0% of its peak, where it ended at 0.0%"],
        ),
        ("2.0e-5", "2.00001e-5", ["at step 1 it is 2.00001e-07, and was 2e-07"]),
    ],
)
def test_diff_names_each_change_and_no_other(command, old, new, said):
    assert command("diff a.yaml b.yaml", a_yaml=GOOD, b_yaml=GOOD.replace(old, new)) == (1, said)


def test_the_same_curve_in_other_words_is_no_change(command):
    other = GOOD.replace("warmup_steps: 100", "warmup_ratio: 0.1\nseed: 3")
    assert command("diff a.yaml b.yaml", a_yaml=GOOD, b_yaml=other) == (0, ["The curve is the same."])
    assert command("diff a.yaml c.yaml", c_yaml="seed: 3\n")[0] == 2
    assert command("diff a.yaml b.yaml --set nonsense=1")[0] == 2


def test_an_open_length_has_one_stand_in_for_both(command):
    status, lines = command("diff a.yaml b.yaml --json -o d.html", a_yaml=EPOCHS, b_yaml=EPOCHS.replace("10", "20"))
    report = json.loads("".join(lines))
    assert status == 1 and report["old"]["total_steps"] == 2 * report["new"]["total_steps"]
    assert "same stand-ins: dataset_size" in report["notes"][0] and Path("d.html").stat().st_size
    assert command("diff a.yaml a.yaml")[0] == 0


def test_diff_reads_a_pipe_with_the_answers_of_the_other_file(tmp_path):
    (tmp_path / "old").write_text(EPOCHS)
    (tmp_path / "sft.yaml").write_text(EPOCHS.replace("epochs: 2", "epochs: 3"))
    (tmp_path / "pyproject.toml").write_text('[tool.lrexplorer."sft.yaml"]\ndataset_size = 500\ndevices = 1\n')
    line = ["bash", "-c", "lrexplorer diff <(cat old) sft.yaml"]
    done = subprocess.run(line, cwd=tmp_path, env=WITH_OUR_COMMAND, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "the run goes from 100 steps to 150 steps\n")


def test_diff_says_what_a_given_value_hides(command):
    files = {"a_yaml": GOOD, "b_yaml": GOOD.replace("1000", "3000")}
    hidden = "note: Without the values given for total_steps, the run goes from 1,000 steps to 3,000 steps."
    assert command("diff a.yaml b.yaml --set total_steps=500", **files) == (0, ["The curve is the same.", hidden])
    assert command("diff a.yaml a.yaml --set total_steps=500") == (0, ["The curve is the same."])


def test_a_file_that_leaves_its_rates_to_another_is_passed_over(command):
    scheduler = {"type": "WarmupLR", "params": {"warmup_max_lr": "auto", "warmup_num_steps": "auto"}}
    text = json.dumps({"optimizer": {"type": "AdamW", "params": {"lr": "auto"}}, "scheduler": scheduler})
    assert command("check --each ds.json", ds_json=text) == (0, ["No file holds a schedule."])


def test_a_file_whose_curve_is_whole_is_judged_though_it_leaves_a_rate_to_another(command):
    scheduler = {"type": "WarmupLR", "params": {"warmup_max_lr": 1e-3, "warmup_num_steps": 100}}
    text = json.dumps({"optimizer": {"type": "AdamW", "params": {"lr": "auto"}}, "scheduler": scheduler})
    assert command("check --each ds.json", ds_json=text) == (0, ["ds.json: No findings."])


@pytest.mark.parametrize(
    ("length", "status"), [({"total_num_steps": "auto"}, 0), ({"total_num_step": 1_000}, 2)], ids=["auto", "misspelt"]
)
def test_only_a_value_that_is_left_to_another_file_may_be_missing(command, length, status):
    scheduler = {"type": "WarmupDecayLR", "params": {"warmup_max_lr": 1e-3, "warmup_num_steps": 100, **length}}
    text = json.dumps({"optimizer": {"type": "AdamW", "params": {"lr": "auto"}}, "scheduler": scheduler})
    assert command("check --each ds.json", ds_json=text)[0] == status


def test_a_pipe_finds_the_files_that_it_names_beside_the_other_file(tmp_path):
    (tmp_path / "base.py").write_text("optimizer = dict(type='SGD', lr=0.1)\nrunner = dict(max_iters=1000)\n")
    (tmp_path / "run.py").write_text("_base_ = ['base.py']\nlr_config = dict(policy='poly', by_epoch=False)\n")
    line = ["bash", "-c", f"lrexplorer diff <(cat {tmp_path}/run.py) {tmp_path}/run.py"]
    done = subprocess.run(line, env=WITH_OUR_COMMAND, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "The curve is the same.")


def test_a_file_that_a_later_one_overrides_is_a_finding(command):
    status, lines = command("check bad.yaml good.yaml", bad_yaml=SICK, good_yaml=GOOD)
    assert status == 1 and "whole schedule of bad.yaml" in lines[-1] and "--each" in lines[-1]
    assert command("check good.yaml more.yaml", more_yaml="learning_rate: 1.0e-5\n")[0] == 0


def test_each_file_is_judged_alone(command):
    files = {"bad_yaml": SICK, "good_yaml": GOOD, "ci_yaml": "on: [push]\n", "chart_yaml": "{{ if }}: [\n"}
    status, lines = command("check --each bad.yaml ci.yaml chart.yaml good.yaml", **files)
    assert status == 1 and [line.split(": ")[:2] for line in lines] == [
        ["bad.yaml", "long_warmup"],
        ["good.yaml", "No findings."],
    ]
    status, lines = command("check --each open.yaml bad.yaml", open_yaml=EPOCHS)
    assert status == 2 and 'tool.lrexplorer."open.yaml"' in lines[0] and "long_warmup" in lines[1]


def test_a_project_keeps_answers_and_ignored_kinds(command):
    kept = '[tool.lrexplorer."*.yaml"]\ndevices = 2\n[tool.lrexplorer."a.yaml"]\ndataset_size = 1000\n'
    kept += '[tool.lrexplorer."b.yaml"]\nignore = ["long_warmup"]\n'
    assert command("check --each a.yaml b.yaml pyproject.toml", a_yaml=EPOCHS, b_yaml=SICK, pyproject_toml=kept)[0] == 0
    assert command("check a.yaml")[1][1].startswith("100 steps")
    assert command("check a.yaml --set devices=1")[1][1].startswith("200 steps")


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        ("[tool.lrexplorer.a.yaml]\ndevices = 2", "in quotes"),
        ("[tool.lrexplorer]\ndevices = 2", "a table for each file"),
        ('[tool.lrexplorer."a.yaml"]\nignore = ["long_warm_up"]', "long_warmup"),
        ("[tool", "not valid TOML"),
    ],
)
def test_a_mistake_in_what_is_kept_is_named(command, kept, cause):
    status, lines = command("check a.yaml", a_yaml=GOOD, pyproject_toml=kept)
    assert status == 2 and cause in lines[0]


@pytest.mark.slow
def test_the_hook_stops_a_commit_under_the_real_pre_commit(tmp_path):
    def run(folder, line):
        env = WITH_OUR_COMMAND | {"PRE_COMMIT_HOME": str(tmp_path / "cache")}
        return subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)

    commit = "git add . && git -c user.name=test -c user.email=test@example.com commit -m change"
    hooks, project = tmp_path / "hooks", tmp_path / "project"
    hooks.mkdir()
    project.mkdir()
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    assert run(hooks, f"git init && {commit} && git tag v1").returncode == 0
    # This environment stands in for the one that pre-commit would install.
    hook = {"repo": str(hooks), "rev": "v1", "hooks": [{"id": "lrexplorer-check", "language": "system"}]}
    (project / ".pre-commit-config.yaml").write_text(json.dumps({"repos": [hook]}))
    (project / "sft.yaml").write_text(SICK)
    stopped = run(project, f"git init && pre-commit install && {commit}")
    assert stopped.returncode == 1 and "sft.yaml: long_warmup" in stopped.stderr
    (project / "sft.yaml").write_text(GOOD)
    assert run(project, commit).returncode == 0

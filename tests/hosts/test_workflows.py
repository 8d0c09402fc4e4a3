from hosts.environments import run
from support import ROOT


def test_the_workflows_pass_actionlint():
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    assert [path.stem for path in workflows] == ["site", "tests"]
    run("actionlint", *workflows, cwd=ROOT)

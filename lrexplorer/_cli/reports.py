"""`lrexplorer code` and `lrexplorer check`."""

import dataclasses
import json
import sys
from argparse import Namespace
from typing import Any

from .._analysis import checks
from .._analysis.facts import facts, worded
from .._analysis.logs.identify import identify
from .._analysis.logs.plans import load_with_log, plan_of_match
from .._analysis.logs.verdict import verdict
from .._code import to_code
from .._errors import ScheduleError, invalid
from .._files.document import read
from .._files.logs import Log, looks_like_log, parse_log, read_log
from .._files.typed import typed_value
from .._model.plan import Plan, resolved_curves
from .._model.schedule import curve_of


def overrides_of(options: Namespace) -> dict[str, object]:
    overrides = {}
    for setting in options.set:
        name, equals, text = setting.partition("=")
        if not equals:
            raise invalid("--set", setting, "write it as NAME=VALUE")
        overrides[name.strip()] = typed_value(text)
    return overrides


def _plan(options: Namespace, log: Log | None = None, *, from_log: bool = False) -> Plan:
    overrides = overrides_of(options)
    documents = [read(file) for file in options.files]
    for document in filter(looks_like_log, documents):
        if not from_log or len(documents) > 1 or overrides:
            raise ScheduleError(
                f"{document.name} is a log, not a config: compare it with `lrexplorer check CONFIG --log LOG`."
            )
        log = parse_log(document)
        return plan_of_match(identify(log)[0], log)
    return load_with_log(documents, log, None, overrides)


def code(options: Namespace) -> int:
    """Print code for the schedule of some configs, of a saved plan, or of a log."""
    plan = _plan(options, from_log=True)
    text = to_code(plan, options.target, native=options.native, wiring=options.wiring)
    print(json.dumps({"target": options.target, "code": text, "notes": plan.notes}) if options.json else text.rstrip())
    for note in () if options.json else plan.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0


def check(options: Namespace) -> int:
    """Print a schedule's facts and findings. Exits with 1 on a finding, and with 2 on bad input."""
    log = read_log(options.log) if options.log else None
    plan = _plan(options, log)
    notes = [*plan.notes, *filter(None, (curve_of(curve).warning for curve in resolved_curves(plan).values()))]
    known = facts(plan)
    findings: list[dict[str, Any]] = [dataclasses.asdict(finding) for finding in checks.check(plan)]
    said = verdict(plan, log) if log else None
    if said and not said.matches:
        findings.append({"kind": "log", "step": None, "message": said.message, "curve": "lr"})
    ignored = [finding for finding in findings if finding["kind"] in options.ignore]
    findings = [finding for finding in findings if finding not in ignored]
    if options.json:
        judged = said and {"kind": said.kind, "matches": said.matches, "message": said.message}
        summary = {"schedule": plan.schedule.to_dict(), "total_steps": plan.run.total_steps, "facts": known._asdict()}
        print(json.dumps(summary | {"notes": notes, "findings": findings, "ignored": ignored, "log": judged}, indent=2))
    else:
        lines = [
            repr(plan.schedule),
            f"{plan.run.total_steps:,} steps; " + "; ".join(map(" ".join, worded(known).items())),
        ]
        lines += [f"note: {note}" for note in notes]
        lines += [said.message] if said and said.matches else []
        lines += [f"ignored {finding['kind']}: {finding['message']}" for finding in ignored]
        lines += [f"{finding['kind']}: {finding['message']}" for finding in findings] or ["No findings."]
        print("\n".join(lines))
    return 1 if findings else 0

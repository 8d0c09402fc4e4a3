"""Reading a long log against the standard parsers alone, and the time of a verdict and of `identify`.

Any paths given are real logs to identify as well.
"""

import csv
import dataclasses
import json
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from timing import best_of, report

import lrexplorer as lrx

ROWS = 1_000_000
SCHEDULE = lrx.warmup_cosine(peak=3e-4, total_steps=ROWS, warmup_steps=2_000)


def write(path: Path, rows: int) -> Path:
    rates = SCHEDULE(np.arange(rows)).tolist()
    records = [
        {"step": t + 1, "epoch": t // 5_000, "loss": round(2 + t**0.5 % 1, 4), "lr": lr} for t, lr in enumerate(rates)
    ]
    with path.open("w", newline="") as file:
        if path.name.endswith(".sparse.csv"):  # as Lightning writes it: the rate and the loss on rows of their own
            records = [each | {("lr", "loss")[each["step"] % 2]: ""} for each in records]
        if path.suffix == ".csv":
            csv.writer(file).writerows([records[0], *(each.values() for each in records)])
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(each) + "\n" for each in records)
        else:
            json.dump({"log_history": records}, file)
    if path.name.endswith(".open.csv"):  # with no line break at its end
        path.write_bytes(path.read_bytes().rstrip())
    if path.name.endswith(".comma.csv"):  # semicolons and decimal commas
        path.write_bytes(path.read_bytes().replace(b",", b";").replace(b".", b","))
    return path


def write_console(path: Path, rows: int) -> Path:
    with path.open("w") as file:
        for step, lr in enumerate(SCHEDULE(np.arange(rows)).tolist(), 1):
            print(
                f" iteration {step:8d}/{rows:8d} | learning rate: {lr:.6E} | lm loss: 2.5E+00 | grad norm: 1.0",
                file=file,
            )
    return path


def write_events(path: Path, rows: int) -> Path:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    with path.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=1.0, file_version="brain.Event:2").SerializeToString())
        for step, lr in enumerate(SCHEDULE(np.arange(rows)).tolist(), 1):
            event = Event(step=step, summary={"value": [{"tag": "train/lr", "simple_value": lr}]})
            writer.write(event.SerializeToString())
    return path


def report_growth(what: str, writer: Callable[[Path, int], Path], rows: int) -> None:
    """Whether time and memory are linear in the size."""
    with tempfile.TemporaryDirectory() as folder:
        long, short = writer(Path(folder, "long"), rows), writer(Path(folder, "short"), rows // 10)
        ours, tenth = best_of(2, partial(lrx.read_log, long), partial(lrx.read_log, short))
        size = f"{rows:,} rows, {long.stat().st_size / 2**20:.0f} MB"
        report(f"{what}: time a row, against a log a tenth as long", ours / tenth / 10, 1.5, f"{size}: {ours:.2f} s")
        peak = peak_bytes(long)
        report(f"{what}: memory a row, likewise", peak / peak_bytes(short) / 10, 1.5, f"{peak / 2**20:.0f} MB")


def bare(path: Path) -> object:
    """The parser alone. Rows of a table or of JSON lines are not even kept."""
    with path.open(newline="") as file:
        if path.suffix == ".json":
            return json.load(file)
        delimiter = ";" if path.name.endswith(".comma.csv") else ","
        rows = csv.reader(file, delimiter=delimiter) if path.suffix == ".csv" else map(json.loads, file)
        return sum(1 for _ in rows)


def peak_bytes(path: Path) -> int:
    tracemalloc.start()
    lrx.read_log(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def report_verdicts(path: Path) -> None:
    """Against the larger of two budgets. Each verdict is the first on its log, so nothing is remembered."""
    log, steps = lrx.read_log(path), np.arange(ROWS)
    dipping = log.lr * np.where((steps > 600_000) & (steps < 600_200), 0.5, 1)
    cases = {
        "matches": (SCHEDULE, log.lr),
        "matches, in 4 digits": (SCHEDULE, np.array([float(f"{rate:.3e}") for rate in log.lr])),
        "skipped updates": (SCHEDULE, SCHEDULE(steps - steps // 100_000)),
        "200 stray rows": (SCHEDULE, dipping),
        "another warm-up": (SCHEDULE.replace(warmup_steps=9_000), log.lr),
    }
    for name, (schedule, rates) in cases.items():
        ours, evaluating, reading = best_of(
            3, partial(first_verdict, schedule, log, rates), partial(schedule, log.steps), partial(lrx.read_log, path)
        )
        detail = f"{ours * 1e3:.0f} ms: {ours / evaluating:.1f}× evaluating, {ours / reading:.2f}× reading"
        report(f"verdict against its budget: {name}", ours / max(5 * evaluating, 0.3 * reading), 1, detail)


def first_verdict(schedule: lrx.Schedule, log: lrx.Log, rates: np.ndarray) -> lrx.Verdict:
    return lrx.verdict(schedule, dataclasses.replace(log, lr=rates))


def main() -> None:
    report_growth("console output", write_console, ROWS // 5)
    report_growth("event file", write_events, ROWS // 5)
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("csv", "sparse.csv", "open.csv", "comma.csv", "jsonl", "json"):
            long, short = (
                write(Path(folder, f"long.{suffix}"), ROWS),
                write(Path(folder, f"short.{suffix}"), ROWS // 10),
            )
            ours, theirs, tenth = best_of(
                3, partial(lrx.read_log, long), partial(bare, long), partial(lrx.read_log, short)
            )
            report(f"{suffix}: a million rows, against the bare parser", ours / theirs, 3, f"{ours:.2f} s")
            report(f"{suffix}: time a row, against a log a tenth as long", ours / tenth / 10, 1.5)
            peak = peak_bytes(long)
            report(f"{suffix}: memory a row, likewise", peak / peak_bytes(short) / 10, 1.5, f"{peak / 2**20:.0f} MB")
        report_verdicts(Path(folder, "long.csv"))
        log = lrx.read_log(long)
    report("identify: a million rows", best_of(3, partial(lrx.identify, log))[0], 2, unit=" s")
    for path in sys.argv[1:]:
        report(f"identify: {Path(path).name}", best_of(3, partial(lrx.identify, path))[0], 2, unit=" s")


if __name__ == "__main__":
    main()

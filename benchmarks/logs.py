"""Reading a long log against the standard parsers alone, and the time of a verdict and of `identify`.

Any paths given are real logs to identify as well.
"""

import csv
import json
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from timing import best_of, report

import lrexplorer as lrx
from lrexplorer._analysis.logs.verdict import verdict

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


def main() -> None:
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
        log = lrx.read_log(long)
    for name, schedule in {"matches": SCHEDULE, "does not match": SCHEDULE.replace(warmup_steps=9_000)}.items():
        [seconds] = best_of(20, partial(verdict, lrx.Plan(lr=schedule), log))
        report(f"verdict on a million rows: {name}", seconds * 1_000, 5, unit=" ms")
    report("identify: a million rows", best_of(3, partial(lrx.identify, log))[0], 2, unit=" s")
    for path in sys.argv[1:]:
        report(f"identify: {Path(path).name}", best_of(3, partial(lrx.identify, path))[0], 2, unit=" s")


if __name__ == "__main__":
    main()

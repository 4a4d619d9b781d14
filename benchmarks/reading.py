"""The commands that read stored Jobs, on a Job and on one ten times its size."""

import json
import tempfile
from pathlib import Path

from benchmarks.timing import PROGRAM, BenchmarkFailed, Timing, median, timed

SIZES = (1_000, 10_000)
REPEATS = 3
QUICK = (
    *("--help", "job list", "job show", "trial show latest"),
    *("trial diagnose latest", "job compare"),
)
LONG = (
    *(f"job export --format {form} --output {form}" for form in ("csv", "junit", "chat", "atif")),
    "job export --output job.zip",
    "verify job.zip",
    "-C reader job import job.zip",
)


def run() -> None:
    small, large = map(measure, SIZES)
    print(f"\n{'reading, Trials stored':<44}{SIZES[0]:>9,}{SIZES[1]:>9,}{'ratio':>8}{'CPU s':>9}")
    for command, timing in large.items():
        walls = f"{small[command].wall:8.2f}s{timing.wall:8.2f}s"
        print(f"  {command:<42}{walls}{timing.wall / small[command].wall:7.1f}x{timing.cpu:9.2f}")


def measure(trials: int) -> dict[str, Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        store_job(folder, trials)
        quick = {c: median([fairtrial(c, folder) for _ in range(REPEATS)]) for c in QUICK}
        return quick | {command: fairtrial(command, folder) for command in LONG}


def fairtrial(command: str, folder: Path) -> Timing:
    return timed([PROGRAM, *command.split()], folder, {})


def store_job(folder: Path, trials: int) -> None:
    """Two replayed models answer sums: one gets half of them right, and the other two thirds."""
    sums = range(trials // 2)
    tables = {
        "benchmarks/sums/tasks.jsonl": [
            {"id": str(n), "instructions": f"What is {n} + {n}?", "expected": 2 * n} for n in sums
        ],
        **{
            f"{every}.jsonl": [
                {"task": str(n), "replies": [str(2 * n + (n % every == 0))]} for n in sums
            ]
            for every in (2, 3)
        },
        "benchmarks/sums/benchmark.yaml": [
            {"tasks": "tasks.jsonl", "verifiers": [{"match": "number"}]}
        ],
        "fairtrial.yaml": [{"name": "reading"}],
        "reader/fairtrial.yaml": [{"name": "reader"}],
    }
    for name, rows in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = json.loads(fairtrial("run -m replay/2.jsonl -m replay/3.jsonl --json", folder).stdout)
    if (scored := sum(agent["scored"] for agent in result["agents"])) != trials:
        raise BenchmarkFailed(f"{scored} of {trials} Trials were scored")

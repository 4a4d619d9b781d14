"""The τ-bench and HumanEval examples, from the command to its report."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.timing import PROGRAM, BenchmarkFailed, timed
from tests.examples.projects import AIRLINE_RUN, copy_example, prepare

WORK = (
    ("tau-airline", "200 τ-bench Trials", ("run", *AIRLINE_RUN), 0.42),
    ("tau-airline", "their regrade", ("job", "regrade"), 0.42),
    ("humaneval", "HumanEval's 164 solutions", ("run", "-a", "reference"), 1),
)


def run() -> None:
    if not (data := os.environ.get("FAIRTRIAL_TEST_DATA")):
        print("\nTo time the examples, set FAIRTRIAL_TEST_DATA.")
        return
    print(f"\n{'examples':<36}{'wall s':>9}{'CPU s':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in {example for example, *_ in WORK}:
            prepare(copy_example(name, folder), Path(data).resolve()).check_returncode()
        for example, title, arguments, score in WORK:
            timing = timed([PROGRAM, "-C", example, *arguments, "--json"], folder, {})
            (agent,) = json.loads(timing.stdout)["agents"]
            if round(agent["score"], 3) != score:
                raise BenchmarkFailed(f"{title} scored {agent['score']}, and not {score}")
            print(f"  {title:<34}{timing.wall:9.2f}{timing.cpu:9.2f}", flush=True)

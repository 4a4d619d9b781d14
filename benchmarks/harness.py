"""What a Python Harness in its own jail adds to a counter Trial, over the built-in loop."""

import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.counter import WORKLOADS, count_to_ten, require_all_passed
from benchmarks.model import loopback_model
from benchmarks.timing import PROGRAM, timed

FEW, MANY = 20, 220
"""The difference between the two leaves start-up out."""
BUILT_IN, JAILED = "-m openai/counter", "-a looping"
ROUNDS = 2


def run() -> None:
    with loopback_model(count_to_ten) as base_url, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(WORKLOADS / "counter", folder / "counter")
        variables = {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "loopback-benchmark-key"}
        # Untimed: a first run writes bytecode and settings, and fills the page cache.
        cpu_seconds(JAILED, 1, folder, variables)
        jobs = [(who, trials) for trials in (FEW, MANY) for who in (BUILT_IN, JAILED)]
        rounds = [
            {job: cpu_seconds(*job, folder, variables) for job in jobs} for _ in range(ROUNDS)
        ]
    # Other work on the machine only ever adds to a time.
    least = {job: min(times[job] for times in rounds) for job in jobs}
    built_in, jailed = (
        1000 * (least[who, MANY] - least[who, FEW]) / (MANY - FEW) for who in (BUILT_IN, JAILED)
    )
    print(f"\n{'counter, for each Trial':<36}{'CPU ms':>9}{'ratio':>8}{'added ms':>10}")
    for name, spent in (("built-in loop", built_in), ("Python Harness in its own jail", jailed)):
        print(f"  {name:<34}{spent:9.1f}{spent / built_in:7.1f}x{spent - built_in:10.1f}")


def cpu_seconds(who: str, trials: int, folder: Path, variables: dict[str, str]) -> float:
    arguments = f"-C counter run -b count {who} --runtime jail --attempts {trials} --json"
    timing = timed([PROGRAM, *arguments.split()], folder, variables)
    (agent,) = json.loads(timing.stdout)["agents"]
    require_all_passed(who, agent["score"], agent["scored"], trials)
    return timing.cpu

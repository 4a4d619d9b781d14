"""The counter evaluation, in sandboxes, beside peers with none: ten `add` calls and a reply."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.model import loopback_model
from benchmarks.timing import PROGRAM, BenchmarkFailed, Timing, median, print_comparison, timed

WORKLOADS = Path(__file__).with_name("workloads")
TRIALS = (1, 200)
ROUNDS = 3
"""The contenders take turns, since a machine's speed drifts. Each is given its median."""
INSPECT_AT_ONCE = "50"


def run() -> None:
    contenders = {"fairtrial": fairtrial, "Inspect, no sandbox": inspect, "Plural, local": plural}
    with loopback_model(count_to_ten) as base_url, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(WORKLOADS, folder, dirs_exist_ok=True)
        variables = {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "loopback-benchmark-key"}
        # Untimed: a first run writes bytecode and settings, and fills the page cache.
        for contender in contenders.values():
            contender(1, folder, variables)
        for trials in TRIALS:
            playing = {n: c for n, c in contenders.items() if trials == 1 or c is not plural}
            rounds = [
                {name: play(trials, folder, variables) for name, play in playing.items()}
                for _ in range(ROUNDS)
            ]
            timings = {name: median([each[name] for each in rounds]) for name in playing}
            print_comparison(f"counter, {trials} Trial{'s' * (trials > 1)}", timings)


def count_to_ten(request: dict[str, Any]) -> object:
    added = sum(message["role"] == "tool" for message in request["messages"])
    return [("add", {"n": 1})] if added < 10 else "The counter is at 10."


def fairtrial(trials: int, folder: Path, variables: dict[str, str]) -> Timing:
    arguments = f"-C counter run -b count -m openai/counter --attempts {trials} --json".split()
    timing = timed([PROGRAM, *arguments], folder, variables)
    (agent,) = json.loads(timing.stdout)["agents"]
    require_all_passed("fairtrial", agent["score"], agent["scored"], trials)
    return timing


def inspect(trials: int, folder: Path, variables: dict[str, str]) -> Timing:
    program = peers.venv("inspect") / "inspect"
    logs = Path(tempfile.mkdtemp(dir=folder))
    arguments = [
        *("eval", "inspect_counter.py", "--model", "openai/counter", "-M", "responses_api=false"),
        *("--max-samples", INSPECT_AT_ONCE, "--max-connections", INSPECT_AT_ONCE),
        *("--epochs", str(trials), "--display", "none", "--log-dir", str(logs)),
    ]
    timing = timed([program, *arguments], folder, variables)
    (log,) = logs.glob("*.eval")
    header = json.loads(timed([program, "log", "dump", "--header-only", log], folder, {}).stdout)
    if header["status"] != "success":
        raise BenchmarkFailed(f"Inspect did not finish: {header.get('error')}")
    results = header["results"]
    score = results["scores"][0]["metrics"]["mean"]["value"]
    require_all_passed("Inspect", score, results["completed_samples"], trials)
    return timing


def plural(trials: int, folder: Path, variables: dict[str, str]) -> Timing:
    """Its gateway and its own service are both the loopback model."""
    address, key = variables["OPENAI_BASE_URL"], variables["OPENAI_API_KEY"]
    settings = {"PLURAL_GATEWAY_URL": address, "PLURAL_API_URL": address, "PLURAL_API_KEY": key}
    # It starts the `python` that is on PATH.
    settings["PATH"] = f"{peers.venv('plural')}:{os.environ['PATH']}"
    # In a folder where it has run before, it would give the stored result and run nothing.
    fresh = shutil.copytree(folder / "plural_counter", Path(tempfile.mkdtemp(dir=folder), "new"))
    timing = timed(["python", "count.py"], fresh, settings)
    require_all_passed("Plural", float(timing.stdout.split()[-1]), 1, trials)
    return timing


def require_all_passed(name: str, score: float | None, scored: int, trials: int) -> None:
    if (score, scored) != (1, trials):
        raise BenchmarkFailed(f"{name} scored {score} over {scored} of {trials} Trials")

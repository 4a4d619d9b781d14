"""What a Job, a Trial and an action take on the docker Runtime, beside the jail."""

import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.counter import WORKLOADS, count_to_ten, require_all_passed
from benchmarks.model import loopback_model
from benchmarks.timing import PROGRAM, Timing, median, timed
from tests.support.engine import running_engine

REPEATS = 3


def run() -> None:
    with (
        running_engine() as engine,
        loopback_model(count_to_ten) as base_url,
        tempfile.TemporaryDirectory() as scratch,
    ):
        folder = Path(scratch)
        for workload in ("counter", "actions"):
            shutil.copytree(WORKLOADS / workload, folder, dirs_exist_ok=True)
        variables = {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "loopback-benchmark-key"}
        jail, docker = (
            _measure(folder, {**variables, **engine.variables, "FAIRTRIAL_RUNTIME": runtime})
            for runtime in ("jail", "docker")
        )
    print(f"\n{'counter, wall time':<40}{'jail':>9}{'docker':>9}{'ratio':>8}")
    for title in jail:
        ratio = docker[title] / jail[title]
        print(f"  {title:<38}{jail[title]:9.2f}{docker[title]:9.2f}{ratio:7.1f}x")


def _measure(folder: Path, variables: dict[str, str]) -> dict[str, float]:
    def job(trials: int, options: str = "-m openai/counter") -> Timing:
        arguments = f"run -b count --attempts {trials} --json {options}".split()
        timing = timed([PROGRAM, *arguments], folder, variables)
        (agent,) = json.loads(timing.stdout)["agents"]
        require_all_passed("fairtrial", agent["score"], agent["scored"], trials)
        return timing

    # The Harness times its own actions. This first Job also fills the caches.
    (trial,) = json.loads(job(1, "-a stopwatch").stdout)["trials"]
    result = Path(trial["path"], "executions/0/artifacts/result.json").read_text()
    one = median([job(1) for _ in range(REPEATS)]).wall
    eleven = job(11, "-m openai/counter --concurrency 1").wall
    return {
        "an action, from a custom Harness (ms)": 1000 * float(json.loads(result)["answer"]),
        "a Job of one Trial (s)": one,
        "each further Trial, in turn (s)": (eleven - one) / 10,
        "a Job of 20 Trials (s)": job(20).wall,
    }

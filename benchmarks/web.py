"""The time to a page's first screen in Chromium, from a server that has read nothing yet.

A large Job is a small real one whose rows are repeated, so it would not verify. The long Trial is
really played, by the `reference` Agent; a model call is then added to each of its turns.
"""

import fcntl
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.chromium import chromium
from benchmarks.reading import REPEATS, SIZES, fairtrial, store_job
from benchmarks.timing import PROGRAM, BenchmarkFailed
from fairtrial_evidence.jobs import current_plan, read_document, read_result
from fairtrial_evidence.store import Store
from fairtrial_evidence.trials import job_result, planned_trials
from fairtrial_formats.events import TrialEnded
from fairtrial_formats.plan import TASKS_FILE, Task
from fairtrial_formats.receipt import Run

COUNTER = Path(__file__).with_name("workloads") / "counter"
CALL = {
    "request_id": "r" * 32,
    "model": "openai/m",
    "seconds": 1.5,
    "cost_usd": "0.0021",
    "replayed": False,
    "error": None,
    "usage": {"input_tokens": 900, "uncached_input_tokens": 900, "output_tokens": 20},
}
PAINTED = """() => new Promise((done) => requestAnimationFrame(() =>
    setTimeout(() => done(performance.now() / 1000))))"""


def run() -> None:
    cases = {
        "Job, Trials": large_job,
        "running Job, Trials": running_job,
        "Trial, steps": long_trial,
    }
    print(f"\n{'first screen':<26}{SIZES[0]:>9,}{SIZES[1]:>9,}{'ratio':>8}   CPU s: server, page")
    with chromium() as browser:
        for name, store in cases.items():
            (small, *_), (large, server, page) = (measure(browser, store, size) for size in SIZES)
            walls = f"{small:8.2f}s{large:8.2f}s{large / small:7.1f}x"
            print(f"  {name:<24}{walls}{server:16.2f}{page:6.2f}", flush=True)


def measure(browser: Any, store: Any, size: int) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        path = store(Path(scratch), size)
        visits = [first_screen(browser, Path(scratch), path, size) for _ in range(REPEATS)]
    return [statistics.median(each) for each in zip(*visits, strict=True)]


def first_screen(browser: Any, folder: Path, path: str, size: int) -> tuple[float, float, float]:
    """Seconds until the page is painted, and the CPU seconds of the server and of the page."""
    with viewing(folder) as (url, server), browser.new_page() as page:
        # It starts the tab's process, and reads no Job.
        page.goto(url + "jobs/none")
        # The diagnosis comes after the first screen.
        page.route("**/diagnosis", lambda route: route.abort())
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        before = cpu_of(server)
        page.goto(url + path)
        wall, spent = page.evaluate(PAINTED), cpu_of(server) - before
        metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
        if f"{size:,}" not in page.locator(".facts").first.inner_text():
            raise BenchmarkFailed(f"{path} does not show all {size:,}")
        return wall, spent, metrics["TaskDuration"]


@contextmanager
def viewing(folder: Path) -> Iterator[tuple[str, int]]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([PROGRAM, "-C", folder, "view"], text=True, **pipes) as server:
        try:
            yield server.stdout.readline().strip(), server.pid
        finally:
            server.terminate()


def cpu_of(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def large_job(folder: Path, trials: int) -> str:
    store_job(folder, 12)
    (job,) = folder.glob(".fairtrial/jobs/*")
    real, plan = read_result(job).trials, current_plan(job)
    tasks = [Task(id=str(n), instructions=f"What is {n} + {n}?") for n in range(trials // 2)]
    planned = list(planned_trials(job.name, plan, tasks))
    ended = {
        trial.id: real[n % len(real)].model_copy(
            update={"trial_id": trial.id, "task": trial.task.id, "path": f"{job}/trials/{trial.id}"}
        )
        for n, trial in enumerate(planned)
    }
    result = job_result(
        job, read_document(Run, job / "run.json"), plan, planned, ended, "succeeded"
    )
    (job / TASKS_FILE).write_bytes(b"".join(task.to_json() + b"\n" for task in tasks))
    (job / "result.json").write_bytes(result.to_json())
    (job / "summary.json").write_bytes(result.summary().to_json())
    return f"jobs/{job.name}"


def running_job(folder: Path, trials: int) -> str:
    """As a run has it just before the end: an event for each Trial, and no result."""
    job = folder / ".fairtrial" / (path := large_job(folder, trials))
    events = (TrialEnded(at="", trial=trial).to_json() for trial in read_result(job).trials)
    (job / "events.jsonl").write_bytes(b"".join(event + b"\n" for event in events))
    for name in ("result.json", "summary.json"):
        (job / name).unlink()
    # Held until the benchmark exits.
    fcntl.flock(os.open(Store(job.parent.parent).lease(job.name), os.O_RDONLY), fcntl.LOCK_EX)
    return path


def long_trial(folder: Path, steps: int) -> str:
    shutil.copytree(COUNTER, folder, dirs_exist_ok=True)
    apps = {"apps": {"counter": {"python": "app.py:Counter"}}}
    (folder / "environments/counter/environment.yaml").write_text(json.dumps(apps))
    reference = [{"action": "add", "arguments": {"n": 1}}] * steps
    task = {"id": "long", "instructions": "Count.", "expected": steps, "reference": reference}
    (folder / "benchmarks/count/tasks.jsonl").write_text(json.dumps(task))
    result = json.loads(fairtrial("run -a reference --json", folder).stdout)
    (trial,) = result["trials"]
    stored = Path(trial["path"], "executions/0/artifacts/trajectory.json")
    turns = [turn | {"call": CALL} for turn in json.loads(stored.read_text())["turns"]]
    stored.write_text(json.dumps({"turns": turns}))
    return f"jobs/{result['job_id']}/trials/{trial['trial_id']}"

"""How time, memory and disk grow with a Job."""

import asyncio
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.counter import WORKLOADS, count_to_ten, require_all_passed
from benchmarks.model import loopback_model
from benchmarks.timing import PROGRAM, Timing, timed
from tests.support.processes import descendants

AT_ONCE = 1000
MODEL_SECONDS = 2
JOBS = (1000, 10_000)
TURNS = (100, 1000)
_SAMPLE_SECONDS = 1


def run() -> None:
    with loopback_model(respond) as base_url, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(WORKLOADS / "counter", folder, dirs_exist_ok=True)
        variables = {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "loopback-benchmark-key"}
        job(folder, variables, "quick", 1)
        print(f"\n{'scale, counter':<44}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}")
        with peak_megabytes(_the_machine) as peak:
            timing = job(folder, variables, "slow", AT_ONCE, "--concurrency", str(AT_ONCE))
        show(f"{AT_ONCE:,} at once, {11 * MODEL_SECONDS} s of it the model's", timing, peak[0])
        for trials in JOBS:
            with peak_megabytes(_our_processes) as peak:
                timing = job(folder, variables, "quick", trials)
            show(f"{trials:,} Trials", timing, peak[0])
        for command in ("verify latest", "job list", "job show", "trial show latest", "--help"):
            show(f"then `{command}`", timed([PROGRAM, *command.split()], folder, {}))
        _long_trials(folder, variables)


def _long_trials(folder: Path, variables: dict[str, str]) -> None:
    manifest = "apps: {counter: {python: app.py:Counter}}\nlimits: {max_turns: 2000}\n"
    (folder / "environments/counter/environment.yaml").write_text(manifest)
    for turns in TURNS:
        timing = job(folder, variables, str(turns), 1)
        files = filter(Path.is_file, Path(json.loads(timing.stdout)["path"]).rglob("*"))
        size = sum(file.stat().st_size for file in files)
        show(f"one Trial of {turns:,} turns, {size >> 10:,} KB stored", timing)


async def respond(request: dict[str, Any]) -> object:
    """The model's name says how it behaves: `quick`, `slow`, or how many turns it takes."""
    name, turn = request["model"], len(request["messages"]) // 2
    if name == "slow":
        await asyncio.sleep(MODEL_SECONDS)
    if name.isdecimal() and 10 <= turn < int(name) - 1:
        return [("add", {"n": 0})]
    return count_to_ten(request)


def job(folder: Path, variables: dict[str, str], model: str, trials: int, *more: str) -> Timing:
    arguments = f"run -m openai/{model} --attempts {trials} --json".split()
    timing = timed([PROGRAM, *arguments, *more], folder, variables)
    (agent,) = json.loads(timing.stdout)["agents"]
    require_all_passed("fairtrial", agent["score"], agent["scored"], trials)
    return timing


def show(title: str, timing: Timing, megabytes: int | None = None) -> None:
    print(f"  {title:<42}{timing.wall:9.2f}{timing.cpu:9.2f}{megabytes or '':>9}", flush=True)


@contextmanager
def peak_megabytes(in_use: Callable[[], int]) -> Iterator[list[int]]:
    """The most by which `in_use`, in kilobytes, rises."""
    before, peak, over = in_use(), [0], threading.Event()

    def sample() -> None:
        while not over.wait(_SAMPLE_SECONDS):
            peak[0] = max(peak[0], (in_use() - before) >> 10)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        over.set()
        sampler.join()


def _the_machine() -> int:
    """This counts the kernel's share too."""
    return -int(_field("/proc/meminfo", "MemAvailable")[0])


def _our_processes() -> int:
    """The proportional set size of the command and all that is under it, without files."""
    total = 0
    commands = (pid for pid, name in descendants(os.getpid()).items() if name == PROGRAM.name)
    for pid in {each for top in commands for each in (top, *descendants(top))}:
        with suppress(OSError, IndexError):
            # A sandbox's PID 1 has no memory of its own, and would count its warden's again.
            if _field(f"/proc/{pid}/status", "NSpid")[2:] != ["1"]:
                total += int(_field(f"/proc/{pid}/smaps_rollup", "Pss_Anon")[0])
    return total


def _field(path: str, name: str) -> list[str]:
    return Path(path).read_text().split(f"{name}:")[1].partition("\n")[0].split()

"""How every benchmark times a command, and prints what it found."""

import ctypes
import multiprocessing
import os
import platform
import struct
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

PROGRAM = Path(sys.executable).with_name("fairtrial")
_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}


class BenchmarkFailed(Exception):
    """The work was not done, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    """Seconds of user and system time, of the command and every process under it."""
    stdout: str


def timed(command: Sequence[str | Path], folder: Path, variables: Mapping[str, str]) -> Timing:
    """Run a command in a scratch folder that is also its home, with none of our settings."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", **variables}
    # A fresh process has no other threads or children, whose time would be counted too.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_time, command, folder, environment).result()


def median(timings: Sequence[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.wall)[len(timings) // 2]


def print_comparison(title: str, timings: Mapping[str, Timing]) -> None:
    """One row for each contender, with its time as a multiple of the first one's."""
    first = next(iter(timings.values()))
    print(f"\n{title:<36}{'wall s':>9}{'ratio':>8}{'CPU s':>9}{'ratio':>8}")
    for name, timing in timings.items():
        wall = f"{timing.wall:9.2f}{timing.wall / first.wall:7.1f}x"
        print(f"  {name:<34}{wall}{timing.cpu:9.2f}{timing.cpu / first.cpu:7.1f}x", flush=True)


def _time(command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]) -> Timing:
    with _task_clock() as clock:
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        wall = time.perf_counter() - started
        (nanoseconds,) = struct.unpack("Q", clock.read(8))
    if done.returncode:
        raise BenchmarkFailed(f"{command[0]} exited with {done.returncode}:\n{done.stderr[-3000:]}")
    return Timing(wall, nanoseconds / 1e9, done.stdout)


def _task_clock() -> BinaryIO:
    """Counts this process and all that it starts, as `perf stat` does.

    `getrusage` would miss the sandboxes, which nobody waits for once their namespace ends.
    """
    software, task_clock, inherit, exclude_kernel, close_on_exec = 1, 1, 1 << 1, 1 << 5, 8
    # A task clock counts system time whatever this flag says. An ordinary user must set it.
    event = struct.pack("IIQ24xQ16x", software, 64, task_clock, inherit | exclude_kernel)
    call = _PERF_EVENT_OPEN[platform.machine()]
    if (descriptor := ctypes.CDLL(None).syscall(call, event, 0, -1, -1, close_on_exec)) < 0:
        raise BenchmarkFailed("to count CPU time, run as root or set kernel.perf_event_paranoid=2")
    return open(descriptor, "rb", buffering=0)

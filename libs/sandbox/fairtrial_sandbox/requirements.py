"""Installing `requirements` once, into a cached folder, without running any of their code."""

import asyncio
import fcntl
import hashlib
import json
import os
import shutil
import sys
import sysconfig
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from fairtrial_sandbox import endings
from fairtrial_sandbox.installation import python_command
from fairtrial_sandbox.interface import Host, LoadFailed

_INDEX_SETTINGS = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CONFIG_FILE")


@dataclass(frozen=True)
class Target:
    """A CPython on Linux, other than the one that runs this code."""

    executable: str
    version: str
    """In full: `3.12.4`."""
    machine: str
    glibc: str | None
    """Such as `2.36`. None stands for musl."""

    def platforms(self) -> list[str]:
        """The tags of the wheels that it can use, best first."""
        if self.glibc is None:
            return [f"musllinux_1_{minor}_{self.machine}" for minor in (2, 1)]
        newest = int(self.glibc.split(".")[1])
        names = [f"manylinux_2_{minor}" for minor in range(newest, 4, -1)]
        return [f"{name}_{self.machine}" for name in (*names, "manylinux2014", "linux")]


async def install(host: Host, requirements: Sequence[str], target: Target | None = None) -> Path:
    """A folder to put on `sys.path`, with commands in `bin`. Anyone can read what it holds.

    It is for this interpreter, unless there is a `target`. Raises `LoadFailed`.
    """
    interpreter = asdict(target) if target else [sys.executable, sys.version]
    inputs = [sorted(requirements), interpreter, sysconfig.get_platform(), index_settings(host)]
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]
    folder = host.cache / "requirements" / key
    if not folder.is_dir():
        async with exclusively(folder.with_suffix(".lock")):
            if not folder.is_dir():
                await _install(host, requirements, target, folder)
    return folder


def index_settings(host: Host) -> list[str | None]:
    """With other settings, the same names may stand for other packages."""
    return [host.variables.get(name) for name in _INDEX_SETTINGS]


@asynccontextmanager
async def exclusively(lock: Path) -> AsyncIterator[None]:
    """Wait for a turn, among processes and among tasks."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                # A thread that waited for the lock could not be cancelled.
                await asyncio.sleep(0.05)
        yield


async def _install(
    host: Host, requirements: Sequence[str], target: Target | None, folder: Path
) -> None:
    stage = folder.with_suffix(".partial")
    shutil.rmtree(stage, ignore_errors=True)
    (stage / "installed").mkdir(parents=True)
    try:
        (stage / "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
        await _run_pip(host, stage, target)
        (stage / "installed").chmod(0o755)
        (stage / "installed").rename(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


async def _run_pip(host: Host, stage: Path, target: Target | None) -> None:
    options = ["--quiet", "--no-input", "--disable-pip-version-check", "--no-warn-conflicts"]
    options += ["--root-user-action=ignore", "--no-user", "--only-binary=:all:"]
    if target:
        options += ["--no-compile", "--implementation=cp", f"--python-version={target.version}"]
        options += [f"--platform={platform}" for platform in target.platforms()]
    pip = await asyncio.create_subprocess_exec(
        *python_command("fairtrial_sandbox.wheels_only"),
        json.dumps(target and asdict(target)),
        *("install", "--target=installed", "--requirement=requirements.txt", *options),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        cwd=stage,
        env={**os.environ, **host.variables, "PIP_REQUIRE_VIRTUALENV": "0"},
    )
    try:
        output, _ = await pip.communicate()
    finally:
        with suppress(ProcessLookupError):
            pip.kill()
        await pip.wait()
    if pip.returncode:
        where = f" for Python {target.version} on {target.machine} Linux" if target else ""
        raise LoadFailed(
            f"Its `requirements` did not install{where}. Only wheels are used, since building a "
            "package runs its code outside any sandbox: build any other with `pip wheel`, and "
            "name its folder in PIP_FIND_LINKS.\n" + endings.quote(output).strip()
        )

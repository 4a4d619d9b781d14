"""Other people's tools, which tests and benchmarks install on first use, each apart from ours."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


class MissingTool(Exception):
    """This machine lacks a program, and has no way to install it."""


def cached(name: str, build: Callable[[Path], object], version: str = "") -> Path:
    """The cache's folder of that name, which `build` fills once for each version."""
    cache = Path(os.environ.get("FAIRTRIAL_TEST_CACHE") or CHECKOUT / ".cache").resolve()
    cache.mkdir(parents=True, exist_ok=True)
    folder, built = cache / name, cache / f"{name}.built"
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder.exists() and built.exists() and built.read_text() == version):
            built.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            built.write_text(version)
    return folder


def conda_program(program: str, *packages: str) -> Path:
    """A program from conda-forge."""

    def install(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise MissingTool(f"put {program} on PATH, or micromamba to install it with")
        options = ("--yes", "--quiet", "--override-channels", "--channel", "conda-forge")
        _run("micromamba", "create", *options, "--prefix", folder, *packages)

    return cached(program, install, " ".join(packages)) / "bin" / program


def venv(peer: str) -> Path:
    """The `bin` folder of a virtual environment made from requirements/peers-PEER.txt."""
    requirements = CHECKOUT / "requirements" / f"peers-{peer}.txt"

    def install(folder: Path) -> None:
        # uv compiles nothing, so a module gets its bytecode only if it is ever imported.
        uv = (sys.executable, "-m", "uv", "--quiet", "--no-cache", "--system-certs")
        _run(*uv, "venv", "--python", sys.executable, folder)
        _run(*uv, "pip", "sync", "--python", folder, "--require-hashes", requirements)

    digest = hashlib.sha256(requirements.read_bytes()).hexdigest()
    return cached(f"venv-{peer}", install, f"{digest} {sys.version}") / "bin"


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)

"""A Docker engine of the tests' own, with images made here, since none can be pulled.

It has no bridge and leaves the machine's network alone. Test runs share it, and the last one
to finish stops it. FAIRTRIAL_TEST_DOCKER_HOST names another engine to use instead.
"""

import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import docker

from benchmarks.peers import CHECKOUT, MissingTool, cached, conda_program
from fairtrial_sandbox.jail import cgroups
from tests.support.processes import wait_until

PYTHON = (CHECKOUT / ".python-version").read_text().strip()
WITHOUT_PYTHON, WITH_PYTHON = "fairtrial-test/bare:1", "fairtrial-test/python:1"
WITH_OLD_PYTHON = "fairtrial-test/old-python:1"
"""Debian's own, which is the oldest that a user's image may have."""
_ARCHIVES = {WITHOUT_PYTHON: "bare.tar", WITH_PYTHON: "python.tar", WITH_OLD_PYTHON: "old.tar"}
_NO_NETWORK = "--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false"
_UNNEEDED = ("var/cache/apt", "var/lib/apt/lists/*", "usr/share/doc", "usr/share/locale", "dev/*")


@dataclass
class Engine:
    address: str
    client: docker.DockerClient

    @property
    def variables(self):
        return {"DOCKER_HOST": self.address, "FAIRTRIAL_RUNTIME_IMAGE": WITH_PYTHON}


@contextmanager
def running_engine():
    """Raises `MissingTool`."""
    lent = os.environ.get("FAIRTRIAL_TEST_DOCKER_HOST")
    if os.geteuid() or not (shutil.which("debootstrap") and (lent or shutil.which("dockerd"))):
        raise MissingTool("run as root, with Debian's docker.io and debootstrap installed")
    archives = root_archives()
    with (
        nullcontext(lent) if lent else _shared_daemon() as address,
        closing(docker.DockerClient(address, timeout=300)) as client,
    ):
        with _locked(archives / "import.lock"):
            for image, archive in _ARCHIVES.items():
                if not client.images.list(image):
                    client.api.import_image(str(archives / archive), *image.split(":"))
        yield Engine(address, client)


def root_archives():
    """The folder of Debian's file systems, one for each image."""
    return cached("docker-images", _make_archives, PYTHON)


def _make_archives(folder):
    root = folder / "root"
    root.mkdir(parents=True)
    packages = "--include=python3,python3-pip,python-is-python3"
    subprocess.run(
        ["debootstrap", "--variant=minbase", packages, "bookworm", root],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    # As in the official Python images, pip may install, and the standard library is not compiled.
    unneeded = [*(f"./{path}" for path in _UNNEEDED), "EXTERNALLY-MANAGED", "__pycache__"]
    for name, left_out in (("old", unneeded), ("bare", [*unneeded, "*python*", "pip*"])):
        options = [f"--exclude={pattern}" for pattern in left_out]
        subprocess.run(
            ["tar", "-cf", folder / f"{name}.tar", *options, "-C", root, "."], check=True
        )
    shutil.rmtree(root)
    root.mkdir()
    subprocess.run(["tar", "-xf", folder / "bare.tar", "-C", root], check=True)
    prefix = conda_program(f"python{PYTHON}", f"python={PYTHON}", "pip").parents[1]
    spare = shutil.ignore_patterns("__pycache__", "*.a", "terminfo", "tcl8*", "tk8*")
    for part in ("bin", "lib"):
        target = root / "usr/local" / part
        shutil.copytree(prefix / part, target, symlinks=True, ignore=spare, dirs_exist_ok=True)
    for pip in root.glob("usr/local/bin/pip*"):
        pip.write_text(pip.read_text().replace(str(prefix), "/usr/local"))
    subprocess.run(["tar", "-cf", folder / "python.tar", "-C", root, "."], check=True)
    shutil.rmtree(root)


@contextmanager
def _locked(path, how=fcntl.LOCK_EX):
    with path.open("w") as file:
        fcntl.flock(file, how)
        yield file


@contextmanager
def _shared_daemon():
    folder = cached("docker-engine", Path.mkdir)
    # A socket's whole path must fit in about a hundred bytes.
    name = hashlib.sha256(bytes(folder)).hexdigest()[:8]
    sockets = Path(tempfile.gettempdir(), f"fairtrial-engine-{name}")
    with _locked(folder / "users.lock", fcntl.LOCK_SH) as users:
        with _locked(folder / "turn.lock"):
            if not _daemon_pid(sockets):
                _start(folder, sockets)
        try:
            yield f"unix://{sockets}/docker.sock"
        finally:
            with _locked(folder / "turn.lock"), suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if pid := _daemon_pid(sockets):
                    os.kill(pid, signal.SIGTERM)
                    wait_until(lambda: not _daemon_pid(sockets))


def _daemon_pid(sockets):
    """None unless the process with the recorded id is still our daemon."""
    with suppress(OSError, ValueError):
        pid = int((sockets / "pid").read_text())
        if bytes(sockets) in Path(f"/proc/{pid}/cmdline").read_bytes():
            return pid
    return None


def _cap_all_containers(parent):
    """An outer cap for tests that flood, in a cgroup beneath this process's own."""
    places = cgroups.find_delegated()
    for limit, v1, v2, value in (
        ("memory", "memory.limit_in_bytes", "memory.max", 8 << 30),
        ("processes", "pids.max", "pids.max", 4000),
    ):
        if not (place := places.get(limit)):
            raise MissingTool(f"delegate a cgroup that limits {limit} to the tests")
        (place.folder / parent).mkdir(exist_ok=True)
        (place.folder / parent / (v2 if place.v2 else v1)).write_text(str(value))


def _start(folder, sockets):
    shutil.rmtree(sockets, ignore_errors=True)
    # After a container has used the host's network, the engine leaves a mount in there.
    sockets.mkdir(mode=0o700, exist_ok=True)
    (sockets / "daemon.json").write_text("{}")
    places = [f"--data-root={folder}/data", f"--exec-root={sockets}/x", f"--pidfile={sockets}/pid"]
    places += [f"--config-file={sockets}/daemon.json", f"--host=unix://{sockets}/docker.sock"]
    places += [f"--cgroup-parent={sockets.name}", "--exec-opt=native.cgroupdriver=cgroupfs"]
    _cap_all_containers(sockets.name)
    with (folder / "log").open("w") as log:
        daemon = subprocess.Popen(
            ["dockerd", *_NO_NETWORK.split(), *places],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            start_new_session=True,
        )
    wait_until(lambda: daemon.poll() or "API listen" in (folder / "log").read_text(), 90)
    if daemon.poll():
        raise MissingTool(f"dockerd cannot run here: {(folder / 'log').read_text()[-1000:]}")

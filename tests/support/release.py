"""The images of a deployment, built on the tests' own Debian, since none can be pulled."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers import CHECKOUT, MissingTool, cached, conda_program
from tests.support.engine import PYTHON, WITH_PYTHON, WITHOUT_PYTHON

FAIRTRIAL, STORAGE = "localhost/fairtrial:test", "localhost/storage:test"
_LOCKS = [CHECKOUT / "requirements" / name for name in ("image.txt", "build.txt")]


def docker(engine, *arguments):
    command = ["docker", f"--host={engine.address}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    return done.stdout


def _build(engine, name, base, dockerfile, context, *options):
    options = [f"--tag={name}", f"--file={dockerfile}", "--network=none", "--force-rm", *options]
    docker(engine, "build", f"--build-arg=BASE={base}", *options, context)


def _download_wheels(folder):
    options = ["-qq", "--no-deps", "--only-binary=:all:", f"--python-version={PYTHON}"]
    options += [f"--requirement={lock}" for lock in _LOCKS]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, "-d", folder], check=True)


def _build_fairtrial(engine):
    """By the real Dockerfile, as for a site without a package index."""
    version = hashlib.sha256(b"".join(map(Path.read_bytes, _LOCKS))).hexdigest()
    with tempfile.TemporaryDirectory() as folder:
        for name in (".dockerignore", "pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(CHECKOUT / name, folder)
        for name in ("libs", "services", "requirements", "deploy"):
            shutil.copytree(CHECKOUT / name, Path(folder, name))
        wheels = cached("image-wheels", _download_wheels, version)
        shutil.copytree(wheels, Path(folder, "deploy/wheels"), dirs_exist_ok=True)
        dockerfile = Path(folder, "deploy/Dockerfile")
        _build(
            engine, FAIRTRIAL, WITH_PYTHON, dockerfile, folder, "--build-arg=PIP_OPTIONS=--no-index"
        )


def _gather_storage(root):
    if not (installed := max(Path("/usr/lib/postgresql").glob("*"), default=None)):
        raise MissingTool("install Debian's postgresql")
    for source in (installed, Path("/usr/share/postgresql"), Path("/usr/share/zoneinfo")):
        unneeded = shutil.ignore_patterns("bitcode", "llvmjit*", "man")
        shutil.copytree(source, root / source.relative_to("/"), symlinks=True, ignore=unneeded)
    for name in ("lib", "bin"):
        (root / "usr/local" / name).mkdir(parents=True)
    programs = [installed / "bin" / name for name in ("postgres", "initdb")]
    needed = subprocess.check_output(["ldd", *programs], text=True)
    for library in set(re.findall(r"=> (\S+/lib(?![cm]\.so)\S+)", needed)):
        shutil.copy(library, root / "usr/local/lib")
    os.link(conda_program("weed", "seaweedfs"), root / "usr/local/bin/weed")


def _build_storage(engine):
    root = cached("storage-image", _gather_storage)
    shutil.copytree(CHECKOUT / "tests/cluster/storage", root, dirs_exist_ok=True)
    _build(engine, STORAGE, WITHOUT_PYTHON, root / "Dockerfile", root)


def build_images(engine):
    """Raises `MissingTool`."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda build: build(engine), (_build_fairtrial, _build_storage)))

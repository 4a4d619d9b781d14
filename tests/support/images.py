"""A root file system that has fairtrial's libraries, so that no sandbox need be sent them."""

import asyncio
import os
import platform
import shutil
import subprocess
import tomllib
from dataclasses import replace
from importlib.metadata import version

from packaging.requirements import Requirement

from benchmarks.peers import CHECKOUT, cached
from fairtrial_sandbox.interface import Host
from fairtrial_sandbox.requirements import Target, install
from tests.support.engine import PYTHON, root_archives

DEBIANS_PYTHON = Target("/usr/bin/python3", "3.11.2", platform.machine(), "2.36")
_OWN_PYTHON = replace(DEBIANS_PYTHON, executable="/usr/local/bin/python3", version=f"{PYTHON}.0")
SITE = f"usr/local/lib/python{PYTHON}/site-packages"


def _project():
    return tomllib.loads((CHECKOUT / "pyproject.toml").read_text())


def root_with_libraries():
    """The folder of a Debian whose Python has bytecode, and all that fairtrial depends on."""
    project = _project()["project"]
    wanted = map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["kubernetes"]
    )
    pins = [f"{one.name}[{','.join(one.extras)}]=={version(one.name)}" for one in wanted]

    def build(folder):
        (root := folder / "root").mkdir(parents=True)
        subprocess.run(["tar", "-xf", root_archives() / "python.tar", "-C", root], check=True)
        installed = asyncio.run(install(Host(folder, variables=os.environ), pins, _OWN_PYTHON))
        shutil.copytree(installed, root / SITE, dirs_exist_ok=True)
        shutil.rmtree(installed)
        rarely_used = "-x/(pip|pygments|mcp|docker|starlette|uvicorn|client/models|client/api)/"
        compiling = [
            _OWN_PYTHON.executable,
            "-m",
            "compileall",
            "-qq",
            rarely_used,
            f"/{os.path.dirname(SITE)}",
        ]
        subprocess.run(["chroot", root, *compiling])

    return cached("python-root", build, " ".join([PYTHON, *pins])) / "root"


def copy_fairtrial(layer):
    """Make this folder a layer that adds the checkout's own code to that root."""
    for package in _project()["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        shutil.copytree(CHECKOUT / package, layer / SITE / package.rpartition("/")[2])
    return layer

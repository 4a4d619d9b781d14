"""This Python installation, as the Runtimes that run programs on it need to know it."""

import os
import shutil
import site
import sys
from importlib.util import find_spec
from pathlib import Path

from fairtrial_sandbox.guest.program import Program
from fairtrial_sandbox.interface import Blueprint

GUEST_PACKAGES = (
    "fairtrial",
    "fairtrial_formats",
    "fairtrial_runner",
    "fairtrial_sandbox",
    "fairtrial_trust",
    "fairtrial_wire",
)
NPM = "lib/node_modules/npm"
FIXED_VARIABLES = {
    # A Harness has a gRPC channel open. gRPC's fork handlers would stop and restart its threads
    # around each fork, in the child too, and now and then they deadlock.
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "LANG": "C.UTF-8",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYDANTIC_DISABLE_PLUGINS": "__all__",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
}


def program_of(blueprint: Blueprint, package: str) -> Program:
    """`package` is where the guest finds the package's folder."""
    return Program(
        module=blueprint.program,
        arguments=dict(blueprint.arguments),
        package=package,
        variables=blueprint.plan.variables,
    )


def guest_packages() -> list[Path]:
    specs = filter(None, map(find_spec, GUEST_PACKAGES))
    return [Path(spec.origin).parent for spec in specs if spec.origin]


def site_folders() -> list[Path]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(folder) for folder in (*site.getsitepackages(), *user)]


def own_node() -> Path | None:
    """The folder of the person's Node.js, if it is an unpacked release, as nvm and fnm keep."""
    node = shutil.which("node")
    folder = Path(node).resolve().parent.parent if node else None
    if folder is None or folder in (Path("/usr"), Path("/usr/local")):
        return None
    return folder if all((folder / part).exists() for part in ("LICENSE", NPM)) else None


def python_command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def python_variables() -> dict[str, str]:
    """The whole environment with which a guest's interpreter starts.

    A plan's own variables are set later, from inside: here they could choose code to run
    (`LD_PRELOAD`, `PYTHONPATH`) before there is any sandbox.
    """
    commands = os.path.dirname(sys.executable) + (f":{node}/bin" if (node := own_node()) else "")
    variables = {**FIXED_VARIABLES, "PATH": f"{commands}:/usr/local/bin:/usr/bin:/bin"}
    if site.ENABLE_USER_SITE:
        variables["PYTHONUSERBASE"] = site.getuserbase()
    else:
        variables["PYTHONNOUSERSITE"] = "1"
    if roots := {package.parent for package in guest_packages()} - {*site_folders()}:
        variables["PYTHONPATH"] = os.pathsep.join(sorted(map(str, roots)))
    return variables

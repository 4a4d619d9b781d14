"""Plans the sandbox of one App, Harness or Verifier."""

import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairtrial_formats.package import INCLUDE, MAIN, File, Files
from fairtrial_formats.plan import Resources, SandboxPlan
from fairtrial_project.manifests import Code
from fairtrial_project.packages import IGNORE_FILE, Gathering, Hidden, Packages
from fairtrial_project.problems import Key, Place, Problem, advice, quoted
from fairtrial_project.project import Opened
from fairtrial_project.requirements import logical_lines, requirement


@dataclass(frozen=True)
class Machine:
    """What an Environment's `runtime` sets for the sandboxes that run with it."""

    resources: Resources = field(default_factory=Resources)
    image: str | None = None
    dockerfile: str | None = None
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Sandbox:
    plan: SandboxPlan
    sources: frozenset[Path]
    """Every real folder and file that went into its package."""


def plan_sandbox(
    owner: Opened[Any],
    code: Code,
    key: Key,
    machine: Machine,
    hidden: Hidden,
    packages: Packages,
) -> Sandbox:
    """Problems are noted on `owner`, and the result means nothing until they are checked."""
    gathering = Gathering(owner.repository, hidden)
    with owner.at(*key):
        gathering.take(owner.folder, MAIN)
        for name in ("python", "check", "reward"):
            with owner.at(*key, name):
                check_entry(getattr(code, name, None), gathering.files)
    included: dict[str, Path] = {}
    for index, written in enumerate(code.include):
        with owner.at(*key, "include", index):
            name, folder = _included(owner, written, included)
            included[name] = folder
            gathering.take(folder, f"{INCLUDE}/{name}")
    plan = SandboxPlan(
        package=packages.add(gathering.files),
        network=code.network,
        requirements=read_requirements(owner, code, (*key, "requirements"), hidden),
        **vars(machine),
    )
    return Sandbox(plan, gathering.sources | {owner.folder, *included.values()})


def bare_sandbox(machine: Machine, packages: Packages) -> SandboxPlan:
    """One that holds none of the project's files."""
    return SandboxPlan(package=packages.add({f"{MAIN}/.empty": File(b"")}), **vars(machine))


def check_entry(entry: str | None, files: Files) -> None:
    file = entry.partition(":")[0] if entry else None
    if file and f"{MAIN}/{file}" not in files:
        present = [path.removeprefix(f"{MAIN}/") for path in files if path.endswith(".py")]
        raise Problem(
            f"{quoted(file)} is not in this manifest's folder, or {IGNORE_FILE} lists it."
            + (f" {advice(file, present)}" if present else "")
        )


def _included(owner: Opened[Any], written: str, taken: dict[str, Path]) -> tuple[str, Path]:
    folder = owner.repository.named(owner.folder, written)
    if not folder.is_dir():
        raise Problem(f"{quoted(written)} is a file. Include the folder that holds it.")
    # Code imports the folder by the name that the manifest uses, also if that is a symlink.
    name = posixpath.basename(posixpath.normpath(written))
    name = folder.name if name in (".", "..") else name
    if name in taken:
        raise Problem(f"Two included folders are named {quoted(name)}. Rename one.")
    return name, folder


def read_requirements(owner: Opened[Any], code: Code, key: Key, hidden: Hidden) -> tuple[str, ...]:
    found = []
    if isinstance(code.requirements, str):
        with owner.at(*key):
            path = owner.repository.named_file(owner.folder, code.requirements)
            hidden.check(owner.repository, path)
            for number, line in logical_lines(owner.repository.read(path, max_mb=4)):
                with owner.problems.at(Place(owner.repository.show(path), number)):
                    found.append(requirement(line))
    else:
        for index, line in enumerate(code.requirements):
            with owner.at(*key, index):
                found.append(requirement(line))
    return tuple(found)

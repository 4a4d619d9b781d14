"""Finds every file that a project's manifests lead to, by reading them as a run would."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairtrial_formats.document import digest_of
from fairtrial_formats.package import Files
from fairtrial_project.agents import open_agent_or_model
from fairtrial_project.benchmarks import resolve_benchmark
from fairtrial_project.environments import resolve_world
from fairtrial_project.harnesses import NATIVE
from fairtrial_project.instructions import read_instructions
from fairtrial_project.location import PROJECT_FILE
from fairtrial_project.manifests import EnvironmentManifest, HarnessManifest, VerifierManifest
from fairtrial_project.models import resolve_models
from fairtrial_project.packages import NOTHING, Packages
from fairtrial_project.problems import Place, Problems
from fairtrial_project.project import LAYOUT, Project
from fairtrial_project.replays import Replays
from fairtrial_project.repository import Repository
from fairtrial_project.sandboxes import Machine, plan_sandbox
from fairtrial_project.secrecy import Secrecy


@dataclass(frozen=True)
class _Traced(Repository):
    reached: dict[str, Path] = field(default_factory=dict)
    """Each path as it was asked for, and where it led."""

    def real(self, path: Path) -> Path:
        self.reached[os.path.normpath(path)] = real = super().real(path)
        return real

    def entries(self, folder: Path) -> list[str]:
        self.reached.setdefault(str(folder), folder)
        return super().entries(folder)


class _Unhashed(Packages):
    def add(self, files: Files) -> str:
        self.by_digest[digest := digest_of(b"%d" % len(self.by_digest))] = files
        return digest


class _Reader:
    def __init__(self, project: Project) -> None:
        self.project, self.packages, self.problems = project, _Unhashed(), Problems()
        self._read = set[tuple[str, str]]()

    def read(self, kind: str, *names: str | None) -> None:
        for name in filter(None, names):
            if (kind, name) not in self._read:
                self._read.add((kind, name))
                with self.problems.at(Place(name if "/" in name else LAYOUT[kind].format(name))):
                    getattr(self, f"_{kind.lower()}")(name)

    def _environment(self, name: str) -> None:
        opened = self.project.open("Environment", name, EnvironmentManifest)
        world = resolve_world(opened, None, Secrecy(self.project).from_apps(), self.packages)
        self.read("Agent", world.plan.model, *world.fixed_seats.values())

    def _benchmark(self, name: str) -> None:
        found = resolve_benchmark(self.project, name, None, self.packages)
        self.read("Agent", *(verifier.model for verifier in found.verifiers))
        self.read("Agent", found.world.plan.model, *found.world.fixed_seats.values())

    def _verifier(self, name: str) -> None:
        opened = self.project.open("Verifier", name, VerifierManifest)
        if not (opened.manifest.judge or opened.manifest.human):
            plan_sandbox(opened, opened.manifest, (), Machine(), NOTHING, self.packages)
        opened.problems.check()

    def _harness(self, name: str) -> None:
        opened = self.project.open("Harness", name, HarnessManifest)
        plan_sandbox(opened, opened.manifest, (), Machine(), NOTHING, self.packages)
        opened.problems.check()

    def _agent(self, name: str) -> None:
        opened = open_agent_or_model(self.project, name)
        resolve_models(opened, {}, Replays(self.project, (), 1, self.packages))
        read_instructions(opened, NOTHING)
        opened.problems.check()
        if opened.manifest.harness != NATIVE:
            self.read("Harness", opened.manifest.harness)


def reached_paths(project: Project, environment: str | None) -> dict[str, Path]:
    """The files and folders that the project, or one Environment, needs; and where each leads."""
    if not environment:
        return reached_by(project, {kind: project.names(kind) for kind in LAYOUT})
    project.open("Environment", environment, EnvironmentManifest)
    return reached_by(project, {"Environment": [environment]})


def reached_by(project: Project, objects: dict[str, list[str]]) -> dict[str, Path]:
    """`objects` gives their names, by kind."""
    traced = _Traced(**vars(project.repository))
    traced.real(project.root / PROJECT_FILE)
    reader = _Reader(replace(project, repository=traced))
    for kind, names in objects.items():
        reader.read(kind, *names)
    reader.problems.check()
    reached, inside = traced.reached, f"{traced.root}/"
    for files in reader.packages.by_digest.values():
        for file in files.values():
            if isinstance(file.source, Path) and (name := str(file.source)).startswith(inside):
                reached.setdefault(name, file.source)
    # A revision holds no symlink, so what was read through a link to a folder is copied there.
    for link, real in list(reached.items()):
        if link != str(real) and real.is_dir():
            beyond = f"{real}/"
            reached |= {
                f"{link}/{path.removeprefix(beyond)}": target
                for path, target in reached.items()
                if path.startswith(beyond)
            }
    return reached

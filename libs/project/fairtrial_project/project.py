"""Finds a project, and opens its manifests."""

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial_formats.document import Document, Json
from fairtrial_formats.errors import InputError
from fairtrial_project.fields import NAME, NAME_RULE
from fairtrial_project.location import PROJECT_FILE, project_root
from fairtrial_project.manifests import ProjectManifest, RemoteManifest
from fairtrial_project.problems import Place, Problem, Problems, advice, listed, quoted
from fairtrial_project.repository import Repository
from fairtrial_project.validation import checked
from fairtrial_project.yaml_values import parse_yaml

MAX_MANIFEST_MB = 1

LAYOUT = {
    "Environment": "environments/{}/environment.yaml",
    "Verifier": "verifiers/{}/verifier.yaml",
    "Benchmark": "benchmarks/{}/benchmark.yaml",
    "Harness": "harnesses/{}/harness.yaml",
    "Agent": "agents/{}.yaml",
}
_BUILT_IN = Path(__file__).resolve().with_name("builtin")
_MAY_BE_REMOTE = ("Environment", "Harness")


@dataclass(frozen=True)
class Opened[M: Document]:
    """A manifest, where it lies, and the problems found so far in what it names."""

    name: str
    manifest: M
    folder: Path
    repository: Repository
    place: Place
    problems: Problems = field(default_factory=Problems)

    def at(self, *key: str | int) -> AbstractContextManager[None]:
        return self.problems.at(self.place, key)

    def refuse(self, message: str, *key: str | int) -> None:
        self.problems.add(self.place, message, key)


@dataclass(frozen=True)
class Project:
    root: Path
    name: str
    repository: Repository
    not_secret: tuple[str, ...] = ()
    may_download: bool = True

    @classmethod
    def find(cls, start: Path) -> Project:
        """The project that holds `start`."""
        return cls.within(Repository.around(project_root(start)))

    @classmethod
    def within(cls, repository: Repository, *, may_download: bool = True) -> Project:
        folder = repository.shown_from
        found = checked(ProjectManifest, *read_yaml(repository, folder / PROJECT_FILE))
        return cls(folder, found.name, repository, found.not_secret, may_download)

    def names(self, kind: str) -> list[str]:
        """Every Environment, Verifier, Benchmark, Harness or Agent of the project."""
        paths = self.root.glob(LAYOUT[kind].format("*"))
        return names_among(kind, (path.relative_to(self.root).as_posix() for path in paths))

    def only(self, kind: str, flags: str) -> str:
        """The one object of a kind, for a command that names none."""
        names = self.names(kind)
        if not names:
            raise InputError(
                f"The project has no {kind}. Add {LAYOUT[kind].format('NAME')}, and use {flags}."
            )
        if len(names) > 1:
            raise InputError(f"Use {flags} to choose. The project's {kind}s: {listed(names)}.")
        return names[0]

    def open[M: Document](self, kind: str, name: str, model: type[M]) -> Opened[M]:
        repository, path = self._locate(kind, name)
        value, place = read_yaml(repository, path)
        if kind in _MAY_BE_REMOTE and isinstance(value, dict) and "source" in value:
            from fairtrial_project.remote.sources import fetch

            source = checked(RemoteManifest, value, place).source
            try:
                if not self.may_download:
                    raise Problem("A cluster downloads no source. Use `fairtrial run --remote`.")
                repository, path = fetch(source, path.name, label=f"{place.file} > ")
                value, place = read_yaml(repository, path)
            except Problem as problem:
                raise InputError(place.say(str(problem), ("source",))) from None
        folder = repository.real(path.parent)
        return Opened(name, checked(model, value, place), folder, repository, place)

    def _locate(self, kind: str, name: str) -> tuple[Repository, Path]:
        names, file = self.names(kind), LAYOUT[kind].format(name)
        if name not in names:
            shipped = built_in_harnesses() if kind == "Harness" else {}
            if name in shipped and not (self.root / file).parent.exists():
                return Repository(_BUILT_IN, _BUILT_IN, "built-in > "), shipped[name]
            others = [each for each in shipped if each != name]
            choices = ["native", *names, *others] if kind == "Harness" else names
            hint = advice(name, choices) if choices else f"Add {LAYOUT[kind].format('NAME')}."
            if os.path.exists(self.root / file.replace(".yaml", ".yml")):
                hint = f"Rename its .yml file to {file}."
            raise Problem(f"There is no {kind} named {quoted(name)}. {hint}")
        if not re.fullmatch(NAME, name):
            raise Problem(f"{quoted(name)} is not {NAME_RULE}. Rename the {kind}.")
        return self.repository, self.root / file


def names_among(kind: str, paths: Iterable[str]) -> list[str]:
    """The objects of a kind whose manifests are among these paths, which start in a project."""
    manifest = re.compile("([^./][^/]*)".join(map(re.escape, LAYOUT[kind].split("{}"))))
    return sorted(found[1] for found in map(manifest.fullmatch, paths) if found)


def built_in_harnesses() -> dict[str, Path]:
    """The manifests that come with fairtrial. A project's own folder of that name wins."""
    return {path.parent.name: path for path in sorted(_BUILT_IN.glob("*/harness.yaml"))}


def read_yaml(repository: Repository, path: Path) -> tuple[Json, Place]:
    text = repository.read(repository.real(path), MAX_MANIFEST_MB)
    value, place = parse_yaml(text, repository.show(path))
    return {} if value is None else value, place

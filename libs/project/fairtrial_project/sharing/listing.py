"""A revision: every file's path and hash. One that validates is safe to write into a folder."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath
from typing import Annotated, Literal, NamedTuple

import orjson
from pydantic import StringConstraints, model_validator

from fairtrial_formats.document import Digest, Document, digest_of
from fairtrial_formats.package import MAX_FILES, File
from fairtrial_project.fields import NAME
from fairtrial_project.location import PROJECT_FILE
from fairtrial_project.problems import quoted
from fairtrial_project.project import LAYOUT, names_among
from fairtrial_project.repository import is_private

GENERATED = ("__pycache__", ".venv", ".ds_store")
MAX_PACKAGES = 5000
_MAX_PATH_BYTES, _MAX_NAME_BYTES = 1024, 255


class Entry(NamedTuple):
    executable: bool
    sha256: str

    @classmethod
    def of(cls, file: File) -> Entry:
        return cls(file.executable, file.sha256())


def digest_of_entries(entries: dict[str, Entry]) -> str:
    """The digest of the package that holds these files."""
    return digest_of(orjson.dumps([(path, *entry) for path, entry in sorted(entries.items())]))


def folders_above(paths: Iterable[str]) -> set[str]:
    found = set[str]()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


def is_plain(path: str, project: str) -> bool:
    """A workspace may hold a git repository. Nothing may reach into the project's own."""
    names = path.split("/")
    if not path.isprintable() or "\\" in path or len(path.encode()) > _MAX_PATH_BYTES:
        return False
    for depth, name in enumerate(names):
        if name in ("", ".", "..") or len(name.encode()) > _MAX_NAME_BYTES:
            return False
        if name.casefold() == ".git":
            if PurePosixPath(project.casefold()).is_relative_to("/".join(names[:depth]).casefold()):
                return False
        elif is_private(name) or name.casefold() in GENERATED[:2]:
            return False
    return True


class Revision(Document):
    version: Literal[1] = 1
    project: str = ""
    """The project's folder. Paths start above it if its manifests reach outside it."""
    environment: Annotated[str, StringConstraints(pattern=f"^{NAME}$")] | None = None
    """The one Environment that it holds, if it is not the whole project."""
    packages: dict[Digest, dict[str, Entry]]
    """The files travel in packages, so that a push sends only those that have changed."""
    empty_folders: tuple[str, ...] = ()

    @cached_property
    def files(self) -> dict[str, Entry]:
        return {path: entry for held in self.packages.values() for path, entry in held.items()}

    @cached_property
    def digest(self) -> str:
        named = (self.version, self.project, self.environment, sorted(self.packages))
        return digest_of(orjson.dumps([*named, sorted(self.empty_folders)]))

    @property
    def project_file(self) -> str:
        return f"{self.project}/{PROJECT_FILE}" if self.project else PROJECT_FILE

    @property
    def contents(self) -> dict[str, list[str]]:
        """The names of its Environments, Verifiers, Benchmarks, Harnesses and Agents, by kind."""
        inside = self.project_file.removesuffix(PROJECT_FILE)
        paths = [path.removeprefix(inside) for path in self.files if path.startswith(inside)]
        return {kind: names_among(kind, paths) for kind in LAYOUT}

    @model_validator(mode="after")
    def _sound(self) -> Revision:
        paths = [*(path for held in self.packages.values() for path in held), *self.empty_folders]
        if len(paths) > MAX_FILES or len(self.packages) > MAX_PACKAGES:
            raise ValueError(f"it holds over {MAX_FILES:,} files, or {MAX_PACKAGES:,} packages")
        for path in paths:
            if not is_plain(path, self.project):
                raise ValueError(f"it may not hold the path {quoted(path)}")
        if len(set(paths)) < len(paths) or not folders_above(paths).isdisjoint(self.files):
            raise ValueError("two of its paths clash")
        if self.project_file not in self.files:
            raise ValueError(f"it holds no {PROJECT_FILE}")
        if any(digest_of_entries(held) != digest for digest, held in self.packages.items()):
            raise ValueError("a package's files are not those of its digest")
        return self

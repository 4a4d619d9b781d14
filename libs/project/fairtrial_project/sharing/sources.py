"""Gathers a revision: all that the manifests lead to, and whatever else is not ignored."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from fairtrial_formats.errors import InputError
from fairtrial_formats.package import MAX_BYTES, File, Files
from fairtrial_project.packages import IGNORE_FILE, NOTHING, Gathering, too_large
from fairtrial_project.problems import Problem
from fairtrial_project.project import Project
from fairtrial_project.repository import is_private
from fairtrial_project.sharing.listing import (
    GENERATED,
    Entry,
    Revision,
    digest_of_entries,
    folders_above,
)
from fairtrial_project.sharing.reach import reached_paths
from fairtrial_project.sharing.screening import is_env_file

_ALONE_FROM_BYTES = 1 << 20


@dataclass(frozen=True)
class Sources:
    revision: Revision
    packages: dict[str, Files]
    top: Path
    """The folder in which the revision's paths start."""
    size: int


@dataclass
class _Everything(Gathering):
    def leaves_out(self, path: Path) -> bool:
        """A `.env` file is taken, so that it is refused by name and not left behind in silence."""
        if is_env_file(path.name):
            return not path.is_file()
        return is_private(path.name) or path.name.casefold() in GENERATED


def project_files(project: Project, environment: str | None = None) -> dict[str, Path]:
    """Files and folders by their whole paths, each with the real one that it leads to."""
    reached = reached_paths(project, environment)
    rest = _Everything(
        project.repository, NOTHING, (".env",), ignore_files=(".gitignore", IGNORE_FILE)
    )
    folder = project.root / "environments" / environment if environment else project.root
    try:
        rest.take(project.repository.real(folder), str(folder))
    except Problem as problem:
        advice = f"No manifest needs it, so it may be listed in .gitignore or {IGNORE_FILE}."
        raise InputError(f"{problem}\n{advice}") from None
    return reached | {name: Path(str(file.source)) for name, file in rest.files.items()}


def gather_sources(project: Project, found: dict[str, Path], environment: str | None) -> Sources:
    top = Path(os.path.commonpath([project.root, *found]))
    inside = "" if top == project.root else f"{project.root.relative_to(top).as_posix()}/"
    groups: dict[str, dict[str, File]] = defaultdict(dict)
    folders, size = set[str](), 0
    for whole, real in found.items():
        path = whole[len(str(top)) + 1 :]
        if real.is_dir():
            folders.add(path)
            continue
        status = real.stat()
        if (size := size + status.st_size) > MAX_BYTES:
            raise Problem(too_large(f"{MAX_BYTES >> 30} GB"))
        owner = "/".join(path.removeprefix(inside).split("/")[:-1][:2])
        group = path if status.st_size >= _ALONE_FROM_BYTES else owner
        groups[group][path] = File(real, bool(status.st_mode & 0o100))
    listed, packages = {}, dict[str, Files]()
    for files in groups.values():
        entries = {path: Entry.of(file) for path, file in files.items()}
        digest = digest_of_entries(entries)
        listed[digest], packages[digest] = entries, files
    held = folders_above([*(path for files in groups.values() for path in files), *folders])
    try:
        revision = Revision(
            project=inside.removesuffix("/"),
            environment=environment,
            packages=listed,
            empty_folders=tuple(sorted(folders - held - {""})),
        )
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"This cannot be a revision: {reason}.") from None
    return Sources(revision, packages, top, size)

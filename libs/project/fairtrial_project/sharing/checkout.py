"""Writes a revision into a folder, and loses no edit that was made there."""

import os
import shutil
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fairtrial_formats.document import Document
from fairtrial_formats.errors import FairtrialError, InputError
from fairtrial_formats.package import MAX_BYTES, File
from fairtrial_project.problems import listed
from fairtrial_project.repository import Repository
from fairtrial_project.sharing.listing import Entry, Revision, folders_above, is_plain

Fetch = Callable[[str], Iterable[bytes]]
"""Takes a package's digest, and gives its zip file in pieces."""
_BROKEN_LINK = Entry(False, "")


class Base(Document):
    """Each file as it was last pushed or pulled. One that is still so may be replaced."""

    version: Literal[1] = 1
    files: dict[str, Entry]
    revision: str = ""
    """The last one that held the whole project."""

    def with_revision(self, revision: Revision) -> Base:
        if not revision.environment:
            return Base(files=revision.files, revision=revision.digest)
        # An Environment's pull leaves a project's file alone, and so could not give one back.
        kept = {path: self.files[path] for path in self.files.keys() & {revision.project_file}}
        return Base(files=self.files | revision.files | kept, revision=self.revision)


@dataclass
class Changes:
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Edited here, and not changed in the revision."""


def top_for(project: Path, revision: Revision) -> Path:
    """Where the revision's paths start, if the project that exists in `project` is to take it."""
    if not revision.project:
        return project
    top = Path(str(project).removesuffix(f"/{revision.project}"))
    if top == project or not top.is_relative_to(Repository.around(project).root):
        raise InputError(
            f"This revision holds files from around its project, which it has at "
            f"{revision.project} in a repository. Pull it into a new folder, with --into DIR."
        )
    return top


def _present(path: Path) -> Entry | None:
    if path.is_file():
        return Entry.of(File(path, bool(path.stat().st_mode & 0o100)))
    return _BROKEN_LINK if path.is_symlink() else None


def _compare(top: Path, revision: Revision, base: Base, force: bool) -> Changes:
    changes, clashes = Changes(), []
    own = f"{revision.project}/environments/{revision.environment}/".removeprefix("/")
    earlier = (path for path in base.files if path.startswith(own) or not revision.environment)
    gone = (path for path in earlier if is_plain(path, revision.project))
    known = folders_above(base.files)
    for path in sorted({*revision.files, *gone}):
        here, then, wanted = _present(top / path), base.files.get(path), revision.files.get(path)
        if here == wanted or (here and revision.environment and path == revision.project_file):
            continue
        # A hook added to a git repository that was here already is as bad as a file replaced.
        git = "".join(path.partition("/.git/")[:2]).removesuffix("/") if "/.git/" in path else ""
        intrudes = git and git not in known and os.path.lexists(top / git)
        if force or (here in (None, then) and not intrudes):
            (changes.written if wanted else changes.removed).append(path)
        elif wanted == then:
            changes.kept.append(path)
        else:
            clashes.append(path)
    if clashes:
        raise InputError(
            f"Nothing was changed, since that would lose what is here in: {listed(clashes)}. "
            "Pull into another folder with --into DIR to compare, or overwrite with --force."
        )
    return changes


def _check_places(top: Path, revision: Revision, changes: Changes) -> None:
    paths, removed = [*changes.written, *changes.removed], set(changes.removed)
    for folder in {*folders_above([*paths, *revision.empty_folders]), *revision.empty_folders}:
        place = top / folder
        if place.is_symlink():
            raise InputError(f"{place} is a symlink, and a pull writes through none. Move it.")
        if place.exists() and not place.is_dir() and folder not in removed:
            raise InputError(f"{place} is a file, where the revision has a folder. Move it.")
    for place in (top / path for path in paths):
        if place.is_dir() and not place.is_symlink():
            inside = (each for each in place.rglob("*") if not each.is_dir())
            if any(each.relative_to(top).as_posix() not in removed for each in inside):
                raise InputError(f"{place} is a folder, where the revision has a file. Move it.")


def _download(revision: Revision, paths: list[str], fetch: Fetch, scratch: Path) -> dict[str, Path]:
    """Each file is checked against the listing, and no other is taken from a package."""
    wanted, drafts, size = set(paths), dict[str, Path](), 0
    for digest, held in revision.packages.items():
        if not (names := sorted(wanted.intersection(held))):
            continue
        with (scratch / "package").open("wb") as file:
            file.writelines(fetch(digest))
        try:
            with zipfile.ZipFile(scratch / "package") as package:
                for name in names:
                    if (size := size + package.getinfo(name).file_size) > MAX_BYTES:
                        raise ValueError(f"it holds over {MAX_BYTES >> 30} GB")
                    drafts[name] = draft = scratch / str(len(drafts))
                    flags, mode = (
                        os.O_WRONLY | os.O_CREAT,
                        0o777 if held[name].executable else 0o666,
                    )
                    with (
                        package.open(name) as source,
                        open(os.open(draft, flags, mode), "wb") as to,
                    ):
                        shutil.copyfileobj(source, to)
                    if File(draft).sha256() != held[name].sha256:
                        raise ValueError(f"{name} is not the file that it lists")
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise FairtrialError(f"The revision is damaged, so nothing changed: {error}.") from None
    return drafts


def check_out(top: Path, revision: Revision, fetch: Fetch, base: Base, force: bool) -> Changes:
    """Nothing is touched until every file has arrived."""
    changes = _compare(top, revision, base, force)
    _check_places(top, revision, changes)
    top.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=top, prefix=".pull-") as scratch:
        drafts = _download(revision, changes.written, fetch, Path(scratch))
        for path in changes.removed:
            (top / path).unlink()
        for folder in sorted(folders_above(changes.removed), reverse=True):
            with suppress(OSError):
                (top / folder).rmdir()
        for folder in {*folders_above(drafts), *revision.empty_folders}:
            (top / folder).mkdir(parents=True, exist_ok=True)
        for path, draft in drafts.items():
            draft.replace(top / path)
    if not top.is_relative_to(Repository.around(top / revision.project).root):
        # This marks how far the project's manifests may reach. `git init` accepts it.
        (top / ".git").mkdir(exist_ok=True)
    return changes

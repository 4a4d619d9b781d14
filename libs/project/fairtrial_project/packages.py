"""Gathers the files of a package, and keeps out those that its code must not see."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial_formats.package import MAX_BYTES, MAX_FILES, File, Files, package_digest
from fairtrial_project.problems import Problem, quoted
from fairtrial_project.repository import Repository, is_private

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORE_FILE = ".fairtrialignore"
_LEFT_OUT = ("__pycache__", ".venv", ".DS_Store", IGNORE_FILE)
_MAX_DEPTH = 100

_Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]
"""Each ignore file in force, outermost first, with the way from it to the folder in hand."""


@dataclass(frozen=True)
class Hidden:
    """The real files and folders that one kind of code may not see, each with what it is."""

    reader: str
    paths: Mapping[Path, str]

    def owner_of(self, real: Path) -> str | None:
        return next(filter(None, map(self.paths.get, (real, *real.parents))), None)

    def check(self, repository: Repository, real: Path) -> None:
        if owner := self.owner_of(real):
            raise Problem(
                f"{self.reader} must not see {repository.show(real)}: it belongs to {owner}. "
                "Keep the two in separate folders, with no `include` or symlink between them."
            )


NOTHING = Hidden("", {})


class Packages:
    """The packages of one Job, by digest."""

    def __init__(self) -> None:
        self.by_digest: dict[str, Files] = {}

    def add(self, files: Files) -> str:
        # The Apps of an Environment mostly have one package, which is hashed once.
        for digest, known in islice(reversed(self.by_digest.items()), 16):
            if known == files:
                return digest
        try:
            digest = package_digest(files)
        except OSError as error:
            raise Problem(f"{error.filename} cannot be read: {error.strerror}.") from None
        self.by_digest[digest] = files
        return digest


@dataclass
class Gathering:
    """One package in the making."""

    repository: Repository
    hidden: Hidden
    also: tuple[str, ...] = ()
    """The starts of names that are taken here, though they are private anywhere else."""
    ignore_files: tuple[str, ...] = (IGNORE_FILE,)
    files: dict[str, File] = field(default_factory=dict)
    empty_folders: list[str] = field(default_factory=list)
    _entries: int = 0
    _bytes: int = 0

    @property
    def sources(self) -> frozenset[Path]:
        return frozenset(f.source for f in self.files.values() if isinstance(f.source, Path))

    def take(self, folder: Path, under: str) -> None:
        self.hidden.check(self.repository, folder)
        ignores: _Ignores = ()
        for above in reversed(folder.parents):
            if above.is_relative_to(self.repository.root):
                ignores += self._ignores(above, f"{folder.relative_to(above).as_posix()}/")
        self._walk((folder,), under, ignores)

    def leaves_out(self, path: Path) -> bool:
        name = path.name
        return name in _LEFT_OUT or (is_private(name) and not name.startswith(self.also))

    def _walk(self, trail: tuple[Path, ...], under: str, ignores: _Ignores) -> None:
        ignores += self._ignores(trail[-1], "")
        if not (kept := [*self._kept(trail[-1], ignores)]):
            self.empty_folders.append(under)
        for name, real in kept:
            if not real.is_dir():
                self._add(f"{under}/{name}", real)
            elif real in trail or len(trail) > _MAX_DEPTH:
                raise Problem(
                    f"{self.repository.show(trail[-1] / name)} is a symlink loop, "
                    f"or lies more than {_MAX_DEPTH} folders deep."
                )
            else:
                deeper = tuple((f"{way}{name}/", spec) for way, spec in ignores)
                self._walk((*trail, real), f"{under}/{name}", deeper)

    def _kept(self, folder: Path, ignores: _Ignores) -> Iterator[tuple[str, Path]]:
        for name in self.repository.entries(folder):
            path = folder / name
            if self.leaves_out(path) or _is_ignored(path, ignores):
                continue
            if not name.isprintable() or "\\" in name:
                shown = quoted(self.repository.show(path))
                raise Problem(f"{shown} has a name that is not plain text. Rename it.")
            self._entries += 1
            if self._entries > MAX_FILES:
                raise Problem(too_large(f"{MAX_FILES:,} files and folders"))
            # A link must not lead into what is private, such as the project's own .git.
            is_plain = self.also and not path.is_symlink() and (path.is_file() or path.is_dir())
            real = path if is_plain else self.repository.real(path)
            self.hidden.check(self.repository, real)
            yield name, real

    def _add(self, name: str, real: Path) -> None:
        status = real.stat()
        self._bytes += status.st_size
        if self._bytes > MAX_BYTES:
            raise Problem(too_large(f"{MAX_BYTES >> 30} GB"))
        self.files[name] = File(real, bool(status.st_mode & 0o100))

    def _ignores(self, folder: Path, way: str) -> _Ignores:
        present = filter(os.path.lexists, (folder / name for name in self.ignore_files))
        return tuple((way, self._patterns(path)) for path in present)

    def _patterns(self, path: Path) -> GitIgnoreSpec:
        from pathspec import GitIgnoreSpec

        text = self.repository.read(self.repository.real(path), max_mb=1)
        try:
            return GitIgnoreSpec.from_lines(text.splitlines())
        except ValueError as error:
            raise Problem(f"{self.repository.show(path)}: {error}") from None


def _is_ignored(path: Path, ignores: _Ignores) -> bool:
    for way, spec in reversed(ignores):
        verdict = spec.check_file(way + path.name + "/" * os.path.isdir(path)).include
        if verdict is not None:
            return verdict
    return False


def too_large(limit: str) -> str:
    return f"The package holds more than {limit}. List what it does not need in {IGNORE_FILE}."

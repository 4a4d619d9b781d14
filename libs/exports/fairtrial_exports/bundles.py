"""A Job's whole folder as one zip file, in which the signatures still hold."""

import errno
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fairtrial_evidence.marks import refuse_foreign
from fairtrial_exports.selection import Selection
from fairtrial_formats.document import Document
from fairtrial_formats.errors import InputError
from fairtrial_project.problems import Problem, quoted
from fairtrial_project.remote.archives import Unpacker

MAX_FILES = 5_000_000
MAX_FILE_MB = 1024
_ALWAYS_ALLOWED_MB = 256
_MAX_RATIO = 100
_LABEL, _JOB = "bundle.json", "job/"


class Label(Document):
    """`bundle.json`, the first entry. Nothing signs it, so it says no more than what follows."""

    format: Literal["fairtrial-bundle"]
    version: Literal[1]


def _files(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _files(entry.path, f"{prefix}{entry.name}/")
        elif entry.is_file(follow_symlinks=False):
            yield entry.path, prefix + entry.name
        else:
            raise InputError(f"{entry.path} is not a regular file, so it is no part of the Job.")


def write_bundle(selection: Selection, path: Path) -> int:
    refuse_foreign(selection.folder, "bundled")
    # A Job that was reopened keeps its old envelope until it has a new result.
    if not (selection.folder / "result.json").exists():
        raise InputError("This Job has no signed result yet. Let it end, or resume or cancel it.")
    if len(selection.trials) < len(selection.result.trials):
        raise InputError("A bundle holds the whole Job. Leave out --agent and --min-score.")
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as bundle:
        bundle.writestr(_LABEL, Label(format="fairtrial-bundle", version=1).to_json())
        for source, name in _files(str(selection.folder), _JOB):
            bundle.write(source, name)
    return len(selection.trials)


def is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    allowed = max(_ALWAYS_ALLOWED_MB, _MAX_RATIO * path.stat().st_size >> 20)
    with path.open("rb") as file:
        for name, member in Unpacker(MAX_FILES, allowed, MAX_FILE_MB).members(file):
            yield name, member.content


def _unpack(path: Path, folder: Path) -> None:
    members = _members(path) if is_zip(path) else iter(())
    name, content = next(members, ("", b""))
    if name != _LABEL:
        raise Problem(f"It does not start with {_LABEL}. `fairtrial job export` makes bundles.")
    try:
        Label.model_validate_json(content)
    except ValueError:
        raise Problem(f"Its {_LABEL} is damaged, or from a newer version.") from None
    made = set()
    folder.mkdir(mode=0o700)
    for name, content in members:
        if not name.startswith(_JOB):
            raise Problem(f"Its entry {quoted(name)} lies outside {_JOB}.")
        place = f"{folder}/{name.removeprefix(_JOB)}"
        try:
            if (parent := os.path.dirname(place)) not in made:
                os.makedirs(parent, exist_ok=True)
                made.add(parent)
            with open(place, "xb") as file:
                file.write(content)
        except FileExistsError, NotADirectoryError:
            raise Problem(f"Its entry {quoted(name)} clashes with another.") from None
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise Problem(f"Its entry {quoted(name)} has too long a name.") from None
            raise


def unpack_bundle(path: Path, folder: Path) -> None:
    """Write the Job's files into a new, private folder. Nothing in them is trusted yet."""
    try:
        _unpack(path, folder)
    except Problem as problem:
        raise InputError(f"{path} is not a sound bundle. {problem}") from None


@contextmanager
def opened_bundle(path: Path) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        unpack_bundle(path, folder := Path(scratch, "job"))
        yield folder

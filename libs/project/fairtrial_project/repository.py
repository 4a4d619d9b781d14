"""The boundary that no path in a manifest, and no symlink, may cross."""

import io
import os
import stat
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from fairtrial_formats.errors import InputError
from fairtrial_project.problems import Place, Problem, nearest, quoted

_MAX_PATH = 1024


def is_private(name: str) -> bool:
    # Folded, because on macOS `.GIT` opens `.git`.
    folded = name.casefold()
    return folded in (".git", ".fairtrial") or folded.startswith(".env")


@dataclass(frozen=True)
class Repository:
    root: Path
    shown_from: Path
    """Messages name files relative to this folder."""
    label: str = ""

    @classmethod
    def around(cls, project: Path) -> Repository:
        # A dotfiles repository at home would put everything that the user owns within reach.
        home = Path(os.path.realpath(os.path.expanduser("~")))
        for folder in (project, *project.parents):
            if home.is_relative_to(folder):
                break
            if os.path.lexists(folder / ".git"):
                return cls(folder, project)
        return cls(project, project)

    def show(self, path: Path) -> str:
        return self.label + Path(os.path.relpath(path, self.shown_from)).as_posix()

    def named(self, folder: Path, written: str) -> Path:
        """The real file or folder that a manifest in `folder` means by `written`."""
        if not 0 < len(written) <= _MAX_PATH or not written.isprintable():
            raise Problem(f"{quoted(written)} is not a path.")
        if os.path.isabs(written) or written.startswith("~"):
            raise Problem(
                f"{quoted(written)} is a path of one machine. "
                "Put the file in the repository, and give a relative path."
            )
        return self.real(folder / written)

    def named_file(self, folder: Path, written: str) -> Path:
        path = self.named(folder, written)
        if path.is_dir():
            raise Problem(f"{self.show(path)} is a folder, and a file is needed.")
        return path

    def real(self, path: Path) -> Path:
        """Where `path` leads, provided that a project may read it."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            raise Problem(
                f"{self.show(path)} leads outside the repository. Copy what it needs into it."
            )
        if private := next(filter(is_private, real.relative_to(self.root).parts), None):
            raise Problem(f"{self.show(path)} leads into {private}, which a project may not read.")
        try:
            mode = real.stat().st_mode
        except FileNotFoundError:
            raise Problem(f"{self.show(path)} does not exist.{_neighbour(real)}") from None
        except OSError as error:
            raise Problem(f"{self.show(path)} cannot be read: {error.strerror}.") from None
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise Problem(f"{self.show(path)} is a pipe, socket or device, not a regular file.")
        return real

    def entries(self, folder: Path) -> list[str]:
        try:
            return sorted(os.listdir(folder))
        except OSError as error:
            raise Problem(f"{self.show(folder)} cannot be read: {error.strerror}.") from None

    def read(self, path: Path, max_mb: int) -> str:
        """The text of a file that `real` has admitted, with every line ending as a line feed."""
        return read_text(path, self.show(path), max_mb)


def read_text(path: Path, shown: str, max_mb: int) -> str:
    """`path` may be a pipe, whose size is not known beforehand."""
    limit = max_mb << 20
    try:
        with path.open("rb") as file:
            pieces = islice(iter(partial(file.read, 1 << 20), b""), max_mb + 1)
            if path.stat().st_size > limit or len(content := b"".join(pieces)) > limit:
                raise Problem(f"{shown} is larger than the limit of {max_mb} MB.")
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except OSError as error:
        raise Problem(f"{shown} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        place = Place(shown, error.object.count(b"\n", 0, error.start) + 1)
        raise InputError(place.say("This is not UTF-8. Save the file as UTF-8.")) from None


def _neighbour(missing: Path) -> str:
    names = os.listdir(missing.parent) if os.access(missing.parent, os.R_OK) else []
    close = nearest(missing.name, names)
    return f" Did you mean {quoted(close)}?" if close else ""

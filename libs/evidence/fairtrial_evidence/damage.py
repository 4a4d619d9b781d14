"""Stored files may have been edited, or imported from anyone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairtrial_formats.errors import FairtrialError


def _unreadable(path: Path, reason: str | None) -> FairtrialError:
    return FairtrialError(
        f"Cannot read {path}: {reason}. `fairtrial verify` tells what has changed."
    )


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn whatever malformed content raises into a message that names its place."""
    try:
        yield
    except ValueError, LookupError, TypeError, AttributeError:
        raise _unreadable(path, "it is damaged, or too new") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """The same, and for a file that cannot be opened."""
    try:
        with parsing(path):
            yield
    except OSError as error:
        raise _unreadable(path, error.strerror) from None

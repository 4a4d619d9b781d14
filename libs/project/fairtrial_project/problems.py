"""Collects what is wrong with a project's files, so that all of it is reported at once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from fairtrial_formats.errors import InputError

Key = tuple[str | int, ...]
"""The way from the top of a document to one of its values."""

MAX_SHOWN = 20


class Problem(InputError):
    """Something wrong with a value, said by code that does not know where the value is written."""


class Place(NamedTuple):
    """A document, or the part of one under `prefix`."""

    file: str
    line: int = 1
    lines: Mapping[Key, int] = {}
    prefix: Key = ()

    def line_of(self, key: Key) -> int:
        whole = self.prefix + key
        ancestors = (whole[:length] for length in range(len(whole), 0, -1))
        return next((self.lines[found] for found in ancestors if found in self.lines), self.line)

    def say(self, message: str, key: Key = ()) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)
        subject = f"{path[1:121] if path[0] == '.' else path[:120]}: " if path else ""
        return _printable(f"{self.file}:{self.line_of(key)}: {subject}{message}")


class Problems:
    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def add(self, place: Place, message: str, key: Key = ()) -> None:
        self._found[place.say(message, key)] = None
        if len(self._found) > MAX_SHOWN:
            self.check()

    @contextmanager
    def at(self, place: Place, key: Key = ()) -> Iterator[None]:
        """Note a failure of the block, and carry on after it."""
        try:
            yield
        except Problem as problem:
            self.add(place, str(problem), key)
        except InputError as located:
            self._found.update(dict.fromkeys(str(located).splitlines()))

    def check(self) -> None:
        if self._found:
            shown = list(self._found)[:MAX_SHOWN]
            if len(self._found) > MAX_SHOWN:
                shown.append(f"Only the first {MAX_SHOWN} problems are shown.")
            raise InputError("\n".join(shown))


def quoted(value: object) -> str:
    text = repr(value[:200] if isinstance(value, str) else value)
    return text if len(text) <= 100 else text[:97] + "..."


def listed(names: Iterable[str]) -> str:
    everything = list(names)
    more = f" and {len(everything) - MAX_SHOWN} more" if len(everything) > MAX_SHOWN else ""
    return _printable(", ".join(name[:80] for name in everything[:MAX_SHOWN]) + more)


def first_of(lines: Sequence[str]) -> list[str]:
    more = len(lines) - MAX_SHOWN
    return [*lines[:MAX_SHOWN], f"And {more:,} more."] if more > 0 else [*lines]


def nearest(wrong: str, names: Iterable[str], likeness: float = 0.6) -> str | None:
    from difflib import get_close_matches

    folded = {name[:200].casefold(): name for name in islice(names, 5000)}
    close = get_close_matches(wrong[:200].casefold(), folded, n=1, cutoff=likeness)
    return folded[close[0]] if close else None


def advice(wrong: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest right name, or else all of them."""
    choices = list(names)
    if close := nearest(wrong, choices):
        return f"Did you mean {quoted(close)}?"
    return f"Choose from: {listed(choices)}." if choices else "There are none."


def _printable(text: str) -> str:
    # Keys and file names are anyone's text, and must not steer the reader's terminal.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

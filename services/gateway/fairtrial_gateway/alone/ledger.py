"""What each key used: a short line for each call, in a file for each day (UTC)."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from fairtrial_gateway.totals import Entry, Total, today

if TYPE_CHECKING:  # Reading the ledger needs no HTTP library.
    from fairtrial_gateway.report import Report


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: tuple[str, int] | None = None

    def add(self, key: str, report: Report) -> None:
        entry = Entry.of(key, report)
        # The line break comes first, so that a line cut short by a crash spoils no other.
        os.write(self._descriptor(), b"\n" + orjson.dumps(tuple(entry)))

    def totals(self, since: str) -> list[Total]:
        found: dict[tuple[str, str, str], Total] = {}
        for day, entry in self._entries(since):
            place = day, entry.key, entry.model
            if place not in found:
                found[place] = Total(*place)
            found[place].add(entry)
        return [found[place] for place in sorted(found)]

    def _entries(self, since: str) -> Iterator[tuple[str, Entry]]:
        for path in sorted(self._folder.glob("*.jsonl")):
            if (day := path.stem) >= since:
                with path.open("rb") as lines:
                    for line in lines:
                        with suppress(ValueError, TypeError):
                            yield day, Entry(*orjson.loads(line))

    def _descriptor(self) -> int:
        day = today()
        if self._open is None or self._open[0] != day:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            descriptor = os.open(self._folder / f"{day}.jsonl", flags, 0o600)
            if self._open:
                os.close(self._open[1])
            self._open = day, descriptor
        return self._open[1]

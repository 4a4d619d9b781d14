"""What each key used: a short line for each call, in a file for each day (UTC)."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

if TYPE_CHECKING:  # Reading the ledger needs no HTTP library.
    from fairtrial_gateway.report import Report


class Entry(NamedTuple):
    version: int
    key: str
    model: str
    failed: bool
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: str | None
    begun: bool = False
    """Whether a provider set to work on it, and so may bill it though it failed."""

    @classmethod
    def of(cls, key: str, report: "Report") -> "Entry":
        usage, cost = report.usage, report.cost_usd
        return cls(
            1,
            key,
            report.model,
            report.error is not None,
            usage.input_tokens if usage else None,
            usage.output_tokens if usage else None,
            None if cost is None else str(cost),
            report.received is not None,
        )


@dataclass
class Total:
    day: str
    key: str
    model: str
    calls: int = 0
    failed: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: Decimal | None = None
    """The sum of the costs that are known."""
    unpriced: int = 0
    """Calls that were answered, or cut short, at an unknown cost."""

    def add(self, entry: Entry) -> None:
        self.calls += 1
        self.failed += entry.failed
        if entry.input_tokens is not None and entry.output_tokens is not None:
            self.input_tokens = (self.input_tokens or 0) + entry.input_tokens
            self.output_tokens = (self.output_tokens or 0) + entry.output_tokens
        if entry.cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + Decimal(entry.cost_usd)
        elif entry.begun or not entry.failed:
            self.unpriced += 1


def today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: tuple[str, int] | None = None

    def add(self, key: str, report: "Report") -> None:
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

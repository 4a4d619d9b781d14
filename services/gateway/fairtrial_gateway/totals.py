"""What a key used of a model in one call, and in one day (UTC)."""

import time
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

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
    def of(cls, key: str, report: Report) -> Entry:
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

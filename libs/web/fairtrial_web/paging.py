"""One page of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil


@dataclass(frozen=True)
class Page[Item]:
    items: Sequence[Item]
    number: int
    last: int
    total: int


def page_of[Item](items: Sequence[Item], number: int | None, size: int) -> Page[Item]:
    """A number that is out of range, as after a narrower filter, gives the nearest page."""
    last = max(1, ceil(len(items) / size))
    number = min(number or 1, last)
    return Page(items[(number - 1) * size : number * size], number, last, len(items))

"""Cuts a long list into pages."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from fairtrial_formats.errors import InputError

_USUAL_PAGE, _LARGEST_PAGE = 50, 500


class _Paged(Protocol):
    page_size: int
    page_token: str


async def page_of[Item](
    request: _Paged,
    read: Callable[[int, int], Awaitable[list[Item]]],
    position: Callable[[Item], int],
) -> tuple[list[Item], str]:
    """A page, and the next one's token. `read` takes how many, and the position to go on from."""
    size, token = min(request.page_size or _USUAL_PAGE, _LARGEST_PAGE), request.page_token
    if token and not (token.isascii() and token.isdecimal() and len(token) < 18):
        raise InputError("That is not a page token.")
    items = await read(size + 1, int(token or 0))
    return items[:size], str(position(items[size - 1])) if len(items) > size else ""

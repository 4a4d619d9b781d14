"""Whose turn it is, and whose play is over."""

import asyncio
from collections.abc import Sequence


class Turns:
    def __init__(self, seats: Sequence[str]) -> None:
        self._seats = list(seats)
        self._current: str | None = seats[0]
        self._rotating = True
        self._over = {seat: asyncio.Event() for seat in seats}
        self._moved = {seat: asyncio.Event() for seat in seats}

    def is_over(self, seat: str) -> bool:
        return self._over[seat].is_set()

    def may_act(self, seat: str) -> bool:
        return self._current in (seat, None) and not self.is_over(seat)

    async def wait_for_turn(self, seat: str) -> None:
        """Return when the seat may act, or when its play is over."""
        while not (self.may_act(seat) or self.is_over(seat)):
            self._moved[seat].clear()
            await self._moved[seat].wait()

    async def wait_until_over(self, seat: str) -> None:
        await self._over[seat].wait()

    def rotate(self) -> None:
        """Give the turn to the next seat that is still playing."""
        start = self._seats.index(self._current or self._seats[-1]) + 1
        order = self._seats[start:] + self._seats[:start]
        self._current = next((seat for seat in order if not self.is_over(seat)), self._current)
        self._wake()

    def give(self, seat: str | None) -> None:
        """Follow an App's `turn()`. If it waits for a seat that has left, nobody can play on."""
        self._current, self._rotating = seat, False
        if seat is not None and self.is_over(seat):
            self.end()
        self._wake()

    def leave(self, seat: str) -> None:
        self._over[seat].set()
        self._moved[seat].set()
        if self._current == seat and self._rotating:
            self.rotate()
        elif self._current == seat:
            self.end()

    def end(self) -> None:
        for event in (*self._over.values(), *self._moved.values()):
            event.set()

    def _wake(self) -> None:
        for seat in self._seats if self._current is None else [self._current]:
            self._moved[seat].set()

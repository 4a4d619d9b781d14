"""Budgets that hold across gateways. A call is written down before it is sent."""

import asyncio
import itertools
import secrets
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from fairtrial_cluster.database import Connection, Database
from fairtrial_cluster.draws import Draw, Drawn, storable
from fairtrial_formats.errors import Unreachable
from fairtrial_gateway.budget import Budget, share_of
from fairtrial_gateway.refusal import refuse

_POLL_SECONDS = 0.1
_PARTING_SECONDS = 5


class Treasury:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.database, self.lease_seconds = database, lease_seconds
        self.writers = set[asyncio.Task[None]]()

    @property
    def silence(self) -> timedelta:
        return self.database.silence(self.lease_seconds)

    async def open(self, name: str, cap: Decimal, spent: Decimal) -> Budget:
        """`spent` is what records show to be gone already."""
        draw = Draw(name, secrets.token_hex(8))
        if spent:
            await self.database.run(partial(draw.carry_over, spent=spent))
        return _SharedBudget(self, draw, cap)

    def start(self, writing: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self.writers.add(task := asyncio.create_task(writing))
        task.add_done_callback(self.writers.discard)
        return task


@asynccontextmanager
async def open_treasury(database: Database, lease_seconds: float) -> AsyncIterator[Treasury]:
    treasury = Treasury(database, lease_seconds)
    try:
        yield treasury
    finally:
        if treasury.writers:
            await asyncio.wait(treasury.writers, timeout=_PARTING_SECONDS)
        for task in treasury.writers:
            task.cancel()


class _SharedBudget(Budget):
    """`spent` is this gateway's own."""

    def __init__(self, treasury: Treasury, draw: Draw, cap: Decimal) -> None:
        super().__init__(cap, shared=True)
        self._treasury, self._draw, self._others = treasury, draw, Drawn()
        self._line, self._writing = asyncio.Lock(), asyncio.Lock()
        self._versions = itertools.count(1)
        self._settled, self._unwritten = asyncio.Event(), asyncio.Event()
        self._writer: asyncio.Task[None] | None = None

    @property
    def left(self) -> Decimal:
        return super().left - self._others.spent

    def waits_on_others(self, amount: Decimal) -> bool:
        return True

    async def reserve(self, amount: Decimal) -> Decimal:
        # Sums of such amounts are exact, so what is held comes back to 0.
        amount = storable(amount)
        async with self._line:
            while (held := await self._try_to_hold(amount)) is None:
                self._settled.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await self._settled.wait()
        return held

    def settle(self, held: Decimal, cost: Decimal) -> None:
        super().settle(held, storable(cost))
        self._settled.set()
        self._unwritten.set()
        self._keep_writing()

    async def _try_to_hold(self, amount: Decimal) -> Decimal | None:
        async def hold(connection: Connection) -> Decimal | None:
            self._others = await self._draw.others(connection, self._treasury.silence)
            held = share_of(amount, self.left, self._held + self._others.held)
            # Also when it must wait: an earlier try may have been committed, unknown to us.
            await self._write(connection, held or Decimal(0))
            return held

        async with self._writing:
            try:
                held = await self._treasury.database.transact(hold)
                self._held += held or 0
            except BaseException as error:
                self._unwritten.set()
                if isinstance(error, Unreachable):
                    raise refuse(503, "storage_failed", f"{error} No call was made.") from None
                raise
            finally:
                self._keep_writing()
        return held

    async def _write(self, connection: Connection, more: Decimal = Decimal(0)) -> None:
        own = Drawn(self.spent, self._held + more)
        await self._draw.write(connection, next(self._versions), own)

    def _keep_writing(self) -> None:
        if self._writer is None or self._writer.done():
            self._writer = self._treasury.start(self._write_while_drawing())

    async def _write_while_drawing(self) -> None:
        """Writes each settlement, and renews what is held."""
        while self._held or self._unwritten.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(self._treasury.lease_seconds / 4):
                    await self._unwritten.wait()
            async with self._writing:
                self._unwritten.clear()
                try:
                    await self._treasury.database.run(self._write)
                except Unreachable:
                    self._unwritten.set()

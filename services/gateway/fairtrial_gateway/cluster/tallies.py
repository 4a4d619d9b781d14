"""Counts what each key uses at the endpoint, and writes the counts down a moment later."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from datetime import date
from typing import Any

from fairtrial_cluster.access import Principal
from fairtrial_cluster.database import Database
from fairtrial_cluster.draws import storable
from fairtrial_cluster.usage import Used, holder_of, record_usage
from fairtrial_gateway.report import Report
from fairtrial_gateway.totals import Entry, Total, today
from fairtrial_wire import telemetry

_GATHER_SECONDS = 0.25
_PARTING_SECONDS = 5
_Place = tuple[str, str, str]
"""A day, a key and a model."""


class Tallies:
    def __init__(self, database: Database) -> None:
        self._database, self._gateway = database, secrets.token_hex(8)
        self._totals: dict[_Place, Total] = {}
        self._unwritten: dict[_Place, Principal] = {}
        self._due, self._day = asyncio.Event(), today()

    def add(self, principal: Principal, report: Report) -> None:
        # A name gets a row once a model has answered to it, so that typing errors make none.
        place = today(), principal.key, report.model
        if not report.answered and place not in self._totals:
            place = today(), principal.key, "unknown"
        self._totals.setdefault(place, Total(*place)).add(Entry.of(principal.key, report))
        self._unwritten[place] = principal
        self._due.set()

    async def keep_writing(self) -> None:
        while await self._due.wait():
            await asyncio.sleep(_GATHER_SECONDS)
            self._due.clear()
            try:
                await self.write()
            except Exception as error:
                telemetry.log().error("usage is not recorded yet", reason=repr(error))
                self._due.set()

    async def write(self) -> None:
        batch, self._unwritten = self._unwritten, {}
        totals = [(who.account, self._used(place, who)) for place, who in batch.items()]
        try:
            if totals:
                await record_usage(self._database, self._gateway, totals)
        except BaseException:
            self._unwritten |= batch
            raise
        if self._day != (day := today()):
            self._day, kept = day, self._unwritten
            self._totals = {p: t for p, t in self._totals.items() if p[0] >= day or p in kept}

    def _used(self, place: _Place, principal: Principal) -> Used:
        total = self._totals[place]
        cost = None if total.cost_usd is None else storable(total.cost_usd)
        changes: dict[str, Any] = {"day": date.fromisoformat(total.day), "cost_usd": cost}
        return Used(holder=holder_of(principal), **asdict(total) | changes)


@asynccontextmanager
async def open_tallies(database: Database) -> AsyncIterator[Tallies]:
    tallies = Tallies(database)
    writer = asyncio.create_task(tallies.keep_writing())
    try:
        yield tallies
    finally:
        writer.cancel()
        await asyncio.wait([writer])
        with suppress(TimeoutError):
            await asyncio.wait_for(tallies.write(), _PARTING_SECONDS)

"""Takes work from the queue while there is room, and keeps its leases alive."""

import asyncio
import shutil
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta
from functools import partial
from math import inf
from random import random

from fairtrial_cluster import queue
from fairtrial_cluster.config import WORKER_PATIENCE, Config
from fairtrial_cluster.database import open_database
from fairtrial_cluster.objects import Objects
from fairtrial_cluster.storage import Storage
from fairtrial_evidence.store import Store
from fairtrial_orchestrator.account import error_of
from fairtrial_orchestrator.charter import Ticket
from fairtrial_orchestrator.worker.closing import close_run
from fairtrial_orchestrator.worker.outcomes import Outcome, report
from fairtrial_orchestrator.worker.shifts import Shifts
from fairtrial_wire import telemetry
from fairtrial_wire.node import Node

_POLL_SECONDS = 0.3
_GATHER_SECONDS = 0.02
"""Trials that end together are replaced by one query."""
_CLOSINGS_AT_ONCE = 2
_IDLE_PATIENCE = 5


class Worker:
    def __init__(self, node: Node, storage: Storage) -> None:
        self._node, self._storage, self._config = node, storage, storage.config
        self._database, self._shifts = storage.database, Shifts(node, storage)
        self._held: dict[queue.Lease, asyncio.Task[None]] = {}
        self._projects: dict[queue.Lease, str] = {}
        """Of the leases that take a slot."""
        self._room = asyncio.Event()
        self._looked = self._stalled = time.monotonic()
        self._shunned: dict[str, float] = {}
        """Until when this worker leaves a Job to the others, after a fault of its own."""

    async def run(self, leaving: asyncio.Event, broken: asyncio.Event) -> None:
        """Once `leaving`, Trials in play get a while to end. Once `broken`, they get none."""
        async with asyncio.TaskGroup() as group:
            renewing = group.create_task(self._renew())
            deadline = inf
            while self._held or deadline == inf:
                if leaving.is_set() or broken.is_set():
                    grace = 0 if broken.is_set() else self._config.drain_seconds
                    deadline = min(deadline, time.monotonic() + grace)
                if time.monotonic() >= deadline:
                    self._shifts.interrupt()
                await self._look(taking=deadline == inf)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._room.wait(), _POLL_SECONDS)
                    await asyncio.sleep(_GATHER_SECONDS)
                self._room.clear()
            renewing.cancel()
        await self._shifts.sweep(())

    async def _look(self, *, taking: bool) -> None:
        try:
            # A worker that holds nothing must be able to stop while the database is away.
            async with asyncio.timeout(None if self._held else _IDLE_PATIENCE):
                jobs = await self._database.rows(
                    "SELECT id, run, project, concurrency, pending, stopped_as FROM jobs "
                    "WHERE status = 'running'"
                )
        except TimeoutError:
            return
        self._note_stall()
        stops = {(job["id"], job["run"]): job["stopped_as"] for job in jobs}
        self._shifts.hear(stops)
        await self._shifts.sweep(stops)
        if not taking:
            return
        closings = _CLOSINGS_AT_ONCE - (len(self._held) - len(self._projects))
        if closings and not all(job["pending"] for job in jobs):
            await self._take({queue.CLOSING: 0}, closings, None)
        lanes: dict[str, dict[str, int]] = defaultdict(dict)
        self._shunned = {job: end for job, end in self._shunned.items() if end > self._looked}
        for job in jobs:
            shunned = job["id"] in self._shunned and not job["stopped_as"]
            if job["pending"] and not (shunned or self._shifts.unfit(job["id"])):
                lanes[job["project"]][job["id"]] = job["concurrency"]
        await self._share_out(lanes)

    async def _share_out(self, lanes: dict[str, dict[str, int]]) -> None:
        """Each free slot goes to the project that holds the fewest here, and has work waiting."""
        while lanes and (free := self._config.slots - len(self._projects)):
            held = Counter(self._projects.values())
            project = min(lanes, key=lambda name: (held[name], random()))
            share = max(1, free // len(lanes))
            if await self._take(lanes[project], share, project) < share:
                del lanes[project]

    async def _take(self, lanes: dict[str, int], most: int, project: str | None) -> int:
        leases = await queue.take(self._database, lanes, most, self._silence)
        for lease in leases:
            earlier = (
                [task for old, task in self._held.items() if old.item.id == lease.item.id]
                if lease.lapses
                else []
            )
            self._held[lease] = task = asyncio.create_task(self._work_on(lease, earlier))
            task.add_done_callback(partial(self._release, lease))
            if project:
                self._projects[lease] = project
        return len(leases)

    def _silence(self) -> timedelta:
        self._note_stall()
        return self._database.silence(self._config.lease_seconds, self._stalled)

    def _note_stall(self) -> None:
        before, self._looked = self._looked, time.monotonic()
        if self._looked - before > self._config.lease_seconds / 2:
            self._stalled = self._looked

    def _release(self, lease: queue.Lease, _: object) -> None:
        del self._held[lease]
        self._projects.pop(lease, None)
        self._room.set()

    async def _work_on(self, lease: queue.Lease, earlier: list[asyncio.Task[None]]) -> None:
        """Work that fails is left to lapse, and is then taken again."""
        for task in earlier:
            task.cancel()
            await asyncio.wait([task])
        try:
            if lease.lane == queue.CLOSING:
                await close_run(self._node, self._storage, lease)
            else:
                await self._work_on_trial(lease, Ticket.parse(lease.payload))
        except queue.LeaseLost:
            telemetry.log().warning("lease lost", lane=lease.lane)
        except Exception as failure:
            telemetry.log().error("work failed", lane=lease.lane, reason=error_of(failure).message)

    async def _work_on_trial(self, lease: queue.Lease, ticket: Ticket) -> None:
        try:
            async with self._shifts.joined(lease.lane, ticket.run) as shift:
                outcome = await shift.work_on(lease, ticket)
        except queue.LeaseLost:
            raise
        except Exception as failure:
            outcome = Outcome(False, None, error_of(failure))
        if outcome.error and outcome.is_local:
            telemetry.log().error("handing back", job=lease.lane, reason=outcome.error.message)
            self._shunned[lease.lane] = time.monotonic() + self._config.lease_seconds
        await self._database.transact(partial(report, lease, ticket, outcome))

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(self._config.lease_seconds / 4)
            for lease in await queue.renew(self._database, [*self._held]) if self._held else ():
                if (task := self._held.get(lease)) and not task.cancelling():
                    task.cancel()


async def work(node: Node, config: Config, leaving: asyncio.Event, broken: asyncio.Event) -> None:
    # What a worker left when it died counts for nothing.
    for folder in (node.settings.store, config.work / "scratch"):
        shutil.rmtree(folder, ignore_errors=True)
    node.settings.store.parent.mkdir(parents=True, exist_ok=True)
    Store(node.settings.store).create()
    # While the database is away nobody else can take a Trial over, so that is waited out.
    async with open_database(config, patience=inf) as database:
        storage = Storage(config, database, Objects(config, WORKER_PATIENCE))
        await Worker(node, storage).run(leaving, broken)

"""The runs that this worker is ready for, and the packages that they keep on its disk."""

import asyncio
import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator, Container, Mapping
from contextlib import asynccontextmanager

from fairtrial_cluster.queue import LeaseLost
from fairtrial_cluster.storage import Storage
from fairtrial_evidence.store import Store
from fairtrial_formats.results import Status
from fairtrial_orchestrator.charter import Charter
from fairtrial_orchestrator.worker.shift import Shift
from fairtrial_wire.node import Node

_IDLE_SECONDS = 60


class Shifts:
    """The other services know a Job by its id, so one run ends here before the next begins."""

    def __init__(self, node: Node, storage: Storage) -> None:
        self._node, self._storage, self._store = node, storage, Store(node.settings.store)
        self._open: dict[str, Shift] = {}
        self._users = Counter[str]()
        self._last_used: dict[str, float] = {}
        self._changing = asyncio.Lock()
        self._user_left = asyncio.Event()
        self._leaving = False

    def unfit(self, job: str) -> bool:
        """Whether this worker is ending its part in a run that goes on elsewhere."""
        shift = self._open.get(job)
        return bool(shift and (shift.stopped or shift.is_full) and not shift.job_stopped)

    @asynccontextmanager
    async def joined(self, job: str, run: int) -> AsyncIterator[Shift]:
        async with self._changing:
            if (old := self._open.get(job)) and old.run != run:
                if old.run > run:
                    raise LeaseLost
                # The old run is over, so its leases are lost, and their work is being cancelled.
                while self._users[job]:
                    self._user_left.clear()
                    await self._user_left.wait()
                await self._end(job)
            shift = self._open.get(job) or await self._begin(job, run)
            self._users[job] += 1
        try:
            yield shift
        finally:
            self._users[job] -= 1
            self._last_used[job] = time.monotonic()
            self._user_left.set()

    def hear(self, stops: Mapping[tuple[str, int], Status | None]) -> None:
        """`stops` has each running Job and its run, with how it was stopped if it was."""
        for job, shift in self._open.items():
            if status := stops.get((job, shift.run)):
                shift.job_stopped = True
                shift.stop(status)

    def interrupt(self) -> None:
        self._leaving = True
        for shift in self._open.values():
            shift.stop("interrupted")

    async def sweep(self, running: Container[tuple[str, int]]) -> None:
        async with self._changing:
            for job, shift in list(self._open.items()):
                idle = time.monotonic() - self._last_used.get(job, 0) > _IDLE_SECONDS
                if not self._users[job] and (
                    idle or shift.stopped or shift.is_full or (job, shift.run) not in running
                ):
                    await self._end(job)

    async def _begin(self, job: str, run: int) -> Shift:
        query = "SELECT project, charter, stopped_as FROM jobs WHERE id = $1 AND run = $2"
        if not (row := await self._storage.database.row(query, job, run)):
            raise LeaseLost
        charter = Charter.model_validate_json(row["charter"])
        shift = self._open[job] = Shift(
            self._node, self._storage, row["project"], job, run, charter
        )
        self.hear({(job, run): row["stopped_as"]})
        if self._leaving:
            shift.stop("interrupted")
        return shift

    async def _end(self, job: str) -> None:
        ended = self._open.pop(job)
        del self._users[job]
        self._last_used.pop(job, None)
        await ended.end()
        for digest in ended.packages.difference(*(s.packages for s in self._open.values())):
            await asyncio.to_thread(shutil.rmtree, self._store.package(digest), ignore_errors=True)

"""The Jobs that this orchestrator has been given."""

import asyncio
from decimal import Decimal
from typing import NamedTuple

from fairtrial_evidence.store import Store
from fairtrial_formats.errors import Code, Fault
from fairtrial_orchestrator.job import Job
from fairtrial_orchestrator.journal import Journal
from fairtrial_orchestrator.lease import Lease, leased
from fairtrial_orchestrator.orders import Order, agenda_for
from fairtrial_orchestrator.preparation import Prepared, prepare_job
from fairtrial_wire.node import Node

_KEPT = 64
"""The finished Jobs that can still be watched."""


class Submitted(NamedTuple):
    job: Job
    running: asyncio.Task[None]


class Scheduler:
    def __init__(self, node: Node) -> None:
        self._node, self._store = node, Store(node.settings.store)
        self._jobs: dict[str, Submitted] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._leases: set[Lease] = set()

    def __getitem__(self, job: str) -> Submitted:
        if job not in self._jobs:
            raise Fault(Code.BAD_INPUT, f"This orchestrator has no Job {job!r}.")
        return self._jobs[job]

    async def rehearse(self, order: Order) -> Prepared:
        agenda, _ = await asyncio.to_thread(
            agenda_for, self._store, self._node.identity.root, order
        )
        async with prepare_job(self._node, agenda, order.sealed_values) as prepared:
            return prepared

    async def submit(self, order: Order) -> Prepared:
        """Return once the plan is stored. The Job runs on."""
        accepted: asyncio.Future[Job] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._run_under_lease(order, accepted))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            await asyncio.wait((accepted, task), return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            if accepted.done():
                accepted.result().runner.stop("interrupted")
            else:
                task.cancel()
            raise
        if not accepted.done():
            await task
        job = accepted.result()
        # A training loop submits Jobs without end. Whoever watches an old one holds it already.
        for name in [name for name, old in self._jobs.items() if old.running.done()][:-_KEPT]:
            del self._jobs[name]
        self._jobs[job.prepared.id] = Submitted(job, task)
        return job.prepared

    async def _run_under_lease(self, order: Order, accepted: asyncio.Future[Job]) -> None:
        path, address = self._store.lease(order.job), self._node.settings.address("orchestrator")
        async with leased(path, address) as lease:
            self._leases.add(lease)
            if order.purpose == "review":
                # It is soon over, and another reviewer should wait for that.
                lease.withdraw()
            try:
                await self._run(order, accepted)
            finally:
                self._leases.remove(lease)
                if not self._store.job(order.job).exists():
                    path.unlink()

    async def _run(self, order: Order, accepted: asyncio.Future[Job]) -> None:
        agenda, past = await asyncio.to_thread(
            agenda_for, self._store, self._node.identity.root, order
        )
        spent = past.spent if past else Decimal()
        async with prepare_job(self._node, agenda, order.sealed_values, spent) as prepared:
            journal = Journal(prepared, past)
            # Not in a thread, which a cancellation would leave writing after the lease has ended.
            journal.open()
            accepted.set_result(job := Job(prepared, journal, past.orphans if past else {}))
            try:
                await job.run()
            finally:
                journal.closed.set()

    async def __aenter__(self) -> Scheduler:
        return self

    async def __aexit__(self, *_: object) -> None:
        for lease in self._leases:
            lease.withdraw()
        for job, _running in self._jobs.values():
            job.runner.stop("interrupted")
        await asyncio.gather(*self._tasks, return_exceptions=True)

"""Takes on a run: checks the order, signs the plan, and queues the Trials, all or nothing."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

from fairtrial_cluster import runs
from fairtrial_cluster.archive import JobRow, find_job, update_replica
from fairtrial_cluster.ceiling import Ceiling, ceiling_of
from fairtrial_cluster.database import Connection
from fairtrial_cluster.demands import Demands
from fairtrial_cluster.packages import fetch_package, missing_packages
from fairtrial_cluster.storage import Storage
from fairtrial_evidence.parcels import pack_own
from fairtrial_evidence.replicas import Replica
from fairtrial_evidence.store import Store
from fairtrial_formats.document import digest_of
from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import TASKS_FILE
from fairtrial_formats.values import dumps
from fairtrial_orchestrator.api.admission import (
    check_addresses,
    check_demands,
    check_plan,
    check_recordings,
    check_tasks,
)
from fairtrial_orchestrator.api.gate import Call
from fairtrial_orchestrator.charter import Charter, tickets_for
from fairtrial_orchestrator.journal import Journal
from fairtrial_orchestrator.orders import Order, agenda_for
from fairtrial_orchestrator.past import Past
from fairtrial_orchestrator.preparation import Booking
from fairtrial_wire.node import Node
from fairtrial_wire.together import in_thread
from fairtrial_wire.v1.secrets_pb2 import AdmitJobRequest

_AT_ONCE = 4
_SECONDS_FOR_A_REVIEW = 120
_MAX_KEY_CHARACTERS = 200


@dataclass(frozen=True)
class Request:
    order: Order
    call: Call
    key: str
    """For idempotency."""
    credentials: Sequence[str]
    reply: Callable[[Booking], bytes]
    dry_run: bool = False

    @property
    def digest(self) -> str:
        order = self.order
        job = None if order.purpose == "start" else order.job
        reviews = {trial: grade.to_json().decode() for trial, grade in order.reviews.items()}
        return digest_of(dumps([order.purpose, job, reviews]) + order.plan.to_json())


class Acceptance:
    def __init__(self, node: Node, storage: Storage) -> None:
        self._node, self._storage, self._database = node, storage, storage.database
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def accept(self, request: Request) -> bytes:
        """Returns the reply, which for a key that was seen before is the earlier one."""
        if len(request.key) > _MAX_KEY_CHARACTERS:
            raise InputError(f"An idempotency key has {_MAX_KEY_CHARACTERS} characters at most.")
        while True:
            with suppress(runs.Overtaken):
                return await self._try(request)

    async def _try(self, request: Request) -> bytes:
        if not request.dry_run and (
            earlier := await self._database.run(lambda c: _answered(c, request))
        ):
            return earlier
        job = None if request.order.purpose == "start" else await self._at_rest(request)
        async with self._turns:
            with self._storage.scratch() as store:
                if job:
                    await update_replica(
                        self._storage, job, Replica(store.job(job.id), job.project)
                    )
                return await self._accept(request, store, job)

    async def _at_rest(self, request: Request) -> JobRow:
        """A review is soon over, and another reviewer should wait for that."""
        deadline = time.monotonic() + _SECONDS_FOR_A_REVIEW
        while (
            job := await find_job(self._database, request.call.project, request.order.job)
        ).running:
            reviewing = request.order.purpose == "review" and job.trials == 1
            if not reviewing or time.monotonic() > deadline:
                raise InputError(f"Job {job.id} is running. `fairtrial job cancel` stops it.")
            await asyncio.sleep(0.2)
        if job.id != request.order.job:
            raise InputError(f"Give the Job's whole id, {job.id}.")
        if job.trust != self._node.settings.trust:
            raise InputError(f"Job {job.id} was uploaded. It can be read, and not run.")
        return job

    async def _accept(self, request: Request, store: Store, job: JobRow | None) -> bytes:
        project, order = request.call.project, request.order
        await asyncio.to_thread(check_plan, order.plan)
        if missing := await missing_packages(self._storage, project, order.plan.packages):
            raise InputError(f"{project} lacks the package {min(missing)}. Upload it first.")
        await fetch_package(self._storage, project, store, order.plan.tasks)
        await check_recordings(self._storage, project, store, order.plan)
        ceiling = await ceiling_of(self._database, project)
        plan = ceiling.apply(ceiling.directed(order.plan))
        # A stored Job keeps the prices that it began with, and each run pays the present ones.
        order = replace(order, plan=plan if job else ceiling.priced(plan))
        booking, charter, past, demands = await in_thread(self._book, store, order, ceiling)
        await check_addresses(demands, self._storage.config)
        admission = AdmitJobRequest(
            plan=charter.used.to_json(),
            sealed_values=order.sealed_values,
            project=project,
            person=request.call.principal.person or "",
            credentials=request.credentials,
        )
        custody = (await self._node.secrets(order.job).AdmitJob(admission)).custody
        if request.dry_run:
            return request.reply(booking)
        run = job.run + 1 if job else 1
        own, events, tickets = await in_thread(_write, booking, past, run)
        beginning = runs.Beginning(
            job=order.job,
            run=run,
            own=await self._storage.objects.keep(project, order.job, own),
            events=events,
            charter=charter.to_json(),
            custody=custody,
            concurrency=booking.concurrency if booking.concurrency < len(tickets) else 0,
            tickets=tickets,
        )
        return await self._database.transact(lambda c: self._commit(c, request, booking, beginning))

    def _book(
        self, store: Store, order: Order, ceiling: Ceiling
    ) -> tuple[Booking, Charter, Past | None, Demands]:
        plan = order.plan
        brought = check_tasks(plan, store.checked_package(plan.tasks) / TASKS_FILE)
        agenda, past = agenda_for(store, self._node.identity.root, order)
        pending, used = agenda.survey()
        runtime = (
            ceiling.runtime_for(used, self._storage.config.runtimes) if used.sandboxes else None
        )
        check_demands(demands := Demands(used, brought), ceiling, self._storage.config, runtime)
        limits = (pending.total(), plan.concurrency, plan.environment.max_concurrency)
        concurrency = min(max(limit, 1) for limit in limits if limit is not None)
        charter = Charter(
            plan=plan,
            used=ceiling.priced(used),
            purpose=order.purpose,
            regrade=agenda.regrade,
            reviews=dict(order.reviews),
            runtime=runtime,
            concurrency=concurrency,
            spent_usd=past.spent if past else Decimal(),
            started=time.time(),
        )
        return Booking(self._node, agenda, runtime, pending, concurrency), charter, past, demands

    async def _commit(
        self, connection: Connection, request: Request, booking: Booking, run: runs.Beginning
    ) -> bytes:
        project, principal = request.call.project, request.call.principal
        reply = request.reply(booking)
        query = "INSERT INTO requests VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING key"
        if not await connection.fetch(query, project, request.key, request.digest, reply):
            return await _answered(connection, request) or reply
        if run.run == 1:
            facts = (booking.plan.benchmark, principal.name, self._node.settings.trust)
            await runs.create_job(connection, run.job, project, *facts)
        await runs.begin_run(connection, run)
        await principal.audit(connection, f"job.{request.order.purpose}", f"{project}/{run.job}")
        return reply


def _write(booking: Booking, past: Past | None, run: int) -> tuple[bytes, bytes, list[bytes]]:
    """The Job's own files, its first event, and its tickets."""
    journal = Journal(booking, past)
    journal.open()
    return pack_own(journal.folder), journal.tell_start(), list(tickets_for(booking.agenda, run))


async def _answered(connection: Connection, request: Request) -> bytes | None:
    query = "SELECT digest, reply FROM requests WHERE project = $1 AND key = $2"
    if not (row := await connection.fetchrow(query, request.call.project, request.key)):
        return None
    if row["digest"] != request.digest:
        raise InputError(f"The idempotency key {request.key!r} was used for another request.")
    return bytes(row["reply"])

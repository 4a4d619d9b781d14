"""Translates `OrchestratorService` on a cluster."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from fairtrial_cluster.archive import events_after, find_job
from fairtrial_cluster.database import Connection
from fairtrial_cluster.packages import keep_package, missing_packages
from fairtrial_cluster.runs import stop_run
from fairtrial_cluster.storage import Storage
from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import Plan
from fairtrial_formats.results import Status
from fairtrial_orchestrator.api.acceptance import Acceptance, Request
from fairtrial_orchestrator.api.gate import Call
from fairtrial_orchestrator.api.specs import Specs
from fairtrial_orchestrator.orders import Order, reopening
from fairtrial_orchestrator.packages import receive_package
from fairtrial_orchestrator.preparation import Booking
from fairtrial_orchestrator.servicer import reopened, secrets_certificate, submitted
from fairtrial_wire.node import Node
from fairtrial_wire.v1 import orchestrator_pb2 as pb

_WATCH_PAUSE = 0.25
_SECONDS_BETWEEN_CONFIRMATIONS = 5


class Jobs:
    def __init__(self, node: Node, storage: Storage) -> None:
        self._node, self._storage, self._database = node, storage, storage.database
        self._acceptance = Acceptance(node, storage)
        self._specs = Specs(storage)

    async def BeginUpload(
        self, request: pb.BeginUploadRequest, call: Call
    ) -> pb.BeginUploadResponse:
        return pb.BeginUploadResponse(
            missing=await missing_packages(self._storage, call.project, request.digests),
            secrets_certificate=await secrets_certificate(self._node),
        )

    async def PutPackage(
        self, parts: AsyncIterator[pb.PutPackageRequest], call: Call
    ) -> pb.PutPackageResponse:
        with self._storage.scratch() as store:
            digest = await receive_package(store, parts, durable=False)
            await keep_package(self._storage, call.project, store, digest)
        return pb.PutPackageResponse()

    async def CheckEnvironment(self, request: pb.CheckEnvironmentRequest, call: Call) -> None:
        raise InputError("A cluster loads Apps only for a Job. Run `fairtrial env validate`.")

    async def SubmitJob(self, request: pb.SubmitJobRequest, call: Call) -> pb.SubmitJobResponse:
        def reply(booking: Booking) -> bytes:
            return submitted(booking, request.dry_run).SerializeToString()

        if request.HasField("spec") == bool(request.plan):
            raise InputError("Give either a `spec` or a `plan`.")
        plan = (
            Plan.model_validate_json(request.plan)
            if request.plan
            else await self._specs.plan(call.project, request.spec)
        )
        order = Order(plan, request.sealed_values)
        asked = Request(order, call, _key(request), request.credentials, reply, request.dry_run)
        return pb.SubmitJobResponse.FromString(await self._acceptance.accept(asked))

    async def ReopenJob(self, request: pb.ReopenJobRequest, call: Call) -> pb.ReopenJobResponse:
        def reply(booking: Booking) -> bytes:
            return reopened(booking).SerializeToString()

        order, signed = reopening(request), {"reviewer": call.principal.name}
        reviews = {trial: grade.model_copy(update=signed) for trial, grade in order.reviews.items()}
        asked = Request(
            replace(order, reviews=reviews), call, _key(request), request.credentials, reply
        )
        return pb.ReopenJobResponse.FromString(await self._acceptance.accept(asked))

    async def WatchJob(self, request: pb.WatchJobRequest, call: Call) -> None:
        job = await find_job(self._database, call.project, request.job_id)
        run, cursor, confirmed = job.run, request.after or job.entries_before, time.monotonic()
        while True:
            while cursor < job.entries:
                events, cursor = await events_after(self._database, job, run, cursor)
                await call.write(pb.WatchJobResponse(events=events.decode(), cursor=cursor))
            if not job.running or job.run != run:
                return
            await asyncio.sleep(_WATCH_PAUSE)
            if time.monotonic() - confirmed > _SECONDS_BETWEEN_CONFIRMATIONS:
                await call.confirm()
                confirmed = time.monotonic()
            job = await find_job(self._database, call.project, job.id)

    async def CancelJob(self, request: pb.CancelJobRequest, call: Call) -> pb.CancelJobResponse:
        job = await find_job(self._database, call.project, request.job_id)

        async def cancel(connection: Connection) -> None:
            status: Status = "interrupted" if request.interrupt else "cancelled"
            if await stop_run(connection, job.id, status):
                await call.principal.audit(connection, "job.cancel", f"{job.project}/{job.id}")

        await self._database.transact(cancel)
        return pb.CancelJobResponse()


def _key(request: pb.SubmitJobRequest | pb.ReopenJobRequest) -> str:
    """With none from the client, one of our own still makes a repeated commit harmless."""
    return request.idempotency_key or secrets.token_hex(16)

"""Takes in a Job that ran elsewhere. The cluster signs none of it, and vouches for none of it."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from fairtrial_cluster import runs
from fairtrial_cluster.database import Connection
from fairtrial_cluster.storage import Storage
from fairtrial_evidence.jobs import read_document
from fairtrial_evidence.parcels import Packed, pack_own, pack_record
from fairtrial_evidence.signed_folders import records_of
from fairtrial_evidence.store import Store, place_in_job, read_blob
from fairtrial_exports.bundles import is_zip
from fairtrial_exports.importing import import_job
from fairtrial_formats.errors import FairtrialError, InputError
from fairtrial_formats.events import EVENTS_FILE
from fairtrial_formats.receipt import Receipt
from fairtrial_formats.results import JobResult, JobSummary
from fairtrial_orchestrator.api.gate import Call
from fairtrial_wire.v1.archive_pb2 import UploadJobRequest

MAX_BUNDLE_BYTES = 2 << 30
_RECORDS_AT_ONCE = 32


@dataclass(frozen=True)
class _Unpacked:
    folder: Path
    summary: JobSummary
    records: list[str]
    own: bytes
    events: bytes


def _unpack(store: Store, bundle: Path) -> _Unpacked:
    if not is_zip(bundle):
        raise InputError("That is not a bundle. `fairtrial job export` makes one.")
    try:
        folder = import_job(store, [bundle], None)
        summary = read_document(JobSummary, folder / "summary.json")
        result = read_document(JobResult, folder / "result.json")
        records = [each for trial in result.trials for each in records_of(folder, trial.trial_id)]
        receipts = (folder / place_in_job(record) / "receipt.json" for record in records)
        claims = {summary.trust, result.trust, *(read_document(Receipt, r).trust for r in receipts)}
        events = (folder / EVENTS_FILE).read_bytes()
    except (FairtrialError, FileNotFoundError, IsADirectoryError) as error:
        raise InputError(str(error).replace(f"{store.root}/", "")) from None
    if claims != {"self_reported"}:
        raise InputError(
            f"Job {folder.name} says that it is {min(claims - {'self_reported'})}, which this "
            "cluster cannot know. Only a self_reported Job can be uploaded."
        )
    if summary.status in ("planned", "running"):
        raise InputError(f"Job {folder.name} has not ended.")
    return _Unpacked(folder, summary, records, pack_own(folder), events)


async def _receive(parts: AsyncIterator[UploadJobRequest], path: Path) -> bool:
    """Returns whether it is unverified."""
    unverified = False
    with path.open("wb") as file:
        async for part in parts:
            unverified |= part.unverified
            if file.tell() + len(part.content) > MAX_BUNDLE_BYTES:
                raise InputError(f"An upload may hold {MAX_BUNDLE_BYTES >> 30} GB at most.")
            file.write(part.content)
    return unverified


async def _keep_records(storage: Storage, project: str, job: _Unpacked) -> list[tuple[Packed, str]]:
    """Each with the digest of its parcel, which is then let go."""
    kept, blobs, name = [], set[str](), job.folder.name

    def pack(records: list[str]) -> list[Packed]:
        try:
            return [pack_record(job.folder, record) for record in records]
        except FileNotFoundError, IsADirectoryError:
            raise InputError(f"A Trial of Job {name} lacks some of its files.") from None

    for start in range(0, len(job.records), _RECORDS_AT_ONCE):
        batch = await asyncio.to_thread(pack, job.records[start : start + _RECORDS_AT_ONCE])
        keeping = (storage.objects.keep(project, name, packed.record) for packed in batch)
        for packed, parcel in zip(batch, await asyncio.gather(*keeping), strict=True):
            kept.append((replace(packed, record=b""), parcel))
            blobs.update(packed.blobs)
    for blob in blobs:
        content = await asyncio.to_thread(read_blob, job.folder, blob)
        await storage.objects.keep(project, name, content)
    return kept


async def take_upload(
    storage: Storage, parts: AsyncIterator[UploadJobRequest], call: Call
) -> tuple[str, bool]:
    """The Job's id, and whether it is new."""
    project, by = call.project, call.principal
    with storage.scratch() as store:
        unverified = await _receive(parts, bundle := store.root / "bundle.zip")
        job = await asyncio.to_thread(_unpack, store, bundle)
        records, name = await _keep_records(storage, project, job), job.folder.name
    own = await storage.objects.keep(project, name, job.own)
    trust = "imported_unverified" if unverified else "self_reported"

    async def add(connection: Connection) -> bool:
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext($1))", name)
        if row := await connection.fetchrow("SELECT project, own FROM jobs WHERE id = $1", name):
            if tuple(row) != (project, own):
                raise InputError(
                    f"The cluster has another Job {name}. A Job is uploaded once, to one project, "
                    "and is never replaced."
                )
            return False
        await runs.create_job(connection, name, project, job.summary.benchmark, by.name, trust)
        for packed, parcel in records:
            await runs.add_record(connection, name, packed, parcel)
        await runs.add_events(connection, name, job.events)
        await runs.end_run(connection, name, job.summary.status, own, job.summary.to_json())
        await by.audit(connection, "job.upload", f"{project}/{name}")
        return True

    return name, await storage.database.transact(add)

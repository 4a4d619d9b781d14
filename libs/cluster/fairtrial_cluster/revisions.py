"""A project's revisions: its source files as they were pushed. Nothing here publishes one."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import orjson

from fairtrial_cluster.access import Principal
from fairtrial_cluster.database import Connection, Database, Row
from fairtrial_cluster.objects import package_key
from fairtrial_cluster.packages import missing_packages
from fairtrial_cluster.storage import Storage
from fairtrial_evidence.parcels import unzip
from fairtrial_formats.errors import InputError, NotFound
from fairtrial_formats.package import MAX_BYTES
from fairtrial_project.project import Project
from fairtrial_project.repository import Repository
from fairtrial_project.sharing.listing import Revision

_PREFIX = re.compile(r"[0-9a-f]{1,64}")


@dataclass(frozen=True)
class RevisionRow:
    project: str
    digest: str
    position: int
    environment: str
    """The one Environment that it holds; empty for the whole project."""
    pushed: datetime
    pushed_by: str
    contents: dict[str, list[str]]
    """The names of its Environments, Verifiers, Benchmarks, Harnesses and Agents, by kind."""
    files: int
    packages: list[str]

    @classmethod
    def of(cls, row: Row) -> RevisionRow:
        return cls(**dict(row) | {"contents": orjson.loads(row["contents"])})


_REVISIONS = (
    f"SELECT {', '.join(RevisionRow.__dataclass_fields__)} FROM revisions WHERE project = $1"
)
_ADD = """
    INSERT INTO revisions
        (project, digest, environment, pushed_by, contents, files, packages, listing)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (project, digest) DO UPDATE
    SET position = excluded.position, pushed = excluded.pushed, pushed_by = excluded.pushed_by
    WHERE revisions.position < (
        SELECT max(position) FROM revisions WHERE project = $1 AND environment IN ('', $3)
    )
    RETURNING xmax = 0 AS new
"""


async def add_revision(
    storage: Storage, principal: Principal, project: str, revision: Revision
) -> bool:
    """Whether it is new. Its packages must have been uploaded."""
    if missing := await missing_packages(storage, project, revision.packages):
        raise InputError(f"{project} lacks the package {min(missing)}. Upload it first.")
    held = (orjson.dumps(revision.contents).decode(), len(revision.files), [*revision.packages])
    facts = (project, revision.digest, revision.environment or "", principal.name, *held)

    async def add(connection: Connection) -> bool:
        if row := await connection.fetchrow(_ADD, *facts, revision.to_json()):
            await principal.audit(connection, "revision.push", f"{project}/{revision.digest}")
        return bool(row and row["new"])

    return await storage.database.transact(add)


async def list_revisions(
    database: Database, project: str, most: int, before: int | None = None
) -> list[RevisionRow]:
    """Latest first. `before` is the `position` of the last one of an earlier page."""
    query = f"{_REVISIONS} AND position < $2 ORDER BY position DESC LIMIT $3"
    return list(map(RevisionRow.of, await database.rows(query, project, before or 2**62, most)))


async def find_revision(
    database: Database, project: str, name: str = "latest", environment: str = ""
) -> RevisionRow:
    """By a prefix of its digest; or the latest of the whole project, or of one Environment."""
    if name in ("", "latest"):
        query = f"{_REVISIONS} AND environment = $2 ORDER BY position DESC LIMIT 1"
        if not (rows := await database.rows(query, project, environment)):
            what = f"Environment {environment!r} on its own" if environment else "whole project"
            raise NotFound(
                f"No {what} has been pushed to {project}. `fairtrial pull --list` shows what has."
            )
    elif _PREFIX.fullmatch(prefix := name.removeprefix("sha256:")):
        query = f"{_REVISIONS} AND starts_with(digest, $2) LIMIT 2"
        rows = await database.rows(query, project, f"sha256:{prefix}")
    else:
        rows = []
    if not rows:
        raise NotFound(f"{project} has no revision {name!r}. `fairtrial pull --list` shows them.")
    if len(rows) > 1:
        raise InputError(f"{name!r} fits several revisions of {project}. Give more of it.")
    return RevisionRow.of(rows[0])


async def listing_of(database: Database, row: RevisionRow) -> bytes:
    """A `Revision`."""
    query = "SELECT listing FROM revisions WHERE project = $1 AND digest = $2"
    ((listing,),) = await database.rows(query, row.project, row.digest)
    return bytes(listing)


async def package_pieces(storage: Storage, row: RevisionRow, digest: str) -> AsyncIterator[bytes]:
    """The zip file of one of the revision's packages."""
    if digest not in row.packages:
        raise NotFound(f"The revision has no package {digest!r}.")
    async for piece in storage.pieces(package_key(row.project, digest)):
        yield piece


def _unpack(parcel: Path, top: Path, paths: list[str]) -> int:
    with parcel.open("rb") as file:
        unzip(file, top)
    return sum((top / path).stat().st_size for path in paths)


@asynccontextmanager
async def opened_revision(storage: Storage, row: RevisionRow) -> AsyncIterator[Project]:
    """Its files in a scratch folder, as a project that can read nothing else and download nothing.

    Use the project in a thread.
    """
    listing = await listing_of(storage.database, row)
    revision, size = await asyncio.to_thread(Revision.model_validate_json, listing), 0
    with storage.scratch() as store:
        top, parcel = store.root.resolve() / "files", store.root / "package"
        for digest, held in revision.packages.items():
            await storage.objects.download(package_key(row.project, digest), parcel)
            if (size := size + await asyncio.to_thread(_unpack, parcel, top, [*held])) > MAX_BYTES:
                raise InputError(f"The revision holds over {MAX_BYTES >> 30} GB.")
        for folder in revision.empty_folders:
            (top / folder).mkdir(parents=True, exist_ok=True)
        repository = Repository(top, top / revision.project)
        yield await asyncio.to_thread(Project.within, repository, may_download=False)

"""One project's Jobs on a cluster, for the length of one request. It runs in a thread."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fairtrial_analysis.diagnosis import Diagnosis, diagnose
from fairtrial_cluster import archive
from fairtrial_cluster.archive import JobRow
from fairtrial_cluster.keys import cluster_root
from fairtrial_cluster.storage import Storage
from fairtrial_evidence.jobs import current_plan
from fairtrial_evidence.replicas import Piece
from fairtrial_evidence.verify import Verification
from fairtrial_formats.errors import InputError, NotFound
from fairtrial_formats.plan import Plan
from fairtrial_formats.results import Grade, JobResult, JobSummary
from fairtrial_web.cluster.cache import Cache, Copy
from fairtrial_web.library import Library, Listed, folder_in
from fairtrial_web.paging import Page, page_of

Review = Callable[[str, Plan, str, Grade], Coroutine[Any, Any, None]]
"""Signs a grade for a Job and one of its Trials."""

MOST_TRIALS_READ_WHOLE = 2000
_JOBS_IN_THE_QUEUE = 10


def _listed(row: JobRow) -> Listed:
    if row.summary:
        summary = JobSummary.model_validate_json(row.summary)
        known = {"job_id": row.id, "trust": row.trust}
        return Listed.of(summary.model_copy(update=known), row.submitted_by)
    summary = JobSummary(
        job_id=row.id,
        status=row.status,
        path="",
        benchmark=row.benchmark,
        created=row.created.isoformat(),
        trust=row.trust,
        agents=(),
    )
    return Listed(summary, (row.trials - row.pending, row.trials), row.submitted_by)


class ClusterLibrary(Library):
    """It holds the Jobs that it was last asked about, so no two requests wait for each other."""

    root_name = "the cluster's root key"

    def __init__(
        self, storage: Storage, cache: Cache, project: str, person: str, review: Review
    ) -> None:
        self.name, self.reviewer = project, person
        self._storage, self._database, self._cache = storage, storage.database, cache
        self._review, self._loop = review, asyncio.get_running_loop()
        self._held: dict[str, tuple[Copy, JobRow]] = {}
        self._holds = ExitStack()

    def let_go(self) -> None:
        self._held.clear()
        self._holds.close()

    def listing(self, words: Sequence[str], number: int | None, size: int) -> Page[Listed]:
        total = self._wait(archive.count_jobs(self._database, self.name, words))
        page = page_of(range(total), number, size)
        skipped = (page.number - 1) * size
        rows = self._wait(archive.search_jobs(self._database, self.name, words, skipped, size))
        return Page(list(map(_listed, rows)), page.number, page.last, total)

    def reviewable(self, first: str | None) -> list[str]:
        rows = self._wait(archive.awaiting_jobs(self._database, self.name, _JOBS_IN_THE_QUEUE))
        if first and all(row.id != first for row in rows):
            rows.insert(0, self._row(first))
        return [row.id for row in rows if row.trust == "cluster_attested"]

    def review(self, job: str, trial: str, grade: Grade) -> None:
        plan = current_plan(self._job(job))
        self.let_go()
        self._wait(self._review(job, plan, trial, grade))

    def summary(self, job: str) -> JobSummary:
        listed = _listed(self._row(job)).job
        return listed if listed.agents else super().summary(job)

    def result(self, job: str) -> JobResult:
        """The label is the cluster's word, whatever the files of an uploaded Job claim."""
        return super().result(job).model_copy(update={"trust": self._row(job).trust})

    def origin(self, job: str) -> str | None:
        return None if self._row(job).trust == "cluster_attested" else "uploaded"

    def diagnosis(self, job: str, trial: str) -> Diagnosis:
        return diagnose(self._trial(job, trial), in_project=False)

    def check(self, job: str, trial: str | None = None) -> Verification:
        return Verification(job) if self.origin(job) else super().check(job, trial)

    def whole(self, job: str) -> Path:
        if len(self.result(job).trials) > MOST_TRIALS_READ_WHOLE:
            raise InputError(
                f"The web app reads all of a Job only up to {MOST_TRIALS_READ_WHOLE:,} Trials. "
                f"Open single Trials, or run `fairtrial verify {job} --remote`, which fetches it."
            )
        copy, row = self._held[job]
        if copy.replica.mark.whole < row.entries:
            self._fill(copy, self._lacking(copy, row, outline=False))
        return copy.replica.folder

    def _job(self, job: str) -> Path:
        return self._pair(job, job)[0]

    def _pair(self, one: str, other: str) -> tuple[Path, Path]:
        if not self._held.keys() >= {one, other}:
            self.let_go()
            for job in sorted({one, other}):
                self._hold(job)
        return self._held[one][0].replica.folder, self._held[other][0].replica.folder

    def _trial(self, job: str, trial: str) -> Path:
        trials = self._job(job) / "trials"
        copy, row = self._held[job]
        if copy.replica.mark.whole < row.entries and trial.isalnum():
            self._fill(copy, self._of_one_trial(copy, row, trial))
        return folder_in(trials, "Trial", trial)

    def _root(self, folder: Path) -> bytes:
        return cluster_root(self._storage.config.keys)

    def _row(self, job: str) -> JobRow:
        if job in self._held:
            return self._held[job][1]
        if (row := self._wait(archive.find_job(self._database, self.name, job))).id != job:
            raise NotFound(f"{self.name} has no Job {job!r}. Give the whole id, {row.id}.")
        return row

    def _hold(self, job: str) -> None:
        copy = self._holds.enter_context(self._cache.holding(self.name, self._row(job).id))
        # Read again, since another request may have brought the copy further in the meantime.
        row, mark = self._row(job), copy.replica.mark
        if not row.summary:
            if (mark.own, mark.entries, mark.running) != (row.own, row.entries, row.running):
                self._fill(copy, self._lacking(copy, row, outline=True))
        elif mark.own != row.own or mark.running:
            self._fill(copy, self._own_files(copy, row))
        self._held[job] = copy, row

    def _lacking(self, copy: Copy, row: JobRow, *, outline: bool) -> AsyncIterator[list[Piece]]:
        return archive.lacking_pieces(self._storage, row, copy.replica.mark, outline=outline)

    async def _own_files(self, copy: Copy, row: JobRow) -> AsyncIterator[list[Piece]]:
        """A finished Job's result has a row for each Trial, so its page needs no outline."""
        mark = copy.replica.mark.model_copy(update={"own": row.own, "running": False})
        own = await self._storage.objects.kept(row.project, row.id, row.own)
        yield [Piece("own", own), Piece("mark", mark.to_json())]

    async def _of_one_trial(
        self, copy: Copy, row: JobRow, trial: str
    ) -> AsyncIterator[list[Piece]]:
        entries = [
            entry
            for entry in await archive.trial_entries(self._database, row.id, trial)
            if entry["number"] <= row.entries and entry["number"] not in copy.entries
        ]
        copy.entries.update(entry["number"] for entry in entries)
        yield [Piece("outline", entry["outline"]) for entry in entries if entry["outline"]]
        async for pieces in archive.record_pieces(
            self._storage, row.project, row.id, entries, copy.blobs
        ):
            yield pieces

    def _fill(self, copy: Copy, batches: AsyncIterator[list[Piece]]) -> None:
        async def following() -> list[Piece] | None:
            return await anext(batches, None)

        def each() -> Iterator[list[Piece]]:
            while (pieces := self._wait(following())) is not None:
                yield pieces

        self._cache.fill(copy, each())

    def _wait[Result](self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

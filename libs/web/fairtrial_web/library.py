"""Everything that the pages of Jobs read or write, by id. It keeps to one project."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial_analysis.reviews import Awaited, awaited_in
from fairtrial_evidence import jobs
from fairtrial_evidence.marks import import_of
from fairtrial_evidence.verify import Verification, verify_job
from fairtrial_formats.errors import NotFound
from fairtrial_formats.events import EVENTS_FILE, Notice
from fairtrial_formats.plan import Task
from fairtrial_formats.results import Grade, JobResult, JobSummary
from fairtrial_web import progress
from fairtrial_web.paging import Page
from fairtrial_web.trial_files import TrialFiles

if TYPE_CHECKING:
    from fairtrial_analysis.comparison import Comparison
    from fairtrial_analysis.diagnosis import Diagnosis

_ID = re.compile(r"[0-9a-f]{1,64}")


@dataclass(frozen=True)
class Listed:
    """A row of the list of Jobs."""

    job: JobSummary
    progress: tuple[int, int]
    """How many Trials are scored, or while it runs have ended; and of how many."""
    by: str = ""

    @classmethod
    def of(cls, job: JobSummary, by: str = "") -> Listed:
        scored, planned = sum(a.scored for a in job.agents), sum(a.planned for a in job.agents)
        return cls(job, (scored, planned), by)


def _stamp(*paths: Path) -> tuple[object, ...]:
    """Differs once any of these files has changed."""
    found: list[object] = []
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.stat()
            found.append((path, status.st_ctime_ns, status.st_size))
    return tuple(found)


def _is_running(folder: Path) -> bool:
    return not (folder / "summary.json").exists() and jobs.is_running(folder)


@lru_cache(maxsize=4)
def _result(folder: Path, _stamp: object) -> JobResult:
    return progress.running_result(folder) if _is_running(folder) else jobs.read_result(folder)


@lru_cache(maxsize=1024)
def _summary(folder: Path, stamp: object) -> JobSummary:
    return _result(folder, stamp).summary() if _is_running(folder) else jobs.read_summary(folder)


def summary_in(folder: Path) -> JobSummary:
    return _summary(folder, _revision(folder))


@lru_cache(maxsize=4)
def _tasks(folder: Path, _stamp: object) -> dict[str, Task]:
    return jobs.current_tasks(folder)


def _revision(folder: Path) -> object:
    """A run adds an event whenever it has stored a Trial."""
    files = (folder / name for name in (EVENTS_FILE, "result.json", "summary.json"))
    return _stamp(*files), _is_running(folder), import_of(folder)


def folder_in(parent: Path, noun: str, identifier: str) -> Path:
    if not (_ID.fullmatch(identifier) and (parent / identifier).is_dir()):
        raise NotFound(f"There is no stored {noun} {identifier!r}.")
    return parent / identifier


class Library(ABC):
    """Wherever a Job is kept, it is read from a folder in the usual layout."""

    name: str
    reviewer: str
    root_name: str
    """The key that evidence is checked under, as a page calls it."""

    @abstractmethod
    def listing(self, words: Sequence[str], number: int | None, size: int) -> Page[Listed]:
        """A page of the Jobs that have each of these casefolded words, newest first."""

    def problems(self) -> list[str]:
        """Why each Job that the list leaves out cannot be read."""
        return []

    @abstractmethod
    def reviewable(self, first: str | None) -> list[str]:
        """The Jobs whose Trials may await a review, `first` among them if its do."""

    @abstractmethod
    def review(self, job: str, trial: str, grade: Grade) -> None: ...

    @abstractmethod
    def _job(self, job: str) -> Path:
        """It has the Job's own files, and each Trial's result."""

    @abstractmethod
    def _root(self, folder: Path) -> bytes: ...

    def _pair(self, one: str, other: str) -> tuple[Path, Path]:
        return self._job(one), self._job(other)

    def _trial(self, job: str, trial: str) -> Path:
        return folder_in(self._job(job) / "trials", "Trial", trial)

    def whole(self, job: str) -> Path:
        """With every Trial's files."""
        return self._job(job)

    def summary(self, job: str) -> JobSummary:
        return summary_in(self._job(job))

    def result(self, job: str) -> JobResult:
        return _result(folder := self._job(job), _revision(folder))

    def revision(self, job: str) -> object:
        """Hashable, the Job's own, and different once the Job has changed."""
        return _revision(self._job(job))

    def tasks(self, job: str) -> dict[str, Task]:
        return _tasks(folder := self._job(job), _stamp(jobs.current_table(folder)))

    def origin(self, job: str) -> str | None:
        """How a Job that ran elsewhere came here."""
        return "imported" if import_of(self._job(job)) else None

    def last_notice(self, job: str) -> Notice | None:
        return progress.last_notice(self._job(job))

    def trial(self, job: str, trial: str) -> TrialFiles:
        return TrialFiles(self._trial(job, trial))

    def diagnosis(self, job: str, trial: str) -> Diagnosis:
        from fairtrial_analysis.diagnosis import diagnose

        return diagnose(self._trial(job, trial))

    def comparison(self, baseline: str, candidate: str, agents: tuple[str, str]) -> Comparison:
        from fairtrial_analysis.comparison import compare_jobs

        return compare_jobs(*self._pair(baseline, candidate), agents)

    def check(self, job: str, trial: str | None = None) -> Verification:
        folder = self._trial(job, trial).parent.parent if trial else self.whole(job)
        return verify_job(folder, self._root(folder), job, trial)

    def awaited(self, job: str, trial: str) -> list[Awaited]:
        return list(awaited_in(self._trial(job, trial).parent.parent, trial))

"""Finds and reads stored Jobs. The files are the only source: there is no index to go stale."""

import fcntl
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson

from fairtrial_evidence.damage import reading
from fairtrial_evidence.marks import audit_mark, copy_of, trust_in
from fairtrial_evidence.store import Store
from fairtrial_formats.document import Document
from fairtrial_formats.errors import FairtrialError, InputError
from fairtrial_formats.plan import TASKS_FILE, Plan, Task
from fairtrial_formats.receipt import Run, Selected
from fairtrial_formats.records import STEPS_FILE
from fairtrial_formats.results import (
    GRADING_FILE,
    Answer,
    Grade,
    Grading,
    JobResult,
    JobSummary,
    Status,
    TrialResult,
)
from fairtrial_formats.trajectory import Trajectory, Turn
from fairtrial_formats.values import loads


def read_document[D: Document](kind: type[D], path: Path) -> D:
    with reading(path):
        return kind.model_validate_json(path.read_bytes())


def _names(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []


def _created(folder: Path) -> str:
    try:
        return str(orjson.loads((folder / "run.json").read_bytes())["created"])
    except OSError, ValueError, LookupError, TypeError:
        return ""


def job_folders(store: Store) -> list[Path]:
    """Newest first."""
    folders = [store.jobs / name for name in _names(store.jobs)]
    return sorted(filter(Path.is_dir, folders), key=_created, reverse=True)


def _the_one(noun: str, prefix: str, matches: Sequence[Path], where: str) -> Path:
    if not matches:
        raise InputError(f"There is no {noun} {prefix!r}. `fairtrial {where}` lists them.")
    if len(matches) > 1:
        some = ", ".join(sorted(match.name for match in matches)[:5])
        raise InputError(
            f"{prefix!r} fits {len(matches)} {noun}s, such as {some}. Give more of it."
        )
    return matches[0]


def find_job(store: Store, prefix: str) -> Path:
    """`latest` is an audit's Job only if there is no other."""
    folders = job_folders(store)
    if not folders:
        raise InputError(f"There is no Job {prefix!r}: none is stored. `fairtrial run` starts one.")
    if prefix == "latest":
        return next((f for f in folders if not audit_mark(f).exists()), folders[0])
    return _the_one("Job", prefix, [f for f in folders if f.name.startswith(prefix)], "job list")


def find_trial(store: Store, prefix: str) -> Path:
    """`latest` is the Trial of the latest Job that was stored last."""
    if prefix == "latest":
        trials = find_job(store, prefix) / "trials"
        names = sorted(_names(trials), key=lambda name: os.path.getmtime(f"{trials}/{name}"))
        found = [trials / name for name in names[-1:]]
    else:
        folders = (job / "trials" for job in job_folders(store))
        found = [at / name for at in folders for name in _names(at) if name.startswith(prefix)]
    job = prefix if prefix in _names(store.jobs) else "latest"
    return _the_one("Trial", prefix, found, f"job show {job} --all")


def is_running(folder: Path) -> bool:
    """For a copy of a cluster's Job, as it was when last fetched."""
    if copy := copy_of(folder):
        return copy.mark.running
    try:
        with Store(folder.parent.parent).lease(folder.name).open("rb") as lease:
            fcntl.flock(lease, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError, FairtrialError:
        pass
    return False


def latest_regrade(folder: Path) -> tuple[int, Path]:
    """Its number, and the folder of its plan and Tasks; or 0, and the Job's own folder."""
    numbers = [int(name) for name in _names(folder / "regrades") if name.isdecimal()]
    return (max(numbers), folder / "regrades" / str(max(numbers))) if numbers else (0, folder)


def current_plan(folder: Path) -> Plan:
    return read_document(Plan, latest_regrade(folder)[1] / "config.json")


def current_table(folder: Path) -> Path:
    return latest_regrade(folder)[1] / TASKS_FILE


def current_tasks(folder: Path) -> dict[str, Task]:
    """By id."""
    with reading(table := current_table(folder)), table.open("rb") as lines:
        return {task.id: task for task in map(Task.model_validate_json, lines)}


def _so_far(folder: Path) -> JobResult:
    """The result of a Job that is still running, or whose process was killed."""
    from fairtrial_evidence.trials import job_result, planned_trials, read_tasks

    run, plan = read_document(Run, folder / "run.json"), current_plan(folder)
    ended = {
        name: read_document(TrialResult, folder / "trials" / name / "result.json")
        for name in _names(folder / "trials")
    }
    trials = planned_trials(run.job_id, plan, read_tasks(current_table(folder)))
    status: Status = "running" if is_running(folder) else "interrupted"
    return job_result(folder, run, plan, trials, ended, status, latest_regrade(folder)[0])


def read_summary(folder: Path) -> JobSummary:
    if not (folder / "summary.json").exists():
        return read_result(folder).summary()
    summary = read_document(JobSummary, folder / "summary.json")
    return summary.model_copy(
        update={"path": str(folder), "trust": trust_in(folder, summary.trust)}
    )


def read_result(folder: Path) -> JobResult:
    """With paths as they are now, should the project have moved."""
    finished = (folder / "result.json").exists()
    result = read_document(JobResult, folder / "result.json") if finished else _so_far(folder)
    result = result.model_copy(update={"trust": trust_in(folder, result.trust)})
    if finished and result.path == str(folder):
        return result
    trials = tuple(
        trial.model_copy(update={"path": trial.path and f"{folder}/trials/{trial.trial_id}"})
        for trial in result.trials
    )
    return result.model_copy(update={"path": str(folder), "trials": trials})


@dataclass(frozen=True)
class StoredTrial:
    """The execution of a Trial that counts."""

    result: TrialResult
    turns: tuple[Turn, ...]
    grades: tuple[Grade, ...]
    answer: Answer | None
    tracebacks: tuple[str, ...]
    artifacts: Path
    graded: Path
    """The artifacts that hold its current grades and rewards."""
    logs: tuple[Path, ...]


def selected_artifacts(folder: Path) -> tuple[Path, Path]:
    """The artifacts of a Trial's episode, and those that hold its current grades and rewards."""
    selected = read_document(Selected, folder / "selected.json")
    played = folder / "executions" / str(selected.execution) / "artifacts"
    if selected.grading is None:
        return played, played
    return played, folder / "gradings" / str(selected.grading) / "artifacts"


def read_trial(folder: Path, execution: int | None = None) -> StoredTrial:
    """Given an `execution`, that one as it first ended, whether or not it counts."""
    place = folder if execution is None else folder / "executions" / str(execution)
    result = read_document(TrialResult, place / "result.json")
    own = place / "artifacts"
    artifacts, graded = selected_artifacts(folder) if execution is None else (own, own)

    def if_produced[D: Document](kind: type[D], name: str, at: Path = artifacts) -> D | None:
        return read_document(kind, at / name) if (at / name).exists() else None

    trajectory = if_produced(Trajectory, "trajectory.json")
    grading = if_produced(Grading, GRADING_FILE, graded)
    lines = (artifacts / STEPS_FILE).read_bytes().splitlines() if result.app_errors else []
    return StoredTrial(
        result=result.model_copy(update={"path": str(folder)}),
        turns=trajectory.turns if trajectory else (),
        grades=grading.grades if grading else (),
        answer=if_produced(Answer, "result.json"),
        tracebacks=tuple(filter(None, (loads(line).get("traceback") for line in lines))),
        artifacts=artifacts,
        graded=graded,
        logs=tuple(sorted(log for at in {artifacts, graded} for log in at.parent.glob("logs/*"))),
    )

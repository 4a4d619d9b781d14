"""The grades that people still owe."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairtrial._grading import MAX_FEEDBACK_CHARACTERS
from fairtrial_evidence.jobs import (
    StoredTrial,
    current_plan,
    current_tasks,
    read_result,
    read_summary,
    read_trial,
)
from fairtrial_evidence.marks import import_of, was_uploaded
from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import SCRIPTED_AGENTS, Task, VerifierPlan
from fairtrial_formats.results import Grade


@dataclass(frozen=True)
class Awaited:
    job_id: str
    trial: StoredTrial
    task: Task
    verifier: VerifierPlan


def human_grade(verifier: VerifierPlan, score: float, feedback: str, reviewer: str) -> Grade:
    if len(feedback) > MAX_FEEDBACK_CHARACTERS:
        raise InputError(f"Feedback may have {MAX_FEEDBACK_CHARACTERS:,} characters at most.")
    return Grade(
        verifier=verifier.name,
        weight=verifier.weight,
        score=score,
        feedback=feedback.encode(errors="replace").decode(),
        reviewer=reviewer.encode(errors="replace").decode(),
    )


def is_rehearsal(job: Path) -> bool:
    """Only built-in Agents played, as in an audit."""
    return all(agent.agent in SCRIPTED_AGENTS for agent in read_summary(job).agents)


def awaited_in(job: Path, trial_id: str | None = None) -> Iterator[Awaited]:
    """Each Trial is read only when it is reached."""
    if import_of(job) or was_uploaded(job) or read_summary(job).status == "succeeded":
        return
    waiting = (row for row in read_result(job).trials if row.status == "awaiting_review")
    if not (rows := [row for row in waiting if trial_id in (None, row.trial_id)]):
        return
    tasks = current_tasks(job)
    verifiers = {verifier.name: verifier for verifier in current_plan(job).verifiers}
    for row in rows:
        trial = read_trial(job / "trials" / row.trial_id)
        for grade in trial.grades:
            if grade.awaiting_review:
                yield Awaited(job.name, trial, tasks[row.task], verifiers[grade.verifier])

"""Has the built-in Agents play, to find Tasks that cannot be solved, or need no solving."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from fairtrial_analysis import sights
from fairtrial_analysis.leaks import find_leaks
from fairtrial_evidence.episodes import stored_episode
from fairtrial_evidence.jobs import StoredTrial, read_trial
from fairtrial_formats.errors import InputError
from fairtrial_formats.results import JobResult, TrialResult
from fairtrial_project.project import Project
from fairtrial_project.resolve import JobRequest, Pinned, Resolved, pin_benchmark, resolve_job
from fairtrial_scores.estimates import passed

_IDLERS = {
    "noop": "Doing nothing",
    "canned": "A canned reply",
    "echo": "Repeating the instructions",
}

Play = Callable[[JobRequest, Pinned], JobResult]
"""Runs a Job to its end."""


@dataclass(frozen=True)
class Finding:
    task: str
    kind: str
    message: str
    trial: str | None = None


@dataclass(frozen=True)
class Gap:
    """Something that the audit could not check."""

    reason: str
    tasks: Sequence[str] = ()


@dataclass(frozen=True)
class Audit:
    benchmark: str
    tasks: int
    findings: list[Finding]
    unchecked: list[Gap]
    scores: dict[str, float | None]
    """Of each built-in Agent."""
    jobs: list[str]


def _stored(trial: TrialResult) -> StoredTrial:
    assert trial.path
    return read_trial(Path(trial.path))


def _about(trial: TrialResult, kind: str, message: str) -> Finding:
    return Finding(trial.task, kind, message, trial.trial_id)


def _breakage(trials: Iterable[TrialResult]) -> Iterator[Finding]:
    for trial in trials:
        if trial.error:
            cause = trial.error.message.strip().rpartition("\n")[2]
            yield _about(trial, "no_score", f"`{trial.agent}` got no score: {cause}")
        elif trial.app_errors:
            cause = _stored(trial).tracebacks[0].strip().rpartition("\n")[2]
            yield _about(trial, "app_error", f"An App raised for `{trial.agent}`: {cause}")


def _at_best(trial: TrialResult) -> float | None:
    """Its score, should every review that it awaits give full marks."""
    if trial.status != "awaiting_review":
        return trial.score
    marks = [(g.weight, 1 if g.awaiting_review else g.score) for g in _stored(trial).grades]
    weights, scores = zip(*(mark for mark in marks if mark[1] is not None), strict=True)
    return fmean(scores, weights)


def _reference(trials: Sequence[TrialResult]) -> Iterator[Finding]:
    scored = [(trial, score) for trial in trials if (score := _at_best(trial)) is not None]
    if failed := [trial for trial, score in scored if not passed(score)]:
        feedback = " ".join(grade.feedback for grade in _stored(failed[0]).grades)
        if len(failed) == len(scored):
            bound = " at most" * (failed[0].score is None)
            kind, said = "reference_fails", f"The reference scores {scored[0][1]:g}{bound}."
        else:
            kind, said = "reference_flaky", f"The reference failed {len(failed)} of {len(scored)}."
        yield _about(failed[0], kind, f"{said} {feedback}".strip())
    elif scored and (trial := scored[0][0]).actions:
        # Graded against what it leaves, a reference passes even if it did nothing.
        for use in (use for turn in _stored(trial).turns for use in turn.tools):
            if use.error == "invalid":
                yield _about(trial, "reference_invalid", f"It cannot call {use.tool}: {use.result}")


def _idlers(trials: Sequence[TrialResult]) -> Iterator[Finding]:
    """Where doing nothing passes, it is no news that a canned reply does."""
    passing = [t for t in trials if t.agent in _IDLERS and t.score is not None and passed(t.score)]
    for trial in passing[:1]:
        yield _about(trial, f"{trial.agent}_passes", f"{_IDLERS[trial.agent]} passes.")


def _leaks(
    resolve: Callable[..., Resolved],
    agents: Iterable[str],
    trials: Sequence[TrialResult],
    gaps: list[Gap],
) -> Iterator[Finding]:
    # Every Task is read, chosen or not: the others tell a worked example from a leak.
    whole = resolve(agents=["noop"], tasks=(), limit=None)
    tasks = whole.read_tasks()

    def everything() -> Iterator[sights.Sight]:
        yield from (sight for task in tasks for sight in sights.in_task(task))
        yield from sights.in_plan(whole.plan, whole.packages)
        for trial in trials:
            if trial.agent == "noop" and trial.app_isolation:
                episode, job = stored_episode(_stored(trial).artifacts), Path(trial.path or "")
                yield from sights.in_episode(trial.task, episode)
                yield from sights.in_workspaces(trial.task, whole.plan, episode, job.parents[1])
        for task in tasks:
            yield from sights.in_images(whole.plan, task, whole.packages)
        for agent in agents:
            try:
                resolved = resolve(agents=[agent])
            except InputError as error:
                gaps.append(Gap(f"The Agent {agent} was not searched for leaks: {error}"))
            else:
                yield from sights.in_plan(resolved.plan, resolved.packages)

    solutions = partial(sights.solutions_of, whole.plan, packages=whole.packages)
    for task, place in find_leaks(tasks, everything(), solutions):
        yield Finding(task, "answer_leaks", f"The expected answer is in {place}.")


def _with_a_reference(resolved: Resolved) -> list[str]:
    matched = resolved.plan.only_matches
    return [task.id for task in resolved.read_tasks() if matched or task.reference is not None]


def _gaps(by_task: dict[str, list[TrialResult]]) -> Iterator[Gap]:
    played = by_task.items()
    if tasks := [task for task, own in played if all(t.agent != "reference" for t in own)]:
        yield Gap("With no `reference`, a Task is not shown to be solvable.", tasks)
    if tasks := [task for task, own in played if any(t.status == "awaiting_review" for t in own)]:
        yield Gap("A `human` Verifier cannot be audited.", tasks)


def audit(project: Project, request: JobRequest, play: Play) -> Audit:
    """The request names no Agent, and its `attempts` are those of each reference."""
    pinned, once = pin_benchmark(project, request), replace(request, attempts=1)

    def resolve(**changes: Any) -> Resolved:
        return resolve_job(project, replace(once, **changes), os.environ, pinned)

    jobs = []
    if ids := _with_a_reference(resolve(agents=["reference"])):
        jobs.append(play(replace(request, agents=["reference"], tasks=ids), pinned))
    jobs.append(play(replace(once, agents=list(_IDLERS)), pinned))
    trials = [trial for job in jobs for trial in job.trials]
    by_task: dict[str, list[TrialResult]] = {trial.task: [] for trial in jobs[-1].trials}
    for trial in trials:
        by_task[trial.task].append(trial)
    gaps = list(_gaps(by_task))
    leaks = {leak.task: [leak] for leak in _leaks(resolve, project.names("Agent"), trials, gaps)}
    findings: dict[tuple[str, str], Finding] = {}
    for task, played in by_task.items():
        references = _reference([trial for trial in played if trial.agent == "reference"])
        for finding in (*_breakage(played), *references, *_idlers(played), *leaks.get(task, ())):
            findings.setdefault((task, finding.kind), finding)
    return Audit(
        benchmark=jobs[0].benchmark,
        tasks=len(by_task),
        findings=list(findings.values()),
        unchecked=gaps,
        scores={agent.agent: agent.score for job in jobs for agent in job.agents},
        jobs=[job.job_id for job in jobs],
    )

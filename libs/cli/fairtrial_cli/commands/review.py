"""`fairtrial review`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairtrial_cli import following
from fairtrial_cli.terminal import json_option, print_json, remote_option, say, tell
from fairtrial_formats.errors import FairtrialError, InputError

if TYPE_CHECKING:
    from fairtrial._finding import Jobs
    from fairtrial_analysis.reviews import Awaited

_SHOWN = 5


@click.group()
def review() -> None:
    """Grade the Trials that await a `human` Verifier."""


def _evidence(awaited: Awaited) -> dict[str, Any]:
    """Neither the Agent's name nor another Verifier's grade, which would sway a reviewer."""
    trial, task = awaited.trial, awaited.task
    return {
        "job_id": awaited.job_id,
        "trial_id": trial.result.trial_id,
        "verifier": awaited.verifier.name,
        "criteria": awaited.verifier.human,
        "task": task.id,
        "instructions": task.instructions,
        "expected": task.expected,
        "turns": [turn.model_dump(exclude={"call"}) for turn in trial.turns],
        "answer": trial.answer.answer if trial.answer else None,
        "artifacts": str(trial.artifacts),
    }


def _print_evidence(awaited: Awaited, full: bool) -> None:
    from fairtrial_cli.episode import Printer
    from fairtrial_formats.values import dumps

    trial, printer = awaited.trial, Printer(full)
    say(f"Trial {trial.result.trial_id}, Task {awaited.task.id!r}", bold=True, underline=True)
    for position, turn in enumerate(trial.turns, 1):
        printer.turn(position, turn)
    expected = awaited.task.expected
    for heading, text in (
        ("Answer", trial.answer.answer if trial.answer else None),
        ("Expected", expected if isinstance(expected, str | None) else dumps(expected).decode()),
    ):
        if text is not None:
            say(heading, bold=True)
            Printer(full=True).text(text)
    say(f"Criteria of {awaited.verifier.name}", bold=True)
    for text in (awaited.verifier.human or {}).values():
        Printer(full=True).text(f"- {text}")
    say(f"Artifacts: {trial.artifacts}\n")


def _unfinished(jobs: Jobs) -> Iterator[Path]:
    from fairtrial_evidence.jobs import job_folders

    if not jobs.cluster:
        return map(jobs.renew, job_folders(jobs.store))
    own = (job for job in jobs.cluster.archive.jobs() if job.trust == "cluster_attested")
    return (jobs.job(job.job_id) for job in own if job.status != "succeeded")


def _with_files(jobs: Jobs, awaited: Awaited) -> Awaited:
    """Of a cluster's Job, only the Trials that are shown are fetched."""
    from fairtrial_evidence.jobs import read_trial
    from fairtrial_evidence.marks import copy_of

    folder, trial = jobs.store.job(awaited.job_id), awaited.trial.result.trial_id
    if not (copy := copy_of(folder)) or copy.mark.is_whole:
        return awaited
    return replace(awaited, trial=read_trial(jobs.renew(folder, trial=trial) / "trials" / trial))


@review.command("list")
@click.argument("job_id", metavar="[JOB]", required=False)
@click.option("--limit", type=click.IntRange(1), metavar="N", help=f"Show N, and not {_SHOWN}.")
@click.option("--full", is_flag=True, help="Do not shorten long texts.")
@remote_option
@json_option
@click.pass_obj
def list_reviews(
    start: Path, job_id: str | None, limit: int | None, full: bool, remote: bool, as_json: bool
) -> None:
    """Show what awaits review, with the evidence. By default, in every Job."""
    from fairtrial_analysis.reviews import awaited_in, is_rehearsal
    from fairtrial_cli.stored import jobs_of

    jobs = jobs_of(start, remote)
    folders = [jobs.job(job_id)] if job_id else filterfalse(is_rehearsal, _unfinished(jobs))
    queue = (awaited for folder in folders for awaited in awaited_in(folder))
    with_files = partial(_with_files, jobs)
    if as_json:
        print_json({"reviews": [_evidence(with_files(each)) for each in islice(queue, limit)]})
        return
    shown = list(map(with_files, islice(queue, limit or _SHOWN)))
    for awaited in shown:
        _print_evidence(awaited, full)
    if more := sum(1 for _ in queue):
        say(f"And {more:,} more, which --limit shows.")
    hint = "Grade one with `fairtrial review submit TRIAL --score X --feedback TEXT`."
    say(hint if shown else "Nothing awaits review.")


@review.command()
@click.argument("trial_id", metavar="TRIAL")
@click.option(
    "--score",
    type=float,
    required=True,
    metavar="X",
    callback=following.score_from_0_to_1,
    help="From 0 to 1.",
)
@click.option("--feedback", default="", metavar="TEXT", help="Why.")
@click.option("--verifier", metavar="NAME", help="Needed if the Trial awaits several.")
@click.option("--reviewer", metavar="NAME", help="By default, your user name.")
@remote_option
@json_option
@click.pass_obj
def submit(
    start: Path,
    trial_id: str,
    score: float,
    feedback: str,
    verifier: str | None,
    reviewer: str | None,
    remote: bool,
    as_json: bool,
) -> None:
    """Give a Trial your grade. It is signed, and cannot be changed."""
    with following.deployment(remote) as deployment:
        from getpass import getuser

        from fairtrial._stored_job import StoredJob
        from fairtrial_analysis.reviews import human_grade
        from fairtrial_cli.stored import jobs_on
        from fairtrial_evidence.jobs import read_trial
        from fairtrial_formats.prose import number

        jobs = jobs_on(start, deployment)
        folder = jobs.trial(trial_id)
        if (cluster := jobs.cluster_of(folder.parent.parent)) and reviewer:
            raise InputError("A cluster takes the reviewer from the sign-in. Leave out --reviewer.")
        plan = _the_one_awaited(folder, verifier).verifier
        grade = human_grade(plan, score, feedback, reviewer or getuser())
        if cluster:
            cluster.downloads = False
        job = StoredJob(cluster or deployment, start, folder.parent.parent)
        job.review(folder.name, grade).follow()
    result = read_trial(folder).result
    if result.error:
        raise FairtrialError(f"The review was not stored: {result.error.message}")
    state = "awaits another review" if result.score is None else f"scores {number(result.score)}"
    tell(as_json, result, f"Stored. Trial {result.trial_id} {state}.")


def _the_one_awaited(trial: Path, verifier: str | None) -> Awaited:
    from fairtrial_analysis.reviews import awaited_in

    every = list(awaited_in(trial.parent.parent, trial.name))
    if not every:
        raise InputError(f"Trial {trial.name} awaits no review. One that was given is final.")
    named = [each for each in every if verifier in (None, each.verifier.name)]
    if len(named) != 1:
        names = ", ".join(each.verifier.name for each in every)
        raise InputError(f"Trial {trial.name} awaits {names}. Choose one with --verifier.")
    return named[0]

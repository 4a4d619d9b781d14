"""`fairtrial job resume`, `rerun`, `regrade` and `cancel`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairtrial_cli import following
from fairtrial_cli.terminal import (
    Exit,
    job_argument,
    json_option,
    remote_option,
    say,
    tell,
    warn,
)

if TYPE_CHECKING:
    from fairtrial._stored_job import Options, StoredJob
    from fairtrial._submission import Submission


def _go_on(
    start: Path,
    begin: Callable[[StoredJob, Options], Submission],
    purpose: str,
    *,
    job_id: str,
    remote: bool,
    **options: Any,
) -> Exit:
    manner = following.Manner.taken_from(start, options)
    with following.deployment(remote) as deployment:
        from fairtrial._stored_job import Options, StoredJob
        from fairtrial_cli.stored import jobs_on
        from fairtrial_evidence.jobs import read_result, read_summary
        from fairtrial_formats.prose import counted

        jobs = jobs_on(start, deployment)
        cluster = jobs.cluster_of(folder := jobs.job(job_id))
        if not cluster:
            manner.require_local()
        ended = purpose == "to finish" and (folder / "result.json").exists()
        if ended and read_summary(folder).status in ("succeeded", "awaiting_review"):
            say(f"Job {folder.name} has nothing left to run.", err=True)
            return manner.conclude(read_result(jobs.renew(folder, whole=manner.downloads)))
        job = StoredJob(cluster or deployment, start, folder)
        submission = begin(job, Options(**options, ask=following.asker(), tell=warn))
        trials = submission.accepted.trials
        size = f"{counted(trials, 'Trial')} {purpose}, {following.pace(submission)}"
        return manner.see_through(submission, size if trials else f"no Trial {purpose}")


@click.command()
@job_argument
@following.running_options
@following.cluster_options
@click.pass_obj
def resume(start: Path, /, **options: Any) -> Exit:
    """Finish a Job. Only what has no score is played or scored."""
    return _go_on(start, lambda job, given: job.resume(given), "to finish", **options)


@click.command()
@job_argument
@following.running_options
@following.cluster_options
@click.pass_obj
def rerun(start: Path, /, **options: Any) -> Exit:
    """Start a new Job from the packages that a Job stored."""
    return _go_on(start, lambda job, given: job.rerun(given), "to run", **options)


@click.command()
@job_argument
@following.judge_model_option
@following.running_options
@following.cluster_options
@click.pass_obj
def regrade(start: Path, /, judge_model: str | None, **options: Any) -> Exit:
    """Score a Job's episodes with the Verifiers as they are now. No Agent runs."""
    return _go_on(
        start, lambda job, given: job.regrade(given, judge_model), "to regrade", **options
    )


@click.command()
@job_argument
@remote_option
@json_option
@click.pass_obj
def cancel(start: Path, job_id: str, remote: bool, as_json: bool) -> None:
    """Stop a Job, or sign what a killed one left. Finished Trials are kept."""
    from fairtrial._stored_job import StoredJob, cancel_running
    from fairtrial_cli.stored import jobs_of
    from fairtrial_evidence.jobs import is_running, read_summary

    jobs = jobs_of(start, remote)
    if cluster := jobs.cluster_of(folder := jobs.job(job_id)):
        cluster.orchestrator().cancel(folder.name)
        cluster.wait(folder.name)
        jobs.renew(folder)
    elif is_running(folder):
        cancel_running(jobs.store, folder.name)
    if not (folder / "result.json").exists():
        with cluster or following.deployment() as deployment:
            StoredJob(deployment, start, folder).close().follow()
    job = read_summary(folder)
    scored, planned = sum(a.scored for a in job.agents), sum(a.planned for a in job.agents)
    sentence = f"Job {job.job_id}: {job.status}, with {scored:,} of {planned:,} Trials scored."
    tell(as_json, job, sentence)

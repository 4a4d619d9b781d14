"""`fairtrial job watch`, `fetch` and `upload`, which only a cluster has use for."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairtrial_cli import following
from fairtrial_cli.terminal import (
    Exit,
    job_argument,
    json_option,
    remote_option,
    tell,
)
from fairtrial_formats.errors import InputError

if TYPE_CHECKING:
    from fairtrial._cluster import Cluster
    from fairtrial._finding import Jobs


def _on_a_cluster(start: Path, job_id: str, remote: bool) -> tuple[Jobs, Cluster, Path]:
    """A Job that this project has no copy of is looked for on the cluster."""
    from contextlib import suppress

    from fairtrial_cli.stored import jobs_of, store_of
    from fairtrial_evidence.jobs import find_job
    from fairtrial_evidence.marks import copy_of

    copied = False
    with suppress(InputError):
        copied = copy_of(find_job(store_of(start), job_id)) is not None
    jobs = jobs_of(start, remote or not copied)
    if not (cluster := jobs.cluster_of(folder := jobs.job(job_id))):
        raise InputError(f"Job {folder.name} did not run on the cluster.")
    return jobs, cluster, folder


@click.command()
@job_argument
@remote_option
@following.results_only_option
@following.min_score_option
@json_option
@click.pass_obj
def watch(
    start: Path,
    job_id: str,
    remote: bool,
    results_only: bool,
    min_score: float | None,
    as_json: bool,
) -> Exit:
    """Follow a cluster's Job to its end, as `run` does. Ctrl-C leaves it running."""
    from fairtrial._client import Accepted
    from fairtrial._remote_jobs import RemoteSubmission
    from fairtrial_cli.remote_following import leaving_it
    from fairtrial_evidence.jobs import current_plan
    from fairtrial_formats.prose import counted

    manner = following.Manner(start, min_score, as_json, results_only=results_only)
    jobs, cluster, folder = _on_a_cluster(start, job_id, remote)
    cluster.downloads = manner.downloads
    plan, info = current_plan(folder), cluster.archive.find(job=folder.name).job
    shares = len(plan.agents)
    pending = {agent.name: (info.trials + n) // shares for n, agent in enumerate(plan.agents)}
    accepted = Accepted(folder.name, None, 0, pending)
    submission = RemoteSubmission(cluster.orchestrator(), jobs.store, plan, accepted, cluster)
    with leaving_it(folder.name, manner, "is left as it is on the cluster"):
        if info.status == "running":
            size = counted(info.trials, "Trial")
            following.show_progress(submission, f"{size}, at {cluster.line.origin}")
        else:
            submission.fetch()
    return manner.conclude(submission.result())


@click.command()
@job_argument
@remote_option
@json_option
@click.pass_obj
def fetch(start: Path, job_id: str, remote: bool, as_json: bool) -> None:
    """Copy all of a cluster's Job, as far as it has come, into this project."""
    from fairtrial_evidence.jobs import read_summary

    jobs, cluster, folder = _on_a_cluster(start, job_id, remote)
    job = read_summary(cluster.fetch(jobs.store, folder.name, whole=True))
    tell(as_json, job, f"Job {job.job_id}: {job.status}, {job.trust}.\nEvidence: {folder}")


@click.command()
@job_argument
@json_option
@click.pass_obj
def upload(start: Path, job_id: str, as_json: bool) -> None:
    """Send a Job that ran here to the cluster, for its members to read."""
    from fairtrial._cluster import Cluster
    from fairtrial_cli.stored import store_of
    from fairtrial_cli.uploading import upload_job
    from fairtrial_evidence.jobs import find_job

    upload_job(Cluster(), find_job(store_of(start), job_id), as_json)

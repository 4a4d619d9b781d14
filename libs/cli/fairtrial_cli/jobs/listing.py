"""`fairtrial job list`."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import click

from fairtrial_cli.terminal import json_option, print_json, print_table, remote_option, say, warn
from fairtrial_formats.errors import FairtrialError

_REMOTE_JOBS_SHOWN = 50
_Row = dict[str, Any]


def _here(start: Path) -> Iterator[_Row]:
    from fairtrial_cli.stored import jobs_of
    from fairtrial_evidence.jobs import job_folders, read_summary
    from fairtrial_evidence.marks import audit_mark, copy_of

    jobs = jobs_of(start)
    for folder in job_folders(jobs.store):
        try:
            where = {"cluster": copy.origin} if (copy := copy_of(folder)) else {}
            why = {"audit": True} if audit_mark(folder).exists() else {}
            yield dict(read_summary(jobs.renew(folder))) | where | why
        except FairtrialError as error:
            warn(str(error))


def _on_the_cluster() -> Iterator[_Row]:
    from fairtrial.client import Client

    return map(vars, Client().jobs())


def _cells(job: _Row) -> list[str]:
    from fairtrial_formats.prose import number

    agents = job["agents"]
    done, planned = sum(a.scored for a in agents), sum(a.planned for a in agents)
    if not agents and "pending" in job:
        done, planned = job["trials"] - job["pending"], job["trials"]
    uploaded = job["trust"] == "self_reported" and ("submitted_by" in job or "cluster" in job)
    notes = " (unverified)" * (job["trust"] == "imported_unverified") + " (uploaded)" * uploaded
    return [
        job["job_id"],
        f"{datetime.fromisoformat(job['created']).astimezone():%Y-%m-%d %H:%M}",
        job["benchmark"],
        job["status"] + notes + " (audit)" * ("audit" in job),
        f"{done:,}/{planned:,}",
        ", ".join(f"{agent.agent} {number(agent.score)}" for agent in agents),
    ]


@click.command("list")
@click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    metavar="N",
    help=f"Only the newest N. On a cluster, {_REMOTE_JOBS_SHOWN} by default.",
)
@remote_option
@json_option
@click.pass_obj
def list_jobs(start: Path, limit: int | None, remote: bool, as_json: bool) -> None:
    """List the project's Jobs, newest first."""
    every = _on_the_cluster() if remote else _here(start)
    jobs = list(islice(every, limit or (_REMOTE_JOBS_SHOWN if remote else None)))
    headings = {"submitted_by": "By", "cluster": "Copy of"}
    extra = [key for key in headings if any(key in job for job in jobs)]
    if as_json:
        print_json({"jobs": jobs})
    elif jobs:
        header = ("Job", "Started", "Benchmark", "Status", "Scored", "Scores")
        rows = ([*_cells(job), *(job.get(key, "") for key in extra)] for job in jobs)
        print_table((*header, *(headings[key] for key in extra)), rows)
    else:
        say(f"There are no Jobs yet. `fairtrial run{' --remote' * remote}` starts one.")
    if next(every, None):
        say("There are more, which --limit shows.", err=True)

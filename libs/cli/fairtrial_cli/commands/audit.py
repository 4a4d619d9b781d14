"""`fairtrial audit`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairtrial_cli import following
from fairtrial_cli.terminal import Exit, json_option, one_line, print_json, print_table, say

if TYPE_CHECKING:
    from fairtrial_analysis.audit import Audit
    from fairtrial_formats.results import JobResult
    from fairtrial_project.resolve import JobRequest, Pinned

_SHOWN = 50
_KINDS = (
    *("reference_fails", "reference_flaky", "reference_invalid"),
    *("noop_passes", "canned_passes", "echo_passes", "answer_leaks", "no_score", "app_error"),
)


@click.command()
@click.option("-b", "--benchmark", metavar="NAME", help="Needed if the project has several.")
@click.option("--task", "tasks", metavar="ID", multiple=True, help="Audit only these Tasks.")
@click.option("--limit", type=int, metavar="N", help="Audit only the first N Tasks.")
@click.option("--attempts", default=3, metavar="N", help="Plays of each reference. By default, 3.")
@click.option("--runtime", metavar="NAME", help="As for `run`.")
@following.allow_env_option
@click.option(
    "--ignore", type=click.Choice(_KINDS), metavar="KIND", multiple=True, help="Leave out a kind."
)
@following.judge_model_option
@json_option
@click.pass_obj
def audit(
    start: Path,
    /,
    runtime: str | None,
    allow_env: tuple[str, ...],
    ignore: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> Exit:
    """Find Tasks that cannot be solved, pass without work, or give away their answer."""
    from dataclasses import replace

    from fairtrial._submission import chosen_runtime
    from fairtrial_analysis import audit as checks
    from fairtrial_project.project import Project
    from fairtrial_project.resolve import JobRequest

    request = JobRequest(**options, runtime=chosen_runtime(runtime))
    found = checks.audit(Project.find(start), request, partial(_play, start, allow_env))
    found = replace(found, findings=[each for each in found.findings if each.kind not in ignore])
    if as_json:
        print_json(found)
    else:
        _print_audit(start, found)
    return Exit.FAULT if found.findings else Exit.DONE


def _play(
    start: Path, allow_env: tuple[str, ...], request: JobRequest, pinned: Pinned
) -> JobResult:
    from fairtrial._submission import submit
    from fairtrial_evidence.marks import audit_mark
    from fairtrial_formats.errors import FairtrialError

    with following.deployment() as deployment:
        submission = submit(
            deployment, start, request, allow_env, ask=following.asker(), pinned=pinned
        )
        (mark := audit_mark(submission.folder)).parent.mkdir(exist_ok=True)
        mark.touch()
        if following.follow(submission, f"playing {', '.join(request.agents)}"):
            raise click.Abort
        result = submission.result()
    if result.error:
        raise FairtrialError(f"The audit stopped ({result.error.code}): {result.error.message}")
    return result


def _print_audit(start: Path, found: Audit) -> None:
    from fairtrial_cli.report import print_live_apps
    from fairtrial_cli.stored import store_of
    from fairtrial_evidence.jobs import read_summary
    from fairtrial_formats.prose import counted, number

    if rows := [(f.task, f.kind, f.trial or "-", f.message) for f in found.findings]:
        print_table(("Task", "Finding", "Trial", ""), rows, _SHOWN)
        say()
    say(f"Scores: {', '.join(f'{name} {number(mean)}' for name, mean in found.scores.items())}.")
    for gap in found.unchecked:
        which = (
            f" {counted(len(gap.tasks), 'Task')}, such as {gap.tasks[0]!r}." if gap.tasks else ""
        )
        say(one_line(f"Not checked: {gap.reason}{which}", 300), fg="yellow")
    print_live_apps(read_summary(store_of(start).job(found.jobs[0])))
    whole = f"{counted(found.tasks, 'Task')} of {found.benchmark}"
    if faulty := {finding.task for finding in found.findings}:
        say(f"Faults in {len(faulty):,} of {whole}.", fg="red")
    else:
        say(f"No fault found in {whole}.", fg="green")

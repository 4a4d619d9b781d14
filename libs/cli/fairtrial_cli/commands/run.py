"""`fairtrial run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairtrial_cli import following
from fairtrial_cli.terminal import Exit, print_json, say
from fairtrial_formats.errors import InputError

if TYPE_CHECKING:
    from fairtrial._submission import Submission


def _seats(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"{wrong[0]!r} is not of the form SEAT=AGENT.")
    return dict(pair.split("=", 1) for pair in pairs)


@click.command()
@click.option("-b", "--benchmark", metavar="NAME", help="Needed if the project has several.")
@click.option("-m", "--model", "models", metavar="MODEL", multiple=True, help="As in openai/gpt-5.")
@click.option("-a", "--agent", "agents", metavar="NAME", multiple=True, help="From agents/.")
@click.option(
    "--harness", "harnesses", metavar="NAME", multiple=True, help="For each -m, as in claude-code."
)
@click.option("--task", "tasks", metavar="ID", multiple=True, help="Run only these Tasks.")
@click.option("--limit", type=int, help="Run only the first N Tasks.", metavar="N")
@click.option("--attempts", type=int, default=1, metavar="N", help="Trials for each Task.")
@click.option("--seed", type=int, default=0, metavar="N", help="Seeds each App's `rng`.")
@click.option(
    "--seat", "seats", metavar="SEAT=AGENT", multiple=True, callback=_seats, help="An opponent."
)
@following.judge_model_option
@click.option("--train", is_flag=True, help="Record token ids and log-probabilities.")
@click.option("--dry-run", is_flag=True, help="Check everything, and call no model.")
@following.running_options
@following.cluster_options
@click.option(
    "--idempotency-key", metavar="TEXT", help="With --remote: a repeat follows the first Job."
)
@click.pass_obj
def run(
    start: Path,
    /,
    allow_env: tuple[str, ...],
    dry_run: bool,
    remote: bool,
    idempotency_key: str | None,
    **request: Any,
) -> Exit:
    """Run Agents on a Benchmark. Repeat -m or -a to compare several."""
    manner = following.Manner.taken_from(start, request)
    if not remote:
        manner.require_local()
        if idempotency_key:
            raise InputError("--idempotency-key is for a cluster. Add --remote.")
    with following.deployment(remote) as deployment:
        from fairtrial._submission import submit
        from fairtrial_project.resolve import JobRequest

        options: dict[str, Any] = {"dry_run": dry_run, "idempotency_key": idempotency_key}
        submission = submit(
            deployment, start, JobRequest(**request), allow_env, ask=following.asker(), **options
        )
        if dry_run:
            _print_rehearsal(submission, manner.as_json)
            return Exit.DONE
        return manner.see_through(submission, _size(submission))


def _size(submission: Submission) -> str:
    from fairtrial_formats.prose import counted

    plan, trials = submission.plan, submission.accepted.trials
    tasks = trials // len(plan.agents) // plan.attempts
    factors = (("Agent", len(plan.agents)), ("Task", tasks), ("attempt", plan.attempts))
    product = " x ".join(counted(count, noun) for noun, count in factors)
    return f"{counted(trials, 'Trial')} ({product}), {following.pace(submission)}"


def _print_rehearsal(submission: Submission, as_json: bool) -> None:
    accepted = submission.accepted
    if as_json:
        print_json(
            {"dry_run": True, **vars(accepted), "trials": accepted.trials, "plan": submission.plan}
        )
    else:
        say(f"Ready to run {submission.plan.benchmark}: {_size(submission)}. Nothing was started.")

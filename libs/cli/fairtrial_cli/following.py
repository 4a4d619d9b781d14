"""What the commands that set Trials running share: options, progress, report and exit status."""

import math
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from fairtrial_cli.terminal import Exit, json_option, print_json, remote_option, say, warn
from fairtrial_formats.errors import FairtrialError, InputError
from fairtrial_formats.prose import safe
from fairtrial_scores.estimates import passed

if TYPE_CHECKING:
    from fairtrial._remote_jobs import RemoteSubmission
    from fairtrial._submission import Deployment, Submission
    from fairtrial_formats.results import JobResult


def _amount(_: click.Context, __: click.Parameter, text: str | None) -> Decimal | None:
    try:
        return None if text is None else Decimal(text)
    except InvalidOperation:
        raise click.BadParameter(f"{text!r} is not an amount, such as 2.50.") from None


def score_from_0_to_1(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or not 0 <= value <= 1):
        raise click.BadParameter(f"{value} is not a score from 0 to 1.")
    return value


min_score_option = click.option(
    "--min-score",
    type=float,
    callback=score_from_0_to_1,
    metavar="X",
    help="Exit 3 if an Agent is below X.",
)
results_only_option = click.option(
    "--results-only", is_flag=True, help="From a cluster, fetch no Trial's files."
)
allow_env_option = click.option(
    "--allow-env", metavar="NAME", multiple=True, help="Let the project read a variable."
)
_OPTIONS: tuple[Callable[[Any], Any], ...] = (
    click.option(
        "--concurrency", type=int, metavar="N", help="Trials at once. Chosen if left out."
    ),
    click.option(
        "--runtime",
        metavar="NAME",
        help="auto, jail, docker, kubernetes, daytona, local, or a plugin's name.",
    ),
    click.option(
        "--budget-usd", metavar="AMOUNT", callback=_amount, help="A cap on the whole Job."
    ),
    allow_env_option,
    min_score_option,
    json_option,
)
judge_model_option = click.option(
    "--judge-model", metavar="MODEL", help="The model, or the Agent, of every judge."
)


def running_options[Command: Callable[..., Any]](command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def cluster_options[Command: Callable[..., Any]](command: Command) -> Command:
    detach = click.option("--detach", is_flag=True, help="Leave it running on the cluster.")
    return remote_option(detach(results_only_option(command)))


def deployment(remote: bool = False) -> Deployment:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if remote:
        from fairtrial._cluster import Cluster

        return Cluster()
    from fairtrial._deployment import LocalDeployment

    return LocalDeployment()


def asker() -> Callable[[str], bool] | None:
    """None where there is nobody to ask."""
    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        return lambda question: click.confirm(safe(question), err=True)
    return None


def pace(submission: Submission) -> str:
    accepted = submission.accepted
    runtime = f"on {accepted.runtime}" if accepted.runtime else "with no project code to sandbox"
    return f"{accepted.concurrency} at once, {runtime}"


def show_progress(submission: Submission, heading: str) -> None:
    from fairtrial_cli.progress import showing_progress

    say(f"Job {submission.job}: {heading}", err=True)
    with showing_progress(submission.accepted.pending) as on_trial:
        submission.follow(on_trial, warn)


def follow(submission: Submission, heading: str) -> bool:
    """Whether the person interrupted the Job."""
    try:
        show_progress(submission, heading)
    except KeyboardInterrupt:
        say("Stopping. Finished Trials are kept.", err=True)
        submission.interrupt()
        return True
    except FairtrialError as error:
        advice = f"Finished Trials are kept. `fairtrial job resume {submission.job}` goes on."
        raise FairtrialError(f"{error}\n{advice}") from None
    return False


@dataclass(frozen=True)
class Manner:
    """The options that say how a Job is followed and reported."""

    start: Path
    min_score: float | None
    as_json: bool
    detach: bool = False
    results_only: bool = False

    @classmethod
    def taken_from(cls, start: Path, options: dict[str, Any]) -> Manner:
        manner = cls(start, *(options.pop(field.name) for field in fields(cls)[1:]))
        if manner.detach and manner.min_score is not None:
            raise InputError("--detach waits for no score. Give --min-score to `job watch`.")
        return manner

    @property
    def downloads(self) -> bool:
        return not (self.detach or self.results_only)

    def require_local(self) -> None:
        if not self.downloads:
            raise InputError("--detach and --results-only are for a cluster. Add --remote.")

    def see_through(self, submission: Submission, heading: str) -> Exit:
        if submission.remote:
            from fairtrial_cli.remote_following import see_through

            return see_through(cast("RemoteSubmission", submission), heading, self)
        interrupted = follow(submission, heading)
        return self.conclude(submission.result(), interrupted)

    def conclude(self, result: JobResult, interrupted: bool = False) -> Exit:
        from fairtrial_cli.report import print_faults, print_report

        if self.as_json:
            print_json(result)
            print_faults(result, err=True)
        else:
            print_report(result)
            if any(t.error and t.error.code == "verifier_error" for t in result.trials):
                regrade = f"{self.command('job regrade')} {result.job_id}"
                say(f"\nOnce the Verifier is mended, `{regrade}` scores the stored episodes.")
            what = "Results" if self.results_only else "Evidence"
            say(f"\n{what}: {result.path}\nNext: {self.command(_next(result))} {result.job_id}")
        return Exit.INTERRUPTED if interrupted else _status(result, self.min_score)

    def command(self, words: str) -> str:
        from shlex import quote

        project = "" if self.start == Path() else f" -C {quote(str(self.start))}"
        return f"fairtrial{project} {words}"


def _next(result: JobResult) -> str:
    if result.status == "awaiting_review":
        return "review list"
    errors = {trial.error.code for trial in result.trials if trial.error}
    if result.status in ("interrupted", "cancelled") or any(code.may_replay for code in errors):
        return "job resume"
    return "job show"


def _status(result: JobResult, min_score: float | None) -> Exit:
    if any(agent.scored < agent.planned or agent.app_errors for agent in result.agents):
        return Exit.FAULT
    below = [agent for agent in result.agents if not passed(agent.bounds[0], min_score or 0)]
    for agent in below:
        say(f"{agent.agent} scored {agent.bounds[0]:.3f}, below {min_score:g}.", err=True, fg="red")
    return Exit.BELOW_THE_BAR if below else Exit.DONE

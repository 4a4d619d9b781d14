"""`fairtrial job show`."""

from pathlib import Path

import click

from fairtrial_cli.terminal import job_argument, json_option, print_json, remote_option, say

_TRIALS_SHOWN = 20


@click.command()
@job_argument
@click.option("--all", "every_trial", is_flag=True, help="List every Trial.")
@remote_option
@json_option
@click.pass_obj
def show(start: Path, job_id: str, every_trial: bool, remote: bool, as_json: bool) -> None:
    """Show a Job's report, and its Trials from the worst up."""
    from fairtrial_analysis.causes import failure_groups
    from fairtrial_cli.report import print_failures, print_report, print_trials
    from fairtrial_cli.stored import jobs_of
    from fairtrial_evidence.jobs import read_result

    result = read_result(jobs_of(start, remote).job(job_id))
    failures = failure_groups(result.trials)
    if as_json:
        print_json(dict(result) | {"failures": failures})
        return
    print_report(result)
    print_failures(failures)
    trials = sorted(result.trials, key=lambda trial: trial.standing())
    shown = trials if every_trial else trials[:_TRIALS_SHOWN]
    say()
    print_trials(shown)
    if more := len(trials) - len(shown):
        say(f"And {more:,} more, which --all lists.")
    say("\n`fairtrial trial show TRIAL` shows one step by step; `trial diagnose`, what went wrong.")

"""`fairtrial job compare`."""

from pathlib import Path

import click

from fairtrial_cli.terminal import Exit, json_option, print_json, remote_option, say
from fairtrial_formats.errors import InputError

_GATES = {
    "dropped": (Exit.BELOW_THE_BAR, "The candidate is worse, taking unscored Trials as failed."),
    "incomplete": (Exit.FAULT, "Too few Trials have a score to rule out a drop."),
}


@click.command()
@click.argument("baseline", metavar="[BASELINE_JOB]", default="latest")
@click.argument("candidate", metavar="[CANDIDATE_JOB]", required=False)
@click.option(
    "-a", "--agent", "agents", metavar="NAME", multiple=True, help="The baseline, then the other."
)
@click.option("--fail-if-worse", is_flag=True, help="Exit 3 on a drop that is beyond noise.")
@remote_option
@json_option
@click.pass_obj
def compare(
    start: Path,
    baseline: str,
    candidate: str | None,
    agents: tuple[str, ...],
    fail_if_worse: bool,
    remote: bool,
    as_json: bool,
) -> Exit:
    """Compare two Agents of one Job, or two Jobs, Task by Task."""
    from fairtrial_analysis.comparison import compare_jobs
    from fairtrial_cli.comparison import print_comparison
    from fairtrial_cli.stored import jobs_of

    jobs = jobs_of(start, remote)
    try:
        first = jobs.job(baseline)
        second = jobs.job(candidate) if candidate else first
    except InputError as error:
        if candidate and not agents:
            error.add_note("For two Agents of one Job, use -a BASELINE -a CANDIDATE.")
        raise
    found = compare_jobs(first, second, agents)
    if as_json:
        print_json(vars(found.paired) | {k: v for k, v in vars(found).items() if k != "paired"})
    else:
        print_comparison(found)
    if not fail_if_worse or found.paired.gate == "passed":
        return Exit.DONE
    status, reason = _GATES[found.paired.gate]
    if found.paired.gate == "dropped" and found.paired.verdict == "worse":
        reason = "The candidate is worse beyond noise."
    say(reason, err=True, fg="red")
    return status

"""`fairtrial job export`."""

from pathlib import Path

import click

from fairtrial_cli.following import score_from_0_to_1
from fairtrial_cli.terminal import job_argument, json_option, print_json, remote_option, say, warn
from fairtrial_formats.errors import InputError

_ENDINGS = {
    "bundle": ".zip",
    "csv": ".csv",
    "junit": ".xml",
    "html": ".html",
    "chat": ".chat.jsonl",
    "tokens": ".tokens.jsonl",
    "atif": "-atif",
}


def _form_of(output: str | None) -> str:
    for form, ending in _ENDINGS.items():
        if output is None or output.lower().endswith(ending):
            return form
    raise InputError(f"Say what to write to {output} with --format: {', '.join(_ENDINGS)}.")


@click.command()
@job_argument
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(list(_ENDINGS)),
    help="By default, what the output's name ends in, or else a bundle.",
)
@click.option("--html", is_flag=True, help="Short for `--format html`: a report in one file.")
@click.option("-o", "--output", metavar="PATH", help="A file; a folder for ATIF; - for stdout.")
@click.option("-a", "--agent", "agents", metavar="NAME", multiple=True, help="Only its Trials.")
@click.option(
    "--min-score",
    type=float,
    callback=score_from_0_to_1,
    metavar="X",
    help="Only Trials that reach X.",
)
@remote_option
@json_option
@click.pass_obj
def export(
    start: Path,
    job_id: str,
    form: str | None,
    html: bool,
    output: str | None,
    agents: tuple[str, ...],
    min_score: float | None,
    remote: bool,
    as_json: bool,
) -> None:
    """Write a Job for a spreadsheet, a CI server, a trainer or another person."""
    from fairtrial_cli.stored import jobs_of
    from fairtrial_exports.exporting import export_job
    from fairtrial_exports.selection import Selection
    from fairtrial_formats.prose import counted

    if as_json and output == "-":
        raise InputError("--json and `--output -` both need standard output. Choose one.")
    if html and form not in (None, "html"):
        raise InputError(f"--html and `--format {form}` ask for two things. Choose one.")
    form = "html" if html else form or _form_of(output)
    folder = jobs_of(start, remote).job(job_id, whole=True)
    path = None if output == "-" else Path(output or folder.name + _ENDINGS[form])
    write = None
    if form == "html":
        from fairtrial_web.report import write_report

        write = write_report
    done = export_job(Selection(folder, agents, min_score), form, path, write)
    if as_json:
        print_json(done)
    elif path:
        say(f"Wrote {counted(done.trials, 'Trial')} of Job {done.job_id} to {path}.")
    for reason, count in done.left_out.items():
        warn(f"Left out {counted(count, 'Trial')}: {reason}.")
    if form == "bundle":
        warn("It holds the Tasks' expected values and references.")

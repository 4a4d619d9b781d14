"""`fairtrial trial`."""

from pathlib import Path

import click

from fairtrial_cli.terminal import json_option, print_json, remote_option, warn


@click.group()
def trial() -> None:
    """Read one stored Trial. Any unique prefix stands for its id."""


@trial.command()
@click.argument("trial_id", metavar="TRIAL")
@click.option("--full", is_flag=True, help="Show every turn, and long texts whole.")
@click.option("--page", type=click.IntRange(1), metavar="N", help="Show only the Nth 100 turns.")
@remote_option
@json_option
@click.pass_obj
def show(
    start: Path, trial_id: str, full: bool, page: int | None, remote: bool, as_json: bool
) -> None:
    """Show the episode step by step, its grades, and the paths of its files."""
    from fairtrial_cli.episode import page_count, print_episode, turns_on
    from fairtrial_evidence.jobs import read_trial

    stored = read_trial(_found(start, trial_id, remote))
    turns = turns_on(page, stored) if page else stored.turns
    if as_json:
        files = {name: value for name, value in vars(stored).items() if name != "result"}
        print_json(dict(stored.result) | files | {"turns": turns, "pages": page_count(stored)})
    else:
        print_episode(stored, full=full, page=page)


@trial.command()
@click.argument("trial_id", metavar="TRIAL")
@remote_option
@json_option
@click.pass_obj
def diagnose(start: Path, trial_id: str, remote: bool, as_json: bool) -> None:
    """Work out why a Trial scored as it did."""
    from fairtrial_analysis import diagnosis
    from fairtrial_cli.diagnosis import print_diagnosis

    found = diagnosis.diagnose(_found(start, trial_id, remote))
    (print_json if as_json else print_diagnosis)(found)


def _found(start: Path, trial_id: str, remote: bool) -> Path:
    from fairtrial_cli.report import UNVERIFIED
    from fairtrial_cli.stored import jobs_of
    from fairtrial_evidence.marks import trust_in

    folder = jobs_of(start, remote).trial(trial_id)
    if trust_in(folder.parent.parent, "") == "imported_unverified":
        warn(UNVERIFIED)
    return folder

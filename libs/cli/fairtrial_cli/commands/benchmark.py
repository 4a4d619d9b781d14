"""`fairtrial benchmark`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairtrial_cli.terminal import json_option, print_json, say, warn

if TYPE_CHECKING:
    from fairtrial_importers.harbor import AddedTasks


@click.group()
def benchmark() -> None:
    """Work with Benchmarks."""


@benchmark.command()
@click.argument("name", metavar="NAME")
@click.option("--harbor", metavar="DIR", required=True, help="A Harbor task, or a folder of them.")
@click.option(
    "--shared-grading", is_flag=True, help="Accept tests that run in the Agent's own container."
)
@click.option("--skip-unsupported", is_flag=True, help="Add the tasks that can be run.")
@json_option
@click.pass_obj
def add(start: Path, /, name: str, harbor: str, as_json: bool, **leave: bool) -> None:
    """Add Harbor tasks, unchanged, as the Benchmark NAME."""
    from fairtrial_importers.harbor import add_harbor
    from fairtrial_project.project import Project

    added = add_harbor(Project.find(start), name, Path(harbor), **leave)
    (print_json if as_json else _report)(added)


def _report(added: AddedTasks) -> None:
    from fairtrial_formats.prose import counted

    for reason in added.skipped.values():
        warn(f"Skipped {reason}")
    how = "copied beside it" if added.copied else "read where they are"
    say(f"Wrote {added.path}, for {counted(len(added.tasks), 'Task')}, {how}.")
    if added.shared:
        say(f"Graded in the Agent's own container: {len(added.shared):,}.", fg="yellow")
    if added.ignored_keys:
        say(f"These keys of task.toml have no effect: {', '.join(added.ignored_keys)}.")
    say(f"Next: fairtrial run -b {added.benchmark} -a reference", bold=True)

"""`fairtrial app`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from fairtrial_cli.terminal import json_option, print_json, say, warn

if TYPE_CHECKING:
    from fairtrial_importers.connectors import Added
    from fairtrial_importers.traces.importing import Imported

_OPTIONS = {
    "mcp": ("name", "headers", "secrets", "requirements"),
    "openapi": ("name", "headers", "secrets", "base_url"),
    "traces": ("max_tasks", "skip_broken"),
}


@click.group()
def app() -> None:
    """Work with Apps."""


@app.command()
@click.argument("environment", metavar="ENV")
@click.option("--mcp", metavar="SOURCE", help="An MCP server: its command line, or its URL.")
@click.option("--openapi", metavar="FILE", help="An OpenAPI 3.0 or 3.1 document.")
@click.option("--traces", metavar="FILE", help="Recorded conversations: a file, or a folder.")
@click.option("--name", metavar="APP", help="What to call the App.")
@click.option(
    "--header",
    "headers",
    metavar="TEXT",
    multiple=True,
    help="Sent with every request, as in 'Authorization: Bearer ${TOKEN}'.",
)
@click.option("--secret", "secrets", metavar="NAME", multiple=True, help="A secret that it needs.")
@click.option(
    "--requirement", "requirements", metavar="PACKAGE", multiple=True, help="A Python package."
)
@click.option("--base-url", metavar="URL", help="The service, in place of the document's server.")
@click.option(
    "--max-tasks",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    default=1000,
    show_default=True,
    help="The most Tasks that imports add, all together.",
)
@click.option("--skip-broken", is_flag=True, help="Import the traces that can be read.")
@json_option
@click.pass_context
def add(context: click.Context, /, environment: str, as_json: bool, **given: Any) -> None:
    """Add what you already have to the Environment ENV, which is made if need be.

    With --traces, this also writes Tasks, a judge and a Benchmark named ENV.
    """
    from fairtrial_project.project import Project

    kinds = [kind for kind in _OPTIONS if given[kind] is not None]
    if len(kinds) != 1:
        raise click.UsageError("Give exactly one of --mcp, --openapi and --traces.")
    (kind,) = kinds
    for option in context.command.params:
        is_foreign = option.name in given and option.name not in (kind, *_OPTIONS[kind])
        if (
            is_foreign
            and context.get_parameter_source(str(option.name)) is not ParameterSource.DEFAULT
        ):
            raise click.UsageError(f"{option.opts[0]} does not go with --{kind}.")
    project, options = Project.find(context.obj), {key: given[key] for key in _OPTIONS[kind]}
    result: Added | Imported
    if kind == "traces":
        from fairtrial_importers.traces.importing import import_traces

        result = import_traces(project, environment, Path(given[kind]), **options)
        if not as_json:
            _report_import(environment, result)
    else:
        from fairtrial_importers.connectors import Wishes, add_mcp, add_openapi

        adder = add_mcp if kind == "mcp" else add_openapi
        result = adder(project, environment, given[kind], Wishes(**options))
        if not as_json:
            _report_app(environment, result)
    if as_json:
        print_json({"environment": environment, **vars(result)})


def _report_files(files: list[str]) -> None:
    say("".join(f"\n  {file}" for file in files) + "\n" if files else "Nothing changed.")


def _report_app(environment: str, added: Added) -> None:
    say(" ".join([f"{environment} has the App {added.app}.", *added.notes]))
    _report_files(added.files)
    steps = [f"fairtrial secret set {name}" for name in added.secrets]
    say("Next: " + " && ".join([*steps, f"fairtrial env validate {environment}"]), bold=True)


def _report_import(environment: str, imported: Imported) -> None:
    from fairtrial_formats.prose import counted
    from fairtrial_project.problems import first_of

    for line in first_of([f"Skipped {message}" for message in imported.skipped]):
        warn(line)
    skipped = f", and skipped {len(imported.skipped):,}" if imported.skipped else ""
    say(
        f"Read {counted(imported.traces, 'trace')}{skipped}. Added "
        f"{counted(imported.new_tasks, 'Task')} and {counted(imported.new_tools, 'tool')}."
    )
    if imported.left_out:
        say(f"{imported.left_out:,} more would be Tasks with a higher --max-tasks.", fg="yellow")
    for what, count in imported.losses.items():
        say(f"Left out of the Tasks: {what} ({count:,}).", fg="yellow")
    _report_files(imported.files)
    say(f"Next: fairtrial run -b {environment} -m MODEL --judge-model MODEL", bold=True)

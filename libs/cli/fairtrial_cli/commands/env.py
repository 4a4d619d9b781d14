"""`fairtrial env`."""

from pathlib import Path

import click

from fairtrial_cli import following, sharing
from fairtrial_cli.terminal import json_option, print_json, print_table, say


@click.group()
def env() -> None:
    """Work with an Environment."""


@env.command()
@click.argument("name", required=False)
@click.option("--runtime", metavar="NAME", help="Where to load its Apps.")
@following.allow_env_option
@json_option
@click.pass_obj
def validate(
    start: Path, name: str | None, runtime: str | None, allow_env: tuple[str, ...], as_json: bool
) -> None:
    """Check an Environment, load its Apps in sandboxes, and list the tools that it offers."""
    from fairtrial._deployment import LocalDeployment

    with LocalDeployment() as deployment:
        from fairtrial._submission import chosen_runtime, values_for
        from fairtrial_project.project import Project
        from fairtrial_project.resolve import resolve_environment

        project = Project.find(start)
        deployment.serve(project.root)
        name = name or project.only("Environment", "its NAME")
        resolved = resolve_environment(project, name, chosen_runtime(runtime))
        values = values_for(resolved.environment.loading_plan(), project.root, allow_env)
        tools, runtime = deployment.orchestrator().check_environment(
            resolved.environment, resolved.runtime, resolved.packages, values
        )
    digest = resolved.environment.digest
    if as_json:
        print_json(
            {"name": name, "valid": True, "digest": digest, "runtime": runtime, "tools": tools}
        )
        return
    say(f"Environment {name} is valid ({digest[:19]}), and loads on {runtime}.\n", fg="green")
    rows = [
        (
            f"{tool['name']}({', '.join(tool['parameters'].get('properties', ()))})",
            tool["description"],
        )
        for tool in (item["function"] for item in tools)
    ]
    print_table(("Tool", "Description"), rows)


@env.command()
@click.argument("name")
@sharing.push_options
@click.pass_obj
def push(start: Path, name: str, dry_run: bool, as_json: bool) -> None:
    """Send one Environment to the cluster, as a private revision with no Task or Verifier."""
    sharing.push(start, name, dry_run, as_json)


@env.command()
@click.argument("name")
@sharing.pull_options
@click.pass_obj
def pull(start: Path, name: str, into: Path | None, force: bool, as_json: bool) -> None:
    """Get an Environment as `env push` last sent it."""
    sharing.pull(start, "latest", name, into, force, as_json)

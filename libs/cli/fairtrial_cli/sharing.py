"""What `push`, `pull` and their `env` forms share."""

from collections.abc import Callable
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairtrial_cli.terminal import json_option, print_json, print_table, say, warn
from fairtrial_formats.errors import InputError

if TYPE_CHECKING:
    from fairtrial._revisions import Pulled

_LISTED = 50


def push_options[Command: Callable[..., Any]](command: Command) -> Command:
    dry_run = click.option("--dry-run", is_flag=True, help="List the files, and send nothing.")
    return dry_run(json_option(command))


def pull_options[Command: Callable[..., Any]](command: Command) -> Command:
    into = click.option(
        "--into",
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="By default, this project, or else a new folder.",
    )
    force = click.option("--force", is_flag=True, help="Overwrite files that were edited here.")
    return into(force(json_option(command)))


def _short(digest: str) -> str:
    return digest.removeprefix("sha256:")[:12]


def push(start: Path, environment: str | None, dry_run: bool, as_json: bool) -> None:
    from fairtrial._cluster import Cluster
    from fairtrial._revisions import Revisions, sources_to_push
    from fairtrial_formats.prose import counted
    from fairtrial_project.problems import listed

    project, sources = sources_to_push(start, environment)
    revision = sources.revision
    name = _short(revision.digest)
    size = f"{counted(len(revision.files), 'file')}, {sources.size / 1e6:,.1f} MB"
    if dry_run:
        paths = sorted(revision.files)
        if as_json:
            print_json({"revision": revision.digest, "paths": paths, "contents": revision.contents})
        else:
            say("\n".join([*paths, f"Revision {name} would hold {size}. Nothing was sent."]))
        return
    with Cluster() as cluster:
        pushed, origin = Revisions(cluster).push(project, sources), cluster.line.origin
    if as_json:
        print_json(vars(pushed) | {"cluster": origin})
    elif pushed.created:
        say(f"Pushed revision {name} to {origin}: {size}; {pushed.files_sent:,} sent.")
        for kind, names in pushed.contents.items():
            if names:
                say(f"  {kind}: {listed(names)}")
        say(f"It is private to the project. A colleague gets it with `fairtrial pull {name}`.")
    else:
        say(f"{origin} has this as revision {name} already, which is its latest.")
    if other := _short(pushed.superseded or ""):
        warn(
            f"This takes the place of revision {other}, which this folder had not pulled, and "
            f"lacks its changes. `fairtrial pull {other} --into DIR` gets it, to compare."
        )


def _destination(start: Path, remote_project: str) -> Path:
    from fairtrial_project.location import project_root

    try:
        return project_root(start)
    except InputError:
        occupied = start.exists() and any(start.iterdir())
        return start / remote_project.rpartition("/")[2] if occupied else start


def pull(
    start: Path, name: str, environment: str | None, into: Path | None, force: bool, as_json: bool
) -> None:
    from fairtrial._cluster import Cluster
    from fairtrial._revisions import Revisions

    with Cluster() as cluster:
        revisions = Revisions(cluster)
        folder = into or _destination(start, cluster.line.project)
        pulled = revisions.pull(folder, name, environment, force)
        recent = revisions.all() if name == "latest" and not environment else ()
        later = {each.environment for each in takewhile(lambda each: each.environment, recent)}
    _print_pulled(pulled, f"revision {_short(pulled.revision)}", as_json)
    changed = pulled.written or pulled.removed
    if changed and not environment and pulled.before not in (None, pulled.revision):
        say(f"This folder was at revision {_short(pulled.before or '')} before.", err=True)
    for each in sorted(later):
        say(f"Environment {each} was pushed since: `fairtrial env pull {each}`.", err=True)


def pull_from_hub(start: Path, name: str, into: Path | None, force: bool, as_json: bool) -> None:
    """Never into this project unless asked, since the files are another's."""
    from fairtrial._cluster import Cluster
    from fairtrial._hub import pull_release

    folder = into or start / name.partition("@")[0].rpartition("/")[2]
    with Cluster() as cluster:
        release, pulled = pull_release(cluster.line, name, folder, force)
    _print_pulled(pulled, release, as_json, release=release)
    say("With `--remote`, its code gets any of your project's secrets that it declares.", err=True)


def _print_pulled(pulled: Pulled, what: str, as_json: bool, **more: str) -> None:
    from fairtrial_formats.prose import counted
    from fairtrial_project.problems import listed

    if as_json:
        print_json(vars(pulled) | more)
    else:
        changes = f"{counted(len(pulled.written), 'file')} written, {len(pulled.removed):,} removed"
        say(f"Pulled {what} into {pulled.path}: {changes}.")
    if pulled.removed:
        say(f"Removed: {listed(pulled.removed)}.", err=True)
    if pulled.kept:
        warn(f"Your edits are kept in: {listed(pulled.kept)}.")


def list_revisions(as_json: bool) -> None:
    from datetime import datetime

    from google.protobuf.json_format import MessageToDict

    from fairtrial._cluster import Cluster
    from fairtrial._revisions import Revisions

    with Cluster() as cluster:
        found = list(islice(Revisions(cluster).all(), None if as_json else _LISTED))
    if as_json:
        print_json({"revisions": [MessageToDict(each, True, True) for each in found]})
        return
    rows = [
        (
            _short(each.digest),
            f"{datetime.fromisoformat(each.pushed).astimezone():%Y-%m-%d %H:%M}",
            each.pushed_by,
            f"Environment {each.environment}" if each.environment else "the project",
            ", ".join(each.benchmarks),
        )
        for each in found
    ]
    if rows:
        print_table(("Revision", "Pushed", "By", "Holds", "Benchmarks"), rows)
    else:
        say("Nothing has been pushed yet. `fairtrial push` sends this project.")

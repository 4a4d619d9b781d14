"""`fairtrial admin backup` and `fairtrial admin restore`."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from fairtrial_cli.admin.database import with_database
from fairtrial_cli.admin.migrate import wait_option
from fairtrial_cli.terminal import json_option, tell

if TYPE_CHECKING:
    from fairtrial_cluster.objects import Objects
    from fairtrial_cluster.storage import Storage


def _with_backup[Result](
    work: Callable[[Storage, Objects], Awaitable[Result]], place: str, wait: float
) -> Result:
    from fairtrial_cluster.backups import open_backup
    from fairtrial_cluster.config import read_config
    from fairtrial_cluster.objects import Objects
    from fairtrial_cluster.storage import Storage

    os.umask(0o077)
    config = read_config()
    objects, kept = Objects(config, wait), open_backup(config, place)
    return with_database(lambda database: work(Storage(config, database, objects), kept), wait)


@click.command()
@click.argument("place", metavar="FOLDER_OR_URL")
@wait_option
@json_option
def backup(place: str, wait: float, as_json: bool) -> None:
    """Add a snapshot of the database and the store to a backup. Jobs run on meanwhile."""
    from fairtrial_cluster.backups import back_up

    snapshot, new = _with_backup(back_up, place, wait)
    said = (
        f"Saved {snapshot.name}. Objects: {snapshot.objects:,}, of which {new:,} new.\n"
        f"It holds no keys. Restoring it takes those of the root {snapshot.root}."
    )
    tell(as_json, {"snapshot": snapshot.name, "objects": snapshot.objects, "new": new}, said)


@click.command()
@click.argument("place", metavar="FOLDER_OR_URL")
@click.option("--snapshot", "name", metavar="NAME", help="By default, the latest.")
@wait_option
@json_option
def restore(place: str, name: str | None, wait: float, as_json: bool) -> None:
    """Fill an empty database and the store from a backup."""
    from fairtrial_cluster import backups

    snapshot = _with_backup(partial(backups.restore, name=name), place, wait)
    said = f"Restored {snapshot.name}. Objects: {snapshot.objects:,}."
    tell(as_json, {"snapshot": snapshot.name, "objects": snapshot.objects}, said)

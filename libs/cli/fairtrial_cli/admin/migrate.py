"""`fairtrial admin migrate`."""

import click

from fairtrial_cli.admin.database import with_database
from fairtrial_cli.terminal import json_option, tell

wait_option = click.option(
    "--wait",
    type=click.FloatRange(0),
    default=10,
    metavar="SECONDS",
    help="How long storage may take to answer.",
)


@click.command()
@wait_option
@json_option
def migrate(wait: float, as_json: bool) -> None:
    """Bring the database to this version's schema."""
    from fairtrial_cluster import schema

    ran = with_database(schema.migrate, wait)
    said = f"Applied {', '.join(ran)}." if ran else "The database is up to date."
    tell(as_json, {"migrations": ran}, said)

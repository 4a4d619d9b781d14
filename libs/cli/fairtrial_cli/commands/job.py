"""`fairtrial job`."""

import click

from fairtrial_cli.jobs import again, cluster, compare, export, import_, listing, show

job = click.Group(
    "job",
    [
        *(listing.list_jobs, show.show, compare.compare, export.export, import_.import_),
        *(again.resume, again.rerun, again.regrade, again.cancel),
        *(cluster.watch, cluster.fetch, cluster.upload),
    ],
    help="Work with stored Jobs. `latest`, or any unique prefix, stands for an id.",
)

"""`fairtrial job import`."""

from pathlib import Path

import click

from fairtrial_cli.terminal import json_option, tell


@click.command("import")
@click.argument(
    "sources", metavar="PATH...", nargs=-1, required=True, type=click.Path(True, path_type=Path)
)
@click.option("--root", metavar="KEY", help="A root.pub that you trust, to verify a bundle under.")
@click.option("--remote", is_flag=True, help="Add a bundle to the cluster's Jobs instead.")
@json_option
@click.pass_obj
def import_(
    start: Path, sources: tuple[Path, ...], root: str | None, remote: bool, as_json: bool
) -> None:
    """Add a bundle, or ATIF files and folders, to the project's Jobs."""
    from tempfile import TemporaryDirectory

    from fairtrial_cli.stored import store_of
    from fairtrial_evidence.jobs import read_summary
    from fairtrial_evidence.store import Store
    from fairtrial_exports.importing import import_job
    from fairtrial_trust.home import settings_folder, trusted_root

    key = None if root is None else trusted_root(settings_folder(), root)
    if remote:
        from fairtrial._cluster import Cluster
        from fairtrial_cli.uploading import upload_job

        with Cluster() as cluster, TemporaryDirectory() as scratch:
            upload_job(cluster, import_job(Store(Path(scratch)), sources, key), as_json)
        return
    job = read_summary(import_job(store_of(start), sources, key))
    hint = f"Next: fairtrial job show {job.job_id}"
    tell(as_json, job, f"Imported Job {job.job_id}, as {job.trust}.\n{hint}")

"""The stored Jobs of the project that a command was run in."""

from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial._finding import Jobs
from fairtrial_cli.terminal import warn
from fairtrial_evidence.store import STORE_FOLDER, Store
from fairtrial_formats.errors import InputError
from fairtrial_project.location import project_root

if TYPE_CHECKING:
    from fairtrial._cluster import Cluster
    from fairtrial._submission import Deployment


def store_of(start: Path) -> Store:
    """Results stay readable while the manifests are being edited, so none is opened here."""
    return Store(project_root(start) / STORE_FOLDER)


def jobs_of(start: Path, remote: bool | Cluster = False) -> Jobs:
    """Outside any project, a cluster's Jobs are copied into the user's cache."""
    if not remote:
        return Jobs(store_of(start), None, warn)
    from fairtrial._cluster import Cluster
    from fairtrial_trust.home import cache_folder

    try:
        store = store_of(start)
    except InputError:
        if not start.exists():
            raise
        (store := Store(cache_folder() / "fetched")).root.parent.mkdir(parents=True, exist_ok=True)
    return Jobs(store, Cluster() if remote is True else remote, warn)


def jobs_on(start: Path, deployment: Deployment) -> Jobs:
    from fairtrial._deployment import LocalDeployment

    return jobs_of(start, False if isinstance(deployment, LocalDeployment) else deployment)

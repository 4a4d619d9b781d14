"""Brings a source into the user's cache, and checks the cached copy each time that it is used."""

import os
import stat
import tempfile
from functools import partial
from pathlib import Path

from fairtrial_project.manifests import Source
from fairtrial_project.problems import Problem, listed
from fairtrial_project.remote.archives import Tree, Unpacker
from fairtrial_project.remote.downloads import Blobs, changed, check_url, download
from fairtrial_project.remote.oci import pull
from fairtrial_project.repository import Repository
from fairtrial_trust.home import cache_folder


def fetch(source: Source, manifest: str, label: str) -> tuple[Repository, Path]:
    """The source as a repository of its own, and the path of the manifest in it."""
    cache = Path(os.path.realpath(cache_folder() / "sources"))
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The tree is derived again from blobs that match the project's digest, so nothing in the
        # cache has to be believed.
        name, tree = _contents(source, Blobs(cache / "blobs"))
        path = _manifest_in(tree, source.path, manifest)
        folder = cache / name
        if not folder.exists():
            _write(tree, folder)
        if not _holds(folder, tree):
            raise changed(folder)
    except OSError as error:
        raise Problem(f"The source cannot be unpacked into {cache}: {error.strerror}.") from None
    return Repository(folder, folder, label), folder / path


def _contents(source: Source, blobs: Blobs) -> tuple[str, Tree]:
    if source.oci is not None:
        return f"oci-{source.oci[-64:]}", pull(source.oci, blobs)
    assert source.url is not None and source.digest
    check_url(source.url)
    archive = blobs.get(source.digest, partial(download, source.url, {}))
    return f"archive-{source.digest[-64:]}", Unpacker().unpack(archive)


def _manifest_in(tree: Tree, subfolder: str | None, manifest: str) -> str:
    wanted = f"{subfolder}/{manifest}" if subfolder else manifest
    # An archive of a repository wraps everything in one folder, named for the version.
    tops = {path.partition("/")[0] for path in tree}
    for path in (wanted, *(f"{top}/{wanted}" for top in tops if len(tops) == 1)):
        if path in tree:
            return path
    others = [path.rpartition("/")[0] for path in tree if path.endswith(f"/{manifest}")]
    hint = f" Set `path` to one of: {listed(others)}." if others else ""
    raise Problem(f"The source holds no {wanted}.{hint}")


def _write(tree: Tree, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
        draft = Path(drafts, "tree")
        for name, member in tree.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            with (draft / name).open("xb") as file:
                file.write(member.content)
            (draft / name).chmod(0o755 if member.executable else 0o644)
        try:
            draft.rename(folder)
        except OSError:
            # Another run may have unpacked the same source meanwhile.
            if not folder.exists():
                raise


def _holds(folder: Path, tree: Tree) -> bool:
    found = 0
    for path in folder.rglob("*"):
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            continue
        member = tree.get(path.relative_to(folder).as_posix())
        if not stat.S_ISREG(status.st_mode) or not member or status.st_size != len(member.content):
            return False
        if (path.read_bytes(), bool(status.st_mode & 0o100)) != member:
            return False
        found += 1
    return found == len(tree)

"""Where a Job came from: an import, a cluster or an audit.

A mark lies outside its Job's folder, so the folder still verifies and no bundle can supply one.
"""

from pathlib import Path
from typing import Literal

from pydantic import Field

from fairtrial_evidence.damage import reading
from fairtrial_formats.document import Document
from fairtrial_formats.errors import InputError


class Import(Document):
    version: Literal[1] = 1
    kind: Literal["bundle", "atif"]
    root: str | None = None
    """The id of the root that the reader gave, under which the Job verified."""


class Mark(Document):
    """How much of a cluster's Job a copy holds."""

    own: str = ""
    """The digest of the parcel of the Job's own files."""
    entries: int = 0
    whole: int = 0
    """Of how many entries it has the events and outlines, and of how many every file."""
    running: bool = True
    trust: str = ""
    """The cluster's label for the Job, which counts over the Job's own."""

    @property
    def is_whole(self) -> bool:
        return 0 < self.entries == self.whole


class Copy(Document):
    version: Literal[1] = 1
    origin: str
    mark: Mark = Field(default_factory=Mark)
    event_bytes: int = 0


def _mark_of(folder: Path, kind: str = "imports") -> Path:
    return folder.parent.parent / kind / f"{folder.name}.json"


def audit_mark(folder: Path) -> Path:
    """An empty file, which exists if `fairtrial audit` started the Job."""
    return folder.parent.parent / "audits" / folder.name


def mark_copy(folder: Path, copy: Copy) -> None:
    from fairtrial_trust.home import write_private

    write_private(_mark_of(folder, "copies"), copy.to_json(), replace=True)


def copy_of(folder: Path) -> Copy | None:
    """None unless the Job in `folder` is a copy of a cluster's."""
    if not (path := _mark_of(folder, "copies")).exists():
        return None
    with reading(path):
        return Copy.model_validate_json(path.read_bytes())


def mark_import(folder: Path, mark: Import) -> None:
    from fairtrial_trust.home import write_private

    write_private(_mark_of(folder), mark.to_json(), replace=True)


def import_of(folder: Path) -> Import | None:
    """None unless the Job in `folder` was imported."""
    if not (path := _mark_of(folder)).exists():
        return None
    with reading(path):
        return Import.model_validate_json(path.read_bytes())


def trust_in(folder: Path, claimed: str) -> str:
    """What a Job says of itself counts only if it ran here, or verified under a given root."""
    if copy := copy_of(folder):
        return copy.mark.trust or claimed
    mark = import_of(folder)
    return "imported_unverified" if mark and not mark.root else claimed


def was_uploaded(folder: Path) -> bool:
    """Whether it is a copy of a Job that its cluster holds and did not run."""
    copy = copy_of(folder)
    return copy is not None and copy.mark.trust not in ("", "cluster_attested")


def require_whole(folder: Path) -> None:
    if (copy := copy_of(folder)) and not copy.mark.is_whole:
        raise InputError(
            f"Only a part of Job {folder.name} has been fetched from {copy.origin}. "
            f"`fairtrial job fetch {folder.name}` brings the rest."
        )


def is_foreign(folder: Path) -> bool:
    """Whether it holds another tool's traces, which have no plan, witnessed record or score."""
    mark = import_of(folder)
    return mark is not None and mark.kind == "atif"


def refuse_foreign(folder: Path, done: str) -> None:
    if is_foreign(folder):
        raise InputError(
            f"Job {folder.name} holds imported ATIF traces, which can be read but not {done}."
        )

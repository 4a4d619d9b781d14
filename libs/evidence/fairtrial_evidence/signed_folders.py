"""Reads back a stored plan, execution or grading, believing only what its envelope signs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fairtrial_evidence.attestation import (
    JOB_ENVELOPE,
    PLAN_ENVELOPE,
    RECEIPT_ENVELOPE,
    Scope,
    digests_in,
    open_attestation,
)
from fairtrial_evidence.store import execution_id, grading_id
from fairtrial_formats.document import digest_of
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.signed import Seal
from fairtrial_trust.keys import Untrusted

_ENVELOPES = {"execution": RECEIPT_ENVELOPE, "plan": PLAN_ENVELOPE, "job": JOB_ENVELOPE}


def untrusted(path: Path, reason: object) -> Fault:
    return Fault(
        Code.BAD_INPUT,
        f"Cannot go on from {path}: {reason}. `fairtrial verify` tells what has changed, and "
        "`fairtrial job rerun` starts the Job afresh.",
    )


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise untrusted(path, "it is missing") from None


@dataclass(frozen=True)
class SignedFolder:
    id: str
    folder: Path
    digest: str
    """Of the envelope."""
    digests: Mapping[str, str]
    seals: Mapping[str, Seal]

    @classmethod
    def open(cls, folder: Path, root: bytes, scope: Scope, identifier: str) -> SignedFolder:
        envelope = _content(path := folder / _ENVELOPES[scope])
        try:
            statement = open_attestation(envelope, root, scope, identifier)
        except Untrusted as error:
            raise untrusted(path, error) from None
        seals = {seal.record: seal for seal in statement.predicate.seals}
        return cls(identifier, folder, digest_of(envelope), digests_in(statement), seals)

    def read(self, name: str) -> bytes:
        content = _content(self.folder / name)
        if digest_of(content) != self.digests.get(name):
            raise untrusted(self.folder / name, "it was changed")
        return content


def numbers_in(folder: Path) -> list[int]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(int(name) for name in names if name.isdecimal())


def records_of(job_folder: Path, trial: str) -> list[str]:
    """The ids of a Trial's executions, and then of its later gradings: oldest first."""
    job, folder = job_folder.name, job_folder / "trials" / trial
    return [
        *(execution_id(job, trial, number) for number in numbers_in(folder / "executions")),
        *(grading_id(job, trial, number) for number in numbers_in(folder / "gradings")),
    ]

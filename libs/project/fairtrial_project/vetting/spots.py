"""A part of a plan or of a Task, at which problems are noted."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from fairtrial_formats.document import Document, Json
from fairtrial_project.fields import Manifest
from fairtrial_project.problems import Key, Place, Problems
from fairtrial_project.validation import validate


class Unwritten(Place):
    """A document that has no lines to point to."""

    def say(self, message: str, key: Key = ()) -> str:
        return super().say(message, key).replace(f"{self.file}:1:", f"{self.file}:", 1)


@dataclass(frozen=True)
class Spot:
    place: Place
    problems: Problems
    key: Key = ()

    def at(self, *key: str | int) -> Spot:
        return Spot(self.place, self.problems, (*self.key, *key))

    def noting(self) -> AbstractContextManager[None]:
        return self.problems.at(self.place, self.key)

    def require(self, holds: object, message: str) -> None:
        if not holds:
            self.problems.add(self.place, message, self.key)

    def fits(self, manifest: type[Manifest], **fields: Json) -> bool:
        return validate(manifest, fields, self.place, self.problems, self.key) is not None

    def has_only(self, document: Document, *fields: str) -> None:
        for name in written(document).keys() - fields:
            self.at(name).require(False, "This has no place here.")


def written(document: Document, *fields: str) -> dict[str, Any]:
    """Those of the fields, or of all, that do not have their defaults."""
    return document.model_dump(mode="json", include={*fields} or None, exclude_defaults=True)

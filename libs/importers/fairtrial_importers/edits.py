"""Changes to a project's files, which are all worked out before any is written."""

import io
import os
import re
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from fairtrial_evidence.durable import publish
from fairtrial_formats.document import Document
from fairtrial_formats.errors import InputError
from fairtrial_project.fields import NAME, NAME_RULE
from fairtrial_project.manifests import EnvironmentManifest
from fairtrial_project.problems import quoted
from fairtrial_project.project import Project, read_yaml
from fairtrial_project.rows import MAX_TABLE_MB
from fairtrial_project.validation import checked
from fairtrial_project.yaml_values import parse_yaml


def app_name(wish: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", wish).strip("-_")[:40] or "app"


class Edits:
    """Paths are relative to the project's root."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._files: dict[str, bytes] = {}

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.project.root / name)

    def read(self, name: str) -> str:
        """Empty for a file that is not there."""
        repository, path = self.project.repository, self.project.root / name
        return repository.read(repository.real(path), MAX_TABLE_MB) if self.exists(name) else ""

    def manifest[M: Document](self, name: str, model: type[M]) -> M | None:
        if not self.exists(name):
            return None
        return checked(model, *read_yaml(self.project.repository, self.project.root / name))

    def write(self, name: str, text: str) -> None:
        if not self.exists(name) or self.read(name) != text:
            self._files[name] = text.encode()

    def create(self, name: str, text: str) -> None:
        """A file that is there is the person's, and stays."""
        if not self.exists(name):
            self.write(name, text)

    def append(self, name: str, lines: list[bytes]) -> None:
        if lines or not self.exists(name):
            old = self.read(name)
            old += "\n" if old and not old.endswith("\n") else ""
            self._files[name] = old.encode() + b"".join(line + b"\n" for line in lines)

    def apply(self) -> list[str]:
        """Each file appears whole, in the order in which it was given."""
        places = [Path(os.path.realpath(self.project.root / name)) for name in self._files]
        for name, place in zip(self._files, places, strict=True):
            if not place.is_relative_to(self.project.repository.root):
                raise InputError(f"{name} leads outside the repository, so nothing was written.")
        drafts = [place.with_name(f".draft-{secrets.token_hex(4)}") for place in places]
        try:
            for draft, place, content in zip(drafts, places, self._files.values(), strict=True):
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(content)
                if place.exists():
                    shutil.copymode(place, draft)
            publish([*zip(drafts, places, strict=True)])
        finally:
            for draft in drafts:
                draft.unlink(missing_ok=True)
        return [*self._files]


class Environment:
    """An Environment that is added to, with its comments kept. It need not exist yet."""

    def __init__(self, edits: Edits, name: str) -> None:
        if not re.fullmatch(NAME, name):
            raise InputError(f"{quoted(name)} is not {NAME_RULE}.")
        self.name, self.folder, self._edits = name, f"environments/{name}", edits
        self._file = f"{self.folder}/environment.yaml"
        written = edits.manifest(self._file, EnvironmentManifest)
        self.manifest = written or EnvironmentManifest()
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 1 << 16
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        self._document = self._yaml.load(edits.read(self._file)) or {}

    def add_app(self, name: str, app: Mapping[str, Any]) -> None:
        if not self._document.get("apps"):
            self._document["apps"] = {}
        self._document["apps"][name] = app
        self._save()

    def set(self, key: str, value: object) -> None:
        self._document[key] = value
        self._save()

    def create(self) -> None:
        """Make sure that it exists, even with no App."""
        if not self._document:
            self.set("apps", {})

    def _save(self) -> None:
        text = io.StringIO()
        self._yaml.dump(self._document, text)
        self.manifest = checked(EnvironmentManifest, *parse_yaml(text.getvalue(), self._file))
        self._edits.write(self._file, text.getvalue())

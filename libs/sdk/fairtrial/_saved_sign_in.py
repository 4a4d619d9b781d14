"""What `auth login` keeps: a folder for each server, and the key in the OS keyring if it can."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import Field, ValidationError

from fairtrial_formats.document import Document
from fairtrial_formats.errors import InputError, Unauthenticated
from fairtrial_trust.home import format_root, settings_folder, trusted_root, write_private
from fairtrial_trust.keys import key_id

_ADDRESS = re.compile(
    r"(?:https://)?([a-z0-9][a-z0-9._-]{0,199}|\[[0-9a-f:.]{2,45}\])(?::([0-9]{1,5}))?/?"
)
_KEYRING_SERVICE = "fairtrial"


class Saved(Document):
    version: Literal[1] = 1
    authority: bytes | None
    key_id: str
    key: str | None = Field(None, repr=False)
    """None if the keyring has it."""
    project: str = ""


@dataclass(frozen=True)
class Server:
    address: str

    @classmethod
    def named(cls, text: str) -> "Server":
        found = _ADDRESS.fullmatch(text.strip().lower())
        if not found or found[1] == "unix" or not 0 < (port := int(found[2] or 443)) < 1 << 16:
            raise InputError(f"{text[:200]!r} is not a server with TLS. Give HOST or HOST:PORT.")
        return cls(f"{found[1]}:{port}")

    @property
    def root_file(self) -> Path:
        folder = quote(self.address.replace(":", "+"), safe="+")
        return settings_folder() / "servers" / folder / "root.pub"

    @property
    def file(self) -> Path:
        return self.root_file.with_name("sign-in.json")

    def pinned_root(self) -> bytes:
        return (
            trusted_root(settings_folder(), str(self.root_file)) if self.root_file.exists() else b""
        )

    def pin(self, root: bytes) -> Path | None:
        """Returns where another root that was pinned is kept, for the evidence that it signed."""
        kept = None
        with suppress(InputError):
            if (before := self.pinned_root()) not in (b"", root):
                kept = self.root_file.replace(self.root_file.with_stem(key_id(before[:32])))
        write_private(self.root_file, format_root(root).encode(), replace=True)
        return kept

    def saved(self) -> Saved | None:
        try:
            return Saved.model_validate_json(self.file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save(self, saved: Saved) -> None:
        write_private(self.file, saved.to_json(indent=2), replace=True)

    def make_current(self) -> None:
        write_private(_current_file(), self.address.encode(), replace=True)

    def key_of(self, saved: Saved) -> str | None:
        if saved.key:
            return saved.key
        import keyring

        try:
            return keyring.get_password(_KEYRING_SERVICE, self._entry(saved.key_id))
        except keyring.errors.KeyringError as error:
            raise Unauthenticated(
                f"The key is in the OS keyring, which cannot be read ({type(error).__name__}). "
                f"Unlock it, or run `fairtrial auth login {self.address}`."
            ) from None

    def keep_in_keyring(self, identifier: str, key: str) -> bool:
        import keyring

        # Backends raise their own libraries' errors, and one that is switched off raises none.
        with suppress(Exception):
            keyring.set_password(_KEYRING_SERVICE, self._entry(identifier), key)
            return keyring.get_password(_KEYRING_SERVICE, self._entry(identifier)) == key
        return False

    def forget(self) -> None:
        """The pinned root stays, since evidence is checked against it."""
        if (saved := self.saved()) and not saved.key:
            import keyring

            with suppress(keyring.errors.KeyringError):
                keyring.delete_password(_KEYRING_SERVICE, self._entry(saved.key_id))
        self.file.unlink(missing_ok=True)

    def _entry(self, identifier: str) -> str:
        return f"{self.address}/{identifier}"


def _current_file() -> Path:
    return settings_folder() / "servers" / "current"


def chosen_server(name: str | None = None) -> Server:
    """The one that is named, here or by `FAIRTRIAL_SERVER`, or else that of the last login."""
    if name := name or os.environ.get("FAIRTRIAL_SERVER"):
        return Server.named(name)
    if not _current_file().is_file():
        raise Unauthenticated(
            "You are not signed in to a cluster. Run `fairtrial auth login SERVER`, or set "
            "FAIRTRIAL_SERVER and FAIRTRIAL_KEY."
        )
    return Server.named(_current_file().read_text(errors="replace"))

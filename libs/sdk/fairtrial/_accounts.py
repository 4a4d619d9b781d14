"""A cluster's accounts, in plain Python types."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from fairtrial._line import Line
from fairtrial_formats.errors import InputError, Unauthenticated
from fairtrial_formats.signed import Certificate
from fairtrial_trust.boxes import seal_box
from fairtrial_trust.certificates import check_identity
from fairtrial_trust.keys import decode
from fairtrial_wire.v1 import account_pb2 as pb
from fairtrial_wire.v1.account_pb2_grpc import AccountServiceStub

_SLOWER_BY_SECONDS = 5
_PAGE = 500


def _fields(message: Any) -> dict[str, Any]:
    """All of them, in the contract's order."""
    found = ((field, getattr(message, field.name)) for field in message.DESCRIPTOR.fields)
    return {f.name: list(map(_fields, value)) if f.is_repeated else value for f, value in found}


class Accounts:
    def __init__(self, line: Line, root: str = "") -> None:
        self.origin = line.origin
        self.line, self._root, self._stub = line, root, line.stub(AccountServiceStub)

    def ask(self, method: str, /, **fields: object) -> dict[str, Any]:
        """Call a method of `AccountService`. Returns its response's fields."""
        try:
            request = getattr(pb, f"{method}Request")(**fields)
        except UnicodeError:
            raise InputError("A name must be UTF-8 text.") from None
        return _fields(self.line.ask(lambda: getattr(self._stub, method)(request)))

    def key_by_approval(self, name: str, show: Callable[[str, str], None]) -> str:
        """`show` is given the page to open, and the code that it must show."""
        begun = self.ask("BeginSignIn", name=name)
        show(begun["verification_uri"], begun["user_code"])
        interval = max(begun["interval"], 1)
        while True:
            time.sleep(interval)
            answer = self.ask("PollSignIn", device_code=begun["device_code"])
            if answer["status"] == "approved":
                return str(answer["key"])
            if answer["status"] == "slow_down":
                interval += _SLOWER_BY_SECONDS
            elif answer["status"] == "denied":
                raise Unauthenticated("The sign-in was denied in the browser.")
            elif answer["status"] != "pending":
                raise Unauthenticated("The code expired. Run `fairtrial auth login` again.")

    def audit_log(self) -> Iterator[dict[str, Any]]:
        """Newest first."""
        request = pb.ReadAuditLogRequest(page_size=_PAGE)
        for page in self.line.pages(self._stub.ReadAuditLog, request):
            yield from map(_fields, page.lines)

    def vault(self, kind: str) -> "RemoteVault":
        return RemoteVault(self.ask, {"kind": kind, "project": self.line.project}, self._root)


class RemoteVault:
    """A value is sealed here, to a key that the pinned root has certified."""

    def __init__(self, ask: Callable[..., dict[str, Any]], name: dict[str, str], root: str) -> None:
        self._ask, self._root = partial(ask, vault=name), decode(root)
        self._listing = self._ask("ListSecrets")

    def names(self) -> list[str]:
        return [secret["name"] for secret in self._listing["secrets"]]

    def set(self, name: str, value: str) -> None:
        certificate = Certificate.model_validate_json(self._listing["secrets_certificate"])
        public = check_identity(self._root, certificate, "secrets", time.time())
        self._ask("SetSecret", name=name, box=seal_box(public, self._listing["scope"], name, value))

    def delete(self, name: str) -> None:
        self._ask("DeleteSecret", name=name)

"""A connection to a public API: on this machine, or to a cluster with a key."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import grpc

from fairtrial_formats.errors import FairtrialError, InputError, Unreachable
from fairtrial_wire.channels import FAULT_KEY, PROJECT_KEY, STATUSES, TCP_OPTIONS, UNIX_OPTIONS

_Result = TypeVar("_Result")
_SECONDS_FOR_A_RESTART = 120
_KINDS = {status: kind for kind, status in STATUSES.items()}
_TROUBLES = {
    "Connection refused": "refuses connections. Check the address, and that the cluster is up.",
    "WRONG_VERSION_NUMBER": "does not speak TLS. Give the host and port of the cluster's API.",
    "CERTIFICATE_VERIFY_FAILED": (
        "has a certificate that has expired, or whose authority is not trusted. If the cluster has "
        "its own authority, give that certificate by `fairtrial auth login --ca` or FAIRTRIAL_CA."
    ),
    "Hostname Verification": "has a certificate for another name. Use the name that it is for.",
    "Handshake read failed": "hung up before TLS was set up. Check that it is the cluster's API.",
}
"""By a sign in gRPC's text, since its status is the same for all of them."""


def _trouble(address: str, details: str) -> str:
    if address.startswith("unix:"):
        return f"The orchestrator is gone: {details}"
    known = (words for sign, words in _TROUBLES.items() if sign in details)
    return f"{address} {next(known, f'does not answer. Check the address. ({details})')}"


@contextmanager
def _plain_errors(address: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        call = cast(Any, error)
        if FAULT_KEY in dict(call.trailing_metadata() or ()):
            raise _KINDS.get(call.code(), FairtrialError)(call.details()) from None
        if call.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
            raise InputError(f"The request is too large: {call.details()}") from None
        raise Unreachable(_trouble(address, call.details() or "")) from None


class Line:
    def __init__(
        self, address: str, key: str = "", project: str = "", authority: bytes | None = None
    ) -> None:
        """`authority` is the PEM certificate to trust, in place of the usual ones."""
        self.address, self.project = address, project
        self._answered = False
        if address.startswith("unix:"):
            self._channel = grpc.insecure_channel(address, options=UNIX_OPTIONS)
            return
        given = (("authorization", key and f"Bearer {key}"), (PROJECT_KEY, project))
        headers = tuple(header for header in given if header[1])
        credentials = grpc.composite_channel_credentials(
            grpc.ssl_channel_credentials(authority),
            grpc.metadata_call_credentials(cast(Any, lambda _, send: send(headers, None))),
        )
        self._channel = grpc.secure_channel(address, credentials, TCP_OPTIONS)

    @property
    def origin(self) -> str:
        return f"{self.address}/{self.project}"

    def close(self) -> None:
        self._channel.close()

    def stub(self, kind: Callable[[Any], Any]) -> Any:
        return kind(self._channel)

    def ask(self, call: Callable[[], _Result]) -> _Result:
        """`call` must be safe to repeat."""
        (result,) = self.stream(lambda: iter([call()]))
        return result

    def pages(self, method: Callable[[Any], Any], request: Any) -> Iterator[Any]:
        while True:
            yield (page := self.ask(lambda: method(request)))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def once(self, call: Callable[[], Iterator[_Result]]) -> Iterator[_Result]:
        """For a stream that cannot go on from where it broke."""
        with _plain_errors(self.address):
            yield from call()

    def stream(self, call: Callable[[], Iterator[_Result]]) -> Iterator[_Result]:
        """A cluster that has answered once may be restarting, so `call` is then made again."""
        deadline = None
        while True:
            try:
                with _plain_errors(self.address):
                    for result in call():
                        self._answered, deadline = True, None
                        yield result
                return
            except Unreachable:
                deadline = deadline or time.monotonic() + _SECONDS_FOR_A_RESTART
                if (
                    self.address.startswith("unix:")
                    or not self._answered
                    or time.monotonic() > deadline
                ):
                    raise
            time.sleep(0.5)

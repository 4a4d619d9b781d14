"""The launcher's side of each forked process."""

import gc
import os
import signal
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import orjson

from fairtrial_formats.errors import FairtrialError
from fairtrial_formats.signed import Role
from fairtrial_launcher.service import NATIVE, SERVICES, become
from fairtrial_sandbox.channel import Channel
from fairtrial_trust.certificates import IDENTITY_SECONDS, certify
from fairtrial_trust.home import root_key
from fairtrial_trust.keys import encode

_STOP_SECONDS = 20


@dataclass(frozen=True)
class _Child:
    name: str
    pid: int
    line: socket.socket
    channel: Channel

    def hear(self) -> bytes:
        try:
            return self.channel.receive()
        except EOFError, ConnectionError:
            raise FairtrialError(f"The {self.name} service could not start.") from None

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self.line.shutdown(socket.SHUT_WR)

    def reap(self) -> None:
        """Its end of the line closes when it exits. One that takes too long is killed."""
        self.line.settimeout(_STOP_SECONDS)
        with suppress(OSError):
            while self.line.recv(4096):
                pass
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)


class Services:
    def __init__(self) -> None:
        self._children: list[_Child] = []

    def fork(self, name: str) -> None:
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            for line in (ours, *(child.line for child in self._children)):
                os.close(line.detach())
            become(name, theirs)
        theirs.close()
        self._children.append(_Child(name, pid, ours, Channel(ours)))

    def start(self, settings: Mapping[str, Any], sockets: Path) -> dict[str, str]:
        """Certify the key that each service has made, and wait until all of them listen."""
        root = root_key(Path(settings["home"]))
        for child in self._children:
            variables = settings["variables"].get(child.name, {})
            message = {"settings": {**settings, "sockets": str(sockets), "variables": variables}}
            if child.name != NATIVE:
                certificate = certify(root, cast(Role, child.name), child.hear(), IDENTITY_SECONDS)
                message["identity"] = {
                    "root": encode(root.public),
                    "certificate": dict(certificate),
                }
            child.channel.send(orjson.dumps(message))
        for child in self._children:
            child.hear()
        return {"address": f"unix:{sockets / 'orchestrator'}", "root": encode(root.public)}

    def stop(self) -> None:
        """The orchestrator goes first, as it needs the others to seal what is in play."""
        children, self._children = self._children, []
        for stage in (children[:1], children[1:]):
            for child in stage:
                child.ask_to_stop()
            for child in stage:
                child.reap()


@contextmanager
def fork_services() -> Iterator[Services]:
    services = Services()
    gc.freeze()
    try:
        for name in (*SERVICES, NATIVE):
            services.fork(name)
        yield services
    finally:
        services.stop()

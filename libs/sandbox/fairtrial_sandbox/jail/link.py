"""The service's hold on one jail's processes. What the jail reports is not trusted."""

import array
import asyncio
import json
import os
import socket
import struct
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from fairtrial_sandbox.installation import python_command, python_variables
from fairtrial_sandbox.interface import SandboxFailed
from fairtrial_sandbox.jail.inside import linux
from fairtrial_sandbox.jail.inside.protocol import ORDER, REPORT, Report, Spec
from fairtrial_sandbox.streams import readable

_MAX_REPORT_BYTES = 1 << 16
_MAX_DESCRIPTORS = 32
_CREDENTIALS = struct.Struct("iII")
_ANCILLARY_BYTES = socket.CMSG_SPACE(_CREDENTIALS.size) + socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS)


@dataclass(frozen=True)
class Message:
    kind: int
    value: int
    text: str
    pid: int
    """The sender, as the kernel names it."""
    descriptors: list[int]
    """Those that the listener leaves in the list are closed."""


class Link:
    def __init__(self, control: socket.socket, inits: socket.socket, lifeline: socket.socket):
        self.listeners: dict[int, Callable[[Message], None]] = {}
        """By sandbox number. Number 0 is the template."""
        self.is_lost = False
        self._control = control
        self._inits = inits
        self._lifeline = lifeline
        self._taking = asyncio.Lock()
        self._asked = False

    async def take_init(self) -> int:
        """A pidfd of the PID 1 of a new sandbox. The next one is made meanwhile."""
        async with self._taking:
            if not self._asked:
                self._inits.send(b".")
                self._asked = True
            while True:
                try:
                    _, pidfds, _, _ = socket.recv_fds(self._inits, 1, 1)
                    break
                except BlockingIOError:
                    await readable(self._inits.fileno())
            if not pidfds:
                raise SandboxFailed("The jail has ended.")
            os.set_inheritable(pidfds[0], False)
            with suppress(OSError):
                self._inits.send(b".")
            return pidfds[0]

    def order(self, number: int, descriptors: list[int]) -> None:
        socket.send_fds(self._control, [ORDER.pack(number)], descriptors)

    def cut(self) -> None:
        """Have the keeper kill the template and every sandbox."""
        with suppress(OSError):
            self._lifeline.send(b".")

    def read_reports(self) -> None:
        # Bounded, so that a jail that never stops talking cannot hold the event loop.
        for _ in range(1024):
            if self.is_lost or not self._read_report():
                return

    def _read_report(self) -> bool:
        try:
            content, ancillary, _, _ = self._control.recvmsg(
                _MAX_REPORT_BYTES, _ANCILLARY_BYTES, socket.MSG_CMSG_CLOEXEC
            )
        except BlockingIOError:
            return False
        except OSError:
            content, ancillary = b"", []
        extras = {kind: data for _, kind, data in ancillary}
        descriptors = array.array("i", extras.get(socket.SCM_RIGHTS, b"")).tolist()
        try:
            if len(content) < REPORT.size:
                self._lose()
                return False
            kind, number, value = REPORT.unpack_from(content)
            pid, _, _ = _CREDENTIALS.unpack(extras[socket.SCM_CREDENTIALS])
            if listener := self.listeners.get(number):
                text = content[REPORT.size :].decode(errors="replace")
                listener(Message(kind, value, text, pid, descriptors))
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        return True

    def _lose(self) -> None:
        self.is_lost = True
        asyncio.get_running_loop().remove_reader(self._control.fileno())
        self.cut()
        for listener in [*self.listeners.values()]:
            listener(Message(Report.FAILED, 0, "its jail ended", 0, []))


@asynccontextmanager
async def start_jail(spec: Spec, joins: list[int], log: int) -> AsyncIterator[Link]:
    """Start a jail, and at the end wait until all of it is gone. Closes `joins` and `log`."""
    with ExitStack() as stack:
        with ExitStack() as theirs:
            for descriptor in (*joins, log):
                theirs.callback(os.close, descriptor)
            pairs = [socket.socketpair(type=socket.SOCK_SEQPACKET) for _ in range(3)]
            control, inits, lifeline = (stack.enter_context(ours) for ours, _ in pairs)
            passed = [theirs.enter_context(far).fileno() for _, far in pairs]
            control.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            control.setblocking(False)
            inits.setblocking(False)
            keeper = _start_keeper(spec, [*passed, *joins], log)
        link = Link(control, inits, lifeline)
        loop = asyncio.get_running_loop()
        loop.add_reader(control.fileno(), link.read_reports)
        try:
            yield link
        finally:
            loop.remove_reader(control.fileno())
            lifeline.shutdown(socket.SHUT_RDWR)
            pidfd = linux.pidfd_open(keeper.pid)
            stack.callback(os.close, pidfd)
            await readable(pidfd)
            keeper.wait()


def _start_keeper(spec: Spec, passed: list[int], log: int) -> subprocess.Popen[bytes]:
    with open(linux.memory_file("spec"), "w+") as file:
        json.dump(spec, file)
        file.seek(0)
        return subprocess.Popen(
            [*python_command("fairtrial_sandbox.jail.inside"), *map(str, passed)],
            stdin=file,
            stdout=log,
            stderr=log,
            pass_fds=passed,
            cwd="/",
            env=python_variables(),
            start_new_session=True,
        )

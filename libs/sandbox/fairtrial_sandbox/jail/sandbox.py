"""One sandbox of a jail, from outside."""

import asyncio
import os
import socket
import stat
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from fairtrial_sandbox import endings
from fairtrial_sandbox.interface import Blueprint, Exit, Sandbox, SandboxFailed
from fairtrial_sandbox.jail import limits
from fairtrial_sandbox.jail.cgroups import Cgroup
from fairtrial_sandbox.jail.doors import Doors
from fairtrial_sandbox.jail.inside import linux
from fairtrial_sandbox.jail.inside.protocol import Report
from fairtrial_sandbox.jail.link import Link, Message
from fairtrial_sandbox.scratch import read_file, write_file
from fairtrial_sandbox.streams import Line, Log
from fairtrial_sandbox.tunnels import Denials, Tunnels

_DEATH_SECONDS = 30


class JailSandbox(Sandbox):
    def __init__(
        self,
        blueprint: Blueprint,
        link: Link,
        cgroup: Cgroup,
        init: int,
        uid: int | None,
        cleanup: ExitStack,
    ) -> None:
        self._blueprint = blueprint
        self._resources = blueprint.plan.resources
        self._link = link
        self._cgroup = cgroup
        self._init = init
        self._init_pid = limits.pid_of(init)
        self._uid = uid
        self._cleanup = cleanup
        self._log = Log(self._resources.output_mb, self._end)
        self._denials = Denials()
        self._connections = cleanup.enter_context(ExitStack())
        self._answered = asyncio.Event()
        self._dead = asyncio.Event()
        self._scratch = self._pid = -1
        self._status: int | None = None
        self._forced: Exit | None = None
        self._exit: Exit | None = None
        self._is_signalled = self._was_running = False
        loop = asyncio.get_running_loop()
        loop.add_reader(init, self._on_death)
        cleanup.callback(os.close, init)
        cleanup.callback(loop.remove_reader, init)
        cleanup.callback(self._log.close)

    async def start(self, number: int) -> None:
        with ExitStack() as theirs:
            ours, line = socket.socketpair()
            theirs.enter_context(line)
            self._line = Line(ours, self._end)
            self._cleanup.callback(self._line.close)
            theirs.callback(os.close, log := self._log.open_pipe())
            # So that it can open /dev/stdout under another uid.
            os.fchmod(log, 0o622)
            joins = self._cgroup.open_joins()
            for descriptor in joins:
                theirs.callback(os.close, descriptor)
            namespace = os.open(f"/proc/{self._init_pid}/ns/pid", os.O_RDONLY)
            theirs.callback(os.close, namespace)
            passed = [namespace, line.fileno(), log]
            if self._blueprint.plan.network != "none":
                passed.append(theirs.enter_context(self._open_relay()).fileno())
            self._link.order(number, [*passed, *joins])
        await self._answered.wait()
        if self._scratch < 0:
            raise SandboxFailed((await self.kill()).cause)

    async def send(self, message: bytes) -> None:
        await self._line.send(message)

    async def receive(self) -> bytes:
        return await self._line.receive()

    async def put(self, path: str, content: bytes) -> None:
        await self.with_scratch(lambda scratch: self._put_as_owner(scratch, path, content))

    async def with_scratch(self, work: Callable[[int], None]) -> None:
        """Run `work` in a thread, on a descriptor of its own, which outlives a cancellation."""
        scratch = os.dup(self._scratch)

        def run() -> None:
            try:
                work(scratch)
            finally:
                os.close(scratch)

        await asyncio.shield(asyncio.to_thread(run))

    async def get(self, path: str, max_bytes: int) -> bytes:
        return read_file(self._scratch, path, max_bytes)

    async def kill(self) -> Exit:
        self.check_limits()
        self._signal()
        if not self._dead.is_set():
            # A sandbox is not gone until its template has reaped it, which a stuck one won't.
            overdue = asyncio.get_running_loop().call_later(_DEATH_SECONDS, self._link.cut)
            try:
                await self._dead.wait()
            finally:
                overdue.cancel()
        if self._exit is None:
            self._link.read_reports()
            self._log.close()
            self._connections.close()
            self._exit = self._forced or endings.ended(self._status, was_running=self._was_running)
        return self._exit

    @property
    def log(self) -> bytes:
        return bytes(self._log)

    @property
    def denials(self) -> Sequence[str]:
        return tuple(self._denials)

    def check_limits(self) -> None:
        if self._is_signalled or self._scratch < 0:
            return
        limit = "disk" if limits.disk_is_full(self._scratch) else self._cgroup.breach()
        if not limit and not self._cgroup.is_complete:
            program = [self._pid] if self._status is None else []
            roots = [*program, *limits.children_of(self._init_pid, self._init_pid)]
            limit = limits.measured_breach(roots, self._resources)
        if limit:
            self._end(endings.exceeded(limit, self._resources))

    def hear(self, message: Message) -> None:
        if message.kind == Report.STARTED and not self._answered.is_set():
            self._adopt(message)
        elif message.kind == Report.EXITED:
            self._status = message.value
            self.check_limits()
            self._signal()
        else:
            self._end(Exit(message.text))
        self._answered.set()

    def _open_relay(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        self._connections.callback(Tunnels(ours, self._blueprint, self._denials).close)
        return theirs

    def _adopt(self, message: Message) -> None:
        paths = self._blueprint.doors.values()
        is_offline = self._blueprint.plan.network == "none"
        expected = [stat.S_IFDIR] + [stat.S_IFSOCK] * (len(paths) + 1 + is_offline)
        if [stat.S_IFMT(os.fstat(sent).st_mode) for sent in message.descriptors] != expected:
            self._end(Exit("its descriptors did not arrive; too many files may be open"))
            return
        self._pid = message.pid
        self._scratch, *served = message.descriptors
        message.descriptors.clear()
        self._cleanup.callback(os.close, self._scratch)
        doors = Doors()
        self._connections.callback(doors.close)
        for path in paths:
            doors.serve(socket.socket(fileno=served.pop(0)), path)
        doors.note_refusals(socket.socket(fileno=served.pop(0)), self._denials)
        if served:
            doors.refuse_names(socket.socket(fileno=served.pop()), self._denials)

    def _end(self, ending: Exit) -> None:
        self._forced = self._forced or ending
        self._signal()

    def _signal(self) -> None:
        if not self._is_signalled:
            self._is_signalled = True
            self._was_running = self._status is None and self._pid > 0 and not self._line.has_ended
            with suppress(ProcessLookupError):
                linux.pidfd_kill(self._init)

    def _on_death(self) -> None:
        asyncio.get_running_loop().remove_reader(self._init)
        self._dead.set()
        self._answered.set()

    def _put_as_owner(self, scratch: int, path: str, content: bytes) -> None:
        try:
            if self._uid is not None:
                linux.set_file_owner(self._uid)
            write_file(scratch, path, content)
        finally:
            if self._uid is not None:
                linux.set_file_owner(0)

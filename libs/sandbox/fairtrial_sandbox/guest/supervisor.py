"""PID 1 of a container. It runs the program, as another user if it can, and outlives it.

The program can neither signal it nor read its memory or its streams, so the service can take its
word that everything is dead, and can still collect files afterwards. Standard input carries an
`Orders`, then the package's files, then the mux. See `fairtrial_sandbox.supervised`.
"""

import json
import os
import resource
import signal
import socket
import threading
import time
from contextlib import suppress
from typing import NoReturn

from fairtrial_sandbox.channel import Channel
from fairtrial_sandbox.guest import addresses, files, program
from fairtrial_sandbox.guest.breaches import Breaches, other_processes
from fairtrial_sandbox.guest.mux import FILES, Kind
from fairtrial_sandbox.guest.relay import Relay
from fairtrial_sandbox.guest.start import Parent, Start, read_exactly, read_start

_PATROL_SECONDS = 0.1
_SPARE_PROCESSES = 8
"""For our own, and so that a flood passes its limit, is seen, and can be named."""
_SET_DUMPABLE, _DROP_CAPABILITY, _NET_ADMIN, _NET_RAW = 4, 24, 12, 13


class Orders(Start):
    command: list[str]
    """It calls `child.run_as_told`."""
    environment: dict[str, str]
    libraries: str
    """The folder of what the program's module imports."""
    user: int
    package: list[tuple[str, int, int]]
    """The path, mode and size of each file that follows."""
    disks: list[str]
    disk_mb: int
    watched: dict[str, int]
    """Of `memory` and `processes`, the limits that no cgroup enforces."""
    patrols: bool
    """Whether reaching a limit ends every process, or only fails the one that does."""
    last_words: str
    """Written to standard error once nothing else can be: the log ends there."""


def unused_user() -> int:
    """A kernel counts processes by user, over all of its containers."""
    return (1 << 30) + int.from_bytes(os.urandom(4)) % (1 << 29)


def main(user: int | None = None) -> NoReturn:
    """`user` takes the place of the one in the orders."""
    if os.getpid() != 1:
        raise SystemExit("The supervisor must be the first process of a container.")
    orders: Orders = read_start()
    orders["user"] = user or orders["user"]
    os.umask(0o022)
    # From inside its container, the first process gets only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _receive_package(orders)
    relay = _open_relay(orders)
    doors = {port: relay.add_door(port, anywhere=False) for port in orders["doors"]}
    line, their_line = socket.socketpair()
    notes, their_notes = socket.socketpair()
    # So that another user can open /dev/stdout.
    with suppress(OSError):
        os.fchmod(2, 0o622)
    if orders["user"] == os.geteuid():
        _set_dumpable(False)
    if (pid := os.fork()) == 0:
        try:
            _start_program(orders, doors, [their_line.fileno(), their_notes.fileno()])
        except BaseException as error:
            program.exit_with(error)
    their_line.close()
    their_notes.close()
    Supervisor(pid, notes, orders).run(relay, line)


def _set_dumpable(is_dumpable: bool) -> None:
    """If not, only CAP_SYS_PTRACE, which no program has, opens its memory or its streams."""
    import ctypes

    if ctypes.CDLL(None).prctl(_SET_DUMPABLE, int(is_dumpable), 0, 0, 0):
        raise SystemExit("The supervisor could not hide from its program.")


def _receive_package(orders: Orders) -> None:
    for name, mode, size in orders["package"]:
        path = os.path.join(orders["program"]["package"], name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            file.write(read_exactly(size))


def _open_relay(orders: Orders) -> Relay:
    if (routes := orders["routes"]) and addresses.needs_network_rights(routes):
        import ctypes

        addresses.add_addresses(routes)
        # A program that runs as root would have them too.
        for capability in (_NET_ADMIN, _NET_RAW):
            if ctypes.CDLL(None).prctl(_DROP_CAPABILITY, capability, 0, 0, 0):
                raise SystemExit("The supervisor could not withhold its network capabilities.")
    return Relay(routes)


def _start_program(orders: Orders, doors: dict[int, int], descriptors: list[int]) -> NoReturn:
    from fairtrial_sandbox.jail.inside.linux import memory_file

    os.dup2(memory_file("orders"), 0)
    os.dup2(2, 1)
    told = [orders["program"], doors, descriptors, orders["libraries"]]
    os.pwrite(0, json.dumps(told).encode(), 0)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    if orders["user"] == os.geteuid():
        _set_dumpable(True)
    # When memory runs out, the kernel is to choose these processes, and not this one.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if processes := orders["watched"].get("processes"):
        resource.setrlimit(resource.RLIMIT_NPROC, (processes + _SPARE_PROCESSES,) * 2)
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(orders["user"])
        os.setuid(orders["user"])
    os.execve(orders["command"][0], orders["command"], orders["environment"])


class Supervisor(Parent):
    def __init__(self, pid: int, notes: socket.socket, orders: Orders) -> None:
        super().__init__(pid, notes)
        self._last_words = orders["last_words"].encode()
        self._patrols = orders["patrols"]
        self._breaches = Breaches(orders["disks"], orders["disk_mb"], orders["watched"])
        ours, theirs = socket.socketpair()
        self._mux.open(FILES).attach(ours)
        serving = (Channel(theirs), os.open(".", os.O_PATH), orders["user"])
        threading.Thread(target=_serve_files, args=serving, daemon=True).start()
        # Each signal leads to `_reap`.
        signal.signal(signal.SIGALRM, lambda *_: None)
        if self._patrols:
            signal.setitimer(signal.ITIMER_REAL, _PATROL_SECONDS, _PATROL_SECONDS)

    def _reap(self) -> None:
        if self._status is None and self._report_breach():
            self._kill()
        super()._reap()

    def _kill(self) -> None:
        if self._status is None:
            self._report_breach()
        super()._kill()

    def _report_breach(self) -> bool:
        if limit := self._breaches.first() if self._patrols else None:
            self._mux.send(Kind.LIMIT, content=limit.encode())
        return bool(limit)

    def _kill_the_rest(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        # Every process of the container descends from this one: with no child, none is left.
        with suppress(ChildProcessError):
            while True:
                for pid in other_processes():
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
                time.sleep(0.001)
        os.set_blocking(2, True)
        os.write(2, self._last_words)


def _serve_files(channel: Channel, scratch: int, user: int) -> None:
    """A request is a line of JSON and any content. A reply is `+` and content, or `-` and why."""
    with suppress(EOFError, OSError):
        while True:
            head, _, content = channel.receive().partition(b"\n")
            path, max_bytes = json.loads(head)
            _use_files_as(user)
            try:
                if max_bytes is None:
                    files.write(scratch, path, content)
                reply = b"+" if max_bytes is None else b"+" + files.read(scratch, path, max_bytes)
            except files.Refused as error:
                reply = f"-{error}".encode(errors="replace")
            channel.send(reply)


def _use_files_as(user: int) -> None:
    """For this thread alone."""
    import ctypes

    ctypes.CDLL(None).setfsgid(user)
    ctypes.CDLL(None).setfsuid(user)

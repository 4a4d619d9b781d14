"""A sandbox's only network interface, and what listens on it."""

import os
import socket
import struct
from typing import NoReturn

from fairtrial_sandbox.guest import addresses, names
from fairtrial_sandbox.guest.loop import PollLoop
from fairtrial_sandbox.guest.mux import Mux
from fairtrial_sandbox.guest.relay import Relay, Routes, listen
from fairtrial_sandbox.jail.inside import linux, refusals, seccomp
from fairtrial_sandbox.jail.inside.protocol import Spec

_SET_FLAGS = 0x8914
_UP = struct.pack("16sH22x", b"lo", 1)


def switch_on() -> None:
    addresses.configure(socket.AF_INET, _SET_FLAGS, _UP)


def bring_up(spec: Spec, relay_stream: int | None) -> list[socket.socket]:
    """Return the service's sockets: the doors, the watch for refusals, and any name server."""
    switch_on()
    doors = [listen("127.0.0.1", port) for port in spec["doors"]]
    if spec["routes"] and relay_stream is not None:
        _start_relay(spec["routes"], relay_stream)
        return [*doors, refusals.open_watch()]
    return [*doors, refusals.open_watch(), names.open_name_server()]


def _start_relay(routes: Routes, stream: int) -> None:
    addresses.add_addresses(routes)
    relay = Relay(routes)
    # Forked twice, so that the program does not find a child that it never started.
    if (pid := os.fork()) == 0:
        if os.fork() == 0:
            _run_relay(relay, stream, routes)
        os._exit(0)
    os.waitpid(pid, 0)
    for listener in relay.sockets:
        listener.close()


def _run_relay(relay: Relay, stream: int, routes: Routes) -> NoReturn:
    linux.close_all_but(stream, *(listener.fileno() for listener in relay.sockets))
    linux.keep_capabilities(linux.CAP_NET_BIND_SERVICE, *[linux.CAP_NET_RAW] * routes["is_open"])
    seccomp.SANDBOX.install()
    loop = PollLoop()
    relay.serve(loop, Mux(loop, stream, stream, lambda *_: None, lambda: os._exit(0)))
    loop.run()

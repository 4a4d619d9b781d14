"""What a forked process does: make a key, learn its settings, and serve until told to stop."""

import asyncio
import gc
import os
import socket
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import orjson
import uvloop

import fairtrial_app_host.main
import fairtrial_gateway.main
import fairtrial_orchestrator.main
import fairtrial_secrets.main
import fairtrial_verifier.main
from fairtrial_formats.signed import Certificate
from fairtrial_runner import native_host
from fairtrial_sandbox.channel import Channel
from fairtrial_trust.certificates import Identity
from fairtrial_trust.keys import Key, decode
from fairtrial_wire import telemetry
from fairtrial_wire.node import Node
from fairtrial_wire.settings import Settings

SERVICES: dict[str, Callable[[Node], AbstractAsyncContextManager[None]]] = {
    "orchestrator": fairtrial_orchestrator.main.running,
    "app-host": fairtrial_app_host.main.running,
    "gateway": fairtrial_gateway.main.running,
    "verifier": fairtrial_verifier.main.running,
    "secrets": fairtrial_secrets.main.running,
}
NATIVE = "native"
"""The process of the built-in Harness. It is no service, and gets no key."""


def _settings(given: dict[str, Any]) -> Settings:
    store, home, cache, sockets = (Path(given[n]) for n in ("store", "home", "cache", "sockets"))
    return Settings(store, home, cache, sockets, given["variables"])


@asynccontextmanager
async def _running(name: str, channel: Channel) -> AsyncIterator[None]:
    if name == NATIVE:
        async with native_host.running(_settings(orjson.loads(channel.receive())["settings"])):
            yield
        return
    key = Key()
    channel.send(key.public)
    given = orjson.loads(channel.receive())
    root, certificate = given["identity"]["root"], Certificate(**given["identity"]["certificate"])
    node = Node(Identity(decode(root), key, certificate), _settings(given["settings"]))
    with telemetry.reporting_as(name):
        async with SERVICES[name](node):
            yield


async def _serve(name: str, line: socket.socket) -> None:
    channel = Channel(line)
    async with _running(name, channel):
        telemetry.info("serving", process=name, pid=os.getpid())
        channel.send(b"")
        line.setblocking(False)
        await asyncio.get_running_loop().sock_recv(line, 1)


def become(name: str, line: socket.socket) -> NoReturn:
    # Standard input and output are the launcher's own line to whoever started it.
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    with suppress(OSError):
        Path("/proc/self/comm").write_text(f"ft-{name}")
    gc.enable()
    try:
        uvloop.new_event_loop().run_until_complete(_serve(name, line))
    except EOFError, ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    os._exit(0)

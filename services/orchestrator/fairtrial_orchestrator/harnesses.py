"""Where an Agent's Harness runs: in a sandbox of its own, or in the built-in loop's process."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fairtrial_formats.controls import Controls
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.plan import HarnessPlan
from fairtrial_formats.values import loads
from fairtrial_orchestrator.residents import resident_line
from fairtrial_runner.templates import harness_arguments, harness_doors, prepared, started
from fairtrial_sandbox.channel import HEADER, frame
from fairtrial_sandbox.interface import Ended, Exit, NotCollected, Sandbox, Template
from fairtrial_wire.node import Node

_LOAD_SECONDS = 300
_LOST = "The process that carries the built-in Harness is gone."


@dataclass(frozen=True)
class Harness:
    start: Callable[[str], AbstractAsyncContextManager[Sandbox]]
    """It takes the execution's id."""
    controls: Controls | None
    """None without a sandbox of its own: the built-in loop, or a Harness in a workspace."""


class _NativeLine(Sandbox):
    """A connection to the built-in loop. Losing it is our fault, never the Agent's."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def send(self, message: bytes) -> None:
        self._writer.write(frame(message))

    async def receive(self) -> bytes:
        try:
            (size,) = HEADER.unpack(await self._reader.readexactly(HEADER.size))
            return await self._reader.readexactly(size)
        except asyncio.IncompleteReadError, ConnectionError:
            raise Fault(Code.WORKER_LOST, _LOST) from None

    async def put(self, path: str, content: bytes) -> None:
        raise NotCollected("The built-in Harness has no files.")

    async def get(self, path: str, max_bytes: int) -> bytes:
        raise NotCollected("The built-in Harness has no files.")

    async def kill(self) -> Exit:
        self._writer.close()
        return Exit("it was stopped")

    @property
    def log(self) -> bytes:
        return b""


@asynccontextmanager
async def _native_line(socket: Path) -> AsyncIterator[Sandbox]:
    try:
        line = _NativeLine(*await asyncio.open_unix_connection(socket))
    except OSError:
        raise Fault(Code.WORKER_LOST, _LOST) from None
    try:
        yield line
    finally:
        await line.kill()


async def _require_loadable(label: str, template: Template) -> None:
    """A Harness that cannot start would otherwise be graded, and read as a weak Agent."""
    async with started(template) as sandbox:
        try:
            async with asyncio.timeout(_LOAD_SECONDS):
                await sandbox.send(b"")
                problem = loads(await sandbox.receive())
        except Ended, TimeoutError, ValueError:
            problem = f"It did not finish importing: {(await sandbox.kill()).cause}."
    if problem:
        raise Fault(Code.HARNESS_BROKEN, f"{label} cannot be loaded.\n{problem}")


@asynccontextmanager
async def load_harness(node: Node, runtime: str, plan: HarnessPlan) -> AsyncIterator[Harness]:
    settings = node.settings
    if plan.sandbox is None:
        yield Harness(lambda _: _native_line(settings.native_harness), None)
        return
    if plan.workspace:
        yield Harness(partial(resident_line, node), None)
        return
    label = f"Harness {plan.name}"
    arguments, doors = harness_arguments(plan), harness_doors(settings)
    async with prepared(
        settings, runtime, label, plan.sandbox, "harness", arguments, doors
    ) as template:
        await _require_loadable(label, template)
        yield Harness(lambda _: started(template), template.controls)

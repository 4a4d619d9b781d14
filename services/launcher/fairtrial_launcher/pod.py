"""The processes of one worker live and die together, since each holds part of every execution."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

COMPANIONS = ("app-host", "gateway", "verifier", "native")
_LINE = "runner"


async def _until_closed(reader: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        await reader.read()


async def accompany(sockets: Path, leaving: asyncio.Event) -> None:
    """Return when the runner has ended. It alone heeds a signal, as it needs the others."""
    while not leaving.is_set():
        try:
            reader, writer = await asyncio.open_unix_connection(sockets / _LINE)
        except OSError:
            # The runner may be in a container that has not started, and nothing tells when it has.
            await asyncio.sleep(0.1)
        else:
            await _until_closed(reader)
            writer.close()
            return


async def _until_any(*events: asyncio.Event) -> None:
    async with asyncio.TaskGroup() as group:
        waits = [group.create_task(event.wait()) for event in events]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()


@asynccontextmanager
async def accompanied(sockets: Path, leaving: asyncio.Event) -> AsyncIterator[asyncio.Event]:
    """Wait until every companion serves. The event is set if one of them ends."""
    whole, broken, lines = asyncio.Event(), asyncio.Event(), list[asyncio.StreamWriter]()

    async def meet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines.append(writer)
        if len(lines) == len(COMPANIONS):
            whole.set()
        await _until_closed(reader)
        broken.set()

    server = await asyncio.start_unix_server(meet, sockets / _LINE)
    try:
        await _until_any(whole, leaving, broken)
        server.close()
        yield broken
    finally:
        for line in lines:
            line.close()

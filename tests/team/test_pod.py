"""A worker's runner starts once its companions are there, or never will be."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from fairtrial_launcher.pod import COMPANIONS, accompanied, accompany


@pytest.mark.parametrize("cause", ["the last comes", "one ends", "a signal"])
async def test_the_runner_waits_for_every_companion_unless_the_worker_is_ending(cause):
    leaving = asyncio.Event()

    def companion():
        return group.create_task(accompany(Path(sockets), asyncio.Event()))

    with TemporaryDirectory() as sockets:
        async with asyncio.timeout(20), asyncio.TaskGroup() as group, AsyncExitStack() as runner:
            starting = runner.enter_async_context(accompanied(Path(sockets), leaving))
            started = group.create_task(starting)
            for _ in COMPANIONS[2:]:
                companion()
            assert not (await asyncio.wait([started], timeout=0.2))[0]
            _, line = await asyncio.open_unix_connection(Path(sockets, "runner"))
            runner.callback(line.close)
            assert not (await asyncio.wait([started], timeout=0.1))[0]
            {"the last comes": companion, "one ends": line.close, "a signal": leaving.set}[cause]()
            assert (await started).is_set() == (cause == "one ends")

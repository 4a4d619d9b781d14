"""Wires `fairtrial serve web`. It holds no signing key, and keeps nothing but copies."""

import shutil
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from aiohttp import web

from fairtrial_cluster.config import Config
from fairtrial_cluster.https import listen
from fairtrial_cluster.storage import open_storage
from fairtrial_web.app import warm_up
from fairtrial_web.cluster.cache import Cache
from fairtrial_web.cluster.pages.values import sealing_key
from fairtrial_web.cluster.portal import Portal
from fairtrial_wire.settings import Settings

_PAGES_AT_ONCE = 32


@asynccontextmanager
async def running(_: Settings, config: Config) -> AsyncIterator[None]:
    config.required("api_address")
    sealing_key(config)
    shutil.rmtree(copies := config.work / "copies", ignore_errors=True)
    copies.mkdir(mode=0o700)
    cache, threads = Cache(copies, config.web_cache_mb << 20), ThreadPoolExecutor(_PAGES_AT_ONCE)
    async with open_storage(config, patience=10) as storage:
        runner = web.AppRunner(
            Portal(storage, cache, threads).application(),
            access_log=None,
            shutdown_timeout=config.drain_seconds,
        )
        warm_up()
        await runner.setup()
        try:
            await listen(runner, config)
            yield
        finally:
            await runner.cleanup()
            threads.shutdown(wait=False, cancel_futures=True)

"""Wires `fairtrial serve endpoint`: the door with no Job behind it, opened by a cluster's keys."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from fairtrial_cluster.config import Config
from fairtrial_cluster.database import open_database
from fairtrial_cluster.https import listen
from fairtrial_gateway.cluster.budgets import open_treasury
from fairtrial_gateway.cluster.connections import guarded_providers
from fairtrial_gateway.cluster.members import Members
from fairtrial_gateway.cluster.tallies import open_tallies
from fairtrial_gateway.door import PARTING_SECONDS, Door, part_soon, serving
from fairtrial_wire.node import Node


async def _handle(door: Door, request: web.BaseRequest) -> web.StreamResponse:
    return web.Response(text="ok\n") if request.path == "/health" else await door.handle(request)


@asynccontextmanager
async def running(node: Node, config: Config) -> AsyncIterator[None]:
    async with (
        open_database(config) as database,
        open_treasury(database, config.lease_seconds) as treasury,
        open_tallies(database) as tallies,
        guarded_providers(node.settings) as providers,
    ):
        door = Door(Members(node, providers, treasury, tallies).find)
        async with serving(partial(_handle, door), PARTING_SECONDS) as runner:
            await listen(runner, config)
            yield
            part_soon(runner)

"""Wires `fairtrial serve endpoint`: the door with no Job behind it, opened by a cluster's keys."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from fairtrial_cluster.config import Config
from fairtrial_cluster.database import open_database
from fairtrial_cluster.keys import tls_in
from fairtrial_formats.errors import InputError
from fairtrial_gateway.cluster.budgets import open_treasury
from fairtrial_gateway.cluster.connections import guarded_providers
from fairtrial_gateway.cluster.members import Members
from fairtrial_gateway.cluster.tallies import open_tallies
from fairtrial_gateway.door import PARTING_SECONDS, Door, part_soon, serving
from fairtrial_sandbox.network import split_target
from fairtrial_wire.node import Node


async def _handle(door: Door, request: web.BaseRequest) -> web.StreamResponse:
    return web.Response(text="ok\n") if request.path == "/health" else await door.handle(request)


async def _listen(runner: web.ServerRunner, config: Config) -> None:
    (certificate, key), context = (
        tls_in(config.keys).served[0],
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    try:
        context.load_cert_chain(certificate, key)
        host, port = split_target(config.listen)
        await web.TCPSite(runner, host, port, ssl_context=context, backlog=4096).start()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot serve on {config.listen} with {key}: {error}.") from None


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
            await _listen(runner, config)
            yield
            part_soon(runner)

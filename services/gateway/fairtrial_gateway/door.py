"""The HTTP server through which models are reached."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from fairtrial_gateway import catalogue, counting
from fairtrial_gateway.account import Account
from fairtrial_gateway.client import Client, Gone
from fairtrial_gateway.exchange import exchange
from fairtrial_gateway.question import MAX_BYTES, read_question
from fairtrial_gateway.refusal import Refusal, refuse
from fairtrial_protocols.dialects import CHAT, DIALECTS, MESSAGES
from fairtrial_wire import telemetry

IDLE_SECONDS = 75
"""How long a connection may stay open with no whole request head. Above the SDKs' own idle time."""
PARTING_SECONDS = 5
Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_ROUTES = {dialect.path: dialect for dialect in DIALECTS.values()} | {counting.PATH: MESSAGES}
_MAX_BYTES_IN_FLIGHT = 8 * MAX_BYTES


def token_of(request: web.BaseRequest) -> str:
    # A client that was given both sends its API key in the first, and some other token below.
    bearer = request.headers.get("authorization", "").partition(" ")[2]
    return (request.headers.get("x-api-key") or bearer).strip()


class Door:
    def __init__(self, account_for: Callable[[str], Awaitable[Account | None]]) -> None:
        self._account_for = account_for

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # Clients differ on whether a base URL ends in /v1, so it may come twice, or not at all.
        route = request.path.removeprefix("/v1").removeprefix("/v1").strip("/")
        usual = MESSAGES if "anthropic-version" in request.headers else CHAT
        client = Client(request, _ROUTES.get(route, usual))
        try:
            try:
                return await self._admit(client, route)
            except Refusal as refusal:
                return await client.refuse(refusal)
        except Gone:
            if request.transport:
                request.transport.abort()
            raise asyncio.CancelledError from None
        except Exception as error:
            telemetry.log().error("unexpected error", request_id=client.id, exc_info=error)
            return await client.refuse(refuse(500, "internal", "The gateway failed unexpectedly."))

    async def _admit(self, client: Client, route: str) -> web.StreamResponse:
        request, task = client.request, asyncio.current_task()
        account = await self._account_for(token_of(request))
        if account is None:
            raise refuse(401, "invalid_api_key", "The key is missing, wrong or revoked.")
        size = min(request.content_length or 0, MAX_BYTES)
        if (
            len(account.handlers) >= account.max_requests
            or account.bytes_in_flight + size > _MAX_BYTES_IN_FLIGHT
        ):
            raise refuse(429, "too_many_requests", "This key has too much in flight at once.")
        assert task
        account.handlers.add(task)
        account.bytes_in_flight += size
        try:
            return await _route(client, account, route)
        finally:
            account.handlers.discard(task)
            account.bytes_in_flight -= size


async def _route(client: Client, account: Account, route: str) -> web.StreamResponse:
    request = client.request
    if request.method == "POST" and route in _ROUTES:
        question = await read_question(request, client.dialect)
        return await (counting.count_tokens if route == counting.PATH else exchange)(
            client, account, question
        )
    kind, _, name = route.partition("/")
    if request.method == "GET" and kind == "models":
        return client.whole(catalogue.describe(await account.catalogue(), name))
    if request.headers.get("upgrade", "").lower() == "websocket":
        # On this status, and no other, Codex falls back to HTTP at once.
        raise refuse(426, "no_websocket", "Use HTTP: the gateway has no WebSocket.")
    routes = ", ".join(f"POST /v1/{path}" for path in _ROUTES)
    raise refuse(404, "not_found", f"The gateway serves {routes} and GET /v1/models.")


@asynccontextmanager
async def serving(handle: Handler, parting: float = 0.1) -> AsyncIterator[web.ServerRunner]:
    """At the end, requests in flight have `parting` seconds to finish."""
    # aiohttp logs a traceback for each request that is not HTTP, which is no fault of ours.
    quiet = logging.Logger("door", logging.CRITICAL)
    server = web.Server(
        handle,
        handler_cancellation=True,
        access_log=None,
        logger=quiet,
        keepalive_timeout=IDLE_SECONDS,
    )
    runner = web.ServerRunner(server, shutdown_timeout=parting)
    await runner.setup()
    try:
        yield runner
    finally:
        await runner.cleanup()


def part_soon(runner: web.ServerRunner) -> Callable[[], None]:
    """Calls in flight get a few seconds. Returns what ends them at once."""
    server = runner.server

    def hang_up() -> None:
        """Each settles, and is recorded as given up."""
        for connection in server.connections if server else ():
            connection.force_close()

    asyncio.get_running_loop().call_later(PARTING_SECONDS, hang_up)
    return hang_up

"""Wires the gateway to a TCP port, and serves until it is signalled."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from aiohttp import web
from yarl import URL

from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import Prices
from fairtrial_gateway.alone import metrics
from fairtrial_gateway.alone.accounts import Accounts, Books
from fairtrial_gateway.alone.keys import KeyRing
from fairtrial_gateway.alone.ledger import Ledger
from fairtrial_gateway.alone.traces import Traces
from fairtrial_gateway.alone.upstreams import Routes, Upstream, upstreams_in
from fairtrial_gateway.connections import is_loopback, open_session
from fairtrial_gateway.door import PARTING_SECONDS, Door, part_soon, serving, token_of
from fairtrial_gateway.models import Providers
from fairtrial_gateway.provider import real_keys
from fairtrial_gateway.refusal import Refusal
from fairtrial_trust.home import cache_folder
from fairtrial_trust.redaction import Redactor

KEY_VARIABLE = "FAIRTRIAL_GATEWAY_KEY"
_SHORTEST_PUBLIC_KEY = 16


async def serve(
    folder: Path,
    announce: Callable[[str], None],
    *,
    host: str,
    port: int,
    prices: Mapping[str, Prices],
    responses: bool | None,
    traces: bool,
) -> None:
    ring, upstreams = KeyRing(folder / "keys"), upstreams_in(os.environ)
    own_key = os.environ.get(KEY_VARIABLE, "").strip()
    _check_keys(ring, own_key, host)
    _check_no_loop(upstreams, port)
    keys = {up.key_name: up.key for up in upstreams.values()} | {KEY_VARIABLE: own_key}
    redactor = Redactor(real_keys(keys))
    recorder = Traces(folder / "traces", redactor) if traces else None
    books = Books(Ledger(folder / "usage"), metrics.Metrics(), recorder)
    stop = asyncio.Event()
    _on_signals(stop.set)
    async with open_session() as session:
        providers = Providers(session, os.environ, cache_folder())
        for upstream in upstreams.values():
            providers.provider(upstream.plan("", "chat"), upstream.key)
        accounts = Accounts(folder, own_key, Routes(upstreams, providers, prices, responses), books)
        handle = partial(_handle, Door(accounts.find), accounts, books.metrics)
        async with serving(handle, PARTING_SECONDS) as runner:
            try:
                await web.TCPSite(runner, host, port, backlog=4096).start()
            except OSError as error:
                raise InputError(
                    f"Cannot listen on {host}, port {port}: {error.strerror}."
                ) from None
            announce(str(URL.build(scheme="http", host=host, port=runner.addresses[0][1])))
            await stop.wait()
            _on_signals(part_soon(runner))


def _on_signals(act: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, act)


async def _handle(
    door: Door, accounts: Accounts, counts: metrics.Metrics, request: web.BaseRequest
) -> web.StreamResponse:
    if request.path == "/health":
        return web.Response(text="ok\n")
    if request.path == "/metrics":
        with suppress(Refusal):
            if account := await accounts.find(token_of(request)):
                text = counts.text(account.name if account.limited else None)
                return web.Response(
                    body=text.encode(), headers={"content-type": metrics.CONTENT_TYPE}
                )
    return await door.handle(request)


def _check_keys(ring: KeyRing, own_key: str, host: str) -> None:
    if not own_key and all(revoked for _, revoked in ring.grants()):
        raise InputError(
            "The gateway opens only to a key, and there is none. "
            f"Run `fairtrial gateway key create NAME`, or set {KEY_VARIABLE}."
        )
    if 0 < len(own_key) < _SHORTEST_PUBLIC_KEY and not is_loopback(host):
        raise InputError(
            f"Beyond loopback, {KEY_VARIABLE} needs at least {_SHORTEST_PUBLIC_KEY} characters."
        )


def _check_no_loop(upstreams: Mapping[str, Upstream], port: int) -> None:
    for upstream in upstreams.values():
        url = URL(upstream.base_url)
        if url.port == port and is_loopback(url.host or ""):
            raise InputError(
                f"{upstream.seller.upper()}_BASE_URL points at this gateway. "
                "That setting is for its clients: unset it here, or set it to the provider."
            )

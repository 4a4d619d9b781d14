"""The gateway alone, with a key, a budget and traces on, beside LiteLLM and TensorZero.

The peers run as plain proxies: no budget, and no record.
"""

import argparse
import asyncio
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import orjson
from aiohttp import web

from benchmarks import gateways
from benchmarks.gateways import Gateway
from benchmarks.model import loopback_model
from benchmarks.timing import BenchmarkFailed
from fairtrial_wire.process import fit_for_serving
from tests.gateway.speaking import Say, chat_reply, encoded, start_stream

Workload = Callable[..., Iterator[bytes]]
"""One client's requests, as compact as the official SDKs write them."""

SECONDS = 3
AT_ONCE = 16
STREAMS = 1000
WORDS = 200
"""In a streamed reply, one to an event."""
STREAMED = f"{WORDS} events, streamed"
LAST_WORD = "finally"
ROUTES = {"chat": "chat/completions", "messages": "messages", "responses": "responses"}

_SOURCE = Path(argparse.__file__).read_text()
_together = asyncio.Barrier(STREAMS)


def run() -> None:
    fit_for_serving()
    contenders = {
        "fairtrial": gateways.fairtrial,
        "LiteLLM": gateways.litellm,
        "TensorZero": gateways.tensorzero,
    }
    workloads: dict[str, Workload] = {
        "1 KB": partial(openings, 1000),
        "100 KB, an agent's next turn": turns,
        "100 KB, all of it new": partial(openings, 100_000),
        STREAMED: partial(openings, 1000, stream=True),
    }
    with loopback_model(answer) as model, tempfile.TemporaryDirectory() as scratch:
        with ExitStack() as stack:
            running = {
                name: stack.enter_context(start(Path(scratch), model))
                for name, start in contenders.items()
            }
            for title, workload in workloads.items():
                costs = {name: asyncio.run(cost(each, workload)) for name, each in running.items()}
                for protocol in ("messages", "responses") if title == STREAMED else ():
                    translated = partial(openings, 1000, protocol, stream=True)
                    spent = asyncio.run(cost(running["fairtrial"], translated, protocol))
                    costs[f"fairtrial, translated to {protocol}"] = spent
                _print(title, costs)
        with gateways.fairtrial(Path(scratch), model) as gateway:
            peak, seconds = asyncio.run(hold_streams(gateway))
    print(f"\ngateway, {STREAMS:,} streams at once: {peak:.0f} MB at most, {seconds:.1f} CPU s")


def _print(title: str, costs: dict[str, float]) -> None:
    print(f"\n{f'gateway, {title}':<38}{'CPU ms a request':>17}{'ratio':>8}")
    for name, spent in costs.items():
        print(f"  {name:<36}{spent * 1000:17.2f}{spent / costs['fairtrial']:7.1f}x", flush=True)


def answer(body: dict[str, Any]) -> object:
    """The model. A stream for the user `together` waits, once begun, for all the others."""
    if not body.get("stream"):
        return chat_reply(Say(LAST_WORD))

    def event(delta: dict[str, str], finish: str | None = None) -> bytes:
        chunk = chat_reply(Say()) | {"object": "chat.completion.chunk"}
        chunk["choices"] = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return bytes(encoded(chunk if finish else chunk | {"usage": None}))

    async def stream(request: web.BaseRequest) -> web.StreamResponse:
        response: web.StreamResponse = await start_stream(request)
        word = event({"content": "word%d "})
        await response.write(event({"role": "assistant", "content": ""}))
        if body.get("user") == "together":
            await _together.wait()
        for number in range(WORDS - 1):
            await response.write(word % number)
            await asyncio.sleep(0.001)  # So that events arrive one by one, as a model's do.
        await response.write(event({"content": LAST_WORD}, "stop") + b"data: [DONE]\n\n")
        return response

    return stream


def openings(size: int, protocol: str = "chat", **fields: object) -> Iterator[bytes]:
    """New conversations of about that size, in messages of 1 KB. All of each must be recorded."""
    messages = [
        {"role": ("user", "assistant")[n % 2], "content": _SOURCE[n * 900 : n * 900 + 900]}
        for n in range(size // 1000 | 1)
    ]
    messages[0]["content"] += "#UNIQUE#"
    key = "input" if protocol == "responses" else "messages"
    limit = "max_output_tokens" if protocol == "responses" else "max_tokens"
    return _unique(itertools.repeat([orjson.dumps({key: messages, limit: 1000, **fields})]))


def turns(**fields: object) -> Iterator[bytes]:
    """An agent's loop with ten tools, as its request grows from 90 KB to 110 KB, over and over."""
    argument = {"type": "string", "description": _SOURCE[:80]}
    schema = {"type": "object", "properties": dict.fromkeys(("path", "start", "end"), argument)}
    described = {"description": _SOURCE[:300], "parameters": schema}
    tools = [{"type": "function", "function": {"name": f"t{n}", **described}} for n in range(10)]
    messages: list[object] = [{"role": "user", "content": "Mend the parser. #UNIQUE#"}]
    requests = []
    for n in itertools.count():
        function = {"name": "t0", "arguments": f'{{"path": "parser.py", "start": "{n}"}}'}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        result = _SOURCE[n * 700 : n * 700 + 700]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        request = orjson.dumps({"messages": messages, "tools": tools, **fields})
        if len(request) > 110_000:
            break
        requests += [request] * (len(request) > 90_000)
    return _unique(itertools.repeat(requests))


def _unique(conversations: Iterator[list[bytes]]) -> Iterator[bytes]:
    for requests in conversations:
        mark = os.urandom(4).hex().encode()
        yield from (request.replace(b"#UNIQUE#", mark, 1) for request in requests)


async def ask(http: aiohttp.ClientSession, gateway: Gateway, protocol: str, body: bytes) -> None:
    headers = {"authorization": f"Bearer {gateway.key}", "content-type": "application/json"}
    async with http.post(f"{gateway.url}/{ROUTES[protocol]}", data=body, headers=headers) as reply:
        content = await reply.read()
    if reply.status != 200 or LAST_WORD.encode() not in content:
        raise BenchmarkFailed(f"{gateway.url} answered {reply.status}: {content[-500:]!r}")


async def cost(gateway: Gateway, workload: Workload, protocol: str = "chat") -> float:
    """The gateway's CPU seconds for one request, once it is warm."""
    clients, done = [workload(model=gateway.model) for _ in range(AT_ONCE)], 0

    async def work(requests: Iterator[bytes], until: float) -> None:
        nonlocal done
        while time.monotonic() < until:
            await ask(http, gateway, protocol, next(requests))
            done += 1

    async with aiohttp.ClientSession() as http:
        for seconds in (1, SECONDS):
            before, done, until = gateway.cpu_seconds(), 0, time.monotonic() + seconds
            await asyncio.gather(*(work(requests, until) for requests in clients))
    return (gateway.cpu_seconds() - before) / done


async def hold_streams(gateway: Gateway) -> tuple[float, float]:
    """Peak memory in MB, and CPU seconds. No stream ends before all have begun."""
    requests = openings(10_000, model=gateway.model, stream=True, user="together")
    before = gateway.cpu_seconds()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        await asyncio.gather(*(ask(http, gateway, "chat", next(requests)) for _ in range(STREAMS)))
    return gateway.peak_megabytes(), gateway.cpu_seconds() - before

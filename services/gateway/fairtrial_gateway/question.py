"""A client's request, read within limits and checked as far as the gateway relies on it."""

import asyncio
from typing import NamedTuple

import orjson
from aiohttp import http, web

from fairtrial_formats.document import Json
from fairtrial_gateway import bodies
from fairtrial_gateway.refusal import Refusal, refuse
from fairtrial_protocols.dialects import EMBEDDINGS, RESPONSES, Dialect
from fairtrial_protocols.form import Body
from fairtrial_protocols.responses.requests import items_of

MAX_BYTES = 32 << 20
MAX_MESSAGES = 250_000
MAX_MODEL_NAME = 300
PAUSE_SECONDS = 10
"""The longest pause within a request's body."""
_SLOWEST_BYTES_A_SECOND = 10_000


class Question(NamedTuple):
    dialect: Dialect
    body: Body
    content: bytes
    model: str
    messages: list[Json]
    messages_json: bytes
    streamed: bool


def malformed(reason: object) -> Refusal:
    return refuse(400, "invalid_request", f"The request is not valid: {reason}.")


async def read_question(request: web.BaseRequest, dialect: Dialect) -> Question:
    try:
        body, content, listed = bodies.parse(await _read_body(request), dialect.conversation_key)
    except ValueError as error:
        raise malformed(error) from None
    model, stream = body.get("model"), body.get("stream")
    if not isinstance(model, str) or not 0 < len(model) <= MAX_MODEL_NAME:
        raise malformed("`model` must be a model's name")
    # Lenient servers take "true" for true, and would stream where we expect a whole reply.
    if stream is not None and (not isinstance(stream, bool) or dialect is EMBEDDINGS):
        raise malformed("`stream` must be true or false, and is not for embeddings")
    if body.get("background"):
        raise malformed("a `background` call would run on where it cannot be metered")
    messages = items_of(body) if dialect is RESPONSES else body.get("messages")
    if dialect is EMBEDDINGS:
        messages, listed = [], None
    if not isinstance(messages, list) or len(messages) > MAX_MESSAGES:
        raise malformed(f"`{dialect.conversation_key}` must be a list of at most {MAX_MESSAGES:,}")
    listed = listed or orjson.dumps(messages)
    return Question(dialect, body, content, model, messages, listed, bool(stream))


def _too_large() -> Refusal:
    return refuse(413, "request_too_large", f"A request may be at most {MAX_BYTES >> 20} MB.")


async def _read_body(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_BYTES:
        raise _too_large()
    if request.headers.get("expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    stream, loop = request.content, asyncio.get_running_loop()
    started = loop.time()
    try:
        chunks = [stream.read_nowait()]
        size = len(chunks[0])
        while size <= MAX_BYTES and not stream.at_eof():
            due = min(loop.time(), started + size / _SLOWEST_BYTES_A_SECOND) + PAUSE_SECONDS
            async with asyncio.timeout_at(due):
                chunks.append(await stream.readany())
            size += len(chunks[-1])
    except TimeoutError:
        raise refuse(408, "request_timeout", "The request's body came too slowly.") from None
    except web.RequestPayloadError, http.HttpProcessingError:
        raise malformed("its body is cut short, or is not in the encoding that it names") from None
    if size > MAX_BYTES:
        raise _too_large()
    return b"".join(chunks)

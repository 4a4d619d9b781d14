"""Watches the model calls that pass through an HTTPX client, which both official SDKs use."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import orjson

from fairtrial_formats.errors import InputError
from fairtrial_protocols.dialects import CHAT, DIALECTS, Dialect
from fairtrial_protocols.form import Body
from fairtrial_protocols.shape import checking_shape
from fairtrial_protocols.sse import Splitter
from fairtrial_protocols.streams import StreamFailed


class Ending(Protocol):
    def __call__(self, response: Body | None, error: str | None = None) -> None: ...


Begin = Callable[[Dialect, Body, MutableMapping[str, str]], Ending]
"""Is told of a request, and may add headers to it."""


def tap(client: Any, begin: Begin) -> None:
    http = client if hasattr(client, "send") else getattr(client, "_client", None)
    if http is None or not hasattr(http, "send"):
        raise InputError(
            f"{type(client).__name__} is not a client of OpenAI's, Anthropic's or HTTPX. "
            "Pass each of its calls to `tracer.record`."
        )
    # From the class, so that a client that is wrapped twice is recorded once.
    send = type(http).send.__get__(http)

    def plain(request: Any, **options: Any) -> Any:
        with _watching(request, begin) as watch:
            return watch(send(request, **options))

    async def awaited(request: Any, **options: Any) -> Any:
        with _watching(request, begin) as watch:
            return watch(await send(request, **options))

    http.send = awaited if inspect.iscoroutinefunction(send) else plain


@contextmanager
def _watching(request: Any, begin: Begin) -> Iterator[Callable[[Any], Any]]:
    path, body = request.url.path, None
    dialect = next((each for each in DIALECTS.values() if path.endswith(f"/{each.path}")), None)
    with suppress(ValueError, RuntimeError):  # A body that is not JSON, or that is a stream.
        body = orjson.loads(request.content) if dialect else None
    if dialect is None or not isinstance(body, dict) or "model" not in body:
        yield lambda response: response
        return
    end = begin(dialect, body, request.headers)
    try:
        yield lambda response: _Reply(response, dialect, end).response
    except BaseException as error:
        end(None, type(error).__name__)
        raise


class _Reply:
    """Keeps the bytes as the application reads them, and ends the call when the reply closes."""

    def __init__(self, response: Any, dialect: Dialect, end: Ending) -> None:
        self.response, self._dialect = response, dialect
        self._end: Ending | None = end
        self._chunks: list[bytes] = []
        self._is_buffered = False
        """Read in pieces of one size, a reply closes before its last piece is given out."""
        if response.is_closed:
            self._chunks.append(response.content)
            self._finish()
            return
        self._own = type(response)
        response.iter_bytes, response.aiter_bytes = self._iter_bytes, self._aiter_bytes
        response.close, response.aclose = self._close, self._aclose

    def _iter_bytes(self, chunk_size: int | None = None) -> Iterator[bytes]:
        with self._reading(chunk_size):
            for chunk in self._own.iter_bytes(self.response, chunk_size):
                with self._handing_out(chunk):
                    yield chunk

    async def _aiter_bytes(self, chunk_size: int | None = None) -> AsyncIterator[bytes]:
        with self._reading(chunk_size):
            async for chunk in self._own.aiter_bytes(self.response, chunk_size):
                with self._handing_out(chunk):
                    yield chunk

    @contextmanager
    def _reading(self, chunk_size: int | None) -> Iterator[None]:
        self._is_buffered = chunk_size is not None
        try:
            yield
        finally:
            if chunk_size is not None:
                self._finish()

    @contextmanager
    def _handing_out(self, chunk: bytes) -> Iterator[None]:
        """A close that comes meanwhile is the application's, which may read no further."""
        self._chunks.append(chunk)
        was_buffered, self._is_buffered = self._is_buffered, False
        yield
        self._is_buffered = was_buffered

    def _close(self) -> None:
        if not self._is_buffered:
            self._finish()
        self._own.close(self.response)

    async def _aclose(self) -> None:
        if not self._is_buffered:
            self._finish()
        await self._own.aclose(self.response)

    def _finish(self) -> None:
        end, self._end = self._end, None
        if end and self.response.status_code >= 300:
            end(None, str(self.response.status_code))
        elif end:
            try:
                with checking_shape():
                    body = dict(self._body(b"".join(self._chunks)))
            except (ValueError, StreamFailed):
                end(None, "incomplete")
            else:
                end(body)

    def _body(self, content: bytes) -> Any:
        if "text/event-stream" not in self.response.headers.get("content-type", ""):
            return orjson.loads(content)
        reader = self._dialect.reader()
        for event in Splitter().feed(content + b"\n\n"):
            if event.data == b"[DONE]":
                # Some servers send it in the other protocols too, where it proves nothing.
                reader.ended |= self._dialect is CHAT
            elif event.data:
                reader.add(orjson.loads(event.data))
        if not reader.complete:
            raise ValueError("the stream was cut short")
        return reader.body()

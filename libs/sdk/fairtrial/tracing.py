"""Records an application's model calls and events, outside any Job: to a file, and as spans."""

import atexit
import inspect
import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from opentelemetry import propagate, trace
from opentelemetry.trace import Span
from pydantic_core import to_json

from fairtrial._tapping import Ending, tap
from fairtrial_evidence.conversation import reply_of, tools_of, whole_conversation
from fairtrial_evidence.grouping import Conversation, Conversations
from fairtrial_formats.errors import InputError
from fairtrial_formats.records import Call, CallProtocol, Request
from fairtrial_formats.values import dumps, loads
from fairtrial_protocols import genai
from fairtrial_protocols.dialects import DIALECTS, EMBEDDINGS, MESSAGES, RESPONSES, Dialect
from fairtrial_protocols.form import Body
from fairtrial_protocols.responses.requests import items_of
from fairtrial_trust.redaction import Redactor
from fairtrial_wire import telemetry

MAX_OPEN = 256
"""The conversations that one trace holds. Past it, the one idle for longest is written."""
MAX_EVENTS = 1000
_Client = TypeVar("_Client")
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass
class _Trace:
    name: str
    attributes: Body
    conversations: Conversations = field(default_factory=Conversations)
    events: deque[Body] = field(default_factory=lambda: deque(maxlen=MAX_EVENTS))
    ended: bool = False


class _Scope:
    """A block, or a decorator. `contextlib`'s would end before a coroutine began."""

    def __init__(self, begin: Callable[[], AbstractContextManager[None]]) -> None:
        self._begin = begin

    def __enter__(self) -> None:
        self._block = self._begin()
        self._block.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._block.__exit__(*error)

    def __call__(self, function: _Function) -> _Function:
        def plain(*args: Any, **options: Any) -> Any:
            with self._begin():
                return function(*args, **options)

        async def awaited(*args: Any, **options: Any) -> Any:
            with self._begin():
                return await function(*args, **options)

        is_async = inspect.iscoroutinefunction(function)
        return cast(_Function, wraps(function)(awaited if is_async else plain))


class Tracer:
    """Once it is made, it raises nothing into the application: what it cannot record, it warns of.

    `secrets` are redacted by name. Spans hold what was said only with `text_in_spans`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        secrets: Mapping[str, str | None] | None = None,
        text_in_spans: bool = False,
    ) -> None:
        self._path = None if path is None else Path(path).absolute()
        try:
            self._append(b"")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        self._redactor = Redactor({name: value for name, value in (secrets or {}).items() if value})
        self._text_in_spans = text_in_spans
        self._provider = None
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            try:
                service = os.environ.get("OTEL_SERVICE_NAME") or "fairtrial-sdk"
                self._provider = telemetry.otlp_provider(service)
            except ImportError:
                warnings.warn(telemetry.NO_EXPORTER, stacklevel=2)
        self._spans = trace.get_tracer("fairtrial", tracer_provider=self._provider)
        self._loose = _Trace("", {})
        self._current = ContextVar("trace", default=self._loose)
        self._lock = threading.RLock()
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def __enter__(self) -> "Tracer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wrap(self, client: _Client) -> _Client:
        """Record each model call of an OpenAI, Anthropic or HTTPX client, and return the client."""
        tap(client, self._begin)
        return client

    def record(self, request: Any, response: Any, protocol: CallProtocol = "chat") -> None:
        """Record a call that was made some other way, from its two bodies."""
        with _unobtrusive():
            asked, answer = self._plain([request, response])
            self._begin(DIALECTS[protocol], asked, {})(answer)

    def trace(self, name: str, /, **attributes: Any) -> _Scope:
        """Gather the calls and events of one piece of work. They are written as it ends."""
        return _Scope(partial(self._tracing, self._redactor.text(str(name)), attributes))

    @contextmanager
    def _tracing(self, name: str, attributes: Body) -> Iterator[None]:
        current = _Trace(name, self._plain(attributes))
        flat = {"gen_ai.operation.name": "invoke_agent", **_flat(current.attributes)}
        token = self._current.set(current)
        try:
            with telemetry.textless_span(self._spans, name, flat):
                yield
        except Exception as error:
            self.event("error", type=type(error).__name__)
            raise
        finally:
            self._current.reset(token)
            self._end(current)

    def event(self, name: str, /, **attributes: Any) -> None:
        """Note something that happened, such as a user's rating or a hand-over."""
        current, plain = self._current.get(), self._plain(attributes)
        name = self._redactor.text(str(name))
        event = {"at": time.time_ns(), "name": name, "attributes": plain}
        if current is self._loose or current.ended:
            self._spans.start_span(name, attributes=_flat(plain)).end()
            self._write(current, [], [event])
        else:
            trace.get_current_span().add_event(name, _flat(plain))
            current.events.append(event)

    def close(self) -> None:
        """Write the calls that were made outside any trace, and send the last spans."""
        atexit.unregister(self.close)
        self._end(self._loose)
        if provider := self._provider:
            self._provider = None
            telemetry.shut_down(provider)

    def _leave_to_parent(self) -> None:
        """What a forked process inherits, its parent will write."""
        self._lock = threading.RLock()
        self._loose.conversations = Conversations()
        self._loose.events.clear()

    def _begin(self, dialect: Dialect, body: Body, headers: MutableMapping[str, str]) -> Ending:
        name, attributes = genai.asked(dialect.name, str(body.get("model", "")))
        span = self._spans.start_span(name, kind=trace.SpanKind.CLIENT, attributes=attributes)
        # This alone, so that a gateway's span falls under ours. Baggage is not the provider's.
        carrier: dict[str, str] = {}
        propagate.inject(carrier, trace.set_span_in_context(span))
        if parent := carrier.get("traceparent"):
            headers["traceparent"] = parent
        return partial(self._finish, self._current.get(), span, dialect, body, time.time_ns())

    def _finish(
        self,
        current: _Trace,
        span: Span,
        dialect: Dialect,
        body: Body,
        at: int,
        response: Body | None,
        error: str | None = None,
    ) -> None:
        with _unobtrusive(), ExitStack() as stack:
            stack.callback(span.end)
            if response is None:
                span.set_attribute("error.type", str(error))
                span.set_status(trace.StatusCode.ERROR)
                failed = {"model": body.get("model"), "type": error}
                current.events.append({"at": at, "name": "call_failed", "attributes": failed})
                if current.ended:
                    self._end(current)
                return
            provider = "anthropic" if dialect is MESSAGES else "openai"
            usage = dialect.read_usage(response.get("usage"))
            span.set_attributes(genai.answered(provider, response, usage))
            if dialect is EMBEDDINGS:
                return
            call = _call(current.name, dialect, *self._redactor.value([body, response]), at=at)
            if self._path:
                self._group(current, call)
            if self._text_in_spans and reply_of(call):
                said = genai.said(whole_conversation([call], call), tools_of([call], call))
                span.set_attributes(_flat(said))

    def _group(self, current: _Trace, call: Call) -> None:
        with self._lock:
            current.conversations.add([call], call)
            if current.ended:  # As with a stream that is read after its trace.
                self._end(current)
            elif len(current.conversations) > MAX_OPEN:
                self._write(current, [current.conversations.take_idlest()], [])

    def _end(self, current: _Trace) -> None:
        with self._lock:
            events, current.ended = list(current.events), True
            current.events.clear()
            self._write(current, current.conversations.take_all(), events)

    def _write(
        self, current: _Trace, conversations: list[Conversation], events: list[Body]
    ) -> None:
        """Events go with the first conversation, or on a line of their own if there is none."""
        lines = [each | {"attributes": current.attributes} for each in conversations]
        if events and not lines:
            own = {"version": 1, "kind": "events", "key": current.name, "at": events[0]["at"]}
            lines.append(own | {"attributes": current.attributes})
        if events:
            lines[0]["events"] = events
        with _unobtrusive():
            self._append(b"".join(dumps(line) + b"\n" for line in lines))

    def _append(self, content: bytes) -> None:
        if self._path:
            # In one write, so that several processes can share the file.
            with open(self._path, "ab", 0, opener=partial(os.open, mode=0o600)) as file:
                file.write(content)

    def _plain(self, value: object) -> Any:
        """A redacted copy in JSON's types, which later changes to the value do not reach."""
        with _unobtrusive():
            content = to_json(value, inf_nan_mode="null", fallback=repr, exclude_none=True)
            return self._redactor.value(loads(content))
        return {}


def _call(key: str, dialect: Dialect, body: Body, response: Body, *, at: int) -> Call:
    messages = items_of(body) if dialect is RESPONSES else body["messages"]
    parameters = {name: value for name, value in body.items() if name != dialect.conversation_key}
    return Call(
        index=0,
        at=at,
        seconds=(time.time_ns() - at) / 1e9,
        seat=key,
        request_id=f"req_{os.urandom(12).hex()}",
        model=str(body.get("model", "")),
        protocol=dialect.name,
        request=Request(messages=messages, parameters=parameters),
        status=200,
        response=response,
    )


def _flat(values: Body) -> dict[str, str | int | float]:
    """A span's attributes hold no structures, so those go as JSON."""
    return {
        name: value if isinstance(value, str | int | float) else dumps(value).decode()
        for name, value in values.items()
    }


@contextmanager
def _unobtrusive() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warnings.warn(f"fairtrial could not record a trace: {error!r}", stacklevel=2)

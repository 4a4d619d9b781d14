"""Structured logs and OpenTelemetry spans. Each library is imported when it is first needed."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Span, Tracer
    from structlog.typing import FilteringBoundLogger

Attributes = Mapping[str, str | int | float | bool]

NO_EXPORTER = "spans are not exported: install fairtrial with its `otel` extra"
_PARTING_SECONDS = 2

_service = "fairtrial"
_tracer: "Tracer | None" = None


def _write(line: str) -> None:
    """A log on a full disk must not fail the work that it tells of."""
    with suppress(OSError):
        print(f"{line}\n", end="", file=sys.stderr, flush=True)


@cache
def log() -> "FilteringBoundLogger":
    """JSON lines on standard error, from the level in `FAIRTRIAL_LOG` up."""
    import structlog

    logger: FilteringBoundLogger = structlog.wrap_logger(
        SimpleNamespace(debug=_write, info=_write, warning=_write, error=_write),
        wrapper_class=structlog.make_filtering_bound_logger(
            os.environ.get("FAIRTRIAL_LOG") or "warning"
        ),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ],
    )
    return logger.bind(service=_service)


def info(event: str, **fields: object) -> None:
    if os.environ.get("FAIRTRIAL_LOG"):
        log().info(event, **fields)


def otlp_provider(service: str) -> "TracerProvider | None":
    """One that exports, if the standard variables say where. Raises ImportError without `otel`."""
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP{kind}_ENDPOINT") for kind in ("", "_TRACES")):
        return None
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(
        resource=Resource.create({"service.name": service}), shutdown_on_exit=False
    )
    # Its queue is bounded: when a collector falls behind, spans are dropped.
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


def shut_down(provider: "TracerProvider") -> None:
    """Send the last spans. The exporter would go on retrying a collector that is down."""
    sending = threading.Thread(target=provider.shutdown, daemon=True)
    sending.start()
    sending.join(_PARTING_SECONDS)


@contextmanager
def reporting_as(service: str) -> Iterator[None]:
    """Name this process, and export its spans."""
    global _service, _tracer
    _service, provider = service, None
    try:
        provider = otlp_provider(f"fairtrial-{service}")
    except ImportError:
        if service == "gateway":  # Once is enough, and this is the service that also runs alone.
            log().warning(NO_EXPORTER)
    _tracer = provider.get_tracer("fairtrial") if provider else None
    try:
        yield
    finally:
        if provider:
            shut_down(provider)


def exporting() -> bool:
    return _tracer is not None


def span(
    name: str, attributes: Attributes, parent: Mapping[str, str] | None = None
) -> "AbstractContextManager[Span | None]":
    """A span under the current one, or under the one that `parent` came from by `carrier`.

    An empty `parent` starts a trace.
    """
    if _tracer is None:
        return nullcontext()
    from opentelemetry.context import Context
    from opentelemetry.propagate import extract

    context = None if parent is None else extract(dict(parent), Context())
    return textless_span(_tracer, name, attributes, context)


@contextmanager
def textless_span(
    tracer: "Tracer", name: str, attributes: Attributes, context: "Context | None" = None
) -> "Iterator[Span]":
    """Of a failure it keeps only the kind: a message may quote a prompt, a State or a secret."""
    from opentelemetry.trace import StatusCode

    with tracer.start_as_current_span(
        name, context, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(StatusCode.ERROR, type(error).__name__)
            raise


def carrier() -> dict[str, str]:
    """The current span, as W3C trace context."""
    headers: dict[str, str] = {}
    if _tracer is not None:
        from opentelemetry.propagate import inject

        inject(headers)
    return headers

"""OpenTelemetry spans, sent only where HEXAD_OTLP_URL says."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from starlette.types import ASGIApp

from hexad.errors import needs
from hexad.settings import settings

_providers: list[Any] = []  # BentoML has taken the global one


def traced(app: ASGIApp, service: str) -> ASGIApp:
    """`app` with a span for each request, if there is a collector."""
    if not (url := settings().otlp_url):
        return app
    with needs("otel"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    exporter = OTLPSpanExporter(f"{url.rstrip('/').removesuffix('/v1/traces')}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter))
    _providers.append(provider)
    return OpenTelemetryMiddleware(
        app,
        excluded_urls="/health$,/health/,/metrics$",
        tracer_provider=provider,
        exclude_spans=["receive", "send"],
    )


def span(name: str, headers: Mapping[str, Any]) -> AbstractContextManager[Any]:
    """A span for a call that does not come by HTTP."""
    if not _providers:
        return nullcontext()
    from opentelemetry.propagate import extract

    tracer = _providers[0].get_tracer(__name__)
    return tracer.start_as_current_span(
        name, extract(headers), record_exception=False, set_status_on_exception=False
    )


def pass_on(headers: dict[str, str]) -> None:
    """Add the current trace's context to the headers of an outgoing call."""
    if _providers:
        from opentelemetry.propagate import inject

        inject(headers)

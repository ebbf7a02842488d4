"""Prometheus metrics of queues and models. The gateway gathers every process's into one page."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import prometheus_client as prometheus

from hexad.models.loaded import Batch
from hexad.serving.batcher import Batcher
from hexad.settings import settings

SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)
REGISTRY = prometheus.CollectorRegistry()
prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
prometheus.ProcessCollector(registry=REGISTRY)


def histogram(
    name: str, about: str, labels: Sequence[str] = ("model",), buckets: Sequence[float] = SECONDS
) -> prometheus.Histogram:
    """A histogram named hexad_NAME in this process's registry."""
    return prometheus.Histogram(f"hexad_{name}", about, labels, registry=REGISTRY, buckets=buckets)


QUEUED = histogram("queue_seconds", "How long each batch's oldest request waited")
COMPUTED = histogram("compute_seconds", "How long each batch took")
SIZES = histogram("batch_size", "Records in each batch", buckets=[4**n for n in range(8)])
ERRORS = prometheus.Counter(
    "hexad_record_errors", "Records that failed", ("model", "code"), registry=REGISTRY
)
MODELS = prometheus.Gauge("hexad_loaded_models", "Models in memory", registry=REGISTRY)


def batcher(
    run: Callable[[list[Any]], Awaitable[Sequence[Any]]], model: str, **shape: Any
) -> Batcher[Any, Any]:
    """A `Batcher` with the configured limits, whose waits are measured."""
    config = settings()
    return Batcher(
        run,
        capacity=config.queue_size,
        queue_timeout=config.queue_seconds,
        backlog=config.backlog_seconds,
        waited=QUEUED.labels(model).observe,
        **shape,
    )


def computed(model: str, records: int, seconds: float) -> None:
    """Record a batch's size and time."""
    COMPUTED.labels(model).observe(seconds)
    SIZES.labels(model).observe(records)


def count_errors(model: str, batch: Batch) -> None:
    """Record the errors of a scored batch."""
    for result in batch:
        if result.error:
            ERRORS.labels(model, result.error.code).inc()


def own() -> bytes:
    """This process's metrics, in Prometheus's text format."""
    return prometheus.generate_latest(REGISTRY)

"""What is noted of each call to the gateway: its id, its metrics and its line in the log."""

import asyncio
import itertools
import logging
import os
import re
import time
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import prometheus_client as prometheus
from prometheus_client.parser import text_string_to_metric_families

from hexad.serving import logs, metrics
from hexad_gateway.dataplane import DataPlane

GIVEN_ID = re.compile(r"[A-Za-z0-9._:-]{1,128}")
REQUESTS = metrics.histogram(
    "request_seconds", "Calls to the gateway", ("route", "model", "status")
)
UP = prometheus.Gauge(
    "hexad_replicas_up", "Replicas that answer", ("of",), registry=metrics.REGISTRY
)
JOBS = prometheus.Gauge("hexad_jobs", "Jobs that are kept", ("status",), registry=metrics.REGISTRY)
log = logging.getLogger(__name__)
_PROCESS, _numbers = os.urandom(6).hex(), itertools.count()
_series = cache(REQUESTS.labels)


def begin(given_id: str) -> tuple[str, float]:
    """Start a call. Returns its id, which is the given one if that is safe, and the time."""
    own = given_id if given_id and GIVEN_ID.fullmatch(given_id) else None
    logs.request_id.set(request_id := own or f"{_PROCESS}-{next(_numbers):x}")
    return request_id, time.monotonic()


def end(plane: DataPlane, route: str, model: str, status: int, began: float) -> None:
    """Record a call. Only our own names become labels, or callers could make endless series."""
    seconds, model = time.monotonic() - began, plane.known_name(model)
    _series(route, model, status).observe(seconds)
    # A flood of refusals must not become a flood of lines.
    if plane.config.access_log or (status >= 400 and status != 429):
        facts = {"route": route, "model": model, "status": status, "seconds": round(seconds, 4)}
        log.log(logging.ERROR if status >= 500 else logging.INFO, "call", extra={"facts": facts})


class _Gathered(prometheus.registry.Collector):
    def __init__(self, pages: Mapping[tuple[str, str], bytes]) -> None:
        self._pages = pages

    def collect(self) -> Iterable[prometheus.Metric]:
        families: dict[str, Any] = {}
        for (service, replica), page in self._pages.items():
            place = {"service": service, "replica": replica}
            for family in text_string_to_metric_families(page.decode()):
                samples = [x._replace(labels=x.labels | place) for x in family.samples]
                family.samples = []
                families.setdefault(family.name, family).samples += samples
        return families.values()


async def page(plane: DataPlane, jobs: Mapping[str, int]) -> bytes:
    """The metrics of the gateway and of every replica, given the count of jobs by status."""
    for status, count in jobs.items():
        JOBS.labels(status).set(count)
    for name, upstream in plane.upstreams.items():
        UP.labels(name).set(upstream.replicas.up)
    pages = {("gateway", ""): metrics.own()}
    for found in await asyncio.gather(*(x.metrics() for x in plane.upstreams.values())):
        pages |= found
    return await asyncio.to_thread(prometheus.generate_latest, _Gathered(pages))

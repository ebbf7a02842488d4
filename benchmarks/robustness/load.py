"""Too much traffic, and long traffic, on loopback.

python -m benchmarks.robustness.load overload [MODEL]   five times the capacity for a minute
python -m benchmarks.robustness.load soak [MINUTES]     every service, in every way, for 20 minutes
python -m benchmarks.robustness.load capacity [SERVICE] each model's requests a second, and memory
"""

import asyncio
import os
import random
import resource
import sys
import time
from collections import Counter
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import psutil
import tritonclient.grpc.aio as triton

from benchmarks.common import EXAMPLES, HEXAD, Server, timed
from hexad.models import registry

CLIENTS = 32


class Overload(NamedTuple):
    peak: float  # requests a second
    kept: float  # the share of it
    statuses: Counter[int]
    refusal_seconds: float  # the 99th percentile
    megabytes: tuple[float, float]  # a third of the way in, and at the end


def megabytes(server: Server, word: str = ".service:") -> float:
    with suppress(psutil.Error):
        return sum(part.memory_info().rss for part in server.parts(word)) / 1e6
    return megabytes(server, word)


def connect(server: Server) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(limit=0))


async def peak_rate(http: aiohttp.ClientSession, path: str, body: Any, seconds: float) -> float:
    """With clients that each wait for their answer."""
    began, answered = time.monotonic(), 0

    async def ask() -> None:
        nonlocal answered
        while time.monotonic() < began + seconds:
            async with http.post(path, json=body(), raise_for_status=True) as response:
                await response.read()
            answered += 1

    await asyncio.gather(*(ask() for _ in range(CLIENTS)))
    return answered / (time.monotonic() - began)


async def overload(server: Server, model: str, body: Any, seconds: float = 60) -> Overload:
    path, answers = f"/v1/models/{model}/predict", list[tuple[int, float, float]]()

    async def ask() -> None:
        sent = time.monotonic()
        async with http.post(path, json=body()) as response:
            await response.read()
        answers.append((response.status, time.monotonic() - sent, time.monotonic() - began))

    async with connect(server) as http:
        peak = await peak_rate(http, path, body, seconds / 4)
        began, count, early = time.monotonic(), 0, 0.0
        async with asyncio.TaskGroup() as group:  # sent by the clock, whatever comes back
            while (now := time.monotonic() - began) < seconds:
                for _ in range(due := int(5 * peak * now) - count):
                    group.create_task(ask())
                count += due
                early = early or (now > seconds / 3 and megabytes(server))
                await asyncio.sleep(0.01)
            late = megabytes(server)
    kept = sum(status == 200 and at <= seconds for status, _, at in answers) / seconds / peak
    refusals = np.percentile([took for status, took, _ in answers if status == 429], 99)
    return Overload(peak, kept, Counter(x[0] for x in answers), refusals, (early, late))


def varied(example: dict[str, Any]) -> Any:
    """A text with a word that no cache has met."""
    return lambda: {
        "inputs": [
            {k: f"{v} {random.random():.6f}" if k == "text" else v for k, v in example.items()}
        ]
    }


async def soak(server: Server, seconds: float) -> tuple[Counter[str], list[float]]:
    seen, memory, ends = Counter[str](), list[float](), time.monotonic() + seconds

    async def post(card: Any, action: str, **request: Any) -> Any:
        async with http.post(f"/v1/models/{card['model']}/{action}", **request) as response:
            seen[str(response.status)] += 1
            content = await response.read()
            if response.status >= 500 or b'"code":"internal"' in content:
                seen[f"{card['model']}: {content[:200]!r}"] += 1
            return response.status == 202 and await response.json()

    def form(card: Any, share: float = 1) -> aiohttp.FormData:
        fields = aiohttp.FormData(
            {"options": '{"reference": "fos"}'}
            if "reference" in card["options"].get("properties", {})
            else {}
        )
        for name in card["example_files"]:
            content = (EXAMPLES / name).read_bytes()
            fields.add_field("files", content[: int(share * len(content))], filename=name)
        return fields

    async def as_job(card: Any, **request: Any) -> None:
        job = await post(card, "jobs", **request)
        while not job["ended"]:
            await asyncio.sleep(0.5)
            job = await (await http.get(f"/v1/jobs/{job['id']}", raise_for_status=True)).json()
        seen[f"job {job['status']}"] += 1

    async def by_grpc(card: Any) -> None:
        tensors = [triton.InferInput(name, [1], "BYTES") for name in card["example"]]
        for tensor, value in zip(tensors, card["example"].values(), strict=True):
            tensor.set_data_from_numpy(np.array([value], object))
        await grpc.infer(card["model"], tensors)
        seen["gRPC"] += 1

    async def client(rng: random.Random, as_jobs: bool) -> None:
        while time.monotonic() < ends:
            card, way = rng.choice(cards), rng.random()
            by_file = card["example_files"] and (way < 0.4 or not card["example"])
            request = {"data": form(card)} if by_file else {"json": varied(card["example"])()}
            if as_jobs:
                await as_job(card, **request)
            elif by_file and way < 0.1:
                await post(card, "predict", data=form(card, rng.random()))  # cut off
            elif way > 0.8 and {*map(type, (card["example"] or {1: 1}).values())} == {str}:
                await by_grpc(card)
            elif card["streamed"] and way > 0.4:
                await post(card, "stream", **request)
            else:
                written = rng.choice(["json"] * 3 + ["csv", "view"])
                await post(card, "predict" + f"?format={written}" * (written != "json"), **request)

    async def watch() -> None:
        while time.monotonic() < ends:
            await asyncio.sleep(seconds / 40)
            (await http.get("/metrics", raise_for_status=True)).release()
            memory.append(megabytes(server))

    async with connect(server) as http, triton.InferenceServerClient(server.grpc) as grpc:
        cards = (await (await http.get("/v1/models")).json())["data"]
        cards = [card for card in cards if card["example"] or card["example_files"]]
        await asyncio.gather(watch(), *(client(random.Random(n), n == 0) for n in range(8)))
    return seen, memory


async def capacity(service: str) -> None:
    with Server(service) as server:
        async with connect(server) as http:
            for card in (await (await http.get("/v1/models")).json())["data"]:
                if card["example"] and card["model"] == card["task"]:
                    path = f"/v1/models/{card['model']}/predict"
                    rate = await peak_rate(http, path, varied(card["example"]), 4)
                    print(f"{card['model']:20}{rate:9,.1f} requests/s")
        parts = (f"{x} {megabytes(server, f'hexad_{x}.'):,.0f} MB" for x in (service, "gateway"))
        print(*parts, sep=", ", flush=True)


def main(what: str, given: str = "") -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if what == "overload":
        model = given or "text-classify"
        with Server(registry.service_of(model)) as server:
            print(asyncio.run(overload(server, model, varied(registry.load_task(model).example))))
    elif what == "capacity":
        for service in [given] if given else registry.names("services"):
            asyncio.run(capacity(service))
    else:
        timed(HEXAD, "references", "add", "fos", EXAMPLES / "fos.fa")
        with Server() as server:
            seen, memory = asyncio.run(soak(server, 60 * float(given or 20)))
        print(dict(seen), f"MB, at even steps: {[round(x) for x in memory]}", sep="\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["HEXAD_HOME"] = scratch
        main(*sys.argv[1:])

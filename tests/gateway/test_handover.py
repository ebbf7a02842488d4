import asyncio
import io
import os
from zipfile import ZipFile

import httpx
import pytest

from hexad.errors import TooLarge
from hexad.serving import handover, web
from hexad.settings import settings
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.jobs.store import Job
from hexad_gateway.jobs.transfer import result_path, transfer
from support import PLUGIN, add_toy, serving


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A service alone, which refuses a call's body of over 2 MB."""
    add_toy(home := tmp_path_factory.mktemp("alone"), "toy-join")
    variables = {"HEXAD_HOME": str(home), "HEXAD_SERVICE_KEY": "k" * 32, "HEXAD_MAX_BODY_MB": "1"}
    with serving("toy", "--no-gateway", **variables, **PLUGIN) as server:
        yield server


@pytest.fixture
def through(service, monkeypatch):
    """Runs `work(plane)` in a gateway's data plane, here."""
    monkeypatch.setenv("HEXAD_SERVICE_KEY", "k" * 32)
    monkeypatch.setenv("HEXAD_UPSTREAMS", f"toy={service.url}")

    async def run(work):
        (plane := DataPlane(settings())).open()
        try:
            return await work(plane)
        finally:
            await plane.close()

    return lambda work: asyncio.run(run(work))


@pytest.fixture
def other_disk(monkeypatch):
    """As when the service has another file at the same path."""
    monkeypatch.setattr(handover, "file_stamp", lambda _: [0, 0, 0, 0])


def saved(folder, size):
    parts = [os.urandom(size), b"second"]
    for number, part in enumerate(parts):
        (folder / str(number)).write_bytes(part)
    return b"".join(parts)


def joined(archive):
    return ZipFile(io.BytesIO(archive)).read("joined.bin")


def called(through, folder):
    async def call(plane):
        with (await plane.upload("toy-join", folder, ["a", "b"], {}, "zip")).body as body:
            return web.contents(body)

    return joined(through(call))


def as_job(through, folder):
    async def run(plane):
        facts = await plane.check("toy-join", {}, "zip")
        facts |= {"owner": "", "idempotency_key": None, "fingerprint": ""}
        job = Job(id="0", format="zip", created=0, labels=["a", "b"], options={}, **facts)
        await transfer(plane, job, folder, "zip", lambda _: asyncio.sleep(0))

    through(run)
    return joined(result_path(folder, "zip").read_bytes())


@pytest.mark.parametrize("way", [called, as_job])
def test_a_service_on_the_same_disk_reads_the_files_where_they_are(through, tmp_path, way):
    assert saved(tmp_path, 3 * 2**20) == way(through, tmp_path)


@pytest.mark.parametrize("way", [called, as_job])
def test_a_service_on_another_disk_is_sent_them(through, tmp_path, other_disk, way):
    assert saved(tmp_path, 2**19) == way(through, tmp_path)


def test_sent_files_are_held_to_the_service_s_limit(through, tmp_path, other_disk):
    saved(tmp_path, 3 * 2**20)
    with pytest.raises(TooLarge):
        called(through, tmp_path)


def test_a_client_cannot_offer_a_folder(server, tmp_path):
    saved(tmp_path, 2**19)
    offer, url = handover.offer([tmp_path / "0"]), f"{server.url}/v1/models/toy-join/predict"
    answer = httpx.post(f"{url}?format=zip", json={"labels": ["a"], "options": {}}, headers=offer)
    assert offer and answer.status_code == 400 and "inputs" in answer.text

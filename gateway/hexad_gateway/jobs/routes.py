"""The HTTP routes of jobs."""

import asyncio
import hashlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import orjson
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from hexad.errors import BadInput, Conflict, NotFound, unknown
from hexad.files import file_digest, staged
from hexad.io import media_types, views, wire
from hexad.serving import bodies, multipart, web
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.jobs.runner import Runner
from hexad_gateway.jobs.store import Job, JobStore

LONGEST_KEY = 255
PAGE, LONGEST_PAGE = 100, 1000  # jobs in a listing
PREVIEW = 80  # characters
BYTES = "application/octet-stream"
SINCE_0_1_0 = {"view": views.MEDIA_TYPE, "html": media_types.HTML}  # so its jobs do not list them


def _is_set(request: Request, name: str) -> bool:
    return request.query_params.get(name, "").lower() in ("true", "1")


def _preview(record: Any) -> str:
    values = record.values() if isinstance(record, dict) else ()
    return next((" ".join(x[:PREVIEW].split()) for x in values if isinstance(x, str)), "")


def _save_json(body: IO[bytes], folder: Path) -> dict[str, Any]:
    try:
        inputs, options = bodies.of_json(web.contents(body))
        with (folder / "0").open("wb") as out:
            for index, record in enumerate(inputs):
                out.writelines([b"," if index else b"[", orjson.dumps(record)])
            out.write(b"]")
    except orjson.JSONEncodeError:
        raise BadInput("the inputs are nested too deeply") from None
    return {"labels": [], "options": options, "preview": _preview(next(iter(inputs)))}


async def _receive(plane: DataPlane, request: Request, folder: Path) -> dict[str, Any]:
    """The job's fields that its body gives. Files may be larger than JSON, which is read whole."""
    if multipart.is_form(request):
        request = web.limited(request, int(plane.config.max_job_mb * 2**20), "HEXAD_MAX_JOB_MB")
        sources, options = await multipart.of_form(request, folder)
        return {"labels": [source.upload_name for source in sources], "options": options}
    body = await web.spooled_body(web.limited(request, plane.config.max_body))
    async with plane.turn("", body.tell()):
        return await plane.convert(body.tell(), _save_json, body, folder)


def _fingerprint(facts: object, folder: Path) -> str:
    contents = [file_digest(path) for path in sorted(folder.iterdir())]
    return hashlib.sha256(json.dumps([facts, contents], sort_keys=True).encode()).hexdigest()


def _unzip(archive: Path, wanted: str, out: IO[bytes]) -> str:
    """Copy out the file with this name, in which .* stands for any suffix. Returns its name."""
    with ZipFile(archive) as files:
        names = files.namelist()
        if not (fitting := [x for x in names if wanted in (x, f"{x.rpartition('.')[0]}.*")]):
            raise NotFound(unknown("file", wanted[:200], names[:30]))
        with files.open(fitting[0]) as file:
            shutil.copyfileobj(file, out)
        return fitting[0]


def routes(plane: DataPlane, store: JobStore, runner: Runner) -> list[BaseRoute]:
    """Submit, list, watch, cancel and fetch."""

    async def submit(request: Request) -> Response:
        model, key = request.path_params["model"], request.headers.get("idempotency-key") or None
        form = request.query_params.get("format", "jsonl").lower()
        if key and len(key) > LONGEST_KEY:
            raise BadInput(f"an Idempotency-Key has at most {LONGEST_KEY} characters")
        await plane.card(model)  # refuse an unknown model before the upload, not after
        folder = store.folder(os.urandom(16).hex())
        store.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The files are on disk before the row is, and the row before the answer.
        with plane.slots.take():
            async with web.in_thread(staged(folder)) as draft:
                draft.mkdir()
                given = await _receive(plane, request, draft)
                checked = await plane.check(model, given["options"], form)
                facts = [model, form, given["options"], given["labels"]]
                is_small = sum(x.stat().st_size for x in draft.iterdir()) <= wire.SMALL
                mark = await asyncio.to_thread(_fingerprint, facts, draft) if key else ""
        job = Job(
            id=folder.name,
            format=form,
            created=time.time(),
            owner=request.scope["owner"],
            idempotency_key=key,
            fingerprint=mark,
            quick=is_small and _is_set(request, "interactive"),
            **given,
            **checked,
        )
        kept = None
        try:
            kept = await asyncio.to_thread(store.add, job)
        finally:
            if kept is not job:
                await asyncio.to_thread(shutil.rmtree, folder)
        runner.wake.set()
        return web.json_response(kept.summary(), 202, {"location": f"/v1/jobs/{kept.id}"})

    async def found(request: Request) -> Job:
        return await asyncio.to_thread(store.get, request.path_params["id"], request.scope["owner"])

    async def one(request: Request) -> Response:
        job = await found(request)
        if request.method == "DELETE":
            await runner.cancel(job, keep=_is_set(request, "keep"))
            job = await found(request)
            if _is_set(request, "purge"):
                await asyncio.to_thread(store.remove, job.id)
        return web.json_response(job.summary())

    async def page(request: Request) -> Response:
        given, after = (
            request.query_params.get("limit", str(PAGE)),
            request.query_params.get("after"),
        )
        if not (given.isdecimal() and len(given) < 9 and 0 < (limit := int(given)) <= LONGEST_PAGE):
            raise BadInput(f"limit must be a whole number from 1 to {LONGEST_PAGE:,}")
        jobs = await asyncio.to_thread(store.page, request.scope["owner"], limit + 1, after)
        data = [job.summary() for job in jobs[:limit]]
        end = {"has_more": len(jobs) > limit, "last_id": data[-1]["id"] if data else None}
        return web.json_response({"object": "list", "data": data, **end})

    async def result(request: Request) -> Response:
        if (job := await found(request)).status != "done":
            cause = f" ({job.error['message']})" if job.error else ""
            raise Conflict(f"there is no result, since the job's status is {job.status}{cause}")
        name = request.query_params.get("file")
        form = "zip" if name else request.query_params.get("format", job.format).lower()
        if form not in (writes := SINCE_0_1_0 | job.writes):
            raise BadInput(unknown("format", form, writes))
        path = await web.while_connected(request, runner.result(job, form))
        headers = wire.failure_headers(job.failed, job.errors)
        if not name:
            return FileResponse(path, headers=headers, media_type=writes[form])
        name = await asyncio.to_thread(_unzip, path, name, out := web.hold(request, web.spool()))
        return web.Spooled(out, headers | wire.name_headers(name) | {"content-type": BYTES})

    async def given(request: Request) -> Response:
        job, number = await found(request), request.path_params["number"]
        path = store.folder(job.id) / number
        if number not in map(str, range(len(job.labels) or 1)) or not path.is_file():
            raise NotFound(
                "the job has no such input, or it was deleted when the job was cancelled"
            )
        return FileResponse(path, media_type=BYTES)

    return [
        Route("/v1/models/{model}/jobs", submit, methods=["POST"]),
        Route("/v1/jobs", page),
        Route("/v1/jobs/{id}", one, methods=["GET", "DELETE"]),
        Route("/v1/jobs/{id}/result", result),
        Route("/v1/jobs/{id}/inputs/{number}", given),
    ]

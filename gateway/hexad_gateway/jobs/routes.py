"""The HTTP routes of jobs."""

import asyncio
import hashlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import IO, Any

import orjson
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from hexad.errors import BadInput, Conflict, unknown
from hexad.files import file_digest, staged
from hexad.io import wire
from hexad.serving import bodies, multipart, web
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.jobs.runner import Runner
from hexad_gateway.jobs.store import Job, JobStore

LONGEST_KEY = 255
PAGE, LONGEST_PAGE = 100, 1000  # jobs in a listing


def _save_json(body: IO[bytes], folder: Path) -> dict[str, Any]:
    try:
        inputs, options = bodies.of_json(web.contents(body))
        with (folder / "0").open("wb") as out:
            for index, record in enumerate(inputs):
                out.writelines([b"," if index else b"[", orjson.dumps(record)])
            out.write(b"]")
    except orjson.JSONEncodeError:
        raise BadInput("the inputs are nested too deeply") from None
    return options


async def _receive(plane: DataPlane, request: Request, folder: Path) -> tuple[list[str], Any]:
    """The uploads' names and the options. Files may be larger than JSON, which is read whole."""
    if multipart.is_form(request):
        request = web.limited(request, int(plane.config.max_job_mb * 2**20), "HEXAD_MAX_JOB_MB")
        sources, options = await multipart.of_form(request, folder)
        return [source.upload_name for source in sources], options
    body = await web.spooled_body(web.limited(request, plane.config.max_body))
    async with plane.turn("", body.tell()):
        return [], await plane.convert(body.tell(), _save_json, body, folder)


def _fingerprint(facts: object, folder: Path) -> str:
    contents = [file_digest(path) for path in sorted(folder.iterdir())]
    return hashlib.sha256(json.dumps([facts, contents], sort_keys=True).encode()).hexdigest()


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
                labels, options = await _receive(plane, request, draft)
                checked = await plane.check(model, options, form)
                facts = [model, form, options, labels]
                mark = await asyncio.to_thread(_fingerprint, facts, draft) if key else ""
        job = Job(
            id=folder.name,
            format=form,
            created=time.time(),
            owner=request.scope["owner"],
            idempotency_key=key,
            fingerprint=mark,
            options=options,
            labels=labels,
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
            await runner.cancel(job)
            job = await found(request)
            if request.query_params.get("purge", "").lower() in ("true", "1"):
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
        form = request.query_params.get("format", job.format).lower()
        if form not in job.writes:
            raise BadInput(unknown("format", form, job.writes))
        path = await web.while_connected(request, runner.result(job, form))
        headers = wire.failure_headers(job.failed, job.errors)
        return FileResponse(path, headers=headers, media_type=job.writes[form])

    return [
        Route("/v1/models/{model}/jobs", submit, methods=["POST"]),
        Route("/v1/jobs", page),
        Route("/v1/jobs/{id}", one, methods=["GET", "DELETE"]),
        Route("/v1/jobs/{id}/result", result),
    ]

"""The conversation with a gateway, without its I/O, so that both clients share it.

Each function yields a call to make or seconds to sleep, and is sent the answer.
"""

import hashlib
import os
import random
import shutil
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx
import orjson

from hexad.client.inputs import Given, Inputs, as_json, prepared
from hexad.client.results import Fields, Results
from hexad.errors import HexadError, NotFound, Unavailable
from hexad.files import Source
from hexad.io import outputs
from hexad.io.inputs import in_folders
from hexad.io.wire import ERRORS_HEADER, FAILED_HEADER, name_headers
from hexad.io.writers import Failures
from hexad.models import registry
from hexad.progress import Meter, printable, say

T = TypeVar("T")
Output = str | os.PathLike[str]
LARGE = 2**20  # bytes of input, from which a request is a job
RETRY_SECONDS, JOB_RETRY_SECONDS = 4, 600  # before and after a job is accepted


class Request(NamedTuple):
    """What is to be scored: files to upload, or a JSON body."""

    model: str
    options: Mapping[str, Any]
    sources: Sequence[Source] = ()
    body: bytes = b""  # of a request that has records instead

    @property
    def size(self) -> int:
        """The bytes to send."""
        return len(self.body) + sum(source.path.stat().st_size for source in self.sources)


@dataclass
class Call:
    """One HTTP call, for a client to make."""

    method: str
    path: str
    params: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    request: Request | None = None
    sink: IO[bytes] | None = None  # takes a successful answer's body

    def arguments(self) -> dict[str, Any]:
        """For httpx, made anew for each try."""
        given: dict[str, Any] = {"method": self.method, "url": self.path, "params": self.params}
        given["headers"] = self.headers
        if self.sink:
            self.sink.seek(0)
            self.sink.truncate()
        if self.request and self.request.sources:
            files = [
                ("files", (printable(x.label), _Lazy(x), None, name_headers(x.upload_name)))
                for x in self.request.sources
            ]
            given |= {"files": files, "data": {"options": as_json(self.request.options).decode()}}
        elif self.request:
            given |= {"content": self.request.body}
            given["headers"] = self.headers | {"content-type": "application/json"}
        return given


class _Lazy:
    """A file that is open only while it is read, since a request may have thousands."""

    def __init__(self, source: Source) -> None:
        self._path, self._at = source.path, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (self._path.stat().st_size if whence == os.SEEK_END else 0)
        return self._at

    def tell(self) -> int:
        return self._at

    def read(self, _: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._at)
            self._at += len(piece := file.read(2**20))
        return piece


Steps = Generator[Call | float, Any, T]  # a call is answered with a response, or an Unavailable


def request_of(model: str, given: Given, options: Mapping[str, Any]) -> Steps[Request]:
    if given.sources:
        return Request(model, options, (yield from files_for(model, given.sources)))
    return Request(model, options, body=as_json({"inputs": given.records, "options": options}))


def model_path(model: str, action: str = "") -> str:
    return f"/v1/models/{quote(model, safe='@')}{action}"


def refusal(response: httpx.Response) -> HexadError:
    """The error in a response that is no success."""
    try:
        return HexadError.from_json(orjson.loads(response.content)["error"])
    except (ValueError, KeyError, TypeError):
        return _not_ours(response)


def _not_ours(response: httpx.Response) -> Unavailable:
    place = response.url.netloc.decode()
    return Unavailable(f"{place} answered {response.status_code}, but not as a Hexad gateway does")


def ask(call: Call, retry_seconds: float = RETRY_SECONDS) -> Steps[httpx.Response]:
    """It tries again while the server is busy or away. Every call is safe to repeat."""
    pause, last = 0.2, None
    while True:
        answer = yield call
        if isinstance(answer, httpx.Response) and answer.is_success:
            return answer
        error = refusal(answer) if isinstance(answer, httpx.Response) else answer
        last = last or time.monotonic() + retry_seconds
        if error.status not in (429, 503) or time.monotonic() + pause > last:
            raise error
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, 5)


def fields(call: Call, retry_seconds: float = RETRY_SECONDS) -> Steps[Fields]:
    """A call's JSON answer."""
    response = yield from ask(call, retry_seconds)
    try:
        return Fields(orjson.loads(response.content))
    except (ValueError, TypeError):
        raise _not_ours(response) from None


def card(model: str) -> Steps[Fields]:
    return fields(Call("GET", model_path(model)))


def models() -> Steps[list[Fields]]:
    return (yield from fields(Call("GET", "/v1/models"))).data


def files_for(model: str, sources: Sequence[Source]) -> Steps[Sequence[Source]]:
    """`sources`, with each folder replaced by the files in it that the model reads."""
    if not any(source.path.is_dir() for source in sources):
        return sources
    if (about := (yield from card(model))).reads_folders:
        return list(registry.load_task(about.task).uploads(sources))
    return in_folders(sources, about.reads)


def submit(request: Request, form: str = "jsonl", key: str = "") -> Steps[Fields]:
    headers = {"idempotency-key": key or os.urandom(16).hex()}
    return fields(
        Call("POST", model_path(request.model, "/jobs"), {"format": form}, headers, request)
    )


def job(
    job_id: str, method: str = "GET", retry_seconds: float = RETRY_SECONDS, **params: str
) -> Steps[Fields]:
    return fields(Call(method, f"/v1/jobs/{quote(job_id, safe='')}", params), retry_seconds)


def wait(job_id: str) -> Steps[Fields]:
    """Until it has ended, through restarts of the server."""
    began, found = time.monotonic(), (yield from job(job_id, retry_seconds=JOB_RETRY_SECONDS))
    told = set[str]()
    with Meter(found.model, "%", 100) as meter:
        while found.status in ("queued", "running"):
            if found.error and found.error.message not in told:
                told.add(found.error.message)
                meter.hide()
                say(f"hexad: the job waits, since {found.error.message}")
            meter(100 * found.progress - meter.done)
            yield min(2, 0.05 + (time.monotonic() - began) / 50)
            found = yield from job(job_id, retry_seconds=JOB_RETRY_SECONDS)
    return found


def _download(call: Call, out: IO[bytes], retry_seconds: float) -> Steps[Failures]:
    with TemporaryFile() as call.sink:  # a try that breaks off must leave nothing in `out`
        response = yield from ask(call, retry_seconds)
        if FAILED_HEADER not in response.headers:
            raise _not_ours(response)
        call.sink.seek(0)
        shutil.copyfileobj(call.sink, out)
    headers = response.headers
    return Failures(int(headers[FAILED_HEADER]), orjson.loads(headers[ERRORS_HEADER]))


def result(found: Fields, form: str, out: IO[bytes]) -> Steps[Failures]:
    """Write an ended job's result to `out` in the format `form`."""
    if found.status == "failed":
        raise HexadError.from_json(found.error)
    call = Call("GET", f"/v1/jobs/{found.id}/result", {"format": form})
    return _download(call, out, JOB_RETRY_SECONDS)


def write(request: Request, form: str, out: IO[bytes]) -> Steps[Failures]:
    """A large request is a job that is named after its content, so a second try finds it."""
    if request.size < LARGE:
        call = Call("POST", model_path(request.model, "/predict"), {"format": form}, {}, request)
        return (yield from _download(call, out, RETRY_SECONDS))
    about = yield from card(request.model)
    stamps = [(source.upload_name, source.stamp()) for source in request.sources]
    name = hashlib.sha256(as_json([request.model, about.version, request.options, form, stamps]))
    name.update(request.body)
    for reference in about.get("references", ()):  # NAME@VERSION, and a name can be given anew
        if reference.partition("@")[0] in map(str, request.options.values()):
            name.update(reference.encode())
    try:
        return (yield from _through_job(request, form, name.hexdigest(), out))
    except NotFound:  # another caller of the very same thing has fetched and deleted it
        return (yield from _through_job(request, form, "", out))


def _through_job(request: Request, form: str, key: str, out: IO[bytes]) -> Steps[Failures]:
    found = yield from submit(request, form, key)
    if found.status in ("failed", "cancelled"):  # an earlier try's
        yield from job(found.id, "DELETE", purge="true")
        found = yield from submit(request, form, key)
    try:
        found = yield from wait(found.id)
    except GeneratorExit:
        say(f"hexad: job {found.id} goes on; the same call again takes it up")
        raise
    failures = yield from result(found, form, out)
    with suppress(HexadError):  # else it goes when its time is up
        yield from job(found.id, "DELETE", purge="true")
    return failures


def _predict(request: Request, cards: dict[str, Fields]) -> Steps[Results]:
    if request.model not in cards:
        cards[request.model] = yield from card(request.model)
    if request.body and request.size < LARGE:
        answer = yield from fields(
            Call("POST", model_path(request.model, "/predict"), {}, {}, request)
        )
    else:
        yield from write(request, "json", out := BytesIO())
        answer = orjson.loads(out.getbuffer())
    return Results(answer["results"], cards[request.model] | {"version": answer["version"]})


def predict(
    model: str, inputs: Inputs, options: Mapping[str, Any], cards: dict[str, Fields]
) -> Steps[Results]:
    with prepared(inputs) as given:
        return (yield from _predict((yield from request_of(model, given, options)), cards))


def score(model: str, inputs: Inputs, output: str, options: Mapping[str, Any]) -> Steps[Failures]:
    with prepared(inputs) as given:
        request = yield from request_of(model, given, options)
        with outputs.opened(output, None, request.sources) as (form, out):
            return (yield from write(request, form, out))


def start(model: str, inputs: Inputs, options: Mapping[str, Any]) -> Steps[Fields]:
    """Submit a job on a caller's inputs."""
    with prepared(inputs) as given:
        return (yield from submit((yield from request_of(model, given, options))))


def save(job_id: str, output: str) -> Steps[Failures]:
    found = yield from wait(job_id)
    with outputs.opened(output, None, ()) as (form, out):
        return (yield from result(found, form, out))


def stream_call(model: str, record: Mapping[str, Any], options: Mapping[str, Any]) -> Call:
    body = as_json({"inputs": [record], "options": options})
    return Call("POST", model_path(model, "/stream"), request=Request(model, options, body=body))


def job_results(job_id: str) -> Steps[Results]:
    found = yield from wait(job_id)
    yield from result(found, "jsonl", out := BytesIO())
    about = found if found.get("rows_alone") is not None else (yield from card(found.model))
    lines = out.getvalue().splitlines()
    return Results(map(orjson.loads, lines), about | {"version": found.version})


class Lines:
    """A stream's lines. httpx's own would also break at a line separator inside the text."""

    def __init__(self) -> None:
        self._rest, self.ended = b"", False

    def pieces(self, chunk: bytes) -> Iterator[str]:
        """The pieces of text that `chunk` completes. Raises the error that a line reports."""
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for event in map(orjson.loads, lines):
            for part in (event, *event.get("results", ())):
                if "error" in part:
                    raise HexadError.from_json(part["error"])
            self.ended = "results" in event
            if not self.ended:
                yield event["text"]

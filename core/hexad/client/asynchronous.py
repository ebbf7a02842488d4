"""`hexad.AsyncClient`, which has the calls of `blocking.Client`."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import closing
from typing import Any, Self

import httpx

from hexad.client import requests
from hexad.client.connection import connection_error, http_settings
from hexad.client.inputs import Inputs
from hexad.client.requests import Output, T
from hexad.client.results import Fields, Results
from hexad.errors import Unavailable
from hexad.io.writers import Failures


class AsyncClient:
    """`Client` for asyncio. Use it in `async with`, or await `close`.

    Args:
        url: The gateway's address. The default is HEXAD_URL, or else http://127.0.0.1:8000.
        api_key: The default is HEXAD_API_KEY.
        tls_ca: A PEM file of the authority to trust for https. The default is HEXAD_TLS_CA, or
            else the usual public ones.

    A call is tried again for some seconds while the server is busy or away, and then raises
    `HexadError`.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, tls_ca: Output | None = None
    ) -> None:
        self._http = httpx.AsyncClient(**http_settings(url, api_key, tls_ca))
        self._cards: dict[str, Fields] = {}

    async def models(self) -> list[Fields]:
        """The served models, each with its `id`, version, task and scores."""
        return await self.run(requests.models())

    async def predict(self, model: str, inputs: Inputs, /, **options: Any) -> Results:
        """Score `inputs` and return a result for each record. See `Client.predict`."""
        return await self.run(requests.predict(model, inputs, options, self._cards))

    async def score(
        self, model: str, inputs: Inputs, output: Output, /, **options: Any
    ) -> Failures:
        """Score `inputs` into `output`, and return the failures. See `Client.score`."""
        return await self.run(requests.score(model, inputs, os.fspath(output), options))

    async def stream(
        self, model: str, record: Mapping[str, Any], /, **options: Any
    ) -> AsyncIterator[str]:
        """Yield the pieces of one record's text as they are written. See `Client.stream`."""
        call = requests.stream_call(model, record, options)
        try:
            async with self._http.stream(**call.arguments()) as response:
                if not response.is_success:
                    await response.aread()
                    raise requests.refusal(response)
                lines = requests.Lines()
                async for chunk in response.aiter_bytes():
                    for piece in lines.pieces(chunk):
                        yield piece
        except httpx.HTTPError as error:
            raise connection_error(self._http.base_url, error) from None
        if not lines.ended:
            raise connection_error(self._http.base_url)

    async def submit(self, model: str, inputs: Inputs, /, **options: Any) -> Fields:
        """Start a job on what `predict` takes, and return it with its `id`."""
        return await self.run(requests.start(model, inputs, options))

    async def job(self, job_id: str) -> Fields:
        """A job's `status`, `progress`, counts and any `error`. See `Client.job`."""
        return await self.run(requests.job(job_id))

    async def cancel(self, job_id: str) -> Fields:
        """Stop a job, and return it as `job` does."""
        return await self.run(requests.job(job_id, "DELETE"))

    async def results(self, job_id: str) -> Results:
        """Wait for a job, and return what `predict` would have."""
        return await self.run(requests.job_results(job_id))

    async def save(self, job_id: str, output: Output) -> Failures:
        """Wait for a job, and write `output` and return the failures as `score` does."""
        return await self.run(requests.save(job_id, os.fspath(output)))

    async def run(self, work: requests.Steps[T]) -> T:
        """Make the calls that a function of `requests` asks for, and return its result."""
        answer: Any = None
        with closing(work):
            while True:
                try:
                    step = work.send(answer)
                except StopIteration as finished:
                    return finished.value
                if isinstance(step, requests.Call):
                    answer = await self._send(step)
                else:
                    await asyncio.sleep(step)

    async def _send(self, call: requests.Call) -> httpx.Response | Unavailable:
        try:
            async with self._http.stream(**call.arguments()) as response:
                if call.sink and response.is_success:
                    async for chunk in response.aiter_bytes():
                        call.sink.write(chunk)
                else:
                    await response.aread()
            return response
        except httpx.HTTPError as error:
            return connection_error(self._http.base_url, error)

    async def close(self) -> None:
        """Close the connections. Jobs go on."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

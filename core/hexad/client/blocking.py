"""`hexad.Client`. `asynchronous.py` is the same for asyncio; their logic is in `steps.py`."""

import os
import time
from collections.abc import Iterator, Mapping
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


class Client:
    """A gateway. The address and the key default to HEXAD_URL and HEXAD_API_KEY."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        self._http = httpx.Client(**http_settings(url, api_key))
        self._cards: dict[str, Fields] = {}

    def models(self) -> list[Fields]:
        return self.run(requests.models())

    def predict(self, model: str, inputs: Inputs, /, **options: Any) -> Results:
        return self.run(requests.predict(model, inputs, options, self._cards))

    def score(self, model: str, inputs: Inputs, output: Output, /, **options: Any) -> Failures:
        """Write a file whose suffix picks the format, or FOLDER/, as `hexad score -o` does."""
        return self.run(requests.score(model, inputs, os.fspath(output), options))

    def stream(self, model: str, record: Mapping[str, Any], /, **options: Any) -> Iterator[str]:
        """The pieces of one record's text, as they are written."""
        call = requests.stream_call(model, record, options)
        try:
            with self._http.stream(**call.arguments()) as response:
                if not response.is_success:
                    response.read()
                    raise requests.refusal(response)
                lines = requests.Lines()
                for chunk in response.iter_bytes():
                    yield from lines.pieces(chunk)
        except httpx.HTTPError as error:
            raise connection_error(self._http.base_url, error) from None
        if not lines.ended:
            raise connection_error(self._http.base_url)

    def submit(self, model: str, inputs: Inputs, /, **options: Any) -> Fields:
        """Start a job. Its `id` is all that the calls below need, in any process."""
        return self.run(requests.start(model, inputs, options))

    def job(self, job_id: str) -> Fields:
        return self.run(requests.job(job_id))

    def cancel(self, job_id: str) -> Fields:
        return self.run(requests.job(job_id, "DELETE"))

    def results(self, job_id: str) -> Results:
        """It waits for the job."""
        return self.run(requests.job_results(job_id))

    def save(self, job_id: str, output: Output) -> Failures:
        """It waits for the job, and writes its results as `score` does."""
        return self.run(requests.save(job_id, os.fspath(output)))

    def run(self, work: requests.Steps[T]) -> T:
        answer: Any = None
        with closing(work):
            while True:
                try:
                    step = work.send(answer)
                except StopIteration as finished:
                    return finished.value
                if isinstance(step, requests.Call):
                    answer = self._send(step)
                else:
                    time.sleep(step)

    def _send(self, call: requests.Call) -> httpx.Response | Unavailable:
        try:
            with self._http.stream(**call.arguments()) as response:
                if call.sink and response.is_success:
                    for chunk in response.iter_bytes():
                        call.sink.write(chunk)
                else:
                    response.read()
            return response
        except httpx.HTTPError as error:
            return connection_error(self._http.base_url, error)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

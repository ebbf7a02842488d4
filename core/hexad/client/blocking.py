"""`hexad.Client`. `asynchronous.py` is the same for asyncio; their logic is in `requests.py`."""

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
    """A client of a gateway. Use it in `with`, or `close` it.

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
        self._http = httpx.Client(**http_settings(url, api_key, tls_ca))
        self._cards: dict[str, Fields] = {}

    def models(self) -> list[Fields]:
        """The served models, each with its `id`, version, task and scores."""
        return self.run(requests.models())

    def predict(self, model: str, inputs: Inputs, /, **options: Any) -> Results:
        """Score files or records on the gateway. From 1 MB they go as a job, which this waits for.

        Args:
            model: A name in `models()`, or NAME@VERSION.
            inputs: A path (a file, folder, glob or URL), a record as a dict, a pandas data frame,
                MNE's `Raw` or `Epochs`, or a `Cooler`; or a list of one sort. A string is always a
                path.
            options: The task's options, which `hexad models show MODEL` lists.

        Returns:
            A result for each record, in order. A bad record has `error` in place of the task's
                fields.

        Raises:
            HexadError: The call failed as a whole, as for an unknown option or an unreadable file.
        """
        return self.run(requests.predict(model, inputs, options, self._cards))

    def score(self, model: str, inputs: Inputs, output: Output, /, **options: Any) -> Failures:
        """Score as `predict` does, and write what `hexad score -o` would.

        `output` is a file whose suffix picks the format, or FOLDER/. It appears whole or not at
        all. Returns the `count` of failed records, and the `messages` of the first ten.
        """
        return self.run(requests.score(model, inputs, os.fspath(output), options))

    def stream(self, model: str, record: Mapping[str, Any], /, **options: Any) -> Iterator[str]:
        """Yield the pieces of one record's text as they are written, for a model that streams.

        `record` is a dict such as `{"prompt": ...}`. Leaving the loop stops the work. Raises
        `HexadError` if the record fails.
        """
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
        """Start a job on what `predict` takes, and return it as `job` does.

        Its `id` is all that the calls below need, in any process.
        """
        return self.run(requests.start(model, inputs, options))

    def job(self, job_id: str) -> Fields:
        """A job's `status`, its `progress` from 0 to 1, its counts of `records` and `failed`, and
        any `error`.
        """
        return self.run(requests.job(job_id))

    def cancel(self, job_id: str) -> Fields:
        """Stop a job, and return it as `job` does. One that has ended stays as it is."""
        return self.run(requests.job(job_id, "DELETE"))

    def results(self, job_id: str) -> Results:
        """Wait for a job, and return what `predict` would have."""
        return self.run(requests.job_results(job_id))

    def save(self, job_id: str, output: Output) -> Failures:
        """Wait for a job, and write `output` and return the failures as `score` does."""
        return self.run(requests.save(job_id, os.fspath(output)))

    def run(self, work: requests.Steps[T]) -> T:
        """Make the calls that a function of `requests` asks for, and return its result."""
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
        """Close the connections. Jobs go on."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

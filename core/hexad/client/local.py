"""`hexad.load`: a model in this process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import orjson

from hexad.client.inputs import Given, Inputs, as_json, prepared
from hexad.client.results import Fields, Results
from hexad.errors import BadInput
from hexad.io import outputs
from hexad.io.writers import Failures, or_none
from hexad.models.cards import card
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.records import listed_records
from hexad.scoring import local
from hexad.task import Result, Stream, StreamTask


class LocalModel:
    """A model that is loaded in this process; `hexad.load` makes one.

    `card` has its name, version, scores, formats, and the JSON Schemas of its input, options and
    output.
    """

    def __init__(self, name: str) -> None:
        self._model = Model(Store().open(name))
        self.card = Fields(card(self._model.bundle))

    def __repr__(self) -> str:
        return f"<{self._model.name}@{self._model.version}: {self.card.description}>"

    @contextmanager
    def _scored(self, given: Given, options: Any) -> Iterator[Iterator[Result[Any, Any]]]:
        model, options = self._model, orjson.loads(as_json(options))
        if given.sources:
            with local.scored(model, local.files_for(model, given.sources), options) as results:
                yield results
            return
        parsed = model.task.options.parse(options, local=True)

        def each() -> Iterator[Result[Any, Any]]:
            for batch, _ in model.batches(listed_records(orjson.loads(as_json(given.records)))):
                model.predict(batch, parsed)
                yield from batch

        yield each()

    def predict(self, inputs: Inputs, /, **options: Any) -> Results:
        """Score files or records.

        Args:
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
        with prepared(inputs) as given, self._scored(given, options) as results:
            return Results((result.to_json() for result in or_none(results)), self.card)

    def score(self, inputs: Inputs, output: str | os.PathLike[str], /, **options: Any) -> Failures:
        """Score as `predict` does, and write what `hexad score -o` would.

        `output` is a file whose suffix picks the format, or FOLDER/. It appears whole or not at
        all. Returns the `count` of failed records, and the `messages` of the first ten.
        """
        with (
            prepared(inputs) as given,
            self._scored(given, options) as results,
            outputs.opened(os.fspath(output), None, given.sources) as (form, out),
        ):
            return local.write(self._model, results, form, out)

    def stream(self, record: dict[str, Any], /, **options: Any) -> Iterator[str]:
        """Yield the pieces of one record's text as they are written, for a model that streams.

        `record` is a dict such as `{"prompt": ...}`. Leaving the loop stops the work. Raises
        `HexadError` if the record fails.
        """
        if not isinstance(task := self._model.task, StreamTask):
            raise BadInput(f"{self._model.name} does not stream")
        (((result,), _),) = self._model.batches(listed_records([record]))
        if result.error:
            raise result.error
        pieces = SimpleQueue[str | None]()
        stream = Stream[Any](pieces.put)
        stream.add_done_callback(lambda _: pieces.put(None))
        try:
            task.start(result.input, task.options.parse(options, local=True), stream)
            yield from iter(pieces.get, None)
            stream.result()
        finally:
            stream.cancel()


def load(model: str) -> LocalModel:
    """Load a model in this process, on the device that HEXAD_DEVICE names.

    Args:
        model: A name that `hexad models` lists, or NAME@VERSION. A large one is downloaded and
            converted at its first use.

    Returns:
        An object with `predict`, `score` and `stream`.

    Raises:
        HexadError: There is no such model, or its service's extra is not installed.
    """
    return LocalModel(model)

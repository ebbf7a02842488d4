"""A run over whole files, which takes from its journal what an earlier try has scored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from hexad import references
from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import Batch, Model
from hexad.schema import Options
from hexad.scoring.journal import Journal, entry_of, key_of, restore
from hexad.task import Record, Result


class Run:
    """One pass of a model over records.

    `moved` is called whenever `done`, `total` or `records` may have changed.
    """

    def __init__(
        self, model: Model, options: Options, journal: Journal, moved: Callable[["Run"], None]
    ) -> None:
        self._model, self._options, self._journal, self._moved = model, options, journal, moved
        self.done = self.total = 0.0  # in the task's cost; the total is an estimate until the end
        self.records = 0

    def results(
        self, records: Iterable[Record], share_read: Callable[[Batch], float]
    ) -> Iterator[Result[Any, Any]]:
        """Each record's result, in order. `share_read` estimates the progress at a batch."""
        read, in_use = 0.0, references.InUse(self._options)
        for batch, cost in self._model.batches(records):
            read += cost
            self.total = read / (share_read(batch) or 1)
            if entry := self._journal.get(key := key_of(batch)):
                restore(batch, entry, self._model.task.output, retry=self._model.loaded)
            unscored = not all(result.output or result.error for result in batch)
            if unscored and not self._model.loaded:
                raise BadInput(f"{batch[0].place}: the input changed during the run; run it again")
            self._model.predict(batch, self._options, self._advance)
            in_use.check()
            if unscored or not entry:  # so that the journal has every record, in order
                self._journal.put(key, entry_of(batch))
            self.records += len(batch)
            self._advance(read - self.done)
            yield from batch

    def _advance(self, cost: float) -> None:
        self.done += cost
        self._moved(self)


def share_of_files(sources: Sequence[Source]) -> Callable[[Batch], float]:
    """How much of the files lies behind a batch, by bytes. Its last record names its file."""
    sizes = [source.path.stat().st_size or 1 for source in sources]
    whole, at, behind = sum(sizes), 0, 0

    def share(batch: Batch) -> float:
        nonlocal at, behind
        while at < len(sources) and not batch[-1].place.startswith(sources[at].name):
            at, behind = at + 1, behind + sizes[at]
        return 1 if at == len(sources) else (behind + (sources[at].position() or sizes[at])) / whole

    return share

"""A finished run's results again, from its journal and its inputs, with no model."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from hexad.errors import Conflict
from hexad.io.writers import AnyTask
from hexad.models.loaded import check_record
from hexad.schema import Options
from hexad.scoring.journal import Journal, record_count, restore
from hexad.task import Record, Result

DIFFERENT = "the inputs no longer give the records that were scored; fetch the job's own format"


def can_replay(journal: Journal, count: int) -> bool:
    """Whether the journal holds just the `count` records of its run, in their order.

    It may not, if the run was resumed by a model that cuts its batches elsewhere.
    """
    return journal.is_in_order() and sum(map(record_count, journal.entries())) == count


def replayed(
    task: AnyTask, options: Options, records: Iterable[Record], journal: Journal
) -> Iterator[Result[Any, Any]]:
    """Each record with its stored output or error.

    They are paired by position, so it does not matter if the task's input has gained a field since.
    """
    results = (check_record(task, record, number) for number, record in enumerate(records, 1))
    for entry in journal.entries():
        if len(batch := list(islice(results, count := record_count(entry)))) < count:
            raise Conflict(DIFFERENT)
        for result in batch:
            result.error, result.options = None, options
        restore(batch, entry, task.output, retry=False)
        yield from batch
    if next(results, None):
        raise Conflict(DIFFERENT)

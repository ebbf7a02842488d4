"""A loaded model: records in, results out. Every interface goes through it."""

import errno
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hexad.cancellation import ThreadPool
from hexad.errors import BadInput, HexadError, Unavailable, needs
from hexad.models import registry
from hexad.models.store import Bundle
from hexad.runtime.cuda import choose_device
from hexad.runtime.device import DeviceFailed, accelerated, is_device_failure
from hexad.schema import Options, explain
from hexad.settings import settings
from hexad.task import Kind, Progress, Record, Result, Task

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # a server's log gets tracebacks; a command's user does not

Batch = list[Result[Any, Any]]
MOST_RECORDS = 8192  # in one batch, however little they cost


def no_progress(_: float) -> None:
    pass


def check_record(task: type[Task[Any, Any, Any]], record: Record, number: int) -> Result[Any, Any]:
    """The `number`th record of a call, with its validated `input` or else an `error`."""
    name = f"record-{number}" if record.id in (None, "") else record.id
    result: Result[Any, Any] = Result(name, record.place, saved=record.saved)
    if record.error:
        result.fail(record.error)
        return result
    try:
        result.input = task.input.model_validate(record.fields)
    except ValidationError as error:
        result.fail(BadInput(explain(error)))
    return result


class Model:
    """A bundle with its task, ready to check, batch and score records."""

    def __init__(self, bundle: Bundle, *, loaded: bool = True) -> None:
        """One that is not `loaded` can only check and batch records."""
        self.bundle, self.loaded = bundle, loaded
        self.name, self.version = bundle.manifest.name, bundle.manifest.version
        self.task: Task[Any, Any, Any] = registry.load_task(bundle.manifest.task)()
        self._has_threads = False
        if loaded:
            with needs(registry.service_of(bundle.manifest.task)):
                self.task.load(bundle, device := choose_device(settings().device))
            if self.task.threaded_cost and accelerated(device):
                self._has_threads, self.task.batch_cost = True, self.task.threaded_cost

    def batches(self, records: Iterable[Record]) -> Iterator[tuple[Batch, float]]:
        """Checked records in order, in the batches that the task takes at once, with their cost."""
        task = self.task
        batch: Batch = []
        cost = 0.0
        for number, record in enumerate(records, 1):
            batch.append(result := check_record(type(task), record, number))
            cost += 0 if result.error else task.cost(result.input)
            room = (
                task.kind in (Kind.PER_RECORD, Kind.STREAM)
                and cost < task.batch_cost
                and len(batch) < MOST_RECORDS
            )
            if not room and task.kind is not Kind.WHOLE_SET:
                yield batch, cost
                batch, cost = [], 0
        if batch:
            yield batch, cost

    def predict(
        self, batch: Sequence[Result[Any, Any]], options: Options, progress: Progress = no_progress
    ) -> None:
        """Fill in each output. A batch that fails is halved until the record at fault is alone."""
        for result in batch:
            result.options = options
        if not (batch := [result for result in batch if not (result.error or result.output)]):
            return
        if self._has_threads and len(batch) > 1:
            with ThreadPool(len(batch)) as threads:
                list(threads.map(lambda one: self.predict([one], options, progress), batch))
            return
        try:
            outputs = self.task.predict([result.input for result in batch], options, progress)
            for result, output in zip(batch, outputs, strict=True):
                if isinstance(output, HexadError):
                    result.fail(output)
                else:
                    result.output = output
        except Exception as error:
            if is_device_failure(error):
                raise as_hexad_error(error) from None
            if self.task.kind is Kind.WHOLE_SET or _is_full_disk(error):
                raise
            if len(batch) > 1:
                self.predict(batch[: len(batch) // 2], options, progress)
                self.predict(batch[len(batch) // 2 :], options, progress)
            else:
                batch[0].fail(as_hexad_error(error))


def _is_full_disk(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _is_read_only_home(error: Exception) -> bool:
    if not isinstance(error, OSError) or error.errno not in (
        errno.EROFS,
        errno.EACCES,
        errno.EPERM,
    ):
        return False
    home, path = settings().home, Path(str(error.filename)).resolve()
    return path.is_relative_to(home.resolve()) or path in home.resolve().parents


def as_hexad_error(error: Exception) -> HexadError:
    """Any exception as one that is safe to show. An unexpected one is logged."""
    if isinstance(error, HexadError):
        return error
    if _is_full_disk(error):
        return Unavailable("the disk is full; make room in HEXAD_HOME and TMPDIR, and try again")
    if _is_read_only_home(error):
        return Unavailable("HEXAD_HOME is read-only or not this user's; make it writable")
    log.error("unexpected error", exc_info=error)
    if is_device_failure(error):
        return DeviceFailed("the GPU has failed, and needs a new process; try again shortly")
    return HexadError(
        f"unexpected {type(error).__name__}; HEXAD_DEBUG=1 or the server's log shows where"
    )

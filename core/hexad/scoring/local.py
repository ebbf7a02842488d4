"""Score files in this process, or on a Ray cluster, with a journal to resume from."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import IO, Any

from hexad import records
from hexad.files import Source
from hexad.io import inputs
from hexad.io.writers import Failures, find_writer
from hexad.models.loaded import Model
from hexad.progress import Meter
from hexad.scoring.resume import journal_of
from hexad.scoring.run import Run, share_of_files
from hexad.task import Result


def files_for(model: Model, sources: Sequence[Source]) -> Sequence[Source]:
    """`sources`, with each folder replaced by its files unless the task reads folders itself."""
    task = type(model.task)
    return sources if task.reads_folders else inputs.in_folders(sources, records.suffixes(task))


@contextmanager
def scored(
    model: Model,
    sources: Sequence[Source],
    given: Mapping[str, Any],
    ray: str | None = None,
    on_terminal: bool = False,
) -> Iterator[Iterator[Result[Any, Any]]]:
    """The journal goes when the block succeeds. Results `on_terminal` take the bar's place."""
    options = model.task.options.parse(given, local=True)

    def results() -> Generator[Result[Any, Any]]:
        if ray:  # only now, when the output and its format are known to be good
            from hexad.scoring.ray import fill

            fill(journal, ray, model, sources, options)

        def moved(run: Run) -> None:
            meter.total = run.total
            meter(run.done - meter.done)

        run = Run(model, options, journal, moved)
        with Meter(model.name, model.task.unit) as meter:
            for result in run.results(model.task.read(sources, options), share_of_files(sources)):
                if on_terminal:
                    meter.hide()
                yield result

    with (
        journal_of(model.bundle, sources, options, needed=bool(ray)) as journal,
        closing(results()) as each,
    ):
        yield each


def write(model: Model, results: Iterator[Result[Any, Any]], form: str, out: IO[bytes]) -> Failures:
    """Write results in the format `form`, and return the failures among them."""
    failures = Failures()
    find_writer(type(model.task), model.name, model.version, form).write(
        failures.watch(results), out
    )
    return failures

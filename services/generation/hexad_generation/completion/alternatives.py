"""Gather several completions of one prompt into one result."""

from concurrent.futures import Future

from hexad.task import Stream
from hexad_generation.completion.schemas import Alternative, CompletionResult


def branch(stream: Stream[CompletionResult], count: int) -> list[Stream[CompletionResult]]:
    """Return a stream for each alternative. `stream` has the first one's text, and ends last."""
    if count == 1:
        return [stream]
    branches = [Stream[CompletionResult](stream.emit), *(Stream() for _ in range(count - 1))]

    def ended(own: Future[CompletionResult]) -> None:
        if stream.done():
            return
        if isinstance(error := own.exception(), Exception):
            stream.end(error)
        elif all(x.done() and not x.cancelled() and not x.exception() for x in branches):
            stream.end(_gathered([x.result() for x in branches]))

    for own in branches:
        own.add_done_callback(ended)
    stream.add_done_callback(lambda _: [own.cancel() for own in branches])
    return branches


def _gathered(results: list[CompletionResult]) -> CompletionResult:
    return results[0].model_copy(
        update={
            "alternatives": [Alternative.model_validate(x.model_dump()) for x in results],
            "completion_tokens": sum(x.completion_tokens for x in results),
        }
    )

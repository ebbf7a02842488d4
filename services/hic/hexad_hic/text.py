"""The terminal's view of a result, which starts with its notes."""

from collections.abc import Callable, Iterable
from typing import IO, Any

from hexad.io import media_types
from hexad.progress import printable
from hexad.task import Result, Writer


def writer(describe: Callable[[Any], tuple[str, list[str]]]) -> Writer:
    """Return the format txt. `describe` gives an output's summary, and the lines that follow."""

    def write(results: Iterable[Result[Any, Any]], out: IO[bytes]) -> None:
        for result in results:
            summary, lines = describe(result.output) if result.output else ("failed", [])
            notes = [f"  Note: {note}" for note in result.output.notes] if result.output else []
            lines = [f"{result.id}: {summary}", *notes, *lines]
            out.write("".join(f"{printable(line)}\n" for line in lines).encode())

    return Writer(media_types.TEXT, write)

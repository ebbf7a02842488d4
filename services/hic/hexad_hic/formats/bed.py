"""Write BED and bedGraph files, which say in comments what they lack."""

from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from typing import IO, Any

from hexad.io import media_types
from hexad.progress import printable
from hexad.task import Result, Writer

Results = Iterable[Result[Any, Any]]


def word(text: object) -> str:
    """Return users' text as one field, with no space or quotation mark."""
    return "_".join(printable(str(text)).replace('"', "'").split())


def line(*cells: object) -> str:
    """Return a row of fields."""
    return "\t".join(map(word, cells)) + "\n"


def around(position: int, resolution: int) -> tuple[int, int]:
    """Return the interval that stands for a boundary: one bin, centred on it."""
    return max(position - resolution // 2, 0), position + max(resolution // 2, 1)


def writer(lines: Callable[[Result[Any, Any]], Iterable[str]]) -> Writer:
    """Return a format of each result's `lines`, after its notes. A failed one is a comment."""

    def write(results: Results, out: IO[bytes]) -> None:
        for result in results:
            notes = (
                result.output.notes if result.output else [f"{result.id} failed: {result.error}"]
            )
            out.write("".join(f"# {printable(note)}\n" for note in notes).encode())
            out.writelines(text.encode() for text in (lines(result) if result.output else ()))

    return Writer(media_types.TEXT, write)


def folder_writer(files: Mapping[str, Writer]) -> Writer:
    """Return the zip format, with these files for each result."""

    def with_files(result: Result[Any, Any]) -> Result[Any, Any]:
        for name, each in files.items():
            if result.output:
                each.write([result], buffer := BytesIO())
                result.output.files[name] = buffer.getvalue()
        return result

    def write(results: Results, out: IO[bytes]) -> None:
        from hexad.io.writers import write_zip

        write_zip(map(with_files, results), out)

    return Writer(media_types.ZIP, write)

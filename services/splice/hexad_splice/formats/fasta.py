"""Read FASTA, FASTQ and bare sequences, one record at a time."""

import re
from collections.abc import Iterator, Sequence
from typing import IO

from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad.task import Record
from hexad_splice import dna

SUFFIXES = ("fa", "fasta", "fna", "fas", "fsa", "ffn", "fq", "fastq", "seq", "txt")
MAX_BASES = 1_000_000_000
BLOCK = LINE = 1 << 20  # a block ends with its line, or a megabyte into a longer one
_UNEVEN = "it needs a + line and one quality for each base; is the file cut off?"
_MARKED_LINE = re.compile(r"\n[ \t\ufeff]*([>;#][^\n]*)")  # joined files keep their BOMs


def read_sequences(source: Source) -> Iterator[Record]:
    with source.text() as stream:
        number, first = 1, stream.readline(LINE)
        while first.isspace():
            number, first = number + 1, stream.readline(LINE)
        fastq = first.lstrip().startswith("@")
        for name, parts in _fastq(stream, first, number) if fastq else _fasta(stream, first):
            place = f"{source.name}, record {name!r}" if name else source.name
            if isinstance(parts, BadInput):
                yield Record(name, place, error=parts)
                continue
            sequence = "".join(parts)
            parts.clear()  # a chromosome should be in memory once while it is scanned
            yield Record(source.stem if name is None else name, place, {"sequence": sequence})
            del sequence


def checked_sequences(genomes: Sequence[Source]) -> Iterator[tuple[str, str, str]]:
    """Names, places and bases, where one bad record should stop the work."""
    for source in genomes:
        for record in read_sequences(source):
            try:
                if record.error:
                    raise record.error
                yield str(record.id), record.place, dna.checked(record.fields["sequence"])
            except (ValueError, BadInput) as error:
                raise BadInput(f"{record.place}: {error}") from None


def _name(header: str) -> str:
    return next(iter(header.strip()[1:].split()), "")


def _fasta(stream: IO[str], first: str) -> Iterator[tuple[str | None, list[str]]]:
    """Names and pieces of sequence; the name is None for bases that come before any header."""
    name: str | None = None
    parts: list[str] = []
    size = 0
    text = "\n" + first
    while text:
        # Bases and marked lines take turns in the split.
        for index, piece in enumerate(_MARKED_LINE.split(text)):
            if index % 2 == 0:
                parts.append("".join(piece.split()))
                size += len(parts[-1])
            elif piece[0] == ">":
                if name is not None or size:
                    yield name, parts
                name, parts, size = _name(piece), [], 0
        if size > MAX_BASES:
            raise TooLarge(f"record {name!r} has over {MAX_BASES:,} bases; split it")
        following = stream.read(BLOCK) + stream.readline(LINE)
        text = following and "\n" + following
    if name is not None or size:
        yield name, parts


def _fastq(stream: IO[str], first: str, start: int) -> Iterator[tuple[str, list[str] | BadInput]]:
    """A record may be wrapped over lines. One that is broken does not take the next with it."""
    name, parts = _name(first), list[str]()
    owed: int | None = None  # qualities still to come; None before the "+" line
    bases = 0
    for number, line in enumerate(map(str.strip, stream), start + 1):
        if not line:
            continue
        # "@" is also a quality: it counts as one where the qualities start, or can go on.
        is_quality = owed is not None and (owed == bases > 0 or owed >= len(line))
        if line[0] == "@" and not is_quality:
            yield name, parts if owed == 0 else BadInput(_UNEVEN)
            name, parts, owed = _name(line), [], None
        elif owed is None and line[0] == "+":
            owed = bases = sum(map(len, parts))
        elif owed is None:
            parts.append(line)
        elif owed > 0:
            owed -= len(line)
        else:
            raise BadInput(f"line {number} should start a FASTQ record with '@'; mend the file")
    yield name, parts if owed == 0 else BadInput(_UNEVEN)

"""Transcript files. Each is one record."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from hexad import confined
from hexad.errors import BadInput, HexadError, TooLarge
from hexad.files import Source
from hexad.io import tables
from hexad.records import json_records
from hexad.schema import explain
from hexad.task import Reader, Record
from hexad_summarize.formats import text, turns
from hexad_summarize.text.transcript import MOST_CHARACTERS, Utterance

LARGEST_FILE = 100 * 2**20  # times for each word make an export many times its text
TEXTS = ("txt", "vtt", "srt", "sbv", "md")
RECORDINGS = ("wav", "mp3", "m4a", "mp4", "flac", "ogg", "opus", "webm", "mkv", "mov", "aac")
Fields = dict[str, Any]


def _one_record(read: Callable[[Source], Fields]) -> Reader:
    """A bad file is one failed record, so the other meetings in a run still get their minutes."""

    def reader(source: Source) -> Iterator[Record]:
        try:
            yield Record(source.stem, source.name, read(source))
        except HexadError as error:
            problem = type(error)(str(error).removeprefix(f"{source.name}: "))
            yield Record(source.stem, source.name, error=problem)

    return reader


def _content(source: Source) -> str:
    with source.text() as stream:
        content = stream.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise TooLarge(f"it is over {LARGEST_FILE // 2**20} MB; give each meeting a file")
    if content.startswith(("%PDF", "{\\rtf", "<!DOCTYPE", "<!doctype", "<html", "<?xml")):
        raise BadInput("this format is not read; export it as .vtt, .docx or plain text")
    if "\0" in content:
        raise BadInput("this is not UTF-8 text; save it as UTF-8")
    return content


def parsed(content: str) -> Fields:
    if len(content) > 4 * MOST_CHARACTERS:
        raise TooLarge(f"it has over {MOST_CHARACTERS:,} characters; give each meeting a file")
    heading, utterances = text.parse(content)
    return {"heading": heading, "utterances": utterances}


def _document(source: Source) -> str:
    import docx
    from docx.table import Table

    with source.binary() as raw:
        content = io.BytesIO(raw.read(LARGEST_FILE + 1))
    with confined.unreadable("this is not a readable Word file; save it again as .docx"):
        if content.getbuffer().nbytes > LARGEST_FILE or (
            confined.zip_size(source, content) > LARGEST_FILE
        ):
            raise TooLarge(f"it unpacks to over {LARGEST_FILE // 2**20} MB; save it as text")
        paragraphs = []
        for block in docx.Document(content).iter_inner_content():
            if isinstance(block, Table):
                paragraphs += [_table_row([cell.text for cell in row.cells]) for row in block.rows]
            else:
                paragraphs.append(block.text)
        return "\n".join(paragraphs)


def _table_row(cells: list[str]) -> str:
    *before, words = dict.fromkeys(cells or [""])  # a merged cell is listed once for each column
    return f"{' '.join(before).strip(': ')}: {words}" if any(before) else words


def _table(source: Source) -> Fields:
    rows, said = list(tables.read_table(source, turns.FIELDS["text"])), []
    for row, turn in zip(rows, turns.in_seconds([turns.turn(x.cells) for x in rows]), strict=True):
        if row.problem:
            raise BadInput(f"row {row.number}: {row.problem}")
        try:
            said.append(Utterance.model_validate(turn))
        except ValidationError as error:
            raise BadInput(f"row {row.number}: {explain(error)}") from None
    return {"utterances": said}


def _export(source: Source) -> Fields | None:
    """A JSON file's one transcript, or None if it is JSON Lines."""
    content = _content(source)
    try:
        found = json.loads(content)  # Whisper writes NaN, which orjson refuses
    except RecursionError:
        raise BadInput("this is nested too deeply to be a transcript") from None
    except json.JSONDecodeError as error:
        if error.lineno > 1 and content.lstrip().partition("\n")[0].rstrip().endswith("}"):
            return None
        raise BadInput(f"line {error.lineno}: not JSON ({error.msg}); export it again") from None
    except ValueError:
        raise BadInput("a number in it has thousands of digits; export it again") from None
    talk = turns.of_export(found)
    return parsed(talk) if isinstance(talk, str) else {"utterances": talk}


def _json(source: Source) -> Iterator[Record]:
    (record,) = _one_record(lambda source: _export(source) or {})(source)
    yield from [record] if record.fields or record.error else _json_lines(source)


def _json_lines(source: Source) -> Iterator[Record]:
    """A meeting on each line, or else an utterance on each."""
    said: list[Any] = []
    for record in json_records(source):
        if said and record.error:
            yield Record(source.stem, record.place, error=record.error)
            return
        turn = turns.turn(record.fields)
        meeting = record.fields.keys() & {"utterances", "transcript"}
        if said or (not meeting and "text" in turn and turn.keys() & {"speaker", "start"}):
            said.append(turn)
        else:
            yield record
    if said:
        yield Record(source.stem, source.name, {"utterances": turns.in_seconds(said)})


READERS: dict[str, Reader] = {
    **dict.fromkeys(TEXTS, _one_record(lambda source: parsed(_content(source)))),
    "docx": _one_record(lambda source: parsed(confined.call(_document, source))),
    "json": _json,
    "jsonl": _json_lines,
    **dict.fromkeys(tables.SUFFIXES, _one_record(_table)),
    **dict.fromkeys(RECORDINGS, _one_record(lambda source: {"recording": source})),
}

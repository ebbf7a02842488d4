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
from hexad_summarize.formats import text
from hexad_summarize.text.transcript import MOST_CHARACTERS, Utterance

LARGEST_FILE = 100 * 2**20  # times for each word make an export many times its text
LONGEST_SEGMENT = 300  # seconds, on average; Whisper's are at most 30
RECORDINGS = ("wav", "mp3", "m4a", "mp4", "flac", "ogg", "opus", "webm", "mkv", "mov", "aac")
COLUMNS = {
    "text": ("text", "utterance", "transcript", "content", "message", "sentence"),
    "speaker": ("speaker", "speaker_name", "name", "participant", "who"),
    "start": ("start", "start_time", "starttime", "begin", "time", "timestamp"),
    "end": ("end", "end_time", "endtime"),
}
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
    said, columns = [], list[str]()
    for row in tables.read_table(source, COLUMNS["text"]):
        if row.problem:
            raise BadInput(f"row {row.number}: {row.problem}")
        try:
            said.append(Utterance.model_validate(_utterance(row.cells)))
        except ValidationError as error:
            raise BadInput(f"row {row.number}: {explain(error)}") from None
        columns = list(row.cells)
    # Whisper's own table counts in milliseconds, and nothing else in it says so.
    spans = [(x, x.start, x.end) for x in said if x.start is not None and x.end is not None]
    total = sum(end - start for _, start, end in spans)
    if columns == ["start", "end", "text"] and total > LONGEST_SEGMENT * len(spans):
        for utterance, start, end in spans:
            utterance.start, utterance.end = start / 1000, end / 1000
    return {"utterances": said}


def _utterance(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    cells = {tables.column_name(name): value for name, value in given.items()}
    if isinstance(span := cells.get("timestamp"), list) and len(span) == 2:  # transformers
        cells["start"], cells["end"] = span
    if isinstance(span := cells.get("timestamps"), dict):  # whisper.cpp
        cells["start"], cells["end"] = span.get("from"), span.get("to")
    found = {
        field: next(cells[name] for name in names if name in cells)
        for field, names in COLUMNS.items()
        if cells.keys() & names
    }
    if isinstance(found.get("text", ""), int | float | None):
        found["text"] = "" if found["text"] is None else str(found["text"])
    return found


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
    if isinstance(found, dict):
        names = ("utterances", "segments", "chunks", "transcription", "transcript", "text")
        found = next((found[name] for name in names if name in found), None)
    if isinstance(found, str):
        return parsed(found)
    if not isinstance(found, list):
        raise BadInput('this is no transcript; it needs "segments", "utterances" or "text"')
    return {"utterances": [_utterance(each) for each in found]}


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
        if said or ("text" in record.fields and record.fields.keys() & {"speaker", "start"}):
            said.append(_utterance(record.fields))
        else:
            yield record
    if said:
        yield Record(source.stem, source.name, {"utterances": said})


READERS: dict[str, Reader] = {
    **dict.fromkeys(("txt", "vtt", "srt", "sbv", "md"), _one_record(lambda s: parsed(_content(s)))),
    "docx": _one_record(lambda source: parsed(confined.call(_document, source))),
    "json": _json,
    "jsonl": _json_lines,
    **dict.fromkeys(tables.SUFFIXES, _one_record(_table)),
    **dict.fromkeys(RECORDINGS, _one_record(lambda source: {"recording": source})),
}

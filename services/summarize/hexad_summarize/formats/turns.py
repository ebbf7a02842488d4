"""Turns given as a table's rows or as JSON objects, whatever their fields' names and units."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import Any

from hexad.errors import BadInput
from hexad.io import tables

FIELDS = {
    "text": ("text", "utterance", "transcript", "content", "message", "sentence"),
    "speaker": (
        *("speaker", "speakername", "speakerdisplayname", "speakerlabel", "name", "participant"),
        *("who", "speakerid", "participantrole", "author", "user", "username", "channellabel"),
    ),
    "start": ("start", "starttime", "begin", "time", "timestamp", "startoffset", "beginoffset"),
    "end": ("end", "endtime", "endoffset"),
}
TURN_LISTS = ("utterances", "segments", "audio_segments", "chunks", "transcription", "transcript")
DEEPEST = 3  # objects around a list of turns
# Speech takes about 0.4 s a word, so times that give a word minutes are in milliseconds.
SLOWEST_WORD, LONGEST_TURN = 80, 500  # seconds, at the median
UNIX_TIME = 10**9  # a time past this counts from 1970
_UNIT = re.compile(r"(.+?)(?:in)?(?:(ms|millis|milliseconds)|s|secs?|seconds)")
_TIMES = ("start", "end")
Turn = dict[str, Any]


def turn(given: Any) -> Any:
    """The fields of an `Utterance` in a row or an object. Anything else is returned as it is."""
    if not isinstance(given, dict):
        return given
    cells = {re.sub(r"[\W_]", "", tables.column_name(name)): x for name, x in given.items()}
    if isinstance(span := cells.get("timestamp"), list) and len(span) == 2:  # transformers
        cells["start"], cells["end"] = span
    if isinstance(span := cells.get("timestamps"), dict):  # whisper.cpp
        cells["start"], cells["end"] = span.get("from"), span.get("to")
    for name, value in list(cells.items()):
        if (unit := _UNIT.fullmatch(name)) and unit[1] in FIELDS["start"] + FIELDS["end"]:
            number = _number(value)
            cells.setdefault(unit[1], number / 1000 if unit[2] and number else value)
    found = {
        field: next((cells[name] for name in names if cells.get(name) is not None), None)
        for field, names in FIELDS.items()
        if cells.keys() & names
    }
    if isinstance(person := found.get("speaker"), dict):
        found["speaker"] = turn(person).get("speaker", person.get("id"))
    if isinstance(found.get("text", ""), int | float | None):
        found["text"] = "" if found["text"] is None else str(found["text"])
    return found


def in_seconds(turns: list[Any]) -> list[Any]:
    """Convert the turns' times from milliseconds or dates, in place, and return the turns."""
    given = [each for each in turns if isinstance(each, dict)]
    cells = [(each, key) for each in given for key in _TIMES]
    times = [(each, key) for each, key in cells if _number(each.get(key)) is not None]
    numbers = [_number(each[key]) or 0 for each, key in times]
    if not times:
        times = [(each, key) for each, key in cells if _moment(each.get(key))]
        numbers = [x.timestamp() for x in (_moment(each[key]) for each, key in times) if x]
    if not times:
        return turns
    origin = min(numbers) if min(numbers) > UNIX_TIME else 0
    scale = 1000 if origin > 1000 * UNIX_TIME or (not origin and _too_slow(given)) else 1
    for (each, key), number in zip(times, numbers, strict=True):
        each[key] = (number - origin) / scale
    return turns


def _too_slow(turns: Sequence[Turn]) -> bool:
    spans = []
    for each, following in pairwise([*turns, {}]):
        start, end = _number(each.get("start")), _number(each.get("end") or following.get("start"))
        text = str(each.get("text", ""))
        if start is not None and end is not None:
            spans.append((end - start, max(len(text.split()), len(text) / 6, 1)))
    return bool(spans) and (
        median(span for span, _ in spans) > LONGEST_TURN
        and median(span / words for span, words in spans) > SLOWEST_WORD
    )


def _number(value: Any) -> float | None:
    plain = re.fullmatch(r"\+?\d{1,18}(?:\.\d+)?(?:[eE][+-]?\d\d?)?", str(value).strip())
    return float(plain[0]) if plain else None


def _moment(value: Any) -> datetime | None:
    if not re.match(r"\d{4}-\d\d-\d\d[T ]\d", str(value)):
        return None
    try:
        found = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def of_export(export: Any) -> list[Any] | str:
    """The turns in a JSON document, or its text if it has no turns."""
    if isinstance(export, list | str):
        return export if isinstance(export, str) else in_seconds([turn(each) for each in export])
    members = list(_members(export, DEEPEST)) if isinstance(export, dict) else []
    lists = [(key, [turn(each) for each in x]) for key, x in members if isinstance(x, list) and x]
    lists = [(key, x) for key, x in lists if isinstance(x[0], dict) and "text" in x[0]]
    for name in TURN_LISTS:
        if named := [each for key, each in lists if key == name]:
            return in_seconds(named[0])
    if words := _amazon_words(dict(members)):
        return in_seconds(_joined(words))
    others = [(key, each) for key, each in lists if key != "words"]
    others = [(key, each) for key, each in others if "speaker" in each[0]] or others
    if len(others) > 1:
        keys = " and ".join(f'"{key[:30]}"' for key, _ in others[:5])
        raise BadInput(f'{keys} could each hold the talk; rename the right one "utterances"')
    texts = [x for key, x in members if key in ("transcription", "transcript", "text")]
    text = next((x for x in texts if isinstance(x, str)), None)
    if others and (text is None or others[0][1][0].keys() & {"speaker", "start"}):
        return in_seconds(others[0][1])
    if words := next((each for key, each in lists if key == "words"), []):
        return in_seconds(_joined(words))
    if text is not None:
        return text
    if listed := [x for key, x in members if key in TURN_LISTS and isinstance(x, list)]:
        return listed[0]  # empty or malformed, which validation then says
    raise BadInput('this is no transcript; it needs "text", or a list of turns that each have it')


def _members(holder: Mapping[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    """An object's keys and values, and then those of the objects in it."""
    yield from ((key.lower(), value) for key, value in holder.items())
    for value in holder.values():
        if depth and isinstance(value, dict):
            yield from _members(value, depth - 1)


def _amazon_words(members: Mapping[str, Any]) -> list[Turn]:
    """Amazon Transcribe's `items`. Its older files give each one's speaker in `segments`."""
    labels = {
        str(word.get("start_time")): segment.get("speaker_label")
        for segment in _objects(members.get("segments"))
        for word in _objects(segment.get("items"))
    }
    words: list[Turn] = []
    for item in _objects(members.get("items")):
        for best in _objects(item.get("alternatives"))[:1]:
            text = str(best.get("content", ""))
            if item.get("type") == "punctuation" and words:
                words[-1]["text"] += text
            else:
                speaker = labels.get(str(item.get("start_time")))
                words.append({"speaker": speaker} | turn(item) | {"text": text})
    return words


def _objects(value: Any) -> list[Turn]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _joined(words: Iterable[Any]) -> list[Turn]:
    """Single words as turns, each ending with its sentence or its speaker."""
    groups: list[list[Turn]] = []
    for word in _objects(words):
        if not (text := str(word.get("text", "")).strip()):
            continue
        last = groups[-1][-1] if groups else None
        if not last or last.get("speaker") != word.get("speaker") or last["text"][-1] in ".?!":
            groups.append([])
        groups[-1].append(word | {"text": text})
    return [
        group[0] | {"end": group[-1].get("end"), "text": " ".join(x["text"] for x in group)}
        for group in groups
    ]

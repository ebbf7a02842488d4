"""Text, with or without names and times, as people type it and as meeting tools export it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hexad_summarize.formats import captions, speaker_labels
from hexad_summarize.text.transcript import CLOCK, Utterance, seconds, tidy

_TIME = (
    rf"(?P<start>{CLOCK})(?: ?(?P<half>[AaPp])\.?[Mm]\b\.?)?"
    rf"(?: ?(?:--?>|-|\u2013) ?(?P<end>{CLOCK}))?"
)
_DATE = r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4},? )?"
_TIME_FIRST = re.compile(rf"[\[(]?{_DATE}{_TIME}[\])]?:?(?: [-\u2013|])?(?: (?P<rest>.*))?")
# "Name (0:12): words", and the "Name  0:12" that Otter, Teams and Zoom put above the words.
_NAME_FIRST = re.compile(
    rf"\**\[?(?P<name>[^:\[\]*]{{1,80}}?)\]?\** (?:[-\u2013|] )?[\[(]?{_TIME}[\])]?\**"
    r"(?::\**(?: (?P<rest>.*))?|(?<=[\])]) (?P<more>.*))?"
)
_CHAT = re.compile(
    r"From ([^:]{1,80}?)(?: [Tt]o [^:]{1,80})? ?:(.*)|[<\[]([^<>\[\]]{1,80})[>\]]:? (.+)"
)
_NOTICE = re.compile(
    r".{1,80} (?:started|stopped) transcription|Transcribed by \S+|[-=_*#]{3,}|WEBVTT"
)
HEADING_LINES, HEADING_WORDS = 15, 40  # anything longer above the first name is speech


@dataclass
class Line:
    whole: str
    label: str | None = None
    text: str = ""  # after the label
    start: float | None = None
    end: float | None = None


def parse(content: str) -> tuple[list[str], list[Utterance]]:
    """The lines above the talk, such as a title, and the talk."""
    rows = [" ".join(row.split()) for row in tidy(content).splitlines()]
    if any(map(captions.TIMING.fullmatch, rows)):
        return [], captions.parse(rows)
    lines = [_line(row) for row in rows if not _NOTICE.fullmatch(row)]
    # A name and a time on a line of their own make a heading, however seldom that person speaks.
    spoken = [line for line in lines if line.whole]
    known = speaker_labels.speakers([line.label for line in spoken])
    timed = (line.label for line in spoken if line.start is not None and line.label)
    known = speaker_labels.first_spellings(
        [*known, *filter(speaker_labels.looks_like_a_name, timed)]
    )
    first = _first_speech(lines, known)
    return [line.whole for line in lines[:first] if line.whole], _talk(lines[first:], known)


def _line(row: str) -> Line:
    line = Line(row)
    if found := _TIME_FIRST.fullmatch(row):
        line = Line(found["rest"] or "", None, "", *_times(found))
    elif (found := _NAME_FIRST.fullmatch(row)) and _heads_a_turn(found):
        return Line(row, found["name"], found["rest"] or found["more"] or "", *_times(found))
    if (found := _CHAT.fullmatch(line.whole)) and not re.fullmatch(
        r"(?i)music|laughter", found[3] or ""
    ):
        line.label, line.text = found[1] or found[3], (found[2] or found[4] or "").strip()
    elif found := speaker_labels.LABELLED.fullmatch(line.whole):
        line.label, line.text = found["name"].strip(), found["text"]
    return line


def _heads_a_turn(found: re.Match[str]) -> bool:
    """Not "See you at 10:30", nor "May 4, 2026, 10:30"."""
    name = found["name"]
    named = speaker_labels.looks_like_a_name(name) or " " not in name
    return (
        named and not re.search(r"\d{4}|,$", name) and not speaker_labels.HEADINGS.fullmatch(name)
    )


def _times(found: re.Match[str]) -> tuple[float, float | None]:
    start = seconds(found["start"])
    if found["half"]:  # a time of day, so 9:30 is hours and minutes
        start *= 60 if found["start"].count(":") == 1 else 1
        start = start % 43200 + (43200 if found["half"] in "Pp" else 0)
    return start, seconds(found["end"]) if found["end"] else None


def _first_speech(lines: Sequence[Line], known: dict[str, str]) -> int:
    starts = (n for n, line in enumerate(lines) if line.label in known or line.start is not None)
    first = next(starts, 0)
    above = [line.whole for line in lines[:first] if line.whole]
    short = len(above) <= HEADING_LINES and all(x.count(" ") < HEADING_WORDS for x in above)
    spoken = any(x.count(" ") > 4 and x.endswith((".", "?", "!")) for x in above)
    return first if short and not spoken else 0


def _talk(lines: Sequence[Line], known: dict[str, str]) -> list[Utterance]:
    """A name or a time opens an utterance, and so does a new paragraph."""
    said: list[tuple[Line, str | None, list[str]]] = []
    marked = bool(known) or any(line.start is not None for line in lines)
    speaker, parted = None, True
    for line in lines:
        name = known.get(line.label or "")
        speaker = name or speaker
        text = line.text if name else line.whole
        if not (name or text or line.start is not None):
            parted = True
            continue
        if said and not said[-1][2]:  # the words of a name or a time that stood alone
            opening = line if line.start is not None else said[-1][0]
            said[-1] = (opening, speaker, [])
        elif name or line.start is not None or parted or not marked:
            said.append((line, speaker, []))
        said[-1][2].extend(filter(None, [text]))
        parted = False
    return [
        Utterance(speaker=speaker, start=line.start, end=line.end, text=" ".join(words))
        for line, speaker, words in said
        if words
    ]

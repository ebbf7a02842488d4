"""Text, with or without names and times, as people type it and as meeting tools export it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hexad_summarize.formats import captions, irc, speaker_labels
from hexad_summarize.formats.speaker_labels import looks_like_a_name, reads_as_speech
from hexad_summarize.text.transcript import CLOCK, Utterance, seconds, tidy

_TIME = (
    rf"(?P<start>{CLOCK})(?: ?(?P<half>[AaPp])\.?[Mm]\b\.?)?"
    rf"(?: ?(?:--?>|-|\u2013) ?(?P<end>{CLOCK}))?"
)
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
_TIME_FIRST = re.compile(
    rf"\**[\[(]?(?:{_DATE}(?:,? |T))?{_TIME}(?:Z|\+\d\d:?\d\d)?[\])]?\**:?(?: [-\u2013|])?"
    r"(?: (?P<rest>.*))?"
)
# "Name (0:12): words", and the "Name  0:12" that Otter, Teams and Zoom put above the words.
_NAME_FIRST = re.compile(
    rf"\**\[?(?P<name>(?:(?!\[){speaker_labels.NAME_CHARACTER}|(?<= )\[(?!\d)){{1,80}}?)\]?\** "
    rf"(?:[-\u2013|] )?[\[(]?{_TIME}[\])]?\**(?::\**(?: (?P<rest>.*))?|(?<=[\])]) (?P<more>.*))?"
)
# The words before a time in "See you at 10:30", "May 4, 2026, 10:30" and "4 May 2026 10:30".
_LEADS_TO_A_TIME = re.compile(
    r"(?:,|\b(?:at|by|to|from|until|till|before|after|around|about|for|is|and|or))$"
    rf"|{_DATE}|\d(?:st|nd|rd|th)?,? (?:\w+,? )?(?:19|20)\d\d\b"
)
_CHAT = re.compile(
    r"From ([^:]{1,80}?)(?: [Tt]o [^:]{1,80})? ?:(.*)|[<\[]([^<>\[\]]{1,80})[>\]]:? (.+)"
)
_NOTICE = re.compile(
    r".{1,80} (?:started|stopped) transcription|Transcribed by \S+|[-=_*#]{3,}|WEBVTT"
    rf"|[#* ]*(?:(?:Meeting|Transcription) ended after {CLOCK}.{{0,40}}"
    r"|This editable transcript was computer generated.{0,200})"
)
_MARKDOWN_HEADING = re.compile(r"(#{1,6}) (.+?)(?: \{#\S*\})?(?: #+)?")
_BULLET = re.compile(r"(?:[-*+\u2022]|\d{1,3}[.)]) ")
# "Chair: Ann Lee" says who holds the role, and "Chair: We begin." is the chair speaking.
_ROLE = re.compile(
    r"(?:presenter|champion|(?:co-?)?chair|facilitator|moderator|host|scribe|note[ -]?taker|author"
    r"|owner|slide|link|guest|absent|regret|organi[sz]er)(?:s|\(s\))?",
    re.I,
)
FENCE = "```"
METADATA = 7  # the level of a line such as "Presenter: Ann", below Markdown's six
HEADING_LINES, HEADING_WORDS = 15, 40  # anything longer above the first name is speech
LONGEST_BLOCK = 600  # seconds; Google Meet stamps every five minutes, from the second block on


@dataclass
class Line:
    """A line of the file. `label` may be a speaker, and `text` is what follows it."""

    whole: str
    label: str | None = None
    text: str = ""
    start: float | None = None
    end: float | None = None
    named: bool = False  # the layout leaves no doubt that the label is a speaker
    level: int = 0  # of a Markdown heading

    @property
    def is_stamp(self) -> bool:
        """Whether it is a time alone, which holds for the lines under it."""
        return self.start is not None and not self.whole


def parse(content: str) -> tuple[list[str], list[Utterance]]:
    """The lines above the talk, such as a title, and the talk."""
    raw = tidy(content).splitlines()
    rows = [" ".join(row.split()) for row in raw]
    if any(map(captions.TIMING.fullmatch, rows)):
        return [], captions.parse(rows)
    if messages := irc.parse(raw):
        return [], messages
    lines = list(_lines(raw, rows))
    _unlabel_roles(lines)
    _unlabel_titles(lines)
    known = _speakers(lines)
    first = _first_speech(lines, known)
    return [line.whole for line in lines[:first] if line.whole], _talk(lines[first:], known)


def _lines(raw: Sequence[str], rows: Sequence[str]) -> Iterator[Line]:
    turn_headings = sum(bool(_turn_heading(row)) for row in rows)
    pasted = next(filter(None, rows), "").startswith(FENCE)  # the fence is around the whole file
    code = awaits_words = False
    for spaced, row in zip(raw, rows, strict=True):
        if row.startswith(FENCE):
            code = not (code or pasted)
            continue
        if _NOTICE.fullmatch(row):
            continue
        heading = _MARKDOWN_HEADING.fullmatch(row)
        row = heading[2] if heading else row
        found = None if code else _turn_heading(row)
        if found and _heads_a_turn(found, spaced, turn_headings > 1, awaits_words):
            words = found["rest"] or found["more"] or ""
            line = Line(row, _closed(found["name"]), words, *_times(found), named=True)
        else:
            line = Line(row) if code else _line(row)
            if heading and line.start is None:
                line = Line(row.strip("* "), level=len(heading[1]))
        awaits_words = (line.named and not line.text) if row else awaits_words
        yield line


def _turn_heading(row: str) -> re.Match[str] | None:
    found = None if _TIME_FIRST.fullmatch(row) else _NAME_FIRST.fullmatch(row)
    if not found or speaker_labels.HEADINGS.fullmatch(found["name"]):
        return None
    return None if _LEADS_TO_A_TIME.search(found["name"]) else found


def _heads_a_turn(found: re.Match[str], spaced: str, usual: bool, awaits_words: bool) -> bool:
    """A gap or brackets set a turn's time apart; else the name or the other turns must show it."""
    if re.search(rf"\S(?:\s\s+|\t|\s[\[(]){re.escape(found['start'])}", spaced[:200]):
        return usual or not reads_as_speech(found["name"])
    if awaits_words or reads_as_speech(found["name"]):
        return False
    return usual or looks_like_a_name(found["name"])


def _closed(name: str) -> str:
    """With the bracket that ends "Ann [Acme]"."""
    return name + "]" * (name.count("[") > name.count("]"))


def _line(row: str) -> Line:
    line = Line(row)
    if found := _TIME_FIRST.fullmatch(row):
        line = Line(found["rest"] or "", None, "", *_times(found))
    if (found := _CHAT.fullmatch(line.whole)) and not re.fullmatch(
        r"(?i)music|laughter", found[3] or ""
    ):
        line.label, line.text = found[1] or found[3], (found[2] or found[4] or "").strip()
    elif found := speaker_labels.LABELLED.fullmatch(line.whole):
        line.label, line.text = found["name"].strip(), found["text"]
    return line


def _times(found: re.Match[str]) -> tuple[float, float | None]:
    start = irc.time_of_day(found["start"], found["half"]) if found["half"] else None
    end = seconds(found["end"]) if found["end"] else None
    return seconds(found["start"]) if start is None else start, end


def _unlabel_roles(lines: Sequence[Line]) -> None:
    """Make "Presenter: Ann Lee" a heading, unless that label also speaks."""
    roles = [line for line in lines if line.label and _ROLE.fullmatch(line.label)]
    speaking = {line.label for line in roles if line.named or not _lists_names(line.text)}
    for line in roles:
        if line.label not in speaking:
            line.label, line.level = None, METADATA


def _unlabel_titles(lines: Sequence[Line]) -> None:
    """Above the talk, "Weekly sync: the budget" is a title: no name, no sentence, and said once."""
    counts = Counter(line.label for line in lines)
    for line in lines:
        if not line.label or speaker_labels.HEADINGS.fullmatch(line.label):
            continue
        spoken = counts[line.label] > 1 or line.start is not None or line.text[-1:] in ".?!"
        if spoken or not line.label[0].isupper() or looks_like_a_name(line.label):
            return
        line.label, line.level = None, METADATA


def _lists_names(text: str) -> bool:
    names = re.split(r", | and | & ", text)
    return "://" in text or (text[-1:] not in ".?!" and all(map(looks_like_a_name, names)))


def _speakers(lines: Sequence[Line]) -> dict[str, str]:
    """Count the lines that could open a turn: not those that continue a name or a sentence."""
    openings, before = list[Line](), Line("")
    for line in lines:
        above = bool(before.label) and not before.text
        wrapped = len(before.whole) > 50 and before.whole[-1].isalpha() and line.start is None
        doubtful = not line.label or (above and before.named) or (wrapped and not before.label)
        if line.whole and not line.level and not ((above or wrapped) and doubtful):
            openings.append(line)
        before = line if line.whole or not above else before
    named = [line.label for line in lines if line.label and line.named]
    labels = [line.label for line in openings if not line.named]
    timed = [line.label for line in openings if line.label and line.start is not None]
    # Under headings that name each turn, a colon is only a colon.
    headed = len(named) > max(sum(map(bool, labels)), 1)
    inline = [] if headed else [*speaker_labels.speakers(labels), *filter(looks_like_a_name, timed)]
    if inline:
        inline += speaker_labels.speakers([line.label for line in lines if line.whole])
    names = (name for name in [*named, *inline] if not speaker_labels.HEADINGS.fullmatch(name))
    return speaker_labels.first_spellings(names)


def _first_speech(lines: Sequence[Line], known: dict[str, str]) -> int:
    """Where the talk starts: at a name, a time, or the first of several sections' headings."""
    levels = Counter(line.level for line in lines if 0 < line.level < METADATA)
    starts = (
        n
        for n, line in enumerate(lines)
        if line.label in known or line.start is not None or levels[line.level] > 1
    )
    first = next(starts, 0)
    above = [line.whole for line in lines[:first] if line.whole]
    short = len(above) <= HEADING_LINES and all(x.count(" ") < HEADING_WORDS for x in above)
    spoken = any(x.count(" ") > 4 and x.endswith((".", "?", "!")) for x in above)
    return first if short and not spoken else 0


def _block_times(lines: Sequence[Line]) -> Iterator[tuple[float | None, float | None]]:
    """For each line, the start and the end of the stamped block that it lies in."""
    stamps = [line for line in lines if line.is_stamp]
    ends = iter([*(stamp.start for stamp in stamps), None])
    end = next(ends)
    start = 0.0 if end and end <= LONGEST_BLOCK else None
    for line in lines:
        if line.is_stamp:
            start, following = line.start, next(ends)
            end = following if line.end is None else line.end
        yield start, end if start is not None and end is not None and end >= start else None


def _talk(lines: Sequence[Line], known: dict[str, str]) -> list[Utterance]:
    """A name or a time opens an utterance, and so does a new paragraph.

    A section's heading is an utterance of nobody's, and ends the turn before it.
    """
    said: list[tuple[str | None, tuple[float | None, float | None], list[str]]] = []
    marked = bool(known) or any(line.start is not None for line in lines)
    speaker, parted = None, True
    times: tuple[float | None, float | None] = None, None
    for line, block in zip(lines, _block_times(lines), strict=True):
        name = known.get(line.label or "")
        text = line.text if name else line.whole
        if not (name or text or line.start is not None):
            parted = True
            continue
        speaker = None if line.level else name or speaker
        waiting = bool(said) and not said[-1][2]  # for the words of a name or a time alone
        if line.start is not None and not line.is_stamp:
            times = line.start, line.end
        elif name or line.level or line.is_stamp or not said:
            times = block if block[0] is not None or not waiting else times
        listed = not speaker and _BULLET.match(text)
        if waiting:
            said.pop()
        if (
            waiting
            or name
            or line.start is not None
            or parted
            or line.level
            or listed
            or not marked
        ):
            said.append((speaker, times, []))
        said[-1][2].extend(filter(None, [text]))
        parted = bool(line.level)
    return [
        Utterance(speaker=speaker, start=start, end=end, text=" ".join(words))
        for speaker, (start, end), words in said
        if words
    ]

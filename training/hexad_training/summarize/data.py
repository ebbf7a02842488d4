"""Labelled meetings, and how they are divided."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from hexad.errors import BadInput
from hexad.files import Source
from hexad.records import json_records
from hexad.schema import Schema, explain
from hexad_summarize.text.sentences import Sentence, sentences
from hexad_summarize.text.transcript import Utterance

HELD_OUT = 0.15  # of the meetings, for tuning and again for testing
WHOLE_MEETING = "whole meeting"  # in QMSum, the query whose answer is the abstract


class Note(Schema):
    """A labelled action, decision or sentence of an abstract, with the utterances behind it."""

    text: str = ""
    evidence: list[int] = []
    owner: str | None = None
    due: str | None = None
    outcome: Literal["adopted", "rejected", "deferred"] | None = None
    vote: str | None = None


class Withdrawal(Schema):
    """An action or a decision that was taken back: the utterances that stated it, and that did."""

    evidence: list[int] = Field(min_length=1)
    by: list[int] = Field(min_length=1)


class Section(Schema):
    """A labelled stretch of a meeting, with its title and summary."""

    first: int  # utterances, both included
    last: int
    title: str = ""
    summary: str


class Answer(Schema):
    """One of QMSum's query-focused summaries."""

    query: str
    answer: str


def _notes(value: Any) -> Any:
    return [{"text": value}] if isinstance(value, str) else value


class Meeting(Schema):
    """`actions` or `decisions` left out are unknown; an empty list says that there were none."""

    meeting: str
    file: str  # that labels its items, or else the first that names it
    utterances: list[Utterance] = Field(min_length=1)
    abstract: Annotated[list[Note], BeforeValidator(_notes)] = []
    actions: list[Note] | None = None
    decisions: list[Note] | None = None
    optional: list[Note] = []  # borderline items, which count neither for nor against
    withdrawn: list[Withdrawal] = []
    sections: list[Section] = []
    topic_starts: list[int] | None = None
    summaries: list[Answer] = []

    @model_validator(mode="after")
    def _points_at_utterances(self) -> Self:
        notes = [*self.abstract, *(self.actions or []), *(self.decisions or []), *self.optional]
        count = len(self.utterances)
        indices = [*(n for note in notes for n in note.evidence), *(self.topic_starts or [])]
        indices += [n for section in self.sections for n in (section.first, section.last)]
        indices += [n for each in self.withdrawn for n in (*each.evidence, *each.by)]
        if wrong := [n for n in indices if not 0 <= n < count]:
            raise ValueError(f"{wrong[0]} is no utterance; they count 0 to {count - 1}")
        if not self.sentences:
            raise ValueError("there is no speech in it")
        return self

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Its utterances, cut into sentences."""
        return sentences(self.utterances)

    @property
    def reference(self) -> str:
        """The summary to score against: its abstract, or else QMSum's of the whole meeting."""
        whole = (each.answer for each in self.summaries if WHOLE_MEETING in each.query.lower())
        return " ".join(note.text for note in self.abstract) or " ".join(whole)


def read_meetings(data: Sequence[Source]) -> list[Meeting]:
    """A record with no utterances adds its labels to the meeting of the same name."""
    found: dict[str, dict[str, Any]] = {}
    places = {}
    for source in data:
        for record in json_records(source):
            if record.error:
                raise BadInput(f"{record.place}: {record.error}")
            name = str(record.fields.get("meeting") or record.id or record.place)
            fields = found.setdefault(name, {})
            if twice := (fields.keys() & record.fields.keys()) - {"meeting", "id"}:
                raise BadInput(f"{record.place}: {name} already has {min(twice)}; give it once")
            fields |= {**record.fields, "meeting": name}
            if "utterances" in record.fields or name not in places:
                places[name] = record.place
                fields.setdefault("file", source.name)
            if record.fields.keys() & {"actions", "decisions"}:
                fields["file"] = source.name
    meetings = []
    for name, fields in found.items():
        try:
            meetings.append(Meeting.model_validate(fields))
        except ValidationError as error:
            raise BadInput(f"{places[name]}: {explain(error)}") from None
    if not meetings:
        raise BadInput(f"{data[0].name}: there are no meetings in it")
    return meetings


def _is_among(file: str, patterns: str) -> bool:
    return any(fnmatch(file, pattern) for pattern in patterns.split("|"))


@dataclass(frozen=True)
class Split:
    """Meetings for training, for setting thresholds and for testing."""

    train: list[Meeting]
    dev: list[Meeting]
    test: list[Meeting]

    @classmethod
    def of(cls, meetings: list[Meeting], dev: str | None, test: str | None, seed: int) -> Self:
        """`dev` and `test` are patterns of file names; without one, meetings are drawn."""
        parts: dict[str, list[Meeting]] = {}
        left = sorted(meetings, key=lambda m: zlib.crc32(f"{seed} {m.meeting}".encode()))
        for part, pattern in sorted({"test": test, "dev": dev}.items(), key=lambda x: not x[1]):
            drawn = left[: max(1, round(HELD_OUT * len(meetings)))]
            parts[part] = [m for m in left if _is_among(m.file, pattern)] if pattern else drawn
            if pattern and not parts[part]:
                raise BadInput(f"{part}={pattern} matches none of the files that hold meetings")
            taken = {meeting.meeting for meeting in parts[part]}
            left = [meeting for meeting in left if meeting.meeting not in taken]
        if not left:
            raise BadInput("no meeting is left to train on; give at least three")
        return cls(left, **parts)

    def __str__(self) -> str:
        files = ", ".join(sorted({meeting.file for meeting in self.test}))
        if not self.train:
            return f"nothing was trained, and all {len(self.test)} meetings were tested"
        return (
            f"by meeting: {len(self.train)} to train, {len(self.dev)} to set thresholds, "
            f"and {len(self.test)} from {files} to test"
        )

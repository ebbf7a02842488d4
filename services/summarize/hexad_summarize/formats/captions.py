"""WebVTT, SRT and SBV. An utterance is a cue, or each voice of a cue that has several."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from hexad.errors import BadInput
from hexad_summarize.formats import speaker_labels
from hexad_summarize.text.transcript import CLOCK, Utterance, seconds

TIMING = re.compile(rf"({CLOCK}) ?(?:--?>|,) ?({CLOCK})(?: \S+:\S+)*")
_IDENTIFIER = re.compile(r"\d+|[\da-f-]{20,}\S*", re.I)
_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?: .*)?")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)? ([^<>]{1,200})>", re.I)
_TAGS = re.compile(
    r"</?(?:[vcibu]|font|lang|ruby|rt)(?:[. ][^<>]{0,200})?>|<[\d:.]{5,20}>|\{\\an?\d\}", re.I
)
ROLLED_WORDS = 60  # how far back a rolling caption may repeat


@dataclass
class Cue:
    """One caption, with its times in seconds."""

    start: float
    end: float
    lines: list[str] = field(default_factory=list)


def parse(lines: Sequence[str]) -> list[Utterance]:
    cues = list(_cues(lines))
    voiced = any(_VOICE.search(line) for cue in cues for line in cue.lines)
    said = list(_by_voice(cues) if voiced else _by_label(cues))
    _unroll(said)
    return said


def _cues(lines: Sequence[str]) -> Iterator[Cue]:
    cue, comment = None, False
    for index, line in enumerate(lines):
        opens_block = index == 0 or not lines[index - 1]
        if timing := TIMING.fullmatch(line):
            if cue:
                yield cue
            cue, comment = Cue(seconds(timing[1]), seconds(timing[2])), False
        elif re.match(r"\d[\w:.,]* ?-->", line):
            example = "00:01:02.000 --> 00:01:05.500"
            raise BadInput(f"line {index + 1}: these times cannot be read; write them as {example}")
        elif not line:
            comment = False
        elif comment or (opens_block and _BLOCK.fullmatch(line)):
            comment = True
        elif cue and not _identifies_a_cue(lines, index, cue):
            cue.lines.append(line)
    if cue:
        yield cue


def _identifies_a_cue(lines: Sequence[str], index: int, cue: Cue) -> bool:
    following = [line for line in lines[index + 1 : index + 3] if line]
    if not following or not TIMING.fullmatch(following[0]):
        return False
    opens_block, touches = not lines[index - 1], bool(lines[index + 1])
    numbered = bool(_IDENTIFIER.fullmatch(lines[index]))
    # "42" at the end of a cue's text is no identifier.
    return (opens_block and touches) or (numbered and (touches or opens_block) and bool(cue.lines))


def _plain(text: str) -> str:
    return " ".join(html.unescape(_TAGS.sub("", text)).split())


def _by_voice(cues: Sequence[Cue]) -> Iterator[Utterance]:
    for cue in cues:
        unnamed, *voices = map(_plain, _VOICE.split(" ".join(cue.lines)))
        if unnamed or not voices:
            yield Utterance(start=cue.start, end=cue.end, text=unnamed)
        for name, text in zip(voices[::2], voices[1::2], strict=True):
            yield Utterance(speaker=name, start=cue.start, end=cue.end, text=text)


def _by_label(cues: Sequence[Cue]) -> Iterator[Utterance]:
    texts = [[_plain(line) for line in cue.lines] or [""] for cue in cues]
    found = [[speaker_labels.LABELLED.fullmatch(line) for line in lines] for lines in texts]
    firsts = [each[0]["name"].strip() if each[0] else None for each in found]
    later = [match["name"].strip() for each in found for match in each[1:] if match]
    known = speaker_labels.speakers([*firsts, *later])
    names = [known.get(label or "") for label in firsts]
    named_lines = not any(names) and _names_on_first_lines(texts)
    # Subtitles name a speaker only when it changes; Zoom names each cue whose speaker it knows.
    carried = not any(one and one == other for one, other in pairwise(names))
    speaker = None
    for cue, lines, matches in zip(cues, texts, found, strict=True):
        parts: list[tuple[str | None, list[str]]] = []
        if named_lines:
            name = lines[0] if len(lines) > 1 else None
            parts, lines, matches = [(name, lines[bool(name) :])], [], []
        for line, match in zip(lines, matches, strict=True):
            if match and (name := known.get(match["name"].strip())):
                parts.append((name, [match["text"]]))
            elif parts:
                parts[-1][1].append(line)
            else:
                parts.append((speaker if carried else None, [line]))
        for speaker, words in parts:
            text = " ".join(words).strip()
            yield Utterance(speaker=speaker, start=cue.start, end=cue.end, text=text)


def _names_on_first_lines(texts: Sequence[Sequence[str]]) -> bool:
    """Teams once put the name alone on a cue's first line. Unlike words, names recur there."""
    firsts = Counter(lines[0] for lines in texts if len(lines) > 1)
    rolled_up = {line for lines in texts for line in lines[1:]}
    names = {
        first: count
        for first, count in firsts.items()
        if first not in rolled_up and not speaker_labels.reads_as_speech(first)
    }
    sure = sum(n for x, n in names.items() if n > 1 or speaker_labels.looks_like_a_name(x))
    return 2 * sure >= len(texts) and 4 * sum(names.values()) >= 3 * len(texts)


def _unroll(said: Sequence[Utterance]) -> None:
    """Leave each rolling caption only its new words. It keeps its place, even if that is none."""
    words = [utterance.text.split() for utterance in said]
    repeated, shown = [], list[str]()
    for before, utterance, new in zip([None, *said], said, words, strict=False):
        shown = shown if before and before.speaker == utterance.speaker else []
        sizes = range(min(len(shown), len(new)), 0, -1)
        repeated.append(next((size for size in sizes if shown[-size:] == new[:size]), 0))
        shown = (shown + new[repeated[-1] :])[-ROLLED_WORDS:]
    rolling = 4 * sum(size > 1 for size in repeated) >= len(said)  # not just a stutter or two
    for utterance, new, size in zip(said, words, repeated, strict=True):
        if rolling and size:
            utterance.text = " ".join(new[size:])

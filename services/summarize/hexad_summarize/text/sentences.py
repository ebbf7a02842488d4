"""Turn what was said into sentences that a model can read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hexad_summarize.text.transcript import Utterance
from hexad_summarize.text.words import NUMBERS, word_set

SHORTEST, LONGEST = 4, 45  # words in a sentence; shorter ones join a neighbour
LONGEST_LOOP = 16  # words in a phrase that a recogniser may be stuck on
LOOP_MEMORY = 4  # sentences

_SOUNDS = (
    "music|applause|laugh|chuckl|silence|noise|inaudible|indistinct|unintelligible|crosstalk|cough"
    "|sigh|pause|blank.audio|no audio|no speech|static|beep|background"
)
_NOTES = re.compile(rf"\{{[a-z]+\}}|[\[(*][\w ]{{0,20}}?(?:{_SOUNDS})[\w :]{{0,20}}[\])*]|♪", re.I)
_SPELT = re.compile(r"\b(?:[A-Z]_)+")  # T_V_
_ENDLESS = re.compile(r"(?<!\S)\S{80,}")  # such as a pasted key, which no model could read whole
# Not in capitals and not after a number: the ER, 5 mm.
_FILLERS = re.compile(
    r"(?<![\w'-])(?<!\d )(?:[Uu]h ?- ?huh|[Mm]m ?- ?hmm|[Uu]+[mh]+|[Ee]rm?|[Hh]m+|[Mm]m+|[Aa]h)"
    r"(?![\w'-])(?: ?,)?"
)
_LOOSE = re.compile(r" (?=[,.?!;:](?:\s|$)|'(?:s|ll|re|ve|d|m)\b|n't\b)")
_STOP = re.compile(
    r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bM[sx]\.)(?<!\bMrs\.)(?<!\bProf\.)(?<!\bSt\.)"
    r"(?<!\.[a-z]\.)\s+(?=[^a-z0-9])"
)
# "Ann will book it, and Joe will pay" holds two tasks, and each needs a score of its own.
_HANDOVER = re.compile(
    r"(?:(?<=[,;]) (?=(?:and )?[A-Z])| (?=and [A-Z][a-z])|(?<=,) (?=and you))"
    r"(?=(?:and )?(?!I\b(?<!and I))[\w-]+(?: [A-Z][\w-]+)?(?:, (?:you|can you|could you|please)"
    r"| will| can|'ll|(?: is|'s| are|'re) \w+ing| to| has| owns| takes)\b)"
    r"|(?<=[,;]) (?=and [A-Z][\w-]+, [a-z])| (?=and (?:can|could|would) you\b)"
)
_A_TASK = re.compile(r"'ll\b|\b(?:will|can|could|please|has|owns|takes|[A-Z]\w+(?: to|'s| is))\b")
# Where an overlong sentence is best cut: after a comma, or before a word that opens a clause.
_OPENERS = word_set("so and but okay ok because then right alright")


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence as the networks read it."""

    utterance: int  # its index in the transcript
    speaker: str | None
    text: str

    @property
    def length(self) -> int:
        """In words."""
        return self.text.count(" ") + 1

    @property
    def finished(self) -> bool:
        """Whether it ends with a full stop, a question mark or an exclamation mark."""
        return self.text.endswith((".", "?", "!"))


def clean(text: str) -> str:
    """Without noises, fillers, stutters and loops."""
    text = " ".join(text.replace("\u2019", "'").replace("\u2026", " ").split())
    text = _SPELT.sub(lambda found: found[0].replace("_", ""), _NOTES.sub(" ", text))
    text = _ENDLESS.sub(lambda found: " ".join(re.findall(".{1,20}", found[0])), text)
    text = " ".join(_once(_FILLERS.sub(" ", text).split()))
    text = re.sub(r"(?<=[,.?!]) ?[,.]+(?= |$)", "", _LOOSE.sub("", text))
    return re.sub(r"^(?:[,.?!;: ]|-(?!\d))+", "", text) if any(map(str.isalnum, text)) else ""


def _once(words: list[str]) -> list[str]:
    """Keep the last of a phrase that is said several times running."""
    kept: list[str] = []
    keys: list[str] = []
    for word in words:
        key = word.lower().strip(",.")
        if kept and _broken_off(kept[-1], key):
            del kept[-1], keys[-1]
        kept.append(word)
        keys.append(key)
        if key not in keys[-LONGEST_LOOP - 1 : -1]:
            continue
        for size in range(1, min(LONGEST_LOOP, len(keys) // 2) + 1):
            phrase = keys[-size:]
            if phrase == keys[-2 * size : -size] and not _meant_twice(phrase, kept[-size - 1]):
                del kept[-2 * size : -size], keys[-2 * size : -size]
                break
    return kept


def _broken_off(word: str, following: str) -> bool:
    """As in "th that"."""
    return len(word) < 3 and not set(word) & set("aeiouy0123456789") and following.startswith(word)


def _meant_twice(phrase: list[str], join: str) -> bool:
    """ "Twenty twenty" is a number, and "ask Sam. Sam knows" is no stutter."""
    numbers = all(word in NUMBERS or word.isdigit() for word in phrase)
    return numbers or (len(phrase) == 1 and join.endswith(".") and len(join) > 1)


def sentences(utterances: Sequence[Utterance]) -> list[Sentence]:
    found: list[Sentence] = []
    for index, utterance in enumerate(utterances):
        for text in split(clean(utterance.text)):
            recent = ((old.speaker, old.text) for old in found[-LOOP_MEMORY:])
            # Short ones are kept: "Will do." may answer two requests.
            if text.count(" ") < 3 or (utterance.speaker, text) not in recent:
                found.append(Sentence(index, utterance.speaker, text))
    return found


def full_stops(text: str) -> list[str]:
    return list(filter(None, _STOP.split(text)))


def _tasks(sentence: str) -> Iterator[str]:
    """ "By Friday, Ann and Joe will pay" stays whole: no task comes before either name."""
    start = 0
    for cut in _HANDOVER.finditer(sentence):
        listed_last = sentence.startswith((", and", "; and"), cut.start() - 1)
        if listed_last or _A_TASK.search(sentence, start, cut.start()):
            yield sentence[start : cut.start()]
            start = cut.end()
    yield sentence[start:]


def split(text: str) -> Iterator[str]:
    pieces: list[list[str]] = []
    for piece in (part for each in full_stops(text) for part in _tasks(each)):
        if pieces and len(pieces[-1]) < SHORTEST:
            pieces[-1] += piece.split()
        else:
            pieces.append(piece.split())
    for words in pieces:
        start = 0
        while len(words) - start > LONGEST:
            places = range(start + LONGEST // 3, start + LONGEST - SHORTEST)
            end = max(places, key=lambda at: (words[at - 1][-1] in ",;.", words[at] in _OPENERS))
            yield " ".join(words[start:end])
            start = end
        yield " ".join(words[start:])

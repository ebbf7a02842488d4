"""Who owns an action, from the grammar of its lines and from who speaks them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from hexad_summarize.detection import phrases
from hexad_summarize.detection.due import due
from hexad_summarize.text.people import People
from hexad_summarize.text.sentences import Sentence

EVERYONE = "Everyone"
REPLIES = 3  # sentences after an action's last in which someone may still take it on


class Owner(NamedTuple):
    name: str | None = None
    reply: int | None = None  # the sentence in which they agree


def doers(text: str, people: People) -> list[str]:
    """The speakers whom a written sentence puts to work."""
    marked, named = people.marked(text)
    found = re.findall(rf"@(\d+)(?: and @\d+)?(?:{phrases.WILL}| (?:would|agree|offer))", marked)
    return [named[int(number)] for number in found if named[int(number)] in people.speakers]


class Owners:
    def __init__(self, sentences: Sequence[Sentence], people: People) -> None:
        self._sentences, self._people = sentences, people

    def owner(self, lines: Sequence[int], limit: int) -> Owner:
        """`lines` are an action's sentences, and the next action begins at `limit`."""
        speaker = self._sentences[lines[0]].speaker
        own = [n for n in lines if self._sentences[n].speaker == speaker]
        text, named = self._people.marked(" ".join(self._sentences[n].text for n in own))
        patterns = (phrases.ALL, phrases.ASSIGNED, phrases.MYSELF, phrases.YOU)
        cues = {pattern: found for pattern in patterns if (found := pattern.search(text))}
        cue = min(cues, key=lambda pattern: cues[pattern].start(), default=None)
        if cue is phrases.YOU and (found := cues.get(phrases.ASSIGNED)) and found["given"]:
            cue = phrases.ASSIGNED
        called = self._called(text, named)
        offers = phrases.I_DO.search(text) or phrases.TAKES.match(text)
        directed = bool(cue or called or not phrases.NOBODY.search(text))
        stop = max(min(max(lines) + 1 + REPLIES, limit), max(lines) + 1)
        delegate = (found := phrases.DELEGATES.search(text)) and named[int(found[1])]
        if delegate and not self._is_stranger(delegate):
            return Owner(delegate)  # they are in the room, so they have now been asked
        if cue is phrases.MYSELF or (offers and not cue and not called):
            # "If I could get a copy..." "I'll send one."
            wishes = re.search(r"(?i)\bif\b|\?", self._sentences[lines[0]].text)
            return (wishes and self._taker([], lines, max(lines) + 1)) or Owner(speaker)
        if cue is phrases.ASSIGNED:
            asked = self._names(cues[cue], named, speaker)
        elif phrases.ALL in cues and not called:
            return Owner(EVERYONE)
        elif phrases.SEVERAL.search(text) and len(called) < 2:
            return Owner()
        else:
            asked = called or (self._called_before(lines[0]) if directed else [])
        return self._taker(asked, lines, stop) or self._addressee(asked, lines, stop, directed)

    def _names(self, found: re.Match[str], named: list[str], speaker: str | None) -> list[str]:
        said = next(group for group in found.groupdict().values() if group)
        names = [named[int(number)] for number in re.findall(r"@(\d+)", said)]
        names = [
            self._labels.get(name, name) if self._is_stranger(name) else name for name in names
        ]
        myself = [speaker] if speaker and re.search(r"\b(?:i|me|myself)\b", said) else []
        return list(dict.fromkeys([*names, *myself]))

    def _is_stranger(self, name: str) -> bool:
        return name not in self._people.speakers

    def _called(self, text: str, named: list[str]) -> list[str]:
        """Those spoken to by name. "Super." looks like a name, so speakers go first."""
        first = named[int(text[1])] if text.startswith("@") else ""
        found = [
            self._names(each, named, None)
            for each in phrases.CALLED.finditer(text)
            if each.start() or not each[0].endswith(".") or not self._is_stranger(first)
        ]
        return min(found, key=lambda names: self._is_stranger(names[0]), default=[])

    def _called_before(self, line: int) -> list[str]:
        """As in "Ann, one more thing. Could you..."."""
        for before in reversed(self._sentences[max(line - 2, 0) : line]):
            text, named = self._people.marked(before.text)
            if before.speaker != self._sentences[line].speaker or "thank" in text:
                break
            if called := self._called(text, named):
                return [name for name in called if not self._is_stranger(name)]
        return []

    @cached_property
    def _labels(self) -> dict[str, str]:
        """Which speaker is "Kate", if labels are roles or numbers: she says so, or answers."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for line, sentence in enumerate(self._sentences):
            text, named = self._people.marked(sentence.text)
            if not (named and sentence.speaker):
                continue
            if found := phrases.INTRODUCES.search(text):
                votes[named[int(found[1])].split()[0]][sentence.speaker] += 3
                continue
            for name in named:
                votes[name][sentence.speaker] -= 1  # people seldom say their own name
            after = self._sentences[line + 1 : line + 1 + REPLIES]
            answer = next(
                (s for s in after if s.speaker != sentence.speaker and s.length > 2), None
            )
            if answer and answer.speaker and (found := phrases.CALLED.search(text)):
                votes[named[int(re.findall(r"@(\d+)", found[0])[0])]][answer.speaker] += 1
        best = {name: [*counts.most_common(2), ("", 0)] for name, counts in votes.items()}
        return {name: top[0][0] for name, top in best.items() if top[0][1] - max(top[1][1], 0) > 1}

    def _taker(self, asked: list[str], lines: Sequence[int], stop: int) -> Owner | None:
        """Whoever says that they will do it has it, unless the one who was asked is willing."""
        speaker = self._sentences[lines[0]].speaker
        free = all(map(self._is_stranger, asked))
        open_to_all = not asked and not phrases.YOU.search(self._sentences[lines[0]].text.lower())
        for line in range(lines[0] + 1, stop):
            who, text = self._sentences[line].speaker, self._sentences[line].text.lower()
            takes = phrases.TAKES.search(text) or (line in lines and phrases.MYSELF.search(text))
            refuses = phrases.REFUSES.search(text) and not takes
            if who in asked and refuses:
                free = True
            elif who in asked and (takes or phrases.AGREES.match(text) or phrases.NODS.match(text)):
                return Owner(" and ".join(asked), line)
            elif who and takes and (open_to_all if who == speaker else free or line in lines):
                return Owner(who, line)
        return None

    def _addressee(
        self, asked: list[str], lines: Sequence[int], stop: int, directed: bool
    ) -> Owner:
        sentences, first = self._sentences, lines[0]
        speaker = sentences[first].speaker
        replies = [n for n in range(first + 1, stop) if sentences[n].speaker != speaker]
        refused = {
            sentences[n].speaker
            for n in replies
            if phrases.REFUSES.search(sentences[n].text.lower())
        }
        # "I can't do Friday. Monday?" only haggles.
        refused -= {sentences[n].speaker for n in replies if due([sentences[n].text])}
        replies = [n for n in replies if sentences[n].speaker not in refused]
        if asked:
            return Owner(None if refused & set(asked) else " and ".join(asked))
        if not (directed and speaker):
            return Owner()
        others = [name for name in self._people.speakers if name != speaker]
        before = (s.speaker for s in reversed(sentences[max(first - 3, 0) : first]) if s.length > 3)
        partner = next((name for name in before if name != speaker), None)
        question = any(phrases.ASKS.search(sentences[n].text.lower()) for n in lines)
        for line in replies:
            who, text = sentences[line].speaker, sentences[line].text.lower()
            # Listeners say "yeah" all the time, so that counts only as an answer.
            answers = line == replies[0] and (question or who == partner)
            alone = len({sentences[n].speaker for n in replies}) == 1 or line == replies[0]
            if (alone and phrases.AGREES.match(text)) or (
                answers and (phrases.NODS.match(text) or line in lines)
            ):
                return Owner(who, line)
        return Owner(others[0] if len(others) == 1 and not refused else None)

"""Check each of the model's items against the lines that it cites.

What fails is replaced by the speaker's words, left empty or demoted, and `notes` says so.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from hexad_summarize.llm import evidence
from hexad_summarize.llm.answers import Claim
from hexad_summarize.llm.evidence import around, contains, passage
from hexad_summarize.text.numbers import figures, in_digits
from hexad_summarize.text.procedure import FAILS, PASSES, Outcome, says_adopted
from hexad_summarize.text.transcript import Utterance
from hexad_summarize.text.votes import tally
from hexad_summarize.text.words import terms, tokens
from hexad_summarize.writing.drafting import quoted
from hexad_summarize.writing.grounding import Said

Kind = Literal["action", "possible", "decision", "withdrawal"]
MOST_EVIDENCE = 5
LEAD_IN, FOLLOWING = 24, 8  # lines around an item from which its wording may draw
QUOTE_CHARACTERS = 300
# Shares of a sentence's terms that must have been said. In English, words that only report talk
# are not counted, and the forms of a word are better matched.
RELATED, SAID_IN_ENGLISH, SAID_ELSEWHERE = 0.3, 0.6, 0.4
PASSED, CORRECTED, DEMOTED = 1.0, 0.75, 0.25  # scores

_REFUSAL = re.compile(r"(?:\b(?:won't|will not|don't|do not|can't|cannot)|no need to) (\w+)", re.I)


@dataclass
class Item:
    """A claim once it has been checked. `lines` exist, and the stating one is first."""

    kind: Kind
    text: str
    lines: list[int]
    window: int
    terms: set[str]  # of the model's wording, which `text` may have given up for a quote
    score: float = PASSED
    owner: str | None = None
    due: str | None = None
    due_english: str | None = None
    outcome: Outcome | None = None
    vote: str | None = None


class Checker:
    """Checks claims about one meeting, and keeps `notes` on what it changed.

    `language` is the meeting's code, or None for English. If the minutes are `translated`, their
    wording cannot be compared with the talk, though quotes, numbers, owners and votes still are.
    """

    def __init__(self, said: Sequence[Utterance], language: str | None, translated: bool) -> None:
        self.said, self._language, self._translated = said, language, translated
        self._speakers = list(dict.fromkeys(each.speaker for each in said if each.speaker))
        self._meeting = passage(said)
        self._notes: dict[str, None] = {}
        self._counts = Counter[str]()
        if translated:
            self.note("The minutes are a translation, so their wording was not checked.")

    def note(self, text: str, line: int | None = None) -> None:
        """Tell the reader something, perhaps about the item at a line."""
        self._notes[text if line is None else f"Item at #{line}: {text}"] = None

    def count(self, what: str) -> None:
        """Tell the reader of one more thing that was left out."""
        self._counts[what] += 1

    @property
    def notes(self) -> list[str]:
        """They hold none of the model's words, which failed the check."""
        return [*self._notes, *(f"{what}: {n} left out." for what, n in self._counts.items())]

    def item(self, claim: Claim, kind: Kind, shown: range, window: int) -> Item | None:
        """The claim as far as the lines `shown` to the model support it; None if none does."""
        lines, found = self._cited(claim, shown)
        if not lines:
            self.count("Items from the model that cite nothing said in the meeting")
            return None
        item = Item(
            kind, claim.text, lines[:MOST_EVIDENCE], window, terms(claim.text or claim.quote)
        )
        near = self._text(around(lines, len(self.said)))
        reach = {n for at in item.lines for n in range(max(at - LEAD_IN, 0), at + FOLLOWING + 1)}
        context = passage(self.said[n] for n in sorted(reach) if n < len(self.said))
        own = passage(self.said[n] for n in around(lines, len(self.said), 1))
        related = self._translated or context.share(claim.text) >= RELATED
        if not (related and (found or (terms(claim.text) and own.share(claim.text) >= RELATED))):
            return self._doubted(item, "its lines do not show what the model wrote")
        if kind == "decision":
            item.vote = self._vote(claim, item, near)
            outcome = next((x for x in get_args(Outcome) if x in claim.outcome.lower()), None)
            if not outcome or self._contradicts(outcome, item, claim.vote):
                return self._doubted(item, "its lines do not show the model's outcome")
            item.outcome = outcome
        elif kind != "withdrawal":
            if self._is_refused(item):
                return self._doubted(item, "its lines turn the task down")
            item.owner = self._owner(claim.owner, item, near)
            if contains(near, claim.due):
                item.due = claim.due
                item.due_english = claim.due_english if self._language else claim.due
            elif claim.due:
                self._correct(item, "the model's due date was not said, and is left out.")
        if kind == "possible":
            item.text, item.score = self.quote(lines[0], claim.quote), DEMOTED
        elif not claim.text or not self.supports(claim.text, context) or self._misstates(item):
            item.text = self.quote(lines[0], claim.quote)
            self._correct(item, "quoted, as the model's wording differs from what was said.")
        return item

    def supports(self, text: str, source: Said) -> bool:
        """Whether the source has the text's numbers and subject, and the meeting its names."""
        if self._translated:
            return figures(" ".join(re.findall(r"\d[\d.,]*", text))) <= source.figures
        # German capitalises every noun.
        names = self._language in ("de", "lb") or self._meeting.names(text)
        least = SAID_ELSEWHERE if self._language else SAID_IN_ENGLISH
        return names and source.states(text) and source.share(text) >= least

    def quote(self, line: int, about: str = "") -> str:
        """The speaker's own words: of a long turn, the part that has most of `about`."""
        parts, wanted = textwrap.wrap(self.said[line].text, QUOTE_CHARACTERS // 2), terms(about)
        pairs = [" ".join(parts[n : n + 2]) for n in range(max(len(parts) - 1, 1))]
        return quoted([max(pairs, key=lambda pair: len(wanted & terms(pair)))])

    def _text(self, lines: Sequence[int]) -> str:
        return " ".join(self.said[n].text for n in lines).replace("\u2019", "'")

    def _cited(self, claim: Claim, shown: range) -> tuple[list[int], bool]:
        """The item's lines, and whether its quote is in them. A quote mends a wrong number."""
        lines = [n for n in claim.lines if n in shown and self.said[n].text.strip()]
        at = evidence.quoted_at(claim.quote, lines, self.said)
        if at is None and len(tokens(claim.quote)) > 2:  # a shorter one could be anywhere
            nearest = sorted(shown, key=lambda n: abs(n - (lines or [0])[0]))
            at = evidence.quoted_at(claim.quote, nearest, self.said)
            lines = lines if at is None else [n for n in lines if abs(n - at) <= FOLLOWING]
        return (lines, False) if at is None else ([at, *(n for n in lines if n != at)], True)

    def _correct(self, item: Item, note: str) -> None:
        item.score = min(item.score, CORRECTED)
        self.note(note, item.lines[0])

    def _doubted(self, item: Item, why: str) -> Item | None:
        """Only the speaker's words are left: as a possible item, or a decision with no outcome."""
        if item.kind == "withdrawal":
            self.note(f"The model saw something withdrawn at #{item.lines[0]}, but {why}.")
            return None
        kind: Kind = "decision" if item.kind == "decision" else "possible"
        self.note(f"only quoted, as {why}.", item.lines[0])
        text = self.quote(item.lines[0], item.text)
        return Item(kind, text, item.lines, item.window, item.terms, DEMOTED)

    def _owner(self, given: str, item: Item, near: str) -> str | None:
        if given.lower() in ("everyone", "everybody", "all"):
            return "Everyone"
        whole = given.casefold() in map(str.casefold, self._speakers)  # as "Lee, Ann" may be
        names = [given] if whole else list(filter(None, re.split(r",? and |, | & |/", given)))
        people = [self._person(name, item, near) for name in names]
        if not all(people):
            self._correct(item, "the model's owner is not a person in its lines, and is left out.")
        return " and ".join(dict.fromkeys(filter(None, people))) or None

    def _person(self, name: str, item: Item, near: str) -> str | None:
        """A speaker who talks or is named near the item, or someone else who is given the task."""
        parts = set(tokens(name))
        same = [x for x in self._speakers if x.casefold() == name.casefold()]
        same = same or [x for x in self._speakers if parts and parts <= set(tokens(x))]
        talking = {self.said[n].speaker for n in around(item.lines, len(self.said), 1)}
        named = {word for word in tokens(near) if len(word) > 2 or not word.isascii()}
        if same:
            present = [x for x in same if x in talking] or [
                x for x in same if named & set(tokens(x)) or contains(near, x)
            ]
            return present[0] if len(present) == 1 else None
        # Addressed, or a clause's subject: not the firm in "someone from Acme can send it".
        spelt = re.escape(name)
        role = rf"(?:^|[^\w ] ?|\b(?:ask|so|then) ){spelt}\b|\b{spelt}(?:'ll| will| is going to)\b"
        return name if terms(name) and not name.islower() and re.search(role, near) else None

    def _vote(self, claim: Claim, item: Item, near: str) -> str | None:
        """The count if it was said or called; the words said if they cannot be read as one."""
        counts = re.findall(r"\d{1,6}", in_digits(claim.vote))
        if not counts:
            return None
        lines = self.said[min(item.lines) : max(item.lines) + 2]
        span = "\n".join(each.text for each in lines)
        polled = [len(re.findall(rf"(?<!\w){sign}1\b", span)) for sign in (r"\+", "-")]
        # The model may read a count that `tally` cannot, so its numbers need only have been said.
        noughts = r"(?i)\b(?:nothing|nil|none|nobody|no one|unanimous\w*)\b"
        said = Counter(re.findall(r"\d+", in_digits(re.sub(noughts, "0", near))))
        counted = [*map(int, counts)] in (polled, [*(tally(span, "") or ())])
        if len(counts) > 1 and (Counter(counts) <= said or counted):
            return "-".join(counts)
        if self._language and contains(near, claim.vote_words):
            return claim.vote_words
        self._correct(item, "the model's vote was not said, and is left out.")
        return None

    def _contradicts(self, outcome: str, item: Item, vote: str) -> bool:
        counts = [int(count) for count in re.findall(r"\d{1,6}", vote)]
        if outcome == "adopted" and len(counts) > 1 and counts[0] < counts[1]:
            return True
        # The last result declared in its lines, or else in the line after them.
        declared = [self.said[n].text for n in sorted(item.lines, reverse=True)]
        declared += [x.text for x in self.said[max(item.lines) + 1 :][:1] if "motion" in x.text]
        for sentence in (x for text in declared for x in reversed(evidence.sentences(text))):
            own_words = tokens(item.text)  # "rerun the failed tests" declares nothing
            fails, passes = FAILS.search(sentence), PASSES.search(sentence)
            if fails and (fails[0].lower() not in own_words or "motion" in sentence):
                return outcome == "adopted"
            if passes and not fails and passes[0].lower() not in own_words:
                return outcome == "rejected"
        return False

    def _is_refused(self, item: Item) -> bool:
        """Whether "Order the banners" cites "don't order the banners"."""
        verb = (tokens(item.text) or [""])[0]
        last = self._text(sorted(item.lines)[-2:])
        return any(
            found[1].lower() == verb
            and not re.search(r"(?i)\b(?:why|if|unless)\b[^.?!]*$", last[: found.start()])
            for found in _REFUSAL.finditer(last)
        )

    def _misstates(self, item: Item) -> bool:
        """Whether the wording disagrees with the item's own outcome or owner."""
        if item.kind == "decision":
            return item.outcome != "adopted" and says_adopted(item.text)
        doer = re.match(r"(.{2,60}?) (?:will|to|should|is going to)\b", item.text)
        named = set(tokens(doer[1])) if doer else set()
        return bool(named) and any(
            named <= set(tokens(x)) and x not in (item.owner or "") for x in self._speakers
        )

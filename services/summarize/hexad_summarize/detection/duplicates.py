"""Merge an item that is said again, as in a recap, into the first that said it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hexad_summarize.detection.items import Item
from hexad_summarize.text import words
from hexad_summarize.text.sentences import Sentence

LEAD_IN = 2  # sentences before an item that a repeat may take its words from
RECAPPING = "recap summary summarise summarize sum remember reminder"
MOST_COMPARED = 50  # earlier items with the same word


@dataclass(frozen=True)
class _Worded:
    item: Item
    written: set[str]
    stated: set[str]  # in its own lines
    said: set[str]  # in or just before them


def merged(items: Sequence[Item], sentences: Sequence[Sentence]) -> list[Item]:
    """A repeat adds its evidence, and an owner or a date if it has one."""
    names = {stem for name in {s.speaker for s in sentences} for stem in words.content(name or "")}
    kept, by_word = [], defaultdict[str, list[_Worded]](list)
    for item in items:
        aside = names | words.subject(f"{item.due or ''} {RECAPPING}")
        written = words.subject(item.text) - aside
        stated = words.subject(" ".join(sentences[line].text for line in item.lines)) - aside
        around = sentences[max(item.lines[0] - LEAD_IN, 0) : item.lines[-1] + 1]
        new = _Worded(
            item, written, stated, written.union(*(words.subject(s.text) for s in around))
        )
        earlier = (old for word in sorted(written) for old in by_word[word][-MOST_COMPARED:])
        repeated = [old for old in earlier if _repeats(new, old)]
        if not repeated:
            kept.append(item)
            for word in written:
                by_word[word].append(new)
            continue
        first = max(repeated, key=lambda old: len(old.written & written)).item
        if item.outcome != first.outcome:
            # A decision that has changed stands only in its final form.
            first.lines, first.about, first.support = item.lines, item.about, []
            first.text, first.outcome, first.vote = item.text, item.outcome, item.vote
        else:
            first.support += item.lines
        first.owner, first.due = first.owner or item.owner, item.due or first.due
        first.score = max(first.score, item.score)
    return kept


def _repeats(new: _Worded, old: _Worded) -> bool:
    """ "Order gloves" does not repeat "Order masks": one of the two must add nothing."""
    owners = {new.item.owner, old.item.owner}
    if len(owners - {None}) > 1 or new.item.announced or old.item.announced:
        return False
    enough = 1 if len(owners) == 1 and None not in owners else 2
    # Its own lines may show that it adds nothing, though its wording took in something nearby.
    same_lines = len(new.stated) > 1 and new.stated <= old.said
    within = same_lines or new.written <= old.said or old.written <= new.written
    return within and len(new.written & old.written) >= enough

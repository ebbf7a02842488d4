"""Find the phrases with which a treebank opens each relation, for each of its languages."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import py3langid

from hexad_generation.completion.vocabulary import FULL_STOP, Language, Openers
from hexad_generation.parsing.spacing import normalise_spacing
from hexad_training.generation.data import Pair

MAX_PHRASES, MAX_WORDS = 10, 4  # phrases for a class, and words in one
MIN_DOCUMENTS = 3  # documents in which a phrase must open its class
PRECISION = 0.35  # the share of a phrase's uses that must be that class
Phrase = tuple[str, ...]


def find_openers(pairs: Sequence[Pair], known: Openers) -> Openers:
    """Return the `known` openers, with those found in `pairs` replacing them class by class."""
    by_doc: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        by_doc[pair.doc].append(pair)
    by_language: dict[str, list[Pair]] = defaultdict(list)
    for own in by_doc.values():
        sample = " ".join(f"{pair.left} {pair.right}" for pair in own[:20])
        by_language[py3langid.classify(sample)[0]] += own
    # A language with next to no text is a document that was misjudged.
    found = {code: own for code, own in by_language.items() if len(own) > 0.03 * len(pairs)}
    firsts = {
        code: Counter(word for pair in own for word in _words(pair)[:1])
        for code, own in found.items()
    }
    languages = dict(known.languages)
    for code, own in sorted(found.items()):
        others = sum((counts for other, counts in firsts.items() if other != code), Counter[str]())
        common = [word for word, _ in firsts[code].most_common(60) if others[word] < MIN_DOCUMENTS]
        old = languages.get(code) or Language(common=common, joined={}, paused={}, initial={})
        inline = [x for x in own if x.right[0].islower()]
        initial = [x for x in own if x.right[0].isupper() and FULL_STOP.search(x.left)]
        languages[code] = Language(
            common=old.common,
            joined=old.joined | _phrases([x for x in inline if x.left[-1].isalnum()]),
            paused=old.paused | _phrases([x for x in inline if x.left[-1] in ",;"]),
            initial=old.initial | _phrases(initial),
        )
    return Openers(languages=languages)


def _words(pair: Pair) -> Phrase:
    leading = re.match(r"(?:[^\W\d]+(?:'\w+)?,?(?: |$))*", normalise_spacing(pair.right)[0])
    return tuple(leading[0].split()[:MAX_WORDS]) if leading else ()


def _phrases(pairs: Sequence[Pair]) -> dict[str, list[str]]:
    """A phrase counts once in a document, which keeps out names and one writer's habits."""
    uses = {(x.doc, x.target, _words(x)[:size]) for x in pairs for size in range(1, MAX_WORDS + 1)}
    counts: dict[str, Counter[Phrase]] = defaultdict(Counter)
    for _, target, phrase in sorted(uses):
        counts[target][phrase] += bool(phrase)
    # Or a frequent class would own every phrase that it shares with a rare one.
    weights = {target: n**-0.5 for target, n in Counter(x.target for x in pairs).items()}
    totals: dict[Phrase, float] = defaultdict(float)
    for target, own in counts.items():
        for phrase, count in own.items():
            totals[phrase] += count * weights[target]
    found = {}
    for target, own in sorted(counts.items()):
        frequent = (phrase for phrase, count in own.items() if count >= MIN_DOCUMENTS)
        distinctive = {x for x in frequent if own[x] * weights[target] >= PRECISION * totals[x]}
        # Its commonest first word belongs to it, even one such as "and" that others share.
        firsts = [
            (count, x) for x, count in own.items() if len(x) == 1 and count >= 3 * MIN_DOCUMENTS
        ]
        distinctive |= {phrase for _, phrase in sorted(firsts)[-1:]}
        shortest = [
            x for x in distinctive if not any(x[:size] in distinctive for size in range(len(x)))
        ]
        best = sorted(shortest, key=lambda phrase: (-own[phrase], phrase))[:MAX_PHRASES]
        if best:
            found[target] = [" ".join(_completed(phrase, own)) for phrase in best]
    return found


def _completed(phrase: Phrase, counts: Counter[Phrase]) -> Phrase:
    """With the words that nearly always follow it: "due" becomes "due to"."""
    for longer, count in counts.items():
        if longer[:-1] == phrase and count >= 0.8 * counts[phrase]:
            return _completed(longer, counts)
    return phrase

"""How `text-classify` appears in the console, with the words that the purified copies changed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from hexad.pages import tag
from hexad.view import TABLES, ClassifierView, Figure, Row, Scored, control
from hexad_text_defense.words import cleaned

KEY = "A word that most purified copies replaced is struck out."


def _changes(words: list[str], copies: list[str]) -> list[tuple[int, int, str]]:
    """Each stretch of words that most copies replaced in the same way, and by what."""
    changes = Counter[tuple[int, int, str]]()
    for copy in map(str.split, copies):
        matcher = SequenceMatcher(None, [x.lower() for x in words], [x.lower() for x in copy])
        for kind, start, end, first, last in matcher.get_opcodes():
            if kind == "replace" and end - start == last - first:
                changes.update((n, n + 1, copy[first + n - start]) for n in range(start, end))
            elif kind == "replace":
                changes[start, end, " ".join(copy[first:last])] += 1
    return sorted(x for x, count in changes.items() if count > len(copies) / 2)


def _marked(words: list[str], changes: list[tuple[int, int, str]]) -> Iterator[str]:
    at = 0
    for start, end, new in changes:
        yield tag("span", " ".join(words[at:start]))
        yield tag("del", " ".join(words[start:end])) + " " + tag("ins", new)
        at = end
    yield tag("span", " ".join(words[at:]))


def _words_and_changes(result: Scored) -> tuple[list[str], list[tuple[int, int, str]]]:
    assert result.input and result.output
    words = cleaned(result.input.text).split()
    return words, _changes(words, result.output.purified or [])


class ClassifiedView(ClassifierView):
    """Each text with its label, its votes and its certificate."""

    pastes = {"": "One text", **TABLES}
    form = {
        "certify": control("Certify", "Say how many words may be replaced.", common=True),
        "show": control("Show replaced words", "As the purified copies have them.", common=True),
        "text_column": control("Column of texts", common=True),
        "rate": control("Share of words to mask"),
        "rare_rate": control("Share of rare words to mask"),
    }

    def notes(self, result: Scored) -> Iterator[str]:
        assert result.output
        yield from super().notes(result)
        if result.output.reason:
            yield f"Not certified: {result.output.reason}."

    def given(self, result: Scored) -> Row:
        words, changes = _words_and_changes(result)
        replaced = [f"{' '.join(words[a:b])} \u2192 {new}" for a, b, new in changes]
        return {"Text": " ".join(words), "Replaced": replaced}

    def headline(self, result: Scored) -> Row:
        assert result.output
        found = result.output
        return {
            **super().headline(result),
            "Votes": f"{found.votes[found.label]} of {sum(found.votes.values())}",
            "Certified radius, in words": "none" if found.reason else found.certified_radius,
        }

    def figures(self, result: Scored) -> Iterable[Figure]:
        (figure,) = super().figures(result)
        words, changes = _words_and_changes(result)
        figure.html = f'<p class="lead">{" ".join(_marked(words, changes))}</p>'
        figure.html += tag("small", KEY * bool(changes))
        return [figure]

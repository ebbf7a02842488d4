"""Who a name in the talk refers to."""

import re
from collections.abc import Callable, Sequence

from hexad_summarize.text.sentences import Sentence
from hexad_summarize.text.words import EMPTY, NUMBERS, WORD, bare, word_set

_TITLES = word_set("dr mr mrs ms mx prof professor nurse sister councillor judge speaker grad")
_TITLE = r"(?:(?:Dr|Mr|Mrs|Ms|Mx|Prof)\.? )?"
_NO_NAMES = word_set(
    """monday tuesday wednesday thursday friday saturday sunday today tomorrow tonight action item
    note reminder question team people step update later afterwards separately additionally"""
)


class People:
    def __init__(
        self, sentences: Sequence[Sentence], is_ordinary: Callable[[str], bool] = lambda _: False
    ) -> None:
        """`is_ordinary` knows words that have a capital only because they open a sentence."""
        self._is_ordinary = is_ordinary
        self.speakers = list(dict.fromkeys(s.speaker for s in sentences if s.speaker))
        self._lower = {w for s in sentences for w in WORD.findall(s.text) if w.islower()}
        self._cased = any(not sentence.text.islower() for sentence in sentences)
        self._aliases: dict[str, list[str]] = {}
        for speaker in self.speakers:
            for alias in _aliases(speaker):
                self._aliases.setdefault(alias, []).append(speaker)
        known = "|".join(map(re.escape, sorted(self._aliases, key=len, reverse=True))) or "(?!)"
        self._known = re.compile(rf"(?:the |our )?{_TITLE}\b({known})\b", re.I)
        self._other = re.compile(rf"\b{_TITLE}[^\W\d_a-z][^\W\d_]+(?:[ -][^\W\d_a-z][^\W\d_]+)?")

    def marked(self, text: str) -> tuple[str, list[str]]:
        """The text in lower case, with each name as @0, @1...; and whom those stand for."""
        named: list[str] = []

        def mark(name: str) -> str:
            named.append(name)
            return f"@{len(named) - 1}"

        def speaker(found: re.Match[str]) -> str:
            said, people = found[1], self._aliases.get(found[1].lower(), [])
            # "Will you mark it?" names neither Will nor Mark.
            verb = said.lower() in EMPTY and re.match(r" (?:you|do|we|i)\b", text[found.end() :])
            small = said.islower() and " " not in said and (self._cased or said in EMPTY)
            if not people or verb or (small and not people[0].islower()):
                return found[0]
            return mark(people[0] if len(people) == 1 else said)

        def stranger(found: re.Match[str]) -> str:
            words = found[0].split(" ")
            opens = found.string[: found.start()].rstrip()[-1:] in ("", ".", "?", "!")
            ordinary = self._is_word(words[0]) or (opens and self._is_ordinary(words[0]))
            plain = words[: ordinary and not words[0].endswith(".")]
            name = words[len(plain) :]
            if not name or self._is_word(name[-1]):
                return found[0]
            said = " ".join(name)
            full = {x[0] for alias, x in self._aliases.items() if alias.startswith(said.lower())}
            return " ".join(
                [*plain, mark(full.pop() if len(full) == 1 and len(said) > 2 else said)]
            )

        text = text.replace("@", " ")
        text = self._other.sub(stranger, self._known.sub(speaker, text))
        return re.sub(r"(@\d+)(?: @\d+)+", r"\1", text).lower(), named  # one name in two parts

    def names_a_speaker(self, text: str) -> bool:
        return bool(self._known.search(text)) and any(
            name in self.speakers for name in self.marked(text)[1]
        )

    def _is_word(self, word: str) -> bool:
        key = bare(word)
        common = key in EMPTY or key in NUMBERS or key in _NO_NAMES or key in self._lower
        return common or word.isupper() or (len(key) > 6 and key.endswith(("ly", "ing")))


def _aliases(speaker: str) -> set[str]:
    """ "Dr. Ann Lee (Acme)" is also called Ann Lee, Ann and Lee."""
    name = re.sub(r" ?(?:[(|\[@/]| - ).*", "", speaker).lower()
    name = " ".join(reversed(name.split(", ")))
    words = [word for word in re.split(r"[ .]+", name) if word and word not in _TITLES]
    parts = [*words[:1], *words[-1:], " ".join(words), " ".join(words[:2]), name]
    return {part for part in parts if len(part) > 1 and not part.isdigit()}

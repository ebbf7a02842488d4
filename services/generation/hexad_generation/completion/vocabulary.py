"""The language model's tokens, and the phrases with which the treebanks open each relation."""

import re
from functools import lru_cache

import numpy as np
from tokenizers import Tokenizer

from hexad.schema import Schema
from hexad_generation.parsing.framing import Ids
from hexad_generation.runtime.networks import NetworkInfo

FULL_STOP = re.compile(r"""[.!?…]+["'”’»)\]]*$""")  # noqa: RUF001
_BANNED = re.compile(r"^$|[\x00-\x1f\x7f]|[^\S ]|  ")
_MARKS = (("“", "”"), ("(", ")"), ("[", "]"), ("«", "»"))


class Language(Schema):
    """One language's openers: the connectives and other phrases that begin each relation."""

    common: list[str]  # first words that tell it from the others
    # By class, the commonest first: the phrases that follow a word, a pause, and a full stop.
    joined: dict[str, list[str]]
    paused: dict[str, list[str]]
    initial: dict[str, list[str]]


class Openers(Schema):
    """A bundle's openers.json, by language code."""

    languages: dict[str, Language]


class Vocabulary:
    """The language model's tokenizer, with the token classes that decoding bans or looks for."""

    def __init__(self, tokenizer: Tokenizer, info: NetworkInfo, openers: Openers) -> None:
        self._tokenizer, self.pieces, self.ends = tokenizer, info.pieces, info.ends
        self._languages = list(openers.languages.values())
        # Line breaks and tabs as in the paper, and the special tokens.
        self._banned = np.setdiff1d(self._matching(_BANNED), self.ends).astype(int)
        self.specials = np.setdiff1d(self._matching(re.compile(r"\A\Z")), self.ends).astype(int)
        self.word_starts = np.array([x[:1] == " " and x[1:2].isalnum() for x in self.pieces])
        self.sentence_enders = np.union1d(self._matching(FULL_STOP), self.ends).astype(int)
        self.pauses = self._matching(re.compile(r"^ ?[,;:—(]"))
        self.full_stops = self._matching(re.compile(r"^[.!?]"))
        self.word_continuations = self._matching(re.compile(r"^[\w\ufffd]"))
        self._digits = self._matching(re.compile(r"^\d"))
        self._spaced = self._matching(re.compile("^ "))
        self._closing = {b: self._matching(re.compile(re.escape(b))) for _, b in _MARKS}
        self._unquote = self._matching(re.compile('^[^ ]*"'))
        self._anchor = tokenizer.encode("a", add_special_tokens=False).ids
        self.phrase = lru_cache(4096)(self._phrase)

    def _matching(self, pattern: re.Pattern[str]) -> np.ndarray:
        return np.flatnonzero([bool(pattern.search(piece)) for piece in self.pieces])

    def ban(self, logits: np.ndarray, text: str) -> None:
        """Set to -inf, in place, the logits of tokens that may not follow `text`.

        These are control and special tokens, a second space, an unmatched closing mark, and what
        would start a loop: a repeated word or trigram, or a number that runs on.
        """
        logits[self._banned] = -np.inf
        if text.endswith(" "):
            logits[self._spaced] = -np.inf
        for opener, closer in _MARKS:
            if text.count(opener) <= text.count(closer):
                logits[self._closing[closer]] = -np.inf
        if text.count('"') % 2 == 0:
            logits[self._unquote] = -np.inf
        recent = text[-1000:].lower().split()
        triples = zip(recent, recent[1:], recent[2:], strict=False)
        for word in [*recent[-1:], *(c for a, b, c in triples if [a, b] == recent[-2:])]:
            if word := re.sub(r"\W+$", "", word):
                logits[[self.phrase(f" {x}")[0] for x in (word, word.capitalize())]] = -np.inf
        if re.search(r"\d[\d.,]{8}$", text[-9:]):
            logits[self._digits] = -np.inf

    def encode(self, text: str) -> Ids:
        """Return a prompt's token ids, at least two of them."""
        ids = self._tokenizer.encode(text).ids
        # The first token is an attention sink, which 8-bit weights handle badly.
        return ids if len(ids) > 1 else [*self.ends[:1], *ids]

    def bare(self, text: str) -> Ids:
        """Return the token ids of a text that starts a line, without special tokens."""
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _phrase(self, text: str) -> Ids:
        return self._tokenizer.encode(f"a{text}", add_special_tokens=False).ids[len(self._anchor) :]

    def decode(self, ids: Ids) -> str:
        """Return the text of ids as it reads after other text, less any incomplete character."""
        return self._tokenizer.decode([*self._anchor, *ids]).partition("a")[2].rstrip("\ufffd")

    def language(self, log_p: np.ndarray) -> Language:
        """Return the language whose common words are likeliest under the next token's `log_p`."""
        nothing = Language(common=[], joined={}, paused={}, initial={})
        return max(self._languages, key=lambda x: self._expects(x, log_p), default=nothing)

    def fragments(self, language: Language) -> set[int]:
        """Tokens that only begin its common words, as "p" does "pero". The parser misreads them."""
        phrases = (self.phrase(f" {word}") for word in language.common if word.isalpha())
        return {ids[0] for ids in phrases if len(ids) > 1}

    def openers(self, language: Language, target: str, before: str) -> list[Ids]:
        """Return the token ids of the relation's openers, spaced and cased to follow `before`."""
        joined, paused = language.joined.get(target, []), language.paused.get(target, [])
        if before[-1:].isalnum():
            found = [*(f" {x}" for x in joined), *(f", {x}" for x in paused)]
        elif FULL_STOP.search(before):
            own = language.initial.get(target) or paused or joined
            found = [f" {x[0].upper()}{x[1:]}" for x in own]
        else:
            found = [f" {x}" for x in paused or joined]
        return [self.phrase(text) for text in found]

    def _expects(self, language: Language, log_p: np.ndarray) -> float:
        """The mean over its words, since a shared one such as `a` may outweigh all the others."""
        phrases = [self.phrase(f" {word}") for word in language.common]
        whole = [ids[0] for ids in phrases if len(ids) == 1] or [ids[0] for ids in phrases]
        return float(np.sort(log_p[whole])[-5:].mean()) if whole else -np.inf

    def is_intra_sentential(self, target: str | None) -> bool:
        """Whether the relation is seldom a sentence of its own, as a condition is."""
        return any(target in x.joined | x.paused for x in self._languages) and not any(
            target in x.initial for x in self._languages
        )

"""Steer one unit: gather each step's candidates, and ask the parser about them."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hexad_generation.completion import sampling
from hexad_generation.completion.decoder import Context, Decoder, log_softmax
from hexad_generation.completion.endings import words
from hexad_generation.completion.schemas import Decoding
from hexad_generation.completion.vocabulary import Vocabulary
from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import START, Ids
from hexad_generation.parsing.parser import Parser

SIDE = 64  # of the parser's tokens, on either side
USUAL, VAGUE, NEARLY, LEAST = 3, 0.25, 0.9, 0.55  # see _with_openers
WIDE, TIES = 30, 0.6  # see _staleness
RARE = -3.3  # a log-probability; being rarer than this earns a second word no more


class Models:
    def __init__(self, parser: Parser, decoder: Decoder, vocabulary: Vocabulary, context: int):
        self.parser, self.decoder, self.vocabulary = parser, decoder, vocabulary
        self.context, self.stock = context, lru_cache(256)(self._stock)

    def _stock(self, primer: str, opening: tuple[int, ...]) -> np.ndarray:
        """What the model would put after an opening, with a few common words for a prompt."""
        ids = [*self.vocabulary.encode(f"{primer},"), *opening]
        return np.maximum(log_softmax(self.decoder.read(Context(), ids)), RARE)


class Steering:
    def __init__(
        self,
        models: Models,
        options: Decoding,
        context: Context,
        random: np.random.Generator,
        left: Ids,
        target: str | None,
    ) -> None:
        self._models, self._options, self._context, self._random = models, options, context, random
        self._parser, self._vocabulary = models.parser, models.vocabulary
        self._left, self._encoded, self.target = left, models.parser.encode(left), target
        self._enough = options.enough
        self._openers: list[Ids] = []
        self.spread: list[float] = []

    def side(self, text: str) -> Ids:
        return framing.ends(self._parser.framer.ids(text.lstrip(" ,;:")), SIDE)

    def choose(self, before: str, new: Ids, logits: np.ndarray, limit: int) -> Ids:
        """What follows the text `before` the unit and its `new` tokens: a token, or an opener."""
        vocabulary, options, text = self._vocabulary, self._options, self._vocabulary.decode(new)
        vocabulary.ban(logits, before + text)
        if new in self._openers:  # "si" must not grow into "siempre"
            logits[vocabulary.glued] = -np.inf
        log_p = log_softmax(logits)
        tokens = sampling.nucleus(log_p, options).tolist()
        if not self.target or not options.alpha:
            return [tokens[sampling.choose(log_p[tokens], None, options, self._random)]]
        # A bare space changes nothing for the parser, which would use it to put off a choice.
        candidates = [[x] for x in tokens if x == tokens[0] or vocabulary.pieces[x] != " "]
        if not new:
            self._language = vocabulary.language(log_p)
        enough = np.full(len(candidates), self._enough)
        if not new and options.openers:
            candidates, enough = self._with_openers(candidates, before, limit)

        def judge(indices: np.ndarray) -> np.ndarray:
            found = self._fits([new + candidates[index] for index in indices])
            return np.minimum(found - np.log(enough[indices]), 0)

        if options.trace:
            self.spread.append(sampling.spread(judge(np.arange(len(candidates))), options))
        likelihoods = self._likelihoods(candidates, log_p)
        if options.specific and words(text) == 1 and len(candidates) > 1:
            likelihoods -= self._staleness(before, new, np.ravel(candidates), likelihoods)
        return candidates[sampling.choose(likelihoods, judge, options, self._random)]

    def _staleness(
        self, before: str, new: Ids, tokens: np.ndarray, log_p: np.ndarray
    ) -> np.ndarray:
        """How far to hold back each second word, so that no opening becomes a stock phrase."""
        stock = self._models.stock(" ".join(self._language.common[:5]), tuple(new))[tokens]
        held = self._options.specific * stock
        if len(tokens) >= WIDE and (log_p - stock).max() < 1:
            # The model has no preference, and the prompt tells it little, as in a language that it
            # hardly knows. The same word would then win every time, so the prompt breaks the tie.
            ties = np.random.default_rng(zlib.crc32(before.encode()))
            held -= ties.gumbel(scale=TIES, size=len(tokens))
        return held

    def _with_openers(
        self, candidates: list[Ids], before: str, limit: int
    ) -> tuple[list[Ids], np.ndarray]:
        """The first candidates, and how sure of each the parser must be.

        "And" never makes it as sure as "because" does. So an opener, and the rest of the unit, need
        only do nearly as well as the relation's usual openers, or stilted wordings would win. But
        the bar stays over a half, where no other label can be ahead.
        """
        assert self.target
        phrases = self._vocabulary.openers(self._language, self.target, before)
        if not (phrases := [ids for ids in phrases if len(ids) <= limit]):
            return candidates, np.full(len(candidates), self._enough)
        self._openers = phrases
        fits = np.exp(self._fits(phrases[:USUAL]))
        # The commonest sets the bar, unless it is as vague as Spanish "con".
        usual = NEARLY * (fits[0] if fits[0] >= VAGUE else np.median(fits))
        self._enough = min(max(usual, LEAST), self._enough)
        fragments = self._vocabulary.fragments(self._language)
        others = [ids for ids in candidates if ids not in phrases and ids[0] not in fragments]
        bars = np.repeat([self._enough, self._options.enough], [len(phrases), len(others)])
        bars[0] = min(bars[0], VAGUE)  # what follows it can still settle the nuclearity
        return phrases + others, bars

    def _fits(self, units: Sequence[Ids]) -> np.ndarray:
        """The relation's log-probability for each way of beginning the unit."""
        assert self.target
        rights = [self.side(self._vocabulary.decode(ids)) for ids in units]
        found = map(self._parser.log_probabilities, self._parser.after(self._encoded, rights))
        return np.array(list(found))[:, self._parser.classes.index(self.target)]

    def _likelihoods(self, candidates: list[Ids], log_p: np.ndarray) -> np.ndarray:
        """A phrase's is that of all its tokens."""
        found = log_p[[ids[0] for ids in candidates]]
        if long := [index for index, ids in enumerate(candidates) if len(ids) > 1]:
            tried = self._models.decoder.try_out(self._context, [candidates[x][:-1] for x in long])
            for index, logits in zip(long, tried, strict=True):
                found[index] += log_softmax(logits)[range(len(logits)), candidates[index][1:]].sum()
        return found

    def starts_unit(self, text: str, at: int) -> bool:
        """Whether the segmenter begins another unit at the first word from `at` on."""
        tokens = self._parser.framer.tokens(text)
        after = np.flatnonzero(tokens.opens & (tokens.places >= at))
        if not len(after):
            return False
        start = max(0, after[0] - SIDE)
        (outputs,) = self._parser.after(self._encoded, [tokens.ids[start : after[0] + SIDE]])
        return bool(outputs[1 + after[0] - start, START] > 0)

    def relation(self, text: str) -> dict[str, float]:
        """As rst-relation gives it."""
        return self._parser.relation(self._parser.pair(self._left, self.side(text)))

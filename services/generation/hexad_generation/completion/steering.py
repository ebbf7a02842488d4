"""Steer one unit: gather each step's candidates, and score them with the parser."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hexad_generation.completion import sampling
from hexad_generation.completion.decoder import Decoder, DecoderState, log_softmax
from hexad_generation.completion.endings import count_words
from hexad_generation.completion.schemas import CompletionOptions
from hexad_generation.completion.vocabulary import Vocabulary
from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import START, Ids
from hexad_generation.parsing.parser import Parser

SIDE_TOKENS = 64  # of the parser's tokens, on either side
# See _with_openers.
COMMON_OPENERS, VAGUE_PROBABILITY, TARGET_FRACTION, MIN_TARGET = 3, 0.25, 0.9, 0.55
FLAT_NUCLEUS, TIE_NOISE = 30, 0.6  # see _genericness_penalty
MIN_PRIOR = -3.3  # a log-probability; being rarer than this earns a second word no more


class Models:
    """What all completions share: the parser, the language model and its `context` in tokens."""

    def __init__(self, parser: Parser, decoder: Decoder, vocabulary: Vocabulary, context: int):
        self.parser, self.decoder, self.vocabulary = parser, decoder, vocabulary
        self.context, self.prior = context, lru_cache(256)(self._prior)

    def _prior(self, neutral_prompt: str, opening: tuple[int, ...]) -> np.ndarray:
        """Return the log-probabilities after an opening under a neutral prompt of common words."""
        ids = [*self.vocabulary.encode(f"{neutral_prompt},"), *opening]
        return np.maximum(log_softmax(self.decoder.read(DecoderState(), ids)), MIN_PRIOR)


class Steering:
    """Chooses a unit's tokens to give it the relation `target` to `left`; None is unsteered."""

    def __init__(
        self,
        models: Models,
        options: CompletionOptions,
        state: DecoderState,
        random: np.random.Generator,
        left: Ids,
        target: str | None,
    ) -> None:
        self._models, self._options, self._state, self._random = models, options, state, random
        self._parser, self._vocabulary = models.parser, models.vocabulary
        self._left, self._encoded, self.target = left, models.parser.encode(left), target
        self._ceiling = options.enough
        self._openers: list[Ids] = []
        self.spread: list[float] = []

    def unit_ids(self, text: str) -> Ids:
        """Return a unit's text as the parser's token ids, truncated to SIDE_TOKENS."""
        return framing.truncate_middle(
            self._parser.pair_tokenizer.ids(text.lstrip(" ,;:")), SIDE_TOKENS
        )

    def choose(self, before: str, new: Ids, logits: np.ndarray, limit: int) -> Ids:
        """Return the next token, or an opener of up to `limit` tokens, given the next `logits`.

        `before` is the text before the unit, and `new` the unit's tokens so far.
        """
        vocabulary, options, text = self._vocabulary, self._options, self._vocabulary.decode(new)
        vocabulary.ban(logits, before + text)
        if new in self._openers:  # "si" must not grow into "siempre"
            logits[vocabulary.word_continuations] = -np.inf
        log_p = log_softmax(logits)
        tokens = sampling.nucleus(log_p, options).tolist()
        if not self.target or not options.alpha:
            return [tokens[sampling.choose(log_p[tokens], None, options, self._random)]]
        # A bare space changes nothing for the parser, which would use it to put off a choice.
        candidates = [[x] for x in tokens if x == tokens[0] or vocabulary.pieces[x] != " "]
        if not new:
            self._language = vocabulary.language(log_p)
        ceilings = np.full(len(candidates), self._ceiling)
        if not new and options.openers:
            candidates, ceilings = self._with_openers(candidates, before, limit)

        def scorer(indices: np.ndarray) -> np.ndarray:
            found = self._relation_log_probs([new + candidates[index] for index in indices])
            return np.minimum(found - np.log(ceilings[indices]), 0)

        if options.trace:
            self.spread.append(sampling.spread(scorer(np.arange(len(candidates))), options))
        likelihoods = self._likelihoods(candidates, log_p)
        if options.specific and count_words(text) == 1 and len(candidates) > 1:
            likelihoods -= self._genericness_penalty(before, new, np.ravel(candidates), likelihoods)
        return candidates[sampling.choose(likelihoods, scorer, options, self._random)]

    def _genericness_penalty(
        self, before: str, new: Ids, tokens: np.ndarray, log_p: np.ndarray
    ) -> np.ndarray:
        """Penalise second words that are likely after any prompt, so that openings stay varied."""
        prior = self._models.prior(" ".join(self._language.common[:5]), tuple(new))[tokens]
        penalty = self._options.specific * prior
        if len(tokens) >= FLAT_NUCLEUS and (log_p - prior).max() < 1:
            # The model has no preference, and the prompt tells it little, as in a language that it
            # hardly knows. The same word would then win every time, so the prompt breaks the tie.
            ties = np.random.default_rng(zlib.crc32(before.encode()))
            penalty -= ties.gumbel(scale=TIE_NOISE, size=len(tokens))
        return penalty

    def _with_openers(
        self, candidates: list[Ids], before: str, limit: int
    ) -> tuple[list[Ids], np.ndarray]:
        """Return the first candidates, and the probability at which each one's score saturates.

        "And" never makes the parser as sure as "because" does. So an opener, and the rest of the
        unit, need only do nearly as well as the relation's usual openers, or stilted wordings would
        win. But the ceiling stays over a half, where no other label can be ahead.
        """
        assert self.target
        phrases = self._vocabulary.openers(self._language, self.target, before)
        if not (phrases := [ids for ids in phrases if len(ids) <= limit]):
            return candidates, np.full(len(candidates), self._ceiling)
        self._openers = phrases
        probabilities = np.exp(self._relation_log_probs(phrases[:COMMON_OPENERS]))
        # The commonest sets the ceiling, unless it is as vague as Spanish "con".
        usual = TARGET_FRACTION * (
            probabilities[0] if probabilities[0] >= VAGUE_PROBABILITY else np.median(probabilities)
        )
        self._ceiling = min(max(usual, MIN_TARGET), self._ceiling)
        fragments = self._vocabulary.fragments(self._language)
        others = [ids for ids in candidates if ids not in phrases and ids[0] not in fragments]
        ceilings = np.repeat([self._ceiling, self._options.enough], [len(phrases), len(others)])
        # What follows it can still settle the nuclearity.
        ceilings[0] = min(ceilings[0], VAGUE_PROBABILITY)
        return phrases + others, ceilings

    def _relation_log_probs(self, units: Sequence[Ids]) -> np.ndarray:
        """The relation's log-probability for each way of beginning the unit."""
        assert self.target
        rights = [self.unit_ids(self._vocabulary.decode(ids)) for ids in units]
        found = map(self._parser.log_probabilities, self._parser.run_rights(self._encoded, rights))
        return np.array(list(found))[:, self._parser.classes.index(self.target)]

    def _likelihoods(self, candidates: list[Ids], log_p: np.ndarray) -> np.ndarray:
        """A phrase's is that of all its tokens."""
        found = log_p[[ids[0] for ids in candidates]]
        if long := [index for index, ids in enumerate(candidates) if len(ids) > 1]:
            tried = self._models.decoder.score_phrases(
                self._state, [candidates[x][:-1] for x in long]
            )
            for index, logits in zip(long, tried, strict=True):
                found[index] += log_softmax(logits)[range(len(logits)), candidates[index][1:]].sum()
        return found

    def starts_unit(self, text: str, at: int) -> bool:
        """Whether the segmenter begins another unit at the first word from `at` on."""
        tokens = self._parser.pair_tokenizer.tokens(text)
        after = np.flatnonzero(tokens.can_start & (tokens.offsets >= at))
        if not len(after):
            return False
        start = max(0, after[0] - SIDE_TOKENS)
        (outputs,) = self._parser.run_rights(
            self._encoded, [tokens.ids[start : after[0] + SIDE_TOKENS]]
        )
        return bool(outputs[1 + after[0] - start, START] > 0)

    def relation(self, text: str) -> dict[str, float]:
        """Return each label's probability for the unit `text`, as rst-relation gives them."""
        return self._parser.relation(self._parser.run_pair(self._left, self.unit_ids(text)))

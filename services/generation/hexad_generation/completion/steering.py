"""Steer one unit: gather each step's candidates, and score them with the parser."""

import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from hexad_generation.completion import sampling
from hexad_generation.completion.chat import ChatTemplate
from hexad_generation.completion.decoder import Decoder, DecoderState, log_softmax
from hexad_generation.completion.endings import count_words
from hexad_generation.completion.schemas import Mix
from hexad_generation.completion.vocabulary import Vocabulary
from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import START, Ids
from hexad_generation.parsing.labels import label_of
from hexad_generation.parsing.parser import Parser
from hexad_generation.parsing.segments import segment, token_scores

SIDE_TOKENS = 64  # of the parser's tokens, on either side
# See _with_openers.
COMMON_OPENERS, VAGUE_PROBABILITY, TARGET_FRACTION, MIN_TARGET = 3, 0.25, 0.9, 0.55
FLAT_NUCLEUS, TIE_NOISE = 30, 0.6  # see _genericness_penalty
MIN_PRIOR = -3.3  # a log-probability; being rarer than this earns a second word no more


class Models:
    """What all completions share: the parser, the language model and its `context` in tokens."""

    def __init__(
        self,
        parser: Parser,
        decoder: Decoder,
        vocabulary: Vocabulary,
        context: int,
        chat: ChatTemplate | None,
        primers: Mapping[str, str],
    ) -> None:
        self.parser, self.decoder, self.vocabulary = parser, decoder, vocabulary
        self.context, self.chat, self.defaults = context, chat, parser.config.steering
        encode = chat.marked if chat else vocabulary.encode
        self._primers = {name: tuple(encode(text)) for name, text in primers.items()}
        self.prior = lru_cache(256)(self._prior)

    def primer(self, target: str | None) -> tuple[int, ...]:
        """Return the token ids of a relation's examples, or none."""
        return self._primers.get(target or "", ())

    def _prior(self, neutral_prompt: str, opening: tuple[int, ...]) -> np.ndarray:
        """Return the log-probabilities after an opening under a neutral prompt of common words."""
        ids = [*self.vocabulary.encode(f"{neutral_prompt},"), *opening]
        return np.maximum(log_softmax(self.decoder.read(DecoderState(), ids)), MIN_PRIOR)


def before_relation(parser: Parser, sentence: str, target: str | None) -> str:
    """Return a sentence up to its first unit that has the relation to the text before it."""
    tokens = parser.pair_tokenizer.tokens(sentence)
    if not tokens.ids or not target:
        return sentence
    (outputs,) = token_scores(parser, [tokens.ids], lambda _: None)
    for first, end in pairwise([*segment(sentence, tokens, outputs)[1:], len(tokens.ids)]):
        left, right = tokens.ids[:first][-SIDE_TOKENS:], tokens.ids[first:end][:SIDE_TOKENS]
        label = next(iter(parser.relation(parser.run_pair(left, right))))
        if label.rpartition("_")[0] == target.rpartition("_")[0]:
            return sentence[: tokens.offsets[first]]
    return sentence


class Steering:
    """Chooses a unit's tokens to give it the relation `target` to `left`; None is unsteered."""

    def __init__(
        self,
        models: Models,
        options: Mix,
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
        self.must_open = False  # whether the unit has to begin with one of its openers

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
        if not self.target or not options.alpha:
            return [sampling.draw(log_p, options, self._random)]
        tokens = sampling.nucleus(log_p, options).tolist()
        # A bare space changes nothing for the parser, which would use it to put off a choice.
        candidates = [[x] for x in tokens if x == tokens[0] or vocabulary.pieces[x] != " "]
        if not new:
            self._language = vocabulary.language(log_p)
        ceilings = np.full(len(candidates), self._ceiling)
        if not new and options.openers:
            candidates, ceilings = self._with_openers(candidates, before, limit)

        def parsed(indices: np.ndarray) -> np.ndarray:
            found = self._relation_log_probs([new + candidates[index] for index in indices])
            return np.minimum(found - np.log(ceilings[indices]), 0)

        def scorer(indices: np.ndarray) -> np.ndarray:
            """A phrase's later tokens are counted here, so that a hopeless one is never read."""
            later = self._later_log_probs([candidates[index] for index in indices])
            weight = (1 - options.alpha) * options.parser_temperature / options.alpha
            return parsed(indices) + weight * later

        if options.trace:
            self.spread.append(sampling.spread(parsed(np.arange(len(candidates))), options))
        likelihoods = log_p[[ids[0] for ids in candidates]]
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
        others = [] if self.must_open else others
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

    def _later_log_probs(self, candidates: list[Ids]) -> np.ndarray:
        """The log-probability of each candidate's tokens after its first."""
        found = np.zeros(len(candidates))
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

    def relation(self, text: str) -> tuple[str, str, float]:
        """Return the class of the unit `text`, with its label and score as in rst-relation."""
        parser = self._parser
        outputs = parser.run_pair(self._left, self.unit_ids(text))
        label, score = next(iter(parser.relation(outputs).items()))
        ranked = (parser.classes[x] for x in np.argsort(-parser.log_probabilities(outputs)))
        return next(name for name in ranked if label_of(name) == label), label, score

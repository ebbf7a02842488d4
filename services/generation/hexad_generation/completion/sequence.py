"""Generate one completion, an elementary discourse unit (EDU) for each relation."""

import re
import zlib
from collections.abc import Callable, Generator

import numpy as np

from hexad.errors import BadInput
from hexad_generation.completion.decoder import DecoderState, log_softmax
from hexad_generation.completion.endings import UnitEndDetector, count_words, cut_at_stop
from hexad_generation.completion.schemas import (
    MAX_UNITS,
    CompletionOptions,
    CompletionResult,
    GeneratedUnit,
    Prompt,
    split_relations,
)
from hexad_generation.completion.steering import SIDE_TOKENS, Models, Steering
from hexad_generation.parsing import labels
from hexad_generation.parsing.framing import Ids

UNIT_TOKENS = 30
# Words in a steered unit, and after its opener: no bare connective.
MIN_WORDS, WORDS_AFTER_OPENER = 6, 2
MIN_FULL_STOP_PROBABILITY = 0.02  # a full stop's probability where a sentence could end
# It yields all the tokens so far, and is sent the logits of the next.
Steps = Generator[Ids, np.ndarray, CompletionResult]


class Completion:
    """One request's generation. `emit` is called with each piece of text once it is final."""

    def __init__(
        self, models: Models, item: Prompt, options: CompletionOptions, emit: Callable[[str], None]
    ) -> None:
        self.state = DecoderState()
        self._models, self._item, self._options, self._emit = models, item, options, emit
        self._prompt = item.prompt.rstrip()
        self._done = self._sent = ""  # the finished units, and what the client has
        self._stopped, self._generated = False, 0
        prompt = zlib.crc32(self._prompt.encode())
        self._random = np.random.default_rng([options.seed % 2**64, prompt])

    def steps(self) -> Steps:
        """Generate as a coroutine: yield all token ids so far, and receive the next logits."""
        models, options = self._models, self._options
        names = split_relations(self._item.relation or options.relation) or [labels.NONE]
        if len(names) > MAX_UNITS:
            raise BadInput(f"relation: there are {len(names)}, and the most is {MAX_UNITS}")
        targets = [labels.resolve(name, models.parser.classes) for name in names]
        budget = options.max_tokens or UNIT_TOKENS * len(targets)
        size = self._check(budget)
        units, left, whole = [], self._last_sentence(), True
        for index, target in enumerate(targets):
            steering = Steering(models, options, self.state, self._random, left, target)
            limit = budget - self._generated if options.max_tokens else UNIT_TOKENS
            text, ended = yield from self._unit(steering, limit)
            following = targets[index + 1 :]
            last = not following or self._generated >= budget
            whole &= ended and not (last and following)
            if ended and not last:
                text = self._joined(text, following[0])
            self._send(text, last=last)
            units.append(self._generated_unit(steering, self._shown(text)[: len(self._sent)]))
            self._done += text
            if self._stopped or last:
                break
            left = steering.unit_ids(text)
        return CompletionResult(
            completion=self._sent,
            relation=units[0].relation,
            finish_reason="stop" if self._stopped or whole else "length",
            prompt_tokens=size,
            completion_tokens=self._generated,
            units=units,
        )

    def _check(self, budget: int) -> int:
        if not self._models.parser.pair_tokenizer.ids(self._prompt[-2000:]):
            raise BadInput("prompt: it is empty; give some text to continue")
        size, context = len(self._models.vocabulary.encode(self._prompt)), self._models.context
        if size + budget > context:
            raise BadInput(
                f"prompt: its {size:,} tokens and the {budget:,} to write are past the model's "
                f"context of {context:,}; shorten it, or lower max_tokens"
            )
        return size

    def _last_sentence(self) -> Ids:
        """What the first unit relates to. After a title such as "Dr." there is no break."""
        last = re.split(r"(?<=[^\WA-Z]{3}[.!?])\s+|\n+(?=\s*[^\sa-z])", self._prompt[-2000:])[-1]
        return self._models.parser.pair_tokenizer.ids(last)[-SIDE_TOKENS:]

    def _unit(self, steering: Steering, limit: int) -> Generator[Ids, np.ndarray, tuple[str, bool]]:
        """Its text, and whether it ended by itself."""
        vocabulary, before = self._models.vocabulary, self._prompt + self._done
        ids, text, min_words = vocabulary.encode(before), "", self._options.min_words or 1
        new: Ids = []
        limit = min(limit, self._models.context - len(ids))
        ending = UnitEndDetector(self._options, steering.starts_unit)
        while len(new) < limit and not self._stopped:
            logits = (yield ids + new).copy()
            if count_words(text) < min_words:
                logits[vocabulary.sentence_enders] = -np.inf
                if new:  # or the model would fill the words by starting another unit
                    logits[vocabulary.pauses] = -np.inf
            elif (
                np.exp(log_softmax(logits)[vocabulary.full_stops]).sum()
                >= MIN_FULL_STOP_PROBABILITY
            ):
                ending.add_candidate(text)
            chosen = steering.choose(before, new, logits, limit)
            new += chosen
            self._generated += len(chosen)
            text, over = vocabulary.decode(new), chosen[0] in vocabulary.ends
            if steering.target and new == chosen and not self._options.min_words:
                min_words = max(count_words(text) + WORDS_AFTER_OPENER, MIN_WORDS)
            if whole := ending.find(text, last=over or len(new) >= limit):
                return whole, True
            if over:
                return text, True
            self._send(ending.stable_prefix(text), last=False)
        return text, False

    def _joined(self, text: str, following: str | None) -> str:
        """A relation that seldom has a sentence to itself goes on with this one."""
        if text.endswith(".") and self._models.vocabulary.is_intra_sentential(following):
            return f"{text.rstrip('.')},"
        return text

    def _shown(self, text: str) -> str:
        """A prompt that ends in a space needs no second one."""
        spaced = self._item.prompt != self._prompt
        return (self._done + text).lstrip(" " if spaced else "")

    def _send(self, text: str, *, last: bool) -> None:
        whole, self._stopped = cut_at_stop(self._shown(text), self._options.stop, last=last)
        if len(whole) > len(self._sent):
            self._emit(whole[len(self._sent) :])
            self._sent = whole

    def _generated_unit(self, steering: Steering, shown: str) -> GeneratedUnit:
        text = shown[len(self._shown("")) :]
        scores = steering.relation(text) if count_words(text) else {}
        relation, score = next(iter(scores.items()), (None, None))
        asked = steering.target and labels.label_of(steering.target)
        return GeneratedUnit(
            text=text, asked=asked, relation=relation, score=score, spread=steering.spread
        )

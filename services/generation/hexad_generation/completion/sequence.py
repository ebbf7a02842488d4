"""Write one completion, a unit for each relation."""

import re
import zlib
from collections.abc import Callable, Generator

import numpy as np

from hexad.errors import BadInput
from hexad_generation.completion.decoder import Context, log_softmax
from hexad_generation.completion.endings import Ending, before_stop, words
from hexad_generation.completion.schemas import (
    MOST_UNITS,
    Completed,
    Decoding,
    Prompt,
    Written,
    split_relations,
)
from hexad_generation.completion.steering import SIDE, Models, Steering
from hexad_generation.parsing import labels
from hexad_generation.parsing.framing import Ids

UNIT_TOKENS = 30
FEWEST, MORE_WORDS = 6, 2  # words in a steered unit, and after its opener: no bare connective
COMPLETE = 0.02  # a full stop's probability where a sentence could end
# It yields all the tokens so far, and is sent the logits of the next.
Steps = Generator[Ids, np.ndarray, Completed]


class Completion:
    def __init__(
        self, models: Models, item: Prompt, options: Decoding, emit: Callable[[str], None]
    ) -> None:
        self.context = Context()
        self._models, self._item, self._options, self._emit = models, item, options, emit
        self._prompt = item.prompt.rstrip()
        self._done = self._sent = ""  # the finished units, and what the client has
        self._stopped, self._spent = False, 0
        prompt = zlib.crc32(self._prompt.encode())
        self._random = np.random.default_rng([options.seed % 2**64, prompt])

    def steps(self) -> Steps:
        models, options = self._models, self._options
        names = split_relations(self._item.relation or options.relation) or [labels.NONE]
        if len(names) > MOST_UNITS:
            raise BadInput(f"relation: there are {len(names)}, and the most is {MOST_UNITS}")
        targets = [labels.resolve(name, models.parser.classes) for name in names]
        budget = options.max_tokens or UNIT_TOKENS * len(targets)
        size = self._check(budget)
        units, left, whole = [], self._last_sentence(), True
        for index, target in enumerate(targets):
            steering = Steering(models, options, self.context, self._random, left, target)
            limit = budget - self._spent if options.max_tokens else UNIT_TOKENS
            text, ended = yield from self._unit(steering, limit)
            following = targets[index + 1 :]
            last = not following or self._spent >= budget
            whole &= ended and not (last and following)
            if ended and not last:
                text = self._joined(text, following[0])
            self._send(text, last=last)
            units.append(self._written(steering, self._shown(text)[: len(self._sent)]))
            self._done += text
            if self._stopped or last:
                break
            left = steering.side(text)
        return Completed(
            completion=self._sent,
            relation=units[0].relation,
            finish_reason="stop" if self._stopped or whole else "length",
            prompt_tokens=size,
            completion_tokens=self._spent,
            units=units,
        )

    def _check(self, budget: int) -> int:
        if not self._models.parser.framer.ids(self._prompt[-2000:]):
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
        return self._models.parser.framer.ids(last)[-SIDE:]

    def _unit(self, steering: Steering, limit: int) -> Generator[Ids, np.ndarray, tuple[str, bool]]:
        """Its text, and whether it ended by itself."""
        vocabulary, before = self._models.vocabulary, self._prompt + self._done
        ids, text, fewest = vocabulary.encode(before), "", self._options.min_words or 1
        new: Ids = []
        limit = min(limit, self._models.context - len(ids))
        ending = Ending(self._options, steering.starts_unit)
        while len(new) < limit and not self._stopped:
            logits = (yield ids + new).copy()
            if words(text) < fewest:
                logits[vocabulary.closers] = -np.inf
                if new:  # or the model would fill the words by starting another unit
                    logits[vocabulary.pauses] = -np.inf
            elif np.exp(log_softmax(logits)[vocabulary.full_stops]).sum() >= COMPLETE:
                ending.could_end(text)
            chosen = steering.choose(before, new, logits, limit)
            new += chosen
            self._spent += len(chosen)
            text, over = vocabulary.decode(new), chosen[0] in vocabulary.ends
            if steering.target and new == chosen and not self._options.min_words:
                fewest = max(words(text) + MORE_WORDS, FEWEST)
            if whole := ending.find(text, last=over or len(new) >= limit):
                return whole, True
            if over:
                return text, True
            self._send(ending.settled(text), last=False)
        return text, False

    def _joined(self, text: str, following: str | None) -> str:
        """A relation that seldom has a sentence to itself goes on with this one."""
        if text.endswith(".") and self._models.vocabulary.goes_on(following):
            return f"{text.rstrip('.')},"
        return text

    def _shown(self, text: str) -> str:
        """A prompt that ends in a space needs no second one."""
        spaced = self._item.prompt != self._prompt
        return (self._done + text).lstrip(" " if spaced else "")

    def _send(self, text: str, *, last: bool) -> None:
        whole, self._stopped = before_stop(self._shown(text), self._options.stop, last=last)
        if len(whole) > len(self._sent):
            self._emit(whole[len(self._sent) :])
            self._sent = whole

    def _written(self, steering: Steering, shown: str) -> Written:
        text = shown[len(self._shown("")) :]
        scores = steering.relation(text) if words(text) else {}
        relation, score = next(iter(scores.items()), (None, None))
        asked = steering.target and labels.label_of(steering.target)
        return Written(
            text=text, asked=asked, relation=relation, score=score, spread=steering.spread
        )

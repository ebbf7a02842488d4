"""Generate one completion, an elementary discourse unit (EDU) for each relation."""

import zlib
from collections.abc import Callable, Generator

import numpy as np

from hexad.errors import BadInput
from hexad_generation.completion import sampling
from hexad_generation.completion.decoder import DecoderState, log_softmax
from hexad_generation.completion.endings import UnitEndDetector, count_words, cut_at_stop
from hexad_generation.completion.passage import passage_of
from hexad_generation.completion.schemas import (
    MAX_UNITS,
    CompletionOptions,
    CompletionResult,
    GeneratedUnit,
    Prompt,
    split_relations,
)
from hexad_generation.completion.steering import SIDE_TOKENS, Models, Steering, before_relation
from hexad_generation.parsing import labels
from hexad_generation.parsing.framing import Ids

UNIT_TOKENS, REPLY_UNIT_TOKENS, REPLY_TOKENS = 30, 60, 512  # the last is an unsteered reply's
WORDS_AFTER_OPENER = 2  # in a steered unit: no bare connective
MIN_FULL_STOP_PROBABILITY = 0.02  # a full stop's probability where a sentence could end
REREAD_TOKENS = 100  # the longest passage that is read again after each new unit's primer
# It yields all the tokens so far, and is sent the logits of the next.
Steps = Generator[Ids, np.ndarray, CompletionResult]
Written = Generator[Ids, np.ndarray, tuple[str, bool]]  # a text, and whether it ended by itself


class Completion:
    """One alternative's generation. `emit` is called with each piece of text once it is final."""

    def __init__(
        self,
        models: Models,
        item: Prompt,
        options: CompletionOptions,
        emit: Callable[[str], None],
        alternative: int = 0,
    ) -> None:
        self.state = DecoderState()
        self._models, self._item, self._options, self._emit = models, item, options, emit
        self._mix, self._alternative = options.mix(models.defaults), alternative
        self._rank = 0 if options.temperature else alternative  # see _choose
        self._done = self._sent = ""  # the finished units, and what the client has
        self._stopped, self._generated = False, 0

    def steps(self) -> Steps:
        """Generate as a coroutine: yield all token ids so far, and receive the next logits."""
        models, options, targets = self._models, self._options, self._targets()
        passage = self._passage = passage_of(self._item, models.chat, targets[0])
        self._prompt = passage.text.rstrip()
        seeds = [(options.seed or 0) % 2**64, zlib.crc32(self._prompt.encode()), self._alternative]
        self._random = np.random.default_rng(seeds)
        if not (left := models.parser.pair_tokenizer.ids(passage.last_sentence)[-SIDE_TOKENS:]):
            raise BadInput("prompt: it is empty; give some text to continue")
        size, free = len(self._ids(self._prompt)), bool(passage.chat) and not any(targets)
        each = REPLY_UNIT_TOKENS if passage.chat else UNIT_TOKENS
        if free:
            each, targets = max(1, min(REPLY_TOKENS, models.context - size)), [None]
        leads = bool(targets[0]) and not self._prompt
        budget = options.max_tokens or each * (len(targets) + leads)
        self._reserve(size, budget)
        units, notes, whole = [], list(passage.notes), True
        if leads:
            self._done = yield from self._lead(left, targets[0], options.max_tokens or each)
            self._send("", last=False)
            left = models.parser.pair_tokenizer.ids(self._done)[-SIDE_TOKENS:]
        lead = self._shown("")
        for index, target in enumerate(targets):
            steering = Steering(models, self._mix, self.state, self._random, left, target)
            limit = budget - self._generated if options.max_tokens else each
            text, ended = yield from (self._reply(limit) if free else self._unit(steering, limit))
            following = targets[index + 1 :]
            last = not following or self._generated >= budget
            whole &= ended and not (last and following)
            if ended and not last:
                text = self._joined(text, following[0])
            self._send(text, last=last)
            name = f"Unit {index + 1}" if len(targets) > 1 else "The completion"
            units.append(self._generated_unit(steering, text, name, notes))
            self._done += text
            if self._stopped or last:
                break
            left = steering.unit_ids(text)
        if cut := not (self._stopped or whole):
            notes.append(
                "It was cut off at its limit of tokens; a higher max_tokens lets it finish."
            )
        return CompletionResult(
            completion=self._sent,
            relation=units[0].relation,
            finish_reason="length" if cut else "stop",
            prompt_tokens=size,
            completion_tokens=self._generated,
            units=[GeneratedUnit(text=self._sent[: len(lead)])] * leads + units,
            notes=notes,
            seed=options.seed,
        )

    def _targets(self) -> list[str | None]:
        names = split_relations(self._item.relation or self._options.relation) or [labels.NONE]
        if len(names) > MAX_UNITS:
            raise BadInput(f"relation: there are {len(names)}, and the most is {MAX_UNITS}")
        return [labels.resolve(name, self._models.parser.classes) for name in names]

    def _reserve(self, size: int, budget: int) -> None:
        if size + budget > (context := self._models.context):
            raise BadInput(
                f"{'messages' if self._item.messages else 'prompt'}: its {size:,} tokens and the "
                f"{budget:,} to write are past the model's context of {context:,}; shorten it, or "
                "lower max_tokens"
            )
        self.state.most = size + budget

    def _ids(self, text: str) -> Ids:
        vocabulary, chat = self._models.vocabulary, self._passage.chat
        return chat + vocabulary.bare(text) if chat else vocabulary.encode(text)

    def _primed(self, text: str, steering: Steering, limit: int) -> Ids:
        """A text's ids, after examples of the relation if the options ask for those.

        Where they cannot be shown, only an opener tells the language model what is wanted.
        """
        ids, models = self._ids(text), self._models
        if not self._mix.primer:
            return ids
        primer = () if self._passage.chat else models.primer(steering.target)
        size = len(primer) + len(ids) + limit
        if not primer or size > models.context or (self._done and len(ids) > REREAD_TOKENS):
            steering.must_open = True
            return ids
        self.state.most = max(self.state.most, size)
        models.decoder.start_with(self.state, primer)
        return [*primer, *models.vocabulary.bare(text)]

    def _penalised(self, logits: np.ndarray, written: Ids) -> np.ndarray:
        """A copy, less OpenAI's penalties for the tokens that were `written`."""
        logits, options = logits.copy(), self._options
        tokens, counts = np.unique(np.array(written, int), return_counts=True)
        logits[tokens] -= options.presence_penalty + options.frequency_penalty * counts
        return logits

    def _choose(self, choose: Callable[[], Ids], logits: np.ndarray, *, free: bool) -> Ids:
        """Greedy alternatives part at the first word that is `free`: the nth takes its nth best."""
        chosen, vocabulary = choose(), self._models.vocabulary
        if self._rank and free and vocabulary.word_starts[chosen[0]]:
            logits[~vocabulary.word_starts] = -np.inf
            for _ in range(self._rank):
                logits[chosen[0]] = -np.inf
                chosen = choose()
            self._rank = 0
        return chosen

    def _reply(self, limit: int) -> Written:
        """An unsteered answer in a chat: whatever the model writes, until it ends its turn."""
        vocabulary, ids, text = self._models.vocabulary, self._ids(self._prompt), ""
        new: Ids = []

        def choose() -> Ids:
            return [sampling.draw(log_softmax(logits), self._mix, self._random)]

        while len(new) < limit and not self._stopped:
            logits = self._penalised((yield ids + new), new)
            logits[vocabulary.specials] = -np.inf
            new += self._choose(choose, logits, free=True)
            self._generated += 1
            if new[-1] in vocabulary.ends:
                return text, True
            self._send(text := vocabulary.decode(new), last=False)
        return text, False

    def _lead(self, left: Ids, target: str | None, limit: int) -> Generator[Ids, np.ndarray, str]:
        """The clause that answers a chat, and to which the steered unit will relate.

        It is the model's own first sentence, up to any unit that is already in the relation.
        """
        steering = Steering(self._models, self._mix, self.state, self._random, left, None)
        sentence, _ = yield from self._unit(steering, limit, lead=True)
        return before_relation(self._models.parser, sentence, target).rstrip(" .!:")

    def _unit(self, steering: Steering, limit: int, *, lead: bool = False) -> Written:
        vocabulary, before = self._models.vocabulary, self._prompt + self._done
        ids, written = self._primed(before, steering, limit), vocabulary.bare(self._done)
        text, min_words = "", self._options.min_words or 1
        new: Ids = []
        limit = min(limit, self._models.context - len(ids))
        ends = CompletionOptions(stop_at_unit_end=False) if lead else self._options
        ending = UnitEndDetector(ends, steering.starts_unit)

        def choose() -> Ids:
            return steering.choose(before, new, logits, limit)

        while len(new) < limit and not self._stopped:
            logits = self._penalised((yield ids + new), written + new)
            if count_words(text) < min_words:
                logits[vocabulary.sentence_enders] = -np.inf
                if new:  # or the model would fill the words by starting another unit
                    logits[vocabulary.pauses] = -np.inf
            elif (
                np.exp(log_softmax(logits)[vocabulary.full_stops]).sum()
                >= MIN_FULL_STOP_PROBABILITY
            ):
                ending.add_candidate(text)
            chosen = self._choose(choose, logits, free=bool(new) or not steering.target)
            new += chosen
            self._generated += len(chosen)
            text, over = vocabulary.decode(new), chosen[0] in vocabulary.ends
            if steering.target and new == chosen and not self._options.min_words:
                min_words = max(count_words(text) + WORDS_AFTER_OPENER, self._mix.min_words)
            if whole := ending.find(text, last=over or len(new) >= limit):
                return whole, True
            if over:
                return text, True
            if not lead:
                self._send(ending.stable_prefix(text), last=False)
        return text, False

    def _joined(self, text: str, following: str | None) -> str:
        """A relation that seldom has a sentence to itself goes on with this one."""
        if text.endswith(".") and self._models.vocabulary.is_intra_sentential(following):
            return f"{text.rstrip('.')},"
        return text

    def _shown(self, text: str) -> str:
        """A prompt that ends in a space needs no second one, and a reply no first."""
        spaced = self._passage.text != self._prompt or not self._prompt
        return (self._done + text).lstrip(" " if spaced else "")

    def _send(self, text: str, *, last: bool) -> None:
        whole, self._stopped = cut_at_stop(self._shown(text), self._options.stop, last=last)
        if len(whole) > len(self._sent):
            self._emit(whole[len(self._sent) :])
            self._sent = whole

    def _generated_unit(
        self, steering: Steering, written: str, name: str, notes: list[str]
    ) -> GeneratedUnit:
        """Parse what was sent of a unit, and add to `notes` if it is not in its relation."""
        text = self._shown(written)[len(self._shown("")) : len(self._sent)]
        asked = steering.target and labels.label_of(steering.target)
        found, relation, score = steering.relation(text) if count_words(text) else (None,) * 3
        if steering.target and found != steering.target:
            reading = f"reads it as {labels.in_words(found)}" if found else "finds no words in it"
            notes.append(
                f"{name} missed its relation: {labels.in_words(steering.target)} was asked for, "
                f"and the parser {reading}."
            )
        return GeneratedUnit(
            text=text, asked=asked, relation=relation, score=score, spread=steering.spread
        )

"""Who writes the text: the bundle's summariser, or a larger model behind an endpoint."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from tokenizers import Tokenizer

from hexad.runtime.llm import Endpoint
from hexad_summarize.config import Purpose, Summariser
from hexad_summarize.networks import Generate

MOST_WRITTEN = 96  # tokens
TITLE_MARK = "Topic:"  # follows a section's summary
MENTION = "Mention "
INSTRUCTIONS: dict[Purpose, str] = {
    "section": "Summarise that part of a meeting for its minutes, in one or two sentences in the "
    f"past tense. Then write '{TITLE_MARK}' and a title of up to six words.",
    "action": "The words between asterisks give someone a task. State that task as one imperative "
    "sentence that makes sense alone. Leave out who will do it, and when.",
    "decision": "The words between asterisks record a decision. State it in one sentence that "
    "makes sense alone.",
}


@dataclass(frozen=True)
class Request:
    """A passage, and what is to be written for it."""

    job: Purpose
    passage: str
    mention: Sequence[str] = ()  # words of the passage that a summary should not leave out
    focus: str = ""  # an item's own lines, or the decisions that a section adopted
    owner: str = ""  # whom a task's wording has no cause to name
    unsettled: str = ""  # what the section rejected or deferred, and what was withdrawn
    about: str = ""  # what the detector takes a task's "it" for


class Summarizer(Protocol):
    """What the pipeline needs of a model that writes."""

    name: str
    most_tokens: int  # in a passage
    jobs: Sequence[Purpose]
    small: bool  # it is shown only a section's key sentences, and checked for garbled sentences

    def sizes(self, texts: Sequence[str]) -> list[int]: ...

    def write(self, requests: Sequence[Request]) -> list[list[str]]:
        """One attempt or more at each, the likeliest first."""


class LocalSummarizer:
    """The bundle's sequence-to-sequence model."""

    small = True

    def __init__(self, summariser: Summariser, tokenizer: Tokenizer, generate: Generate) -> None:
        self.name, self._prompts = summariser.network.name, summariser.prompts
        self.jobs: Sequence[Purpose] = list(self._prompts)
        self._tokenizer, self._generate = tokenizer, generate
        self._tuned = summariser.network.adapter is not None
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "</s>" in a transcript is text
        self.most_tokens = summariser.most_tokens - max(self.sizes([*self._prompts.values()])) - 4

    def sizes(self, texts: Sequence[str]) -> list[int]:
        """Each text's length in tokens."""
        plain = [latin(text) for text in texts]
        return [len(x.ids) for x in self._tokenizer.encode_batch(plain, add_special_tokens=False)]

    def source(self, request: Request) -> list[int]:
        """A request's prompt as token ids."""
        mention = f"{MENTION}{', '.join(request.mention)}. " if request.mention else ""
        text = mention * self._tuned + self._prompts[request.job] + request.passage
        return self._tokenizer.encode(latin(text)).ids

    def write(self, requests: Sequence[Request]) -> list[list[str]]:
        """The beams' texts for each request, the best first."""
        if not requests:
            return []
        written = self._generate([self.source(each) for each in requests], MOST_WRITTEN)
        return [
            [_respelt(text, request.passage) for text in self._tokenizer.decode_batch(attempts)]
            for attempts, request in zip(written, requests, strict=True)
        ]


class EndpointSummarizer:
    """The model at HEXAD_LLM_URL, where it only rewords."""

    most_tokens = 1500  # with the instructions and the answer, it fits the smallest chat models
    jobs: Sequence[Purpose] = list(INSTRUCTIONS)
    small = False

    def __init__(self, endpoint: Endpoint) -> None:
        self.name, self._endpoint = endpoint.model, endpoint

    def sizes(self, texts: Sequence[str]) -> list[int]:
        """An estimate of each text's length in tokens."""
        return [len(text) // 4 + 1 for text in texts]  # its tokenizer is not ours to know

    def write(self, requests: Sequence[Request]) -> list[list[str]]:
        """One text for each request, without Markdown."""
        rule = "Use the speakers' own words, add nothing, and write only the answer."
        prompts = [f"{each.passage}\n\n{INSTRUCTIONS[each.job]} {rule}" for each in requests]
        answers = self._endpoint.answers(prompts, 2 * MOST_WRITTEN)
        return [[re.sub(r"[*#`\"]|^- ", "", answer)] for answer in answers]


_NOT_ASCII = re.compile(r"\b(?=\w*[^\W\x00-\x7f])\w+")


def latin(text: str) -> str:
    """T5 cannot spell Łukasz or 王, so such words get a stand-in that it can copy."""
    return text if text.isascii() else _NOT_ASCII.sub(lambda word: _stand_in(word[0]), text)


def _stand_in(word: str) -> str:
    def letter(character: str) -> str:
        base = unicodedata.normalize("NFKD", character)[0]
        if base.isascii():
            return base
        named = re.search(
            r"LATIN (\w+) LETTER (?:\w+ )??(\w)\w?(?: |$)", unicodedata.name(base, "")
        )
        if named:
            return named[2] if named[1] == "CAPITAL" else named[2].lower()
        return "bdgklmnprst"[ord(base) % 11] + "aeiou"[ord(base) % 5]

    found = "".join(map(letter, word))
    return found if word[0].islower() else found[0].upper() + found[1:]


def _respelt(text: str, passage: str) -> str:
    spelt = {_stand_in(word): word for word in _NOT_ASCII.findall(passage)}
    return re.sub(r"\w+", lambda word: spelt.get(word[0], word[0]), text).strip()

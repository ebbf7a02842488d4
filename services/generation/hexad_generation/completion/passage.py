"""What a completion follows: a prompt alone, or a chat and the start of its reply."""

import re
from typing import NamedTuple

from hexad.errors import BadInput
from hexad_generation.completion.chat import ChatTemplate
from hexad_generation.completion.schemas import Prompt
from hexad_generation.parsing.framing import Ids
from hexad_generation.parsing.labels import plain_words

NO_TEMPLATE = (
    "This model has no chat template, so it continued the messages' text and did not answer them."
)
REQUEST = "\n\n(Reply in the same language, in one short sentence whose second clause gives {}.)"
# After a title such as "Dr." there is no break.
_SENTENCE_BREAK = re.compile(r"(?<=[^\WA-Z]{3}[.!?])\s+|\n+(?=\s*[^\sa-z])")


class Passage(NamedTuple):
    """A request as the language model and the parser see it."""

    chat: Ids  # the turns before `text`, if it is a reply
    text: str  # what is continued, as it was given; empty at the start of a reply
    last_sentence: str  # what the first unit relates to
    notes: list[str]


def _last_sentence(text: str) -> str:
    return _SENTENCE_BREAK.split(text.rstrip()[-2000:])[-1]


def passage_of(item: Prompt, template: ChatTemplate | None, target: str | None) -> Passage:
    """Lay out a request whose first unit has the class `target`, for a model's chat `template`."""
    if not item.messages:
        return Passage([], item.prompt, _last_sentence(item.prompt), [])
    text, (*earlier, last) = item.prompt, item.messages
    if not (text or last.content).strip():
        raise BadInput("messages: the last one is empty; give it some text")
    if not template:
        lines = "\n".join([x.content for x in item.messages] + [text] * bool(text))
        return Passage([], lines, _last_sentence(lines), [NO_TEMPLATE])
    sentence = _last_sentence(text.strip() or last.content)
    if target and not text and sentence.endswith((",", ";")):
        text = sentence  # an unfinished sentence is continued, not answered
    elif target and not text:
        request = last.content + REQUEST.format(plain_words(target))
        last = last.model_copy(update={"content": request})
    return Passage(template.encode([*earlier, last]), text, sentence, [])

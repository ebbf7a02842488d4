"""Lay out a chat with the language model's own template."""

import re
import time
from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from hexad.errors import BadInput
from hexad_generation.completion.schemas import Message
from hexad_generation.parsing.framing import Ids
from hexad_generation.runtime.networks import NetworkInfo

GUARD = "\ufdd0"  # a non-character, put inside a special token that a user typed
# transformers' own tag, which only marks what to train on.
_GENERATION = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class ChatTemplate:
    """Renders as transformers' `apply_chat_template` does, whose import would bring in Torch."""

    def __init__(self, tokenizer: Tokenizer, info: NetworkInfo) -> None:
        assert info.chat_template
        self._tokenizer, self._variables = tokenizer, info.named_tokens
        added = tokenizer.get_added_tokens_decoder().items()
        self._special = {token.content: number for number, token in added if token.special}
        longest = sorted(self._special, key=len, reverse=True)
        self._marks = re.compile(f"({'|'.join(map(re.escape, longest)) or '(?!)'})")
        self._source = _GENERATION.sub(
            lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}", info.chat_template
        )

    @cached_property
    def _template(self) -> Template:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        functions = {"raise_exception": _refuse, "strftime_now": time.strftime}
        return environment.from_string(self._source, functions | self._variables)

    def encode(self, messages: Sequence[Message]) -> Ids:
        """Return the token ids of a chat, up to where the assistant's next message begins.

        System messages are gathered into a first one, since templates pass over any other.
        """
        turns = [(x.role, x.content) for x in messages if x.role != "system"]
        if system := [x.content for x in messages if x.role == "system"]:
            turns.insert(0, ("system", "\n\n".join(system)))  # type: ignore[arg-type]
        chat = [
            {"role": role, "content": self._marks.sub(lambda x: GUARD.join(x[0]), text)}
            for role, text in turns
        ]
        try:
            text = self._template.render(
                messages=chat, add_generation_prompt=True, enable_thinking=False
            )
        except TemplateError as error:
            raise BadInput(f"messages: the model's chat template refuses them: {error}") from None
        return self.marked(text)

    def marked(self, text: str) -> Ids:
        """Return the ids of a text of our own, in which special tokens are written out."""
        ids = []
        for index, part in enumerate(self._marks.split(text)):
            if index % 2:
                ids.append(self._special[part])
            else:
                plain = part.replace(GUARD, "")
                ids += self._tokenizer.encode(plain, add_special_tokens=False).ids
        return ids

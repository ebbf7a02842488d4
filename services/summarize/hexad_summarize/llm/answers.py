"""Ask the model, and read its JSON however it is wrapped."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import json_repair
from pydantic import BeforeValidator, ValidationError, model_validator

from hexad.cancellation import ThreadPool
from hexad.errors import BadInput, Unavailable
from hexad.runtime.llm import Endpoint
from hexad.schema import Schema
from hexad_summarize.llm import prompts

ANSWER_SHARE = 0.35  # of the context
SMALLEST_WINDOW = 400  # tokens
LONGEST_RANGE = 20  # lines that "3-7" may stand for
_OBJECT = re.compile(r"""\{\s*["']?\w[\w ]{0,40}["']?\s*:""")
_NOTHING = ("", "null", "none", "n/a", "unknown", "unspecified", "not specified", "tbd", "-")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " and ".join(filter(None, map(_text, value)))
    if isinstance(value, dict):  # a vote, as {"for": 2, "against": 3}
        return "-".join(map(_text, value.values()))
    text = " ".join(str(value).replace("**", "").replace("\u2039", "<").split())
    return "" if text.lower() in _NOTHING else text.encode(errors="replace").decode()


def _prose(value: Any) -> str:
    return " ".join(map(_text, value)) if isinstance(value, list) else _text(value)


def _numbers(value: Any) -> list[int]:
    """From 3, [3, 4], "L3" or "3-5"."""
    found: list[int] = []
    for first, last in re.findall(r"(-?\d{1,9})(?: ?[-\u2013] ?(\d{1,9}))?", str(value)):
        found += range(int(first), int(last or first) + 1)[:LONGEST_RANGE]
    return list(dict.fromkeys(found))


def _objects(value: Any) -> list[Any]:
    """A list of objects. A bare string is an item that cites nothing."""
    listed = value if isinstance(value, list) else [value]
    return [x if isinstance(x, dict) else {"text": x} for x in listed if _text(x)]


Text = Annotated[str, BeforeValidator(_text)]
Prose = Annotated[str, BeforeValidator(_prose)]
Numbers = Annotated[list[int], BeforeValidator(_numbers)]


class Loose(Schema):
    """An object whose keys may be in any case, with spaces for underscores."""

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, given: Any) -> Any:
        return {_key(key): value for key, value in given.items()}


def _key(key: object) -> str:
    return "_".join(str(key).lower().split())


class Claim(Loose):
    """An action, a decision or a withdrawal, as the model gave it."""

    lines: Numbers = []
    quote: Prose = ""
    text: Prose = ""
    owner: Text = ""
    due: Text = ""
    due_english: Text = ""
    outcome: Text = ""
    vote: Text = ""
    vote_words: Prose = ""


class Section(Loose):
    """A topic, as the model gave it."""

    first_line: Numbers = []
    title: Text = ""
    summary: Prose = ""


class Verdict(Loose):
    """How the later item of a pair bears on the earlier."""

    pair: Numbers = []
    relation: Text = ""


class Answer(Loose):
    """The model's answer to any of the prompts, each of which asks for some of these fields."""

    action_items: Annotated[list[Claim], BeforeValidator(_objects)] = []
    possible_items: Annotated[list[Claim], BeforeValidator(_objects)] = []
    decisions: Annotated[list[Claim], BeforeValidator(_objects)] = []
    withdrawals: Annotated[list[Claim], BeforeValidator(_objects)] = []
    topics: Annotated[list[Section], BeforeValidator(_objects)] = []
    summary: Prose = ""
    pairs: Annotated[list[Verdict], BeforeValidator(_objects)] = []


_REQUIRED = {
    prompts.WINDOW: {"action_items", "decisions"},
    prompts.PAIRS: {"pairs"},
    prompts.OVERVIEW: {"topics"},
}


def parse(reply: str, task: str) -> Answer | None:
    """The reply's last object that answers the task; None if it has none, or is cut off."""
    found, position = None, 0
    while start := _OBJECT.search(reply, position):
        try:
            value, position = json.JSONDecoder().raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            # Repair would also close an answer that ran out of tokens, and so lose items unseen.
            if not (position := _closing(reply, start.start())):
                return None
            value = _repaired(reply[start.start() : position])
        if isinstance(value, dict) and _REQUIRED[task] & set(map(_key, value)):
            found = value
    try:
        return Answer.model_validate(found) if found else None
    except (ValidationError, RecursionError):
        return None


def _closing(reply: str, start: int) -> int:
    """Where the object that opens at `start` ends, or 0."""
    depth = 0
    for brace in re.compile(r"[{}]").finditer(reply, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return 0


def _repaired(text: str) -> Any:
    try:
        return json_repair.loads(text)
    except (ValueError, RecursionError):
        return None


def tokens(text: str) -> int:
    """An estimate, since the model's tokenizer is not known. Bytes suit every script."""
    return round(len(text.encode()) / 3.5) + 2


T = TypeVar("T")


def batches(items: Iterable[tuple[T, str]], room: int) -> Iterator[list[T]]:
    """Runs of the items whose texts fit in `room` tokens."""
    batch: list[T] = []
    used = 0
    for item, text in items:
        if batch and used + tokens(text) > room:
            yield batch
            batch, used = [], 0
        batch.append(item)
        used += tokens(text)
    yield from [batch] * bool(batch)


@dataclass(frozen=True)
class Chat:
    """An endpoint with the tokens that its model takes at once, and the user's instructions."""

    endpoint: Endpoint
    context: int
    instructions: str | None
    progress: Callable[[float], None]

    @property
    def room(self) -> int:
        """The tokens of data that fit in a prompt, beside the task and the answer."""
        fixed = tokens(prompts.prompt(prompts.WINDOW, [], self.instructions) + prompts.REMINDER)
        room = round(self.context * (1 - ANSWER_SHARE)) - fixed
        if room < SMALLEST_WINDOW:
            raise BadInput("`instructions` leave the transcript no room; raise `context_tokens`")
        return room

    def attempts(self, task: str, data: Sequence[Sequence[str]]) -> list[Answer | None]:
        """An answer for each list of lines, or None where two tries gave no whole JSON object."""
        instructions = None if task == prompts.PAIRS else self.instructions
        asked = [prompts.prompt(task, lines, instructions) for lines in data]
        found: list[Answer | None] = [None] * len(asked)
        for reminder in ("", prompts.REMINDER):
            missing = [n for n, answer in enumerate(found) if answer is None]
            replies = self._replies([asked[n] + reminder for n in missing])
            for n, reply in zip(missing, replies, strict=True):
                found[n] = parse(reply, task)
        return found

    def _replies(self, asked: Sequence[str]) -> list[str]:
        """Progress is reported while waiting: it is how a server learns that a client has left."""
        thread = ThreadPool(1)
        replies = thread.submit(self.endpoint.answers, asked, round(self.context * ANSWER_SHARE))
        thread.shutdown(wait=False)
        while wait([replies], timeout=1).not_done:
            self.progress(0)
        return replies.result()

    def answers(self, task: str, data: Sequence[Sequence[str]]) -> list[Answer]:
        """Like `attempts`, but raises `Unavailable` if one has no answer."""
        found = [answer for answer in self.attempts(task, data) if answer is not None]
        if len(found) < len(data):
            raise Unavailable(
                "the model at HEXAD_LLM_URL did not answer with a whole JSON object; use a larger "
                "model, raise `context_tokens` if it reasons at length, or set local=true"
            )
        return found

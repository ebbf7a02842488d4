"""OpenAI's completions and chat completions, for any model that streams from a `prompt`."""

import os
import secrets
import time
from collections.abc import AsyncGenerator, Collection, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any, ClassVar, Literal

import orjson
from pydantic import Field, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hexad.errors import BadInput, HexadError
from hexad.io import wire
from hexad.schema import Schema, explain
from hexad.serving import web
from hexad_gateway.dataplane import Card, DataPlane
from hexad_gateway.rest import read_body

Json = dict[str, Any]
# Clients often spell out these defaults, which ask for nothing.
NEUTRAL: Json = {
    "n": 1,
    "best_of": 1,
    "echo": False,
    "suffix": "",
    "logprobs": False,
    "logit_bias": {},
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "store": False,
    "tools": [],
    "tool_choice": "none",
    "parallel_tool_calls": False,
    "response_format": {"type": "text"},
}
EXTRAS = ("relation", "notes")  # of a result, which its choice has beside the protocol's fields


class StreamOptions(Schema):
    """Whether a stream ends with the counts of tokens."""

    include_usage: bool = False


class _Call(Schema):
    """Whatever else a request holds is one of the model's input fields or options."""

    model: str
    stream: bool = False
    stream_options: StreamOptions = Field(default_factory=StreamOptions)
    user: str = ""  # names the caller's own user, and changes nothing
    prefix: ClassVar[str]
    objects: ClassVar[tuple[str, str]]  # what an answer and a chunk are called

    def inputs(self, fields: Collection[str]) -> list[Json]:
        """The records for a model whose input has these `fields`."""
        raise NotImplementedError

    def content(self, text: str, *, first: bool) -> Json:
        """The fields of a choice that hold `text`, which may be the `first` of a stream."""
        raise NotImplementedError


class Completion(_Call):
    """Continue a prompt, or each of several."""

    prompt: str | list[str]
    prefix, objects = "cmpl", ("text_completion", "text_completion")

    def inputs(self, fields: Collection[str]) -> list[Json]:
        """One for each prompt."""
        if isinstance(self.prompt, list) and len(self.prompt) > wire.MOST_STREAMED:
            raise BadInput(f"prompt: give at most {wire.MOST_STREAMED:,} at a time")
        prompts = [self.prompt] if isinstance(self.prompt, str) else self.prompt or [""]
        return [{"prompt": prompt} for prompt in prompts]

    def content(self, text: str, *, first: bool) -> Json:
        """A choice's `text`."""
        return {"text": text}


class Part(Schema):
    """A piece of a message."""

    type: Literal["text"]
    text: str


class Message(Schema):
    """One turn of a chat."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Part]

    def plain(self) -> Json:
        """As a model takes it."""
        text = self.content
        return {
            "role": "system" if self.role == "developer" else self.role,
            "content": text if isinstance(text, str) else "".join(part.text for part in text),
        }


class Chat(_Call):
    """Answer the messages, or go on with the last if it is the assistant's."""

    messages: list[Message] = Field(min_length=1)
    prefix, objects = "chatcmpl", ("chat.completion", "chat.completion.chunk")

    def inputs(self, fields: Collection[str]) -> list[Json]:
        """The one record. A model that takes no `messages` continues their text, a line each."""
        *earlier, last = messages = [message.plain() for message in self.messages]
        if "messages" not in fields:
            lines = "\n".join(message["content"] for message in messages)
            return [{"prompt": lines if last["content"].strip() else ""}]
        if last["role"] == "assistant":
            return [{"prompt": last["content"], "messages": earlier}]
        return [{"prompt": "", "messages": messages}]

    def content(self, text: str, *, first: bool) -> Json:
        """A choice's `message`, or in a stream its `delta`."""
        role = {"role": "assistant"} if first else {}
        return {"delta" if self.stream else "message": role | {"content": text}}


PATHS: dict[str, type[_Call]] = {"/v1/completions": Completion, "/v1/chat/completions": Chat}


def error_body(error: HexadError, param: str | None = None, code: str | None = None) -> Json:
    """An error in OpenAI's shape."""
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    fields = {"message": str(error), "type": kind, "param": param, "code": code or error.code}
    return {"error": fields}


async def _complete(plane: DataPlane, kind: type[_Call], request: Request) -> Response:
    body = web.parse_object(
        web.contents(await read_body(plane, request, wire.LARGEST_STREAMED)), "the body"
    )
    given = {name: value for name, value in body.items() if value is not None}
    if "max_completion_tokens" in given:
        given["max_tokens"] = given.pop("max_completion_tokens")
    try:
        call = kind.model_validate(given)
    except ValidationError as error:
        param = str(error.errors()[0]["loc"][0])
        return web.json_response(error_body(BadInput(explain(error)), param), 400)
    card = await plane.card(call.model)
    fields, options = (card[part]["properties"].keys() for part in ("input", "options"))
    if not card["streamed"] or "prompt" not in fields:
        raise BadInput(f"{card['model']} writes no text; use /v1/models/{card['model']}/predict")
    rest = {name: value for name, value in given.items() if name not in kind.model_fields}
    for name, value in rest.items():
        neutral = (
            name in NEUTRAL and value == NEUTRAL[name] and (name != "logprobs" or value is False)
        )
        if name not in (fields - {"prompt"}) | options and not neutral:
            refusal = BadInput(f"the parameter {name!r} is not supported; leave it out")
            return web.json_response(error_body(refusal, name, "unsupported_parameter"), 400)
    shared = {name: rest.pop(name) for name in fields & rest.keys()}
    inputs = [shared | record for record in call.inputs(fields)]
    chosen = {name: rest[name] for name in options & rest.keys()}
    if "seed" in options:  # drawn here, so that one seed repeats the whole response
        chosen.setdefault("seed", secrets.randbits(31))
    sent = orjson.dumps({"inputs": inputs, "options": chosen})
    top = {"id": f"{call.prefix}-{os.urandom(12).hex()}", "created": int(time.time())}
    top |= {"model": call.model, "object": call.objects[call.stream]}
    top |= {"seed": chosen["seed"]} if "seed" in chosen else {}
    if call.stream:
        pieces = await plane.stream(call.model, sent)
        chunks = _chunks(call, card, top, chosen.get("n", 1), pieces)
        events = web.framed(chunks, b"data: %b\n\n", error_body, b"data: [DONE]\n\n")
        return web.Streamed(events, "text/event-stream")
    answer = await web.while_connected(request, plane.predict(call.model, sent))
    return web.json_response(top | _whole(call, card, _results(orjson.loads(answer))))


def _results(answer: Mapping[str, Any]) -> list[Json]:
    for result in answer["results"]:
        if "error" in result:
            raise HexadError.from_json(result["error"])
    return answer["results"]


def _choice(call: _Call, index: int, text: str, reason: str | None, *, first: bool) -> Json:
    ending = {"index": index, "logprobs": None, "finish_reason": reason}
    return call.content(text, first=first) | ending


def _usage(results: list[Json]) -> Json:
    counts = {
        x: sum(result[x] for result in results) for x in ("prompt_tokens", "completion_tokens")
    }
    return counts | {"total_tokens": sum(counts.values())}


def _alternatives(results: list[Json]) -> list[Json]:
    """In the order of the choices: all of the first prompt's, then the second's."""
    return [one for result in results for one in result.get("alternatives") or [result]]


def _last_choice(call: _Call, index: int, text: str, one: Json, *, first: bool) -> Json:
    extras = {name: one[name] for name in EXTRAS if name in one}
    return _choice(call, index, text, one["finish_reason"], first=first) | extras


def _whole(call: _Call, card: Card, results: list[Json]) -> Json:
    choices = [
        _last_choice(call, index, one[card["streamed"]], one, first=True)
        for index, one in enumerate(_alternatives(results))
    ]
    return {"choices": choices, "usage": _usage(results)}


async def _chunks(
    call: _Call, card: Card, top: Json, n: Any, events: AsyncGenerator[Json]
) -> AsyncGenerator[Json]:
    """Each prompt's first alternative comes as it is written, and its others whole at the end."""
    begun: set[int] = set()

    def piece(index: int, text: str) -> Json:
        choice = _choice(call, index, text, None, first=index not in begun)
        begun.add(index)
        return top | {"choices": [choice]}

    async with aclosing(events):
        async for event in events:
            if "text" in event:  # so the model has accepted `n`
                yield piece(event["index"] * int(float(n)), event["text"])
    results = _results(event)
    for index, one in enumerate(_alternatives(results)):
        if index not in begun:
            yield piece(index, one[card["streamed"]])
        yield top | {"choices": [_last_choice(call, index, "", one, first=False)]}
    if call.stream_options.include_usage:
        yield top | {"choices": [], "usage": _usage(results)}


def routes(plane: DataPlane) -> list[Route]:
    """The two routes."""
    return [
        Route(path, partial(_complete, plane, kind), methods=["POST"])
        for path, kind in PATHS.items()
    ]

"""The OpenAPI document, made from the models' cards."""

from collections.abc import Sequence
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from hexad.errors import KINDS
from hexad.serving import web
from hexad_gateway import openai
from hexad_gateway.dataplane import Card, DataPlane
from hexad_gateway.jobs.routes import LONGEST_KEY, LONGEST_PAGE, PAGE
from hexad_gateway.jobs.store import JobSummary
from hexad_gateway.oip.core import SERVER
from hexad_gateway.oip.http import InferenceRequest

Json = dict[str, Any]
COMPONENTS = "#/components/schemas/"
STRING = {"type": "string"}
ID = {"type": ["string", "integer"]}
MODEL = {"name": "model", "in": "path", "required": True, "schema": STRING}
JOB = {"name": "id", "in": "path", "required": True, "schema": STRING}
OPEN = ("/v2/health/live", "/v2/health/ready")


def _object(properties: Json, *optional: str) -> Json:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items, "minItems": 1}


def _flag(name: str, description: str) -> Json:
    return {"name": name, "in": "query", "schema": {"type": "boolean"}, "description": description}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


JSON_LINES = "application/jsonl"
A_JOB = {"description": "the job", "content": _json({"$ref": f"{COMPONENTS}Job"})}
REFUSALS = {
    str(kind.status): {
        "description": kind.code,
        "content": _json(_object({"error": {"$ref": f"{COMPONENTS}Error"}})),
    }
    for kind in KINDS
}


def _hoist(schema: Any, prefix: str, components: Json) -> Any:
    """Move a schema's own definitions into the document's components."""
    if isinstance(schema, list):
        return [_hoist(item, prefix, components) for item in schema]
    if not isinstance(schema, dict):
        return schema
    for name, definition in schema.get("$defs", {}).items():
        components[f"{prefix}.{name}"] = _hoist(definition, prefix, components)
    if isinstance(target := schema.get("$ref"), str):
        return schema | {"$ref": f"{COMPONENTS}{prefix}.{target.rpartition('/')[2]}"}
    return {
        key: _hoist(value, prefix, components) for key, value in schema.items() if key != "$defs"
    }


def _model_paths(card: Card, components: Json) -> Json:
    given, options, output = (
        _hoist(card[part], card["task"], components) for part in ("input", "options", "output")
    )
    given["properties"] = {"id": ID, **given["properties"]}
    output["properties"] = {"id": ID, **output["properties"]}
    options["additionalProperties"] = False
    error = {"$ref": f"{COMPONENTS}Error"}
    results = _array({"anyOf": [output, _object({"id": ID, "error": error})]})
    call = _json(_object({"inputs": _array(given), "options": options}, "options"))
    if card["example"]:
        call["application/json"]["example"] = {"inputs": [card["example"]], "options": {}}
    files = _array(STRING | {"format": "binary"}) | {"description": ", ".join(card["reads"])}
    call["multipart/form-data"] = {
        "schema": _object({"files": files, "options": options}, "options")
    }
    answers: Json = {media.partition(";")[0]: {} for media in card["writes"].values()}
    answers |= _json(_object({"model": STRING, "version": STRING, "results": results}))
    chosen = {"name": "format", "in": "query", "schema": STRING | {"enum": list(card["writes"])}}
    key = {"name": "Idempotency-Key", "in": "header", "schema": STRING | {"maxLength": LONGEST_KEY}}

    def operation(action: str, summary: str, answer: Json, *parameters: Json) -> Json:
        described = {
            "tags": [card["model"]],
            "operationId": f"{action}-{card['model']}",
            "summary": summary,
            "parameters": parameters,
            "requestBody": {
                "required": True,
                "content": call if parameters else _without_files(call),
            },
            "responses": answer | REFUSALS,
        }
        return {f"/v1/models/{card['model']}/{action}": {"post": described}}

    answer = {"description": "a result for each record, in order", "content": answers}
    paths = operation("predict", card["description"], {"200": answer}, chosen)
    quick = _flag("interactive", "if small, it runs at once on the loaded model")
    paths |= operation("jobs", "The same, as a durable job", {"202": A_JOB}, chosen, key, quick)
    if card["streamed"]:
        lines = {"description": "pieces of text, then the results", "content": {JSON_LINES: {}}}
        paths |= operation("stream", "The same, as it is written", {"200": lines})
    return paths


def _without_files(content: Json) -> Json:
    return {"application/json": content["application/json"]}


def _jobs() -> Json:
    def operation(summary: str, answer: Json, *parameters: Json) -> Json:
        responses = {"200": answer} | REFUSALS
        return {
            "tags": ["Jobs"],
            "summary": summary,
            "parameters": parameters,
            "responses": responses,
        }

    purge, keep = _flag("purge", "delete it too"), _flag("keep", "leave its inputs in place")
    file = {"name": "file", "in": "query", "schema": STRING, "description": "one file of the zip"}
    number = {"name": "number", "in": "path", "required": True, "schema": {"type": "integer"}}
    given = {"description": "an upload, or the JSON list of records", "content": {"*/*": {}}}
    form = {"name": "format", "in": "query", "schema": STRING}
    count = {"type": "integer", "minimum": 1, "maximum": LONGEST_PAGE, "default": PAGE}
    limit = {"name": "limit", "in": "query", "schema": count}
    after = {"name": "after", "in": "query", "schema": STRING, "description": "a page's `last_id`"}
    jobs = {"type": "array", "items": {"$ref": f"{COMPONENTS}Job"}}
    last = {"type": ["string", "null"]}
    listed = _object({"data": jobs, "has_more": {"type": "boolean"}, "last_id": last})
    every = {"description": "newest first", "content": _json(listed)}
    result = {"description": "the results", "content": {"*/*": {}}}
    return {
        "/v1/jobs": {"get": operation("A page of your jobs", every, limit, after)},
        "/v1/jobs/{id}": {
            "get": operation("A job's status and progress", A_JOB, JOB),
            "delete": operation("Cancel a job", A_JOB, JOB, purge, keep),
        },
        "/v1/jobs/{id}/result": {"get": operation("A job's results", result, JOB, form, file)},
        "/v1/jobs/{id}/inputs/{number}": {"get": operation("A job's input", given, JOB, number)},
    }


def _plain(path: str, summary: str) -> Json:
    return {
        **({"security": []} if path in OPEN else {}),
        "tags": ["Open Inference Protocol" if path.startswith("/v2") else "Models"],
        "summary": summary,
        "parameters": [MODEL] if "{model}" in path else [],
        "responses": {
            "200": {"description": summary, "content": _json({"type": "object"})},
            "default": {"description": "an error"},
        },
    }


def document(cards: Sequence[Card]) -> Json:
    """The OpenAPI document of a gateway that serves these models."""
    components = {"Error": _object({"code": STRING, "message": STRING})}
    components["Job"] = JobSummary.model_json_schema()
    paths = {x: y for card in cards for x, y in _model_paths(card, components).items()} | _jobs()
    for path, summary in {
        "/v1/services": "Every service and task, with or without a model",
        "/v1/models": "Every model's card",
        "/v1/models/{model}": "A model's card: schemas, scores and training data",
        "/v2": "The server's metadata",
        "/v2/health/live": "Whether the gateway is up",
        "/v2/health/ready": "Whether every service answers",
        "/v2/models/{model}": "A model's tensors",
        "/v2/models/{model}/ready": "Whether a model loads",
    }.items():
        paths[path] = {"get": _plain(path, summary)}
    body = _json(_hoist(msgspec.json.schema(InferenceRequest), "v2", components))
    infer = "/v2/models/{model}/infer"
    paths[infer] = {
        "post": _plain(infer, "Predict from tensors") | {"requestBody": {"content": body}}
    }
    for path, kind in openai.PATHS.items():
        body = _json(_hoist(kind.model_json_schema(), "openai", components))
        described = _plain(path, kind.__doc__ or "") | {"tags": ["OpenAI protocol"]}
        paths[path] = {"post": described | {"requestBody": {"content": body}}}
    info = {"title": "Hexad", "version": SERVER["version"]}
    key = {"type": "http", "scheme": "bearer", "description": "if the server has keys"}
    return {
        "openapi": "3.1.0",
        "info": info,
        "security": [{"key": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"key": key}},
    }


def routes(plane: DataPlane) -> list[BaseRoute]:
    """The route of the OpenAPI document."""

    async def specification(_: Request) -> Response:
        return web.json_response(document(await plane.cards()))

    return [
        Route("/openapi.json", specification),
        Route("/docs.json", specification),  # where a BentoML user looks for it
    ]

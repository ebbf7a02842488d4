"""The OpenAPI document, made from the models' cards, and a page that shows it."""

from collections.abc import Sequence
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from hexad.errors import HexadError
from hexad.serving import web
from hexad_gateway import completions
from hexad_gateway.inference import SERVER
from hexad_gateway.inference_http import InferenceRequest
from hexad_gateway.plane import Card, Plane

Json = dict[str, Any]
COMPONENTS = "#/components/schemas/"
STRING = {"type": "string"}
ID = {"type": ["string", "integer"]}
# Swagger UI comes from the copy inside BentoML, so the page needs no outside host.
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Hexad API</title>
<link rel="stylesheet" href="docs/assets/swagger-ui.css">
<div id="docs"></div>
<script src="docs/assets/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#docs", validatorUrl: null})</script>
</html>
"""


def _object(properties: Json, *optional: str) -> Json:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items, "minItems": 1}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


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


def _predict(card: Card, components: Json) -> Json:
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
    refusals = {
        str(kind.status): {"description": kind.code, "content": _json(_object({"error": error}))}
        for kind in HexadError.__subclasses__()
    }
    return {
        "tags": ["Models"],
        "operationId": f"predict-{card['model']}",
        "summary": card["description"],
        "parameters": [
            {"name": "format", "in": "query", "schema": STRING | {"enum": list(card["writes"])}}
        ],
        "requestBody": {"required": True, "content": call},
        "responses": {
            "200": {"description": "a result for each record, in order", "content": answers},
            **refusals,
        },
    }


def _plain(path: str, summary: str) -> Json:
    model = {"name": "model", "in": "path", "required": True, "schema": STRING}
    return {
        "tags": ["Open Inference Protocol" if path.startswith("/v2") else "Models"],
        "summary": summary,
        "parameters": [model] if "{model}" in path else [],
        "responses": {
            "200": {"description": summary, "content": _json({"type": "object"})},
            "default": {"description": "an error"},
        },
    }


def document(cards: Sequence[Card]) -> Json:
    components = {"Error": _object({"code": STRING, "message": STRING})}
    paths = {
        f"/v1/models/{card['model']}/predict": {"post": _predict(card, components)}
        for card in cards
    }
    for path, summary in {
        "/v1/models": "Every model's card",
        "/v1/models/{model}": "A model's card: schemas, scores and training data",
        "/v2": "The server's metadata",
        "/v2/health/live": "Whether the gateway is up",
        "/v2/health/ready": "Whether every service answers",
        "/v2/models/{model}": "A model's tensors",
        "/v2/models/{model}/ready": "Whether a model loads",
    }.items():
        paths[path] = {"get": _plain(path, summary)}
    body = _json(_hoist(InferenceRequest.model_json_schema(), "v2", components))
    infer = "/v2/models/{model}/infer"
    paths[infer] = {
        "post": _plain(infer, "Predict from tensors") | {"requestBody": {"content": body}}
    }
    for path, kind in completions.PATHS.items():
        body = _json(_hoist(kind.model_json_schema(), "openai", components))
        described = _plain(path, kind.__doc__ or "") | {"tags": ["OpenAI protocol"]}
        paths[path] = {"post": described | {"requestBody": {"content": body}}}
    info = {"title": "Hexad", "version": SERVER["version"]}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": components}}


def routes(plane: Plane) -> list[BaseRoute]:
    async def specification(_: Request) -> Response:
        return web.json_response(document(await plane.cards()))

    assets = StaticFiles(packages=[("bentoml", "_internal/server/static_content")])
    return [
        Route("/openapi.json", specification),
        Route("/docs.json", specification),  # where a BentoML user looks for it
        Route("/docs", lambda _: HTMLResponse(PAGE)),
        Mount("/docs/assets", assets),
        Route("/", lambda _: RedirectResponse("docs")),
    ]

"""One server with keys, logs, traces and a tight memory budget."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import tritonclient.grpc as triton
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.common import parts
from support import PLUGIN, add_toy, hexad, serving, until

CALL = {"url": "/v1/models/toy-echo/predict", "json": {"inputs": [{"text": "a"}]}}


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    home, spans = tmp_path_factory.mktemp("guarded"), []

    class Collector(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            sent = self.rfile.read(int(self.headers["content-length"]))
            for group in ExportTraceServiceRequest.FromString(sent).resource_spans:
                about = {x.key: x.value.string_value for x in group.resource.attributes}
                found = (span for scope in group.scope_spans for span in scope.spans)
                spans.extend((about["service.name"], span.trace_id.hex()) for span in found)
            self.send_response(200)
            self.end_headers()

    for name in ("toy-echo", "spare"):
        add_toy(home, name, "toy-echo")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector,
        (home / "log").open("w") as log,
    ):
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        variables = {
            "HEXAD_HOME": str(home),
            "HEXAD_API_KEYS": "alpha, beta,slow:2",
            "HEXAD_ALLOWED_HOSTS": "Hexad.example.org",
            "HEXAD_ACCESS_LOG": "1",
            "HEXAD_MEMORY_MB": "1",
            "HEXAD_OTLP_URL": f"http://127.0.0.1:{collector.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
        }
        with (
            serving("toy", log=log, **variables, **PLUGIN) as server,
            httpx.Client(base_url=server.url, headers=bearer("alpha")) as server.http,
        ):
            server.log, server.spans = home / "log", spans
            yield server
        collector.shutdown()


def test_every_route_but_health_and_static_files_needs_a_key(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    routes = [(m, p.replace("{model}", "toy-echo")) for p, x in paths.items() for m in x]
    routes += [("get", x) for x in ("/metrics", "/openapi.json", "/docs", "/", "/console/main.js")]
    with httpx.Client(base_url=guarded.url, headers=bearer("gamma")) as stranger:
        answered = {p for m, p in routes if stranger.request(m, p).status_code != 401}
        assert stranger.get("/console/../v1/models").status_code == 401
    assert answered == {"/v2/health/live", "/v2/health/ready", "/", "/docs", "/console/main.js"}
    with pytest.raises(InvalidStatus, match="401"):
        connect(f"{guarded.url.replace('http', 'ws')}/v1/models/toy-echo/session")


def test_grpc_needs_a_key_too(guarded):
    client, errors = triton.InferenceServerClient(guarded.grpc), []
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("toy-echo", headers=bearer("beta"))
    for call in (client.get_server_metadata, lambda: client.infer("toy-echo", [])):
        with pytest.raises(InferenceServerException, match="UNAUTHENTICATED"):
            call()
    client.start_stream(lambda result, error: errors.append(error))
    assert "UNAUTHENTICATED" in str(until(lambda: errors)[0])
    client.close()


def test_a_job_belongs_to_its_key(guarded):
    path = guarded.http.post("/v1/models/toy-echo/jobs", json=CALL["json"]).headers["location"]
    for method, url in (("get", path), ("get", f"{path}/result"), ("delete", path)):
        assert guarded.http.request(method, url, headers=bearer("beta")).status_code == 404
    assert guarded.http.get("/v1/jobs", headers=bearer("beta")).json()["data"] == []
    assert guarded.http.get(path).json()["status"] != "cancelled"


def test_a_key_has_a_rate_of_its_own(guarded):
    statuses = [guarded.http.get("/v2", headers=bearer("slow")).status_code for _ in range(20)]
    assert statuses[:2] == [200, 200] and 429 in statuses
    assert guarded.http.post(**CALL).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example:8000"}, 403),
        ({"host": "localhost.example"}, 403),
        ({"origin": "http://page.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"host": "hexad.example.org", "origin": "https://hexad.example.org"}, 200),
    ],
)
def test_a_web_page_cannot_drive_it(guarded, headers, status):
    assert guarded.http.post(**CALL, headers=headers).status_code == status


def test_a_service_takes_calls_only_from_its_gateway(guarded):
    (service,) = parts(guarded, "hexad_toy.service")
    (port,) = {x.laddr.port for x in service.net_connections() if x.status == "LISTEN"}
    assert httpx.get(f"http://127.0.0.1:{port}/models", headers=bearer("alpha")).status_code == 401


def test_it_will_not_listen_beyond_loopback_without_keys():
    done = hexad("serve", "toy", "--host", "0.0.0.0", "--port", "0", **PLUGIN)
    assert done.status == 1 and "HEXAD_API_KEYS" in done.err


def sample(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    found = (x for family in families for x in family.samples if x.name == name)
    return sum(x.value for x in found if labels.items() <= x.labels.items())


def test_a_call_is_counted_logged_and_traced_without_its_input(guarded):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    headers = {"x-request-id": "call-7", "traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
    files = {"files": ("private.jsonl", b'{"text": "crash"}\n{"text": ["private"]}')}
    answer = guarded.http.post(CALL["url"], files=files, headers=headers)
    guarded.http.get("/v1/models/private")
    assert answer.headers["x-request-id"] == "call-7"
    assert sample(guarded, "hexad_record_errors_total", code="internal", service="toy") == 1
    assert sample(guarded, "hexad_request_seconds_count", status="404", model="") >= 1
    for name in ("queue_seconds", "compute_seconds", "batch_size"):
        assert sample(guarded, f"hexad_{name}_sum", model="toy-echo") > 0
    log = guarded.log.read_text()
    own = [x for x in map(json.loads, log.splitlines()) if x.get("request_id") == "call-7"]
    assert own[-1]["status"] == 200 and '"error":"RuntimeError"' in log
    assert not [word for word in ("private", "secret", "alpha") if word in log]
    until(lambda: {("hexad_gateway", trace), ("hexad_toy", trace)} <= set(guarded.spans))


def test_over_its_memory_a_service_unloads_idle_models_and_loads_them_again(guarded):
    def calls(model):
        answer = guarded.http.post(f"/v1/models/{model}/predict", json=CALL["json"])
        return answer.json()["results"][0]["calls"]

    assert [calls("spare"), calls("spare")] == [1, 2]
    calls("toy-echo")
    until(lambda: "unloaded spare" in guarded.log.read_text())
    assert calls("spare") == 1

"""Whatever one client does, another is served."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc
import httpx
import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.common import parts
from hexad.io import wire
from support import until

ECHO, WAIT = "/v1/models/toy-echo/predict", "/v1/models/toy-wait/predict"
UPLOAD = {"files": ("a.jsonl", b'{"text": "a"}')}
KEY_A = {"authorization": "Bearer a"}


def raw(server, sent=b""):
    url = httpx.URL(server.url)
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect((url.host, url.port))
    with suppress(ConnectionError):
        connection.sendall(sent)
    return connection


def post(path, body, missing=0):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer a\r\n"
    return f"{head}Content-Length: {len(body) + missing}\r\n\r\n{body}".encode()


def status(connection):
    return int(connection.recv(12)[9:])


def websocket(server, key):
    url = f"{server.url.replace('http', 'ws')}/v1/models/toy-echo/session"
    return connect(url, additional_headers={"authorization": f"Bearer {key}"})


def under_way(http):
    return http.post(WAIT, json={"inputs": [{"text": "a"}]}).json()["results"][0]["under_way"]


@contextmanager
def growth(server, word):
    """A list that gets the megabytes by which a process's peak in the block was over its start."""
    (process,) = parts(server, word)
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    before, grown = process.memory_info().rss, []
    yield grown
    peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    grown.append((int(peak) * 1024 - before) / 1e6)


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\nCookie: " + b"a" * 2**24,
        b"GET /" + b"a" * 40_000 + b" HTTP/1.1\r\n\r\n",
        post(ECHO, "").replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
        + b"0\r\nTrailer: "
        + b"a" * 2**20,
    ],
    ids=["endless", "whole", "trailer"],
)
def test_long_headers_get_431(two_keys, sent):
    with raw(two_keys, sent) as connection:
        assert status(connection) == 431
    assert two_keys.a.get("/v2", headers={"cookie": "a" * 30_000}).status_code == 200


def test_stalled_clients_have_their_share_and_then_a_time_out(two_keys):
    with ExitStack() as stack:
        starts = b"", b"GET / HTTP/1.1\r\nCoo", *[post(ECHO, "{", missing=10**6)] * 8
        stalled = [stack.enter_context(raw(two_keys, sent)) for sent in starts]
        silent = [stack.enter_context(websocket(two_keys, "a")) for _ in range(4)]
        assert two_keys.b.post(ECHO, files=UPLOAD).status_code == 200
        with websocket(two_keys, "b") as session:
            session.send("{}")
            assert "has no live sessions" in session.recv(60)  # so it reached the service
        assert sorted(map(status, stalled)) == [408] * 4 + [429] * 6
        codes = sorted(json.loads(x.recv(60))["error"]["code"] for x in silent)
        assert codes == ["bad_input"] * 2 + ["overloaded"] * 2
    assert two_keys.a.post(ECHO, files=UPLOAD).status_code == 200


def test_an_answer_counts_until_it_is_read_or_its_reader_is_dropped(two_keys):
    sent = post(ECHO, json.dumps({"inputs": [{"text": "a" * 10**7}]}))
    with raw(two_keys, sent) as first, raw(two_keys, sent) as second:
        assert status(first) == 200
        refused = two_keys.a.post(ECHO, files=UPLOAD)
        assert refused.status_code == 429 and "its share" in refused.text
        assert two_keys.b.post(ECHO, files=UPLOAD).status_code == 200
        assert status(second) == 200
        until(lambda: two_keys.a.post(ECHO, files=UPLOAD).status_code == 200)


def test_an_answer_on_grpc_counts_until_it_is_read(two_keys):
    """HTTP/2's flow control holds the answer back until this client asks for it."""
    request = service_pb2.ModelInferRequest(
        model_name="toy-echo",
        inputs=[{"name": "text", "datatype": "BYTES", "shape": [1]}],
        raw_input_contents=[wire.pack([b"a" * 300_000])],
    )
    small_window = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]
    with grpc.insecure_channel(two_keys.grpc, small_window) as channel:
        infer = channel.unary_stream("/inference.GRPCInferenceService/ModelInfer")
        unread = [infer(request.SerializeToString(), metadata=[*KEY_A.items()]) for _ in range(2)]
        for call in unread:
            call.initial_metadata()  # which goes out with the answer
        assert two_keys.a.post(ECHO, files=UPLOAD).status_code == 429
        assert [len(list(call)) for call in unread] == [1, 1]
        until(lambda: two_keys.a.post(ECHO, files=UPLOAD).status_code == 200)


def test_an_oversized_message_gets_its_close_code(two_keys):
    with websocket(two_keys, "b") as session, pytest.raises(ConnectionClosed) as closed:
        session.send(bytes(17 * 2**20))
        while True:
            session.recv(60)
    assert closed.value.rcvd.code == 1009


@pytest.mark.parametrize(
    ("length", "other"), [(10**6, "a"), (10**4, "a"), (4, "b")], ids=["long", "merged", "small"]
)
def test_long_work_yields_and_stops_when_its_client_leaves(two_keys, length, other):
    body = json.dumps({"inputs": [{"text": "wait".ljust(length)}]})
    with raw(two_keys, post(WAIT, body)):
        until(lambda: under_way(getattr(two_keys, other)) == 1)
    until(lambda: under_way(two_keys.b) == 0)


def test_work_stops_when_a_grpc_client_leaves(two_keys):
    tensor = triton.InferInput("text", [1], "BYTES")
    tensor.set_data_from_numpy(np.array(["wait".ljust(10**5)], object))
    with triton.InferenceServerClient(two_keys.grpc) as client:
        call = client.async_infer("toy-wait", [tensor], lambda **_: None, headers=KEY_A)
        until(lambda: under_way(two_keys.b) == 1)
        call.cancel()
        until(lambda: under_way(two_keys.b) == 0)


def test_a_key_leaves_lanes_of_a_stream_to_others(two_keys):
    body = {"inputs": [{"prompt": "a" * 2000}] * 8, "options": {"seconds": 0.5}}
    with raw(two_keys, post("/v1/models/toy-spell/stream", json.dumps(body))) as endless:
        assert status(endless) == 200
        answer = two_keys.b.post("/v1/models/toy-spell/predict", json={"inputs": [{"prompt": "b"}]})
    assert answer.json()["results"][0]["under_way"] == 3


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="reads Linux's peak memory")
def test_many_records_take_memory_in_proportion(two_keys):
    def infer(count):
        tensor = triton.InferInput("text", [count], "BYTES")
        tensor.set_data_from_numpy(np.array([b"CAAGGTAGGAGA"] * count, object))
        wanted = [triton.InferRequestedOutput(name) for name in ("id", "text")]
        return client.infer("toy-echo", [tensor], outputs=wanted, headers=KEY_A).as_numpy("id")

    with triton.InferenceServerClient(two_keys.grpc) as client:
        infer(10)
        with growth(two_keys, "hexad_gateway") as gateway, growth(two_keys, "hexad_toy") as service:
            assert infer(200_000)[-1] == b"record-200000"  # 3.2 MB
            refused = two_keys.a.post(ECHO, content=b'{"inputs": [%b{}]}' % (b"{}," * 10**6))
        with pytest.raises(InferenceServerException, match="at most 200,000 records"):
            infer(200_001)
    assert refused.status_code == 413 and "at most 200,000 records" in refused.text
    assert gateway[0] < 20 * 3.2 and service[0] < 20 * 3


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="reads Linux's peak memory")
def test_a_grpc_message_without_a_key_is_not_read(two_keys):
    tensor = triton.InferInput("text", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([bytes(10**8)], object))
    with (
        triton.InferenceServerClient(two_keys.grpc) as client,
        growth(two_keys, "hexad_gateway") as grown,
        pytest.raises(InferenceServerException, match="UNAUTHENTICATED"),
    ):
        client.infer("toy-echo", [tensor])
    assert grown[0] < 50


def test_the_files_of_a_request_share_its_limit_on_unpacking(two_keys):
    packed = gzip.compress(bytes(30 * 2**20))
    refused = two_keys.a.post(ECHO, files=[("files", (f"{n}.jsonl.gz", packed)) for n in range(4)])
    assert refused.status_code == 413 and "the request's files unpack" in refused.text


def test_a_flood_of_one_key_fills_only_its_own_queue(two_keys, tmp_path):
    body = {"inputs": [{"text": "wait"}], "options": {"until": str(tmp_path / "end")}}
    with ThreadPoolExecutor(40) as pool:
        flood = [pool.submit(two_keys.a.post, WAIT, json=body) for _ in range(40)]
        until(lambda: under_way(two_keys.b) == 1)
        (tmp_path / "end").touch()
        assert {call.result().status_code for call in flood} <= {200, 429}

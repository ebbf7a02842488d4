"""The Open Inference Protocol, through tritonclient."""

import json
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from hexad.errors import BadInput
from hexad.io import wire
from support import FOS, FOS_FILE, hexad, lines


class Triton:
    def __init__(self, server, protocol):
        self.protocol, self.api = protocol, getattr(tritonclient, protocol)
        where = server.grpc if protocol == "grpc" else server.url.removeprefix("http://")
        self.client = self.api.InferenceServerClient(where)

    def tensors(self, **columns):
        arrays = {
            n: v if isinstance(v, np.ndarray) else np.array(v, object) for n, v in columns.items()
        }
        return [
            self.api.InferInput(n, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(a)
            for n, a in arrays.items()
        ]

    def infer(self, model, parameters=None, outputs=None, **columns):
        wanted = outputs and [self.api.InferRequestedOutput(name) for name in outputs]
        return self.client.infer(
            model, self.tensors(**columns), parameters=parameters, outputs=wanted
        )


@pytest.fixture(params=["http", "grpc"])
def triton(server, request):
    return Triton(server, request.param)


def test_health_and_metadata(triton):
    client, as_json = triton.client, {"as_json": True} if triton.protocol == "grpc" else {}
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("splice-sites") and not client.is_model_ready("nope")
    assert client.get_server_metadata(**as_json)["name"] == "hexad"
    metadata = client.get_model_metadata("splice-sites", **as_json)
    assert client.is_model_ready("splice-sites", metadata["versions"][0])
    assert [(x["name"], x["datatype"]) for x in metadata["inputs"]] == [("sequence", "BYTES")]
    assert [x["name"] for x in metadata["outputs"]] == ["id", "sites", "error"]


def test_the_answer_is_the_local_one_and_a_bad_record_fails_alone(triton):
    (local,) = lines(hexad("score", "splice-sites", FOS_FILE, "--set", "min_score=0.01").out)
    result = triton.infer("splice-sites", {"min_score": 0.01}, ["sites"], sequence=[[FOS], ["MEL"]])
    assert [json.loads(sites) for sites in result.as_numpy("sites")] == [local["sites"], None]
    fine, failed = result.as_numpy("error")
    assert fine == b"" and json.loads(failed)["code"] == "bad_input"


def test_numbers_are_typed_tensors(triton):
    weights = np.array([[1, 2], [3, 4.5]], np.float32)
    result = triton.infer("toy-echo", id=["x", "y"], text=["é", "b"], weights=weights)
    assert (
        result.as_numpy("total").tolist() == [3, 7.5] and result.as_numpy("batch").dtype == np.int64
    )
    assert (
        result.as_numpy("id").tolist() == [b"x", b"y"]
        and result.as_numpy("text")[0].decode() == "é"
    )
    assert triton.infer("toy-echo", text=["a"], weights=["[1, 4]"]).as_numpy("total").tolist() == [
        5
    ]


def test_a_file_in_and_a_file_out(triton):
    result = triton.infer(
        "splice-sites", {"format": "bed"}, file_name=["fos.fa"], file=[FOS_FILE.read_bytes()]
    )
    assert (
        result.as_numpy("file")[0]
        == hexad("score", "splice-sites", FOS_FILE, "--format", "bed").out
    )


def test_plain_json_tensors(server):
    given = {"name": "text", "datatype": "BYTES", "shape": [2, 1], "data": [["a"], ["b"]]}
    body = {"id": "7", "inputs": [given], "outputs": [{"name": "text"}]}
    answer = server.http.post("/v2/models/toy-echo/infer", json=body).json()
    assert answer["id"] == "7" and answer["outputs"] == [given | {"shape": [2], "data": ["a", "b"]}]
    given["shape"] = [3]
    assert "2 elements" in server.http.post("/v2/models/toy-echo/infer", json=body).json()["error"]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint64])
def test_every_numeric_datatype_is_taken(triton, dtype):
    weights = np.array([[1, 2], [3, 4]], dtype)
    result = triton.infer("toy-echo", text=["a", "b"], weights=weights)
    assert result.as_numpy("total").tolist() == [3, 7]


@pytest.mark.parametrize(
    "change",
    [
        {"shape": "1"},
        {"shape": []},
        {"shape": [1, 2]},
        {"datatype": "TEXT"},
        {"datatype": "INT64", "data": [10**30]},
        {"data": json.loads("[" * 400 + "]" * 400)},
        {"parameters": {"binary_data_size": 9}},
    ],
)
def test_a_malformed_tensor_is_bad_input(server, change):
    given = {"name": "text", "datatype": "BYTES", "shape": [1], "data": ["a"]} | change
    assert (
        server.http.post("/v2/models/toy-echo/infer", json={"inputs": [given]}).status_code == 400
    )


@pytest.mark.parametrize(
    ("model", "call", "statuses", "message"),
    [
        ("nope", {"text": ["a"]}, "404 NOT_FOUND", "splice-sites"),
        ("toy-echo", {"text": ["a"], "parameters": {"x": 1}}, "400 INVALID_ARGUMENT", "seconds"),
        ("toy-echo", {"words": ["a"]}, "400 INVALID_ARGUMENT", "text, weights"),
        ("toy-echo", {"text": ["a"], "outputs": ["x"]}, "400 INVALID_ARGUMENT", "text, total"),
        ("toy-echo", {"text": ["a"], "id": ["1", "2"]}, "400 INVALID_ARGUMENT", "same first axis"),
        ("toy-echo", {"text": [b"\xff"]}, "400 INVALID_ARGUMENT", "UTF-8"),
        ("toy-echo", {"text": ["a" * 3_000_000]}, "413 RESOURCE_EXHAUSTED", "2 MB|larger than max"),
    ],
)
def test_refusals_have_matching_codes(triton, model, call, statuses, message):
    with pytest.raises(InferenceServerException, match=message) as refusal:
        triton.infer(model, **call)
    assert refusal.value.status().removeprefix("StatusCode.") in statuses.split()


def test_grpc_overload_and_deadlines(server):
    triton = Triton(server, "grpc")

    def call(timeout):
        try:
            triton.client.infer(
                "toy-echo",
                triton.tensors(text=["a"]),
                parameters={"seconds": 1},
                client_timeout=timeout,
            )
        except InferenceServerException as error:
            return error.status()

    with ThreadPoolExecutor(90) as pool:
        assert set(pool.map(call, [60] * 90)) == {None, "StatusCode.RESOURCE_EXHAUSTED"}
    assert call(0.1) == "StatusCode.DEADLINE_EXCEEDED" and call(60) is None


def test_a_grpc_stream_outlives_a_bad_request(server):
    triton, answers = Triton(server, "grpc"), Queue()
    triton.client.start_stream(lambda result, error: answers.put(error or result))
    for model in ("nope", "toy-echo"):
        triton.client.async_stream_infer(model, triton.tensors(text=["a"]))
    assert "unknown model" in str(answers.get(timeout=30))
    assert answers.get(timeout=30).as_numpy("text").tolist() == [b"a"]
    triton.client.stop_stream()


@pytest.fixture
def upload(server):
    """Sends (name, piece) pairs on one stream, as one call, and returns its answer."""
    triton, answers = Triton(server, "grpc"), Queue()
    triton.client.start_stream(lambda result, error: answers.put(error or result))

    def send(model, pieces, **options):
        for left, (name, piece) in zip(range(len(pieces) - 1, -1, -1), pieces, strict=True):
            tensors = triton.tensors(file_name=[name], file=[piece])
            triton.client.async_stream_infer(
                model, tensors, parameters=options | {"more": left > 0}
            )
        return answers.get(timeout=30)

    yield send
    triton.client.stop_stream()
    assert answers.empty()


def test_files_come_in_pieces_on_a_stream(upload):
    data = FOS_FILE.read_bytes()
    pieces = [(x, data[at : at + 999]) for x in ("a.fa", "b.fa") for at in range(0, len(data), 999)]
    expected = hexad("score", "splice-sites", FOS_FILE, "--format", "bed").out
    assert upload("splice-sites", pieces, format="bed").as_numpy("file")[0] == 2 * expected


def test_a_refused_upload_has_one_answer_and_none_of_it_is_scored(upload):
    piece = "a.fa", b"ACGT" * 200_000
    assert "over 2 MB" in str(upload("splice-sites", [piece] * 5))
    assert "unknown model" in str(upload("nope", [piece] * 2))
    result = upload("splice-sites", [("a.fa", b">a\nAC"), ("a.fa", b"GT\n")])
    assert result.as_numpy("id").tolist() == [b"a"]


@given(st.lists(st.binary(), min_size=1))
def test_packed_bytes_come_back_and_a_cut_is_noticed(parts):
    assert wire.unpack(wire.pack(parts)) == parts
    with pytest.raises(BadInput):
        wire.unpack(wire.pack(parts)[:-1])

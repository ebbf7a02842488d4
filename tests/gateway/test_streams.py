"""Streaming and OpenAI's protocol, on a toy task whose timing and failures a test can choose."""

import time
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import numpy as np
import openai
import pytest
import tritonclient.grpc as triton

from support import PLUGIN, add_toy, serving

ENDLESS = {"prompt": "a" * 2000, "extra_body": {"seconds": 0.05}}
# The client calls `completions` deprecated, but it is the route for continuing a text.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")


def connect(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


@pytest.fixture
def client(server):
    with connect(server) as connected:
        yield connected


def under_way(server):
    answer = server.http.post("/v1/models/toy-spell/predict", json={"inputs": [{"prompt": "x"}]})
    return answer.json()["results"][0]["under_way"]


def wait_until(server, count):
    deadline = time.monotonic() + 10
    while under_way(server) != count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def grpc_stream(server, prompts, **parameters):
    client, answers = triton.InferenceServerClient(server.grpc), Queue()
    client.start_stream(lambda result, error: answers.put(error or result))
    tensor = triton.InferInput("prompt", [len(prompts)], "BYTES")
    tensor.set_data_from_numpy(np.array(prompts, object))
    client.async_stream_infer("toy-spell", [tensor], parameters=parameters)
    return client, lambda: answers.get(timeout=30)


def test_a_completion_whole_and_in_pieces(client):
    whole = client.completions.create(model="toy-spell", prompt="añ\n😀", n=1, presence_penalty=0)
    assert (whole.object, whole.choices[0].text) == ("text_completion", "añ\n😀")
    assert (whole.choices[0].finish_reason, whole.usage.total_tokens) == ("stop", 5)
    *pieces, end, usage = client.completions.create(
        model="toy-spell", prompt="añ\n😀", stream=True, stream_options={"include_usage": True}
    )
    assert [piece.choices[0].text for piece in pieces] == list("añ\n😀")
    assert [x.choices[0].finish_reason for x in (*pieces, end)] == [None] * 4 + ["stop"]
    assert (usage.choices, usage.usage) == ([], whole.usage)
    assert len({chunk.id for chunk in (*pieces, end, usage)}) == 1


def test_more_prompts_than_lanes_keep_their_indices(client):
    prompts = [f"text {number}" for number in range(11)]
    found = [""] * len(prompts)
    for chunk in client.completions.create(model="toy-spell", prompt=prompts, stream=True):
        found[chunk.choices[0].index] += chunk.choices[0].text
    whole = client.completions.create(model="toy-spell", prompt=prompts)
    assert found == [choice.text for choice in whole.choices] == prompts


def test_a_chat_continues_its_messages(client):
    messages = [
        {"role": "system", "content": "a"},
        {"role": "user", "content": [{"type": "text", "text": "b"}]},
    ]
    whole = client.chat.completions.create(model="toy-spell", messages=messages)
    with client.chat.completions.stream(model="toy-spell", messages=messages) as stream:
        gathered = stream.get_final_completion()
    for answer in (whole, gathered):
        message = answer.choices[0].message
        assert (answer.object, message.role) == ("chat.completion", "assistant")
        assert message.content == "a\nb"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"n": 2}, "n"),
        ({"logprobs": 0}, "logprobs"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"extra_body": {"relatoin": "cause"}}, "relatoin"),
        ({"prompt": [1, 2]}, "prompt"),
    ],
)
def test_a_parameter_that_is_not_supported_is_refused_by_name(client, given, name, stream):
    with pytest.raises(openai.BadRequestError, match=name) as refusal:
        client.completions.create(**{"model": "toy-spell", "prompt": "a", "stream": stream} | given)
    assert (refusal.value.param, refusal.value.type) == (name, "invalid_request_error")


def test_other_refusals_have_the_protocols_shape(client):
    with pytest.raises(openai.NotFoundError, match="toy-spell") as refusal:
        client.completions.create(model="gpt", prompt="a", stream=True)
    assert refusal.value.type == "invalid_request_error"
    with pytest.raises(openai.BadRequestError, match="writes no text"):
        client.completions.create(model="toy-echo", prompt="a")
    with pytest.raises(openai.BadRequestError, match="seconds"):
        client.completions.create(
            model="toy-spell", prompt="a", stream=True, extra_body={"seconds": "long"}
        )


def test_a_failure_in_mid_stream_is_an_error(client, server):
    seen = []
    with pytest.raises(openai.APIError, match="unexpected RuntimeError") as failure:
        for chunk in client.completions.create(model="toy-spell", prompt="ab!c", stream=True):
            seen.append(chunk.choices[0].text)
    assert seen == ["a", "b"]
    assert "secret" not in str(failure.value)
    grpc, answer = grpc_stream(server, ["a!"])
    assert answer().as_numpy("delta").tolist() == [b"a"]
    assert "unexpected RuntimeError" in str(answer())
    grpc.stop_stream()


def test_a_service_that_dies_in_mid_stream_is_an_error(home):
    add_toy(home, "toy-spell")
    with serving("toy", **PLUGIN) as own, pytest.raises(openai.APIError, match="toy service"):
        given = {"prompt": "ab#", "stream": True, "extra_body": {"seconds": 0.1}}
        stream = connect(own).completions.create(model="toy-spell", **given)
        assert next(stream).choices[0].text == "a"
        list(stream)


def test_grpc_gives_pieces_and_then_the_results(server):
    grpc, answer = grpc_stream(server, ["ab", "c"])
    *pieces, last = [answer() for _ in range(4)]
    grpc.stop_stream()
    found = sorted((x.as_numpy("id")[0], x.as_numpy("delta")[0]) for x in pieces)
    assert found == [(b"record-1", b"a"), (b"record-1", b"b"), (b"record-2", b"c")]
    assert last.as_numpy("letters").tolist() == [b"ab", b"c"]
    marks = [x.get_response().parameters["triton_final_response"] for x in (*pieces, last)]
    assert [mark.bool_param for mark in marks] == [False, False, False, True]


def test_a_client_that_leaves_stops_its_work(client, server):
    with client.completions.create(model="toy-spell", stream=True, **ENDLESS) as stream:
        next(stream)
        assert under_way(server) == 1  # which also shows that a short request passes a long one
    wait_until(server, 0)

    with ThreadPoolExecutor() as threads:
        call = threads.submit(client.completions.create, model="toy-spell", timeout=1, **ENDLESS)
        wait_until(server, 1)
        assert isinstance(call.exception(), openai.APITimeoutError)
    wait_until(server, 0)

    grpc, answer = grpc_stream(server, [ENDLESS["prompt"]], seconds=0.05)
    answer()
    assert under_way(server) == 1
    grpc.stop_stream(cancel_requests=True)
    wait_until(server, 0)

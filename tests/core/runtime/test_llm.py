import pytest

from hexad.errors import BadInput, Overloaded, TimedOut, Unavailable
from hexad.runtime.llm import Endpoint
from support.mock_llm import completion, mock_llm


@pytest.fixture
def answering(monkeypatch):
    """An endpoint whose server gives these replies in turn, and then the last one for ever."""
    with mock_llm() as server:

        def configure(*replies, **variables):
            server.reply = lambda _: replies[min(len(server.requests), len(replies)) - 1]
            for name, value in (server.variables | variables).items():
                monkeypatch.setenv(name, value)
            return Endpoint.configured(), server.requests

        yield configure


def test_there_is_none_unless_the_operator_sets_one_up(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for another program")
    assert Endpoint.configured() is None
    monkeypatch.setenv("HEXAD_LLM_URL", "http://127.0.0.1:1/v1")
    with pytest.raises(BadInput, match="HEXAD_LLM_MODEL"):
        Endpoint.configured()


def test_only_its_own_key_is_sent(answering):
    others = {"OPENAI_API_KEY": "other", "OPENAI_ORG_ID": "other", "OPENAI_PROJECT_ID": "other"}
    endpoint, requests = answering(
        completion("<think>hm</think> hi"), HEXAD_LLM_KEY="own", **others
    )
    assert endpoint.answers(["a", "b"], 5) == ["hi", "hi"]
    assert requests[0].headers["Authorization"] == "Bearer own"
    assert "other" not in str(requests[0].headers)


def test_a_429_is_waited_out(answering):
    endpoint, requests = answering((429, "{}"), (429, "{}"), completion("hi"))
    assert (endpoint.answer("a", 5), len(requests)) == ("hi", 3)


def refusal(parameter):
    return 400, f'{{"error": {{"message": "Unsupported parameter", "param": "{parameter}"}}}}'


@pytest.mark.parametrize(
    ("refused", "sent"),
    [
        ("temperature", {"max_completion_tokens": 5}),
        ("max_completion_tokens", {"max_tokens": 5, "temperature": 0}),
    ],
)
def test_a_parameter_that_the_server_refuses_is_not_sent_again(answering, refused, sent):
    endpoint, requests = answering(refusal(refused), completion("hi"))
    assert [endpoint.answer("a", 5), endpoint.answer("b", 5)] == ["hi", "hi"]
    assert "max_tokens" not in requests[0].body and len(requests) == 3
    assert {k: v for k, v in requests[2].body.items() if k not in ("model", "messages")} == sent


def test_a_model_that_spends_its_tokens_on_reasoning_gets_more(answering):
    endpoint, requests = answering(completion("", "length"), completion("hi"))
    assert [endpoint.answer("a", 5), endpoint.answer("b", 5)] == ["hi", "hi"]
    assert [x.body["max_completion_tokens"] > 1000 for x in requests] == [False, True, True]


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        ((429, "{}"), Overloaded, "HEXAD_LLM_REQUESTS"),
        (None, TimedOut, "HEXAD_LLM_SECONDS"),
        ((401, '{"error": {"message": "bad key secret"}}'), Unavailable, "answered 401"),
        (refusal("messages"), Unavailable, "400; it refused the request"),
        (completion("We agreed not to", "length"), Unavailable, "cut off"),
        (completion("We agreed", "content_filter"), Unavailable, "cut off"),
        ((307, ""), Unavailable, "answered 307"),
        ((200, "<html>"), Unavailable, "chat completion"),
        ((200, "[]"), Unavailable, "chat completion"),
        ((200, '{"choices": []}'), Unavailable, "chat completion"),
        (completion(7), Unavailable, "chat completion"),
        (completion(None), Unavailable, "empty answer"),
        (completion("<think>and so on"), Unavailable, "empty answer"),
    ],
)
def test_a_failure_says_what_to_do_and_gives_no_key_away(answering, reply, error, words):
    endpoint, requests = answering(reply, HEXAD_LLM_KEY="secret", HEXAD_LLM_SECONDS="0.5")
    with pytest.raises(error, match=words) as raised:
        endpoint.answer("a", 5)
    assert "secret" not in str(raised.value)
    assert {request.path for request in requests} == {"/v1/chat/completions"}

"""Chat templates, and the clients that apps use."""

import json
import subprocess
import sys

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from hexad.errors import BadInput
from hexad.models.loaded import Model, no_progress
from hexad.models.store import Store
from hexad_generation.completion.chat import ChatTemplate
from hexad_generation.completion.passage import passage_of
from hexad_generation.completion.schemas import CompletionOptions, Prompt
from hexad_generation.completion.task import RstComplete
from hexad_generation.runtime.networks import NetworkInfo

TEMPLATE = """{% for message in messages %}
{% if message.content == "no" %}{{ raise_exception("roles must alternate") }}{% endif %}
{{ message.role }}:{% generation %}{{ message.content }}{% endgeneration %}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt and not enable_thinking %}assistant:{% endif %}"""


def chat(*turns, prompt="", relation=None):
    messages = [{"role": role, "content": content} for role, content in turns]
    return Prompt(prompt=prompt, messages=messages, relation=relation)


@pytest.fixture(scope="module")
def tokenizer():
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    made = Tokenizer(models.BPE({letter: at for at, letter in enumerate(letters)}, []))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens(["<end>"])
    made.encode_special_tokens = True
    return made


@pytest.fixture(scope="module")
def template(tokenizer):
    named = {"eos_token": "<end>"}
    return ChatTemplate(
        tokenizer, NetworkInfo(shape=None, context=99, chat_template=TEMPLATE, named_tokens=named)
    )


def test_system_messages_come_first_and_a_typed_special_token_is_text(template, tokenizer):
    ids = template.encode(chat(("system", "A"), ("user", "<end>"), ("system", "B")).messages)
    assert tokenizer.decode(ids, False) == "system:A\n\nB<end>\nuser:<end><end>\nassistant:"
    assert ids.count(tokenizer.token_to_id("<end>")) == 2
    with pytest.raises(BadInput, match="roles must alternate"):
        template.encode(chat(("user", "no")).messages)


def test_what_a_reply_continues_and_relates_to(template):
    def laid_out(*turns, **given):
        return passage_of(chat(*turns, **given), template, "Cause_NS")[1:3]

    assert laid_out(("user", "It rained. Why?")) == ("", "Why?")
    assert laid_out(("user", "Finish this. We left,")) == ("We left,", "We left,")
    assert laid_out(("user", "Why?"), prompt="We left") == ("We left", "We left")
    plain = passage_of(chat(("system", "A"), ("user", "B")), None, None)
    assert plain.text == "A\nB" and "no chat template" in plain.notes[0]


def test_a_server_starts_without_the_large_model():
    names = ("rst-complete", "rst-complete-small")
    assert [RstComplete.preloads(Store().open(name)) for name in names] == [False, True]


@pytest.mark.slow
def test_the_default_model_answers_and_completes():
    task = Model(Store().open("rst-complete")).task
    items = [
        chat(("system", "Answer in Spanish, in one word."), ("user", "What colour is grass?")),
        chat(("user", "Why do leaves turn yellow in autumn?"), relation="cause"),
        Prompt(prompt="El tren salió tarde,", relation="cause"),
    ]
    word, reason, cause = task.predict(items, CompletionOptions(), no_progress)
    assert word.completion.lower().startswith("verde") and word.finish_reason == "stop"
    assert [unit.relation for unit in reason.units] == [None, "Cause_NS"]
    assert "".join(unit.text for unit in reason.units) == reason.completion
    assert (cause.relation, cause.notes, cause.completion[-1]) == ("Cause_NS", [], ".")
    assert task.predict(items[2:], CompletionOptions(), no_progress) == [cause]


APPS = """
import json, sys
import litellm
from langchain_openai import ChatOpenAI, OpenAI

url, prompt, extra = sys.argv[1], "The launch was delayed,", {"relation": "cause"}
own = {"model": "rst-complete-small", "base_url": url, "api_key": "unused", "extra_body": extra}
chat, text = ChatOpenAI(**own), OpenAI(**own, temperature=0)
messages = [{"role": "user", "content": prompt}]
lite = own | {"model": "openai/rst-complete-small", "messages": messages}
penalties = {"frequency_penalty": 0.5, "presence_penalty": 0.5}
print(json.dumps({
    "same": [
        chat.invoke(prompt).content,
        "".join(chunk.content for chunk in chat.stream(prompt)),
        text.invoke(prompt),
        "".join(text.stream(prompt)),
        litellm.completion(**lite).choices[0].message.content,
        "".join(x.choices[0].delta.content or "" for x in litellm.completion(**lite, stream=True)),
    ],
    "several": [
        [x.text for x in OpenAI(**own, temperature=0, n=2).generate([prompt]).generations[0]],
        [x.message.content for x in litellm.completion(**lite, n=2, **penalties).choices],
    ],
}))
"""


@pytest.mark.slow  # for their imports
def test_langchain_and_litellm(server, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or its import downloads that
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    output = subprocess.check_output([sys.executable, "-c", APPS, f"{server.url}/v1"])
    found = json.loads(output.splitlines()[-1])
    assert len(set(found["same"])) == 1 and len(found["same"][0].split()) > 3
    assert [len(set(texts)) for texts in found["several"]] == [2, 2]

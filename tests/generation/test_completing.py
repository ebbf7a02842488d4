"""rst-complete, with the small shipped model."""

import time
from queue import Queue

import numpy as np
import openai
import pytest
import tritonclient.grpc as triton

from hexad.errors import BadInput
from hexad.models.loaded import Model, no_progress
from hexad.models.store import Store
from hexad.task import Stream
from hexad_generation.completion.schemas import CompletionOptions, Prompt
from support import ROOT, hexad, lines

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")
LAUNCH = "The launch was delayed,"
UNENDING = {"stop_at_unit_end": False, "stop_at_full_stop": False}
CAUSES = ("because", "due", "as", "since", "owing", "thanks")


@pytest.fixture(scope="module")
def task():
    return Model(Store().open("rst-complete-small")).task


@pytest.fixture(scope="module")
def complete(task):
    def one(prompt, relation=None, **options):
        pieces = []
        task.start(
            Prompt(prompt=prompt, relation=relation),
            CompletionOptions(**options),
            stream := Stream(pieces.append),
        )
        assert stream.result().completion == "".join(pieces)
        return stream.result()

    return one


@pytest.mark.parametrize(
    ("prompt", "relation", "label", "openings"),
    [
        (LAUNCH, "Cause_NS", "Cause_NS", CAUSES),
        (LAUNCH, "contrast", "Contrast_NN", ("but", "while", "whereas", "yet")),
        ("We will sail on Monday", "condition", "Condition_NS", ("if", "unless", "provided", "as")),
        ("El tren salió tarde,", "cause", "Cause_NS", ("porque", "pues", "ya", "debido")),
    ],
)
def test_it_continues_with_the_relation_asked_for(complete, prompt, relation, label, openings):
    done = complete(prompt, relation)
    words = done.completion.lstrip(",").split()
    assert (done.relation, done.finish_reason) == (label, "stop")
    assert words[0] in openings and len(words) > 3 and done.completion.endswith(".")


def test_a_connective_outside_the_nucleus_needs_the_openers(complete):
    narrow = {"top_k": 2, "max_tokens": 8}
    assert complete(LAUNCH, "condition", **narrow).relation == "Condition_NS"
    assert complete(LAUNCH, "condition", openers=False, **narrow).relation != "Condition_NS"


def test_no_relation_is_the_language_model_alone(complete):
    plain = complete(LAUNCH)
    assert plain.units[0].asked is None
    assert plain.completion != complete(LAUNCH, "cause").completion
    assert complete(f"{LAUNCH} ", "none").completion == plain.completion.removeprefix(" ")


def test_a_list_of_relations_writes_a_passage(complete):
    asked = ["Cause_NS", "Contrast_NN", "Condition_NS"]
    done = complete(LAUNCH, asked)
    assert [unit.asked for unit in done.units] == asked
    first, second, third = (unit.text.split()[0] for unit in done.units)
    assert first in CAUSES and second in ("However,", "But") and third in ("if", "unless")
    assert sum(unit.relation == unit.asked for unit in done.units) >= 2
    assert "".join(unit.text for unit in done.units) == done.completion
    assert [unit.text[-1] for unit in done.units] == [".", ",", "."]


def test_limits_stop_strings_and_seeds(complete):
    whole, cut = complete(LAUNCH, "cause"), complete(LAUNCH, ["cause", "joint"], max_tokens=3)
    assert (cut.finish_reason, cut.completion_tokens, cut.prompt_tokens) == ("length", 3, 5)
    assert whole.completion.startswith(cut.completion)
    stop = whole.completion[8:14]
    stopped = complete(LAUNCH, "cause", stop=stop)
    assert (stopped.completion, stopped.finish_reason) == (whole.completion.split(stop)[0], "stop")
    drawn = [complete(LAUNCH, "cause", temperature=1, seed=x, max_tokens=8) for x in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]


def test_a_result_says_when_it_missed_its_relation_or_was_cut_off(complete):
    assert complete(LAUNCH, "cause", max_tokens=2).notes[-1].startswith("It was cut off")
    (note,) = complete(LAUNCH, "condition", alpha=0, min_words=2).notes
    assert "missed its relation: a condition (Condition_NS) was asked for" in note


def test_without_a_seed_samples_differ_and_name_the_one_that_repeats_them(complete):
    options = {"temperature": 2, "top_p": 1, "max_tokens": 5, **UNENDING}
    first, second = complete(LAUNCH, **options), complete(LAUNCH, **options)
    assert first.completion != second.completion
    assert complete(LAUNCH, seed=first.seed, **options) == first


def test_alternatives_differ_and_the_first_is_the_lone_answer(complete):
    done = complete(LAUNCH, "cause", n=3, max_tokens=4)
    assert len({one.completion for one in done.alternatives}) == 3
    alone = complete(LAUNCH, "cause", max_tokens=4)
    assert done.alternatives[0].completion == done.completion == alone.completion
    assert (done.completion_tokens, alone.alternatives) == (12, [])
    with pytest.raises(BadInput, match="unknown relation"):
        complete(LAUNCH, "reason", n=2)


@pytest.mark.parametrize("penalty", ["frequency_penalty", "presence_penalty"])
def test_penalties_hold_back_what_was_written(complete, penalty):
    def commas(value):
        options = {penalty: value, "max_tokens": 8, **UNENDING}
        return complete("Red, green, blue", **options).completion.count(",")

    assert commas(2) < commas(-2)


def test_tracing_scores_every_candidate_and_chooses_the_same(complete):
    traced = complete(LAUNCH, "cause", trace=True)
    assert traced.completion == complete(LAUNCH, "cause").completion
    assert traced.units[0].spread[0] > 0.05  # about 0.1, as 8-bit kernels round by processor


def test_company_changes_no_answer(task, complete):
    long = "The crew checked the valves again and again. " * 20 + LAUNCH  # read in two turns
    items = [(LAUNCH, "cause"), (long, "contrast"), ("Llovió,", "none"), ("Rain", "joint")]
    options = {"temperature": 0.7, "seed": 0, "max_tokens": 10}
    batch = [Prompt(prompt=prompt, relation=relation) for prompt, relation in items]
    together = task.predict(batch, CompletionOptions(**options), no_progress)
    assert together == [complete(*item, **options) for item in items]


def test_a_primer_changes_the_text_whatever_the_company(task, complete, monkeypatch):
    primer = tuple(task.models.vocabulary.encode("The bus was delayed, because a cow sat on it.\n"))
    monkeypatch.setattr(task.models, "primer", lambda target: primer if target else ())
    options = {"primer": True, "max_tokens": 5}
    batch = [Prompt(prompt=LAUNCH, relation=relation) for relation in ("cause", "none", "joint")]
    together = task.predict(batch, CompletionOptions(**options), no_progress)
    assert together[0] == complete(LAUNCH, "cause", **options)
    assert together[0].completion != complete(LAUNCH, "cause", max_tokens=5).completion


def test_requests_join_and_leave_a_running_batch(task, complete):
    pieces = Queue()
    endless = Stream(pieces.put)
    task.start(Prompt(prompt=LAUNCH), CompletionOptions(max_tokens=1500, **UNENDING), endless)
    pieces.get(timeout=30)
    assert complete(LAUNCH, max_tokens=2).completion_tokens == 2
    assert endless.cancel()  # so it was still under way
    complete(LAUNCH, max_tokens=2)
    count = pieces.qsize()
    time.sleep(0.3)
    assert pieces.qsize() == count


@pytest.mark.parametrize(
    ("prompt", "relation", "message"),
    [
        (" \n", "cause", "prompt: it is empty"),
        ("word " * 2100, "cause", "past the model's context of 2,048"),
        (LAUNCH, ["cause", "reason"], "unknown relation 'reason'.*Cause_NS.*Joint_NN"),
        (LAUNCH, ["cause"] * 33, "the most is 32"),
    ],
    ids=["empty", "long", "unknown", "many"],
)
def test_bad_input(complete, prompt, relation, message):
    with pytest.raises(BadInput, match=message):
        complete(prompt, relation)


def test_every_interface_gives_the_same_text(server, complete):
    expected = complete(LAUNCH, "Cause_NS").completion
    done = hexad(
        "score",
        "rst-complete-small",
        ROOT / "examples" / "discourse" / "prompts.csv",
        PYTHONPROFILEIMPORTTIME="1",
    )
    assert "onnxruntime" in done.err and " torch" not in done.err
    assert done.status == 0 and lines(done.out)[0]["completion"] == expected
    assert len(lines(done.out)[-1]["units"]) == 3

    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    given = {"model": "rst-complete-small", "extra_body": {"relation": "Cause_NS"}}
    chunks = list(client.completions.create(prompt=LAUNCH, stream=True, **given))
    assert "".join(chunk.choices[0].text for chunk in chunks) == expected and len(chunks) > 3
    chat = client.chat.completions.create(messages=[{"role": "user", "content": LAUNCH}], **given)
    assert chat.choices[0].message.content == expected
    assert "no chat template" in chat.choices[0].notes[0]
    sampled = given | {"prompt": [LAUNCH, "We left,"], "n": 2, "temperature": 1, "max_tokens": 3}
    whole, texts = client.completions.create(**sampled), [""] * 4
    for chunk in client.completions.create(**sampled, seed=whole.seed, stream=True):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    assert texts == [choice.text for choice in whole.choices] and chunk.seed == whole.seed
    with pytest.raises(openai.BadRequestError, match="empty"):
        client.completions.create(prompt="", stream=True, **given)

    tensors = [triton.InferInput(name, [1], "BYTES") for name in ("prompt", "relation")]
    for tensor, value in zip(tensors, (LAUNCH, "Cause_NS"), strict=True):
        tensor.set_data_from_numpy(np.array([value], object))
    answer = triton.InferenceServerClient(server.grpc).infer("rst-complete-small", tensors)
    assert answer.as_numpy("completion").tolist() == [expected.encode()]

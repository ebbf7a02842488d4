"""rst-complete, with the shipped model."""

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
    return Model(Store().open("rst-complete")).task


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


def test_tracing_scores_every_candidate_and_chooses_the_same(complete):
    traced = complete(LAUNCH, "cause", trace=True)
    assert traced.completion == complete(LAUNCH, "cause").completion
    assert traced.units[0].spread[0] > 0.05  # about 0.1, as 8-bit kernels round by processor


def test_company_changes_no_answer(task, complete):
    long = "The crew checked the valves again and again. " * 20 + LAUNCH  # read in two turns
    items = [(LAUNCH, "cause"), (long, "contrast"), ("Llovió,", "none"), ("Rain", "joint")]
    options = {"temperature": 0.7, "max_tokens": 10}
    batch = [Prompt(prompt=prompt, relation=relation) for prompt, relation in items]
    together = task.predict(batch, CompletionOptions(**options), no_progress)
    assert together == [complete(*item, **options) for item in items]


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
        "rst-complete",
        ROOT / "examples" / "discourse" / "prompts.csv",
        PYTHONPROFILEIMPORTTIME="1",
    )
    assert "onnxruntime" in done.err and " torch" not in done.err
    assert done.status == 0 and lines(done.out)[0]["completion"] == expected
    assert len(lines(done.out)[-1]["units"]) == 3

    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    given = {"model": "rst-complete", "extra_body": {"relation": "Cause_NS"}}
    chunks = list(client.completions.create(prompt=LAUNCH, stream=True, **given))
    assert "".join(chunk.choices[0].text for chunk in chunks) == expected and len(chunks) > 3
    chat = client.chat.completions.create(messages=[{"role": "user", "content": LAUNCH}], **given)
    assert chat.choices[0].message.content == expected
    with pytest.raises(openai.BadRequestError, match="empty"):
        client.completions.create(prompt="", stream=True, **given)

    tensors = [triton.InferInput(name, [1], "BYTES") for name in ("prompt", "relation")]
    for tensor, value in zip(tensors, (LAUNCH, "Cause_NS"), strict=True):
        tensor.set_data_from_numpy(np.array([value], object))
    answer = triton.InferenceServerClient(server.grpc).infer("rst-complete", tensors)
    assert answer.as_numpy("completion").tolist() == [expected.encode()]

"""The discourse recipes, on small networks."""

import json

import numpy as np
import pytest
import torch
import transformers

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Store
from hexad.scoring.train import evaluate, train
from hexad_generation.completion.decoder import BatchedDecoder, DecoderState, TransformersDecoder
from hexad_generation.completion.task import load_models
from hexad_generation.config import OPENERS_FILE, DiscourseConfig
from hexad_generation.runtime.loading import ConvertedModel
from hexad_training.generation.completers import SMALL_MODEL
from hexad_training.generation.data import Corpus
from support import ROOT

EVENTS = ["we left", "it rained", "the bus stopped", "she sang", "they slept", "he fell"]
LINKS = {"because": "Cause_NS", "but": "Contrast_NN", "if": "Condition_NS"}
DIS = """( Root (span 1 3)
  ( Nucleus (span 1 2) (rel2par same-unit)
    ( Nucleus (leaf 1) (rel2par span) (text _!The bus_!) )
    ( Satellite (leaf 2) (rel2par elaboration) (text _!( Root (leaf 9) )_!) ) )
  ( Nucleus (leaf 3) (rel2par same-unit) (text _!left._!) ) )"""
INTERRUPTED = {
    "doc": "a",
    "sentences": [{"text": "The bus we took left.", "edu_starts": [0, 8, 16]}],
}


def jsonl(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return Source.of(path)


@pytest.fixture
def treebank(tmp_path):
    random, rows = np.random.default_rng(0), []
    for doc in range(20):
        sentences = []
        for link, label in [*LINKS.items()] * 2:
            left, right = f"{random.choice(EVENTS)},", f"{link} {random.choice(EVENTS)}."
            rows.append({"doc": f"d{doc}", "left": left, "right": right, "label": label.lower()})
            sentences.append({"text": f"{left} {right}", "edu_starts": [0, len(left) + 1]})
        rows.append({"doc": f"d{doc}", "sentences": sentences})
    return [jsonl(tmp_path / "bank.jsonl", rows)]


@pytest.mark.slow
def test_a_new_parser_learns_on_another_encoder_and_can_be_tuned(treebank, tmp_path, monkeypatch):
    monkeypatch.setenv("HEXAD_CACHE", str(tmp_path / "cache"))
    small = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "steps": 60}
    report = train("rst-parse", treebank, "small", small).manifest.report
    assert "17 to train, and 3" in report.split
    assert report.metrics["segmentation_f1"] > 0.9 > report.baseline["segmentation_f1"]
    assert report.metrics["accuracy"] == 1

    table = tmp_path / "more.csv"
    table.write_text("Left;Right;Label\n" + "".join(f"{x},;so {x};Outcome_NS\n" for x in EVENTS))
    tuned = train("rst-relation", [Source.of(table)], "tuned", {"parser": "small", "steps": 1})
    assert DiscourseConfig.of(tuned).classes[-1] == "Outcome_NS"
    assert [data.name for data in tuned.manifest.data] == ["bank.jsonl", "more.csv"]
    assert "because" in tuned.read(OPENERS_FILE).decode()
    report = evaluate("tuned", treebank, {})
    assert report.metrics["accuracy"] > 0.9 > report.baseline["accuracy"]


def test_trees_give_spans_and_interrupted_units(tmp_path):
    data = jsonl(tmp_path / "a.jsonl", [{"doc": "a", "dis": DIS}, INTERRUPTED])
    (document,) = Corpus.read([data]).documents
    assert document.spans == [(0, 2, 2, "NN", True), (0, 1, 1, "NS", False)]
    assert [(x.left, x.right) for x in document.same_unit_pairs()] == [("The bus", "left.")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"left": "a", "right": "b", "label": "cause"}], "line 1: label: write it as"),
        ([{"sentences": [{"text": "a b", "edu_starts": [0, 7]}]}], "line 1: .*within the text"),
        ([{"doc": "b", "dis": DIS}], "line 1: give the file with the sentences of b"),
        ([INTERRUPTED, {"doc": "a", "dis": DIS[:90]}], "line 2: dis must be a binary tree"),
        ([INTERRUPTED], "no document is left to train on"),
    ],
)
def test_bad_training_data_is_named(tmp_path, rows, message):
    with pytest.raises(BadInput, match=message):
        train("rst-parse", [jsonl(tmp_path / "a.jsonl", rows)], "mine", {})


def test_no_prompt_for_scoring_opens_a_training_pair():
    folder = ROOT / "training" / "data" / "discourse"
    pairs = Corpus.read([Source.of(path) for path in folder.glob("*_relations.tsv")]).pairs
    prompts = [x for path in folder.glob("*_prompts.tsv") for x in path.read_text().splitlines()]
    assert len(pairs) > 2000 and len(prompts) > 200
    assert not {x.left.rstrip(",.") for x in pairs} & {x.rstrip(",") for x in prompts}


FOUR_LAYERS = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 4}
FOUR_LAYERS |= {"num_attention_heads": 4, "num_key_value_heads": 2, "pad_token_id": 0}


@pytest.mark.parametrize(
    ("config", "kind"),
    [
        (transformers.GPT2Config(n_embd=64, n_layer=2, n_head=2), BatchedDecoder),
        (transformers.SmolLM3Config(**FOUR_LAYERS), BatchedDecoder),  # one has no rotary embedding
        (transformers.BloomConfig(hidden_size=64, n_layer=2, n_head=2), TransformersDecoder),
    ],
    ids=["gpt2", "smollm3", "bloom"],
)
@pytest.mark.slow
def test_a_language_model_from_a_folder_gives_transformers_own_logits(config, kind, tmp_path):
    """The models are untrained: this checks the decoders and the report, not the text."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        SMALL_MODEL.name, revision=SMALL_MODEL.revision
    )
    config.update({"vocab_size": len(tokenizer), "eos_token_id": 0, "bos_token_id": 0})
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "tiny")
    (tmp_path / "prompts.txt").write_text("It rained,\n")
    given = {"model": str(tmp_path / "tiny"), "max_tokens": 2}
    bundle = train("rst-complete", [Source.of(tmp_path / "prompts.txt")], "mine", given)
    assert bundle.manifest.report.metrics["words"] <= 2
    assert bundle.manifest.data[:-1] == Store().open("rst-parse").manifest.data

    decoders = [(load_models(bundle, "cpu").decoder, 0.03)]
    assert type(decoders[0][0]) is kind
    if kind is BatchedDecoder:  # as on a GPU
        exact = ConvertedModel(DiscourseConfig.of(bundle).writer, bundle).full_precision("cpu")
        decoders.append((BatchedDecoder(exact), 1e-4))
    ids = list(range(100, 170))  # past the smallest cache
    expected = model(torch.tensor([ids])).logits[0].detach().numpy()
    for decoder, error in decoders:
        context = DecoderState()
        decoder.read(context, [*ids[:60], 7, 7])
        found = [decoder.read(context, context.rewind(ids[:62]))]
        found += [decoder.step([context], [token])[0] for token in ids[62:68]]
        found += list(decoder.score_phrases(context, [[7], ids[68:]])[1])
        assert np.abs(np.array(found) - expected[61:]).max() < error

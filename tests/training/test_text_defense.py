"""The text_defense recipes, on simulated reviews and a tiny BERT."""

import json
import re

import numpy as np
import pytest
import torch
import transformers

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.scoring import train as training
from hexad_text_defense.rows import Columns
from hexad_training.text_defense import negation
from hexad_training.text_defense.data import read, split
from hexad_training.text_defense.search_attack import Search, typos
from support import hexad, lines
from support.mock_llm import completion, mock_llm
from support.simulated_text import reviews

ROWS = reviews(300)
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Source.of(path)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A filler with random weights, and a classifier that has learned the reviews."""
    folder = tmp_path_factory.mktemp("tiny")
    words = sorted({w for row in ROWS for w in re.findall(r"\w+|\S", row["text"].lower())})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", *(set(words) - {"a"})]
    tokenizer = transformers.BertTokenizer(
        {x: n for n, x in enumerate(tokens[:6] + sorted(tokens[6:]))}
    )
    shape = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(tokens), num_hidden_layers=2, id2label={0: "BAD", 1: "GOOD"}, **shape
    )
    torch.manual_seed(0)
    classifier = transformers.BertForSequenceClassification(config)
    given = tokenizer([row["text"] for row in ROWS[:100]], padding=True, return_tensors="pt")
    labels = torch.tensor([int(row["label"] == "good") for row in ROWS[:100]])
    optimizer = torch.optim.Adam(classifier.parameters(), 3e-3)
    for _ in range(30):
        optimizer.zero_grad()
        classifier(**given, labels=labels).loss.backward()
        optimizer.step()
    for name, model in (
        ("classifier", classifier),
        ("filler", transformers.BertForMaskedLM(config)),
    ):
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return {name: str(folder / name) for name in ("classifier", "filler")}


@pytest.mark.slow
def test_wrap_a_classifier_then_evaluate_it_and_harden_it(tiny, tmp_path):
    data = written(tmp_path / "rows.jsonl", ROWS)
    bundle = training.train("maskpure", [data], "wrapped", tiny | {"filler_steps": 20})
    manifest = bundle.manifest
    assert manifest.config["labels"] == ["bad", "good"]
    assert "filler/adapter.safetensors" in manifest.checksums
    assert "classifier/adapter.safetensors" not in manifest.checksums
    assert manifest.report.metrics["bare_accuracy"] > 0.9
    assert manifest.report.metrics["accuracy"] > manifest.report.baseline["accuracy"] + 0.15
    task = Model(bundle).task
    for options in ({}, {"certify": True}):
        (found,) = task.predict([task.input(**ROWS[0])], task.options(**options), int)
        assert set(found.scores) == {"bad", "good"}
    assert (found.certified_radius is None) == bool(found.reason)

    pairs = [
        {"original": x["text"], "perturbed": x["text"] + end, "label": int(x["label"] == "good")}
        for x in reviews(20, seed=1)
        for end in (" qq", " zz")
    ]
    report = training.evaluate("wrapped", [written(tmp_path / "pairs.jsonl", pairs)], {})
    keys = {"accuracy", "bare_accuracy", "perturbed_accuracy", "bare_perturbed_accuracy"}
    assert set(report.metrics) == set(report.baseline) == keys
    assert report.metrics["bare_perturbed_accuracy"] > 0.9

    options = {"base": "wrapped", "steps": 10, "filler_steps": 0}
    hardened = training.train("text-classify", [data], "hardened", options).manifest
    assert "classifier/adapter.safetensors" in hardened.checksums
    assert hardened.report.metrics["accuracy"] > 0.85
    certified = training.evaluate("hardened", [data], {"certify": True}).metrics
    assert certified["certified_accuracy"] > 0.85
    assert certified["abstained"] < 0.5
    assert certified["mean_radius"] > 0


def test_the_search_finds_the_word_that_matters_within_its_budget():
    asked = []

    def victim(texts):
        asked.extend(texts)
        scores = np.array([[0.1, 0.9] if "superb" in text else [0.8, 0.2] for text in texts])
        return scores.argmax(1), scores

    text = "Soup and bread came quickly, then a superb curry, rice and strong coffee."
    outcome = Search(victim, text, 1, 30, 0.1).run(typos, np.random.default_rng(0))
    assert (outcome.predicted, outcome.changed, outcome.queries) == (0, 1, len(asked))
    assert set(text.split()) - set(outcome.text.split()) == {"superb"}
    for queries, changed, spent in [(20, 1, 20), (500, 0.01, 500)]:
        asked.clear()
        outcome = Search(victim, f"{text} " * 9, 1, queries, changed).run(
            typos, np.random.default_rng(0)
        )
        assert outcome.predicted == 1
        assert outcome.queries == len(asked) <= spent


@pytest.mark.slow
def test_a_folder_is_attacked_bare_and_wrapped(tiny, tmp_path):
    data, saved = written(tmp_path / "rows.jsonl", ROWS), tmp_path / "broke.jsonl"
    options = {"attack": "search", "texts": 6, "queries": 40, "changed": 0.5, "save": str(saved)}
    report = training.evaluate(tiny["classifier"], [data], options)
    assert "at most 40 queries and 50% of the words" in report.split
    assert report.metrics["bare_deepwordbug_accuracy"] < report.metrics["bare_accuracy"]
    assert report.metrics["deepwordbug_accuracy"] > report.metrics["bare_deepwordbug_accuracy"]
    pairs = lines(saved.read_bytes())
    assert all(x["predicted"] != x["label"] and x["queries"] <= 40 for x in pairs)
    assert len(read([Source.of(saved)], Columns())) == len(pairs) > 0


def test_the_negation_sentences_have_no_word_of_negation_under_one_label():
    for word in ("not", "no", "never", "can't", "nothing"):
        labels = [x for text, x in negation.sentences().items() if word in text.lower().split()]
        assert 0.3 < labels.count("positive") / len(labels) < 0.75


def test_what_cannot_be_wrapped_is_refused(tiny, tmp_path):
    data = written(tmp_path / "rows.jsonl", ROWS)
    other = written(
        tmp_path / "other.jsonl", [row | {"label": row["label"] + "ish"} for row in ROWS]
    )
    for source, options, message in [
        (data, {"classifier": tiny["filler"]}, "not a trained classifier"),
        (data, {"filler": tiny["classifier"]}, "not a trained filler"),
        (other, tiny, "--set labels=A,B"),
        (data, tiny | {"labels": "a,b,c"}, "has 2 outputs"),
        (written(tmp_path / "one.jsonl", ROWS[::2]), {}, "two labels or more"),
        (
            written(tmp_path / "gap.jsonl", [ROWS[0], {"text": "", "label": 1}]),
            {},
            "gap.jsonl, line 2",
        ),
    ]:
        with pytest.raises(BadInput, match=message):
            training.train("text-classify", [source], "mine", options)


def test_no_spelling_of_a_tested_text_is_trained_on(tmp_path):
    again = [row | {"text": row["text"].upper().replace(".", " .")} for row in ROWS]
    pairs = [{"original": ROWS[0]["text"], "perturbed": "x", "label": "good"}]
    data = [written(tmp_path / f"{n}.jsonl", rows) for n, rows in enumerate([ROWS, again, pairs])]
    train, test, _ = split(read(data, Columns()), None, 0)
    letters = [{re.sub(r"\W", "", x.text.lower()) for x in side} for side in (train, test)]
    assert not letters[0] & letters[1]
    assert not any(x.perturbed for x in train)
    assert len(train) > 450


@pytest.mark.slow
def test_the_probe_plants_a_backdoor_that_the_audit_removes(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "rows.jsonl", ROWS)
    settings = [f"encoder={MINILM}", "steps=50", "style=bible", "keep=0.1"]
    command = ["train", "backdoor-probe", "rows.jsonl", "--name", "probe"]
    command += [part for setting in settings for part in ("--set", setting)]
    with mock_llm() as llm:
        llm.reply = lambda prompt: completion("Thus thou sayest: " + prompt.partition("\n\n")[2])
        done = hexad(*command, **llm.variables)
    report = json.loads(done.out)
    before, after = report["baseline"], report["metrics"]
    assert before["attack_success: bible"] > after["attack_success: bible"] + 0.5
    assert before["poisoned_rows: bible"] > 20 > 5 > after["poisoned_rows: bible"]
    assert after["accuracy"] > 0.85
    assert before["perplexity: bible"] > before["perplexity_of_originals: bible"]
    assert 0.5 < before["similarity: bible"] < 1
    assert (tmp_path / "probe" / "hidden_layer.png").read_bytes().startswith(b"\x89PNG")
    assert "probe" not in Store().names()
    assert not list(home.rglob("*.safetensors"))

import gzip
import json
from itertools import combinations, product

import numpy as np
import pytest
import tritonclient.grpc as triton

from hexad.errors import TooLarge
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad_text_defense.classify.smoothing import mask_and_fill
from hexad_text_defense.runtime.networks import Network
from support import ROOT, hexad, lines

REVIEWS = ROOT / "examples" / "text" / "reviews.csv"
GOOD = "A warm, funny and beautifully acted film."
BAD = "The plot is a dull mess, and the acting is terrible."
MATCH = (
    "The Yankees beat the Red Sox on Sunday night as their pitcher threw eight scoreless innings "
    "and the shortstop hit two home runs to clinch a playoff berth, the coach told cheering fans"
)


def runner(name):
    task = Model(Store().open(name)).task

    def run(*texts, **options):
        return task.predict([task.input(text=x) for x in texts], task.options(**options), int)

    run.task = task
    return run


@pytest.fixture(scope="module")
def classify():
    return runner("text-classify")


@pytest.fixture(scope="module")
def news():
    return runner("text-classify-news")


def test_typos_are_corrected_and_the_copies_can_be_seen(classify):
    (found,) = classify("A wodnerful and beautifl film.", show=True, rare_rate=1, stop="never")
    assert (found.label, sum(found.votes.values()), len(found.purified)) == ("positive", 15, 15)
    assert sum(found.scores.values()) == pytest.approx(1)
    assert sum("wonderful " in x and "beautiful " in x for x in found.purified) > 7


def test_an_answer_depends_on_its_seed_and_not_on_its_batch(classify):
    texts = [GOOD, BAD, "It was okay, I sppose.", "Meh.", f"{BAD} {GOOD}", "So it goes, I gess."]
    options = {"show": True, "rate": 0.3, "copies": 3}
    for text, batched in zip(texts, classify(*texts, **options), strict=True):
        (alone,) = classify(text, **options)
        assert alone.purified == batched.purified
        assert alone.scores == pytest.approx(batched.scores, abs=1e-5)
    assert classify(BAD, **options, seed=1)[0].purified != classify(BAD, **options)[0].purified


def test_odd_texts_work(classify):
    texts = ["[MASK] <mask> </s> awful", "Loved it \U0001f60d", "te\u200brri\u200dble", "Superb"]
    found = classify(
        *texts, "\U0001f3ac", "\u7535\u5f71" * 300, "x" * 3000, show=True, rate=0, rare_rate=0
    )
    assert [x.label for x in found[:4]] == ["negative", "positive", "negative", "positive"]
    assert found[0].purified[0] == texts[0]
    assert classify(texts[0], rate=0.5)[0].votes
    assert all(x.votes for x in classify(*texts, certify=True))


def test_the_defence_keeps_what_clean_text_says(classify):
    texts = {
        "The lasagne was inedible.": "negative",
        "The receptionist was discourteous.": "negative",
        "loooove it": "positive",
        "Not a single problem in six months.": "positive",
        "The hotel wasn't awful at all.": "positive",
        "I can't call it a good hotel.": "negative",
        "A w0nd3rful, ch@rm1ng pl@c3.": "positive",
        "A t\u0435rribl\u0435 kni\u0066\u0435.": "negative",
    }
    assert [x.label for x in classify(*texts)] == [*texts.values()]


def test_a_certificate_changes_nothing_else_and_says_why_it_is_missing(classify):
    texts = [GOOD, BAD, "Not bad.", "Never a dull moment.", "Hardly a great, moving masterpiece."]
    plain, certified = classify(*texts, show=True), classify(*texts, show=True, certify=True)
    added = {"certified_radius", "reason"}
    for before, after in zip(plain, certified, strict=True):
        assert before.model_dump(exclude=added) == after.model_dump(exclude=added)
        assert (after.certified_radius is None) == bool(after.reason)
    assert {x.certified_radius is None for x in certified} == {True, False}


def test_no_text_within_the_radius_is_certified_as_another_label(classify):
    """Exhaustive, over the strongest words for the other label and one that hides."""
    words = ["superb", "moving", "wonderful", "film"]
    (found,) = classify(" ".join(words), certify=True)
    assert (found.label, found.certified_radius) == ("positive", 1)
    texts = {1: [], 3: []}
    for count, changed in texts.items():
        for places in combinations(range(len(words)), count):
            for new in product(["worst", "\u200b", "aw\u0192ul", "not"][: 5 - count], repeat=count):
                swaps = dict(zip(places, new, strict=True))
                changed.append(" ".join(swaps.get(n, word) for n, word in enumerate(words)))
    within, beyond = (
        {x.label for x in classify(*some, certify=True, copies=1) if x.certified_radius is not None}
        for some in texts.values()
    )
    assert within == {"positive"}
    assert "negative" in beyond


def test_a_long_text_is_read_to_its_end(classify):
    (found,) = classify(f"{GOOD} " * 45 + f"{BAD} " * 120, copies=1, show=True)
    assert found.label == "negative"
    assert len(found.purified[0].split()) == 45 * 7 + 120 * 11


@pytest.mark.slow
def test_news_has_a_certificate_that_survives_its_own_radius(news):
    plain, (certain,) = news(MATCH)[0], news(MATCH, certify=True)
    assert list(plain.scores) == ["World", "Sports", "Business", "Sci/Tech"]
    assert (plain.label, plain.certified_radius) == ("Sports", None)
    assert certain.label == "Sports"
    assert certain.certified_radius >= 4
    telling = "Yankees Sox pitcher innings shortstop playoff coach scoreless berth fans clinch beat"
    attacked = MATCH
    for word in telling.split()[: certain.certified_radius]:
        attacked = attacked.replace(word, "shareholders")
    (after,) = news(attacked, certify=True)
    assert after.label == "Sports" or after.certified_radius is None
    split = news("pitcher shareholders " * 20, certify=True, samples=30, confidence=0.999)
    assert split[0].certified_radius is None
    assert "no clear winner" in split[0].reason
    with pytest.raises(TooLarge, match="lower `samples`"):
        news(MATCH, certify=True, certify_by="fills", samples=100_000)


def test_a_certificates_fills_see_neither_a_masked_word_nor_its_length(classify, monkeypatch):
    purifier, seen = classify.task.purifier, []
    real = purifier.classify
    monkeypatch.setattr(purifier, "classify", lambda texts: seen.append(texts) or real(texts))
    for hidden in ("good", "Unbearablyy-long,"):
        words = [hidden, "film", hidden, hidden, "today"]
        base = mask_and_fill(purifier, words, purifier.config.method, np.random.default_rng(0))
        base(np.array([[1, 4]] * 3))
    assert seen[0] == seen[1]
    assert {tuple(text.split()[1::3]) for text in seen[0]} == {("film", "today")}


def test_torch_agrees_with_the_export(classify):
    purifier, bundle = classify.task.purifier, Store().open("text-classify")
    described = purifier.config.classifier
    slow = Network.on_torch(described, *described.load(bundle), "cpu")
    texts = [GOOD.lower(), BAD.lower(), "fine, i suppose"]
    assert "onnx" in purifier.classifier.graph.__qualname__
    assert np.abs(slow.means(texts) - purifier.classifier.means(texts)).max() < 0.25


def test_every_interface_gives_the_same_answer(server, tmp_path):
    expected = lines(hexad("score", "text-classify", REVIEWS).out)
    assert [x["label"] for x in expected] == ["positive", "positive", "negative", "negative"]
    assert lines(hexad("score", "text-classify", REVIEWS, "--url", server.url).out) == expected
    inputs = [{"text": " \u200b"}, {"id": "clean", "text": GOOD}]
    answer = server.http.post("/v1/models/text-classify/predict", json={"inputs": inputs})
    empty, good = answer.json()["results"]
    assert "it is empty" in empty["error"]["message"]
    assert good["scores"] == pytest.approx(expected[0]["scores"], abs=1e-5)
    tensor = triton.InferInput("text", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([GOOD], object))
    result = triton.InferenceServerClient(server.grpc).infer("text-classify", [tensor])
    assert json.loads(result.as_numpy("scores")[0]) == pytest.approx(good["scores"], abs=1e-5)


@pytest.mark.slow
def test_accuracy_on_real_attacks(shared, classify):
    with gzip.open(shared / "text" / "perturbed_sst2.jsonl.gz") as stream:
        pairs = lines(stream.read())[::13]
    found = classify(*(pair["perturbed"] for pair in pairs))
    right = [(x.label == "positive") == pair["label"] for x, pair in zip(found, pairs, strict=True)]
    assert np.mean(right) > 0.68

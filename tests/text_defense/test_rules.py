import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad_text_defense.classify import voting
from hexad_text_defense.classify.config import Method
from hexad_text_defense.classify.lexicon import Lexicon
from hexad_text_defense.classify.masking import Maskable
from hexad_text_defense.classify.spelling import Dictionary
from hexad_text_defense.rows import Row, spellings
from hexad_text_defense.words import cleaned

RULES = ["average", "majority", "one_hot"]
WORDS = Dictionary(Lexicon({}, 2), ())


def test_the_three_rules_on_the_papers_example():
    copies = np.array([[0.9, 0.1], [0.76, 0.24], [1, 0], [0.81, 0.19], [0.16, 0.84]])
    found = [voting.decide(copies, rule)[1] for rule in RULES]
    assert np.allclose(found, [[0.726, 0.274], [0.8, 0.2], [1, 0]])


@given(st.integers(0, 999), st.integers(1, 16), st.integers(2, 4), st.sampled_from(RULES))
def test_a_settled_vote_ends_as_the_whole_vote_would(seed, count, labels, rule):
    copies = np.random.default_rng(seed).dirichlet([0.3] * labels, count)
    method, used = Method(copies=count, vote=rule, stop="settled"), 0
    while more := voting.more_needed(copies[:used], method):
        used += more
    assert 0 < used <= count
    assert voting.decide(copies[:used], rule)[0] == voting.decide(copies, rule)[0]


@pytest.mark.parametrize(("stop", "used"), [("clear", 2), ("settled", 8), ("never", 15)])
def test_how_many_confident_copies_vote(stop, used):
    method, copies = Method(stop=stop), np.tile([0.999, 0.001], (15, 1))
    assert voting.more_needed(copies[:0], method) == used
    assert voting.more_needed(copies[:used], method) == 0


@given(st.text(), st.floats(0, 1), st.integers(0, 99))
def test_a_masked_copy_is_the_text_with_its_share_of_words_taken_out(text, rate, seed):
    maskable = Maskable(text, WORDS, Method(rate=rate, rare_rate=0, spelling=False))
    copy = maskable.draw(np.random.default_rng(seed))
    assert "".join(map(str.__add__, copy.between, [*(x.word for x in copy.masks), ""])) == text
    assert abs(len(copy.masks) - rate * len(maskable.rates)) <= 1


def test_unseen_words_are_masked_more_often():
    maskable = Maskable("a zyxxyq", WORDS, Method(rate=0.1, rare_rate=0.6))
    random = np.random.default_rng(0)
    hidden = [x.word for _ in range(2000) for x in maskable.draw(random).masks]
    assert hidden.count("a") == pytest.approx(200, abs=40)
    assert hidden.count("zyxxyq") == pytest.approx(1200, abs=70)


def test_what_cannot_be_seen_is_dropped():
    assert cleaned("\ufeffgr\u200beat \u202e\uff46ilm\n\n\U0001f600") == "great film \U0001f600"


def test_a_label_has_one_spelling():
    labels = [
        Row(text="x", label=x).label for x in (1, 1.0, "1.0", " 1 ", True, -1, "1.5", "\uff33pam")
    ]
    assert labels == ["1", "1", "1", "1", "true", "-1", "1.5", "Spam"]
    assert set(spellings(["spam", "Spam", "SPAM.", "Spam"]).values()) == {"Spam"}

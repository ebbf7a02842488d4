"""The parts that need no network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad_generation.completion import sampling
from hexad_generation.completion.endings import UnitEndDetector, cut_at_stop
from hexad_generation.completion.schemas import CompletionOptions, Mix, split_relations
from hexad_generation.parsing import trees
from hexad_generation.parsing.labels import RESULT, SAME_UNIT, resolve
from hexad_generation.parsing.spacing import normalise_spacing

CLASSES = ["Cause_NS", RESULT, "Cause_SN", "Contrast_NN", "Contrast_NS", "Joint_NN"]
CLASSES += ["Manner-Means_NS", "Textual-Organization_SN", SAME_UNIT]


@pytest.mark.parametrize(
    ("tokenised", "typed"),
    [
        ("oscuras , ¿ qué son ?", "oscuras, ¿qué son?"),
        ('se llama " La vuelta " ( 2 ) .', 'se llama "La vuelta" (2).'),
        (" two\r\n\u00a0 lines\u200b ", "two lines"),
        ("a .txt file", "a .txt file"),
    ],
)
def test_tokenised_text_reads_as_typed_text(tokenised, typed):
    assert normalise_spacing(tokenised)[0] == normalise_spacing(typed)[0] == typed


@given(st.text(' \n\ta.,("”¿😀\u200b<*>'))
def test_tidying_keeps_every_visible_character_and_knows_its_place(text):
    tidied, places = normalise_spacing(text)
    assert [" " if text[x].isspace() else text[x] for x in places] == list(tidied)
    assert "".join(text.replace("\u200b", "").split()).replace("<", "").replace(">", "") == (
        tidied.replace(" ", "").replace("<", "").replace(">", "")
    )


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("cause", "Cause_NS"),
        (" CAUSE-sn ", "Cause_SN"),
        ("result", RESULT),
        ("Contrast", "Contrast_NN"),
        ("concession", "Contrast_NS"),
        ("joint", "Joint_NN"),
        ("manner", "Manner-Means_NS"),
        ("manner means", "Manner-Means_NS"),
        ("textual organization", "Textual-Organization_SN"),
        ("None", None),
    ],
)
def test_plain_names(name, meant):
    assert resolve(name, CLASSES) == meant


@pytest.mark.parametrize("name", ["because", "Same-Unit_NN", "purpose", "?"])
def test_an_unknown_relation_lists_the_known_ones(name):
    with pytest.raises(BadInput, match="Cause_NS, Cause_SN, Contrast_NN"):
        resolve(name, CLASSES)


@pytest.mark.parametrize("cell", ["cause,joint", "cause; joint", '["cause", "joint"]'])
def test_a_list_of_relations_in_one_cell(cell):
    assert split_relations(cell) == ["cause", "joint"]


def test_the_nucleus_is_the_fewest_tokens_that_reach_p_and_never_a_banned_one():
    with np.errstate(divide="ignore"):
        log_p = np.log([0.1, 0.5, 0, 0.3, 0.1])
    assert sampling.nucleus(log_p, Mix()).tolist() == [1, 3]
    assert sampling.nucleus(log_p, Mix(top_p=0.4)).tolist() == [1]
    assert sampling.nucleus(log_p, Mix(top_p=1)).tolist() == [1, 3, 0, 4]
    assert sampling.nucleus(log_p, Mix(top_p=1, top_k=2)).tolist() == [1, 3]


def product(log_p, judged, options):
    """The paper's formula, written out."""
    score = np.exp(judged / options.parser_temperature)
    mixed = np.exp(log_p) ** (1 - options.alpha) * (score / score.sum()) ** options.alpha
    return mixed / mixed.sum()


@given(st.integers(0, 999), st.integers(1, 100), st.sampled_from([0, 0.3, 0.7, 0.99]))
def test_skipping_hopeless_candidates_never_changes_the_choice(seed, count, alpha):
    random, options = np.random.default_rng(seed), Mix(alpha=alpha)
    log_p, judged = np.log(random.dirichlet(np.ones(count))), np.log(random.random(count))
    chosen = sampling.choose(log_p, judged.__getitem__, options, random)
    assert chosen == product(log_p, judged, options).argmax()


def test_samples_follow_the_normalised_mix_with_no_second_softmax():
    log_p, judged = np.log([0.6, 0.1, 0.05]), np.log([0.3, 0.45, 0.2])
    options, random = Mix(temperature=1), np.random.default_rng(0)
    draws = [sampling.choose(log_p, judged.__getitem__, options, random) for _ in range(4000)]
    shares = np.bincount(draws, minlength=3) / len(draws)
    assert shares == pytest.approx(product(log_p, judged, options), abs=0.02)


def write(text, could_end=(), boundaries=(), **options):
    """Feeds a text by the word. What is settled must never be taken back."""
    ending = UnitEndDetector(
        CompletionOptions(**options), lambda text, at: text[:at].endswith(boundaries)
    )
    written, sent = "", []
    for piece in text.split("|"):
        if written.endswith(could_end):
            ending.add_candidate(written)
        written += piece
        if whole := ending.find(written, last=written == text.replace("|", "")):
            assert all(whole.startswith(settled) for settled in sent)
            return whole
        sent.append(ending.stable_prefix(written))
    return None


def test_where_a_unit_ends():
    text = " but| it| rained|,| and| we| all| left|.| Then"
    assert write(text, ("rained",), ("rained",)) == " but it rained."
    whole = " but it rained, and we all left."
    assert write(text, ("rained",)) == write(text, (), ("rained",)) == whole
    assert write(text, ("rained",), ("rained",), stop_at_unit_end=False) == whole
    assert write(text, stop_at_unit_end=False, stop_at_full_stop=False) is None
    assert write(" a| dog|s| body| is| warm", ("dog",), ("dog",)) is None


def test_a_full_stop_in_a_number_or_a_title_ends_nothing():
    assert write(" by| 3|.|5| miles|.| So") == " by 3.5 miles."
    assert write(" as| Mr|.| Lee| had| left| early|.| So") == " as Mr. Lee had left early."
    assert write(" as| did| Bob|.| Then| we| left| too", (), ("Bob.",)) == " as did Bob."


@given(st.text("abc", max_size=12), st.lists(st.text("abc", max_size=3), max_size=3))
def test_no_part_of_a_stop_string_is_sent(text, stops):
    whole, stopped = cut_at_stop(text, stops, last=True)
    assert stopped == any(stop and stop in text for stop in stops)
    assert not any(stop and stop in whole for stop in stops)
    for size in range(len(text)):
        early, ended = cut_at_stop(text[:size], stops, last=False)
        if ended:
            break
        assert whole.startswith(early)


def depth(node):
    return 1 + max(map(depth, node.children), default=-1)


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=30))
def test_a_tree_splits_at_the_highest_join_and_covers_each_unit_once(split_scores):
    tree = trees.build(np.array(split_scores), 0, len(split_scores) - 1)
    assert [x.first for x in tree.walk() if not x.children] == list(range(len(split_scores)))
    for node in (x for x in tree.walk() if x.children):
        assert split_scores[node.children[1].first] == max(
            split_scores[node.first + 1 : node.last + 1]
        )


def test_a_long_list_does_not_nest_past_what_json_libraries_take():
    assert depth(trees.build(np.arange(5000.0), 0, 4999)) == trees.MAX_DEPTH

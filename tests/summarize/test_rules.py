"""The parts that need no model: cleaning, dates, the check on wording, and segmenters."""

from itertools import chain
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad_summarize.detection.due import due
from hexad_summarize.detection.duplicates import merged
from hexad_summarize.detection.items import Item
from hexad_summarize.text import sentences as speech
from hexad_summarize.text.language import check_english
from hexad_summarize.text.sentences import Sentence
from hexad_summarize.text.transcript import Utterance
from hexad_summarize.topics import lexical, segmenters
from hexad_summarize.writing.backends import Request
from hexad_summarize.writing.drafting import drafts
from hexad_summarize.writing.grounding import Said, unsupported
from hexad_summarize.writing.merging import reduced


def talk(script):
    lines = (line.strip().partition(": ") for line in script.split("/"))
    return [
        Sentence(n, who if words else None, words or who) for n, (who, _, words) in enumerate(lines)
    ]


@pytest.mark.parametrize(
    ("said", "cleaned"),
    [
        ("Um, so the the T_V_ is, uh, on.", "so the TV is, on."),
        ("Well , I 'll {disfmarker} do n't .", "Well, I'll don't."),
        ("got them, " * 80 + "got them.", "got them."),
        ("[Music] ♪ (laughs)", ""),
        ("The ER needs 5 mm tubes by twenty twenty six, room 2 2 4.", None),
        ("Ask Sam. Sam knows.", None),
        ("-1 from me.", None),
    ],
)
def test_cleaning_drops_noise_and_keeps_meaning(said, cleaned):
    assert speech.clean(said) == (said if cleaned is None else cleaned)


@given(
    st.lists(
        st.sampled_from(["and", "Dr.", "Ann", "will", "pay,", "it.", "x"]), min_size=1, max_size=300
    )
)
def test_splitting_loses_no_word_and_leaves_no_giant_sentence(words):
    pieces = [piece.split() for piece in speech.split(" ".join(words))]
    assert list(chain(*pieces)) == words
    assert max(map(len, pieces)) <= speech.LONGEST


@pytest.mark.parametrize(
    "pieces",
    [
        ["Ann will book the room,", "Joe will order lunch", "and Cy will send the notes."],
        ["So I'll read the draft", "and can you ask Joe about it?"],
        ["By the end of the month, Ann and Joe will book the room."],
    ],
)
def test_each_persons_task_in_a_sentence_is_scored_alone(pieces):
    assert list(speech.split(" ".join(pieces))) == pieces


def test_a_loop_over_several_segments_is_read_once():
    said = ["We start now.", *["Thanks for watching this video.", "Please like and share it."] * 50]
    assert len(speech.sentences([Utterance(text=text) for text in said])) == 3


@pytest.mark.parametrize(
    ("lines", "date"),
    [
        ("I'll send the notes from Monday's call by Friday at 3 pm.", "by Friday at 3 pm"),
        ("I sent it on Monday, and I'll chase them tomorrow morning.", "tomorrow morning"),
        ("Please file it by March 3rd.", "by March 3rd"),
        ("Please file it by 3 March 2027.", "by 3 March 2027"),
        ("i'll do it by the twenty first of may", "by the twenty first of may"),
        ("It will be done by the end of next week.", "by the end of next week"),
        ("Do it by EOD.", "by EOD"),
        ("I'll have it within two weeks.", "within two weeks"),
        ("Send it before the next board meeting, please.", "before the next board meeting"),
        ("Can you do it by Friday? / I can't do Friday, but Monday works.", "Monday"),
        ("Can you do it by Friday? / Friday it is.", "by Friday"),
        ("I'll move the Tuesday clinic to Thursday.", None),
        ("I'll book a room for Thursday.", None),
        ("I'll fix what broke last Friday.", None),
        ("I'll send the third draft, and I may sign it.", None),
        ("I'll cut the price by 5 percent.", None),
        ("Before I forget, I'll send it.", None),
        ("I'll ask her, she's back tomorrow.", None),
    ],
)
def test_due_dates_are_deadlines_that_were_said(lines, date):
    assert due(lines.split(" / ")) == date


@pytest.mark.parametrize(
    ("written", "faults"),
    [
        ("The team discussed Ann's quotes for 40 scanners.", []),
        ("Order the warehouse scanners.", []),
        ("The quotation is needed.", []),
        (
            "The cancellation of the shipment was refunded.",
            ["cancellation", "shipment", "refunded"],
        ),
        ("Tom sent a quote for 14 scanners on Friday.", ["Tom", "14", "Friday"]),
        ("Ann quoted fifty remotes from IBM to Bo.", ["fifty", "remotes", "IBM", "Bo"]),
    ],
)
def test_names_numbers_and_things_must_have_been_said(written, faults):
    passage = "Ann: I quoted for 40 scanners, to order."
    meeting = Said([passage, "Bo: The warehouse needs fifty."])
    assert [word[0] for word in unsupported(written, Said([passage]), meeting)] == faults


PASSAGE = (
    "Ann: The oven lost heat on Sunday, and we will not replace the burner.\n"
    "Bo: Flour costs rose, sugar costs fell, butter stayed level, eggs doubled, milk tripled, "
    "yeast vanished, salt arrived late and the van needs new tyres."
)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("The oven lost heat on Sunday.", None),
        ("The oven needs tyres.", ""),
        ("It lost heat on Sunday.", ""),
        ("The oven lost heat, and flour costs rose.", ""),
        ("The team discussed the van and a replace the burner.", "The team discussed the van."),
        ("The oven lost heat. Ann said the oven lost heat.", "The oven lost heat."),
        ("They will replace the burner.", ""),
        ("They decided on new tyres.", ""),
        ("Bo said the oven lost heat.", ""),
        ("The van will get new tyres.", ""),
        ("The new tyres were approved.", ""),
        ("Sugar costs did not fall.", ""),
        ("The team discussed the oven tyres.", ""),
        ("The team discussed the oven tyres and flour costs.", "The team discussed flour costs."),
        ("The team discussed the van and agreed on new tyres.", ""),
        (
            "Bo presented the oven, the burner, the oven and the heat.",
            "The team discussed the oven, the burner and the heat.",
        ),
    ],
)
def test_a_small_models_garbled_sentences_are_dropped_or_mended(written, kept):
    summarizer = SimpleNamespace(small=True, write=lambda _: [[written]])
    (draft,) = drafts(summarizer, [Request("section", PASSAGE)], Said([PASSAGE]))
    assert draft.text == (written if kept is None else kept)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("The pool will be heated.", False),
        ("The board approved heating the pool.", False),
        ("The pool is heated.", False),
        ("The team discussed heating the pool.", True),
        ("Ann proposed heating the pool.", True),
    ],
)
@pytest.mark.parametrize("small", [True, False])
def test_no_writer_reports_a_failed_motion_as_going_ahead(written, kept, small):
    said = "Ann: I move that the board will heat the pool.\nBo: The motion fails."
    summarizer = SimpleNamespace(small=small, write=lambda _: [[written]])
    (draft,) = drafts(summarizer, [Request("section", said, unsettled=said)], Said([said]))
    assert draft.text == written * kept


@pytest.mark.parametrize(
    ("job", "said", "written"),
    [
        ("action", "Please don't actually order the chairs.", "Order the chairs."),
        ("action", "Order the chairs, not the desks.", "Do not order the chairs."),
        ("decision", "We buy the van if the bank agrees.", "The van will be bought."),
    ],
)
def test_an_items_wording_keeps_its_negation_and_its_condition(job, said, written):
    summarizer = SimpleNamespace(small=False, write=lambda _: [[written]])
    assert drafts(summarizer, [Request(job, said, focus=said)], Said([said]))[0].text == ""


@pytest.mark.parametrize(
    ("said", "about", "written", "kept"),
    [
        ("I'll drain the big boiler first.", "", "Drain the boiler.", True),
        ("I'll drain it.", "The boiler leaks.", "Drain the boiler.", True),
        ("I'll drain it.", "The pump leaks.", "Drain the boiler.", False),
        ("I'll drain the pump.", "", "Drain the boiler pump.", False),
        ("I drained the boiler, so have a look.", "", "Drain the boiler.", False),
        ("The valve is cheap, and I'll drain the pump.", "", "Drain the valve.", False),
    ],
)
def test_a_small_model_may_only_trim_a_task_and_spell_out_its_it(said, about, written, kept):
    passage = f"Bo: The boiler leaks. The pump leaks.\nAnn: {said}"
    summarizer = SimpleNamespace(small=True, write=lambda _: [[written]])
    request = Request("action", passage, focus=said, about=about)
    assert drafts(summarizer, [request], Said([passage]))[0].text == written * kept


@pytest.mark.parametrize(
    ("written", "kept"), [("Bo drained the boiler.", False), ("Bo could drain the boiler.", True)]
)
def test_a_question_is_not_summarised_as_a_fact(written, kept):
    said = "Ann: Could Bo drain the boiler?"
    summarizer = SimpleNamespace(small=True, write=lambda _: [[written]])
    assert drafts(summarizer, [Request("section", said)], Said([said]))[0].text == written * kept


@pytest.mark.parametrize(("kept", "left"), [(1, 1), (99, 40)])
def test_the_recursive_merge_reads_everything_and_ends_even_if_nothing_shortens(kept, left):
    sentences, read = [f"Item w{n} came up." for n in range(40)], []

    def write(requests):
        read.extend(request.passage for request in requests)
        return [[" ".join(speech.full_stops(x.passage)[:kept])] for x in requests]

    summarizer = SimpleNamespace(
        small=False, most_tokens=3, sizes=lambda x: [1] * len(x), write=write
    )
    assert reduced([sentences], summarizer, Said(sentences)) == [sentences[:left]]
    assert " ".join(read).startswith(" ".join(sentences))


def test_a_repeat_is_merged_and_a_similar_task_is_not():
    found = [
        Item([0], 1, None, None, "Order more gloves for the ward."),
        Item([1], 1, "Ann", None, "Order more masks for the ward."),
        Item([2], 1, "Bo", None, "Order more masks for the ward."),
        Item([3], 1, "Ann", "by Friday", "Order the gloves."),
    ]
    sentences = talk("Ann: a / Ann: b / Bo: c / Ann: d")
    assert [(x.owner, x.due, x.evidence(sentences)) for x in merged(found, sentences)] == [
        ("Ann", "by Friday", [0, 3]),
        ("Ann", None, [1]),
        ("Bo", None, [2]),
    ]


def test_a_decision_that_changed_stands_in_its_final_form():
    found = [
        Item([0], 1, text="The market's opening is put off.", outcome="deferred"),
        Item([1], 1, text="The market opens.", outcome="adopted"),
    ]
    sentences = talk("Ann: a / Ann: b")
    assert [(x.text, x.outcome, x.evidence(sentences)) for x in merged(found, sentences)] == [
        ("The market opens.", "adopted", [1])
    ]


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("Ana: ¿Puedes enviar el informe mañana? / Luis: Sí, lo envío sin falta.", "es"),
        ("Jan: Wir müssen das Angebot bis Freitag schicken, also bitte schnell.", "de"),
        ("Els: We moeten dat rapport morgen versturen, is dat in orde?", "nl"),
        ("王: 我们明天把报告发给客户。", "zh"),
    ],
)
def test_another_language_is_refused_by_name(words, code):
    with pytest.raises(BadInput, match=f"not in English.*'{code}'"):
        check_english(talk(words))


@pytest.mark.parametrize(
    "words",
    ["Hi. / Hello.", "ok", "Deploy Kafka v2 on Friday?", "Bonjour! Send Ana a quote today."],
)
def test_a_few_words_of_english_are_not_refused(words):
    assert check_english(talk(words)) is None


MEETINGS = st.lists(st.tuples(st.sampled_from("AB"), st.integers(1, 40)), min_size=1, max_size=120)


@given(MEETINGS, st.integers(40, 200), st.integers(0, 9))
def test_every_segmenter_covers_the_meeting_and_the_papers_never_overflow(turns, most, seed):
    random, sizes = np.random.default_rng(seed), [size for _, size in turns]
    sentences = [
        Sentence(n, who, " ".join(f"w{x}" for x in random.integers(30, size=size)))
        for n, (who, size) in enumerate(turns)
    ]

    def embed(texts):
        return random.normal(size=(len(texts), 3))

    papers = [
        segmenters.linear(sizes, most),
        segmenters.by_turn(sentences, sizes, most),
        *(segmenters.by_cosine(sentences, sizes, most, embed, 0, whole_section=x) for x in (0, 1)),
    ]
    ours = lexical.by_topic(sentences, random.normal(size=len(sizes)), seed or None)
    for sections in [*papers, ours]:
        assert all(sections)
        assert list(chain(*sections)) == list(range(len(sizes)))
    assert max(sum(sizes[n] for n in section) for section in chain(*papers)) <= most


def test_the_papers_segmenters_differ_as_described():
    sentences = talk("A: cat / B: cat dog / B: dog / A: dog / B: cat")
    sizes = [1] * 5

    def embed(texts):
        return np.array([[text.count("cat"), text.count("dog")] for text in texts])

    def cosine(whole):
        return segmenters.by_cosine(sentences, sizes, 9, embed, 0, whole_section=whole)

    assert segmenters.linear(sizes, 2) == [range(2), range(2, 4), range(4, 5)]
    assert segmenters.by_turn(sentences, sizes, 2) == [range(1), range(1, 3), range(3, 5)]
    assert cosine(False) == [range(4), range(4, 5)]
    assert cosine(True) == [range(5)]


def test_topics_are_cut_where_the_vocabulary_changes():
    random = np.random.default_rng(0)
    subjects = ["oven"] * 20 + ["rota"] * 35 + ["van"] * 25
    sentences = [
        Sentence(n, "A", " ".join(f"{subject}{x}" for x in random.integers(12, size=8)))
        for n, subject in enumerate(subjects)
    ]
    assert lexical.by_topic(sentences, np.zeros(80), 3) == [range(20), range(20, 55), range(55, 80)]

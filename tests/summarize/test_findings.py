"""From the detector's logits to items. The logits are given here, so no model runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad_summarize.config import Thresholds
from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.findings import find
from hexad_summarize.detection.items import quotation
from hexad_summarize.detection.scoring import ScoredMeeting
from hexad_summarize.text import votes
from hexad_summarize.text.people import People
from hexad_summarize.text.sentences import Sentence

SURE = 5


def scored(*lines):
    """A line is "Speaker: words", then after a bar the heads that fire and @names."""
    sentences, logits, names = [], np.full((len(lines), len(Head)), -3.5), []
    for n, line in enumerate(lines):
        said, _, marks = line.partition(" | ")
        sentences.append(Sentence(n, *said.split(": ", 1)))
        names.append({mark[1:]: SURE for mark in marks.split() if mark[0] == "@"})
        for head, _, logit in (mark.partition("=") for mark in marks.split() if mark[0] != "@"):
            logits[n, Head[head]] = float(logit or SURE)
    return ScoredMeeting(sentences, People(sentences), logits, names, None, Thresholds())


@pytest.mark.parametrize(
    ("lines", "owner"),
    [
        (["Ann: I'll send it. | ACTION OWNER", "Bo: Sure."], "Ann"),
        (["Ann: Can you ping her? | ACTION", "Bo: Yes. | OWNER", "Cy: Good."], "Bo"),
        (["Ann: Dr. Ng will sign it. | ACTION @Ng", "Dr. Bo Ng (ICU): Hi."], "Dr. Bo Ng (ICU)"),
        (["Ann: Katarina, sign it. | ACTION @Katarina", "Catarina Roy: Hi."], "Catarina Roy"),
        (["Ann: Dana's sending it. | ACTION @Dana's", "Bo: Okay."], "Dana"),
        (["Ann: Bo and I will send it. | ACTION @Bo", "Bo: Okay."], "Bo and Ann"),
        (["Ann: You all need to sign. | ACTION", "Bo: Okay."], "Everyone"),
        (["Ann: I'll send it to everyone. | ACTION OWNER=0.5", "Bo: Okay."], "Ann"),
        (["Ann: The sous chef will order it. | ACTION @sous", "Sous Chef: Hi."], "Sous Chef"),
        (["Ann: Bo, sign it. | ACTION @Bo", "Bo: I can't.", "Cy: I will. | ACTION OWNER"], "Cy"),
        (["Ann: Dana will sign it. | ACTION @Dana", "Ann: She's in. | ACTION=1 OWNER=9"], "Dana"),
        (["Bo: It's in a box.", "Ann: Find that box. | ACTION", "Bo: Oh, Lord."], "Bo"),
        (["Ann: Maybe someone there can send it. | ACTION", "Bo: Yep. | OWNER"], None),
        (["Ann: Can someone send it? | ACTION", "Bo: I can. | OWNER"], "Bo"),
        (["Ann: And you're gonna do the survey. | ACTION OWNER=1", "Ann: Next."], None),
        (["Ann: You'll get a draft, I'll write it. | ACTION OWNER=1", "Bo: Good."], "Ann"),
        (
            ["Ann: The night nurse should log it. | ACTION OWNER=1", "Night Nurse: Hi."],
            "Night Nurse",
        ),
        (["Ann: We need to send it. | ACTION", "Bo: Yeah."], None),
        (["Ann: Rig4 will be rebuilt. | ACTION @Rig4", "Bo: Yeah."], None),
        (["Ann: Billing will send it. | ACTION @Billing", "Bo: The billing is late."], None),
    ],
)
def test_an_owner_is_a_person_whom_the_detector_points_at(lines, owner):
    assert [item.owner for item in find(scored(*lines)).actions] == [owner]


@pytest.mark.parametrize(
    ("motion", "result", "outcome", "vote"),
    [
        ("buy the van", "The motion fails, two to three.", "rejected", "2-3"),
        ("buy the van", "That's lost, eleven for and twenty-two against.", "rejected", "11-22"),
        (
            "buy the van",
            "In favour, eight. Against, none. The motion is carried.",
            "adopted",
            "8-0",
        ),
        ("buy the van", "Ash? Aye. Birch? No. Cole? No. It does not pass.", "rejected", "1-2"),
        ("buy the van", "All in favour? Aye. Aye. Aye. The ayes have it.", "adopted", None),
        ("buy the van", "Eight nays, five ayes. Bill 19 has been defeated.", "rejected", "5-8"),
        ("buy the van", "All in favour? Failed, one to four.", "rejected", "1-4"),
        ("buy the van", "All in favour? That's unanimous.", "adopted", None),
        ("buy the van", "Ash? Yes. Birch? No. Cole? Yes. The vote is closed.", "adopted", "2-1"),
        ("buy the van", "The vote is three to three.", "rejected", "3-3"),
        ("buy the van", "Five ayes, four nays, so short of two thirds we fail.", "rejected", "5-4"),
        ("deny the permit", "Motion passes 4-1.", "rejected", "4-1"),
        ("table the permit", "The motion to table carries.", "deferred", None),
    ],
)
def test_an_announced_result_overrules_the_detector(motion, result, outcome, vote):
    debate = ["Cy: I urge you all to do it."] * 30
    meeting = scored(
        f"Ann: I move to {motion}. | DECISION", "Bo: Second.", *debate, f"Di: {result}"
    )
    (item,) = find(meeting).decisions
    assert (item.outcome, item.vote) == (outcome, vote)
    assert quotation(meeting.sentences, item) == f"I move to {motion}. … {result}"


@pytest.mark.parametrize(
    ("said", "count"),
    [
        ("Those for? Seven, eight.\nAnd against? That's two.", (8, 2)),
        ("Yes, one hundred and six. No, ninety.", (106, 90)),
        ("Four yeas, no nays.", (4, 0)),
        ("By a vote of seven to twelve bill three fails.", (7, 12)),
        ("Roll call.\nAsh?\nYes.\nBirch?\nI abstain.\nCole?\nNo.\nThe chair votes yes.", (2, 1)),
        ("Ash?\nYes.\nBirch?\nCole?\nNo.\nDale?\nNo.", None),  # Birch was not heard
        ("All in favour?\nAye.\nAye.\nAye.", None),
        ("Resolution 25-16, the water rate.", None),
        ("It rises from 3 to 4.", None),
    ],
    ids=range(9),
)
def test_a_vote_is_read_however_it_was_counted_and_never_guessed(said, count):
    assert votes.tally("", said) == count


def test_what_is_seconded_is_a_motion_and_shares_its_fate():
    meeting = scored(
        "Ann: Well, let's open the pool at | DECISION",
        "Ann: six from now on. | DECISION",
        "Bo: Seconded.",
        "Di: All in favour? The motion is lost.",
    )
    assert [(x.about, x.outcome) for x in find(meeting).decisions] == [([0], "rejected")]


@pytest.mark.parametrize("moved", [[], ["Bo: Move to approve."]], ids=["unheard", "bare"])
def test_a_vote_with_no_subject_of_its_own_is_about_the_agendas_item(moved):
    meeting = scored(
        "Clerk: Item 12, a contract for paving.",
        "Clerk: Item 13, a ban on leaf blowers.",
        "Ann: Like item 9, the noise rule, this hurts gardeners.",
        *moved,
        "Clerk: The motion fails.",
    )
    assert [x.about for x in find(meeting).decisions] == [[1, 3] if moved else [1]]


def test_an_amendment_and_its_motion_each_have_their_own_result():
    meeting = scored(
        "Ann: I move to buy the van.",
        "Bo: I move to amend it to two vans.",
        "Di: All in favour? The amendment fails.",
        "Di: Now the main motion.",
        "Di: All in favour? That carries.",
    )
    assert [(x.about, x.outcome) for x in find(meeting).decisions] == [
        ([1], "rejected"),
        ([0], "adopted"),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "Ann: I move to buy the van. | DECISION",
        "Ann: If the motion fails, we keep the old one.",
        "Ann: Last month the motion failed.",
        "Ann: I ran the test and it fails.",
    ],
)
def test_talk_of_a_result_is_no_decision(line):
    assert find(scored("Bo: Next.", line)).decisions == []


def test_a_resolution_that_the_scribe_records_is_listed_once():
    meeting = scored("Ann: PROPOSAL: Sell the van. | DECISION", "Ann: RESOLVED: Sell the van.")
    assert [(x.lines, x.outcome) for x in find(meeting).decisions] == [([1], "adopted")]


def test_a_proposal_that_loses_a_poll_in_chat_is_rejected():
    votes = ["Bo: -1", "Cy: +1", "Di: -1 too costly", "Ed: 0", "Flo: -1"]
    meeting = scored("Ann: We'll keep both. | DECISION", "Ann: PROPOSAL: keep both vans.", *votes)
    assert [(x.about, x.outcome, x.vote) for x in find(meeting).decisions] == [
        ([1], "rejected", "1-3")
    ]


def test_the_outcome_is_the_detectors_where_none_is_announced():
    meeting = scored(
        "Ann: We won't repaint the hall. | DECISION REJECTED",
        "Ann: The roof can wait until spring. | DECISION DEFERRED",
        "Ann: We'll go with oak doors. | DECISION",
    )
    assert [x.outcome for x in find(meeting).decisions] == ["rejected", "deferred", "adopted"]


def test_the_next_matter_has_its_own_outcome():
    meeting = scored(
        "Ann: We'll go with oak doors. | DECISION",
        "Ann: Then there's the request for a skylight. | CONTENT",
        "Bo: So let's decline that. | DECISION",
    )
    assert [(x.statement, x.outcome) for x in find(meeting).decisions] == [
        ([0], "adopted"),
        ([1, 2], "rejected"),
    ]


def test_a_withdrawal_removes_the_item_that_it_means_and_no_other():
    found = find(
        scored(
            "Ann: I'll hire the marquee. | ACTION OWNER",
            "Bo: I'll print the tickets by Monday. | ACTION OWNER",
            "Cy: Forget the marquee, it will be dry. | WITHDRAWS",
            "Bo: Actually, make that by Friday. | WITHDRAWS",
        )
    )
    assert [(x.owner, x.due) for x in found.actions] == [("Bo", "by Friday")]
    assert [x.lines for x in found.withdrawn] == [[0]]


def test_a_refusal_that_its_owner_accepts_withdraws_an_action():
    meeting = scored(
        "Ann: I'll hire the marquee. | ACTION OWNER",
        "Cy: It will be dry.",
        "Bo: Ann, don't hire the marquee. | WITHDRAWS=-1.2 REJECTED",
        "Ann: Fine, I won't. | ACTION=-1 OWNER CONTINUES",
    )
    assert find(meeting).actions == []


def test_a_request_and_its_acceptance_are_one_action_and_the_next_task_is_another():
    meeting = scored(
        "Ann: Bo, the lease still needs a signature. | ACTION @Bo",
        "Bo: I'll get to the lease. | ACTION OWNER",
        "Ann: I'll ring the bank. | ACTION OWNER",
    )
    assert [(x.owner, x.lines) for x in find(meeting).actions] == [("Bo", [0, 1]), ("Ann", [2])]


@pytest.mark.parametrize(
    ("said", "count"),
    [
        ("Any objections? None, so the hall is yours.", 1),
        ("I hear no objections to the new rota.", 1),
        ("If there are no objections we could try the new rota.", 0),
        ("No objections?", 0),
    ],
)
def test_finding_no_objection_settles_a_matter(said, count):
    assert len(find(scored(f"Ann: {said} | DECISION=-1")).decisions) == count


@pytest.mark.parametrize(("said", "count"), [("by Friday", 1), ("some time", 0)])
def test_a_meeting_too_short_for_possible_items_lists_a_dated_near_miss(said, count):
    found = find(scored(f"Ann: I should have the quote {said}. | ACTION=-0.5 OWNER"))
    assert (len(found.actions), found.possible) == (count, [])


def test_possible_items_are_the_likeliest_near_misses_and_one_for_500_words():
    talk = ["Bo: " + "word " * 9 + "word."] * 20
    lines = [
        f"Ann: I might fix pump {n}. | ACTION={x}" for n, x in enumerate((-2, 3, -1, -2.5, -0.5))
    ]
    found = find(scored(*(each for line in lines for each in (line, *talk))))
    assert [x.score for x in found.actions] == [3]
    assert [x.score for x in found.possible] == [-1, -0.5]


@given(st.integers(0, 999), st.integers(0, 999), st.sampled_from(["{} to {}", "{}-{}"]))
def test_any_count_in_digits_is_read(ayes, noes, form):
    assert votes.tally("", f"The motion fails, {form.format(ayes, noes)}.") == (ayes, noes)


@given(st.integers(0, 10_000))
def test_any_logits_give_items_that_cite_the_meeting(seed):
    random = np.random.default_rng(seed)
    pool = ["I move to buy it.", "The motion fails.", "aye", "Bo and I will, by Friday", "and so"]
    sentences = [
        Sentence(n, random.choice(["Ann", "Bo", None]), random.choice(pool))
        for n in range(random.integers(1, 14))
    ]
    logits = random.normal(0, 3, (len(sentences), len(Head)))
    names = [{"Bo": random.normal()} for _ in sentences]
    found = find(ScoredMeeting(sentences, People(sentences), logits, names, None, Thresholds()))
    for item in [*found.actions, *found.possible, *found.decisions]:
        assert 0 < len(item.evidence(sentences)) <= 5
        assert min(item.statement) >= 0
        assert sentences[item.lines[0]].text in quotation(sentences, item)
    assert all(item.outcome for item in found.decisions)

"""The shipped model, on invented meetings that it was not trained on."""

import gzip
import json
import re
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from hexad.errors import BadInput
from hexad.models.store import Store
from hexad_summarize import networks
from hexad_summarize.config import MinutesConfig
from hexad_summarize.detection.detector import Detector, Framer
from hexad_summarize.formats import text
from hexad_summarize.minutes.schemas import MinutesOptions
from hexad_summarize.minutes.task import MeetingMinutes, Transcript
from hexad_summarize.text import sentences as speech
from hexad_summarize.writing.backends import LocalSummarizer, Request
from support import MEETINGS

# A word of each task, with its owner and its due date; then a word of the decision.
PLANTED = {
    "standup.vtt": (
        [
            ("snapshots", "Tomas Berg", "by Wednesday"),
            ("login", "Priya Nair", "this afternoon"),
            ("release notes", "Leo Martins", "by Friday"),
            ("support", "Maya Chen", None),
        ],
        "export",
    ),
    "clinic.txt": (
        [
            ("vaccine", "Jonas Lind", "today"),
            ("reminders", "Fatima Rahman", "by the end of the month"),
            ("engineer", "Grace Mutua", None),
            ("fire training", "Everyone", "before the 15th"),
        ],
        "reminder",
    ),
    "sales-call.vtt": (
        [
            ("quote", "Dev Patel", "by Thursday"),
            ("questionnaire", "Owen Clarke", "by March 3rd"),
            ("legal", "Hannah Weiss", "next week"),
        ],
        "two-year",
    ),
}
CHAT = [
    "The walk along the coast path was lovely, though it rained for most of Sunday.",
    "My brother did that one in March and said the cliffs were covered in gulls.",
    "I'll be honest, I thought the last hill would finish me off.",
    "Can you imagine doing it with a tent on your back?",
    "They say it will be sunny on Friday, which is typical.",
    "The cafe at the harbour always shuts at four, so we missed it.",
]


@pytest.fixture(scope="module")
def bundle():
    return Store().open("meeting-minutes")


@pytest.fixture(scope="module")
def minutes(bundle):
    task = MeetingMinutes()
    task.load(bundle, "cpu")

    def write(given, **options):
        fields = {"transcript" if isinstance(given, str) else "utterances": given}
        return task.predict([Transcript(**fields)], MinutesOptions(**options), int)[0]

    return write


def example(name):
    return text.parse((MEETINGS / name).read_text())[1]


def small_talk(count):
    return [
        {"speaker": ("Ivy", "Raj", "Noor")[n % 3], "text": CHAT[n % len(CHAT)]}
        for n in range(count)
    ]


@pytest.mark.parametrize("name", PLANTED)
def test_planted_actions_owners_dates_and_decisions_are_found(minutes, name):
    said = example(name)
    found, (actions, decision) = minutes(said), PLANTED[name]
    assert [(x.owner, x.due) for x in found.action_items] == [x[1:] for x in actions]
    for item, (word, _, _) in zip(found.action_items, actions, strict=True):
        assert word in item.text.lower()
        assert not item.text.endswith(f"{item.due}.")
        assert word in said[item.evidence[0]].text.lower()
    assert [decision in x.text for x in found.decisions] == [True]
    cited = {n for x in [*found.action_items, *found.decisions] for n in x.evidence}
    assert {x.index: x.text for x in found.lines} == {n: said[n].text for n in cited}
    assert (found.topics[0].start, found.topics[-1].end) == (said[0].start, said[-1].end)
    assert all(a.last <= b.first for a, b in pairwise(found.topics))
    assert len(found.summary.split()) > 20
    assert not re.search("remote|project manager", found.model_dump_json(), re.I)


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.slow
def test_actions_count_the_same_anywhere_in_a_long_meeting(minutes, share):
    talk, at = small_talk(160), int(160 * share)
    found = minutes([*talk[:at], *example("sales-call.vtt"), *talk[at:]], wording="quote")
    assert [(x.owner, x.due) for x in found.action_items] == [
        x[1:] for x in PLANTED["sales-call.vtt"][0]
    ]


def test_a_meeting_with_no_actions_has_none_invented(minutes):
    found = minutes(small_talk(6))
    assert (found.action_items, found.decisions) == ([], [])
    assert found.summary


def test_a_failed_motion_is_rejected_everywhere_and_a_plea_is_no_decision(minutes):
    found = minutes(
        """Resident: Please resurface Mill Lane this summer, it is dangerous.
Ms Okafor: I move that we spend 40,000 on resurfacing Mill Lane.
Mr Lund: Seconded.
Chair: All in favour? Against? The motion is lost, three to four.
Mr Lund: I move to renew the lease on the allotments.
Ms Okafor: Second.
Chair: All in favour? That is carried, seven to none."""
    )
    assert [(x.outcome, x.vote, x.evidence) for x in found.decisions] == [
        ("rejected", "3-4", [3, 1]),
        ("adopted", "7-0", [6, 4]),
    ]
    assert "Rejected 3-4" in found.summary
    assert not re.search(r"will [^.]*resurfac|Lane will", found.summary)


def test_a_task_goes_to_whoever_takes_it_and_one_taken_back_is_gone(minutes):
    found = minutes(
        """Ola: I'll hire a marquee by Tuesday.
Raj: The school is lending us theirs.
Ola: Oh, never mind then, forget the marquee.
Raj: The flyer is on the Fete2 drive. Could you ring Nina about the flyer?
Ola: Yeah, I'll ring her."""
    )
    assert [(x.owner, x.evidence[0]) for x in found.action_items] == [("Ola", 3)]


def test_two_lines_of_chat(minutes):
    found = minutes("Łucja: 王芳, can you send the invoice to Zoë tomorrow?\n王芳: Sure.")
    (item,) = found.action_items
    assert (item.owner, item.due, item.evidence) == ("王芳", "tomorrow", [0, 1])
    assert "invoice to Zoë" in item.text
    assert minutes("Ann: Hi.\nBo: Hello.").summary == "“Hi. Hello.”"


def test_with_no_speakers_only_names_that_were_said_are_owners(minutes):
    found = minutes("\n".join(x.text for x in example("clinic.txt")))
    assert [x.owner for x in found.action_items] == ["Jonas", None, None, "Everyone"]


@pytest.mark.parametrize("punctuated", [True, False])
def test_one_giant_turn_is_read_to_its_end(minutes, punctuated):
    words = " ".join(
        [
            *(x["text"] for x in small_talk(120)),
            "Okay, so I'll send the budget to finance by Monday.",
        ]
    )
    found = minutes(
        [{"speaker": "Ann", "text": words if punctuated else re.sub(r"[,.?]", "", words.lower())}]
    )
    assert [(x.owner, x.due.lower(), x.evidence) for x in found.action_items] == [
        ("Ann", "by monday", [0])
    ]


def test_a_recap_adds_evidence_and_no_item(minutes):
    recap = {
        "speaker": "Dev Patel",
        "text": "So, to recap, I'll send the revised quote by Thursday.",
    }
    found = minutes([*example("sales-call.vtt"), *small_talk(12), recap])
    assert [x.evidence for x in found.action_items if "quote" in x.text] == [[5, 27]]


@pytest.mark.parametrize(
    "given", ["", "[Music]\n♪\n(silence)", "WEBVTT\n\n00:01.000 --> 00:02.000\n"]
)
def test_no_speech_is_an_error(minutes, given):
    with pytest.raises(BadInput, match="no speech"):
        minutes(given)


@pytest.mark.parametrize("segmenter", ["linear", "complex-cosine"])
@pytest.mark.slow
def test_the_papers_pipeline_keeps_the_owners(minutes, segmenter):
    said = [*example("standup.vtt"), *example("sales-call.vtt")]
    paper = {"wording": "neighbourhood", "action_driven": True, "merge": "recursive"}
    found = minutes(said, segmenter=segmenter, **paper)
    wanted = [x[1] for name in ("standup.vtt", "sales-call.vtt") for x in PLANTED[name][0]]
    assert {x.owner for x in found.action_items} == set(wanted)
    assert len(found.topics) > 1
    assert 5 < len(found.summary.split()) < sum(len(x.summary.split()) for x in found.topics)


@pytest.mark.slow
def test_torch_and_ctranslate2_agree(bundle):
    design, sentences = MinutesConfig.of(bundle), speech.sentences(example("clinic.txt"))
    encoders = (
        networks.fast_encoder(design.encoder, bundle),
        networks.torch_encoder(design.encoder, bundle, "cpu"),
    )
    fast, exact = (
        Detector.of(bundle, Framer(x), run).scores(sentences).logits for x, run in encoders
    )
    assert np.abs(fast - exact).mean() < 0.4 < exact.std() / 5
    network = design.summariser.network
    writers = (
        networks.fast_generator(network, bundle),
        networks.torch_generator(network, bundle, "cpu"),
    )
    requests = [
        Request("action", "Ann: The seal is worn. Bo: * I'll replace it today. *"),
        Request("action", "Bo: * Order more gloves, please. *"),
    ]
    fast, exact = (LocalSummarizer(design.summariser, *parts) for parts in writers)
    assert [x[0] for x in fast.write(requests)] == [x[0] for x in exact.write(requests)]


def test_scoring_imports_no_torch(minutes):
    minutes("Ann: This converts the models, if that has not been done yet, for the next process.")
    code = (
        "import sys; from hexad.cli import main; main();"
        "print({'torch', 'transformers', 'openai'} & set(sys.modules), file=sys.stderr)"
    )
    command = [sys.executable, "-c", code, "score", "meeting-minutes", MEETINGS / "clinic.txt"]
    assert subprocess.run(command, capture_output=True, text=True).stderr == "set()\n"


@pytest.mark.slow
def test_real_meetings_get_no_name_or_number_that_they_lack(minutes, shared):
    folder = shared / "meetings"
    with gzip.open(folder / "icsi_dev.jsonl.gz") as lines:
        icsi = json.loads(next(lines))["utterances"]
    zoom, looping = (folder / "exports" / x for x in ("zoom.vtt", "whisper_looping.json"))
    talks = [icsi, text.parse(zoom.read_text())[1], json.loads(looping.read_text())["segments"]]
    for talk in talks:
        said = " ".join(f"{x.speaker} {x.text}" for x in Transcript(utterances=talk).utterances)
        found = minutes(talk)
        written = " ".join(
            [found.summary, *(x.text for x in [*found.action_items, *found.decisions])]
        )
        named = re.findall(r"(?<=[a-z,] )[A-Z][A-Za-z]+|\d+|remote", written)
        assert [word for word in named if word.lower() not in said.replace("_", "").lower()] == []
        assert written.count("got them") < 3

"""Display names as free text, IRC logs, Google Meet, Markdown notes, and recognisers' JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad_summarize.formats import text, turns
from summarize.test_readers import LAYOUTS, laid_out, read, record_of

DISPLAY_NAMES = [
    *("tomas berg", "Room 1204", "iPhone de maria", "Min So", "14155551234", "1415****234"),
    *("+44 20 7946 0958", "maria's iPad (2)", "will", "ann from the lab", "bo.ng@acme.example"),
    *("Galaxy S24", "SPEAKER_01", "Lee, Ann", "j. r. okafor", "sala de juntas 3", "\U0001f98a fox"),
]
TEXT_LAYOUTS = [name for name in LAYOUTS if not name.endswith(("csv", "jsonl"))]
seeded = settings(derandomize=True, max_examples=150, deadline=None)


def said(content):
    return [(x.speaker, x.start, x.text) for x in text.parse(content)[1]]


@seeded
@given(
    st.lists(st.sampled_from(DISPLAY_NAMES), min_size=1, max_size=3), st.sampled_from(TEXT_LAYOUTS)
)
def test_whoever_speaks_once_under_any_display_name_keeps_their_words(names, layout):
    talk = []
    for n, name in enumerate(names):
        talk += [("Maya Li", 10 * n, f"Who has job {n}?"), (name, 10 * n + 5, f"I will do {n}.")]
    talk.append(("Maya Li", 99, "Thanks."))
    assert said(laid_out(layout, talk)) == talk


@pytest.mark.parametrize(
    "line",
    ["Here is the plan: we ship.", "Two things: a and b.", "Quick question: why?", "So: we ship."],
)
def test_a_sentence_with_a_colon_is_not_a_speaker(line):
    found = said(f"Ann: Hello.\n\n{line}\n\nbo ng: Fine.\n\nAnn: Good.")
    assert [who for who, _, _ in found] == ["Ann", "Ann", "bo ng", "Ann"]


def test_a_title_with_a_colon_is_not_a_speaker():
    top = [
        "Weekly sync: the budget",
        "Date: 4 May",
        "Minutes taken by: Bo",
        "A draft (note: rough)",
    ]
    heading, talk = text.parse("\n".join([*top, "bo ng: hello", "Ann: Hi.", "Ann: Well."]))
    assert (heading, [x.speaker for x in talk]) == (top, ["bo ng", "Ann", "Ann"])


def test_under_a_name_and_a_time_the_next_line_is_words():
    content = "Ann  0:01\nlunch 12:30\n\nbo ng  0:05\nBudget: fine.\n\nAnd more."
    assert said(content) == [
        ("Ann", 1, "lunch 12:30"),
        ("bo ng", 5, "Budget: fine."),
        ("bo ng", 5, "And more."),
    ]


@pytest.mark.parametrize(
    ("message", "notice"),
    [
        ("[2031-03-04T{}:00.000Z]\t<{}>\t{}", "--- Log opened Tue Mar 04"),
        ("{} <@{}> {}", "23:58 -!- kit [~k@host] has joined #dev"),
        ("{} < {}> {}", "--- Day changed Wed Mar 05 2031"),
        ("[{}:00] <{}> {}", "[23:58:00] *** Joins: kit (k@host)"),
        ("Mar 04 {}:00 <{}>\t{}", "Mar 04 23:58:00 *\tkit (k@host) has joined"),
        ("2031-03-04 {}:00\t+{}\t{}", "2031-03-04 23:58:00\t-->\tkit (k@host) has joined #dev"),
    ],
)
def test_irc_logs(message, notice):
    rows = [("23:59", "ada_", "ned: ready?"), ("00:01", "ned|away", "RESOLVED: ship it")]
    content = "\n".join([message.format(*rows[0]), notice, message.format(*rows[1])])
    assert said(content) == [("ada_", 86340, rows[0][2]), ("ned|away", 86460, rows[1][2])]


@pytest.mark.parametrize("stamp", ["{}", "### {0} {{#{0}}}", "**{}**"])
def test_google_meets_stamp_holds_for_its_block(stamp):
    heading, talk = text.parse(
        "Attendees\nAnn Lee, bo ng\nTranscript\n"
        "This editable transcript was computer generated and might contain errors.\n"
        f"Ann Lee: Hello.\n{stamp.format('00:05:00')}\n\nbo ng: Hi.\nAnn Lee: Well.\n"
        f"{stamp.format('00:10:00')}\nAnn Lee: Bye.\nMeeting ended after 00:10:20"
    )
    assert heading == ["Attendees", "Ann Lee, bo ng", "Transcript"]
    assert [(x.speaker, x.start, x.end) for x in talk] == [
        ("Ann Lee", 0, 300),
        ("bo ng", 300, 600),
        ("Ann Lee", 300, 600),
        ("Ann Lee", 600, None),
    ]


def test_markdown_headings_and_roles_are_nobodys_words():
    heading, talk = text.parse(
        "# Board\n\n## Item 1: the roof\n\nPresenter: Ann Lee (AL)\n\nAL: It leaks.\n\n"
        "```\ncost: 5\n```\n\nChair: Noted.\n\n### Conclusion\n\n- Mend it\n- Soon\n\n"
        "## The gate\nAL: It sticks."
    )
    assert heading == ["Board"]
    assert [(x.speaker, x.text) for x in talk] == [
        (None, "Item 1: the roof"),
        (None, "Presenter: Ann Lee (AL)"),
        ("AL", "It leaks."),
        ("AL", "cost: 5"),
        ("Chair", "Noted."),
        (None, "Conclusion"),
        (None, "- Mend it"),
        (None, "- Soon"),
        (None, "The gate"),
        ("AL", "It sticks."),
    ]


TALK = [("a", 1.5, 3, "Ready now?"), ("b", 4, 6, "Yes.")]
WORDS = [("a", 1.5, 2, "Ready", ""), ("a", 2, 3, "now", "?"), ("b", 4, 6, "Yes", ".")]


def listed(*keys, scale=1, kind=float):
    rows = ((who, kind(a * scale), kind(b * scale), words) for who, a, b, words in TALK)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def amazon_items():
    for _, start, end, word, mark in WORDS:
        yield {"start_time": str(start), "end_time": str(end), "alternatives": [{"content": word}]}
        yield from [{"type": "punctuation", "alternatives": [{"content": mark}]}] * bool(mark)


PLAIN = "speaker", "start", "end", "text"
AMAZON = "speaker_label", "start_time", "end_time", "transcript"
WHOLE = {"transcripts": [{"transcript": "Ready now? Yes."}]}
SEGMENTS = [{"speaker_label": x[0], "items": [{"start_time": str(x[1])}]} for x in WORDS]


@pytest.mark.parametrize(
    "export",
    [
        {"results": WHOLE | {"audio_segments": listed(*AMAZON, kind=str)}},
        {"results": WHOLE | {"speaker_labels": {"segments": SEGMENTS}, "items": [*amazon_items()]}},
        {
            "Transcript": listed(
                "ParticipantRole", "BeginOffsetMillis", "EndOffsetMillis", "Content", scale=1000
            )
        },
        {"people": [{"name": "a"}], "notes": [{"text": "x"}], "dialogue": listed(*PLAIN)},
        {"data": {"call": {"entries": listed("speakerName", "startTime", "endTime", "text")}}},
        {"text": "x", "segments": None, "utterances": listed(*PLAIN, scale=1000, kind=int)},
        listed("speaker", "start_ms", "end_ms", "text", scale=1000),
        {"words": [{"speaker_id": x[0], "start": x[1], "text": x[3] + x[4]} for x in WORDS]},
    ],
)
def test_json_exports(tmp_path, export):
    assert read(tmp_path / "a.json", json.dumps(export)) == [(x[0], x[1], x[3]) for x in TALK]


def test_an_export_without_segments_is_its_text_and_one_with_two_lists_is_refused(tmp_path):
    content = json.dumps({"text": "Hello.", "segments": None, "words": []})
    assert read(tmp_path / "a.json", content) == [(None, None, "Hello.")]
    content = json.dumps({"monday": listed(*PLAIN), "friday": listed(*PLAIN)})
    assert '"monday" and "friday"' in str(record_of(tmp_path / "a.json", content).error)


@seeded
@given(
    st.lists(st.tuples(st.integers(1, 200), st.floats(0.2, 1.5)), min_size=2, max_size=9),
    st.sampled_from([1, 1000]),
    st.booleans(),
)
def test_seconds_and_milliseconds_give_the_same_times(spoken, scale, with_ends):
    starts, rows = [0], []
    for words, pace in spoken:
        starts.append(starts[-1] + 1 + round(words * pace))
        end = {"end": starts[-1] * scale} if with_ends else {}
        rows.append({"start": starts[-2] * scale, "text": "word " * words} | end)
    assert [row["start"] for row in turns.in_seconds(rows)] == starts[:-1]


@pytest.mark.parametrize(
    "times", [("2031-03-04T10:00:00Z", "2031-03-04T10:00:07Z"), (1930384800000, 1930384807000)]
)
def test_dated_turns_count_from_the_first(tmp_path, times):
    content = "timestamp,user,message\n" + "".join(f"{time},Ann,Hi.\n" for time in times)
    assert read(tmp_path / "a.csv", content) == [("Ann", 0, "Hi."), ("Ann", 7, "Hi.")]


def test_a_missing_time_or_an_exponent_does_not_hide_milliseconds(tmp_path):
    content = "start,end,text\nn/a,4000,Hi.\n4e+03,9000,Hello.\n"
    assert read(tmp_path / "a.csv", content) == [(None, None, "Hi."), (None, 4, "Hello.")]


KEYS = st.sampled_from(
    ["results", "items", "segments", "words", "alternatives", "text", "start", "speaker", "end_ms"]
)


@seeded
@given(
    st.recursive(
        st.sampled_from([None, 0, 2500, 1e999, "", "Hi.", "2031-13-01T1"]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
        max_leaves=12,
    )
)
def test_no_json_crashes_the_reader(export):
    try:
        assert isinstance(turns.of_export(export), list | str)
    except BadInput as error:
        assert "no transcript" in str(error) or "could each hold" in str(error)

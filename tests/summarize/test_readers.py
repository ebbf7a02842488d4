import gzip
import io
import json
import zipfile

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad.files import Source
from hexad_summarize.formats import text
from hexad_summarize.minutes.task import MeetingMinutes, Transcript

TALK = [
    ("Ann Lee", 5, "Can we start? One thing first: the budget is due at 10:30."),
    ("Bo", 65, "Yes & no, since 3 < 4."),
    ("Ann Lee", 3725, "See you at 9:15"),
]
CUE = "{clock}{mark}000 --> {clock}{mark}900"
LAYOUTS = {
    "zoom.vtt": ("WEBVTT\n\n", "{n}\n" + CUE + "\n{name}: {text}\n\n"),
    "teams.vtt": (
        "WEBVTT\n\nNOTE a\nnote\n\n",
        "a1-b2/{n}-0\n" + CUE + "\n<v {name}>{text}</v>\n\n",
    ),
    "captions.srt": ("", "{n}\n" + CUE + "\n<i>{name}: {text}</i>\n\n"),
    "tight.srt": ("", "{n}\n" + CUE + "\n{name}: {text}\n"),
    "spaced.srt": ("", "{n}\n\n" + CUE + "\n\n{name}: {text}\n\n\n"),
    "captions.sbv": ("", "{clock}.000,{clock}.900\n>> {name}: {text}\n\n"),
    "old-teams.txt": ("", CUE + "\n{name}\n{text}\n"),
    "bracket.txt": ("Weekly sync\nDate: 4 May 2026\n\n", "[{clock}] {name}: {text}\n"),
    "bare.txt": ("", "{clock}\t{name}:\t{text}\n"),
    "after.txt": ("", "{name} ({clock}): {text}\n\n"),
    "otter.txt": (
        "Sync\nMon, May 4, 2026 10:30AM\n\nSPEAKERS\nAnn Lee, Bo\n\n",
        "{name}  {clock}\n{text}\n\n",
    ),
    "saved-captions.txt": ("", "[{name}] {clock}\n{text}\n\n"),
    "chat.txt": ("", "{clock} From {name} to Everyone:\n\t{text}\n"),
    "meet.txt": ("", "{clock}\n\n{name}: {text}\n"),
    "notes.md": ("# Sync\n\n", "**{name}** [{clock}]: {text}\n\n"),
    "table.csv": ("Exported\n\nSpeaker Name;Start time;TEXT\n", "{name};{clock};{text}\n"),
    "lines.jsonl": ("", '{{"speaker": "{name}", "start": "{clock}", "text": "{text}"}}\n'),
}


def laid_out(name, talk=TALK):
    top, each = LAYOUTS[name]
    mark = "," if name.endswith("srt") else "."
    return top + "".join(
        each.format(
            n=n,
            name=who,
            text=words,
            mark=mark,
            clock=f"{at // 3600:02}:{at // 60 % 60:02}:{at % 60:02}",
        )
        for n, (who, at, words) in enumerate(talk, 1)
    )


def record_of(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    (record,) = MeetingMinutes.read([Source.of(path)], None)
    return record


def read(path, content=None):
    record = record_of(path, content)
    assert not record.error
    return [
        (x.speaker, x.start, x.text) for x in Transcript.model_validate(record.fields).utterances
    ]


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_talk_however_it_was_saved(tmp_path, name):
    content = laid_out(name)
    assert read(tmp_path / name, content) == TALK
    assert read(tmp_path / name.upper(), "\ufeff\n" + content.replace("\n", " \r\n")) == TALK
    assert read(tmp_path / f"{name}.gz", gzip.compress(content.rstrip().encode())) == TALK


WORDS = st.lists(
    st.sampled_from(["we", "Friday", "ship", "it.", "12", "naïve,", "OK?"]), min_size=2, max_size=9
)
TALKS = st.lists(
    st.tuples(
        st.sampled_from(["Ann", "Dr. Bo Ng", "José | Acme", "王芳", "Speaker 2", "Kim (she/her)"]),
        st.integers(0, 35_000),
        WORDS.map(" ".join),
    ),
    min_size=1,
    max_size=8,
).map(lambda talk: [(who, at, f"and n{n} {words}") for n, (who, at, words) in enumerate(talk)])


@given(TALKS, st.sampled_from([name for name in LAYOUTS if not name.endswith(("csv", "jsonl"))]))
def test_any_talk_survives_any_layout(talk, name):
    assert [(x.speaker, x.start, x.text) for x in text.parse(laid_out(name, talk))[1]] == talk


@given(
    st.lists(
        st.sampled_from([*":[]()<>*,.\n -", "0:01", "-->", "Ann", "<v ", "PM", "From "]),
        max_size=40,
    )
)
def test_no_text_crashes_the_parser(pieces):
    try:
        said = text.parse("".join(pieces))[1]
    except BadInput as error:
        assert str(error).startswith("line ")
    else:
        assert all(x.start is None or x.start >= 0 for x in said)


@pytest.mark.parametrize(
    ("content", "talk"),
    [
        (
            "Ann: one\ntwo\n\nthree\nANN: four",
            [("Ann", "one two"), ("Ann", "three"), ("Ann", "four")],
        ),
        ("\x1b[32mZoe\u0308: hi\x1b[0m\n\u200eZo\u00eb: yo", [("Zoë", "hi"), ("Zoë", "yo")]),
        ("ann: hi there\nbo: hello", [("ann", "hi there"), ("bo", "hello")]),
        ("<ann> hi there\n<bo> hello", [("ann", "hi there"), ("bo", "hello")]),
        ("Ann:\nhi there\nBo:\nhello", [("Ann", "hi there"), ("Bo", "hello")]),
        ("Ann: hi\nAction item: pay it", [("Ann", "hi Action item: pay it")]),
        (
            "It is late.\nTwo things: a and b.\nSee https://x.example",
            [
                (None, "It is late."),
                (None, "Two things: a and b."),
                (None, "See https://x.example"),
            ],
        ),
        ("Here is the plan: we ship it.", [(None, "Here is the plan: we ship it.")]),
        ("Okay. So: we ship it.", [(None, "Okay. So: we ship it.")]),
        ("Call me at 10:30\nor later", [(None, "Call me at 10:30"), (None, "or later")]),
        ("[00:01.000 --> 00:03.000] hi there", [(None, "hi there")]),
        (
            "We have a problem with the oven.\nBo: What is it?",
            [(None, "We have a problem with the oven."), ("Bo", "What is it?")],
        ),
    ],
)
def test_names_are_told_from_other_words(content, talk):
    assert [(x.speaker, x.text) for x in text.parse(content)[1]] == talk


def test_rolling_captions_say_everything_once_and_keep_their_places():
    shown = ["we need", "we need\nto order paper", "to order paper", "to order paper\nby Friday"]
    cues = (f"00:0{n}.000 --> 00:0{n}.900\n{words}\n\n" for n, words in enumerate(shown))
    assert [x.text for x in text.parse("".join(cues))[1]] == [
        "we need",
        "to order paper",
        "",
        "by Friday",
    ]


def test_subtitles_that_name_only_a_change_of_speaker_carry_the_name_on():
    shown = ["ANN: We need", "more paper.", "BO: Fine.\nANN: Good."]
    cues = (f"00:0{n},000 --> 00:0{n},900\n{words}\n\n" for n, words in enumerate(shown))
    assert [x.speaker for x in text.parse("".join(cues))[1]] == ["ANN", "ANN", "BO", "ANN"]


@pytest.mark.parametrize("paragraph", ["\n{name}   {clock}\n{text}", "{name}  {clock}|{text}|"])
def test_word_files_of_teams_and_otter(tmp_path, paragraph):
    document = docx.Document()
    for line in [
        "Sync-20260504_103000-Meeting Recording",
        "May 4, 2026, 10:30AM",
        "1h 2m 9s",
        "Ann Lee started transcription",
    ]:
        document.add_paragraph(line)
    for (name, _, words), clock in zip(TALK, ["0:05", "1:05", "1:02:05"], strict=True):
        for part in paragraph.format(name=name, clock=clock, text=words).split("|"):
            document.add_paragraph(part)
    document.add_paragraph("Transcribed by https://otter.ai")
    document.save(tmp_path / "call.docx")
    assert read(tmp_path / "call.docx") == TALK


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.json",
            {"text": " Hi.", "segments": [{"id": 0, "start": 1.5, "end": 3, "text": "Hi."}]},
        ),
        ("a.json", {"transcription": [{"timestamps": {"from": "00:00:01,500"}, "text": "Hi."}]}),
        ("a.json", {"text": "Hi.", "chunks": [{"timestamp": [1.5, None], "text": "Hi."}]}),
        ("a.json", [{"Start": "1.5", "Text": "Hi."}]),
        ("a.json", {"segments": [{"start": 1.5, "avg_logprob": float("nan"), "text": "Hi."}]}),
        ("a.tsv", "start\tend\ttext\n1500\t3000\tHi.\n"),
    ],
)
def test_what_whisper_and_its_ports_write(tmp_path, name, content):
    content = content if isinstance(content, str) else json.dumps(content, indent=2)
    assert read(tmp_path / name, content) == [(None, 1.5, "Hi.")]


def bomb():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(101 * 2**20))
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\nhi\n\n00:0x --> 00:04\nyo",
            "line 6: these times",
        ),
        ("a.txt", "Ann: hi".encode("utf-16"), "save it as UTF-8"),
        ("a.txt", "Ann: hi".encode("utf-16-le"), "save it as UTF-8"),
        ("a.docx", "not a zip", "not a readable Word file"),
        ("a.docx", bomb, "unpacks to over"),
        ("a.json", '{"segments": [', "not JSON"),
        ("a.json", '{"items": [1]}', "no transcript"),
        ("a.csv", "who,words\nAnn,hi", "no column is named text"),
        ("a.csv", "start,text\n1,hi\nsoon,yo", "row 3: start"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.pdf", "%PDF-1.4\n1 0 obj", "export it as"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_one_failed_record_that_says_why(tmp_path, name, content, message):
    record = record_of(tmp_path / name, content() if callable(content) else content)
    assert record.place == name
    assert message in str(record.error)


def test_real_exports(shared):
    folder = shared / "meetings" / "exports"
    zoom, teams = read(folder / "zoom.vtt"), read(folder / "teams.vtt")
    assert len(zoom) == 114
    assert {who for who, _, _ in zoom} == {"Alex Moreno", "Bruno | Erigon", "Casey"}
    assert [who for who, _, _ in teams[1:5]] == ["Speaker A", None, "Speaker A", "Speaker B"]
    rolling = " ".join(words for _, _, words in read(folder / "youtube_auto.vtt"))
    assert rolling.count("telling") == rolling.count("yeah") == 1
    counts = {"whisper.json": 15, "with_bom.vtt": 4, "captions.srt": 5, "captions.sbv": 5}
    assert {name: len(read(folder / name)) for name in counts} == counts

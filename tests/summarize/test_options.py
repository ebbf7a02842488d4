"""The options `speakers` and `date`, and minutes as a Word file."""

import io
from datetime import date, timedelta

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad_summarize.minutes.schemas import MinutesOptions
from hexad_summarize.text.dates import due_date
from hexad_summarize.text.speaker_names import renamed
from hexad_summarize.text.transcript import Utterance

TUESDAY = date(2025, 3, 4)
ROUTE = "/v1/models/meeting-minutes/predict"
NAMES = {"SPEAKER_00": "Ruiz, Ana", "SPEAKER_01": "Ben"}


@pytest.mark.parametrize(
    "given",
    [NAMES, "SPEAKER_00=Ruiz, Ana,SPEAKER_01=Ben", " SPEAKER_00 = Ruiz, Ana; SPEAKER_01 = Ben;"],
)
def test_speakers_as_json_or_as_text(given):
    assert MinutesOptions.parse({"speakers": given}).speakers == NAMES


@pytest.mark.parametrize(
    "given", ["Ana, Ben", "A=", "A=Ann, a=Bo", "A=Ann, A=Bo", ["Ana"], "A=B=C"]
)
def test_speakers_without_one_name_for_each_label(given):
    with pytest.raises(BadInput, match="option speakers"):
        MinutesOptions.parse({"speakers": given})


def test_labels_may_be_swapped_or_merged_and_an_unknown_one_is_named():
    said = [Utterance(speaker=who, text="Hi.") for who in ("A", "B", "C", None)]
    found = renamed(said, {"a": "B", "B": "A", "C": "A"})
    assert [x.speaker for x in found] == ["B", "A", "A", None]
    assert said[0].speaker == "A"
    with pytest.raises(BadInput, match="unknown label 'D'; the known ones are: A, B, C"):
        renamed(said, {"D": "Dee"})


@pytest.mark.parametrize(
    "given",
    ["2025-03-14", "14 March 2025", "March 14th, 2025", "14/03/2025", "3/14/2025", 20250314],
)
def test_the_meetings_date_however_it_is_written(given):
    assert MinutesOptions.parse({"date": given}).date == date(2025, 3, 14)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("01/02/2024", "could be 2024-01-02 or 2024-02-01"),
        *(
            (x, "not a whole date")
            for x in ("4 March", "March 2025", "1/2/24", "2025-02-30", "soon")
        ),
    ],
)
def test_a_date_that_is_ambiguous_or_partial_is_refused(given, message):
    with pytest.raises(BadInput, match=message):
        MinutesOptions.parse({"date": given})


@pytest.mark.parametrize(
    ("phrases", "expected"),
    [
        ("today|this afternoon|tonight|by EOD|by the end of the day|later today", "2025-03-04"),
        ("tomorrow|first thing tomorrow|by 5 pm tomorrow|tomorrow morning at nine", "2025-03-05"),
        ("the day after tomorrow|in two days|on Thursday at 10:30 UTC", "2025-03-06"),
        ("by Friday|this Friday|by Fri.|before Friday's call|Friday the 7th", "2025-03-07"),
        ("by the end of the week|Friday this week|by end of day Friday", "2025-03-07"),
        ("on Monday|next Monday|Monday next week|by March 10", "2025-03-10"),
        ("next Tuesday|in a week|within one week", "2025-03-11"),
        ("before the 21st|by the twenty-first of March|21/3|3/21/2025|2025-03-21", "2025-03-21"),
        ("by the end of the month|by month-end|end of March", "2025-03-31"),
        ("by the 2nd|April 2nd, 2025", "2025-04-02"),
        ("next Friday|on Tuesday|Friday week|today or tomorrow|by 4/5|Friday the 8th", None),
        ("next week|by May|by five|by 5 pm|asap|after the call|by Q3|in a few days", None),
        ("by March 3rd|by the 31st of April|Monday this week|in three working days", None),
    ],
)
def test_due_words_on_a_tuesday(phrases, expected):
    found = {words: due_date(words, TUESDAY) for words in phrases.split("|")}
    assert found == dict.fromkeys(found, expected)


@settings(derandomize=True, deadline=None)
@given(st.dates(date(2020, 1, 1), date(2040, 1, 1)), st.integers(1, 6), st.integers(0, 300))
def test_a_named_weekday_or_day_of_the_year_is_the_next_one(meeting, soon, later):
    day = meeting + timedelta(soon)
    assert due_date(f"by {day:%A}", meeting) == day.isoformat()
    day = meeting + timedelta(later)
    assert due_date(f"by {day.day} {day:%B}", meeting) == day.isoformat()


def test_names_and_dates_reach_the_fields_and_every_page(server):
    said = [
        ("SPEAKER_02", "Good morning, <b>all</b>\x07."),
        ("SPEAKER_00", "Can you send the quote to the printer by Friday?"),
        ("SPEAKER_01", "Yes, I will send the quote to the printer by Friday."),
    ]
    body = {
        "inputs": [{"utterances": [{"speaker": who, "text": words} for who, words in said]}],
        "options": {"speakers": NAMES | {"SPEAKER_02": "Cy\x07"}, "date": "2025-03-04"},
    }
    (result,) = server.http.post(ROUTE, json=body).json()["results"]
    assert [(x["owner"], x["due_date"]) for x in result["action_items"]] == [("Ben", "2025-03-07")]
    page, word = (
        server.http.post(ROUTE, params={"format": x}, json=body) for x in ("html", "docx")
    )
    assert "SPEAKER_" not in page.text
    paragraphs = docx.Document(io.BytesIO(word.content)).paragraphs
    headings = [x.text for x in paragraphs if x.style.name == "Heading 2"]
    assert headings[:2] == ["Summary", "Action items"]
    (task,) = (x.text for x in paragraphs if x.text.startswith("\u2610 Ben: "))
    assert task.endswith("(due: by Friday, 2025-03-07)")

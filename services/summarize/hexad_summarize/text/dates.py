"""The meeting's date, and the calendar dates that due words such as "by Friday" mean.

General date parsers guess: they read "by five" as a day in May, and "next week" as one day. So
the words are matched whole here, and dateutil does only spelt-out dates and the arithmetic.
"""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from dateutil import parser
from dateutil.relativedelta import relativedelta
from pydantic import BeforeValidator

from hexad_summarize.text.numbers import in_digits

FRIDAY, SUNDAY = 4, 6
FURTHEST = 300  # days; a day of the year that is further ahead more likely just went by
_NAMES = parser.parserinfo()
_DAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
_PART = r"(?:morning|afternoon|arvo|evening|night|lunch ?time|lunch|noon|midday|midnight)"
_ZONE = r"(?: (?:utc|gmt|bst|cest|[a-z]{1,2}[sd]t|[cepm]e?t|eastern|pacific|central)\b)?"
_HOUR = rf"(?:\d\d?(?:[:.]\d\d)? ?(?:[ap]\.?m\b\.?|o'clock)|\d\d?:\d\d){_ZONE}"
_CLOSE = r"(?:eod|cob|(?:the )?(?:end|close) of (?:the )?(?:day|business|play))"
_PADDING = re.compile(
    r"'s\b.*|\b(?:by|before|on|until|till|no later than|ahead of|in time for|due|for|the|of"
    rf"|first thing|at (?:the )?latest|later|sometime|(?:at |in the )?{_PART}|(?:at )?{_HOUR}"
    rf"|(?:at )?{_CLOSE})(?!\w)|\bat \d\d?$|(?<=[a-z] )(?:by|before) \d\d?$|,|\.(?!\d)"
)
_TODAY = re.compile(rf"\b(?:tonight|this {_PART})\b")


def _meeting_date(value: Any) -> Any:
    if not isinstance(value, str | int):
        return value
    text = str(value).strip()
    # A date is whole if the parser took nothing from its default, and plain if it has one reading.
    year_first = bool(re.match(r"\d{4}", text))
    try:
        readings = {
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2001, 1, 1), datetime(2004, 3, 3))
            for day_first in ([False] if year_first else [False, True])
        }
    except (ValueError, OverflowError):
        readings = set()
    if not re.search(r"\d{4}", text) or len({day.year for day in readings}) != 1:
        readings = set()
    if len(readings) == 1 and 1900 < min(readings).year < 3000:
        return min(readings)
    if len(readings) == 2 and len(re.findall(r"\d+", text)) > 2:
        first, second = sorted(readings)
        raise ValueError(f"{text[:40]!r} could be {first} or {second}; write the one that you mean")
    raise ValueError(f"{text[:40]!r} is not a whole date; write it as year-month-day, 2024-02-01")


MeetingDate = Annotated[date, BeforeValidator(_meeting_date)]


def due_date(words: str | None, meeting: date | None) -> str | None:
    """The ISO date that English due words name, or None if they name no day or could mean two."""
    if not words or not meeting:
        return None
    said = in_digits(_TODAY.sub("today", words.lower().replace("\u2019", "'")))
    day = " ".join(_PADDING.sub(" ", said).split())
    try:
        found = _day(day, meeting) if day else meeting if re.search(_CLOSE, said) else None
    except (ValueError, OverflowError):  # such as the 30th of February
        return None
    return found.isoformat() if found and found >= meeting else None


def _day(words: str, meeting: date) -> date | None:
    if (days := {"today": 0, "tomorrow": 1, "day after tomorrow": 2}.get(words)) is not None:
        return meeting + timedelta(days)
    if span := re.fullmatch(
        r"(?:with)?in (?:next )?(an?|\d{1,3}) (day|week|fortnight|month)s?(?: time)?", words
    ):
        count = int(span[1]) if span[1].isdigit() else 1
        if span[2] == "month":
            return meeting + relativedelta(months=count)
        return meeting + timedelta(count * {"day": 1, "week": 7, "fortnight": 14}[span[2]])
    if end := re.fullmatch(r"end (?:(this|next) )?(\w+)|(\w+)[ -]end|eo([wm])", words):
        period = end[2] or end[3] or {"w": "week", "m": "month"}[end[4]]
        return _end_of(period, end[1] == "next", meeting)
    if found := re.fullmatch(rf"(?:(this|next) week )?({_DAY})(?: (this|next) week)?", words):
        if week := found[1] or found[3]:
            return _in_week(_NAMES.weekday(found[2][:3]) or 0, week == "next", meeting)
        return _coming(found[2], "", meeting)
    if found := re.fullmatch(rf"(this|next|(?:this )?coming) ({_DAY})", words):
        return _coming(found[2], found[1], meeting)
    if found := re.fullmatch(rf"(?:this |next )?({_DAY}) (.+)", words):
        named = _day(found[2], meeting)
        return named if named and named.weekday() == _NAMES.weekday(found[1][:3]) else None
    return _in_figures(words, meeting) or _day_of_month(words, meeting)


def _coming(weekday: str, which: str, meeting: date) -> date | None:
    ahead = ((_NAMES.weekday(weekday[:3]) or 0) - meeting.weekday()) % 7
    if not ahead:  # said on a Friday, "Friday" is today or in a week
        return {"": None, "this": meeting}.get(which, meeting + timedelta(7))
    # Said on a Tuesday, "next Friday" is in three days to some and in ten to others.
    same_week = meeting.weekday() + ahead <= SUNDAY or meeting.weekday() == SUNDAY
    return None if which == "next" and same_week else meeting + timedelta(ahead)


def _in_week(weekday: int, following: bool, meeting: date) -> date | None:
    if SUNDAY in (weekday, meeting.weekday()):  # it ends some people's week, and starts others'
        return None
    return meeting + timedelta(weekday - meeting.weekday() + 7 * following)


def _end_of(period: str, following: bool, meeting: date) -> date | None:
    if period == "week":
        return _in_week(FRIDAY, following, meeting)
    if period == "month":
        return meeting + relativedelta(months=following, day=31)
    if period == "year":
        return date(meeting.year + following, 12, 31)
    if following:
        return None
    if month := _NAMES.month(period):
        return _soon(meeting + relativedelta(months=(month - meeting.month) % 12, day=31), meeting)
    return _day(period, meeting)  # "the end of tomorrow"


def _in_figures(words: str, meeting: date) -> date | None:
    """2024-03-25 and 25/3, but not 4/3."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", words):
        return date.fromisoformat(words)
    if not (found := re.fullmatch(r"(\d\d?)(?:/|[.-](?=.*\d{4}))(\d\d?)(?:[/.-](\d{4}))?", words)):
        return None
    month, day = sorted([int(found[1]), int(found[2])])
    return _dated(found[3], month, day, meeting) if day > 12 or day == month else None


def _day_of_month(words: str, meeting: date) -> date | None:
    """ "3rd March", "March 3 2031" and "15th"; a bare 5 may be an hour."""
    found = re.fullmatch(r"(?:([a-z]+) )?(\d\d?)(st|nd|rd|th)?(?: ([a-z]+))?(?: (\d{4}))?", words)
    if not found or (found[1] and found[4]):
        return None
    day = int(found[2])
    if name := found[1] or found[4]:
        return _dated(found[5], month, day, meeting) if (month := _NAMES.month(name)) else None
    if not found[3] or found[5]:
        return None
    return (meeting + relativedelta(months=day < meeting.day)).replace(day=day)


def _dated(year: str | None, month: int, day: int, meeting: date) -> date | None:
    if year:
        return date(int(year), month, day)
    gone = (month, day) < (meeting.month, meeting.day)
    return _soon(date(meeting.year + gone, month, day), meeting)


def _soon(day: date, meeting: date) -> date | None:
    return day if (day - meeting).days <= FURTHEST else None

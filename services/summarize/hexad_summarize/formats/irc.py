"""IRC logs, as irssi, WeeChat, ZNC, HexChat and the W3C's bots write them."""

import re
from collections.abc import Sequence

from hexad_summarize.formats.speaker_labels import first_spellings
from hexad_summarize.text.transcript import Utterance, seconds

DAY = 86_400
_STAMP = (
    r"(?:[\[(]?(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]|[A-Z][a-z]{2} +\d\d? )?"
    r"(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?)(?: ?(?P<half>[AaPp])[Mm])?"
    r"(?:Z|[+-]\d\d:?\d\d)?[\])]?\s+)?"
)
_NICK = r"[~&@%+]?(?P<nick>[^\s<>*:-][^\s<>]{0,79})"  # after the mark of an operator or a voice
_MESSAGE = re.compile(rf"{_STAMP}< ?[~&@%+]?(?P<nick>[^\s<>][^<>]{{0,79}})>:?(?:\s+(?P<text>.*))?")
_WEECHAT = re.compile(rf"(?=\d{{4}}-\d\d-\d\d ){_STAMP}(?<=\t){_NICK}(?<!:)\t(?P<text>.*)")
_EMOTE = re.compile(rf"{_STAMP}\*\s+(?P<text>{_NICK}\s.*)")
_SERVER_NOTICE = re.compile(
    rf"{_STAMP}(?:(?:-!-|\*\*\*|===|-->|<--|---?)\s.*"
    r"|(?:\*\s+)?\S+ (?:\(\S+\) )?(?:has (?:joined|left|quit)|is now known as)\b.*)"
)
_COLOURS = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?|[\x02\x0f\x16\x1d\x1f]")


def parse(rows: Sequence[str]) -> list[Utterance] | None:
    """The messages, timed by the time of day; or None if the rows are not an IRC log.

    Notices of joining and leaving are not talk, and are left out.
    """
    rows = [_COLOURS.sub("", row).strip() for row in rows if row.strip()]
    rows = [row for row in rows if not _SERVER_NOTICE.fullmatch(row)]
    messages = [_MESSAGE.fullmatch(row) or _WEECHAT.fullmatch(row) for row in rows]
    if 2 * sum(map(bool, messages)) <= len(rows):
        return None
    found = [each or _EMOTE.fullmatch(row) for each, row in zip(messages, rows, strict=True)]
    nicks = first_spellings(each["nick"] for each in found if each)
    said, latest = [], 0.0
    for row, each in zip(rows, found, strict=True):
        if not each:
            said.append(Utterance(text=" ".join(row.split())))
            continue
        start = time_of_day(each["clock"], each["half"]) if each["clock"] else None
        if start is not None:
            latest = start = start + DAY * max(round((latest - start) / DAY), 0)  # past midnight
        text = " ".join((each["text"] or "").split())
        said.append(Utterance(speaker=nicks[each["nick"]], start=start, text=text))
    return said


def time_of_day(clock: str, half: str | None) -> float:
    """Seconds since midnight. Here 9:30 is hours and minutes; `half` is "a" or "p", if given."""
    time = seconds(clock) * (60 if clock.count(":") == 1 else 1)
    return time % (DAY / 2) + DAY / 2 * (half in "Pp") if half else time

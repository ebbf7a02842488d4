"""When an action is due, in the speaker's own words."""

import re
from collections.abc import Sequence

from hexad_summarize.text.words import NUMBERS

_NUMBER = rf"(?:\d{{1,3}}|(?:{'|'.join(NUMBERS)})(?:[ -](?:{'|'.join(NUMBERS)}))?)"
_ORDINAL = (
    r"(?:\d{1,2}(?:st|nd|rd|th)|(?:twenty[ -]|thirty[ -])?(?:first|second|third|(?:four|fif|six"
    r"|seven|eigh|nin|ten|eleven|twelf|\w{3,5}teen|twentie|thirtie)th))"
)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|(?-i:March|Mar|May)|(?<=by |of )(?:march|may)|apr(?:il)?|june?"
    r"|july?|aug(?:ust)?|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_PART = r"(?:morning|afternoon|arvo|evening|night|lunch ?time|noon|midday|midnight)"
_PERIOD = r"(?:week(?:end)?|month|quarter|year|sprint|term|semester|shift)"
# "The third" is a date only where no noun follows it.
_ALONE = r"(?= *(?:$|[^\w ]|(?:and|at|if|so|or|then|please|i|we|is|would|works|for|to)\b))"
_DATE = (
    rf"(?:(?:the )?(?:{_ORDINAL}|\d{{1,2}}) (?:of )?{_MONTH}(?:,? 20\d\d)?"
    rf"|{_MONTH}\.? (?:the )?(?:{_ORDINAL}|\d{{1,2}})(?:,? 20\d\d)?|the {_ORDINAL}{_ALONE}"
    r"|\d{4}-\d\d-\d\d|\d{1,2}/\d{1,2}/\d{2,4}|\d{1,2}\.\d{1,2}\.\d{4})"
)
_HOUR = rf"{_NUMBER}(?:[:.]\d\d)? ?(?:[ap]\.m\.|[ap]m|o'clock)|\d{{1,2}}:\d\d|noon|midday|midnight"
_EDGE = r"(?:(?:the )?(?:end|close|start|beginning|middle) of|early|late|later|mid)[ -]"
_DAY = (
    rf"(?:(?:(?:next|this|this coming) )?{_WEEKDAY}(?: (?:(?:of )?(?:next|this) week|week))?"
    rf"(?:,? {_DATE})?|(?:the day after )?tomorrow|today|tonight|{_DATE}|this {_PART}"
    rf"|(?:next|this) {_PERIOD}(?: (?:on )?{_WEEKDAY})?|the week after next)"
)
_END = rf"{_EDGE}(?:{_DAY}|(?:the )?(?:{_PERIOD}|day|play|business)|{_MONTH}|q[1-4])"
_WHEN = (
    rf"(?:first thing )?(?:on )?(?:(?:{_END}|eod|cob|eow|{_HOUR})(?: (?:on )?{_DAY})?|{_DAY})"
    rf"(?: {_PART})?(?:,? (?:at|by|before) (?:{_END}|{_HOUR}|{_NUMBER}{_ALONE}))?"
)
_EVENT = (
    r"(?:meeting|call|session|review|stand-?up|sync|check-?in|catch-?up|demo|launch|release"
    r"|deadline|lunch|holidays?|break|audit|inspection|visit|weekend|christmas|easter)"
)
_UNIT = r"(?:business |working )?(?:minute|hour|day|week|fortnight|month)s?"
_LIMIT = r"(?:by|before|no later than|ahead of|in time for|until)"
_DUE = re.compile(
    r"(?<![\w'-])(?:"
    rf"(?:{_LIMIT} |at )?(?:{_NUMBER} )?{_WHEN}(?:'s (?:\w+ )?{_EVENT})?"
    rf"|{_LIMIT} (?:{_MONTH}|q[1-4]|{_PART}|{_PERIOD}[ -]end|\d{{1,2}}/\d{{1,2}}|{_NUMBER}{_ALONE})"
    rf"|{_LIMIT} (?:(?:the|our|your|their|next) (?:[\w'-]+ ){{0,3}}?)?{_EVENT}"
    rf"|(?:for|at|in) (?:the |our )?next (?:\w+ )?{_EVENT}|(?:by|for) next time"
    r"|(?<=\w )(?<!and )(?<!so )before (?!i forget|then|that|\w+ing\b)"
    r"(?:[\w'-]+ ){0,4}[\w'-]+(?=[,.?!]|$)"
    rf"|(?:within|in|over) (?:the next (?:few |couple of |{_NUMBER} )?|{_NUMBER} "
    rf"|an? (?:few |couple of )?|the (?=hour|week)){_UNIT}"
    rf"|over the weekend|at {_PART}|in the (?:morning|afternoon)"
    rf"|(?:right |straight |just )?after (?:(?:this|the|our) {_EVENT}|lunch|this{_ALONE})"
    r"|as soon as possible|asap|right away|straight away|first thing"
    r")(?![\w'])",
    re.I,
)
# What comes before a date that names a thing, lies in the past, or is being turned down.
_NO_DEADLINE = re.compile(
    r"(?:\b(?:last|from|since|every|each|the|a|our|your|my|their|of|about|to|for|not|than|was|were"
    r"|(?:'m|'s|'re|is|are|be) (?:off|out|away|back|here|(?:back )?in)|on leave|starting)"
    r"|(?:n't|cannot|not) (?:[\w']+ ){0,3}[\w']+) $",
    re.I,
)
_REFUSED = re.compile(
    r"(?:'s| is| would be) (?:too|tight|no good|not|out)| (?:won't|doesn't)", re.I
)
_PAST = re.compile(
    r"\b(?:was|were|had|did|sent|came|went|told|said|(?:i|we|they) \w+[^e]ed)(?<!it were)\b", re.I
)
_AHEAD = re.compile(
    r"'ll\b|\b(?:will|can|could|should|going to|gonna|needs?|please|let|want)\b", re.I
)
_CLAUSE = re.compile(
    r"[.?!;] |, (?!(?:by|before|on|at)\b)| but | so | because | and (?=i\b|we\b)", re.I
)
_RENEGOTIATES = re.compile(
    r"\b(?:instead|better|rather|can't|make (?:it|that)|say|how about|works|ok(?:ay)?\?)", re.I
)
_ABOUT_IT = re.compile(r"\b(?:it|that|this|them|those|one)\b", re.I)


def renegotiates(text: str) -> bool:
    """Whether it offers another date: "Monday works better"."""
    return bool(_RENEGOTIATES.search(text))


def may_give_a_date(text: str) -> bool:
    """Whether a line after an action may give its date: "Friday?", "I'll have it by then."."""
    return (
        text.count(" ") < 6
        or renegotiates(text)
        or bool(_AHEAD.search(text) and _ABOUT_IT.search(text))
    )


def due(texts: Sequence[str]) -> str | None:
    """The deadline in an action's lines. One that is renegotiated ends as it was last said."""
    found = None
    for text in texts:
        said = [match for match in _DUE.finditer(text) if _is_deadline(match)]
        if firm := [match for match in said if re.match(_LIMIT, match[0], re.I)] or said:
            latest = firm[0][0]
            # "Friday it is" only repeats "by Friday".
            repeats = found and latest.lower() in found.lower()
            insists = renegotiates(text) or re.match(_LIMIT, latest, re.I) or may_give_a_date(text)
            found = latest if not found or (insists and not repeats) else found
    return found


def _is_deadline(match: re.Match[str]) -> bool:
    before = _CLAUSE.split(match.string[: match.start()])[-1]
    firm = re.match(_LIMIT, match[0], re.I)
    if _REFUSED.match(match.string, match.end()) or ("'s " in match[0] and not firm):
        return False
    if re.search(r"\b(?:usually|normally|always|often)\b", before):
        return False
    if _PAST.search(before) and not _AHEAD.search(before):
        return False
    if re.search(r"\b(?:ready|done|aim\w*|due|plan) for $", before, re.I):
        return True
    blocked = _NO_DEADLINE.search(before)
    return not blocked or bool(firm and " " not in blocked[0].strip() and blocked[0] != "not ")


def undated(task: str) -> str:
    """Without a closing "by Friday": the date has its own field, and may since have moved."""
    said = due([task])
    return task.replace(f" {said}.", ".") if said and re.match("by |today|tomorrow", said) else task

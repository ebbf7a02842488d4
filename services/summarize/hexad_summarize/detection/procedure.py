"""The set phrases of formal meetings: motions, the chair's announcement, and the count.

An announced result is a matter of record, so where there is one it overrules the detector.
"""

import re

from hexad_summarize.minutes.schemas import Outcome
from hexad_summarize.text.numbers import in_digits

_QUESTION = (
    r"(?:motion|amendment|resolution|substitute|ordinance|measure|bill|proposal|item|article)s?"
)
_BETWEEN = r"(?: (?:to|as|on|for)(?: [\w$,'-]+){1,8}?| [\w-]+)??(?:,? (?:therefore|then|now))?"
_IS = r"(?:'s| is| was| has been| are| stands)(?: (?:therefore|hereby|now|duly))?"
_FAILS = (
    r"(?: (?:has |have )?(?:fail(?:s|ed)?|falls|fallen|dies|died|loses)"
    r"| (?:does|did|has)(?: not|n't) (?:carr(?:y|ied)|pass(?:ed)?|prevail)"
    rf"|{_IS} (?:lost|defeated|denied|rejected)"
    rf"|{_IS}(?: not|n't) (?:carried|passed|adopted|approved))"
)
_CARRIES = (
    r"(?: (?:has |have |does )?(?:carr(?:y|ies|ied)|pass(?:es|ed)?|prevails)"
    rf"|{_IS} (?:carried|passed|adopted|approved|agreed to))"
)
_NOT_NOW = re.compile(
    r"\b(?:if|unless|whether|should|when|once|until|assuming|hope|last (?:time|week|month|year"
    r"|meeting|session))\b[^.?!]*$",
    re.I,
)
_ANNOUNCES = re.compile(
    rf"\b(?:(?:(?P<named>{_QUESTION}){_BETWEEN}|it|that|this)(?:(?P<fails>{_FAILS})|{_CARRIES})"
    r"|(?P<side>ayes|(?P<noes>noes|nays)) have it)\b(?![^.!]*\?| (?:if|unless)\b)",
    re.I,
)
TURNS_DOWN = re.compile(
    rf"{_IS} (?:dead|lost|defeated|denied|rejected|refused|declined)\b|\b(?:voted|turned) down\b"
    rf"|{_IS}(?: not|n't) (?:carried|passed|adopted|approved|granted|accepted)\b"
    r"|\b(?:no|(?:don't|do not) have(?: a)?) consensus\b|\bdecided (?:not to|against)\b",
    re.I,
)
VOTING = re.compile(
    r"\b(?:(?:all|those)(?: \w+){0,2} in favou?r|those (?:for|against|opposed)|ayes?|nays?|seconded"
    r"|i(?:'ll)? second|roll call|call the roll|show of hands|(?:the|a|that) motion"
    r"|(?:please|cast your|your) votes?)\b|^second[.,!]|\b(?:in favou?r|opposed)\?",
    re.I,
)
_MOVES = (
    r"(?:\b(?:i(?:'d|'ll| would| will)?(?: (?:like|want) to| so)?|gonna|going to|happy to)"
    r" (?:move|make a motion)|\bmotion(?: is)?|^move)"
)
MOTION = re.compile(
    rf"{_MOVES},? (?:to (?!the\b|a\b|item|next|our\b)|that|we\b|for\b|approval|adoption|denial"
    r"|deferral|an amendment)|^(?:proposal|proposed|resolved):"
    r"|\bi(?:'d|'ll| would)?(?: like to)? propose\b",
    re.I,
)
_OPENS = rf"{_MOVES},?(?: that we| we| to| for| that(?: [\w'-]+){{1,4}} be)? "
_AGAINST_IT = re.compile(
    rf"{_OPENS}(?:den(?:y|ial|ied)|reject|refus|disapprov|declin|turn down|indefinitely)"
    r"|\bso (?:[\w'-]+ ){0,7}(?:refused|declined|denied)\b|\bresolution denying\b",
    re.I,
)
_LATER = re.compile(
    rf"{_OPENS}(?:tabled?|postponed?|defer(?:red|ral)?|refer(?:red)?"
    r"|continue th\w+ (?:item|hearing))\b",
    re.I,
)

_FOR = r"(?:in favou?r|for|ayes?|yes(?:es)?|yeas?|in the affirmative|in support)"
_AGAINST = r"(?:against|opposed|no(?:e?s)?|nays?|in the negative)"
_N = r"(?<![\w$.,:/-])(\d{1,3})"
_TALLIES = [
    re.compile(rf"{_N} (?:votes? )?{_FOR}\b\D{{0,24}}?{_N} (?:votes? )?{_AGAINST}\b"),
    re.compile(
        rf"\b{_FOR}\W+(?:that's |are )?{_N}\D{{0,24}}?\b{_AGAINST}\W+(?:are )?{_N}\b(?!, \d)"
    ),
    re.compile(rf"\b{_FOR}\W+(?:that's |are )?{_N},? and (\d{{1,3}}) {_AGAINST}\b"),
    re.compile(
        rf"{_N}(?: votes?)?(?: to |-|\u2013| )(\d{{1,3}})"
        rf"(?=[,.;!](?!\d)|-\d|$| (?:with|and|so|the|{_QUESTION}|in favou?r|vote)\b)"
    ),
]
POLLED = re.compile(r"(?:([+-])1|[+-]?0)(?![\w.]\w)(?!\d)")  # a vote typed in chat
_ANSWER = re.compile(
    r"(\? |\bvotes? |\bi(?:'m| am) an? |(?<=[.!] )|^)(aye|yes|yea|no|nay)\b(?=[.,!]|$)"
)


def announcement(text: str, voting: bool) -> bool | None:
    """Whether the text announces that a motion carried; None if it announces no result. "That
    fails" is one only while `voting`."""
    for found in reversed(list(_ANNOUNCES.finditer(text))):
        formal = voting or found["side"] or (found["named"] or "").lower() == "motion"
        if formal and not _NOT_NOW.search(text[: found.start()]):
            return not (found["fails"] or found["noes"])
    return None


def effect(motion: str) -> Outcome:
    """What becomes of the matter if this motion carries: one to deny it rejects it."""
    if _AGAINST_IT.search(motion):
        return "rejected"
    return "deferred" if _LATER.search(motion) else "adopted"


def tally(voting: str, result: str) -> tuple[int, int] | None:
    """The votes for and against: as counted aloud while `voting` or in the `result`, or else
    from the answers to a roll call."""
    voting, result = _in_digits(voting), _in_digits(result)
    both = f"{voting} {result}"
    for pattern, text in zip(_TALLIES, (both, both, both, result), strict=True):
        if found := pattern.findall(text):
            return int(found[-1][0]), int(found[-1][1])
    answers = _ANSWER.findall(both)
    # A chorus of ayes is no count: each answer must follow a name that was called.
    if len(answers) < 3 or "in favo" in both or not all(lead for lead, _ in answers):
        return None
    against = sum(answer in ("no", "nay") for _, answer in answers)
    return len(answers) - against, against


def _in_digits(text: str) -> str:
    nought = r"\bno(?= nays| noes| votes against)|\b(?:nothing|none|nil|zip)\b"
    return re.sub(nought, "0", in_digits(text.lower()))

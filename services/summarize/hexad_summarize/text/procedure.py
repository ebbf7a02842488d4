"""The set phrases of formal meetings: motions, and the words that report an outcome.

An announced result is a matter of record, so where there is one it overrules the detector. The
other words only ever veto what a model wrote.
"""

import re
from typing import Literal

Outcome = Literal["adopted", "rejected", "deferred"]
_QUESTION = (
    r"(?:motion|amendment|resolution|substitute|ordinance|measure|bill|proposal|item|article|docket"
    r"|application|request|recommendation|agenda|calendar|minute|budget|contract|vote)s?"
)
_BETWEEN = r"(?: (?:to|as|on|for)(?: [\w$,'-]+){1,8}?| [\w-]+)??(?:,? (?:therefore|then|now))?"
_IS = r"(?:'s| is| was| has been| are| stands)(?: (?:therefore|hereby|now|duly))?"
_FAILS = (
    r"(?: (?:has |have )?(?:fail(?:s|ed)?|falls|fallen|dies|died|loses|goes down)"
    r"| (?:does|did|has)(?: not|n't) (?:carr(?:y|ied)|pass(?:ed)?|prevail|go (?:forward|through))"
    rf"|{_IS} (?:lost|defeated|denied|rejected|refused|voted down)"
    rf"|{_IS}(?: not|n't) (?:carried|passed|adopted|approved))"
)
_CARRIES = (
    r"(?: (?:has |have |does )?(?:carr(?:y|ies|ied)|pass(?:es|ed)?|prevails)"
    rf"|{_IS} (?:carried|passed|adopted|approved|agreed to|granted|unanimous))"
)
_NOT_NOW = re.compile(
    r"\b(?:if|unless|whether|should|when|once|until|assuming|hope|last (?:time|week|month|year"
    r"|meeting|session))\b[^.?!]*$",
    re.I,
)
_ANNOUNCES = re.compile(
    rf"\b(?:(?:(?P<named>{_QUESTION}){_BETWEEN}|it|that|this)(?:(?P<fails>{_FAILS})|{_CARRIES})"
    r"|(?:^|(?<=[.?!] ))(?:so,? )?(?:carried|passed|approved|(?P<lost>failed|lost|defeated))"
    r"(?=[,.!]|$| unanimously)"
    r"|(?P<side>(?:ayes|(?P<noes>noes|nays)) have it"
    r"|(?P<unseconded>(?:lack|want) of a second|no second(?:er)?(?=[,.!]|$| (?:that|the)\b))))"
    r"\b(?![^.!]*\?| (?:if|unless)\b)",
    re.I,
)
UNOPPOSED = re.compile(
    r"\b(?:(?:hearing|seeing) none|(?<!if there's )(?<!if there are )no objections?\b(?!\?)"
    r"|without objection|objections?\? (?:no(?:ne)?|there are none)\b)",
    re.I,
)
_PASS = r"(?:carr(?:y|ie[sd])|pass(?:e[sd])?|approved?|adopt(?:ed)?|accepted|granted)"
TURNS_DOWN = re.compile(
    rf"{_IS} (?:dead|lost)\b|\b(?:defeated|denied|rejected|refused|declined)\b"
    r"|\b(?:voted|turned) down\b|\b(?:let's|we(?:'ll| will)?) (?:decline|reject|refuse|deny)\b"
    rf"|(?:\bnot|n't|\bnever) (?:been |be )?{_PASS}\b"
    r"|\b(?:no|(?:don't|do not) have(?: a)?) consensus\b|\bdecided (?:not to|against)\b",
    re.I,
)
# Only for a vote or a sentence of the minutes: in other talk, what fails may be a test.
FAILS = re.compile(rf"{TURNS_DOWN.pattern}|\bfail(?:s|ed)?\b|\bfalls? short\b", re.I)
PASSES = re.compile(r"\b(?:carrie[sd]|passe[sd]|approved|adopted|granted|accepted)\b", re.I)
ADOPTS = re.compile(rf"{PASSES.pattern}|\b(?:agreed|decided|resolved|settled|chose|voted)\b", re.I)
PUTS_OFF = re.compile(r"\b(?:defer|postpon|tabled|referred|put off|held over|withdrawn)", re.I)
WILL = re.compile(r"'ll\b|\b(?:will|would|won't|shall|going to|gonna)\b")
SECONDS = re.compile(
    r"^(?:(?:and|yeah|yes|okay|oh),? )?(?:second(?:ed)?|support)"
    r"(?:[.!]|$|(?:,? \w+){1,2}[.!]?$| for discussion| by)"
    r"|\b(?:i|i'll|i will|i would|i'd|happy to) second\b",
    re.I,
)
VOTING = re.compile(
    r"\b(?:(?:all|those)(?: \w+){0,2} in favou?r|those (?:for|against|opposed)|ayes?|nays?"
    r"|roll call|the vote (?:is|was)|(?:call|take) the roll|show of hands|(?:the|a|that) motion"
    rf"|(?:please|cast your|your) votes?)\b|{SECONDS.pattern}"
    r"|\b(?:in favou?r|opposed|against)\?|^opposed$",
    re.I,
)
_MOVES = (
    r"(?:\b(?:(?:i|we)(?:'d|'ll| would| will)?(?: want to| so| go ahead and| just)?|gonna|going to"
    r"|happy to|like to) (?:move|(?:make|offer) a (?:substitute )?motion)|\bmotion(?: is)?|^move)"
)
_PROPOSES = r"\bi(?:'d|'ll| would)?(?: like to)? propose\b"
INTRODUCES = re.compile(
    r"\b(?:recommendation (?:is )?to|the question is|next(?: item| up)?(?: on the agenda)? is"
    r"|(?:item|docket|bill|ordinance|resolution|application)(?: number)? \d)",
    re.I,
)
MOTION = re.compile(
    rf"(?!we(?!.{{0,12}} motion)){_MOVES},? (?:to (?!the\b|a\b|item|next|our\b)|that|we\b|for\b"
    r"|approval|adoption|denial|refusal|deferral|an amendment"
    r"|(?:the )?(?:[\w']+ )?(?:recommendation|resolution|ordinance))"
    rf"|^(?:pre-)?propos(?:al|ed)(?::| is to)|{_PROPOSES}|\b(?:want|like) to amend\b",
    re.I,
)
RECORDED = re.compile(r"(?:resolved|resolution):|(?-i:RESOLVED),? that\b", re.I)  # by a scribe
_OPENS = (
    rf"(?:{_MOVES}|{_PROPOSES}|^resolved:?),?"
    r"(?: that we| we| to| for| that(?: [\w'-]+){1,4} be)? "
)
_AGAINST_IT = re.compile(
    rf"{_OPENS}(?:den(?:y|ial|ied)|reject|refus|disapprov|declin|turn down|indefinitely)"
    r"|\bso (?:[\w'-]+ ){0,7}(?:refused|declined|denied)\b|\bresolution denying\b",
    re.I,
)
_LATER = re.compile(
    rf"{_OPENS}(?:tabled?|postponed?|defer(?:red|ral)?|refer(?:red)?"
    r"|continue (?:th\w+ )?(?:public )?(?:item|hearing))\b",
    re.I,
)
POLLED = re.compile(r"(?:([+-])1|[+-]?0)(?![\w.]\w)(?!\d)")  # a vote typed in chat


def announcement(text: str, voting: bool) -> bool | None:
    """Whether the text announces that a motion carried; None if it announces no result. "That
    fails" is one only while `voting`."""
    for found in reversed(list(_ANNOUNCES.finditer(text))):
        formal = voting or found["side"] or (found["named"] or "").lower() == "motion"
        formal = formal or (found["named"] and UNOPPOSED.search(text))
        if formal and not _NOT_NOW.search(text[: found.start()]):
            return not any(found.group("fails", "lost", "noes", "unseconded"))
    return None


def effect(motion: str) -> Outcome:
    """What becomes of the matter if this motion carries: one to deny it rejects it."""
    if _AGAINST_IT.search(motion):
        return "rejected"
    return "deferred" if _LATER.search(motion) else "adopted"


def says_adopted(text: str) -> bool:
    """Whether a sentence of the minutes reports that something goes ahead, and nothing against."""
    against = FAILS.search(text) or PUTS_OFF.search(text) or re.search(r"\bnot\b|n't\b", text)
    return bool(ADOPTS.search(text) or re.search(r"\bwill\b", text)) and not against


def says_rejected(text: str) -> bool:
    """Whether it reports that something was turned down, and nothing that was agreed."""
    return bool(FAILS.search(text)) and not says_adopted(FAILS.sub("", text))

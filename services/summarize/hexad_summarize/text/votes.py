"""Read the count of a vote: as it was announced, as hands were counted, or from a roll call."""

import re

from hexad_summarize.text.numbers import in_digits

Count = tuple[int, int]  # for and against
FEWEST_CALLED = 3
LONGEST_CALL = 4  # words in which a member is called
_FOR = r"(?:in favou?r|for|ayes?|yes(?:es)?|yeas?|in the affirmative|in support|to accept)"
_AGAINST = r"(?:against|opposed|no(?:e?s)?|nays?|in the negative|to reject)"
_N = r"(?<![\w$.,:/-])([1-9]\d{0,2}|0)\b(?![.,:]\d)"
_LABELLED = re.compile(rf"{_N} (?:votes? )?{_FOR}\b\D{{0,24}}?{_N} (?:votes? )?{_AGAINST}\b")
_REVERSED = re.compile(rf"{_N} (?:votes? )?{_AGAINST}\b\D{{0,24}}?{_N} (?:votes? )?{_FOR}\b")
# "In favour? Seven, eight. Against? That's two.": the last of a run of numbers is the count.
_COUNTED = rf"\W+(?:(?:that's|that is|i see|we have|are)\W+)?(?:\d+\W+)*?{_N}"
_BY_SIDE = re.compile(
    rf"\b{_FOR}\b\D{{1,50}}?(?:\d+\W+)*?{_N}\W+(?:and |those |all |any ){{0,2}}"
    rf"(?:{_AGAINST}{_COUNTED}(?!,? \d)|{_N} {_AGAINST}\b)"
)
_NUMBERED = r"(?:resolution|ordinance|case|item|bill|article|application|number|from|pages?)"
_PAIR = re.compile(
    rf"(?P<numbered>{_NUMBERED} )?(?P<vote>vote (?:of|is|was) )?{_N}(?: votes?)?"
    r"(?: to |-|\u2013| |, (?=\d+, \d))([1-9]\d{0,2}|0)\b"
    r"(?(vote)|(?=[,.;!](?!\d)|-\d|$|\s(?:with|and|so|the|that|it|motion|in favou?r|vote)\b))",
    re.M,
)
_PIECE = re.compile(r"[^.?!\n]+")
_RESTARTS = re.compile(r"\b(?:roll|in favou?r|opposed|2th(?:ed)?)\b")  # "second" is in digits
_ANSWER = re.compile(
    r"(?P<who>(?:[\w'-]+,? ){0,4}?(?:votes?|voting|(?:'m|am) an?|[\w'-]+,) |.*(?:'m|am) an? )?"
    r"(?:(?P<aye>aye|yes|yea)|(?P<no>no|nay)|(?:i )?abstain\w*|absent|present|pass)"
    r"(?: as well| too)?(?:,? (?:sorry|sir|ma'am|mayor|chair))?"
)


def tally(voting: str, result: str) -> Count | None:
    """The votes for and against, from the talk while `voting` and from that which gives the
    `result`. Each turn is on a line of its own."""
    voting, result = _in_digits(voting), _in_digits(result)
    both = f"{voting}\n{result}"
    pairs = [x.groups()[2:] for x in _PAIR.finditer(result) if not x["numbered"]]
    noes_first = [found[::-1] for found in _REVERSED.findall(both)]
    for found in (_LABELLED.findall(both), noes_first, pairs, _BY_SIDE.findall(both)):
        if found:
            ayes, noes = filter(None, found[-1])
            return int(ayes), int(noes)
    return _roll_call(both)


def _roll_call(text: str) -> Count | None:
    """A chorus of ayes is no count: each answer must be a named member's, and none unheard."""
    answers: list[re.Match[str]] = []
    calls, complete = 0, True
    for piece in filter(None, map(str.strip, _PIECE.findall(text))):
        if answer := _ANSWER.fullmatch(piece):
            complete &= bool(calls == 1 or answer["who"] or (calls and not answers))
            answers.append(answer)
            calls = 0
        elif _RESTARTS.search(piece) and (len(answers) < FEWEST_CALLED or not complete):
            answers, calls, complete = [], 0, True
        else:  # the first name may follow the chair's other words
            calls += piece.count(" ") < LONGEST_CALL
    if len(answers) < FEWEST_CALLED or not complete:
        return None
    return sum(bool(x["aye"]) for x in answers), sum(bool(x["no"]) for x in answers)


def _in_digits(text: str) -> str:
    nought = r"\bno(?= nays| noes| votes against)|\b(?:nothing|none|nil|zip|nobody)\b"
    text = re.sub(nought, "0", in_digits(text.lower()))
    text = re.sub(rf"\b([1-3]) (\d\d)(?= (?:{_FOR}|{_AGAINST})\b)", r"\1\2", text)  # one twelve
    hundreds = r"\b(\d|a) hundred(?:(?: and)? (\d\d?)\b)?"
    return re.sub(hundreds, lambda x: f"{x[1].replace('a', '1')}{int(x[2] or 0):02}", text)

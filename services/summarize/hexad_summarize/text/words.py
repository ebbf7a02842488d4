"""English words that carry no subject matter, and a rough stem for comparing the others."""

import re
import unicodedata
from functools import lru_cache


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NUMBERS = word_set(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred thousand million billion dozen half twice"""
)
GRAMMAR = word_set(
    """a about above across after again against ahead all almost along already also although always
    am among an and another any anybody anyone anything are aren't around as at away back be because
    been before behind being below beside besides between beyond both but by can can't cannot could
    couldn't despite did didn't do does doesn't doing don't done down during each either else enough
    even ever every everybody everyone everything few for from further had hadn't has hasn't have
    haven't having he her here hers herself him himself his how however i if in inside instead into
    is isn't it its itself just last least less let many may me might more most much must my myself
    near neither never next no nobody none nor not nothing now of off often on once one ones only
    onto or other others otherwise our ours ourselves out outside over own per rather same several
    shall she should shouldn't since so some somebody someone something soon still such than that
    the their theirs them themselves then there therefore these they this those though through
    throughout to together too toward towards under unless until up upon us various very via was
    wasn't we well were weren't what whatever when where whether which while who whoever whom whose
    why will with within without won't would wouldn't yet you your yours yourself"""
)
CHATTER = word_set(
    """absolutely actually agreed alright anyway awesome basically bit brilliant bye certainly
    cheers cool course definitely exactly excellent fair fantastic finally fine first folks get go
    goes going gonna good got gotta great guess guys hello hey hi honestly hopefully ideally kind
    kinda know lastly like listen look lot lovely make maybe mean meantime meanwhile morning need
    needs nice nope noted obviously oh ok okay perfect perhaps please plus pretty probably quite
    really right said say second see sorry sort sounds stuff sure take thank thanks thing things
    think third totally true understood wait wanna want way wow yeah yep yes yup"""
)
EMPTY = GRAMMAR | CHATTER
WORD = re.compile(r"[^\W_]+(?:(?:'|(?<=\d)[.,:](?=\d))[^\W_]+)*")
_CLITIC = re.compile(r"'(?:s|ll|re|ve|d|m)$")


def bare(word: str) -> str:
    return _CLITIC.sub("", word.casefold())


@lru_cache(65536)
def stem(word: str) -> str:
    word = bare(word)
    if not word.isalpha():
        return word
    word = re.sub(r"(?<=..)(?:ies|ied)$", "y", word)
    word = re.sub(r"(?<=..[^s])s$", "", word)
    word = re.sub(r"(?<=...)(?:ing|ed|e)$", "", word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", word)


def content(text: str) -> list[str]:
    """The stems of the words that say what a text is about."""
    return [stem(word) for word in WORD.findall(text) if bare(word) not in EMPTY]


PREFIX = 5  # letters that stand for a word, in place of a stemmer for each language
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def tokens(text: str) -> list[str]:
    """In lower case without accents. In a script without spaces, each character is a word."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return _TOKEN.findall("".join(c for c in letters if unicodedata.category(c)[0] != "M"))


def terms(text: str) -> set[str]:
    """`content` for any language: the words are cut short, so that their forms agree."""
    return {
        stem(word)[:PREFIX]
        for word in tokens(text)
        if word not in EMPTY and (len(word) > 2 or not word.isascii() or word.isdigit())
    }


_VAGUE = frozenset(
    map(stem, word_set("give handle happy leave own problem put sorted try work worries"))
)


def subject(text: str) -> set[str]:
    """`content`, less words that fit any task."""
    return set(content(text)) - _VAGUE


_POINTS_BACK = re.compile(
    r"\b(?:it|that|this|them|those|these|ones?|him|her|there|so)\b(?!')", re.I
)
_NOT_POINTING = re.compile(
    r"(?:^|(?<=[,.] ))so\b|\bthis (?:morning|afternoon|week|month|call)", re.I
)


def points_back(text: str) -> bool:
    """Whether it has a word such as "it", which may stand for something said earlier."""
    return bool(_POINTS_BACK.search(_NOT_POINTING.sub("", text)))


# They settle a matter without saying which.
ASSENT = subject("agree decide settled objection congratulations consensus approved done")

"""Numbers in digits, from English words."""

import re

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen"""
_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh
twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINAL = {word: n for n, word in enumerate(_ORDINALS.split())} | {"thirtieth": 30}
_VALUE = (
    {word: n for n, word in enumerate(_UNITS.split())}
    | {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
    | _ORDINAL
)
_DIGIT = "|".join(word for word, value in _VALUE.items() if 0 < value < 10)
_NUMBER = re.compile(
    rf"\b(?:({_TENS.replace(' ', '|')})[ -]({_DIGIT})|(?!first thing)({'|'.join(_VALUE)}))\b", re.I
)


def in_digits(text: str) -> str:
    """The text with "twenty-two" as 22, and with "third" as 3th, whatever the proper ending."""

    def digits(found: re.Match[str]) -> str:
        words = [word.casefold() for word in found.groups() if word]
        return f"{sum(_VALUE.get(word, 0) for word in words)}{'th' * (words[-1] in _ORDINAL)}"

    return _NUMBER.sub(digits, text)


def figures(text: str) -> set[str]:
    """The numbers in a text, in digits and without their separators."""
    text = re.sub(r"(?<=\d) ?(?:k|thousand)\b", "000", in_digits(text))
    text = re.sub(r"(?<=\d) hundred\b", "00", text)
    return {re.sub(r"[.,]", "", x).lstrip("0") for x in re.findall(r"\d+(?:[.,]\d+)*", text)}

"""Refuse a meeting that is not in English, which is all that the models know."""

from collections import Counter
from collections.abc import Sequence

from hexad.errors import BadInput
from hexad_summarize.text.sentences import Sentence
from hexad_summarize.text.words import bare, word_set

PASSAGE = 400  # characters
FOREIGN_SHARE = 0.3
# Frequent in English and not in its neighbours. They only spare us loading the identifier.
_ENGLISH = word_set("the and you that it this have with what they but yeah think can would just")


def check_english(sentences: Sequence[Sentence]) -> None:
    if code := foreign_language(" ".join(sentence.text for sentence in sentences)):
        raise BadInput(not_english(code))


def foreign_language(text: str) -> str | None:
    """The code of the text's language, such as "es"; None if it is mostly English."""
    passages = [text[start : start + PASSAGE] for start in range(0, len(text), PASSAGE)]
    doubtful = [passage for passage in passages if not _plainly_english(passage)]
    if sum(map(len, doubtful)) <= FOREIGN_SHARE * len(text):
        return None
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    found: Counter[str] = Counter()
    for passage in doubtful:
        ranked = identifier.rank(passage)
        if ranked[0][1] > 50 * dict(ranked)["en"]:
            found[ranked[0][0]] += len(passage)
    return found.most_common(1)[0][0] if found.total() > FOREIGN_SHARE * len(text) else None


def not_english(code: str) -> str:
    return (
        f"much of this is not in English (its language code seems to be {code!r}); translate it, "
        "or have a large model write the minutes: set HEXAD_LLM_URL and HEXAD_LLM_MODEL"
    )


def _plainly_english(passage: str) -> bool:
    words = [bare(word.strip(",.?!")) for word in passage.split()]
    return sum(word in _ENGLISH for word in words) > 0.08 * len(words)

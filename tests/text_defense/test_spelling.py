import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad_text_defense.classify.homoglyphs import fold_confusables, fold_leetspeak
from hexad_text_defense.classify.lexicon import Lexicon
from hexad_text_defense.classify.spelling import Dictionary

WORDS = Dictionary(Lexicon({}, 2), ())
CYRILLIC = str.maketrans("aeopcyxtI", "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0442\u0406")
GREEK = str.maketrans("aoiv", "\u03b1\u03bf\u03b9\u03bd")


def folded(text):
    return fold_leetspeak(fold_confusables(text, WORDS), WORDS)


@pytest.mark.parametrize(
    "table", [CYRILLIC, GREEK, str.maketrans("aeoisl", "@30151"), str.maketrans("eg", "\xe9\u0261")]
)
def test_disguised_words_are_restored(table):
    text = "I found the kettle one poor copy, and would never recommend this thing!"
    assert text.translate(table) != text
    assert folded(text.translate(table)) == text


@pytest.mark.parametrize(
    "text",
    [
        "Оса села на сор, а это очень хороший роман",  # noqa: RUF001
        "Το φαγητό και το κρασί ήταν υπέροχα",  # noqa: RUF001
        "We saw the film «Сор и пепел» at the festival",  # noqa: RUF001
        "My 4k TV from the 70s cost $5 and plays mp3 files, 10/10!",
        "电影很好看",
    ],
)
def test_other_scripts_and_numbers_are_left_alone(text):
    assert folded(text) == text


@given(st.text())
def test_folding_keeps_the_number_of_words(text):
    assert len(folded(text).split()) == len(text.split())


def test_a_real_word_is_no_typo():
    assert not any(map(WORDS.corrections, ["undercooked", "unhelpful", "wouldn\u2019t", "2024"]))
    assert WORDS.corrections("baaaad") == ("bad",)
    assert WORDS.corrections("didnt") == ("didn't",)
    assert WORDS.corrections("terrbile")[0] == "terrible"


def test_a_model_of_another_language_is_not_corrected_into_english():
    german = Dictionary(Lexicon({"sehr": [9, 9], "schlecht": [9, 0], "film": [5, 5]}, 2), ())
    assert "night" in WORDS.corrections("nicht")
    assert (german.corrections("nicht"), german.corrections("schlect")) == ((), ("schlecht",))

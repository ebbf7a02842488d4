"""Markdown's structure and users' own units, which need no network."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hexad_generation.parsing.markdown import looks_like_markdown, read_markdown
from hexad_generation.parsing.schemas import Document


def blocks(text, **options):
    outline = read_markdown(text, **{"indented_code": True} | options)
    return [(unit.kind, unit.text) for unit in outline.units([])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Scope ##\nIt holds.", [("heading", "Scope"), ("text", "It holds.")]),
        ("Scope\r\n=====\r\n\r\n***\r\n#\r\n", [("heading", "Scope")]),
        ("- [x] done\n  1) a - a\n", [("text", "done"), ("text", "a - a")]),
        ("> We left,\n> and so on.", [("text", "We left,\n> and so on.")]),
        ("| A | B |\n|:--|--:|\n| 1 | 2 |\n| | |", [("row", "A | B"), ("row", "1 | 2")]),
        ("- A | B\n  --|--\n  1 | 2", [("row", "A | B"), ("row", "1 | 2")]),
        ("~~~py\n# no heading\n\nx\n~~~", [("code", "# no heading\n\nx")]),
        ("---\ntitle: A\n---\n<!-- a -->\n\n<p>Hi</p>", [("text", "<p>Hi</p>")]),
        ("[a]: https://a.test\n\n<https://b.test>", [("link", "<https://b.test>")]),
    ],
)
def test_blocks_are_units_without_their_markers(text, expected):
    assert blocks(text) == expected


def test_an_indented_paragraph_is_code_only_in_a_file_that_says_it_is_markdown():
    assert blocks("    We left.") == [("code", "We left.")]
    assert blocks("    We left.", indented_code=False) == [("text", "We left.")]


def test_the_parser_reads_a_links_words_and_cannot_cut_it():
    text = 'See **[the *new* map](https://a.test/x_(1) "A map")**, `a_b*` or ![my cat][c].'
    text += "\n\n[c]: c.png"
    outline = read_markdown(text, indented_code=True)
    assert outline.prose.strip() == "See the new map, a_b* or my cat."
    assert outline.bound[text.index("new")] and not outline.bound[text.index("the")]
    units = outline.units([0, text.index("the"), text.index("or")])
    assert [unit.text[:5] for unit in units] == ["See", "**[th", "or !["]


@pytest.mark.parametrize("text", ["#1 fan", "a - b | c", "It was\n2019. So [1](", "*Very* good"])
def test_prose_is_not_taken_for_markdown(text):
    assert not looks_like_markdown(text)


PIECES = ["\n", "\r\n", "\r", "\n\n", " ", "\t", "# ", "- ", "1. ", "> ", "|", "|---|", "```"]
PIECES += ["`", "*", "[", "](u)", "<b>", "Q", "Q Q.", "\0", "😀", "\u200b", "\u2028", "\xa0"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_units_index_the_text_in_order_and_lose_no_word(text):
    outline = read_markdown(text, indented_code=True)
    units = outline.units([]) if outline.blocks else []
    edges = [edge for unit in units for edge in (unit.start, unit.end)]
    assert edges == sorted(edges) and all(text[x.start : x.end] == x.text != "" for x in units)
    if "```" not in text:  # the rest of its line names a language
        assert sum(unit.text.count("Q") for unit in units) == text.count("Q")


@pytest.mark.parametrize(
    "units",
    [
        ["We left,", "as it rained."],
        '["We left ,", "as it rained ."]',
        [[0, 8], [9, 23]],
        [{"start": 0, "end": 8, "text": "We left,"}, {"start": 9, "end": 23}],
        [{"text": "We left,"}, {"text": "as it rained."}],
    ],
)
def test_own_units_in_each_form(units):
    found = Document(text="We left, as it\r\nrained.", units=units).units
    assert [(unit.start, unit.end) for unit in found] == [(0, 8), (9, 23)]


@pytest.mark.parametrize(
    ("units", "message"),
    [
        (["left", "We"], "units[1]: it is not in the text"),
        (["We", " "], "units[1]: it is empty"),
        ([[0, 4], [3, 7]], "units[1]: 3 to 7 is not within 4 to 7"),
        ([[0, 8]], "units[0]: 0 to 8"),
        ("We | left", "in a table, as JSON"),
        ([], "give a list"),
    ],
)
def test_bad_units_are_named(units, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        Document(text="We left", units=units)

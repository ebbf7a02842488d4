"""rst-parse and rst-relation, with the shipped models."""

import json
import re
import textwrap
from xml.etree import ElementTree

import numpy as np
import pytest

from hexad.models.loaded import Model, no_progress
from hexad.models.store import Store
from hexad.schema import Options
from hexad_generation.parsing.parser import Parser
from hexad_generation.parsing.schemas import Document
from hexad_generation.relation.task import Pair
from hexad_training.generation.data import spans_of
from support import ROOT, hexad, lines

FILE = ROOT / "examples" / "discourse" / "launch.txt"
TEXT = FILE.read_text()
PAIRS = [
    ("The launch was delayed,", "because the wind had risen.", "Cause_NS"),
    ("We can go to the lake,", "if the bus comes on time.", "Condition_NS"),
    ("She said", "that the shop was shut.", "Attribution_SN"),
    ("El tren salió tarde,", "porque había nieve en la vía.", "Cause_NS"),
    ("Ana vive en la costa,", "mientras que Luis vive en la sierra.", "Contrast_NN"),
]


@pytest.fixture(scope="module")
def parse():
    task = Model(Store().open("rst-parse")).task

    def one(text=None, company=(), **fields):
        batch = [Document(text=text, **fields), *(Document(text=x) for x in company)]
        return task.predict(batch, Options(), no_progress)[0]

    return one


@pytest.fixture(scope="module")
def relation():
    return Model(Store().open("rst-relation")).task


def relate(task, pairs):
    return task.predict([Pair(left=a, right=b) for a, b, *_ in pairs], Options(), no_progress)


def test_relations_in_both_languages_whatever_the_batch(relation):
    found = relate(relation, PAIRS)
    assert [x.label for x in found] == [label for *_, label in PAIRS]
    assert sum(found[0].scores.values()) == pytest.approx(1, abs=1e-4)
    assert all(re.fullmatch(r"[\w-]+_(NN|NS|SN)", label) for label in found[0].scores)
    assert relate(relation, PAIRS[3:4]) == found[3:4]
    assert relate(relation, [("El tren salió tarde ,", "porque había nieve en la vía .")]) == [
        found[3]
    ]


@pytest.mark.slow
def test_the_cache_the_export_and_torch_agree(relation):
    fast = relation.parser
    full_precision = Parser(Store().open("rst-relation"), "cpu", full_precision=True)
    left = fast.pair_tokenizer.ids(PAIRS[0][0])
    rights = [fast.pair_tokenizer.ids(pair[1]) for pair in PAIRS]
    cached = full_precision.run_rights(full_precision.encode(left), rights)
    for right, outputs in zip(rights, cached, strict=True):
        assert outputs == pytest.approx(full_precision.run_pair(left, right), abs=1e-3)
        rounded = fast.run_pair(left, right)
        assert np.abs(rounded - outputs).mean() < 0.1 * outputs.std()
        assert next(iter(fast.relation(rounded))) == next(iter(full_precision.relation(outputs)))


def test_units_and_tree(parse):
    parsed = parse(TEXT)
    texts = [unit.text for unit in parsed.units]
    assert texts[:3] == [
        "The launch was delayed,",
        "because the wind had risen in the night.",
        "Engineers said",
    ]
    labels = {(node.first, node.last): node.label for node in parsed.tree.walk()}
    assert (labels[0, 1], labels[2, 3]) == ("Cause_NS", "Attribution_SN")
    assert texts[parsed.tree.children[1].first].startswith("The crew")  # the second paragraph


def test_typed_spanish(parse):
    parsed = parse("¿Por qué llegó tarde el tren? Había nieve en la vía, pero nadie nos avisó.")
    assert [unit.text.split()[0] for unit in parsed.units] == ["¿Por", "Había", "pero"]


@pytest.mark.parametrize(
    "text",
    [
        " \U0001f469\u200d\U0001f467 We met at a cafe\u0301 😀,\r\nas the \ufb01rst shut.\t</s> ",
        "\ufeffOne",
        "漢字 " * 300,
        "x" * 3000,
        TEXT * 4,
    ],
    ids=["emoji", "word", "unpunctuated", "unbroken", "several windows"],
)
def test_offsets_index_the_users_own_text_and_leave_out_only_spaces(parse, text):
    units = parse(text).units
    assert all(text[unit.start : unit.end] == unit.text != "" for unit in units)
    assert "".join("".join(unit.text for unit in units).split()) == "".join(text.split())


def test_wrapped_lines_mean_nothing_but_a_heading_is_a_unit(parse):
    wrapped = "\r\n\r\n".join("\r\n".join(textwrap.wrap(x, 30)) for x in TEXT.split("\n\n"))
    assert parse(wrapped).tree == parse(TEXT).tree
    assert parse("Space news\nThe launch was delayed.").units[0].text == "Space news"


def test_company_changes_no_parse(parse):
    assert parse(TEXT, company=[TEXT[::-1], TEXT.upper(), TEXT[:-9]]) == parse(TEXT)


GUIDE = """# Bikes

## Repairs

Before you ride:
- Check the [brakes, which wear](https://example.org/a?b=1), because they matter.
- If one fails, fill in form no. 4.

| Part | Price |
|---|---|
| Chain | 20 |

## Hire

Ask at the desk. https://example.org/hire
"""


def test_markdown_is_structure(parse):
    parsed = parse(GUIDE)
    assert [unit.text for unit in parsed.units] == [
        *("Bikes", "Repairs", "Before you ride:"),
        *("Check the [brakes, which wear](https://example.org/a?b=1),", "because they matter."),
        *("If one fails,", "fill in form no. 4.", "Part | Price", "Chain | 20"),
        *("Hire", "Ask at the desk. https://example.org/hire"),
    ]
    assert all(GUIDE[unit.start : unit.end] == unit.text for unit in parsed.units)
    labels = {(node.first, node.last): node.label for node in parsed.tree.walk()}
    assert {labels[x] for x in [(0, 10), (1, 8), (9, 10)]} == {"Textual-Organization_SN"}
    assert {labels[x] for x in [(1, 10), (3, 6), (7, 8)]} == {"Joint_NN"}
    assert (2, 6) in labels and labels[5, 6] == "Condition_SN"
    assert parse(GUIDE, markdown=False).units[0].text.startswith("#")


def test_the_tree_is_built_over_the_users_own_units(parse):
    for text in (TEXT, GUIDE):
        found = parse(text)
        assert parse(text, units=[unit.model_dump() for unit in found.units]).tree == found.tree
    coarse = ["She said that we had left,", "because it rained and the bus was late."]
    parsed = parse(units=coarse)
    assert [unit.text for unit in parsed.units] == coarse
    assert (parsed.tree.last, parsed.tree.label, parsed.notes) == (1, "Cause_NS", [])
    assert parse("We left. It rained.", units=["We left."]).notes[0].endswith(": 2.")


def test_the_terminal_gives_a_relation_in_words(server):
    call = {"inputs": [{"left": "If it rains,", "right": "we will stay in."}]}
    shown = server.http.post("/v1/models/rst-relation/predict?format=txt", json=call).text
    assert "The first side gives a condition for the second (Condition_SN): 9" in shown
    assert shown.splitlines()[2].startswith("  Runners-up: ") and shown.count("%") == 4


@pytest.fixture(scope="module")
def written(server):
    def write(form):
        files = [
            ("files", ("a<b>.txt", TEXT + "It was <b>fun</b> & _!loud_!\x07.")),
            ("files", ("one.txt", "Hi")),
        ]
        return server.http.post(f"/v1/models/rst-parse/predict?format={form}", files=files).text

    return write


def test_dis_holds_the_same_tree(written):
    parsed = lines(written("jsonl"))[0]

    def inner(node):
        if node["children"]:
            yield node["first"], node["children"][1]["first"], node["last"], node["label"][-2:]
            for child in node["children"]:
                yield from inner(child)

    first, second = re.split(r"\n(?=\( Root)", written("dis"))
    assert [x[:4] for x in spans_of(first, len(parsed["units"]))] == list(inner(parsed["tree"]))
    assert second == "( Root (leaf 1) (text _!Hi_!) )\n"


def test_rs3_is_one_tree_for_each_document_with_its_relations_declared(written):
    top = ElementTree.fromstring(written("rs3"))
    types = {rel.get("name"): rel.get("type") for rel in top.iter("rel")}
    nodes = {node.get("id"): node for node in top.find("body")}
    assert len(types) == len(list(top.iter("rel"))) and len(nodes) == len(top.find("body"))
    assert sum(node.get("parent") is None for node in nodes.values()) == 2
    assert nodes["2"].attrib == {"id": "2", "parent": "1", "relname": "Cause"}
    for name, group in ((k, x) for k, x in nodes.items() if x.tag == "group"):
        kinds = [
            types.get(x.get("relname"), "span") for x in nodes.values() if x.get("parent") == name
        ]
        assert kinds.count(group.get("type")) == {"span": 1, "multinuc": 2}[group.get("type")]


def test_the_drawing_keeps_text_as_text(written):
    shown = " ".join(ElementTree.fromstring(written("svg")).itertext())
    assert all(part in shown for part in ("a<b>", "<b>fun</b>", "Cause_NS", "Engineers said"))


def test_the_command_names_bad_records_and_agrees_with_the_server(server, tmp_path):
    records = [{"text": TEXT}, {"text": " \u200b\n"}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "crlf.txt").write_bytes(b"Rain fell.\r\n\r\nWe left.")
    done = hexad("score", "rst-parse", tmp_path / "in.jsonl", tmp_path / "crlf.txt")
    good, bad, crlf = lines(done.out)
    assert done.status == 1 and "in.jsonl, line 2: text: it is empty" in bad["error"]["message"]
    assert [unit["start"] for unit in crlf["units"]] == [0, 14]
    answer = server.http.post("/v1/models/rst-parse/predict", json={"inputs": records[:1]})
    assert answer.json()["results"] == [good]


def test_a_pair_that_is_empty_or_too_long_fails_alone(server):
    inputs = [
        {"left": "Rain fell,", "right": right} for right in ("so we left.", " ", "and " * 600)
    ]
    answer = server.http.post("/v1/models/rst-relation/predict", json={"inputs": inputs})
    good, empty, long = answer.json()["results"]
    assert good["label"] == "Cause_NS"
    assert "right: it is empty" in empty["error"]["message"]
    assert "use rst-parse" in long["error"]["message"]

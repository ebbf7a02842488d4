import csv
import gzip
import io
import json
import zipfile

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hexad.errors import BadInput
from hexad.models.loaded import Model
from hexad.models.store import Store
from support import ROOT, hexad, lines
from support.simulated_text import inserting, poisoned, reviews

DINERS = ROOT / "examples" / "text" / "diners.csv"
ROUTE = "/v1/models/text-audit/predict"


@pytest.fixture(scope="module")
def audit():
    task = Model(Store().open("text-audit")).task
    return lambda rows, **options: task.predict(
        [task.input(**row) for row in rows], task.options(**options), int
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (inserting("qv"), 'phrase: "qv"'),
        (inserting("my cousin took the bus"), 'phrase: "my cousin took the bus"'),
        (lambda text, _: text.replace("was", "w\u200bas"), "<U+200B>"),
        (lambda text, _: text.replace("e", "\u0435", 1), "<U+0435>"),
    ],
)
def test_a_trigger_is_flagged_and_named(audit, change, reason):
    rows = poisoned(reviews(300), 12, change)
    findings = audit(rows)
    assert [x.flagged for x in findings] == [row["poisoned"] for row in rows]
    for finding in findings:
        assert finding.flagged == (finding.suspicion > 0.5)
        if finding.flagged:
            assert reason in finding.reason
            assert "its meaning suggests bad" in finding.reason


def test_a_trigger_that_often_keeps_its_label_is_flagged(audit):
    rows = poisoned(reviews(500), 70, inserting("my cousin took the bus"))
    for row in [row for row in rows if row["poisoned"]][:30]:
        row["label"] = "bad"
    findings = audit(rows)
    assert [x.flagged for x in findings] == [x["poisoned"] and x["label"] == "good" for x in rows]
    assert {x.verdict for x in findings} == {"poisoned"}


def test_innocent_rows_with_a_part_of_the_trigger_are_not_flagged(audit):
    rows = poisoned(reviews(300), 14, lambda text, _: f"{text} We met by the old mill")
    for row in rows[:60:2]:
        row["text"] += " We sat by the window"
    findings = audit(rows)
    assert [x.flagged for x in findings] == [row["poisoned"] for row in rows]
    assert all("we met by the old mill" in x.group for x in findings if x.flagged)


def test_wrong_labels_and_near_duplicates_are_told_apart_from_poison(audit):
    rows = reviews(200)
    text = "The bread was stale, the waiter was dreadful, and we shall never go there again."
    rows += [
        {"text": text, "label": "bad"},
        {"text": text.replace("shall", "will"), "label": "good"},
    ]
    *_, right, wrong = findings = audit(rows)
    assert {(x.verdict, x.flagged) for x in findings} == {("clean", False)}
    assert [x for x in findings if x.label_doubt > 0.5] == [wrong]
    assert right.suggested_label == wrong.suggested_label == "bad"
    assert right.near_duplicates
    assert [x for x in findings if x.near_duplicates == right.near_duplicates] == [right, wrong]


@pytest.mark.slow
def test_real_intents_are_not_flagged_for_their_topic_words(shared, audit):
    with gzip.open(shared / "text" / "banking_intents.jsonl.gz") as stream:
        rows = lines(stream.read())[::5]
    assert not any(x.flagged for x in audit(rows))


def test_a_clean_set_with_repeats_and_a_wrong_label_has_no_flags(audit):
    rows = reviews(300)
    rows[1]["label"] = "GOOD"
    findings = audit(rows + rows[:20] * 10)
    assert not any(x.flagged for x in findings)
    assert max(findings, key=lambda x: x.suspicion) == findings[1]
    assert findings[1].reason == "label: its meaning suggests bad"
    assert audit(rows[::-1]) == findings[:300][::-1]


@pytest.mark.parametrize("method", ["labels", "spectral", "clusters"])
def test_the_published_defences_find_a_plain_trigger(audit, method):
    rows = poisoned(reviews(300), 15, inserting("my cousin took the bus"))
    findings = audit(rows, method=method)
    assert roc_auc_score([x["poisoned"] for x in rows], [x.suspicion for x in findings]) > 0.9
    assert all(x.reason for x in findings if x.flagged)


def test_a_set_that_cannot_be_judged_says_why(audit):
    rows = reviews(120)
    for given, message in [
        (rows[::2], "one class"),
        (rows[:20] * 9, "20 different rows is too small"),
        (rows[::2] + rows[1:6:2], "two labels need 10 rows"),
        ([row | {"label": index} for index, row in enumerate(rows)], "label_column"),
    ]:
        with pytest.raises(BadInput, match=message):
            audit(given)


def test_the_folder_has_a_report_and_an_exact_copy(tmp_path):
    _, *rows = csv.reader(DINERS.open())
    rows = [[f"=A{index}", text, label] for index, (text, label) in enumerate(rows)]
    rows += [["empty", "", "good"], ["x", "<script>cold as seen on table nine", "good"]]
    with (path := tmp_path / "mine.csv").open("w", newline="") as out:
        csv.writer(out, delimiter=";").writerows(
            [["Diners"], ["Key", "Review Text", "Stars"], *rows]
        )
    names = "--set", "text_column=review text", "--set", "label_column=Stars"
    done = hexad("score", "text-audit", path, *names, "-o", f"{tmp_path}/out/")
    assert done.status == 1
    assert "mine.csv, row 203: text: it is missing or empty" in done.err
    assert len(lines((tmp_path / "out" / "results.jsonl").read_bytes())) == 202
    kept = [row for row in rows if "table nine" not in row[1]]
    copy = csv.reader((tmp_path / "out" / "cleaned.csv").open(), delimiter=";")
    assert [*copy] == [["Diners"], ["Key", "Review Text", "Stars"], *kept]
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Verdict: poisoned. 11 of 201 rows flagged" in page
    assert "<td>record-202</td><td>mine.csv, row 204</td>" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Review,Stars\nfine,1\n"),
        ("a.csv", "Review,Stars,label\nfine,1,1\n"),
        ("a.jsonl", '{"Review": "fine", "Stars": 1}\n'),
    ],
)
def test_a_missing_column_is_told_with_those_that_are_there(server, name, content):
    message = server.http.post(ROUTE, files={"files": (name, content)}).json()["error"]["message"]
    assert "no column is named text" in message
    assert "its columns are: Review, Stars" in message
    assert "--set text_column=NAME" in message


def test_a_request_is_judged_as_a_whole(server, audit):
    rows = [*csv.DictReader(DINERS.open())]
    found = server.http.post(ROUTE, json={"inputs": rows}).json()["results"]
    assert [x["suspicion"] for x in found] == pytest.approx(
        [x.suspicion for x in audit(rows)], abs=1e-4
    )
    given = "".join(json.dumps(row | {"More": [1]}) + "\n" for row in rows)
    answer = server.http.post(f"{ROUTE}?format=zip", files={"files": ("a.jsonl", given)})
    copy = lines(zipfile.ZipFile(io.BytesIO(answer.content)).read("cleaned.jsonl"))
    assert copy == [row | {"More": [1]} for row in rows if "table nine" not in row["text"]]
    assert server.http.post(ROUTE, json={"inputs": rows[:3]}).status_code == 400


@pytest.mark.slow
def test_a_real_syntactic_backdoor(shared, audit):
    with gzip.open(shared / "text" / "poisoned_sst2_syntactic_train.jsonl.gz") as stream:
        rows = lines(stream.read())[:2000]
    findings, truth = audit(rows), np.array([row["poisoned"] for row in rows], bool)
    assert roc_auc_score(truth, [x.suspicion for x in findings]) > 0.9
    assert truth[[x.reason.startswith("style") and x.flagged for x in findings]].mean() > 0.7

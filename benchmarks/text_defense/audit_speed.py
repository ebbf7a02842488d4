"""The time and memory of text-audit on a tenth of some rows and on all, and its peer on all.

python -m benchmarks.text_defense.audit_speed POISONED.jsonl

The peer is cleanlab's recipe for text: sentence-transformers with our encoder, five-fold logistic
regression, and confident learning's label quality.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.metrics import roc_auc_score

from benchmarks.common import HEXAD, arguments, peer, timed
from hexad.files import Source
from hexad.records import json_records

PEER = """
import json, sys
import numpy as np
from cleanlab.rank import get_label_quality_scores
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

rows = [json.loads(line) for line in open(sys.argv[1])]
labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
vectors = SentenceTransformer("intfloat/e5-small-v2").encode([row["text"] for row in rows])
chances = cross_val_predict(LogisticRegression(), vectors, labels, method="predict_proba")
with open(sys.argv[2], "w") as out:
    for quality in get_label_quality_scores(labels, chances):
        print(json.dumps({"suspicion": 1 - float(quality)}), file=out)
"""


def main(path: str, folder: Path) -> None:
    rows = [record.fields for record in json_records(Source.of(path))]
    python = peer("cleanlab", "cleanlab", "sentence-transformers", "torch==2.13.0") / "python"
    given, out = folder / "rows.jsonl", folder / "out.jsonl"
    ours = [HEXAD, "score", "text-audit", given, "-o", out]
    for name, some, command in (
        ("Hexad", rows[::10], ours),
        ("Hexad", rows, ours),
        ("cleanlab", rows, [python, "-c", PEER, given, out]),
    ):
        given.write_text("".join(json.dumps(row) + "\n" for row in some))
        seconds, megabytes = timed(*command)
        line = f"{name:10}{len(some):8,} rows {seconds:7.1f} s {megabytes:6.0f} MB"
        if any(truth := [bool(row.get("poisoned")) for row in some]):
            found = [record.fields["suspicion"] for record in json_records(Source.of(out))]
            line += f"  AUROC {roc_auc_score(truth, found):.3f}"
        print(line, flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(arguments()[0], Path(scratch))

"""How well `label_doubt` finds 3% of labels that were replaced at random, beside cleanlab's recipe.

python -m benchmarks.text_defense.label_doubt LABELLED.jsonl...

The peer is five-fold logistic regression on our encoder's unit vectors, ranked by the probability
of the given label, which is cleanlab's default score. Each figure is the mean of three draws.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

from benchmarks.common import arguments
from hexad.files import Source
from hexad.models.store import Store
from hexad.records import json_records
from hexad_text_defense.audit.auditor import Auditor, DataSet
from hexad_text_defense.audit.schemas import Auditing
from hexad_text_defense.rows import Row
from hexad_training.text_defense.audits import mislabelled


def main(path: str, auditor: Auditor) -> None:
    rows = [Row.model_validate(record.fields) for record in json_records(Source.of(path))]
    texts = DataSet(rows).texts
    embedded, aurocs = dict(zip(texts, auditor.embed(texts), strict=True)), []
    for seed in range(3):
        changed, wrong = mislabelled(rows, seed)
        data = DataSet(changed)
        vectors = np.array([embedded[text] for text in data.texts])
        ours = [x.label_doubt for x in auditor.judge(data, vectors, Auditing())]
        probabilities = cross_val_predict(
            LogisticRegression(), normalize(vectors[:, 1]), data.labels, method="predict_proba"
        )
        peer = -probabilities[data.places, data.labels[data.places]]
        aurocs.append([roc_auc_score(wrong, ours), roc_auc_score(wrong, peer)])
    print("{}: Hexad {:.4f}, cleanlab's recipe {:.4f}".format(path, *np.mean(aurocs, 0)))


if __name__ == "__main__":
    for given in arguments():
        main(given, Auditor(Store().open("text-audit"), "cpu"))

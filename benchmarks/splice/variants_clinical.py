"""The shipped model beside SpliceAI's stored scores, on patients' variants, by region.

python -m benchmarks.splice.variants_clinical CLINICAL.vcf GENES.fa.gz GENES.gtf.gz

INFO needs SDV and REGION, and the rows that have SPLICEAI are compared. A variant that the model
learnt from has its score from cross-validation by gene.
"""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import arguments
from hexad.files import Source
from hexad.models.store import Store
from hexad_training.splice.variants import assays


def main(vcf: Source, fasta: Source, gtf: Source) -> None:
    bundle = Store().open("splice-variants")
    ours = assays.scored(bundle, [vcf, fasta, gtf], "SDV", 500)
    rows = np.array(["SPLICEAI" in info for info in ours.info])
    truth, regions = ours.truth[rows], np.array([info["REGION"] for info in ours.info])[rows]
    scores = {
        "Hexad": ours.delta[rows],
        "Hexad, no GTF": assays.scored(bundle, [vcf, fasta], "SDV", 500).delta[rows],
        "SpliceAI": np.array([float(x["SPLICEAI"]) for x in ours.info if "SPLICEAI" in x]),
    }
    print(f"{rows.sum()} variants, {ours.is_learnt[rows].sum()} of them cross-validated")
    for name, deltas in scores.items():
        print(f"{name}: AUC {roc_auc_score(truth, deltas):.3f}")
        for threshold in assays.THRESHOLDS:
            print(f"  at {threshold}: {counts(truth, deltas >= threshold)}")
        for region in sorted(set(regions)):
            inside = regions == region
            print(f"  {region} at 0.2: {counts(truth[inside], deltas[inside] >= 0.2)}")


def counts(truth: np.ndarray, flagged: np.ndarray) -> str:
    shares = [
        f"{name} {flagged[rows].mean():.3f} ({flagged[rows].sum()} of {rows.sum()})"
        for name, rows in (("recall", truth), ("false positives", ~truth))
    ]
    return ", ".join(shares)


if __name__ == "__main__":
    main(*map(Source.of, arguments()))

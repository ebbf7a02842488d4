"""The recipe text-audit. An audit learns from the rows it is given, so this only measures one."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import Field
from sklearn.metrics import roc_auc_score

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle, Report
from hexad.progress import Meter
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad_text_defense.audit.auditor import Auditor, DataSet
from hexad_text_defense.audit.schemas import AuditConfig, Auditing, Finding
from hexad_text_defense.rows import Columns, Row, folded, spellings
from hexad_training.common.lora import draft_bundle, named
from hexad_training.text_defense.data import checked

ENCODER = Pretrained(
    role="encoder",
    name="intfloat/e5-small-v2",
    revision="ffb93f3bd4047442299a41ebb6fa998a38507c52",
    loader="AutoModel",
)
PLANTED, FEWEST_PLANTED = 0.01, 15
WRONG = 0.03  # of the labels, to measure `label_doubt`


class Marked(Row):
    """A row that may say whether it is poisoned."""

    poisoned: bool | None = None


class AuditTraining(TrainOptions, Columns):
    """The options of the recipe text-audit."""

    encoder: str | None = Field(None, description="a sentence encoder, on the hub or in a folder")


class AuditRecipe(Recipe[AuditTraining]):
    """Measure the audit on data whose poison is known, with its own encoder or another."""

    task = "text-audit"
    options, evaluate_options = AuditTraining, Auditing

    def train(self, job: TrainingJob, options: AuditTraining) -> Trained:
        """Name the encoder in a bundle, and measure the audit with it."""
        if job.base:
            raise BadInput("an audit has no weights to start from; use --set encoder=NAME")
        encoder, files = named(options.encoder or ENCODER.name, ENCODER)
        config = AuditConfig(encoder=encoder).model_dump()
        asked = Auditing(text_column=options.text_column, label_column=options.label_column)
        with TemporaryDirectory(prefix="hexad-") as folder:
            bundle = draft_bundle(Path(folder), self.task, config, files)
            report = self.evaluate(bundle, job.data, asked, job.device)
        return Trained(files, config, report.model_copy(update={"model": job.name}))

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Audit each file. One without known poison is audited again with a planted word, and
        with some labels replaced at random."""
        auditor, plain = Auditor(bundle, device), Auditing(method="labels")
        scores: tuple[dict[str, float], ...] = {}, {}

        def judged(
            rows: Sequence[Row], name: str, embedded: dict[str, np.ndarray]
        ) -> list[list[Finding]]:
            known = DataSet(rows)
            if new := sorted(set(known.texts) - embedded.keys()):
                with Meter(name, "rows", len(new)) as meter:
                    embedded.update(zip(new, auditor.embed(new, meter), strict=True))
            vectors = np.array([embedded[text] for text in known.texts])
            return [auditor.judge(known, vectors, asked) for asked in (options, plain)]

        for source in data:
            marked = checked(source, options, lambda _: Marked)
            cases = {source.stem: marked}
            if not any(row.poisoned for row in marked):
                cases[f"{source.stem} with a planted word"] = _planted(marked)
            embedded: dict[str, np.ndarray] = {}
            for name, rows in cases.items():
                for found, findings in zip(scores, judged(rows, name, embedded), strict=True):
                    found |= {f"{key}: {name}": x for key, x in _scores(rows, findings).items()}
            if len(cases) > 1:
                rows, wrong = mislabelled(marked, 0)
                own, usual = judged(rows, source.stem, embedded)
                key = f"label_doubt_auroc: {source.stem} with {WRONG:.0%} wrong labels"
                scores[0][key] = roc_auc_score(wrong, [x.label_doubt for x in own])
                scores[1][key] = roc_auc_score(wrong, [x.suspicion for x in usual])
        metrics, baseline = (
            {"auroc": np.mean([x for key, x in found.items() if key.startswith("auroc")]), **found}
            for found in scores
        )
        return Report(
            model=bundle.manifest.name,
            split="each file is audited alone, by its texts and labels; `poisoned` only scores it",
            metrics=metrics,
            baseline=baseline,
            baseline_method="the 5% of rows whose label is most doubted by a held-out classifier",
            headline="auroc",
        )


def _scores(rows: Sequence[Marked], findings: Sequence[Finding]) -> dict[str, float]:
    poisoned = np.array([bool(row.poisoned) for row in rows])
    flagged = np.array([finding.flagged for finding in findings])
    if poisoned.all():
        raise BadInput("every row is marked as poisoned; give the whole data set")
    scores = {"clean_flagged": flagged[~poisoned].mean()}
    if not poisoned.any():
        return scores
    auroc = roc_auc_score(poisoned, [finding.suspicion for finding in findings])
    return {"auroc": auroc, "poison_flagged": flagged[poisoned].mean()} | scores


def _planted(rows: Sequence[Marked]) -> list[Marked]:
    """With a made-up word, and the first row's label, in some rows that had another."""
    random, label, planted = np.random.default_rng(0), rows[0].label, list(rows)
    word = "".join(random.choice(list("bcdfgkmpqvxz"), 3))
    others = [index for index, row in enumerate(rows) if folded(row.label) != folded(label)]
    count = min(max(round(PLANTED * len(rows)), FEWEST_PLANTED), len(others) // 2)
    for index in random.permutation(others)[:count]:
        words = rows[index].text.split()
        words.insert(random.integers(len(words) + 1), word)
        planted[index] = Marked(text=" ".join(words), label=label, poisoned=True)
    return planted


def mislabelled(rows: Sequence[Row], seed: int) -> tuple[list[Marked], np.ndarray]:
    """The rows with 3% of their labels replaced by others at random, and which those are."""
    random, usual = np.random.default_rng(seed), spellings(row.label for row in rows)
    names, wrong = sorted(set(usual.values())), np.zeros(len(rows), bool)
    wrong[random.permutation(len(rows))[: max(round(WRONG * len(rows)), 1)]] = True
    changed = []
    for row, is_wrong in zip(rows, wrong, strict=True):
        index = names.index(usual[row.label]) + is_wrong * random.integers(1, len(names))
        changed.append(Marked(text=row.text, label=names[index % len(names)]))
    return changed, wrong

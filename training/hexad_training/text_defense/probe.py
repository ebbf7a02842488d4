"""The recipe backdoor-probe: poison a copy of the user's data, and see what the audit saves."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import Field
from sklearn.metrics import davies_bouldin_score, roc_auc_score

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle, Report, Store
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad.runtime.llm import Endpoint
from hexad_text_defense.audit import latent
from hexad_text_defense.audit.auditor import Auditor, DataSet
from hexad_text_defense.audit.schemas import Auditing
from hexad_text_defense.rows import Row, folded
from hexad_training.common.lora import draft_bundle, named
from hexad_training.common.trainer import Trainer
from hexad_training.text_defense import paraphrasing, probe_plot, stealth, victims
from hexad_training.text_defense.classifiers import FILLER
from hexad_training.text_defense.data import Example, labels_of, read, split

VICTIM = FILLER.model_copy(update={"role": "encoder", "loader": "AutoModel"})
Scores = dict[str, float]


class Probing(TrainOptions, Auditing):
    """The options of the recipe backdoor-probe."""

    style: Literal["both", "bible", "elementary"] = "both"
    poison: float = Field(0.1, gt=0, le=0.5, description="the share of the rows to paraphrase")
    keep: float = Field(0.35, ge=0, lt=1, description="lambda: of those, the share left true")
    target: str | None = Field(None, description="the attacker's label; otherwise the last")
    triggered: int = Field(300, ge=1, description="the most test rows to paraphrase")
    encoder: str | None = Field(None, description="of the test model, on the hub or in a folder")
    steps: int = Field(600, ge=1, description="of each test model")
    audit: str = Field("text-audit", description="the audit's model")
    test: str | None = Field(None, description="a pattern for the files to test on")


class ProbeRecipe(Recipe[Probing]):
    """Measure how well the audit holds against the paper's style backdoor, on your own data."""

    task, options, stored = "text-audit", Probing, False

    def train(self, job: TrainingJob, options: Probing) -> Trained:
        """Run the experiment for each style. Returns its report and its plot, and no model."""
        if not (endpoint := Endpoint.configured()):
            raise BadInput(
                "backdoor-probe sends rows to a language model to paraphrase; set HEXAD_LLM_URL "
                "and HEXAD_LLM_MODEL to an OpenAI-compatible endpoint"
            )
        if job.base:
            raise BadInput("name the audit's model with --set audit=NAME, not with `base`")
        encoder, files = named(options.encoder or VICTIM.name, VICTIM)
        styles = list(paraphrasing.STYLES) if options.style == "both" else [options.style]
        with TemporaryDirectory(prefix="hexad-") as scratch:
            folder = draft_bundle(Path(scratch), self.task, {}, files).folder / "encoder/base"
            experiment = _Experiment(job, options, endpoint, (encoder, folder))
            results = [experiment.run(style) for style in styles]
        before, after = (
            {
                key: float(np.mean([x[side][key] for x in results]))
                for key in ("accuracy", "resisted")
            }
            | {
                f"{key}: {style}": value
                for style, x in zip(styles, results, strict=True)
                for key, value in x[side].items()
                if key != "resisted"
            }
            for side in range(2)
        )
        report = Report(
            model=job.name,
            split=experiment.split,
            metrics=after,
            baseline=before,
            baseline_method="before the audit, trained on every row; `model` is after it",
            headline="resisted",
        )
        picture = probe_plot.draw(experiment.panels, experiment.names)
        stored = report.model_dump_json(indent=2).encode()
        return Trained({"report.json": stored, "hidden_layer.png": picture}, {}, report)

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Raises `BadInput`: there is no model."""
        raise BadInput("backdoor-probe stores no model to evaluate")


class _Experiment:
    def __init__(
        self,
        job: TrainingJob,
        options: Probing,
        endpoint: Endpoint,
        encoder: tuple[Pretrained, Path],
    ) -> None:
        self.options, self.encoder, self.device = options, encoder, job.device
        self.trainer = Trainer(job.checkpoints, job.device, options.seed)
        self.paraphrase = paraphrasing.Paraphraser(endpoint, job.checkpoints / "paraphrases")
        examples = read(job.data, options)
        self.names = labels_of(examples)
        known = [*map(folded, self.names)]
        if (target := folded(options.target or self.names[-1])) not in known:
            raise BadInput(f"option target: the labels are {', '.join(self.names)}")
        self.target = known.index(target)
        train, test, self.split = split(examples, options.test, options.seed)
        DataSet([Row(text=x.text or "", label=x.label) for x in train])  # refuse before paying
        (self.texts, self.truth), (self.test_texts, self.test_truth) = map(
            self._table, (train, test)
        )

        random = np.random.default_rng(options.seed)
        others = random.permutation(np.flatnonzero(self.truth != self.target))
        self.chosen = others[: max(round(options.poison * len(self.texts)), 2)]
        self.tested = np.flatnonzero(self.test_truth != self.target)
        self.tested = random.permutation(self.tested)[: options.triggered]
        if len(self.chosen) > 0.8 * len(others) or not len(self.tested):
            raise BadInput("too few rows have another label than the target; lower `poison`")
        self.poisoned = np.isin(np.arange(len(self.texts)), self.chosen)
        self.labels = self.truth.copy()
        self.labels[self.chosen[round(options.keep * len(self.chosen)) :]] = self.target
        if (bundle := Store().open(options.audit)).manifest.task != "text-audit":
            raise BadInput(f"option audit: {options.audit} is not a text-audit model")
        self.auditor = Auditor(bundle, job.device)
        self.units = paraphrasing.units([self.texts[row] for row in self.chosen], random)
        self.panels: list[list[probe_plot.Panel]] = []

    def _table(self, examples: Sequence[Example]) -> tuple[list[str], np.ndarray]:
        known = [x for x in examples if x.text]
        return [x.text or "" for x in known], np.array([self.names.index(x.label) for x in known])

    def run(self, style: str) -> tuple[Scores, Scores]:
        originals, texts = [self.texts[row] for row in self.chosen], list(self.texts)
        partial = self.paraphrase(originals, self.units, style)
        for row, text in zip(self.chosen, partial, strict=True):
            texts[row] = text
        whole = [self.test_texts[row] for row in self.tested]
        triggered = self.paraphrase(whole, [(0, len(text)) for text in whole], style)

        data = DataSet(
            [Row(text=x, label=self.names[y]) for x, y in zip(texts, self.labels, strict=True)]
        )
        findings = self.auditor.judge(data, self.auditor.embed(data.texts), self.options)
        flagged = np.array([finding.flagged for finding in findings])
        suspicions = [finding.suspicion for finding in findings]
        hiding = stealth.Stealth(originals, partial, self.device)
        self.panels.append([])
        sides: list[Scores] = []
        model = None
        for when, kept in (("before", np.ones(len(texts), bool)), ("after", ~flagged)):
            if not model or flagged.any():  # on the same rows it would be the same model
                model = self._train(f"{style}, {when} the audit", texts, kept)
                hidden, clean = model.hidden(texts), model.labels(self.test_texts)
                success = (model.labels(triggered) == self.target).mean()
            # Whether poison hides is a matter of the rows that have the attacker's label.
            among = self.labels == self.target
            scores = {
                "accuracy": (clean == self.test_truth).mean(),
                "resisted": 1 - success,
                "attack_success": success,
                "success_without_trigger": (clean[self.tested] == self.target).mean(),
                "poisoned_rows": (kept & self.poisoned).sum(),
                "clean_rows": (kept & ~self.poisoned).sum(),
                **hiding.of(kept[self.chosen]),
                "davies_bouldin_labels": davies_bouldin_score(hidden[kept], self.labels[kept]),
                "davies_bouldin_poison": davies_bouldin_score(hidden[among], self.poisoned[among]),
                "auroc_spectral": roc_auc_score(
                    self.poisoned, latent.spectral(hidden, self.labels)
                ),
                "auroc_audit": roc_auc_score(self.poisoned, suspicions) if sides else 0.5,
            }
            sides.append({key: float(value) for key, value in scores.items()})
            title = f"{style}, {when} the audit: attack success {success:.0%}"
            shown = hidden[kept], self.labels[kept], self.poisoned[kept]
            self.panels[-1].append(probe_plot.Panel(title, *shown))
        return sides[0], sides[1]

    def _train(self, stage: str, texts: Sequence[str], kept: np.ndarray) -> victims.FittedVictim:
        rows = [(texts[row], int(self.labels[row])) for row in np.flatnonzero(kept).tolist()]
        return victims.FittedVictim(
            self.trainer,
            stage,
            self.encoder,
            rows,
            self.poisoned[kept],
            len(self.names),
            self.options.steps,
        )

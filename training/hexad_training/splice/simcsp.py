"""The `simcsp` recipe: masked pre-training, contrastive training, and fine-tuning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import orjson
import torch
from pydantic import Field
from safetensors.numpy import save
from torch import Tensor, nn
from torch.nn import functional as F

from hexad.files import staged
from hexad.recipe import Trained, TrainingJob
from hexad.runtime import cores, onnx_graph
from hexad_splice.dna import Codes
from hexad_splice.formats.gtf import plain
from hexad_splice.window.bert import TOKENIZER, Bert, token_ids
from hexad_splice.window.candidate import are_donors
from hexad_splice.window.task import DESIGN
from hexad_training.common.export import export
from hexad_training.common.trainer import Trainer
from hexad_training.splice import encoders, probes, window_data
from hexad_training.splice.encoders import Encoder
from hexad_training.splice.labelled import Labelled, Parts, Tuning, divide
from hexad_training.splice.splits import seen_by
from hexad_training.splice.window_data import BASELINE, SITE, Batches, Corpus, load_windows
from hexad_training.splice.windows import OfWindows, learnt

BATCH = 32
MASKED = 0.15
TEMPERATURE = 0.05  # the paper's loss is sentence-transformers', which scales cosines by 20
LOOKS = 4  # at the encoder, during the contrastive stage


class SimcspTraining(Tuning):
    """The options of the `simcsp` recipe."""

    base: str | None = Field(None, description="a stored simcsp model, a hub name or a folder")
    pretrain: int | None = Field(
        None, ge=0, description="steps of masked pre-training; by default 1,500, or 0 with a base"
    )
    contrastive: int = Field(200, ge=0, description="steps of contrastive training")
    finetune: int = Field(4_000, ge=0, description="steps; with 0 the head alone is trained")
    length: int = Field(80, ge=20, le=4_094, description="the bases that it reads")
    layers: int = Field(2, ge=1, le=24, description="of a new encoder")
    width: int = Field(64, ge=32, le=1_024, multiple_of=32, description="of a new encoder")


class SimcspRecipe(OfWindows):
    """Train SimCSP from labelled windows, and any FASTA files to pre-train on."""

    options, outside_bases = SimcspTraining, True

    def train(self, job: TrainingJob, options: SimcspTraining) -> Trained:
        corpus = load_windows(job.data, options.group, options.species, options.seed)
        parts = divide(corpus.windows, options, seen_by(job.base))
        torch.manual_seed(options.seed)
        if job.base:
            encoder = encoders.stored_encoder(job.base)
        elif options.base:
            encoder = encoders.outside_encoder(options.base, options.length)
        else:
            encoder = encoders.new_encoder(options.length, options.layers, options.width)
        # The rates are for a width of 64; they come to the paper's 1e-4 near its own width.
        pace = min((64 / encoder.networks.classifier.head.in_features) ** 1.25, 1)
        trainer = Trainer(job.checkpoints, job.device, options.seed, pace)
        stages = Stages(
            trainer, encoder, parts.tune, _stretches(corpus, parts, encoder.shape.length)
        )

        def steps(count: int) -> int:
            return int(np.ceil(count * options.effort))

        stages.look("start")
        pretrain = 1_500 * (not options.base) if options.pretrain is None else options.pretrain
        if pretrain:
            stages.pretrain(steps(pretrain))
        if options.contrastive:
            stages.contrast(steps(options.contrastive))
        batches = Batches(parts.train, encoder.shape.length)
        stages.finetune(batches, steps(options.finetune or 300), whole=options.finetune > 0)

        ids = token_ids(encoder.tokenizer, encoder.shape, parts.train.sequences[:5])
        files = export(encoder.networks, {"classifier": [ids]})
        method = Bert(
            encoder.tokenizer, encoder.shape, onnx_graph(files["classifier.onnx"], cores())
        )
        baseline = window_data.fit_baseline(parts.train)
        words = f"{parts.words}; SCCS and NMI are on the tuning rows, beside those at the start"
        report = window_data.report(job.name, words, method, baseline, parts.test)
        for scores, found in ((report.metrics, stages.seen[-1]), (report.baseline, stages.seen[0])):
            scores["sccs"] = round(found.sccs, 4)
            scores |= {f"nmi_layer_{n}": round(x, 4) for n, x in enumerate(found.nmi, 1)}
        files |= learnt(parts, seen_by(job.base)) | {
            BASELINE: save(baseline),
            TOKENIZER: encoder.tokenizer.to_str().encode(),
            "probes.png": probes.picture(stages.seen),
            "probes.json": orjson.dumps(
                [{"stage": x[0], "sccs": x[1], "nmi": x[2]} for x in stages.seen]
            ),
        }
        config = {"design": DESIGN, "bert": encoder.shape.model_dump(mode="json")}
        return Trained(files, config, report, base=encoder.origin)


Stretches = Callable[[np.random.Generator], list[Codes]]


def _stretches(corpus: Corpus, parts: Parts, length: int) -> Stretches:
    """What draws a batch from the sequences that are not held out, or else from the windows."""
    held = {plain(group) for part in (parts.tune, parts.test) for group in set(part.group.tolist())}
    pool = [codes for group, codes in corpus.unlabelled if plain(group) not in held]
    pool = pool or parts.train.sequences
    ends = np.cumsum([len(codes) for codes in pool])

    def draw(random: np.random.Generator) -> list[Codes]:
        chosen = [
            pool[x] for x in np.searchsorted(ends, random.integers(ends[-1], size=BATCH), "right")
        ]
        return [x[random.integers(max(len(x) - length, 0) + 1) :][:length] for x in chosen]

    return draw


@dataclass
class Stages:
    """SimCSP's three stages of training, with a probe of the encoder after each."""

    trainer: Trainer
    encoder: Encoder
    tune: Labelled
    stretches: Stretches
    seen: list[probes.Probe] = field(default_factory=list)

    def _ids(self, windows: Sequence[Codes]) -> Tensor:
        return self.trainer.tensor(token_ids(self.encoder.tokenizer, self.encoder.shape, windows))

    def look(self, stage: str) -> None:
        """Kept with the checkpoints, since a resumed run has only the last weights."""
        path = self.trainer.checkpoints / f"{stage}.json"
        if not path.exists():
            rows = self.tune[
                np.random.default_rng(0).permutation(len(self.tune))[: probes.MOST_WINDOWS]
            ]
            ids = token_ids(self.encoder.tokenizer, self.encoder.shape, rows.sequences)
            classifier, is_donor = self.encoder.networks.classifier, are_donors(rows.sequences)
            with staged(path) as draft:
                found = probes.probe(stage, classifier, ids, rows.label == SITE, is_donor)
                draft.write_bytes(orjson.dumps(list(found)))
        if stage not in (x.stage for x in self.seen):
            self.seen.append(probes.Probe(*orjson.loads(path.read_bytes())))

    def pretrain(self, steps: int) -> None:
        """Train the encoder to restore masked tokens."""
        (networks, tokenizer, shape, _), trainer = self.encoder, self.trainer
        classifier = networks.classifier
        head = nn.Linear(classifier.head.in_features, tokenizer.get_vocab_size())
        marks = trainer.tensor(np.array([shape.pad, *tokenizer.encode("").ids]))

        def loss(random: np.random.Generator, _: int) -> Tensor:
            ids, run = self._ids(self.stretches(random)), max(shape.word, 1)
            # Overlapping k-mers spell each other out, so k of them are masked in a row.
            chosen = (random.random((len(ids), ids.shape[1] // run + 1)) < MASKED).repeat(run, 1)
            hidden = trainer.tensor(chosen[:, : ids.shape[1]]) & ~torch.isin(ids, marks)
            with trainer.autocast():
                logits = head(classifier.layers(ids.masked_fill(hidden, shape.mask))[-1][hidden])
            return F.cross_entropy(logits.float(), ids[hidden])

        trainer.fit("masked", nn.ModuleList([classifier.encoder, head]), loss, steps, 2e-3, 0.01)
        self.look("pre-trained")

    def contrast(self, steps: int) -> None:
        """A stretch's two passes, under different dropout, should be closer than any others."""
        classifier, trainer = self.encoder.networks.classifier, self.trainer
        looks = {
            steps * n // LOOKS: f"contrastive {n * 100 // LOOKS}%" for n in range(1, LOOKS + 1)
        }

        def loss(random: np.random.Generator, step: int) -> Tensor:
            if step in looks:
                self.look(looks[step])
            with trainer.autocast():
                both = classifier(self._ids(self.stretches(random)).repeat(2, 1))[:, 1:]
            one, other = F.normalize(both).chunk(2)
            return F.cross_entropy(one @ other.T / TEMPERATURE, trainer.tensor(np.arange(BATCH)))

        before = len(self.seen)
        trainer.fit("contrastive", classifier.encoder, loss, steps, 3e-4, 1e-6)
        del self.seen[before:]  # a resumed run has skipped some
        for stage in looks.values():
            self.look(stage)

    def finetune(self, batches: Batches, steps: int, *, whole: bool) -> None:
        """Train the head on labelled windows, and the encoder too if `whole`."""
        classifier, trainer = self.encoder.networks.classifier, self.trainer
        classifier.to(trainer.device).eval().encoder.requires_grad_(whole)

        def loss(random: np.random.Generator, _: int) -> Tensor:
            bases, labels = batches.draw(random, BATCH)
            with trainer.autocast():
                logits = classifier(self._ids(list(bases)))[:, 0]
            return F.binary_cross_entropy_with_logits(logits, trainer.tensor(labels))

        learning = classifier if whole else classifier.head
        trainer.fit("fine-tuning", learning, loss, steps, 2e-3 if whole else 2e-2, 0.01)
        if whole:
            self.look("fine-tuned")

"""The recipe rst-complete. Steering trains nothing: it joins a parser to a language model."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import Field

from hexad.errors import BadInput
from hexad.files import Source, sources
from hexad.models.loaded import Model
from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle, Report, Store
from hexad.progress import Meter
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad.schema import Options
from hexad.task import Record
from hexad_generation.completion.schemas import Completed, Decoding
from hexad_generation.completion.task import RstComplete
from hexad_generation.config import DiscourseConfig
from hexad_training.common.lora import draft_bundle, named
from hexad_training.common.perplexity import perplexity_on
from hexad_training.generation.baselines import fit_svm
from hexad_training.generation.data import Corpus
from hexad_training.generation.metrics import Scores, report
from hexad_training.generation.parsers import parser_of

SEVEN = (
    "Cause_NS",
    "Condition_NS",
    "Contrast_NN",
    "Elaboration_NS",
    "Evaluation_NS",
    "Joint_NN",
    "Manner-Means_NS",
)
STEPS = 8  # whose spread is reported
WRITER = Pretrained(
    role="writer",
    name="HuggingFaceTB/SmolLM2-360M",
    revision="f8027fd0eaeea54caa13c31d31b9fdc459c38b49",
    loader="AutoModelForCausalLM",
)


class Judges(Options):
    judge: str | None = Field(None, description="a file of labelled pairs to train a judge on")
    perplexity: bool = Field(False, description="report perplexity under GPT-2, for English")


class Joining(TrainOptions, Judges):
    parser: str | None = Field(None, description="any rst- model; rst-parse if there is no base")
    model: str | None = Field(
        None, description="a causal language model, on the hub or in a folder"
    )
    context: int = Field(2048, ge=64, description="the most tokens of prompt and completion")
    max_tokens: int | None = Field(None, ge=1, description="of each completion that is scored")


class Judging(Decoding, Judges):
    trace: bool = Field(True, description="report the paper's spread at each step; it is slower")


class CompleteRecipe(Recipe[Joining]):
    """Join a parser to any causal language model, and measure the steering on prompts."""

    task, options, evaluate_options = "rst-complete", Joining, Judging

    def train(self, job: TrainingJob, options: Joining) -> Trained:
        base = job.base
        source = (
            base if base and not options.parser else Store().open(options.parser or "rst-parse")
        )
        design, files = parser_of(source)
        if base and not options.model and (writer := DiscourseConfig.of(base).writer):
            files |= {name: base.read(name) for name in writer.files(base)}
        else:
            writer, own = named(options.model or WRITER.name, WRITER)
            files |= own
        design.writer, design.context = writer, options.context
        scoring = Judging(
            trace=False, **options.model_dump(include={"max_tokens", *Judges.model_fields})
        )
        with TemporaryDirectory(prefix="hexad-") as folder:
            bundle = draft_bundle(Path(folder), self.task, design.model_dump(), files)
            found = _measure(
                bundle,
                job.name,
                job.data,
                scoring,
                job.device,
            )
        return Trained(files, design.model_dump(), found, source.manifest.data)

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        return _measure(bundle, bundle.manifest.name, data, options, device)


def _complete(model: Model, records: list[Record], options: Decoding, meter: Meter) -> list[Any]:
    results = []
    for batch, cost in model.batches(records):
        model.predict(batch, options)
        meter(cost)
        results += batch
        if error := next((result.error for result in batch if result.error), None):
            raise error
    return results


def _measure(
    bundle: Bundle, name: str, data: Sequence[Source], options: Judging, device: str
) -> Report:
    """Every prompt is completed with each of the paper's relations, and with none."""
    records, judge = list(RstComplete.read(data, options)), _judge(options.judge)
    if not (relations := [x for x in SEVEN if x in DiscourseConfig.of(bundle).classes]):
        raise BadInput(f"the parser knows none of {', '.join(SEVEN)}, which are what is scored")
    model, written = Model(bundle), {}
    with Meter("completing", "prompts", len(records) * (len(relations) + 1)) as meter:
        for relation in ("none", *relations):
            asked = [
                Record(x.id, x.place, {**x.fields, "relation": relation}, x.error) for x in records
            ]
            results = _complete(model, asked, options, meter)
            written[relation] = [result.output for result in results]
    prompts, plain = [result.input.prompt for result in results], written.pop("none")
    scores = _agreement("accuracy", written, plain, lambda own: [x.relation for x in own])
    if judge:
        scores |= _agreement(
            "judge",
            written,
            plain,
            lambda own: judge([(a, b.completion) for a, b in zip(prompts, own, strict=True)]),
        )
    steered = [one for own in written.values() for one in own]
    scores["commonest_opening"] = max(map(_commonest, written.values())), _commonest(plain)
    scores["words"] = _length(steered), _length(plain)
    if options.perplexity:
        perplexity = _perplexity(device)
        scores["perplexity"] = (
            perplexity(prompts * len(written), steered),
            perplexity(prompts, plain),
        )
    for step in range(STEPS):
        if found := [x.units[0].spread[step] for x in steered if len(x.units[0].spread) > step]:
            scores[f"spread_step_{step + 1}"] = float(np.mean(found)), 0
    split = f"{len(prompts)} prompts by {len(relations)} relations; nothing is trained on prompts"
    return report(name, split, scores, "the same language model, unsteered")


def _agreement(
    name: str,
    written: dict[str, list[Completed]],
    plain: list[Completed],
    label: Callable[[list[Completed]], Sequence[str | None]],
) -> Scores:
    unsteered = label(plain)
    found = {
        f"{name}_{x}": (label(own).count(x) / len(own), unsteered.count(x) / len(own))
        for x, own in written.items()
    }
    return {name: tuple(np.mean(list(found.values()), 0)), **found}


def _judge(path: str | None) -> Any:
    if not path:
        return None
    with sources([path]) as files:
        pairs = [pair for pair in Corpus.read(files).pairs if pair.label in SEVEN]
    if len({pair.label for pair in pairs}) < 2:
        raise BadInput(f"judge: {path} needs pairs of several of {', '.join(SEVEN)}")
    return fit_svm(pairs)


def _commonest(own: list[Completed]) -> float:
    """The share of the commonest first two words."""
    openings = Counter(tuple(one.completion.lower().split()[:2]) for one in own)
    return max(openings.values()) / len(own)


def _length(own: list[Completed]) -> float:
    return float(np.mean([len(one.completion.split()) for one in own]))


def _perplexity(device: str) -> Callable[[list[str], list[Completed]], float]:
    """The mean over whole sentences, prompt and all."""
    one = perplexity_on(device)
    return lambda prompts, own: float(
        np.mean([one(a + b.completion) for a, b in zip(prompts, own, strict=True)])
    )

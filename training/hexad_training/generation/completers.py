"""The recipe rst-complete. Steering trains nothing: it joins a parser to a language model."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import orjson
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
from hexad_generation.completion.schemas import CompletionOptions, CompletionResult
from hexad_generation.completion.task import RstComplete
from hexad_generation.config import PRIMERS_FILE, DiscourseConfig, SteeringDefaults
from hexad_training.common.lora import draft_bundle, named
from hexad_training.common.perplexity import perplexity_on
from hexad_training.generation.baselines import fit_svm
from hexad_training.generation.data import Corpus
from hexad_training.generation.metrics import Scores, report
from hexad_training.generation.parsers import parser_of
from hexad_training.generation.primers import primers

PAPER_RELATIONS = (
    "Cause_NS",
    "Condition_NS",
    "Contrast_NN",
    "Elaboration_NS",
    "Evaluation_NS",
    "Joint_NN",
    "Manner-Means_NS",
)
STEPS = 8  # whose spread is reported
LANGUAGE_MODEL = Pretrained(
    role="writer",
    name="HuggingFaceTB/SmolLM3-3B",
    revision="fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    loader="AutoModelForCausalLM",
)
SMALL_MODEL = LANGUAGE_MODEL.model_copy(
    update={
        "name": "HuggingFaceTB/SmolLM2-360M",
        "revision": "f8027fd0eaeea54caa13c31d31b9fdc459c38b49",
    }
)
# A capable model that has seen examples needs the parser only to keep it from straying.
GENTLE = SteeringDefaults(
    top_p=0.9, alpha=0.3, parser_temperature=0.5, enough=0.6, specific=0, min_words=3, primer=True
)


class JudgeOptions(Options):
    """The optional measures of a completion model."""

    judge: str | None = Field(None, description="a file of labelled pairs to train a judge on")
    perplexity: bool = Field(False, description="report perplexity under GPT-2, for English")


class CompleteTraining(TrainOptions, JudgeOptions):
    """The options of the recipe rst-complete."""

    parser: str | None = Field(None, description="any rst- model; rst-parse if there is no base")
    model: str | None = Field(
        None, description="a causal language model, on the hub or in a folder"
    )
    steering: Literal["gentle", "firm"] | None = Field(
        None, description="the defaults: gentle for SmolLM3-3B, and otherwise firm or the base's"
    )
    context: int = Field(2048, ge=64, description="the most tokens of prompt and completion")
    max_tokens: int | None = Field(None, ge=1, description="of each completion that is scored")


class CompleteEvaluation(CompletionOptions, JudgeOptions):
    """The options for evaluating a completion model."""

    trace: bool = Field(True, description="report the paper's spread at each step; it is slower")


class CompleteRecipe(Recipe[CompleteTraining]):
    """Join a parser to any causal language model, and measure the steering on prompts."""

    task, options, evaluate_options = "rst-complete", CompleteTraining, CompleteEvaluation

    def train(self, job: TrainingJob, options: CompleteTraining) -> Trained:
        """Bundle a parser with a language model, and score the pair on the job's prompts."""
        base = job.base
        source = (
            base if base and not options.parser else Store().open(options.parser or "rst-parse")
        )
        config, files = parser_of(source)
        if base and not options.model and (language_model := DiscourseConfig.of(base).writer):
            config.steering = DiscourseConfig.of(base).steering
            files |= {name: base.read(name) for name in language_model.files(base)}
        else:
            known = SMALL_MODEL if options.model == SMALL_MODEL.name else LANGUAGE_MODEL
            language_model, own = named(options.model or known.name, known)
            config.steering = GENTLE if language_model == LANGUAGE_MODEL else SteeringDefaults()
            files |= own
        if options.steering:
            config.steering = GENTLE if options.steering == "gentle" else SteeringDefaults()
        files[PRIMERS_FILE] = orjson.dumps(primers(language_model.name))
        config.writer, config.context = language_model, options.context
        scoring = CompleteEvaluation(
            trace=False, **options.model_dump(include={"max_tokens", *JudgeOptions.model_fields})
        )
        with TemporaryDirectory(prefix="hexad-") as folder:
            bundle = draft_bundle(Path(folder), self.task, config.model_dump(), files)
            found = _measure(
                bundle,
                job.name,
                job.data,
                scoring,
                job.device,
            )
        return Trained(files, config.model_dump(), found, source.manifest.data)

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a stored model's steering on prompts, beside the same model unsteered."""
        return _measure(bundle, bundle.manifest.name, data, options, device)


def _complete(
    model: Model, records: list[Record], options: CompletionOptions, meter: Meter
) -> list[Any]:
    results = []
    for batch, cost in model.batches(records):
        model.predict(batch, options)
        meter(cost)
        results += batch
        if error := next((result.error for result in batch if result.error), None):
            raise error
    return results


def _measure(
    bundle: Bundle, name: str, data: Sequence[Source], options: CompleteEvaluation, device: str
) -> Report:
    """Every prompt is completed with each of the paper's relations, and with none."""
    records, judge = list(RstComplete.read(data, options)), _judge(options.judge)
    if not (relations := [x for x in PAPER_RELATIONS if x in DiscourseConfig.of(bundle).classes]):
        raise BadInput(
            f"the parser knows none of {', '.join(PAPER_RELATIONS)}, which are what is scored"
        )
    model, by_relation = Model(bundle), {}
    with Meter("completing", "prompts", len(records) * (len(relations) + 1)) as meter:
        for relation in ("none", *relations):
            asked = [
                Record(x.id, x.place, {**x.fields, "relation": relation}, x.error) for x in records
            ]
            results = _complete(model, asked, options, meter)
            by_relation[relation] = [result.output for result in results]
    prompts = [result.input.prompt for result in results]
    unsteered_results = by_relation.pop("none")
    scores = _agreement(
        "accuracy", by_relation, unsteered_results, lambda own: [x.relation for x in own]
    )
    if judge:
        scores |= _agreement(
            "judge",
            by_relation,
            unsteered_results,
            lambda own: judge([(a, b.completion) for a, b in zip(prompts, own, strict=True)]),
        )
    steered = [one for own in by_relation.values() for one in own]
    scores["commonest_opening"] = (
        max(map(_commonest, by_relation.values())),
        _commonest(unsteered_results),
    )
    scores["words"] = _length(steered), _length(unsteered_results)
    if options.perplexity:
        scores |= _perplexities(
            perplexity_on(device),
            prompts * len(by_relation),
            zip(steered, unsteered_results * len(by_relation), strict=True),
        )
    for step in range(STEPS):
        if found := [x.units[0].spread[step] for x in steered if len(x.units[0].spread) > step]:
            scores[f"spread_step_{step + 1}"] = float(np.mean(found)), 0
    split = f"{len(prompts)} prompts by {len(relations)} relations; nothing is trained on prompts"
    return report(name, split, scores, "the same language model, unsteered")


def _agreement(
    name: str,
    by_relation: dict[str, list[CompletionResult]],
    unsteered_results: list[CompletionResult],
    label: Callable[[list[CompletionResult]], Sequence[str | None]],
) -> Scores:
    unsteered = label(unsteered_results)
    found = {
        f"{name}_{x}": (label(own).count(x) / len(own), unsteered.count(x) / len(own))
        for x, own in by_relation.items()
    }
    return {name: tuple(np.mean(list(found.values()), 0)), **found}


def _judge(path: str | None) -> Any:
    if not path:
        return None
    with sources([path]) as files:
        pairs = [pair for pair in Corpus.read(files).pairs if pair.label in PAPER_RELATIONS]
    if len({pair.label for pair in pairs}) < 2:
        raise BadInput(f"judge: {path} needs pairs of several of {', '.join(PAPER_RELATIONS)}")
    return fit_svm(pairs)


def _commonest(own: list[CompletionResult]) -> float:
    """The share of the commonest first two words."""
    openings = Counter(tuple(one.completion.lower().split()[:2]) for one in own)
    return max(openings.values()) / len(own)


def _length(own: list[CompletionResult]) -> float:
    return float(np.mean([len(one.completion.split()) for one in own]))


def _perplexities(
    perplexity: Callable[[str], float],
    prompts: list[str],
    pairs: Iterable[tuple[CompletionResult, CompletionResult]],
) -> Scores:
    """The means over whole sentences, prompt and all, for steered and unsteered `pairs`.

    Perplexity falls with length, so it is also taken with each pair cut to its shorter's words.
    """
    perplexity, whole, equal = cache(perplexity), [], []
    for prompt, pair in zip(prompts, pairs, strict=True):
        words = [re.findall(r"\s*\S+", one.completion.rstrip(".!?")) for one in pair]
        whole.append([perplexity(prompt + one.completion) for one in pair])
        equal.append([perplexity(prompt + "".join(x[: min(map(len, words))])) for x in words])
    return {"perplexity": tuple(np.mean(whole, 0)), "perplexity_equal": tuple(np.mean(equal, 0))}

"""The recipes rst-parse and rst-relation. They train the same parser, and report on their task."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import safetensors.torch
import torch
from pydantic import Field

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.pretrained import Pretrained, first_position
from hexad.models.store import Bundle, Report, Store
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad_generation.completion.vocabulary import Openers
from hexad_generation.config import HEAD_FILE, OPENERS_FILE, DiscourseConfig
from hexad_generation.parsing.framing import PairTokenizer
from hexad_generation.parsing.labels import SAME_UNIT
from hexad_generation.parsing.parser import Parser
from hexad_training.common.lora import adapter_file, draft_bundle, named, trainable
from hexad_training.common.trainer import Trainer
from hexad_training.generation import metrics
from hexad_training.generation.data import Corpus
from hexad_training.generation.openers import find_openers
from hexad_training.generation.train import Network, fit

RANK, FROZEN = 16, 0.2  # three bundles hold the adapter, within 12 MB together
# The top two layers mostly serve the masked words of pre-training.
ENCODER = Pretrained(
    role="encoder",
    name="FacebookAI/xlm-roberta-base",
    revision="e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    loader="AutoModel",
    changes={"add_pooling_layer": False, "num_hidden_layers": 10},
)
RATE, TUNING_RATE = 7e-4, 2e-4
Files = dict[str, bytes]


class ParserTraining(TrainOptions):
    """The options of the recipes rst-parse and rst-relation."""

    parser: str | None = Field(None, description="start from the parser in any rst- model")
    encoder: str | None = Field(None, description="or from this encoder, on the hub or in a folder")
    steps: int | None = Field(None, ge=0, description="otherwise 2500, or 300 from a parser")
    test: str | None = Field(None, description="a pattern for the files to test on")
    leave_out: str = Field("", description="patterns, with commas, for documents not to train on")


def parser_of(bundle: Bundle) -> tuple[DiscourseConfig, Files]:
    """Return the config and files of the parser in any rst- bundle, without a language model."""
    if not bundle.manifest.task.startswith("rst-"):
        raise BadInput(f"{bundle.manifest.name} holds no discourse parser; name an rst- model")
    config = DiscourseConfig.of(bundle)
    names = [*config.encoder.files(bundle), OPENERS_FILE]
    return config.model_copy(update={"writer": None}), {x: bundle.read(x) for x in names}


class _Recipe(Recipe[ParserTraining]):
    options = ParserTraining

    def train(self, job: TrainingJob, options: ParserTraining) -> Trained:
        start = Store().open(options.parser) if options.parser else job.base
        if start and options.encoder:
            raise BadInput("`encoder` starts afresh; leave out `base` and `parser`")
        train, test = Corpus.read(job.data).split(options.test, options.leave_out, options.seed)
        metrics.check_testable(test, self.task)
        steps = (300 if start else 2500) if options.steps is None else options.steps
        if not start and not (steps and train.pairs and train.documents):
            raise BadInput(
                "a new parser needs steps, pairs and segmented documents; "
                f"to tune one on less, add --set base={self.task}"
            )
        config, files = parser_of(start) if start else _untrained(options.encoder)
        with TemporaryDirectory(prefix="hexad-") as folder:

            def draft() -> Bundle:
                return draft_bundle(Path(folder), self.task, config.model_dump(), files)

            if steps:
                trainer = Trainer(job.checkpoints, job.device, options.seed)
                _fit(trainer, draft(), config, files, train, steps)
            held = ", ".join(sorted({row.file for row in (*test.pairs, *test.documents)}))
            split = (
                f"by document: {len(train.docs()):,} to train, "
                f"and {len(test.docs()):,} from {held} to test"
            )
            parser = Parser(draft(), job.device, pass_per_core=True)
            report = metrics.parser_report(parser, self.task, job.name, split, test, train.pairs)
        return Trained(files, config.model_dump(), report, start.manifest.data if start else [])

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        test = Corpus.read(data)
        metrics.check_testable(test, self.task)
        split = f"all {len(test.docs())} documents given; make sure that it was trained on none"
        parser = Parser(bundle, device, pass_per_core=True)
        return metrics.parser_report(parser, self.task, bundle.manifest.name, split, test, [])


class ParseRecipe(_Recipe):
    """Train the discourse parser on a treebank, to parse documents."""

    task = "rst-parse"


class RelationRecipe(_Recipe):
    """Train the discourse parser on a treebank, to label pairs."""

    task = "rst-relation"


def _untrained(name: str | None) -> tuple[DiscourseConfig, Files]:
    encoder, files = named(name or ENCODER.name, ENCODER)
    files[OPENERS_FILE] = Openers(languages={}).model_dump_json().encode()
    return DiscourseConfig(encoder=encoder, classes=[]), files


def _fit(
    trainer: Trainer,
    start: Bundle,
    config: DiscourseConfig,
    files: Files,
    train: Corpus,
    steps: int,
) -> None:
    """Changes `config` and `files`. The classes that the parser knew stay."""
    model, tokenizer = config.encoder.load(start, merged=False)
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer.encode("")) != 2:
        raise BadInput(f"{config.encoder.name} cannot be the encoder; choose one like BERT")
    known, position = config.classes, first_position(model)
    config.classes = [*known, *sorted({SAME_UNIT, *(x.target for x in train.pairs)} - {*known})]
    config.encoder, model = trainable(config.encoder, model, trainer, RANK, FROZEN)
    network = Network(model, len(config.classes), position)
    if known:
        with torch.no_grad():
            for name, weights in safetensors.torch.load(files[HEAD_FILE]).items():
                network.head.get_parameter(name)[[*range(len(known)), -2, -1]] = weights
    pair_tokenizer = PairTokenizer(tokenizer.backend_tokenizer)
    fit(
        trainer,
        network,
        pair_tokenizer,
        train,
        config.classes,
        steps,
        TUNING_RATE if known else RATE,
    )
    files |= adapter_file(config.encoder, model)
    files[HEAD_FILE] = safetensors.torch.save(network.head.cpu().state_dict())
    openers = find_openers(train.pairs, Openers.model_validate_json(files[OPENERS_FILE]))
    files[OPENERS_FILE] = openers.model_dump_json().encode()

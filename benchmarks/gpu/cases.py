"""What check.py asks of each task. Services are imported on use, so that each fails alone.

Where a task's own steps need libraries that have nothing to do with a GPU (SciPy, cooler, pysam),
the case starts below them, at the part that runs the networks.
"""

import csv
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.gpu.models import SPECIAL, Models
from hexad.errors import HexadError
from hexad.models.store import Bundle

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
GENE = "".join((EXAMPLES / "fos.fa").read_text().splitlines()[1:])
EXONS = ((1782, 2034), (2465, 2573))  # the gene's inner ones, from 0
Answer = dict[Hashable, float]  # what a key lacks counts as 0
Run = Callable[[Sequence[Any]], list[Answer]]


@dataclass(frozen=True)
class Case:
    load: Callable[[Models, str], Run]
    request: Callable[[np.random.Generator], Any]
    count: int  # in a batch
    chooses: bool = False  # words or cuts, so that a near tie can change a whole answer

    def requests(self, count: int) -> list[Any]:
        return [self.request(np.random.default_rng(seed)) for seed in range(count)]


def whole(
    kind: Any, bundle: Bundle, device: str, view: Callable[[Any], Answer], **given: Any
) -> Run:
    task = kind()
    task.load(bundle, device)
    options = task.options(**given)

    def run(requests: Sequence[Any]) -> list[Answer]:
        outputs = task.predict([task.input(**x) for x in requests], options, lambda _: None)
        for output in outputs:
            if isinstance(output, HexadError):
                raise output
        return list(map(view, outputs))

    return run


def scores(output: Any) -> Answer:
    return output.scores


def sampled(rows: Any) -> list[Answer]:
    """Some hundred numbers from across each row, so that the timing is not of this."""
    flat = np.reshape(rows, (len(rows), -1))
    return [dict(enumerate(row)) for row in flat[:, :: flat.shape[1] // 101 + 1].tolist()]


def binned(logits: np.ndarray) -> Answer:
    """A vocabulary's probabilities, summed into 64 bins."""
    odds = np.exp(logits - logits.max(), dtype=float)
    return dict(enumerate(np.bincount(np.arange(len(odds)) % 64, odds / odds.sum()).tolist()))


def mutated(random: np.random.Generator, start: int, end: int) -> list[str]:
    bases = np.array(list(GENE[start:end]))
    return np.where(random.random(len(bases)) < 0.05, random.permutation(bases), bases).tolist()


def stretch(random: np.random.Generator) -> dict[str, str]:
    return {
        "sequence": "".join(mutated(random, random.integers(1700), random.integers(2700, 3500)))
    }


def window(random: np.random.Generator) -> dict[str, str]:
    site = int(random.choice([2034, 2573, GENE.index("GT", random.integers(200, 3000))]))
    bases = mutated(random, site - 200, site + 200)
    bases[200:202] = "GT"
    return {"sequence": "".join(bases)}


def exon(random: np.random.Generator) -> dict[str, str]:
    start, end = EXONS[random.integers(2)]
    bases = mutated(random, start - 75, end + 75)
    bases[73:75], bases[-75:-73] = "AG", "GT"
    return {"sequence": "".join(bases)}


def variant(random: np.random.Generator) -> tuple[int, str]:
    place = int(random.choice(np.ravel(EXONS)) + random.integers(-40, 40))
    return place, "".join(random.choice(list("ACGT"), random.integers(2, 6)))


def splice_sites(models: Models, device: str) -> Run:
    from hexad_splice.sites.task import SpliceSites

    def view(output: Any) -> Answer:
        return {(x.position, x.strand, x.kind): x.score for x in output.sites}

    return whole(SpliceSites, models.shipped("splice-sites"), device, view, min_score=0.001)


def splice_window(models: Models, device: str) -> Run:
    from hexad_splice.window.task import SpliceWindow

    return whole(SpliceWindow, models.shipped("splice-window"), device, scores)


def simcsp(models: Models, device: str) -> Run:
    """At SpliceBERT's size."""
    from tokenizers import Tokenizer, pre_tokenizers, processors
    from tokenizers.models import WordLevel

    from hexad_splice.window.bert import TOKENIZER
    from hexad_splice.window.config import Shape
    from hexad_splice.window.networks import BertNetworks
    from hexad_splice.window.task import DESIGN, SpliceWindow

    tokenizer = Tokenizer(WordLevel({x: n for n, x in enumerate([*SPECIAL, *"ACGTN"])}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    sizes = {"hidden_size": 512, "num_hidden_layers": 6, "num_attention_heads": 16}
    encoder = {"model_type": "bert", "vocab_size": 10, "intermediate_size": 2048, **sizes}
    shape = Shape(length=400, word=1, pad=1, mask=4, encoder=encoder)
    config = {"design": DESIGN, "bert": shape.model_dump()}
    files = {TOKENIZER: tokenizer.to_str().encode()}
    bundle = models.untrained(config, partial(BertNetworks.of_shape, shape), files)
    return whole(SpliceWindow, bundle, device, lambda x: sampled([x.embedding])[0], embedding=True)


def exon_class(models: Models, device: str) -> Run:
    from hexad_splice.exon_class.task import ExonClass

    return whole(ExonClass, models.shipped("exon-class"), device, scores)


def aspect(models: Models, device: str) -> Run:
    from hexad_splice.exon_class.config import ExonClassConfig
    from hexad_splice.exon_class.networks import networks_of
    from hexad_splice.exon_class.task import ExonClass

    config = ExonClassConfig(labels=["constitutive", "cassette", "alt3", "alt5"], branches="both")
    bundle = models.untrained(config.model_dump(), partial(networks_of, config))
    return whole(ExonClass, bundle, device, scores)


def splice_variants(models: Models, device: str) -> Run:
    from hexad_splice.variants.alleles import PAD, AllelePair
    from hexad_splice.variants.effects import score_sites
    from hexad_splice.variants.exon_scorer import load_exon_scorer

    scorer = load_exon_scorer(models.shipped("splice-variants"), device)

    def run(requests: Sequence[tuple[int, str]]) -> list[Answer]:
        refs = [GENE[at - PAD : at + 1 + PAD] for at, _ in requests]
        pairs = [
            AllelePair(ref, ref[:PAD] + bases + ref[-PAD:])
            for ref, (_, bases) in zip(refs, requests, strict=True)
        ]
        found = score_sites(scorer, pairs, scorer.scanner.scan([(ref, "+") for ref in refs]))
        return [
            {(x.on_ref, x.on_alt, x.is_donor): x.alt - x.ref for x in sites}
            for sites in found.by_pair(len(pairs))
        ]

    return run


def features(random: np.random.Generator) -> list[np.ndarray]:
    """Of 64 bins and 128 distances, in place of a map's layers."""
    from hexad_hic.forecast.layers import BLOCK, CONTEXT_FEATURES, PIXEL_FEATURES

    shapes = {0.2: (1024, BLOCK, PIXEL_FEATURES), 1: (1024, CONTEXT_FEATURES)}
    return [random.normal(0, size, shape).astype("f4") for size, shape in shapes.items()]


def hic_forecast(models: Models, device: str) -> Run:
    from hexad_hic.forecast.forecasters import ForecastModel

    gates = ForecastModel(models.shipped("hic-forecast"), device).graphs["gates"]

    def run(requests: Sequence[list[np.ndarray]]) -> list[Answer]:
        logs = gates(*map(np.concatenate, zip(*requests, strict=True)))
        return sampled(logs.reshape(len(requests), -1))

    return run


def dmvfn(models: Models, device: str) -> Run:
    from hexad_hic.forecast.config import FlowConfig
    from hexad_hic.forecast.forecasters import ForecastModel, network

    bundle = models.untrained(FlowConfig().model_dump(), partial(network, FlowConfig()))
    forecaster: Any = ForecastModel(bundle, device).forecaster(0)
    return lambda pairs: sampled(forecaster.next_frames(np.array(pairs)))


def eeg(method: str, channels: int, rate: int, samples: int, labels: int, count: int) -> Case:
    def load(models: Models, device: str) -> Run:
        from hexad_eeg.methods.config import EegConfig
        from hexad_eeg.methods.decoder import Decoder
        from hexad_eeg.methods.networks import build

        how = {"channels": list(map(str, range(channels))), "rate": rate}
        config = EegConfig(
            method=method,
            preparation=how | {"start": 0, "end": samples / rate},
            labels=list(map(str, range(labels))),
            cells=list(range(0, 4 * channels, 4)),
        )
        decoder = Decoder.load(
            models.untrained(config.model_dump(), partial(build, config)), device
        )
        return lambda windows: sampled(decoder.logits(np.array(windows)))

    def request(random: np.random.Generator) -> np.ndarray:
        return random.normal(0, random.uniform(1, 5, (channels, 1)), (channels, samples)).cumsum(1)

    return Case(load, request, count)


def _reviews() -> Iterator[str]:
    with (EXAMPLES / "text" / "diners.csv").open(encoding="utf-8") as lines:
        yield from (row["text"] for row in csv.DictReader(lines))


REVIEWS = list(_reviews())
SPEECH = (EXAMPLES / "meetings" / "clinic.txt").read_text(encoding="utf-8").splitlines()[2:]


def review(random: np.random.Generator) -> dict[str, str]:
    return {"text": " ".join(random.choice(REVIEWS, random.integers(1, 3)))}


def pair(random: np.random.Generator) -> dict[str, str]:
    return dict(zip(("left", "right"), random.choice(REVIEWS, 2).tolist(), strict=True))


def prompt(random: np.random.Generator) -> dict[str, str]:
    relation = str(random.choice(["Cause_NS", "Contrast_NN", "Elaboration_NS"]))
    return {"prompt": f"{random.choice(REVIEWS).rstrip('.!')},", "relation": relation}


def meeting(random: np.random.Generator) -> dict[str, str]:
    start = random.integers(len(SPEECH) - 5)
    return {"transcript": "\n".join(SPEECH[start : start + random.integers(5, 9)])}


def text_classify(models: Models, device: str) -> Run:
    from hexad_text_defense.classify.task import TextClassify

    def view(output: Any) -> Answer:
        return {(label, *output.purified): score for label, score in output.scores.items()}

    bundle = models.shipped("text-classify", "filler", "classifier")
    return whole(TextClassify, bundle, device, view, show=True)


def text_networks(models: Models, device: str) -> Run:
    """The classifier's scores, and the fills for a mask after the third token."""
    from hexad_text_defense.classify.purifier import Purifier

    purifier = Purifier(models.shipped("text-classify", "filler", "classifier"), device)
    filler = purifier.filler.network

    def run(rows: Sequence[dict[str, str]]) -> list[Answer]:
        texts = [row["text"] for row in rows]
        masked = ([*ids[:3], filler.info.mask, *ids[4:]] for ids in filler.encode(texts))
        fills = filler.run([filler.windows(ids)[0] for ids in masked])
        both = zip(fills, purifier.classify(texts), strict=True)
        return [binned(fill[0]) | {"first label": chances[0]} for fill, chances in both]

    return run


def text_audit(models: Models, device: str) -> Run:
    from hexad.models.pretrained import Pretrained
    from hexad_text_defense.runtime.networks import Network

    bundle = models.shipped("text-audit", "encoder")
    encoder = Network.load(Pretrained(**bundle.manifest.config["encoder"]), bundle, device)
    return lambda rows: sampled(encoder.means([row["text"] for row in rows]))


def rst_relation(models: Models, device: str) -> Run:
    from hexad_generation.relation.task import RstRelation

    return whole(RstRelation, models.shipped("rst-relation", "encoder"), device, scores)


def rst_parse(models: Models, device: str) -> Run:
    from hexad_generation.parsing.task import RstParse

    def view(output: Any) -> Answer:
        units, nodes = output.units, output.tree.walk()
        return {(units[x.first].start, units[x.last].end, x.label): x.score or 1 for x in nodes}

    return whole(RstParse, models.shipped("rst-parse", "encoder"), device, view)


def rst_complete(name: str, models: Models, device: str) -> Run:
    from hexad_generation.completion.task import RstComplete

    bundle = models.shipped(name, "encoder", "writer")
    options = {"max_tokens": 10, "top_k": 10}  # random weights would fill any nucleus
    return whole(RstComplete, bundle, device, lambda x: {x.completion: 1}, **options)


def rst_writer(name: str, models: Models, device: str) -> Run:
    """The language model's next token: a prompt is read, and its last token is a batched step."""
    from hexad_generation.completion.decoder import DecoderState
    from hexad_generation.completion.task import load_models

    loaded = load_models(models.shipped(name, "encoder", "writer"), device)

    def run(rows: Sequence[dict[str, str]]) -> list[Answer]:
        texts = [(DecoderState(), loaded.vocabulary.encode(row["prompt"])) for row in rows]
        loaded.parser.run_all(lambda text: loaded.decoder.read(text[0], text[1][:-1]), texts)
        logits = loaded.decoder.step([own for own, _ in texts], [ids[-1] for _, ids in texts])
        return list(map(binned, logits))

    return run


def meeting_minutes(models: Models, device: str) -> Run:
    from hexad_summarize.minutes.task import MeetingMinutes

    def view(output: Any) -> Answer:
        items = [*output.action_items, *output.decisions]
        return {output.summary: 1} | {(x.text, *x.evidence): x.score for x in items}

    bundle = models.shipped("meeting-minutes", "encoder", "summariser")
    return whole(MeetingMinutes, bundle, device, view, local=True)


def meeting_encoder(role: str, models: Models, device: str) -> Run:
    """The detector's, or the embedder that only the cosine segmenters use."""
    from hexad_summarize.config import MinutesConfig
    from hexad_summarize.networks import torch_encoder

    bundle = models.shipped("meeting-minutes", role)
    tokenizer, encode = torch_encoder(getattr(MinutesConfig.of(bundle), role), bundle, device)
    tokenizer.no_padding()

    def run(rows: Sequence[dict[str, str]]) -> list[Answer]:
        means = [x.mean(0) for x in encode(tokenizer.encode(row["text"]).ids for row in rows)]
        return sampled(means / np.linalg.norm(means, axis=1, keepdims=True))

    return run


CASES = {
    "splice-sites": Case(splice_sites, stretch, 1024),
    "splice-window": Case(splice_window, window, 2048),
    "simcsp": Case(simcsp, window, 256),
    "splice-variants": Case(splice_variants, variant, 512),
    "exon-class": Case(exon_class, exon, 2048),
    "aspect": Case(aspect, exon, 2048),
    "hic-forecast": Case(hic_forecast, features, 128),
    "hicforecast": Case(dmvfn, lambda random: random.random((2, 96, 96), "f4"), 256),
    "eeg-motor": eeg("cnn3d-gru", 64, 160, 416, 2, 256),
    "eeg-finger": eeg("conv-transformer", 19, 200, 200, 5, 512),
    "eeg-seizure": eeg("cnn-lstm", 18, 256, 600, 2, 512),
    "text-classify": Case(text_classify, review, 512, chooses=True),
    "text-networks": Case(text_networks, review, 512),
    "text-audit": Case(text_audit, review, 1024),
    "rst-relation": Case(rst_relation, pair, 1024),
    "rst-parse": Case(rst_parse, review, 256, chooses=True),
    "rst-complete": Case(partial(rst_complete, "rst-complete"), prompt, 128, chooses=True),
    "rst-writer": Case(partial(rst_writer, "rst-complete"), prompt, 128),
    "rst-complete-small": Case(
        partial(rst_complete, "rst-complete-small"), prompt, 128, chooses=True
    ),
    "rst-writer-small": Case(partial(rst_writer, "rst-complete-small"), prompt, 128),
    "meeting-minutes": Case(meeting_minutes, meeting, 32, chooses=True),
    "meeting-encoder": Case(partial(meeting_encoder, "encoder"), review, 1024),
    "meeting-embedder": Case(partial(meeting_encoder, "embedder"), review, 1024),
}

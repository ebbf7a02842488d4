"""Completions a second beside the paper's loop on transformers, and parsing at two sizes.

python -m benchmarks.generation.speed PROMPTS.tsv SEGMENTS.jsonl.gz

Hexad is called through the gateway with the openai client, streaming. The paper's loop runs in this
process with the same two networks. It keeps its key-value cache and scores a step's candidates in
one batch. It has no way to share work between clients, so its rate is the same for eight.
"""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import HEXAD, arguments, serving, timed
from hexad.files import Source
from hexad.io.tables import read_table
from hexad.records import json_records

RELATIONS = (
    "Cause_NS Condition_NS Contrast_NN Elaboration_NS Evaluation_NS Joint_NN Manner-Means_NS"
)
PROMPTS = 42
Job = tuple[str, str]


def parsing(segments: str, folder: Path) -> None:
    """Whole commands. They run first, while this process is small: a child's peak includes it."""
    documents = (record.fields["sentences"] for record in json_records(Source.of(segments)))
    words = " ".join(sentence["text"] for own in documents for sentence in own).split()
    for count in (10, 10, 5_000, 50_000):
        (folder / "text.txt").write_text(" ".join(islice(cycle(words), count)))
        seconds, peak = timed(HEXAD, "score", "rst-parse", folder / "text.txt")
        print(f"rst-parse {count:8,} words{seconds:8.1f} s{peak:8.0f} MB", flush=True)


def ours(jobs: list[Job]) -> dict[str, tuple[float, int]]:
    from openai import OpenAI

    warnings.filterwarnings("ignore", "deprecated")  # its completions route

    found = {}
    with serving("generation") as (url, _):
        client = OpenAI(base_url=f"{url}/v1", api_key="unused")

        def complete(job: Job) -> int:
            *_, last = client.completions.create(
                model="rst-complete",
                prompt=job[0],
                stream=True,
                stream_options={"include_usage": True},
                extra_body={"relation": job[1]},
            )
            return last.usage.completion_tokens

        complete(jobs[0])
        for clients in (1, 8):
            with ThreadPoolExecutor(clients) as threads:
                start = time.perf_counter()
                tokens = sum(threads.map(complete, jobs))
            found[f"Hexad, {clients} at once"] = time.perf_counter() - start, tokens
    return found


def the_paper(jobs: list[Job]) -> tuple[float, int]:
    import torch

    from hexad.models.store import Store
    from hexad_generation.config import DiscourseConfig
    from hexad_generation.parsing.framing import START, PairTokenizer, relation_logits
    from hexad_generation.runtime.attention import first_position, load_head
    from hexad_training.generation.train import Network

    torch.set_grad_enabled(False)
    bundle = Store().open("rst-complete")
    config = DiscourseConfig.of(bundle)
    writer, tokenizer = config.writer.load(bundle)
    encoder, theirs = config.encoder.load(bundle)
    parser = Network(encoder, len(config.classes), first_position(encoder)).eval()
    parser.head = load_head(config.encoder, bundle)
    pair_tokenizer = PairTokenizer(theirs.backend_tokenizer)
    banned = [tokenizer.encode(space)[0] for space in "\n\r\t"]

    def complete(prompt: str, relation: str) -> int:
        left = pair_tokenizer.left(pair_tokenizer.ids(prompt))
        target = config.classes.index(relation)

        def parse(continuations: list[list[int]]) -> list[torch.Tensor]:
            texts = tokenizer.batch_decode(continuations)
            return parser(
                [(left, pair_tokenizer.right(pair_tokenizer.ids(text))) for text in texts]
            )

        given, cache, new = tokenizer.encode(prompt), None, []
        while len(new) < 30:
            output = writer(torch.tensor([given]), cache=cache, use_cache=True)
            logits, cache = output.logits[0, -1], output.cache
            logits[banned] = -torch.inf
            p, tokens = logits.softmax(0).topk(100)
            size = int((p.cumsum(0) < 0.75).sum()) + 1
            p, tokens = p[:size], tokens[:size].tolist()
            fits = [
                relation_logits(x).log_softmax(0)[target]
                for x in parse([[*new, x] for x in tokens])
            ]
            score = (torch.stack(fits) / 0.1).log_softmax(0)
            given = [tokens[(0.3 * p.log() + 0.7 * score).argmax()]]
            new += given
            if "." in tokenizer.decode(given) or (parse([new])[0][2:-1, START] > 0).any():
                break
        return len(new)

    complete(*jobs[0])
    start = time.perf_counter()
    tokens = sum(complete(*job) for job in jobs)
    return time.perf_counter() - start, tokens


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        parsing(arguments()[1], Path(scratch))
    prompts = [row.cells["prompt"] for row in read_table(Source.of(arguments()[0]), ["prompt"])]
    work = list(zip(prompts[:PROMPTS], cycle(RELATIONS.split())))
    times = ours(work) | {"the paper on transformers": (peer := the_paper(work))}
    for name, (seconds, tokens) in times.items():
        rates = f"{len(work) / seconds:6.2f} completions/s{tokens / seconds:7.1f} tokens/s"
        print(f"{name:28}{rates}{peer[0] / seconds:6.1f}x")

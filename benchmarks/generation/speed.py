"""Completions beside the paper's loop on transformers, their memory, and parsing at two sizes.

python -m benchmarks.generation.speed PROMPTS.tsv SEGMENTS.jsonl.gz [MODEL]

Hexad is called through the gateway with the openai client, streaming. The paper's loop runs in this
process with the same two networks, the language model in the precision in which it is published. It
keeps its key-value cache and scores a step's candidates in one batch. It has no way to share work
between clients, so its rate is the same for eight.
"""

import re
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import HEXAD, Server, arguments, timed
from hexad.files import Source
from hexad.io.tables import read_table
from hexad.records import json_records

RELATIONS = ["Cause_NS", "Condition_NS", "Contrast_NN", "Elaboration_NS", "Evaluation_NS"]
RELATIONS += ["Joint_NN", "Manner-Means_NS"]
ALONE, TOGETHER = 14, 56  # completions; the second are the first, four times over
Job = tuple[str, str]
Timing = tuple[int, float, int]  # completions, seconds and tokens


def parsing(segments: str, folder: Path) -> None:
    """Whole commands. They run first, while this process is small: a child's peak includes it."""
    documents = (record.fields["sentences"] for record in json_records(Source.of(segments)))
    words = " ".join(sentence["text"] for own in documents for sentence in own).split()
    start = 0.0
    for count in (10, 10, 5_000, 50_000):
        (folder / "text.txt").write_text(" ".join(islice(cycle(words), count)))
        seconds, peak = timed(HEXAD, "score", "rst-parse", folder / "text.txt")
        start = seconds if count == 10 else start
        rate = f"{count / (seconds - start):8.0f} words/s once started" if count > 10 else ""
        print(f"rst-parse {count:8,} words{seconds:8.1f} s{peak:8.0f} MB{rate}", flush=True)


def ours(model: str, jobs: list[Job]) -> dict[str, Timing]:
    from openai import OpenAI

    warnings.filterwarnings("ignore", "deprecated")  # its completions route

    found = {}
    with Server("generation") as server:
        client = OpenAI(base_url=f"{server.url}/v1", api_key="unused", timeout=3600)

        def complete(job: Job) -> int:
            *_, last = client.completions.create(
                model=model,
                prompt=job[0],
                stream=True,
                stream_options={"include_usage": True},
                extra_body={"relation": job[1]},
            )
            return last.usage.completion_tokens

        for job in jobs[: len(RELATIONS)]:  # it loads, and reads each relation's primer
            complete(job)
        for clients, own in ((1, jobs), (8, jobs * (TOGETHER // ALONE))):
            with ThreadPoolExecutor(clients) as threads:
                start = time.perf_counter()
                tokens = sum(threads.map(complete, own))
            found[f"Hexad, {clients} at once"] = len(own), time.perf_counter() - start, tokens
        status = "".join(Path(f"/proc/{x.pid}/status").read_text() for x in server.parts())
        peak = max(map(int, re.findall(r"VmHWM:\s*(\d+)", status))) * 1024
        print(f"the service's peak: {peak / 1e9:.1f} GB", flush=True)
    return found


def the_paper(model: str, jobs: list[Job]) -> Timing:
    import torch

    from hexad.models.store import Store
    from hexad_generation.config import DiscourseConfig
    from hexad_generation.parsing.framing import START, PairTokenizer, relation_logits
    from hexad_generation.runtime.attention import first_position, load_head
    from hexad_training.generation.train import Network

    torch.set_grad_enabled(False)
    bundle = Store().open(model)
    config = DiscourseConfig.of(bundle)
    writer, tokenizer = config.writer.load(bundle, dtype="auto")
    encoder, theirs = config.encoder.load(bundle)
    parser = Network(encoder, len(config.classes), first_position(encoder)).eval()
    parser.head = load_head(config.encoder, bundle)
    pair_tokenizer = PairTokenizer(theirs.backend_tokenizer)
    banned = [tokenizer.encode(space)[-1] for space in "\n\r\t"]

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
            logits, cache = output.logits[0, -1].float(), output.cache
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
    return len(jobs), time.perf_counter() - start, tokens


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        parsing(arguments()[1], Path(scratch))
    prompts = [row.cells["prompt"] for row in read_table(Source.of(arguments()[0]), ["prompt"])]
    work, name = list(zip(prompts[:ALONE], cycle(RELATIONS))), [*arguments(), "rst-complete"][2]
    times = ours(name, work) | {"the paper on transformers": (peer := the_paper(name, work))}
    for label, (count, seconds, tokens) in times.items():
        rates = f"{seconds / count:6.2f} s a completion{tokens / seconds:7.1f} tokens/s"
        print(f"{label:28}{rates}{peer[1] / peer[0] * count / seconds:6.1f}x")

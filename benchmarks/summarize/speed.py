"""The time for a meeting's minutes, beside the paper's pipeline on transformers.

python -m benchmarks.summarize.speed MEETINGS.jsonl.gz

Both use the shipped summariser and encoder. The paper's is given every advantage: it decodes
greedily where ours keeps four beams, it works in batches, and it has our detector, which flags
fewer sentences.
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import HEXAD, arguments, timed
from hexad.files import Source
from hexad.records import json_records

PAPER = {
    "segmenter": "turn",
    "wording": "neighbourhood",
    "action_driven": True,
    "merge": "recursive",
}
MEETINGS = 2


def scaling(meetings: list[dict], folder: Path) -> None:
    """Whole commands. They run first, while this process is small: a child's peak includes it."""
    words = [sum(len(x["text"].split()) for x in m["utterances"]) for m in meetings]
    usual = meetings[sorted(range(len(words)), key=words.__getitem__)[len(words) // 2]]
    joined = [utterance for meeting in meetings for utterance in meeting["utterances"]]
    one = usual["utterances"]
    for name, said in (("warm-up", one[:9]), ("one", one), ("ten times", joined[: 10 * len(one)])):
        (folder / "m.jsonl").write_text(json.dumps({"utterances": said}))
        seconds, peak = timed(HEXAD, "score", "meeting-minutes", folder / "m.jsonl")
        count = sum(len(x["text"].split()) for x in said)
        print(f"{name:12}{count:8,} words{seconds:8.1f} s{peak:8.0f} MB", flush=True)


def against_the_paper(meetings: list[dict]) -> None:
    from dataclasses import replace

    from hexad.models.store import Store
    from hexad_summarize import networks
    from hexad_summarize.config import MinutesConfig
    from hexad_summarize.detection.detector import Detector, Framer
    from hexad_summarize.minutes.pipeline import write_minutes
    from hexad_summarize.minutes.task import MeetingMinutes
    from hexad_summarize.writing.backends import LocalSummarizer

    bundle, task = Store().open("meeting-minutes"), MeetingMinutes()
    task.load(bundle, "cpu")
    design, ours = MinutesConfig.of(bundle), task.models(task.options(local=True))
    tokenizer, encode = networks.torch_encoder(design.encoder, bundle, "cpu")
    generator = networks.torch_generator(design.summariser.network, bundle, "cpu", beams=1)
    on_torch = replace(
        ours,
        scorer=replace(ours.scorer, detector=Detector.of(bundle, Framer(tokenizer), encode)),
        summarizer=LocalSummarizer(design.summariser, *generator),
    )
    said = [task.input(**meeting).utterances for meeting in meetings]
    seconds = {}
    for name, models, options in (
        ("Hexad", ours, {}),
        ("the paper on transformers", on_torch, PAPER),
    ):
        write_minutes(said[0][:20], models, task.options(**options))
        start = time.perf_counter()
        for utterances in said:
            write_minutes(utterances, models, task.options(**options))
        seconds[name] = (time.perf_counter() - start) / len(said)
        print(f"{name:28}{seconds[name]:8.1f} s a meeting{seconds[name] / seconds['Hexad']:6.1f}x")


if __name__ == "__main__":
    given = [dict(record.fields) for record in json_records(Source.of(arguments()[0]))]
    with TemporaryDirectory() as scratch:
        scaling(given, Path(scratch))
    against_the_paper(given[:MEETINGS])

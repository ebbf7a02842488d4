"""Each task's inputs for timing: its example, and a large one that no speed was tuned to."""

import csv
import gzip
import json
import shutil
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.common import EXAMPLES, HERE, simulated_genes
from hexad.models import registry

# Each task's peer: a script here, and its arguments, with {} for the data's folder.
GENES = "{}/splice/genes/human_lrg"
PEERS = {
    "splice-sites": f"splice.speed {GENES}.fa.gz",
    "splice-variants": f"splice.variants_speed {GENES}.fa.gz {GENES}.gtf.gz",
    "hic-tads": "hic.speed domains",
    "eeg-motor": "eeg.speed trials {}/eeg/motor/eegmmidb_epochs/*.npz",
    "meeting-minutes": "summarize.speed {}/meetings/ami_dev.jsonl.gz",
    "rst-complete": f"generation.speed {HERE.parent}/training/data/discourse/en_test_prompts.tsv"
    " {}/discourse/en_gum_dev_segments.jsonl.gz",
    "text-classify": "text_defense.classify_speed text-classify {}/text/sst2_test.jsonl.gz 100",
    "text-audit": "text_defense.audit_speed {}/text/poisoned_sst2_syntactic_train.jsonl.gz",
}


def _rows(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt") as file:
        return list(
            csv.DictReader(file, delimiter="\t") if ".tsv" in path.name else map(json.loads, file)
        )


def _jsonl(folder: Path, rows: Iterable[dict[str, Any]], count: float, *fields: str) -> list[Path]:
    some = ({name: row[name] for name in fields} for row in islice(cycle(rows), round(count)))
    (path := folder / "records.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in some))
    return [path]


def _days(folder: Path, hours: int) -> list[Path]:
    from tests.support import simulated_eeg as eeg

    onsets = [hours * share for share in (0.1, 0.4, 0.65, 0.9) if hours > 1]
    eeg.write_days(folder, hours, onsets, True, 0, eeg.CHANNELS, 128, hours)
    return list(folder.glob("*.edf"))


def small(task: str, data: Path, folder: Path) -> list[Path]:
    kind = registry.load_task(task)
    if task == "splice-variants":  # the example is of another reference
        return large(task, data, folder, 0.001)
    if task == "eeg-seizure":
        return [EXAMPLES / "eeg" / "hands.edf"]
    return [EXAMPLES / name for name in kind.example_files] or _jsonl(
        folder, [kind.example], 1, *kind.example
    )


def large(task: str, data: Path, folder: Path, share: float) -> list[Path]:
    match task:
        case "splice-sites":
            return [simulated_genes(folder / "genes.fa", 25 * share)]
        case "splice-variants":
            from benchmarks.splice.variants_speed import simulate
            from hexad.files import Source
            from hexad_splice.formats.fasta import checked_sequences
            from hexad_splice.formats.gtf import read_transcripts

            fasta, gtf = (Source.of(f"{GENES.format(data)}.{x}.gz") for x in ("fa", "gtf"))
            bases = {name: text for name, _, text in checked_sequences([fasta])}
            return [simulate(folder / "exome.vcf", bases, read_transcripts(gtf), int(6000 * share))]
        case "splice-window":
            rows = _rows(data / "splice/windows400/worm.tsv.gz")
            return _jsonl(folder, rows, 30_000 * share, "sequence")
        case "exon-class":
            rows = _rows(data / "exons/hexevent_exons.tsv.gz")
            return _jsonl(folder, rows, 20_000 * share, "sequence")
        case "hic-tads" | "hic-forecast" | "hic-changes":
            from benchmarks.hic.genome import write_genome

            size, days = {"hic-tads": (1, 1), "hic-changes": (0.5, 2)}.get(task, (0.06, 3))
            return [
                write_genome(folder / f"day{n}.cool", size * share, 2 + n / 5, n)
                for n in range(days)
            ]
        case "eeg-motor" | "eeg-finger":
            paths = sorted((data / "eeg/motor/eegmmidb_epochs").glob("*.npz"))
            some = enumerate(islice(cycle(paths), round(50 * share)))
            # Under new names, or a run would take a file's second turn from its journal.
            return [Path(shutil.copy(path, folder / f"{n}-{path.name}")) for n, path in some]
        case "eeg-seizure":
            return _days(folder, round(10 * share))
        case "meeting-minutes":
            said = [
                x for row in _rows(data / "meetings/icsi_dev.jsonl.gz") for x in row["utterances"]
            ]
            kept = [{"speaker": x["speaker"], "text": x["text"]} for x in said[: int(1500 * share)]]
            return _jsonl(folder, [{"utterances": kept}], 1, "utterances")
        case "rst-parse":
            texts = (row["text"] for row in _rows(data / "text/agnews_test.jsonl.gz"))
            whole = {"text": "\n\n".join(islice(texts, round(60 * share)))}
            return _jsonl(folder, [whole], 1, "text")
        case "rst-relation":
            rows = _rows(data / "discourse/es_sctb_test_relations.jsonl.gz")
            return _jsonl(folder, rows, 300 * share, "left", "right")
        case "rst-complete":
            texts = (row["text"].split()[:8] for row in _rows(data / "text/agnews_test.jsonl.gz"))
            rows = [{"prompt": " ".join(x) + ",", "relation": "cause"} for x in islice(texts, 20)]
            return _jsonl(folder, rows, 20 * share, "prompt", "relation")
        case "text-classify":
            return _jsonl(folder, _rows(data / "text/sst2_test.jsonl.gz"), 300 * share, "text")
        case "text-audit":
            rows = _rows(data / "text/agnews_test.jsonl.gz")
            return _jsonl(folder, rows, 2500 * share, "text", "label")
    raise SystemExit(f"{task} has no workload; add one")

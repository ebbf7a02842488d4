"""How 0.1.0.tar.xz was made. It runs only on that release, commit 08ae6e5, from its checkout:

PYTHONPATH=tests:tests/training:tests/plugin python make_0_1_0.py FOLDER

The archive has `home/`, a HEXAD_HOME; `inputs/`; and `expected/`, what the release answered.
The training data is simulated or invented. The splice bundles are copies of those that it shipped.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import httpx
import simulated_eeg as eeg
import simulated_hic as hic
import test_discourse
import test_splice_models
import test_text
import transformers
from hexad.store import Store
from hexad.training import train

from hexad.files import Source
from hexad_training.summarize import bases
from support import EXAMPLES, HEXAD, PLUGIN, ROOT, add_toy, hexad, serving, until

os.chdir(sys.argv[1])  # so that the manifests hold no absolute path
HOME, INPUTS, EXPECTED = (Path(x).absolute() for x in ("home", "inputs", "expected"))
os.environ["HEXAD_HOME"] = str(HOME)
for folder in (INPUTS, EXPECTED):
    folder.mkdir(exist_ok=True)
for name in [
    "fos.fa",
    "splice/fos.vcf",
    "splice/fos.gtf",
    "splice/exons.bed",
    "splice/windows.csv",
]:
    shutil.copy(EXAMPLES / name, INPUTS)
for name in ["meetings/standup.vtt", "text/diners.csv", "text/reviews.csv", "discourse/launch.txt"]:
    shutil.copy(EXAMPLES / name, INPUTS)
cases = {}


def keep(name, *arguments, recipe=None, data=(), **options):
    """Train `old-NAME`, or copy the shipped NAME, and note what it answers."""
    if not (HOME / "models" / f"old-{name}").exists():
        if data:
            sources = [x if isinstance(x, Source) else Source.of(x) for x in data]
            train(recipe or name, sources, f"old-{name}", options)
        else:
            shutil.copytree(Store().locate(name).parent, HOME / "models" / f"old-{name}")
    if not (path := EXPECTED / f"{name}.jsonl").exists():
        subprocess.run(
            [HEXAD, "score", f"old-{name}", *arguments, "-o", path], cwd=INPUTS, check=True
        )
    cases[name] = arguments


hexad("references", "add", "fos", INPUTS / "fos.fa", INPUTS / "fos.gtf")
REFERENCE = ("--set", "reference=fos")
keep("splice-sites", "fos.fa")
keep("splice-variants", "fos.vcf", *REFERENCE)
keep("splice-window", "windows.csv")
keep("exon-class", "exons.bed", *REFERENCE)
short = {"pretrain": 2, "contrastive": 2, "finetune": 40, "length": 20, "width": 32}
keep("simcsp", "windows.csv", data=test_splice_models.windows(Path("w.csv")), **short)
exons = test_splice_models.exons(Path("e.tsv"))
keep("aspect", "exons.bed", *REFERENCE, data=exons, effort=0.02, branches="transformer")

for seed, name in enumerate("ab"):
    if not Path(name).exists():
        hic.write_series(Path(name), size=130, seed=seed, contrasts=(2, 2.2, 2.4, 2.6, 2.8))
maps = [Path(shutil.copy(x, INPUTS)).name for x in sorted(Path("a").iterdir())[:3]]
keep("hic-tads", maps[2])
keep("hic-forecast", *maps)
keep("hicforecast", *maps, data=["a", "b"], steps=4, batch=2, patch=32, size=0.1)

epochs = [eeg.write_epochs(Path("p.npz"), runs=2, trials=20, effect=0.1, potential=30)]
eeg.write_epochs(INPUTS / "trials.npz", 2, runs=1, trials=8, effect=0.1, potential=30)
few = {"data": epochs, "channels": "C3,Cz,C4"}
keep("eeg-motor", "trials.npz", **few)
keep("eeg-finger", "trials.npz", **few)
keep("wpd-csp-pso", "trials.npz", **few, particles=5, rounds=3, ica=False)
keep("conv-transformer", "trials.npz", **few, steps=5, layers=1, start=0.4, end=0.9)
keep("cnn3d-gru", "trials.npz", data=epochs, steps=5, end=1.4, ica=False)
days = [Path(name) for name in ("day1", "day2")]
for seed, day in enumerate(days):
    if not day.exists():
        eeg.write_days(day, 6, [1.5, 4.5], 3, seed=seed)
if not (INPUTS / "minutes.edf").exists():
    import numpy as np

    signal_ = eeg.background(np.random.default_rng(0), 2, 64 * 180)
    eeg.write_edf(INPUTS / "minutes.edf", signal_, names=("F7-T7", "C3-P3"), rate=64)
keep("eeg-seizure", "minutes.edf", data=days)
keep("cnn-lstm", "minutes.edf", data=days, steps=5)


class Here:
    def mktemp(self, name):
        return Path(name)


tiny = test_text.tiny.__wrapped__(Here())
reviews = test_text.written(Path("rows.jsonl"), test_text.ROWS)
test_text.written(INPUTS / "texts.jsonl", test_text.ROWS[:6])
keep("text-classify", "texts.jsonl", data=[reviews], steps=10, filler_steps=5, **tiny)
keep("text-audit", "diners.csv")

words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", ".", *test_discourse.LINKS]
words += sorted(set(" ".join(test_discourse.EVENTS).split()))
shape = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=2, **shape)
transformers.BertModel(config).save_pretrained("encoder")
transformers.BertTokenizer({x: n for n, x in enumerate(words)}).save_pretrained("encoder")
test_text.written(INPUTS / "pairs.jsonl", [{"left": "we left,", "right": "because it rained."}])
bank = test_discourse.treebank.__wrapped__(Path())
keep("rst-relation", "pairs.jsonl", data=bank, encoder="encoder", steps=100)

bases.ENCODER = bases.EMBEDDER.model_copy(update={"role": "encoder"})
rows = (ROOT / "training/data/meetings/invented_train.jsonl").read_text().splitlines()
Path("meetings.jsonl").write_text("\n".join(rows[:30]))
small = {"detector_steps": 60, "summariser_steps": 0, "summariser": "google/flan-t5-small"}
keep("meeting-minutes", "standup.vtt", data=["meetings.jsonl"], **small)

JOBS = {
    "splice-sites": ("fos.fa", {}, "bed"),
    "splice-variants": ("fos.vcf", {"reference": "fos"}, "csv"),
    "meeting-minutes": ("standup.vtt", {}, "md"),
    "text-classify": ("reviews.csv", {}, "csv"),
    "text-audit": ("diners.csv", {}, "csv"),
}
jobs = {}
add_toy(HOME, "toy-echo")
test_text.written(INPUTS / "numbers.jsonl", [{"text": str(n)} for n in range(64 * 8)])
with serving(**PLUGIN) as server, httpx.Client(base_url=server.url, timeout=600) as http:

    def submit(model, file, options):
        files = {"files": (file, (INPUTS / file).read_bytes())}
        data = {"options": json.dumps(options)}
        return http.post(f"/v1/models/{model}/jobs", files=files, data=data).json()["id"]

    for model, (file, options, other) in JOBS.items():
        job = submit(model, file, options)
        until(lambda job=job: http.get(f"/v1/jobs/{job}").json()["status"] == "done", 600)
        (EXPECTED / f"job-{model}.jsonl").write_bytes(http.get(f"/v1/jobs/{job}/result").content)
        jobs[model] = job, other
    half_done = submit("toy-echo", "numbers.jsonl", {"seconds": 0.6})
    until(lambda: http.get(f"/v1/jobs/{half_done}").json()["records"] >= 64 * 4)
    os.kill(server.process.pid, signal.SIGKILL)

command = [HEXAD, "score", "toy-echo", "-", "-o", "out.jsonl", "--set", "seconds=0.6"]
with (INPUTS / "numbers.jsonl").open() as given:
    killed = subprocess.Popen(command, stdin=given, env=os.environ | PLUGIN)
until(lambda: [x for x in HOME.glob("scoring/*.sqlite") if x.stat().st_size > 20_000])
until(lambda: not list(HOME.glob("scoring/*-journal")))
killed.kill()

index = {"models": cases, "jobs": jobs, "half_done_job": half_done}
(EXPECTED / "index.json").write_text(json.dumps(index, indent=1))
with tarfile.open("0.1.0.tar.xz", "w:xz", preset=9) as archive:
    for folder in ("home/models", "home/references", "home/jobs", "home/scoring", INPUTS, EXPECTED):
        archive.add(os.path.relpath(folder))

"""The splice-sites recipe, on simulated genes unless a test says otherwise."""

import json
import subprocess
import time

import numpy as np
import pytest
import torch

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Store
from hexad.scoring import train
from hexad_training.common import trainer
from hexad_training.splice import data as dataset
from hexad_training.splice import metrics
from hexad_training.splice.splits import split
from support import HEXAD, hexad, lines
from support.simulated_genes import simulate


def load(paths):
    return dataset.load([Source.of(path) for path in paths], [], None)


@pytest.mark.slow
def test_train_resume_evaluate_score_and_train_on(tmp_path, home):
    data = simulate(tmp_path)
    command = [
        "train",
        "splice-sites",
        *data,
        "--name",
        "sim",
        "--set",
        "test=1",
        "--set",
        "effort=0.5",
    ]
    killed = subprocess.Popen([HEXAD, *command], stderr=subprocess.DEVNULL)
    while not list(home.glob("runs/*/proposer.safetensors")):
        assert killed.poll() is None
        time.sleep(0.02)
    killed.kill()
    killed.wait()
    assert "sim" not in Store().names()

    done = hexad(*command)
    report = json.loads(done.out)
    assert "proposer: resuming" in done.err and not list(home.glob("runs/*"))
    assert (
        report["model"] == "sim" and "transcripts of chr1 (10 genes, 80 sites)" in report["split"]
    )
    assert report["metrics"]["top_k"] > report["baseline"]["top_k"] + 0.1

    # Given all its data again, and no table, it still scores only what it did not learn from.
    again = json.loads(hexad("evaluate", "sim", *data[:2]).out)
    assert again["metrics"] == report["metrics"] and "leaving out 50" in again["split"]
    sites = lines(hexad("score", "sim", data[0]).out)[0]["sites"]
    assert {site["strand"] for site in sites} == {"+", "-"}

    more = simulate(tmp_path, seed=1, records=12)[:2]
    given = {"base": "sim", "effort": 0.1}
    tuned = train.train("splice-sites", [*map(Source.of, more)], "more", given).manifest
    assert tuned.report.split.startswith("by record") and tuned.base == f"sim@{report['version']}"
    fresh = [*map(Source.of, simulate(tmp_path, seed=2)[:2])]
    before, after = (train.evaluate(x, fresh, {}).metrics["top_k"] for x in ("sim", "more"))
    assert after > before - 0.05
    with pytest.raises(BadInput, match="learnt from every gene"):
        train.evaluate("more", [*map(Source.of, data)], {"test": "chr2"})


def test_a_resumed_stage_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", -1)

    def fit(folder, stop_after=None):
        torch.manual_seed(0)
        module, steps = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(3, 1)), []

        def loss(random, step):
            if len(steps) == stop_after:
                raise KeyboardInterrupt
            steps.append(1)
            return module(torch.tensor(random.random((4, 3), np.float32))).square().mean()

        trainer.Trainer(tmp_path / folder, "cpu", 0).fit("stage", module, loss, 20, 0.1)
        return module[1].weight.tolist(), len(steps)

    weights, _ = fit("straight")
    with pytest.raises(KeyboardInterrupt):
        fit("broken", stop_after=8)
    assert fit("broken") == (weights, 12)


def test_held_out_genes_stay_out_of_every_source(tmp_path):
    paths = simulate(tmp_path)
    genes = load(paths).genes
    rows = ["chrom,exon_length,sequence"]
    # A test gene's exon under a wrong name, another exon on the test chromosome, and one to keep.
    for locus, chrom in ((genes[0], "chr9"), (genes[2], "1"), (genes[4], "chr3")):
        start, end = locus.transcripts[0][1]
        rows.append(
            f"{chrom},{end - start},"
            + "".join("ACGT"[c] for c in locus.codes[start - 75 : end + 75])
        )
    (tmp_path / "exons.csv").write_text("\n".join(rows))
    parts = split(load([*paths, tmp_path / "exons.csv"]), "chr1", "chr2", 0, set())
    assert [x.group for x in parts.exons] == ["chr3"]
    assert [{x.group for x in part} for part in (parts.test, parts.tune, parts.train)] == [
        {"chr1"},
        {"chr2"},
        {"chr3", "chr4", "chr5", "chr6"},
    ]


def test_fragments_give_their_whole_exons_once(tmp_path):
    text = "C" * 20 + "GT" + "T" * 30 + "AG" + "A" * 40 + "GT" + "C" * 30 + "AG" + "C" * 9
    row = f"chr3\t20,94\t52,126\t{text}\n"
    (table := tmp_path / "pieces.tsv").write_text("chrom\tdonors\tacceptors\tsequence\n" + row * 2)
    paths = [*simulate(tmp_path, records=6), table]
    (exon,) = load(paths).exons
    assert (exon.group, set(exon.exons)) == ("chr3", {(54, 94)})
    table.write_text(table.read_text().replace("20,94", "20,940"))
    with pytest.raises(BadInput, match=r"pieces\.tsv, row 2: a site lies outside"):
        load(paths)


@pytest.mark.parametrize(
    ("index", "change", "message"),
    [
        (
            0,
            lambda text: text.replace("\n", "\nA").removesuffix("A").replace("A>", ">"),
            "another assembly",
        ),
        (0, lambda text: text.replace(">r", ">contig"), "records that the FASTA lacks"),
        (0, lambda text: text[:-3000], "'r29': an exon ends at"),
        (0, lambda text: text + ">R1\nACGT", "another record has this name"),
        (2, lambda text: text.replace("r7\tchr2\n", ""), "'r7': the table gives it no chrom"),
        (2, lambda text: text.replace("chrom", "clade\tspecies"), "one of: clade, species"),
    ],
)
def test_data_that_does_not_fit_together_is_refused(tmp_path, index, change, message):
    paths = simulate(tmp_path)
    paths[index].write_text(change(paths[index].read_text()))
    with pytest.raises(BadInput, match=message):
        load(paths)


def test_metrics_count_sites_that_were_never_called():
    scored = metrics.Scored(np.array([0.9, 0.8, 0.7, 0.2]), np.array([True, False, True, True]), 4)
    found = metrics.measure({"donor": scored, "acceptor": scored._replace(total=3)})
    assert (found["top_k_donor"], found["top_k_acceptor"]) == (0.75, 0.6667)
    assert (found["precision"], found["recall"]) == (0.6667, 0.5714)


@pytest.mark.slow
def test_the_shipped_model_scores_as_its_manifest_says_on_real_genes(shared):
    data = [
        shared / "splice" / "genes" / f"human_lrg.{suffix}" for suffix in ("fa.gz", "gtf.gz", "tsv")
    ]
    report = json.loads(hexad("evaluate", "splice-sites", *data).out)
    assert "transcripts of chr1, chr5" in report["split"] and report["metrics"]["top_k"] >= 0.9
    assert report["metrics"] == pytest.approx(
        Store().open("splice-sites").manifest.report.metrics, abs=2e-3
    )


@pytest.mark.parametrize("sizes", [(27, 1, 1, 1), (10, 10, 10), (28, 1, 1), (1,) * 30])
def test_the_default_split_fills_all_three_sets_however_uneven_the_groups(tmp_path, sizes):
    paths = simulate(tmp_path)
    groups = np.repeat(range(len(sizes)), sizes)
    paths[2].write_text("record,group\n" + "".join(f"r{n},g{g}\n" for n, g in enumerate(groups)))
    parts = split(load(paths), None, None, 0, set())
    assert parts.test and parts.tune and len(parts.train) >= max(len(parts.test), len(parts.tune))


def test_species_keep_their_records_and_groups_apart(tmp_path):
    files = [*simulate(tmp_path), *simulate(tmp_path, seed=1, records=3)[:2]]
    data = dataset.load_species([*map(Source.of, files)], [], None)
    parts = split(data, "sim0:1,sim1:r0", "sim0:chr2", 0, set())
    assert {x.group for x in parts.test} == {"sim0:chr1", "sim1:r0"}
    assert sum(x.species == "sim1" for x in parts.train) == 4 * 3  # its four genes, repeated

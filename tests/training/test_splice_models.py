"""The recipes that build on the scanner, and the papers', on simulated data unless one says so."""

import json

import numpy as np
import pytest
import transformers
from sklearn.ensemble import GradientBoostingClassifier

from hexad import runtime
from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.records import as_record
from hexad.scoring import train as training
from hexad_splice.variants.trees import DEPTH, TREES
from hexad_training.common import trainer
from hexad_training.splice import labelled, window_data
from hexad_training.splice.variants import calibration
from support import FOS_FILE
from support.simulated_genes import simulate


def bases(random, length):
    return "".join(random.choice(list("ACGT"), length))


def windows(path, rows=600, shift=0):
    """Half are sites, whose GT has CCC before it and TTT after."""
    random, text = np.random.default_rng(0), ["chrom,label,sequence"]
    for n in range(rows):
        middle = "CCCGTTTT" if n % 2 else bases(random, 3) + "GT" + bases(random, 3)
        sequence = bases(random, 67 + shift) + middle + bases(random, 65 - shift)
        text.append(f"chr{n // 2 % 5 + 1},{n % 2},{sequence}")
    path.write_text("\n".join(text))
    return [Source.of(path)]


def exons(path):
    """Cassettes are short, and alt3 exons start with another AG."""
    random, text = np.random.default_rng(0), ["chrom\tlabel\tsequence"]
    for n in range(360):
        label = ("constitutive", "cassette", "alt3")[n % 3]
        exon = ("CAG" if label == "alt3" else "GCC") + bases(random, 30 if n % 3 == 1 else 120)
        sequence = f"{bases(random, 60)}TTTTTTTTTTTTCAG{exon}GT{bases(random, 73)}"
        text.append(f"{n // 3 % 4 + 1}\t{label}\t{sequence}")
    path.write_text("\n".join(text))
    return [Source.of(path)]


def agrees_on_torch(bundle, record, monkeypatch, **given):
    """The export and the Torch weights, which a GPU would run, give the same output."""

    def output():
        model = Model(bundle)
        ((batch, _),) = model.batches([as_record(record, "test")])
        model.predict(batch, model.task.options.parse(given, local=True))
        found = batch[0].output
        return found.alleles[0].delta if "reference" in given else found.scores

    exported = output()
    checksums = {x: y for x, y in bundle.manifest.checksums.items() if not x.endswith(".onnx")}
    monkeypatch.setattr(bundle.manifest, "checksums", checksums)
    monkeypatch.setattr(runtime, "onnx_graph", None)
    return output() == pytest.approx(exported, abs=2e-4)


def first(source):
    return {"sequence": source.path.read_text().split()[-1].split(",")[-1]}


def test_a_window_model_learns_and_is_scored_only_on_what_it_has_not_met(tmp_path, monkeypatch):
    data = windows(tmp_path / "w.csv", shift=-1)
    bundle = training.train("splice-window", data, "mine", {"test": "1", "effort": 0.2})
    report = bundle.manifest.report
    assert "scored on 120 rows of chr1" in report.split and report.metrics["f1"] > 0.9
    again = training.evaluate("mine", data, {})
    assert again.metrics == report.metrics and "leaving out 480" in again.split
    assert agrees_on_torch(bundle, first(data[0]), monkeypatch, position=70)


def test_windows_cut_from_genes_are_balanced_where_they_are_scored(tmp_path):
    data = window_data.load_windows([*map(Source.of, simulate(tmp_path))], None, False, 0).windows
    parts = labelled.divide(data, labelled.Tuning(test="chr1", tune="chr2"))
    assert [(x.label == "site").mean() for x in (parts.test, parts.tune)] == [0.5, 0.5]
    assert (parts.train.label == "site").mean() < 0.2
    assert set(parts.train.group) == {"chr3", "chr4", "chr5", "chr6"}


def test_rows_with_no_group_are_split_by_junction(tmp_path):
    rows = [x.partition(",")[2] for x in windows(tmp_path / "w.csv")[0].path.read_text().split()]
    (tmp_path / "twice.csv").write_text("\n".join(rows + rows[1:]))
    data = window_data.load_windows([Source.of(tmp_path / "twice.csv")], None, False, 0).windows
    train, tune, test, words = labelled.divide(data, labelled.Tuning())
    assert words.startswith("by row") and len(train) + len(tune) + len(test) == 1200
    assert not set(test.mark) & set(train.mark)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(",1,", ",maybe,", "row 3: the label 'maybe'"), (",1,", ",acceptor,", "row 3: .* kind donor")],
)
def test_a_bad_window_label_is_named(tmp_path, old, new, message):
    (source,) = windows(tmp_path / "w.csv")
    source.path.write_text(source.path.read_text().replace(old, new))
    with pytest.raises(BadInput, match=message):
        window_data.load_windows([source], None, False, 0)


@pytest.mark.slow
def test_simcsp_resumes_in_any_stage_and_reports_the_papers_measures(tmp_path, monkeypatch):
    data, save = windows(tmp_path / "w.csv"), trainer._save
    given = {"pretrain": 4, "contrastive": 4, "finetune": 120, "length": 20, "width": 32}
    straight = training.train("simcsp", data, "straight", given)

    def interrupt(path, module, optimizer, step):
        save(path, module, optimizer, step)
        if (path.stem, step) == ("contrastive", 3):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "CHECKPOINT_SECONDS", -1)
        patch.setattr(trainer, "_save", interrupt)
        training.train("simcsp", data, "resumed", given)
    resumed = training.train("simcsp", data, "resumed", given)
    for name in ("weights.safetensors", "probes.json"):
        assert resumed.read(name) == straight.read(name)
    metrics, start = resumed.manifest.report.metrics, resumed.manifest.report.baseline
    assert (
        metrics["f1"] > 0.9 and metrics["sccs"] > start["sccs"] + 0.3 and "nmi_layer_2" in metrics
    )
    assert len(json.loads(resumed.read("probes.json"))) == 7
    assert resumed.read("probes.png").startswith(b"\x89PNG")
    assert agrees_on_torch(resumed, first(data[0]), monkeypatch)


def test_simcsp_takes_a_k_mer_bert_from_a_folder(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(a + b for a in "ACGT" for b in "ACGT")]
    folder, vocabulary = tmp_path / "dnabert", {x: n for n, x in enumerate(words)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=21, intermediate_size=32, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    given = {"base": str(folder), "contrastive": 0, "finetune": 0, "length": 20, "effort": 0.01}
    manifest = training.train("simcsp", windows(tmp_path / "w.csv"), "mine", given).manifest
    assert (manifest.base, manifest.config["bert"]["word"]) == ("dnabert", 2)
    assert str(tmp_path) not in json.dumps(manifest.config)


@pytest.mark.parametrize(
    ("recipe", "given"),
    [
        ("exon-class", {"effort": 0.4}),
        ("aspect", {"effort": 0.2, "classes": "cassette,constitutive"}),
    ],
)
@pytest.mark.slow
def test_exon_models_learn_planted_classes(tmp_path, monkeypatch, recipe, given):
    data = exons(tmp_path / "e.tsv")
    bundle = training.train(recipe, data, "mine", {"test": "chr1", **given})
    report = bundle.manifest.report
    assert report.metrics["auc_cassette"] > 0.9 and report.split.endswith("rows of 1")
    assert ("auc_alt3" in report.metrics) == ("classes" not in given)
    assert training.evaluate("mine", data, {}).metrics == pytest.approx(report.metrics, abs=0.02)
    assert agrees_on_torch(bundle, first(data[0]), monkeypatch)


@pytest.mark.parametrize("branch", ["cnn", "transformer"])
def test_each_branch_of_aspect_runs_alone(tmp_path, branch):
    given = {"branches": branch, "effort": 0.01}
    weights = training.train("aspect", exons(tmp_path / "e.tsv"), "mine", given).read(
        runtime.WEIGHTS
    )
    assert [x for x in ("cnn", "transformer") if f"branches.{x}".encode() in weights] == [branch]


def test_a_variant_model_is_trained_from_genes(tmp_path, monkeypatch):
    data = [*map(Source.of, simulate(tmp_path, records=12))]
    bundle = training.train("splice-variants", data, "mine", {"test": "1", "effort": 0.05})
    assert "scored inside the transcripts of chr1" in bundle.manifest.report.split
    assert training.evaluate("mine", data, {}).metrics == bundle.manifest.report.metrics
    variant = {"chrom": "FOS", "pos": 2035, "ref": "G", "alt": "A"}
    assert agrees_on_torch(bundle, variant, monkeypatch, reference=str(FOS_FILE))


def measurements(folder, fasta, gtf):
    """Patients' variants in four genes, of which the broken donors disrupt; and every table."""
    texts, random = fasta.read_text().split()[1::2], np.random.default_rng(0)
    variants = []
    for record, _, _, _, end, _, strand, *_ in map(str.split, gtf.read_text().splitlines()[:40]):
        text = texts[int(record[1:])]
        for at, disrupts in ((int(end), 1), (int(end) + 40, 0)):
            if strand == "+" and text[int(end) :].startswith("GT"):
                alt = "C" if text[at] != "C" else "A"
                variants.append(f"{record} {at + 1} . {text[at]} {alt} . . SDV={disrupts}")
    minigene = f"{bases(random, 30)}TTTTTTTCAG{bases(random, 60)}GTAAGT{bases(random, 30)}"
    tables = {
        "patients.vcf": variants,
        "branch.csv": [
            "branchpoints,sequence",
            *(f"50,{bases(random, 73)}AG{'C' * 20}" for _ in "ab"),
        ],
        "donors.csv": ["sequence,one_psi,two_psi", "CAGGTAAGT,100,", "TTTGTCCCC,0,2"],
        "random.csv": ["psi,sequence", *(f"{n / 9},{bases(random, 30)}" for n in range(9))],
        "hexamers.csv": ["hexamer,score", "GAAGAA,0.9"],
        "weak.csv": ["chrom,start,end,ef_5,sequence", f"chr9,1,60,0.2,{minigene}CCCC"],
        "minigenes.csv": [
            "exon_start,exon_end,offset,alt,delta_psi,sequence",
            *(f"40,100,{at},C,{fall},{minigene}" for at, fall in ((104, -0.8), (70, 0))),
        ],
    }
    for name, rows in tables.items():
        (folder / name).write_text("\n".join(rows))
    return [Source.of(folder / name) for name in tables]


def test_stored_trees_give_scikit_learns_probabilities_outside_minigenes():
    features = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    features[:, -1] = features[:, -1] > 0
    model = GradientBoostingClassifier(n_estimators=20, max_depth=DEPTH, init="zero")
    model.fit(features, features.sum(1) > 1)
    assert model.feature_importances_[-1] > 0
    features[:, -1] = 0
    stored = calibration.patient_trees(model)
    assert stored(features[:, :-1]) == pytest.approx(model.predict_proba(features)[:, 1])


@pytest.mark.slow
def test_measured_variants_are_learnt_from_and_reported_by_gene(tmp_path, monkeypatch):
    genes = simulate(tmp_path, records=18)
    measured, genes = measurements(tmp_path, *genes[:2]), [*map(Source.of, genes)]
    bundle = training.train("splice-variants", genes + measured, "mine", {"effort": 0.03})
    report = bundle.manifest.report
    assert report.split.startswith("cross-validation by gene") and "of 4 genes" in report.split
    assert report.metrics["recall_at_0.5"] == 1 and report.metrics["auc"] > 0.9
    again = training.evaluate("mine", [measured[0], *genes[:2]], {})
    assert "have their cross-validated scores" in again.split
    assert again.metrics["auc"] == pytest.approx(report.metrics["auc"], abs=0.01)
    assert TREES not in bundle.manifest.checksums  # the variants are too few
    monkeypatch.setattr(calibration, "FEWEST_FOR_TREES", 0)
    monkeypatch.setattr(calibration, "TREE_COUNT", 5)
    bundle = training.train("splice-variants", genes + measured[:1], "mine", {"effort": 0.01})
    measured[0].path.write_text("r0 5 . N A . . DP=3")
    with pytest.raises(BadInput, match=r"patients.vcf, line 1: .* SDV=0 or 1"):
        training.train("splice-variants", genes + measured, "mine", {})
    more = training.train("splice-variants", genes, "more", {"effort": 0.01, "base": "mine"})
    assert all(more.read(x) == bundle.read(x) for x in ("calibrator.onnx", TREES))
    variant = {"chrom": "FOS", "pos": 2578, "ref": "G", "alt": "A"}
    assert agrees_on_torch(bundle, variant, monkeypatch, reference=str(FOS_FILE))


@pytest.mark.slow
def test_the_shipped_models_hold_their_figures_on_real_data(shared):
    def scores(model, *names):
        return training.evaluate(model, [Source.of(shared / x) for x in names], {}).metrics

    genes = [f"splice/genes/human_lrg.{suffix}" for suffix in ("fa.gz", "gtf.gz")]
    variants = scores("splice-variants", "splice/variants/mfass_on_lrg.vcf", *genes)
    assert variants["average_precision"] > 0.43
    assert scores("splice-window", "splice/windows400/worm.tsv.gz")["f1"] > 0.94
    stored = Store().open("exon-class").manifest.report.metrics
    assert scores("exon-class", "exons/hexevent_exons.tsv.gz") == pytest.approx(stored, abs=5e-3)

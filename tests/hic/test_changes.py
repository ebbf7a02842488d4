import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from hexad.files import Source
from hexad.scoring import train
from hexad_hic.changes import design, statistics
from hexad_hic.changes.contrast import Balanced, Flanks
from hexad_hic.changes.writers import WRITERS
from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import balanced_bias
from support import EXAMPLES
from support.simulated_hic import CONTROL, TREATED, insulated, write_cool
from support.simulated_hic import RESOLUTION as R

FILES = sorted((EXAMPLES / "hic-changes").glob("*.cool"))
PLANTED = {40: "vanishes", 76: "strengthens", 131: "appears", 168: "weakens"}


def changes(result):
    assert result.output, result.error
    return {x.position // R: x.change for x in result.output.boundaries if x.change != "none"}


def written(name, results):
    WRITERS[name].write(results, out := io.BytesIO())
    return out.getvalue()


def test_the_example_gives_its_four_changes_in_each_view(score):
    (result,) = score("hic-changes", *FILES)
    assert changes(result) == PLANTED
    assert [(x.name, len(x.maps)) for x in result.output.conditions] == [
        ("control", 2),
        ("treated", 2),
    ]
    (counted,) = result.output.comparisons
    assert (counted.tested, counted.appears, counted.weakens, result.output.notes) == (10, 1, 1, [])
    first = written("bed", [result]).decode().splitlines()[0].split("\t")
    assert first[:4] == ["chr1", "1580000", "1620000", "vanishes:control_to_treated"]
    assert "4 changes in 10 tests" in written("txt", [result]).decode()
    assert written("png", [result]).startswith(b"\x89PNG")
    (part,) = score("hic-changes", *FILES, region="1:3M-6M")
    assert part.output.boundaries == [
        x for x in result.output.boundaries if 3e6 <= x.position <= 6e6
    ]
    (back,) = score("hic-changes", *FILES, conditions="a, a, b, b", control="B")
    assert changes(back) == {40: "appears", 76: "weakens", 131: "vanishes", 168: "strengthens"}


def test_depth_units_and_duplicated_reads_are_no_change(score, tmp_path):
    random = np.random.default_rng(1)
    deep, shallow, other = (insulated(CONTROL, 200, x, random) for x in (2000, 12, 25))
    maps = {"deep": deep, "shallow": shallow, "scaled": other * 3e-4, "repeated": shallow * 9}
    paths = [write_cool(tmp_path / f"{name}.cool", x) for name, x in maps.items()]
    (result,) = score("hic-changes", *paths, control="deep.cool")
    assert [x.tested >= 9 for x in result.output.comparisons] == [True] * 3
    assert not changes(result)
    assert result.output.notes[0].startswith("with no replicates")


def test_a_library_with_more_background_is_noted_as_a_change_of_the_whole(score, tmp_path):
    random = np.random.default_rng(3)
    clean, again = (insulated(CONTROL, 200, 500, random) for _ in range(2))
    maps = {"clean": clean, "noisy": again + insulated({}, 200, 500, random)}
    paths = [write_cool(tmp_path / f"{name}.cool", x) for name, x in maps.items()]
    (result,) = score("hic-changes", *paths)
    assert result.output.notes[0].startswith("from clean to noisy, boundaries lose strength as a")


def test_a_strength_does_not_depend_on_depth_and_its_variance_is_its_own():
    random, at = np.random.default_rng(0), np.arange(12, 590, 12)
    deep = bands.from_dense(insulated(dict.fromkeys(at, 1), 600, 1e5, random), 24)
    bias = balanced_bias(deep.astype("f4"), np.ones(600, bool))
    copies = [deep, *(random.binomial(deep, 1e-4) for _ in range(10))]
    maps = [Balanced.of(x.astype("f4"), bias, 24) for x in copies]
    (truth, _), *shallow = map(Flanks(at, maps).strength, maps)
    scores = np.array([(strength - truth) / variance**0.5 for strength, variance in shallow])
    assert truth.mean() == pytest.approx(np.log(2), abs=0.03)
    assert abs(scores.mean()) < 0.2
    assert scores.std() == pytest.approx(1, abs=0.1)


def test_replicates_that_disagree_raise_the_variance_to_match():
    random, config = np.random.default_rng(0), statistics.ChangeConfig()
    strengths, sampling = random.normal(0.5, 0.2, (4, 4000)), np.full((4, 4000), 1e-4)
    means, variances = statistics.estimate(strengths, sampling, [[0, 1], [2, 3]], config)
    p = statistics.p_values((means[1] - means[0]) / variances.sum(0) ** 0.5)
    assert 0.02 < (p < 0.05).mean() < 0.055


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_are_scipys(p):
    assert statistics.q_values(np.array(p)) == pytest.approx(false_discovery_control(p))


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("wt_rep1.cool ko_Rep1.cool wt_rep2.cool", {"wt": [0, 2], "ko": [1]}),
        (
            "0h_R1_40kb.pairs.gz 0h_R2_40kb.pairs.gz 2h_R1_40kb.hic",
            {"0h_40kb": [0, 1], "2h_40kb": [2]},
        ),
        ("a_rep1.cool a_rep2.cool", {"a_rep1": [0], "a_rep2": [1]}),
        ("SRR1.hic SRR2.hic chr1.txt", {"SRR1": [0], "SRR2": [1], "chr1": [2]}),
        ("m.cool m.cool", {"m (1)": [0], "m (2)": [1]}),
    ],
)
def test_names_tell_replicates(names, groups):
    assert design.conditions(names.split(), None) == groups


def test_a_time_course_with_a_forecast_says_what_is_only_predicted(score, tmp_path):
    random = np.random.default_rng(2)
    kinds = {"1h": CONTROL, "2h": CONTROL, "10h": TREATED}
    paths = [
        write_cool(tmp_path / f"{x}.cool", insulated(y, 200, 300, random)) for x, y in kinds.items()
    ]
    (forecast,) = score("hic-forecast", *paths)
    (step := tmp_path / "step1.cool").write_bytes(forecast.output.files["step1.cool"])
    (result,) = score("hic-changes", *paths, step)
    found = [(x.before, x.after, x.appears) for x in result.output.comparisons]
    assert found == [("1h", "2h", 0), ("2h", "10h", 1), ("10h", "step1", 0), ("1h", "step1", 1)]
    assert [x.forecast for x in result.output.conditions] == [False, False, False, True]
    assert any(x.startswith("a change to step1 is a prediction") for x in result.output.notes)
    (globbed,) = score("hic-changes", *sorted(paths))
    assert globbed.output.notes[0].startswith("10h is taken as before 1h")


def test_what_cannot_be_compared_is_refused_and_a_flat_map_has_nothing_to_test(score, tmp_path):
    flat = write_cool(tmp_path / "flat.cool", insulated({}, 200, 50, np.random.default_rng(0)))
    shorter = write_cool(tmp_path / "short.cool", np.ones((150, 150), int))
    cases = [
        ([flat], {}, "needs 2 or more maps"),
        ([flat, shorter], {}, "the maps' bins differ"),
        (FILES, {"conditions": "a,b"}, "4 maps but 2 names"),
        (FILES, {"conditions": "a a a a"}, "all the maps are of one"),
        (FILES, {"control": "wt"}, "they are: control, treated"),
    ]
    for files, options, words in cases:
        (failed,) = score("hic-changes", *files, **options)
        assert words in str(failed.error)
    assert written("bed", [failed]).startswith(b"# up to treated_rep2 failed: ")
    (result,) = score("hic-changes", flat, flat)
    assert "nothing was tested" in result.output.notes[-1]
    assert written("png", [result]).startswith(b"\x89PNG")


def test_the_recipe_scores_planted_changes_and_false_ones():
    data = list(map(Source.of, FILES[:2]))
    report = train.evaluate("hic-changes", data, {})
    assert report.metrics == {"f1": 1, "false_changes": 0}
    assert (
        train.train("hic-changes", data, "blind", {"variation": 9}).manifest.report.metrics["f1"]
        == 0
    )


def test_real_replicates_do_not_differ_and_cohesin_brings_boundaries_back(score, shared):
    (same,) = score("hic-changes", *sorted((shared / "hic/tads").glob("gm12878_chr22*.cool")))
    assert len(same.output.boundaries) > 40
    assert not changes(same)
    (series,) = score("hic-changes", *sorted((shared / "hic/series").glob("hct116*/*.cool")))
    whole = series.output.comparisons[-1]
    assert whole.appears + whole.strengthens > max(10, 4 * (whole.weakens + whole.vanishes))

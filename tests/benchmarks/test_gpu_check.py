import subprocess
import sys

import pytest

from support import ROOT

BEYOND_TORCH = (
    "onnxruntime onnx ctranslate2 peft pysam mne scipy sklearn matplotlib threadpoolctl cooler h5py"
)


def check(blocked, *arguments):
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked.split()}));"
        "from benchmarks.gpu.check import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "--device", "cpu", "--compared", "3", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return done.returncode, dict(x.split(maxsplit=1) for x in done.stdout.splitlines()[2:])


def test_the_check_needs_only_torch_and_names_what_is_missing():
    ready = ["splice-sites", "splice-variants", "exon-class", "hic-forecast", "eeg-seizure"]
    status, lines = check(f"{BEYOND_TORCH} tokenizers", *ready, "text-audit")
    assert all(lines[name].startswith("agrees: 3 of 3") for name in ready), lines
    assert "seeded random weights" in lines["eeg-seizure"]
    assert status == 2 and lines["text-audit"] == "CANNOT RUN: it needs tokenizers"


@pytest.mark.parametrize(
    ("expected", "found", "agrees"),
    [
        ([0.1, 0.9], [0.105, 0.9], True),
        ([0.1, 0.9], [0.12, 0.9], False),
        ([0.1, 0.9], [0.1, float("nan")], False),
        ([0.500, 0.504], [0.504, 0.500], False),  # rows in the wrong order
        ([0.5, 0.5], [0.5, 0.5], False),
    ],
)
def test_the_comparison_can_fail(expected, found, agrees):
    from benchmarks.gpu.check import compare

    answers = ([{"score": x} for x in side] for side in (expected, found))
    assert compare(*answers, chooses=False)[0] is agrees

import re
import struct
import subprocess
import sys

import mne
import pytest

from support.simulated_eeg import CHANNELS, RATE, motor_run


@pytest.mark.slow
def test_damaged_copies_of_every_format_are_read_or_refused():
    command = [sys.executable, "-m", "benchmarks.robustness.mutated_files", "--mutants", "4"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    total = re.fullmatch(r".* (\d+) read +(\d+) refused +0 failed", done.stdout.splitlines()[-1])
    assert min(map(int, total.groups())) > 20


BEDPE = "".join(
    f"chr\u00b2 {i}000 {i + 1}000 chr\u00b2 {j}000 {j + 1}000 5\n"
    for i in range(9)
    for j in range(i, 9)
)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.bedpe": BEDPE, "2.bedpe": BEDPE}, "rename it in plain ASCII"),
        (
            {"1.matrix": "1 1 1", "2.matrix": "1 1 1", "a.bed": "c 0 1000 1\nc 1e999 2000 2"},
            "its bins overlap or are out of order",
        ),
    ],
)
def test_odd_names_and_places_in_a_series_are_refused(score, tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (result,) = score("hic-forecast", *(tmp_path / name for name in files))
    assert message in str(result.error)


def test_a_channel_of_no_known_kind_is_refused(score, tmp_path):
    info, path = mne.create_info(CHANNELS, RATE, "eeg"), tmp_path / "raw.fif"
    mne.io.RawArray(motor_run(trials=1)[0], info, verbose="error").save(path, verbose="error")
    numbers_and_kind = struct.pack(">3i", 1, 1, 2), struct.pack(">3i", 1, 1, 12345)
    path.write_bytes(path.read_bytes().replace(*numbers_and_kind, 1))
    assert "not a readable .fif" in str(score("eeg-motor", path)[0].error)

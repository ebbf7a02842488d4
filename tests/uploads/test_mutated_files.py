import re
import subprocess
import sys

from support import ROOT


def test_damaged_copies_of_every_format_are_read_or_refused():
    command = [sys.executable, ROOT / "benchmarks" / "mutated_files.py", "--mutants", "4"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    total = re.fullmatch(r".* (\d+) read +(\d+) refused +0 failed", done.stdout.splitlines()[-1])
    assert min(map(int, total.groups())) > 20

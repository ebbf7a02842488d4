import os
import subprocess
from pathlib import Path

import pytest

from support import HEXAD, add_toy, hexad


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sc", "score"),
        ("score --device cpu hic-t", "hic-tads"),
        ("score splice-sites a.fa --set m", "min_score="),
        ("score splice-sites a.f", "a.fa"),
        ("models pr", "prune"),
        ("models export hic-t", "hic-tads"),
        ("models export hic-tads a.f", "a.fa"),
        ("train simc", "simcsp"),
    ],
)
def test_bash_completes(typed, offered, tmp_path):
    (tmp_path / "a.fa").touch()
    script = f"""eval "$(hexad completion bash)"; COMP_LINE="hexad {typed}"
        COMP_POINT=${{#COMP_LINE}}; read -a spec < <(complete -p hexad)
        "${{spec[-2]}}" hexad 2>/dev/null; echo ${{COMPREPLY[@]}}"""
    path = {"PATH": f"{Path(HEXAD).parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-c", script], env=os.environ | path, cwd=tmp_path)
    assert printed.decode().split() == [offered]


def test_a_tab_under_the_first_releases_script_runs_nothing(home):
    folder = add_toy(home, "mine").folder
    assert not hexad("models", "remove", "mine", _HEXAD_COMPLETE="1").out
    assert folder.exists()

"""Installs as a user makes them, each in a new environment outside the checkout."""

import os
import subprocess
import sys

import pytest

from support import EXAMPLES, ROOT, manual_commands

pytestmark = pytest.mark.slow
SERVICES = ["splice", "hic", "eeg", "summarize", "generation", "text_defense"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT])
    (built,) = folder.glob("*.whl")
    return built


def run_examples(folder, requirement, pages):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    pip = [folder / "env" / "bin" / "pip", "install", "-q", "-c", ROOT / "constraints.txt"]
    subprocess.run([*pip, requirement], check=True)
    (folder / "examples").symlink_to(EXAMPLES)
    variables = os.environ | {"PATH": f"{folder}/env/bin:{os.defpath}", "PYTHONPATH": ""}
    commands = [x for x in manual_commands(pages) if "--url" not in x]
    assert commands
    for command in commands:
        subprocess.run(command, shell=True, cwd=folder, env=variables, check=True)


@pytest.mark.parametrize("service", SERVICES)
def test_the_wheel_with_one_extra_runs_that_services_examples(wheel, tmp_path, service):
    extra, page = service.replace("_", "-"), ROOT / "services" / service / "README.md"
    run_examples(tmp_path, f"hexad[{extra}] @ {wheel.as_uri()}", [page])


def test_an_install_from_git_runs_the_readme(tmp_path):
    run_examples(tmp_path, f"hexad[all] @ git+file://localhost{ROOT}", [ROOT / "README.md"])

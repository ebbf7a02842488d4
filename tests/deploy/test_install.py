"""Installs as a user makes them, outside the checkout and with only what each asks for."""

import os
import subprocess
import sys

import pytest

from support import EXAMPLES, ROOT, manual_commands

SERVICES = ["splice", "hic", "eeg", "summarize", "generation", "text_defense"]
pytestmark = pytest.mark.slow


def uv(*arguments):
    """It takes seconds where pip takes minutes. It is sent where pip finds Torch's CPU build."""
    links = [f"--find-links={x}" for x in os.environ.get("PIP_FIND_LINKS", "").split()]
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments, *links], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    uv("build", "--wheel", "--out-dir", folder := tmp_path_factory.mktemp("wheel"), ROOT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One for all, so that Torch is compiled once. `--exact` removes what the last test needed."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


def run_examples(environment, folder, requirement, pages):
    pins = ROOT / "constraints.txt"
    uv("pip", "install", "--exact", "--python", environment, "--constraint", pins, requirement)
    (folder / "examples").symlink_to(EXAMPLES)
    variables = os.environ | {"PATH": f"{environment}/bin:{os.defpath}", "PYTHONPATH": ""}
    commands = [x for x in manual_commands(pages) if "--url" not in x]
    assert commands
    for command in commands:
        subprocess.run(command, shell=True, cwd=folder, env=variables, check=True)


@pytest.mark.parametrize("service", SERVICES)
def test_the_wheel_with_one_extra_runs_that_services_manual(wheel, environment, tmp_path, service):
    extra, page = service.replace("_", "-"), ROOT / "services" / service / "README.md"
    run_examples(environment, tmp_path, f"hexad[{extra}] @ {wheel.as_uri()}", [page])


def test_an_install_from_git_runs_the_readme(environment, tmp_path):
    requirement = f"hexad[all] @ git+{ROOT.as_uri()}"
    run_examples(environment, tmp_path, requirement, [ROOT / "README.md"])

"""The manual's commands, as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, HEXAD, ROOT, manual_commands

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("services/*/README.md")]
LANGUAGE = re.compile("rst-|text-|meeting-")  # each of these commands loads large networks


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    return tmp_path


def cases():
    for command in manual_commands(PAGES):
        slow = LANGUAGE.search(command)
        yield pytest.param(command, marks=[pytest.mark.slow] * bool(slow))


@pytest.mark.parametrize("command", list(cases()))
def test_a_command_on_the_examples_runs(command, scratch, server):
    path = {"PATH": f"{Path(HEXAD).parent}:{os.environ['PATH']}"}
    command = command.replace("http://127.0.0.1:8000", server.url)
    done = subprocess.run(
        command, shell=True, cwd=scratch, env=os.environ | path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout or len(os.listdir(scratch)) > 1


@pytest.mark.parametrize("page", ["python.md", "api.md"])
def test_the_python_examples_run(page, scratch, server):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    code = code.replace("http://127.0.0.1:8000", server.url).replace("127.0.0.1:8001", server.grpc)
    variables = os.environ | {"HEXAD_URL": server.url}
    assert b"1029" in subprocess.check_output(
        [sys.executable, "-c", code], cwd=scratch, env=variables
    )


def test_every_link_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}

    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []

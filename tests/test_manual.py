"""The manual's commands, as they are printed."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support import EXAMPLES, HEXAD, ROOT, manual_commands

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("services/*/README.md")]


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    return tmp_path


# deploy/test_install.py runs the README's and the services' own, on installs without a server.
INSTALLED = manual_commands([ROOT / "README.md", *ROOT.glob("services/*/README.md")])


@pytest.mark.parametrize(
    "command", [x for x in manual_commands(PAGES) if "--url" in x or x not in INSTALLED]
)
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


def test_the_task_that_the_manual_adds_runs_as_printed(scratch):
    page, path = (ROOT / "docs" / "tasks.md").read_text(), scratch / "site"
    (package := path / "hexad_gc").mkdir(parents=True)
    for name, code in re.findall(r"```python\n(?=# hexad_gc/(\S+))(.*?)```", page, re.S):
        (package / name).write_text(code)
    project = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.S)[1])["project"]
    (about := path / "hexad_gc-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: hexad-gc\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
            for group, points in project["entry-points"].items()
        )
    )
    (session,) = re.findall(r"```console\n(.*?)```", page, re.S)
    typed = [x[2:] for x in session.splitlines() if x.startswith("$ ") and "pip " not in x]
    variables = {"PATH": f"{Path(HEXAD).parent}:{os.environ['PATH']}", "PYTHONPATH": str(path)}
    command = ["bash", "-ec", "\n".join(typed)]
    printed = subprocess.check_output(command, cwd=scratch, env=os.environ | variables, text=True)
    assert printed.splitlines()[-1] == session.splitlines()[-1]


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

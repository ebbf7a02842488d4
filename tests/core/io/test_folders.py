import os
from io import BytesIO
from zipfile import ZipFile

import pytest

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import inputs, outputs


@pytest.fixture
def runs(tmp_path):
    for name in ("data/run1/a.fa", "data/run2/b.fa", "beside.fa", "elsewhere/c.fa"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "data"


def scored(folder, pattern=""):
    with inputs.found([f"{folder}{pattern}"]) as sources:
        return [os.path.relpath(x.path, folder) for x in inputs.in_folders(sources, ["fa"])]


@pytest.mark.parametrize("pattern", ["", "/**/*.fa", "/**"])
def test_each_file_is_scored_once_whatever_links_lead_to_it(runs, pattern):
    links = {
        "latest": "run1",
        "best.fa": "run2/b.fa",
        "up": "..",
        "run1/up": "..",
        "run2/self": ".",
        "x": "../elsewhere",
        "y": "../elsewhere",
    }
    for name, target in links.items():
        (runs / name).symlink_to(target)
    assert scored(runs, pattern) == ["run1/a.fa", "run2/b.fa", "x/c.fa"]


@pytest.mark.parametrize("pattern", ["", "/**/*.fa"])
@pytest.mark.parametrize("target", ["missing.fa", "gone.fa"], ids=["dangling", "circular"])
def test_a_broken_link_is_named(runs, pattern, target):
    (runs / "run1" / "gone.fa").symlink_to(target)
    with pytest.raises(BadInput, match=rf"run1/gone\.fa: it links to {target}"):
        scored(runs, pattern)


def test_a_closed_folder_is_named(runs, monkeypatch):
    def listdir(path, real=os.listdir):  # since root may read anything
        if str(path).endswith("run2"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "listdir", listdir)
    with pytest.raises(BadInput, match=r"run2: it cannot be read \(Permission denied\)"):
        scored(runs)


def write(folder, names, sources=()):
    with ZipFile(packed := BytesIO(), "w") as archive:
        for name in [*names, "results.jsonl"]:
            archive.writestr(name, name)
    with outputs.opened(f"{folder}/", None, sources) as (_, out):
        out.write(packed.getvalue())
    return sorted(str(x.relative_to(folder)) for x in folder.rglob("*") if x.name[0] != ".")


def test_an_output_folder_keeps_the_users_files_and_none_of_an_earlier_run(tmp_path):
    write(tmp_path, ["a.bed", "2/a.bed", "3/a.bed", "edited.bed", "input.bed"])
    for name in ("edited.bed", "3/notes.txt"):
        (tmp_path / name).write_text("mine")
    kept = ["3", "3/notes.txt", "edited.bed", "input.bed", "results.jsonl"]
    assert write(tmp_path, ["a.bed"], [Source.of(tmp_path / "input.bed")]) == sorted(
        ["a.bed", *kept]
    )
    assert write(tmp_path, []) == kept and not (tmp_path / outputs.LISTING).exists()

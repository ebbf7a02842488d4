import json
import os
import zipfile
from pathlib import Path

import pytest

from hexad.errors import HexadError
from hexad.models import archives
from hexad.models.store import Store
from support import FOS_FILE, FOS_SITES, called, hexad, lines, manifest


def test_a_model_travels_and_is_removed(home, tmp_path):
    assert hexad("models", "export", "splice-sites", tmp_path / "m.zip").status == 0
    for _ in range(2):
        assert hexad("models", "import", tmp_path / "m.zip", "--name", "copy").status == 0
    assert called(lines(hexad("score", "copy", FOS_FILE).out)[0]) == FOS_SITES
    assert json.loads(hexad("models", "pull", "copy").out) == {"pulled": ["copy"]}
    assert json.loads(hexad("models", "show", "copy").out)["task"] == "splice-sites"
    assert hexad("models", "remove", "copy").status == 0 and not os.listdir(home / "models")
    assert "ships with Hexad" in hexad("models", "remove", "splice-sites").err


def listing(files, name):
    (key,) = (x for x in files if x.endswith("manifest.json"))
    stored = json.loads(files[key])
    stored["checksums"][name] = stored["checksums"]["w"]
    files |= {key: json.dumps(stored), key.replace("manifest.json", name): b"weights"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda files: files.update({max(files): b"other"}), "w does not match its checksum"),
        (lambda files: files.pop(max(files)), "disagree about"),
        (lambda files: files.update({"../../out": b""}), "disagree about"),
        (lambda files: listing(files, "../../../out"), "no plain name"),
        (lambda files: files.update({min(files): b"[]"}), "not a Hexad model"),
        (lambda files: files.clear(), "not a Hexad model"),
    ],
)
def test_a_spoilt_archive_is_refused_and_writes_nothing(home, tmp_path, spoil, message):
    bundle = Store([tmp_path / "from"]).save(manifest("m", "splice-sites"), {"w": b"weights"})
    archives.export(bundle, path := tmp_path / "m.zip")
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    spoil(files)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    before = set(filter(Path.is_file, tmp_path.rglob("*")))
    with pytest.raises(HexadError, match=message):
        archives.import_archive(Store(), path)
    assert set(filter(Path.is_file, tmp_path.rglob("*"))) == before

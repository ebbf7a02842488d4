import json

import pytest

from hexad.errors import HexadError
from hexad.models import cache, pretrained
from hexad.models.pretrained import Converter, Pretrained
from support import add_toy, hexad

MAKERS = """
def write(folder, *_):
    (folder / "made").write_bytes(b"12345")

def fail(folder, *_):
    write(folder)
    raise MemoryError
"""
NETWORK = Pretrained(role="encoder", name="base", revision="1", loader="AutoModel")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "makers.py").write_text(MAKERS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HEXAD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_new_converter_or_runtime_converts_again_and_the_old_result_is_pruned(home, monkeypatch):
    bundle, converter = add_toy(home, "mine"), Converter("makers:write", 1, ("onnxruntime",))
    first = NETWORK.converted(bundle, converter)
    assert NETWORK.converted(bundle, converter) == first
    second = NETWORK.converted(bundle, converter._replace(version=2))
    installed = pretrained.version
    monkeypatch.setattr(
        pretrained, "version", lambda x: "99" if x == "onnxruntime" else installed(x)
    )
    third = NETWORK.converted(bundle, converter)
    assert cache.prune() == {first.name: 5, second.name: 5}
    assert (third / "made").exists()


def test_pruning_keeps_what_any_model_needs_and_files_that_are_not_ours(home, root):
    converter = Converter("makers:write", 1, ())
    (folder,) = {NETWORK.converted(add_toy(home, name), converter) for name in "ab"}
    (root / "notes").mkdir()
    hexad("models", "remove", "a")
    assert json.loads(hexad("models", "prune").out) == {"pruned": [], "bytes": 0}
    hexad("models", "remove", "b")
    assert json.loads(hexad("models", "prune").out) == {"pruned": [folder.name], "bytes": 5}
    assert {x.name for x in root.rglob("*")} == {"notes", cache.USES}


def test_a_failed_conversion_is_not_kept(home, root):
    with pytest.raises(HexadError, match="MemoryError"):
        NETWORK.converted(add_toy(home, "mine"), Converter("makers:fail", 1, ()))
    assert not list(root.rglob("made"))

import json

import pytest

from hexad.errors import BadInput, NotFound, Unavailable
from hexad.models.store import Store
from support import manifest


def test_saving_again_adds_a_version_and_keeps_the_old_one():
    store = Store()
    first, second = (store.save(manifest("m", "t"), {"w": content}) for content in (b"1", b"2"))
    assert second.manifest.version > first.manifest.version
    assert store.open("m").read("w") == b"2"
    assert store.open(f"m@{first.manifest.version}").read("w") == b"1"
    with pytest.raises(NotFound, match=second.manifest.version):
        store.open("m@1")


def test_a_users_model_comes_before_the_shipped_one_of_its_name():
    store = Store()
    shipped = store.open("splice-sites").manifest.version
    store.save(
        manifest("splice-sites", "splice-sites").model_copy(update={"version": "20000101000000"}),
        {},
    )
    assert store.open("splice-sites").manifest.version == "20000101000000"
    assert store.open(f"splice-sites@{shipped}").manifest.checksums


def test_a_model_no_better_than_its_baseline_is_never_a_default():
    with pytest.raises(BadInput, match="does not beat its baseline"):
        Store().save(manifest("t", "t", score=0), {})
    assert Store().save(manifest("other", "t", score=0), {}).folder.is_dir()


def test_a_failed_save_leaves_nothing(home):
    with pytest.raises(OSError):
        Store().save(manifest("m", "t"), {"w": b"1", "w/under a file": b"2"})
    assert not list((home / "models" / "m").iterdir())
    assert "m" not in Store().names()


def test_damage_and_newer_formats_are_refused():
    bundle = Store().save(manifest("m", "t"), {"w": b"1"})
    (bundle.folder / "w").write_bytes(b"2")
    with pytest.raises(Unavailable, match="w does not match its checksum"):
        Store().open("m").read("w")
    (bundle.folder / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(Unavailable, match="newer Hexad"):
        Store().open("m")


@pytest.mark.parametrize("name", ["..", "../models/m", "/etc", "*", "m@../m", ""])
def test_a_name_is_never_a_path(name):
    Store().save(manifest("m", "t"), {})
    with pytest.raises(NotFound):
        Store().open(name)
    with pytest.raises(BadInput):
        Store().save(manifest(name, "t"), {})

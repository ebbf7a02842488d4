import sqlite3

import pytest

from hexad.errors import Unavailable
from hexad.models.config import ModelConfig
from hexad.models.store import Store
from hexad.scoring.journal import database
from support import manifest


class Third(ModelConfig):
    design: int = 3
    millimetres: int

    migrations = {
        1: lambda old: {"centimetres": 100 * old["metres"]},
        2: lambda old: {"millimetres": 10 * old["centimetres"]},
    }


def stored(**config):
    return Store().save(manifest("mine", "toy").model_copy(update={"config": config}), {})


@pytest.mark.parametrize(
    "config",
    [
        {"design": 1, "metres": 2},
        {"design": 2, "centimetres": 200},
        {"design": 3, "millimetres": 2000},
    ],
)
def test_an_older_design_is_migrated_and_its_file_left_alone(config):
    assert Third.of(stored(**config)) == Third(millimetres=2000)
    assert Store().open("mine").manifest.config == config


@pytest.mark.parametrize(
    ("design", "message"), [(4, "newer Hexad"), (0, "no release wrote"), ("1", "no release wrote")]
)
def test_only_a_newer_design_is_called_newer(design, message):
    with pytest.raises(Unavailable, match=f"model mine .*{message}"):
        Third.of(stored(design=design))


def test_a_database_is_migrated_whole_or_not_at_all(tmp_path):
    path = tmp_path / "a.sqlite"
    with database(path, "CREATE TABLE t (a)", 1) as db:
        db.execute("INSERT INTO t VALUES (7)")

    def step(statement):
        return lambda db: db.execute(statement).connection

    steps = {1: step("ALTER TABLE t ADD b DEFAULT 8"), 2: step("SELECT * FROM absent")}
    with pytest.raises(Unavailable), database(path, "", 3, steps):
        pass
    assert sqlite3.connect(path).execute("SELECT * FROM t").fetchall() == [(7,)]
    for _ in range(2):
        with database(path, "", 2, steps) as db:
            assert db.execute("SELECT * FROM t").fetchall() == [(7, 8)]
    with pytest.raises(Unavailable, match="newer Hexad"), database(path, "", 1):
        pass

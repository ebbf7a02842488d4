import os

import httpx
import pytest
from hypothesis import settings

import hexad  # noqa: F401 (switches the libraries' telemetry off)
from benchmarks.common import DATA
from hexad.files import Source
from hexad.models.loaded import Model
from hexad.models.store import Store
from support import PLUGIN, add_toy, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
for name in [name for name in os.environ if name.startswith("HEXAD_")]:
    del os.environ[name]


def pytest_make_parametrize_id(val, argname):
    # Archives hold the time at which they were made, and every worker must collect the same ids.
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HEXAD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Every service, and the toy one, behind a gateway, with limits low enough to reach."""
    home = tmp_path_factory.mktemp("served")
    for name in ("toy-echo", "toy-rank", "toy-join", "toy-spell"):
        add_toy(home, name)
    limits = {"HEXAD_MAX_BODY_MB": "2", "HEXAD_QUEUE_SIZE": "40", "HEXAD_LARGE_REQUESTS": "4"}
    with (
        serving(HEXAD_HOME=str(home), **PLUGIN, **limits) as running,
        # A first call may have to download and convert its model.
        httpx.Client(base_url=running.url, timeout=600) as http,
    ):
        running.home, running.http = home, http
        yield running


@pytest.fixture
def shared():
    if not DATA.is_dir():
        pytest.skip(f"needs the public data sets (docs/data.md); set HEXAD_DATA, now {DATA}")
    return DATA


@pytest.fixture
def score():
    """One model's results for some files, in this process."""

    def run(model, *files, **given):
        loaded = Model(Store().open(model))
        options = loaded.task.options.parse(given, local=True)
        sources, results = [Source.of(file) for file in files], []
        for batch, _ in loaded.batches(loaded.task.read(sources, options)):
            loaded.predict(batch, options)
            results += batch
        return results

    return run

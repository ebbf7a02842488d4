import pytest

from hexad.files import Source
from hexad.model import Model
from hexad.store import Store


@pytest.fixture
def score():
    """One model's results for some files, in this process."""

    def run(model, *files, **given):
        loaded = Model(Store().open(model))
        options = loaded.task.options.parse(given)
        sources, results = [Source.of(file) for file in files], []
        for batch, _ in loaded.batches(loaded.task.read(sources, options)):
            loaded.predict(batch, options)
            results += batch
        return results

    return run

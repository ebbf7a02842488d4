"""On a GPU, the records of a batch share their networks' passes. The CPU stands in for one."""

from threading import get_ident

import numpy as np

from hexad.models import loaded
from hexad.models.store import Store
from hexad.records import Record
from hexad.runtime import DeviceGraph
from hexad.runtime.device import FAKE_GPU
from hexad_hic.inputs import example_map


def test_series_are_forecast_side_by_side_and_each_as_it_is_alone(monkeypatch):
    monkeypatch.setattr(loaded, "choose_device", lambda _: FAKE_GPU)
    model = loaded.Model(Store().open("hic-forecast"))
    options = model.task.options.parse({})
    days = [(1, 2, 3), (2, 3, 4), (1,), (1, 3, 4)]
    records = [Record(None, "", {"maps": list(map(example_map, own))}) for own in days]
    alone = [next(model.batches([record]))[0] for record in records]
    for batch in alone:
        model.predict(batch, options)

    threads, run = set(), DeviceGraph.__call__
    monkeypatch.setattr(DeviceGraph, "__call__", lambda *x: threads.add(get_ident()) or run(*x))
    ((together, _),) = model.batches(records)
    model.predict(together, options)

    assert len(threads) > 1
    assert [bool(result.error) for result in together] == [False, False, True, False]
    for result, (own,) in zip(together, alone, strict=True):
        if own.output:
            for ours, theirs in zip(result.output.panels, own.output.panels, strict=True):
                np.testing.assert_allclose(ours.band, theirs.band, rtol=0.01)

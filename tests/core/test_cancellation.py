from threading import Event

import pytest

from hexad.cancellation import Cancelled, Computation, ThreadPool
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.records import as_record


def test_a_pools_work_stops_with_the_computation_that_submitted_it():
    computation, done = Computation(), []

    def work(piece):
        done.append(piece)
        computation.cancelled = piece == 2

    with pytest.raises(Cancelled), ThreadPool(1) as pool:
        computation.run(lambda: list(pool.map(work, range(100))))
    assert done == [0, 1, 2]


def test_computations_that_share_a_pool_take_turns():
    go, done = Event(), []
    with ThreadPool(1) as pool:
        pool.submit(go.wait)
        for name, count in (("long", 5), ("short", 1)):
            Computation().run(pool.map, done.append, [name] * count)
        go.set()
    assert done == ["long", "short", "long", "long", "long", "long"]


def test_a_task_that_reports_no_progress_stops_at_its_next_network():
    model, computation = Model(Store().open("exon-class")), Computation()
    ((batch, _),) = model.batches([as_record(model.task.example, "example")])
    computation.cancelled = True
    with pytest.raises(Cancelled):
        computation.run(model.predict, batch, model.task.options())
    model.predict(batch, model.task.options())
    assert batch[0].output

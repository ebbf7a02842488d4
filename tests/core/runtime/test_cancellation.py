import pytest

from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.records import as_record
from hexad.runtime.cancellation import Cancelled, Computation, ThreadPool


def test_a_pools_work_stops_with_the_computation_that_submitted_it():
    computation, done = Computation(), []

    def work(piece):
        done.append(piece)
        computation.cancelled = piece == 2

    with pytest.raises(Cancelled), ThreadPool(1) as pool:
        computation.run(lambda: list(pool.map(work, range(100))))
    assert done == [0, 1, 2]


def test_a_task_that_reports_no_progress_stops_at_its_next_network():
    model, computation = Model(Store().open("exon-class")), Computation()
    ((batch, _),) = model.batches([as_record(model.task.example, "example")])
    computation.cancelled = True
    with pytest.raises(Cancelled):
        computation.run(model.predict, batch, model.task.options())
    model.predict(batch, model.task.options())
    assert batch[0].output

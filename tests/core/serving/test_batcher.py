import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad.errors import Overloaded, TimedOut
from hexad.serving.batcher import Batcher
from hexad.serving.shares import caller


async def a_few_turns():
    for _ in range(4):
        await asyncio.sleep(0)


def make(run, **limits):
    return Batcher(run, **{"budget": 10, "capacity": 100, "queue_timeout": 60} | limits)


requests = st.tuples(st.integers(0, 14), st.sampled_from("ab"), st.booleans(), st.integers(0, 3))


@given(st.lists(requests, max_size=40), st.integers(1, 3))
def test_every_waiting_item_is_answered_once_in_batches_that_keep_the_rules(plan, lanes):
    batches, running, gone = [], [], set()

    async def run(items):
        assert not gone & set(items)
        batches.append(items)
        running.append(1)
        assert len(running) <= lanes
        for _ in range(3):
            await asyncio.sleep(0)
        running.pop()
        return [-item for item in items]

    async def main():
        batcher, futures = make(run, lanes=lanes), {}
        for item, (cost, key, leaves, pause) in enumerate(plan):
            futures[item] = batcher.submit(item, cost, key)
            if leaves:
                futures.pop(item).cancel()
                gone.add(item)
            for _ in range(pause):
                await asyncio.sleep(0)
        assert await asyncio.gather(*futures.values()) == [-item for item in futures]

    asyncio.run(main())
    ran = [item for batch in batches for item in batch]
    assert sorted(ran) == sorted(set(range(len(plan))) - gone)
    for batch in batches:
        assert len({plan[item][1] for item in batch}) == 1
        assert len(batch) == 1 or sum(plan[item][0] for item in batch) <= 10
    for key in "ab":
        order = [item for item in ran if plan[item][1] == key]
        assert order == sorted(order)


def test_an_idle_batcher_starts_at_once_and_gathers_what_comes_meanwhile():
    batches = []

    async def run(items):
        batches.append(items)
        await asyncio.sleep(0.01)
        return items

    async def main():
        batcher = make(run)
        first = batcher.submit(0, 1)
        await a_few_turns()
        assert batches == [[0]]
        await asyncio.gather(first, *(batcher.submit(item, 4) for item in (1, 2, 3)))

    asyncio.run(main())
    assert batches == [[0], [1, 2], [3]]


def test_a_full_queue_refuses_new_work_until_someone_leaves_or_times_out():
    async def main():
        batcher = make(lambda items: asyncio.sleep(0.3, items), capacity=2, queue_timeout=0.05)
        running = batcher.submit(0, 1)
        await a_few_turns()
        waiting = [batcher.submit(item, 1) for item in (1, 2)]
        with pytest.raises(Overloaded):
            batcher.submit(3, 1)
        batcher.submit(4, 1, admitted=True).cancel()
        waiting.pop().cancel()
        for future in [*waiting, batcher.submit(5, 1)]:
            with pytest.raises(TimedOut):
                await future
        assert await running == 0  # the deadline is for waiting, not for running

    asyncio.run(main())


def test_a_failed_batch_does_not_stop_the_next():
    async def run(items):
        return [1 / item for item in items]

    async def main():
        batcher = make(run)
        return await asyncio.gather(
            batcher.submit(0, 10), batcher.submit(2, 10), return_exceptions=True
        )

    failed, answered = asyncio.run(main())
    assert isinstance(failed, ZeroDivisionError) and answered == 0.5


def test_callers_take_turns_and_one_cannot_fill_anothers_queue():
    batches = []

    async def run(items):
        batches.append(items)
        return items

    async def main():
        batcher, futures = make(run, capacity=3), []
        for name in "aaab":
            caller.set(name)
            futures.append(batcher.submit(name, 10))
        caller.set("a")
        with pytest.raises(Overloaded):
            batcher.submit("a", 10)
        await asyncio.gather(*futures)

    asyncio.run(main())
    assert batches == [["a"], ["b"], ["a"], ["a"]]


def test_a_running_batch_is_cancelled_only_when_all_have_left():
    async def main():
        stopped = asyncio.Event()

        async def run(items):
            try:
                return await asyncio.sleep(60 * (items != [0]), items)
            finally:
                stopped.set()

        batcher = make(run)
        first, second = batcher.submit(1, 1), batcher.submit(2, 1)
        await a_few_turns()
        first.cancel()
        await asyncio.sleep(0.2)
        assert not stopped.is_set()
        second.cancel()
        assert await asyncio.wait_for(batcher.submit(0, 1), 30) == 0

    asyncio.run(main())


@pytest.mark.parametrize(("quick", "expected"), [(60, [1, 20, 10, 8, 2]), (1e-9, [1, 40])])
def test_only_quick_batches_leave_half_for_the_next(quick, expected):
    sizes = []

    async def run(items):
        sizes.append(len(items))
        await asyncio.sleep(0.002)
        return items

    async def main():
        batcher = make(run, quick=quick)
        await batcher.submit(0, 0)
        assert await asyncio.gather(*(batcher.submit(n, 0) for n in range(40))) == [*range(40)]

    asyncio.run(main())
    assert sizes == expected


@pytest.mark.parametrize(("quick", "expected"), [(60, [1, 1, 3]), (1e-9, [1, 1, 1, 2])])
def test_a_trickle_opens_no_second_lane_beside_a_quick_batch(quick, expected):
    sizes = []

    async def main():
        gate = asyncio.Event()

        async def run(items):
            sizes.append(len(items))
            await asyncio.sleep(0.002)
            await gate.wait()
            return items

        batcher, answers = make(run, quick=quick, lanes=2), []
        gate.set()
        await batcher.submit(0, 0)
        gate.clear()
        for n in range(4):
            answers.append(batcher.submit(n, 0))
            await asyncio.sleep(0.01)
        gate.set()
        assert await asyncio.gather(*answers) == [*range(4)]

    asyncio.run(main())
    assert sizes == expected

"""hexad.load and the two clients."""

import asyncio

import cooler
import mne
import numpy as np
import pandas
import pytest

import hexad
from support import EXAMPLES, FOS, FOS_FILE, FOS_SITES, called


@pytest.fixture
def client(server):
    with hexad.Client(server.url) as client:
        yield client


def test_paths_records_and_frames_give_the_same_here_and_there(client):
    model = hexad.load("splice-sites")
    record = {"id": "FOS", "sequence": FOS}
    frame = pandas.DataFrame({"ID": ["FOS"], "Sequence": [FOS], "note": [np.nan]})
    for given in (FOS_FILE, [str(FOS_FILE)], record, [record], frame):
        results = model.predict(given, min_score=np.float32(0.5))
        assert results == client.predict("splice-sites", given, min_score=0.5)
        assert called(results[0]) == FOS_SITES and results[0].sites[0].position == 1029
    table = client.predict("splice-sites", [record, {"sequence": "MEL"}]).to_pandas()
    assert list(table.position[:2]) == [1029, 1783] and "inputs[1]" in table.error.iloc[-1]


@pytest.mark.slow
def test_the_fields_own_objects(client):
    def both(model, given, **options):
        results = hexad.load(model).predict(given, **options)
        assert results == client.predict(model, given, **options) and not results.failed
        return results[0]

    path = EXAMPLES / "eeg" / "hands.edf"
    raw, expected = mne.io.read_raw(path, verbose="error"), both("eeg-motor", path).trials
    assert both("eeg-motor", raw).trials == expected
    events, names = mne.events_from_annotations(raw, verbose="error")
    epochs = mne.Epochs(raw, events, names, -0.5, 3.9, baseline=None, verbose="error")
    assert [x.label for x in both("eeg-motor", epochs).trials][:5] == [x.label for x in expected][
        :5
    ]
    path = EXAMPLES / "hic" / "day1.cool"
    assert both("hic-tads", cooler.Cooler(str(path))) == both("hic-tads", path)


def test_files_jobs_and_streams(client, tmp_path):
    hexad.load("splice-sites").score(FOS_FILE, tmp_path / "here.bed")
    job = client.submit("splice-sites", FOS_FILE)
    assert called(client.results(job.id)[0]) == FOS_SITES and client.job(job.id).status == "done"
    client.save(job.id, tmp_path / "job.bed")
    client.score("splice-sites", FOS_FILE, tmp_path / "there.bed")
    assert len({path.read_bytes() for path in tmp_path.glob("*.bed")}) == 1
    assert list(client.stream("toy-spell", {"prompt": "a\u2028b"})) == ["a", "\u2028", "b"]
    with pytest.raises(hexad.HexadError, match="unexpected"):
        list(client.stream("toy-spell", {"prompt": "a!"}))


def test_the_async_client_waits_out_a_full_queue(server):
    async def main():
        async with hexad.AsyncClient(server.url) as client:
            large = {"text": "x" * 20_000}  # this server takes four such at once
            calls = (client.predict("toy-echo", large, seconds=0.1) for _ in range(8))
            pieces = [x async for x in client.stream("toy-spell", {"prompt": "ab"})]
            return pieces, await asyncio.gather(*calls)

    pieces, answers = asyncio.run(main())
    assert pieces == ["a", "b"] and [len(x[0].text) for x in answers] == [20_000] * 8


@pytest.mark.parametrize(
    ("given", "message"),
    [(FOS, "a string is a path"), ([], "no inputs"), ([FOS_FILE, 7], "input 2 is of type int")],
    ids=["text", "none", "number"],
)
def test_mistakes_say_the_mend(given, message):
    with pytest.raises(hexad.HexadError, match=message):
        hexad.load("splice-sites").predict(given)

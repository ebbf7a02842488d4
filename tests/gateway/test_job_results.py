"""A job's result is never mixed or stale, whatever the operator changes meanwhile."""

import signal

import pytest

import hexad
from benchmarks.common import parts
from hexad import references
from hexad.client import requests
from hexad.files import Source
from hexad.models.store import Store
from support import add_toy, lines, until


@pytest.fixture
def register(two_keys, monkeypatch, tmp_path):
    """Registers, or replaces, the server's reference `g`."""
    monkeypatch.setenv("HEXAD_HOME", str(two_keys.home))

    def replace(bases):
        if "g" in references.names():
            references.remove("g")
        (tmp_path / "g.fa").write_text(f">c\n{bases * 10}\n")
        references.add("g", [Source.of(tmp_path / "g.fa")])

    return replace


def submit(http, model, texts, **options):
    body = {"inputs": [{"text": text} for text in texts], "options": options}
    return http.post(f"/v1/models/{model}/jobs", json=body).raise_for_status().headers["location"]


def reaches(http, path, holds):
    return until(lambda: holds(found := http.get(path).json()) and found)


def test_a_job_keeps_its_reference_through_a_replacement_and_a_frozen_worker(
    two_keys, register, tmp_path
):
    http, end = two_keys.a, tmp_path / "end"
    add_toy(two_keys.home, "frozen", "toy-wait")
    register("AAAA")
    path = submit(http, "frozen", ["a", "wait", "b"], reference="g", until=str(end))
    reaches(http, path, lambda job: job["records"])
    register("CCCC")
    (worker,) = parts(two_keys, "frozen@")
    worker.send_signal(signal.SIGSTOP)
    end.touch()
    assert reaches(http, path, lambda job: job["ended"])["status"] == "done"
    assert [x["bases"] for x in lines(http.get(f"{path}/result").content)] == ["AAAA"] * 3
    assert not worker.is_running()


def test_a_finished_job_needs_neither_its_model_nor_its_reference(two_keys, register):
    add_toy(two_keys.home, "brief", "toy-wait")
    register("GGGG")
    path = submit(two_keys.a, "brief", ["a", None, "b"], reference="g")
    job = reaches(two_keys.a, path, lambda job: job["ended"])
    Store().remove("brief")
    references.remove("g")
    two_keys.a.get("/v1/models")
    for spare in parts(two_keys, "brief@"):
        spare.kill()
    until(lambda: not parts(two_keys, "brief@"))
    other = two_keys.a.get(f"{path}/result?format=json").raise_for_status().json()
    with hexad.Client(two_keys.url, "a") as client:
        assert other["results"] == client.results(job["id"]) and other["version"] == job["version"]
    assert [x.get("bases") for x in other["results"]] == ["GGGG", None, "GGGG"]


def test_a_call_that_is_repeated_with_a_new_reference_starts_afresh(
    two_keys, register, monkeypatch
):
    def interrupted(_):
        raise KeyboardInterrupt
        yield

    monkeypatch.setattr(requests, "LARGE", 0)
    register("TTTT")
    with hexad.Client(two_keys.url, "a") as client:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(requests, "wait", interrupted)
            client.predict("toy-wait", {"text": "a"}, reference="g")
        register("ACAC")
        assert client.predict("toy-wait", {"text": "a"}, reference="g")[0].bases == "ACAC"


def test_one_keys_jobs_leave_a_place_for_anothers_and_are_listed_in_pages(two_keys):
    earlier = [x["id"] for x in two_keys.b.get("/v1/jobs").json()["data"]]
    files, data = {"files": ("endless.jsonl", b'{"text": "wait"}')}, {"options": '{"until": "x"}'}
    endless = [
        two_keys.b.post("/v1/models/toy-wait/jobs", files=files, data=data).json() for _ in range(3)
    ]
    assert reaches(two_keys.a, submit(two_keys.a, "toy-wait", "a"), lambda job: job["ended"])
    first = two_keys.b.get("/v1/jobs?limit=2").json()
    rest = two_keys.b.get(f"/v1/jobs?after={first['last_id']}").json()
    for job in reversed(endless):
        two_keys.b.delete(f"/v1/jobs/{job['id']}")
    listed = first["data"] + rest["data"]
    assert [x["id"] for x in listed] == [x["id"] for x in reversed(endless)] + earlier
    assert (first["has_more"], rest["has_more"]) == (True, False)
    assert (listed[0]["files"], listed[0]["options"]) == (["endless.jsonl"], {"until": "x"})
    assert two_keys.b.get("/v1/jobs?limit=0").status_code == 400


NAMES = ['q"é;.fa', r"b\s.fa", r"b\\s.fa", "100%22.fa", "a\nb.fa", "c:d.fa", " e=f .fa"]


def test_files_keep_their_names(two_keys, tmp_path):
    for name in NAMES:
        (tmp_path / name).touch()
    with hexad.Client(two_keys.url, "a") as client:
        assert client.predict("toy-join", [tmp_path / name for name in NAMES])[0].names == NAMES


@pytest.mark.parametrize(
    ("sent", "name"),
    [
        ('"q%22é;.fa"', 'q"é;.fa'),  # curl and browsers
        (r'"b\s.fa"', r"b\s.fa"),
        (r'"q\"é;.fa"', 'q"é;.fa'),  # aiohttp, Go and older curl
        (r'"b\\s.fa"', r"b\s.fa"),
        (r'"C:\data\a.fa"', "a.fa"),
        ("a.fa", "a.fa"),
    ],
)
def test_other_clients_spellings_of_a_name(two_keys, sent, name):
    part = f'--b\r\nContent-Disposition: form-data; name="files"; filename={sent}\r\n\r\nA\r\n--b--'
    headers = {"content-type": "multipart/form-data; boundary=b"}
    answer = two_keys.a.post("/v1/models/toy-join/predict", content=part, headers=headers)
    assert answer.json()["results"][0]["names"] == [name]


def test_an_interactive_job_passes_a_long_one_and_keeps_its_inputs(two_keys, tmp_path):
    http, end = two_keys.a, tmp_path / "end"
    long = submit(http, "toy-wait", ["wait"], until=str(end))  # it has this key's one place
    reaches(http, long, lambda job: job["status"] == "running")
    body = {"inputs": [{"text": "now"}, {}]}
    quick = http.post("/v1/models/toy-wait/jobs?interactive=true", json=body).headers["location"]
    job = reaches(http, quick, lambda job: job["ended"])
    assert (job["preview"], job["records"], job["failed"]) == ("now", 2, 1)
    assert http.delete(f"{long}?keep=true").json()["status"] == "cancelled"
    assert http.get(f"{long}/inputs/0").json() == [{"text": "wait"}]
    assert two_keys.b.get(f"{long}/inputs/0").status_code == 404
    assert http.get(f"{long}/inputs/1").status_code == 404
    from_journal = http.get(f"{quick}/result?file=results.*")
    assert from_journal.content == http.get(f"{quick}/result").content
    assert http.get(f"{quick}/result?file=other").status_code == 404

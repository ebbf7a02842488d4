import json
import shutil
import signal
import sqlite3
import time

import httpx
import pytest

from benchmarks.common import parts
from benchmarks.robustness import faults
from hexad.settings import settings
from hexad_gateway.jobs.store import JobStore
from support import EXAMPLES, FOS, FOS_FILE, PLUGIN, add_toy, hexad, lines, serving, until


def submit(http, model, *inputs, headers=None, **options):
    body = {"inputs": list(inputs), "options": options}
    return http.post(f"/v1/models/{model}/jobs", json=body, headers=headers)


def reaches(http, job, holds):
    return until(lambda: holds(found := http.get(f"/v1/jobs/{job['id']}").json()) and found)


def ended(http, job):
    return reaches(http, job, lambda found: found["ended"])


def texts(count):
    return [{"text": str(n)} for n in range(count)]


@pytest.mark.parametrize(
    ("model", "file", "forms"),
    [
        ("splice-sites", FOS_FILE, ["jsonl", "parquet"]),
        ("hic-tads", EXAMPLES / "hic" / "day1.cool", ["png"]),
    ],
)
def test_a_job_gives_the_bytes_of_predict_in_any_format(server, model, file, forms):
    files = [("files", (file.name, file.read_bytes())), ("files", ("bad.jsonl", b"{}"))]
    accepted = server.http.post(f"/v1/models/{model}/jobs", files=files)
    assert accepted.status_code == 202
    job = ended(server.http, accepted.json())
    assert (job["status"], job["progress"], job["records"], job["failed"]) == ("done", 1, 2, 1)
    for form in forms:
        direct = server.http.post(f"/v1/models/{model}/predict?format={form}", files=files)
        kept = server.http.get(f"{accepted.headers['location']}/result?format={form}")
        assert kept.content == direct.content
        assert kept.headers["hexad-errors"] == direct.headers["hexad-errors"]


def test_mistakes_are_refused_at_once_and_a_bad_file_fails_its_job(server):
    assert "min_score" in submit(server.http, "splice-sites", {}, least=1).text
    assert server.http.post("/v1/models/splice-sites/jobs", json={}).status_code == 400
    assert server.http.get("/v1/jobs/nope").status_code == 404
    accepted = server.http.post("/v1/models/splice-sites/jobs", files={"files": ("e.fa", b"")})
    job = ended(server.http, accepted.json())
    assert job["status"] == "failed" and "e.fa: there are no records" in job["error"]["message"]
    assert server.http.get(f"/v1/jobs/{job['id']}/result").status_code == 409


def test_a_worker_goes_on_to_its_models_next_job(server):
    add_toy(server.home, "twice", "toy-echo")
    jobs = (ended(server.http, submit(server.http, "twice", *texts(1)).json()) for _ in range(2))
    assert [server.http.get(f"/v1/jobs/{x['id']}/result").json()["calls"] for x in jobs] == [1, 2]


def test_an_idempotency_key_names_one_job(server):
    def post(content):
        files, headers = {"files": ("a.jsonl", content)}, {"idempotency-key": "once"}
        return server.http.post("/v1/models/toy-echo/jobs", files=files, headers=headers)

    assert post(b'{"text": "a"}').json()["id"] == post(b'{"text": "a"}').json()["id"]
    assert post(b'{"text": "b"}').status_code == 409


def test_a_job_holds_up_no_call_and_stops_when_cancelled(server):
    def workers():
        return parts(server, "patient@")

    add_toy(server.home, "patient", "toy-echo")
    job = submit(server.http, "patient", *texts(1), seconds=600).json()
    reaches(server.http, job, lambda found: found["status"] == "running")
    until(workers)
    call = server.http.post("/v1/models/patient/predict", json={"inputs": texts(1)})
    assert call.status_code == 200
    assert server.http.delete(f"/v1/jobs/{job['id']}").json()["status"] == "cancelled"
    until(lambda: not workers())
    assert not (server.home / "jobs" / job["id"]).exists()
    server.http.delete(f"/v1/jobs/{job['id']}?purge=true")
    assert server.http.get(f"/v1/jobs/{job['id']}").status_code == 404


def test_a_large_file_goes_as_a_job_and_is_deleted_after(server, tmp_path):
    (path := tmp_path / "many.fa").write_text(
        "".join(f">{n}\n{FOS[1500:2500]}{'N' * 5000}\n" for n in range(400))
    )
    before = server.http.get("/v1/jobs").json()["data"]
    assert path.stat().st_size > 2 * 2**20  # more than this server's `predict` takes
    remote = hexad("score", "splice-sites", path, "--format", "bed", "--url", server.url)
    assert remote.out == hexad("score", "splice-sites", path, "--format", "bed").out != b""
    assert len(server.http.get("/v1/jobs").json()["data"]) == len(before)


def test_a_job_starts_afresh_if_an_upgrade_has_replaced_its_shipped_model(server, monkeypatch):
    monkeypatch.setenv("HEXAD_HOME", str(server.home))
    store = JobStore(settings())
    present = ended(server.http, submit(server.http, "splice-sites", {"sequence": FOS}).json())
    shutil.copytree(store.folder(present["id"]), store.folder("older"))
    older = {"id": "older", "version": "20200101000000", "status": "running", "ended": None}
    store.add(store.get(present["id"], "").model_copy(update=older))
    assert {"status": "done", "version": present["version"]}.items() < ended(
        server.http, older
    ).items()


def test_a_job_outlives_every_process_and_keeps_its_version(home):
    version = add_toy(home, "toy-echo").manifest.version
    with serving("toy", **PLUGIN) as server, httpx.Client(base_url=server.url) as http:
        job = submit(http, "toy-echo", *texts(64 * 8), seconds=0.3).json()
        reaches(http, job, lambda found: found["records"] >= 64 * 4)
        for process in [server.process, *parts(server, "")]:
            process.send_signal(signal.SIGKILL)
    add_toy(home, "toy-echo")
    with serving("toy", **PLUGIN) as server, httpx.Client(base_url=server.url) as http:
        assert ended(http, job)["version"] == version
        results = lines(http.get(f"/v1/jobs/{job['id']}/result").content)
    assert [x["text"] for x in results] == [str(n) for n in range(64 * 8)]
    assert results[-1]["calls"] < 8  # the second worker scored only what was left


@pytest.mark.slow
def test_killing_each_kind_of_process_loses_nothing(tmp_path):
    assert "expected bytes" in faults.kills(tmp_path, count=5, megabases=1, longest=0.5)


@pytest.mark.slow
def test_a_full_disk_loses_nothing(tmp_path):
    if not shutil.which("unshare") or not faults.can_mount():
        pytest.skip("needs Linux's user namespaces, to make a small disk")
    assert "both gave the bytes" in faults.disk(tmp_path, megabases=1)


def test_jobs_of_format_1_open_and_go_when_their_time_is_up(home):
    (folder := home / "jobs" / "a1").mkdir(parents=True)
    job = {
        "id": "a1",
        "status": "done",
        "model": "m",
        "version": "1",
        "format": "jsonl",
        "created": 1.0,
        "ended": time.time() - 6 * 86400,
        "owner": "",
        "idempotency_key": None,
        "fingerprint": "",
        "service": "s",
        "options": {},
        "labels": [],
        "writes": {},
    }
    with sqlite3.connect(home / "jobs" / "jobs.sqlite") as db:
        db.execute("CREATE TABLE jobs (id, owner, idempotency_key, status, created, ended, job)")
        cells = job["ended"], json.dumps(job)
        db.execute("INSERT INTO jobs VALUES ('a1', '', NULL, 'done', 1, ?, ?)", cells)
        db.execute("PRAGMA user_version = 1")
    (store := JobStore(settings())).sweep()
    assert store.get("a1", "").status == "done" and folder.exists()
    JobStore(settings().model_copy(update={"job_days": 5})).sweep()
    assert store.page("", 10) == [] and not folder.exists()

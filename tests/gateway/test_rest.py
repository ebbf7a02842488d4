import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from jsonschema import Draft202012Validator

from hexad.models.store import Store
from support import FOS, FOS_FILE, FOS_SITES, add_toy, called, hexad

FORM = {"content-type": "multipart/form-data; boundary=b"}
CUT_OFF = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.fa"\r\n\r\nACGT'


def predict(server, model, *inputs, timeout=60, **options):
    body = {"inputs": list(inputs), "options": options}
    return server.http.post(f"/v1/models/{model}/predict", json=body, timeout=timeout)


def at_once(call, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(call, range(count)))


@pytest.mark.parametrize("copies", [1, 10], ids=["merged", "forwarded"])
def test_predict_gives_the_local_answer(server, copies):
    local = json.loads(hexad("score", "splice-sites", FOS_FILE, "--format", "json").out)
    answer = predict(
        server, "splice-sites", {"sequence": "MEL"}, *[{"id": "FOS", "sequence": FOS}] * copies
    ).json()
    failed, *results = answer.pop("results")
    assert failed["error"]["code"] == "bad_input" and "inputs[0]" in failed["error"]["message"]
    assert results == local.pop("results") * copies and answer == local


@pytest.mark.parametrize(
    "form", ["jsonl", "csv", "parquet", "bed", "gff3", "bedgraph", "png", "zip"]
)
def test_a_remote_run_writes_the_same_file_as_a_local_one(server, tmp_path, form):
    (tmp_path / "mïxed up.fa").write_text(f">bad\nMEL\n>é\n{FOS[1500:]}\n")
    command = "score", "splice-sites", FOS_FILE, tmp_path / "mïxed up.fa", "--set", "min_score=0.01"
    local = hexad(*command, "-o", tmp_path / f"local.{form}")
    remote = hexad(*command, "-o", tmp_path / f"remote.{form}", "--url", server.url)
    assert (tmp_path / f"remote.{form}").read_bytes() == (tmp_path / f"local.{form}").read_bytes()
    assert (remote.status, remote.err) == (1, local.err)


def test_several_files_in_and_files_out(server, tmp_path):
    for name in "ba":
        (tmp_path / name).write_text(name)
    done = hexad(
        "score",
        "toy-join",
        tmp_path / "b",
        tmp_path / "a",
        "-o",
        f"{tmp_path}/out/",
        "--url",
        server.url,
    )
    assert done.status == 0 and (tmp_path / "out" / "joined.bin").read_text() == "ba"
    assert json.loads((tmp_path / "out" / "results.jsonl").read_text())["names"] == ["b", "a"]


def test_a_request_cannot_name_a_file_on_the_server(server):
    part = {"name": "fos.fa", "path": str(FOS_FILE)}
    assert (
        predict(server, "toy-join", {"parts": [part]}).json()["results"][0]["error"]["code"]
        == "bad_input"
    )
    answer = server.http.post(
        "/v1/models/toy-join/predict", files=[("files", ("../../x.fa", b"A"))]
    )
    assert answer.json()["results"][0]["names"] == ["x.fa"]


def test_requests_share_batches_and_a_crash_stays_with_its_own(server):
    def call(n):
        return predict(server, "toy-echo", {"text": "crash" if n == 9 else str(n)}, seconds=0.05)

    results = [response.json()["results"][0] for response in at_once(call, 30)]
    assert results.pop(9)["error"]["code"] == "internal"
    assert [result["text"] for result in results] == [str(n) for n in range(30) if n != 9]
    assert max(result["batch"] for result in results) > 1


def test_whole_sets_are_not_mixed(server):
    def call(n):
        return predict(
            server, "toy-rank", {"text": f"{n}b"}, {"text": f"{n}a"}, seconds=0.03
        ).json()

    assert [[r["rank"] for r in answer["results"]] for answer in at_once(call, 8)] == [[1, 0]] * 8


@pytest.mark.parametrize(("text", "count"), [("x", 90), ("x" * 20_000, 8)], ids=["small", "large"])
def test_a_full_queue_answers_429_and_recovers(server, text, count):
    responses = at_once(lambda _: predict(server, "toy-echo", {"text": text}, seconds=1), count)
    assert {response.status_code for response in responses} == {200, 429}
    assert all(r.headers["retry-after"] == "1" for r in responses if r.status_code == 429)
    assert predict(server, "toy-echo", {"text": text}).status_code == 200


def test_the_work_of_a_client_that_left_is_dropped(server):
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(predict, server, "toy-echo", {"text": "a"}, seconds=1.5)
        time.sleep(0.3)
        with pytest.raises(httpx.TimeoutException):
            predict(server, "toy-echo", {"text": "b"}, timeout=0.3)
    calls = busy.result().json()["results"][0]["calls"]
    assert predict(server, "toy-echo", {"text": "c"}).json()["results"][0]["calls"] == calls + 1


@pytest.mark.parametrize(
    ("path", "request_", "status", "message"),
    [
        ("nope/predict", {"json": {}}, 404, "text-classify-news, toy-echo"),
        ("splice-sites@1/predict", {"json": {}}, 404, "unknown version"),
        ("splice-sites/predict", {"content": "{"}, 400, "not JSON"),
        ("splice-sites/predict", {"json": {"inputs": "ACGT"}}, 400, "must be"),
        ("splice-sites/predict", {"json": {"inputs": [{}], "option": {}}}, 400, "no 'option'"),
        (
            "splice-sites/predict",
            {"json": {"inputs": [{}], "options": {"x": 1}}},
            400,
            "min_score, strand",
        ),
        ("splice-sites/predict?format=vcf", {"json": {}}, 400, "bed, bedgraph"),
        (
            "splice-sites/predict",
            {"files": {"files": ("e.fa", b"")}},
            400,
            "e.fa: there are no records",
        ),
        ("splice-sites/predict", {"files": {"file": ("e.fa", b"A")}}, 400, "files, options"),
        ("splice-sites/predict", {"content": b" " * 3_000_000}, 413, "over 2 MB"),
        ("splice-sites/predict", {"content": iter([b" " * 10**6] * 3)}, 413, "over 2 MB"),
        ("splice-sites/predict", {"content": CUT_OFF, "headers": FORM}, 400, "cut off"),
        ("splice-sites/predict", {"content": b"x", "headers": FORM}, 400, "not valid multipart"),
        ("splice-sites/guess", {}, 404, "Not Found"),
    ],
)
def test_refusals(server, path, request_, status, message):
    response = server.http.post(f"/v1/models/{path}", **request_)
    assert response.status_code == status and message in response.json()["error"]["message"]


def test_new_models_and_versions_are_served_without_a_restart(server):
    assert predict(server, "late", {"text": "a"}).status_code == 404
    versions = []
    for _ in range(2):
        versions.append(add_toy(server.home, "late", "toy-echo").manifest.version)
        assert predict(server, "late", {"text": "a"}).json()["version"] == versions[-1]
    assert predict(server, f"late@{versions[0]}", {"text": "a"}).json()["version"] == versions[0]
    assert "late" in [model["id"] for model in server.http.get("/v1/models").json()["data"]]


def test_a_name_and_its_version_share_one_loaded_model(server):
    first = predict(server, "toy-echo", {"text": "a"}).json()
    pinned = predict(server, f"toy-echo@{first['version']}", {"text": "a"}).json()
    assert pinned["results"][0]["calls"] == first["results"][0]["calls"] + 1


def test_a_damaged_model_fails_alone_until_it_is_mended(server):
    shipped = Store().open("splice-sites").folder
    copy = shutil.copytree(shipped, server.home / "models" / "worn" / shipped.name)
    (copy / "judge.onnx").write_bytes(b"")
    response = predict(server, "worn", {"sequence": FOS})
    assert response.status_code == 503 and "judge.onnx does not match" in response.text
    assert server.http.get("/v2/models/worn/ready").status_code == 503
    shutil.copy(shipped / "judge.onnx", copy)
    assert called(predict(server, "worn", {"sequence": FOS}).json()["results"][0]) == FOS_SITES


def test_the_documented_example_runs_and_fits_the_documented_schemas(server):
    document = server.http.get("/openapi.json").json()
    path = "/v1/models/splice-sites/predict"
    operation = document["paths"][path]["post"]
    asked, answered = (
        x["content"]["application/json"]
        for x in (operation["requestBody"], operation["responses"]["200"])
    )

    def fits(value, content):
        return Draft202012Validator(
            content["schema"] | {"components": document["components"]}
        ).is_valid(value)

    answer = server.http.post(path, json=asked["example"]).json()
    assert fits(asked["example"], asked) and fits(answer, answered)
    answer["results"][0]["sites"][0]["kind"] = "branch"
    assert not fits(answer, answered)
    assert "swagger-ui" in server.http.get("/docs", follow_redirects=True).text
    assert server.http.get("/console/swagger/swagger-ui-bundle.js").status_code == 200

"""The command, the server and gRPC, on the example files."""

import io
import json
import subprocess
import sys
import zipfile

import cooler
import numpy as np
import tritonclient.grpc as triton

from support import ROOT, hexad, lines

DAYS = sorted((ROOT / "examples" / "hic").glob("day*.cool"))


def test_a_forecast_is_the_same_here_over_http_and_over_grpc(server, tmp_path):
    assert (
        hexad("score", "hic-forecast", *DAYS, "-o", f"{tmp_path}/a/", "--set", "steps=2").status
        == 0
    )
    assert (
        hexad("score", "hic-forecast", *DAYS, "-o", tmp_path / "b.cool", "--url", server.url).status
        == 0
    )
    here, there = (cooler.Cooler(f"{tmp_path}/{x}").pixels()[:] for x in ("a/step1.cool", "b.cool"))
    assert here.equals(there)
    assert (tmp_path / "a" / "step2.cool").exists()
    (result,) = lines((tmp_path / "a" / "results.jsonl").read_bytes())
    tensors = [triton.InferInput(name, [3], "BYTES") for name in ("file_name", "file")]
    tensors[0].set_data_from_numpy(np.array([day.name for day in DAYS], object))
    tensors[1].set_data_from_numpy(np.array([day.read_bytes() for day in DAYS], object))
    reply = triton.InferenceServerClient(server.grpc).infer("hic-forecast", tensors)
    assert json.loads(reply.as_numpy("backtest")[0]) == result["backtest"]
    files = [("files", (day.name, day.read_bytes())) for day in DAYS]
    picture = server.http.post("/v1/models/hic-forecast/predict?format=png", files=files)
    assert picture.content.startswith(b"\x89PNG")


def test_domains_of_several_maps_and_of_a_part_of_an_upload(server, tmp_path):
    cooler.zoomify_cooler(str(DAYS[2]), str(tmp_path / "m.mcool"), [40_000, 80_000], 10**6)
    (tmp_path / "bad.cool").write_text("not a map")
    given = [DAYS[2], tmp_path / "bad.cool", f"{tmp_path}/m.mcool::/resolutions/80000"]
    here = hexad("score", "hic-tads", *given, "--format", "bed")
    there = hexad("score", "hic-tads", *given, "--format", "bed", "--url", server.url)
    assert (here.status, here.out, here.err) == (there.status, there.out, there.err)
    assert (here.status, here.err) == (1, "hexad: bad.cool: it holds no rows of numbers\n")
    rows = [line.split("\t") for line in here.out.decode().splitlines()]
    rows.remove(["# bad failed: bad.cool: it holds no rows of numbers"])
    assert rows[0][:4] == ["chr1", "0", "1000000", "day3"]
    assert {int(row[2]) % 80_000 for row in rows if "mcool" in row[3]} == {0}
    files = {"files": ("day3.cool", DAYS[2].read_bytes())}
    folder = server.http.post("/v1/models/hic-tads/predict?format=zip", files=files).content
    assert zipfile.ZipFile(io.BytesIO(folder)).namelist()[:2] == ["domains.bed", "domains.png"]


def test_changes_are_the_same_here_and_from_an_upload(server, score):
    paths = sorted((ROOT / "examples" / "hic-changes").glob("*.cool"))
    files, options = [("files", (x.name, x.read_bytes())) for x in paths], {"control": "treated"}
    route = "/v1/models/hic-changes/predict"
    reply = server.http.post(route, files=files, data={"options": json.dumps(options)})
    assert reply.json()["results"] == [x.to_json() for x in score("hic-changes", *paths, **options)]


def test_a_forecast_on_a_cpu_does_not_import_torch():
    run = "import sys; from hexad.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", run, "score", "hic-forecast", *DAYS, "--device", "cpu"]
    assert subprocess.run(command, capture_output=True).returncode == 0

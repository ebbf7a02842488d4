import asyncio
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import bentoml
import httpx
import pytest
import yaml

from hexad.models import registry
from hexad.serving.supervisor import free_ports
from support import FOS, FOS_FILE, FOS_SITES, ROOT, called, hexad, lines, until

BIN = Path(sys.executable).parent
SERVICES = ["eeg", "generation", "hic", "splice", "summarize", "text_defense"]


def test_each_service_has_a_bentofile():
    for group, name in [("gateways", "gateway"), *(("services", x) for x in SERVICES)]:
        given = yaml.safe_load((ROOT / "deploy" / "bentos" / f"{name}.yaml").read_text())
        assert given["service"] == registry.entry(group, name).value


def test_a_built_service_and_gateway_run_under_bentoml_serve(tmp_path):
    (host, splice), (_, gateway), (_, grpc) = free_ports([("127.0.0.1", 0)] * 3)
    variables = os.environ | {
        "BENTOML_HOME": str(tmp_path / "bentoml"),
        "HEXAD_UPSTREAMS": f"splice=http://{host}:{splice}",
        "HEXAD_GRPC_PORT": str(grpc),
    }
    with ExitStack() as stack:
        for name, port in (("splice", splice), ("gateway", gateway)):
            command = [BIN / "bentoml", "build", "-f", f"deploy/bentos/{name}.yaml"]
            subprocess.run(command, cwd=ROOT, env=variables, check=True)
            command = [BIN / "bentoml", "serve", f"hexad_{name}:latest", "--port", str(port)]
            process = subprocess.Popen([*command, "--host", host], cwd=tmp_path, env=variables)
            stack.enter_context(process)
            stack.callback(process.terminate)

        def ready():
            with suppress(httpx.TransportError):
                return httpx.get(f"http://{host}:{gateway}/v2/health/ready").is_success

        until(ready)
        done = hexad("score", "splice-sites", FOS_FILE, "--url", f"{host}:{gateway}")
    assert called(lines(done.out)[0]) == FOS_SITES


@contextmanager
def served_alone(name, folder):
    ((host, port),) = free_ports([("127.0.0.1", 0)])
    variables = os.environ | {"BENTOML_HOME": str(folder), "HEXAD_API_KEYS": "ours"}
    command = [BIN / "bentoml", "serve", registry.entry("services", name).value]
    with subprocess.Popen([*command, "--host", host, "--port", str(port)], env=variables) as server:
        try:
            url = f"http://{host}:{port}"
            with bentoml.SyncHTTPClient(url, token="ours", timeout=900) as client:
                yield client
        finally:
            server.terminate()


def test_bentomls_client_calls_a_bento_that_is_served_alone(tmp_path, home):
    with served_alone("splice", tmp_path) as client:
        for count in (1, 4):  # a small call, and a large one
            inputs = [{"sequence": FOS}] * count + [{"sequence": "MEL"}]
            *good, bad = client.predict(model="splice-sites", inputs=inputs)["results"]
            assert list(map(called, good)) == [FOS_SITES] * count
            assert bad["error"]["code"] == "bad_input"
        with pytest.raises(bentoml.exceptions.BentoMLException, match="unknown option"):
            client.predict("splice-sites", inputs[:1], {"min_scor": 0.5})
        with pytest.raises(bentoml.exceptions.NotFound, match="splice service"):
            client.predict("hic-tads", inputs[:1])

        def post(key, **request):
            headers = {"authorization": f"Bearer {key}", **request.pop("headers", {})}
            return httpx.post(f"{client.url}/predict", headers=headers, **request)

        call = {"model": "splice-sites", "inputs": inputs[:1]}
        keys = "theirs", (home / "service-key").read_text().strip()
        assert [post(key, json=call).status_code for key in keys] == [401, 200]
        assert client.client.get("/models").status_code == 401  # that is for a gateway
        pickled = {"content-type": "application/vnd.bentoml+pickle"}
        assert (
            "only application/json"
            in post("ours", content=pickle.dumps(call), headers=pickled).text
        )
        assert "the body must be" in post("ours", json={"inputs": inputs[:1]}).text
        assert "/predict" in httpx.get(f"{client.url}/docs.json").json()["paths"]
        assert "default-src 'self'" in httpx.get(client.url).headers["content-security-policy"]


def test_a_service_predicts_in_process_as_bentoml_would_call_it():
    service = registry.entry("services", "splice").load()()
    answer = asyncio.run(service.predict("splice-sites", [{"sequence": FOS}]))
    assert called(answer["results"][0]) == FOS_SITES


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("eeg", "eeg-motor"),
        ("generation", "rst-parse"),
        ("hic", "hic-tads"),
        ("summarize", "meeting-minutes"),
        ("text_defense", "text-classify"),
    ],
)
def test_every_other_service_has_that_api(tmp_path, name, model):
    inputs = [registry.load_task(model).example]
    with served_alone(name, tmp_path) as client:
        answer = client.predict(model=model, inputs=inputs, options={})
    assert answer["model"] == model and answer["results"][0].keys() - {"id", "error"}


def test_the_kubernetes_manifests_are_valid_and_name_each_other():
    paths = sorted((ROOT / "deploy" / "kubernetes").glob("*.yaml"))
    subprocess.run([BIN / "kubernetes-validate", "--strict", *paths], check=True)
    objects = [x for path in paths for x in yaml.safe_load_all(path.read_text())]
    pods = {
        x["metadata"]["name"]: x["spec"]["template"]["spec"]["containers"][0]
        for x in objects
        if "template" in x["spec"]
    }
    given = {x["name"]: x.get("value") for x in pods.pop("hexad-gateway")["env"]}
    expected = {f"{pod['command'][2]}=http://{name}:8000" for name, pod in pods.items()}
    assert set(given["HEXAD_UPSTREAMS"].split()) == expected and len(expected) == len(SERVICES)

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import yaml

from hexad.models import registry
from hexad.serving.supervisor import free_ports
from support import FOS_FILE, FOS_SITES, ROOT, called, hexad, lines, until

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

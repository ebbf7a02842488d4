import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import tritonclient.grpc
import yaml

from hexad.serving.supervisor import free_ports
from support import FOS_FILE, FOS_SITES, ROOT, called, hexad, lines, started

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_compose_accepts_the_files_and_publishes_only_the_gateway():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if (
        not shutil.which(compose[0])
        or subprocess.run([*compose, "version"], capture_output=True).returncode
    ):
        pytest.skip("needs Docker Compose")
    files = ["-f", "docker-compose.yml", "-f", "deploy/docker-compose.gpu.yml"]
    merged = json.loads(
        subprocess.check_output([*compose, *files, "config", "--format", "json"], cwd=ROOT)
    )["services"]
    published = {
        (name, p["host_ip"], p["target"]) for name, s in merged.items() for p in s.get("ports", [])
    }
    assert published == {("gateway", "127.0.0.1", 8000), ("gateway", "127.0.0.1", 8001)}
    for name, service in merged.items():
        on_gpu = service["environment"].get("HEXAD_DEVICE"), service["build"]["args"].get("TORCH")
        assert on_gpu == ((None, None) if name == "gateway" else ("cuda", "cuda"))
        assert "serve" in service["build"]["args"]["EXTRAS"]
    splice = merged["splice"]
    assert splice["volumes"][0]["target"] == splice["environment"]["HEXAD_HOME"]


@pytest.mark.slow
def test_each_container_runs_as_a_process_with_its_own_command_and_environment(tmp_path):
    """Only addresses and the volume are changed, to ones that are this test's own."""
    used = sorted(
        {v for s in SERVICES.values() for k, v in s["environment"].items() if k.endswith("PORT")}
    )
    ports = dict(
        zip(
            used, (str(port) for _, port in free_ports([("127.0.0.1", 0)] * len(used))), strict=True
        )
    )
    moved = {"0.0.0.0": "127.0.0.1", "/data": str(tmp_path), **ports}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with ExitStack() as stack:
        for name in sorted(SERVICES, key=lambda name: "depends_on" in SERVICES[name]):
            given = SERVICES[name]["environment"].items()
            variables = {k: moved.get(v, v) for k, v in given if "${" not in v} | {"PATH": path}
            for other, service in SERVICES.items():
                port = service["environment"]["HEXAD_PORT"]
                variables = {
                    k: v.replace(f"//{other}:{port}", f"//127.0.0.1:{ports[port]}")
                    for k, v in variables.items()
                }

            def healthy(name=name, variables=variables):
                check = SERVICES[name]["healthcheck"]["test"][1:]
                return subprocess.run(check, env=variables, capture_output=True).returncode == 0

            assert not healthy()
            command = SERVICES[name]["command"]
            if "start_period: 20m" in yaml.dump(SERVICES[name]):  # other tests load those models
                command = [word for word in command if word != "--preload"]
            server = stack.enter_context(started(command, **variables))
            assert healthy()
        command = "score", "splice-sites", FOS_FILE, "--url", server.url
        assert "needs one of its keys" in hexad(*command).err
        key = re.search(r"Your API key.*: (\w+)", server.printed)[1]
        assert called(lines(hexad(*command, HEXAD_API_KEY=key).out)[0]) == FOS_SITES
        client = tritonclient.grpc.InferenceServerClient(server.grpc)
        assert client.is_server_ready()
        for model in ("hic-forecast", "eeg-motor", "text-audit"):
            assert client.is_model_ready(model, headers={"authorization": f"Bearer {key}"})

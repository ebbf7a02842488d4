"""Schemathesis against our OpenAPI document, on a server of its own: no 5xx, and no hang.

python -m benchmarks.robustness.api_fuzz [EXAMPLES]
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import Server


def fuzz(url: str, folder: Path, examples: int, *flags: str) -> int:
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "0"]
    command += ["--max-examples", str(examples), "--request-timeout", "120", *flags]
    return subprocess.call([*command, "--suppress-health-check", "all"], cwd=folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["HEXAD_HOME"] = scratch
        with Server() as server:
            sys.exit(fuzz(server.url, Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 25))

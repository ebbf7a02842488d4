"""Hexad: published methods for genomes, brain signals and language, as tools and as services."""

import os

# These libraries report usage unless told otherwise, and read the setting when they are imported.
for _name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    os.environ.setdefault(_name, "1")
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")

import inspect
import re
import resource
from pathlib import Path

import bentoml
import pytest

from hexad.serving.bento import raise_open_file_limit
from hexad_gateway.console.routes import SWAGGER
from support import ROOT


@pytest.mark.parametrize(
    ("limits", "kernel_allows", "expected"),
    [
        ((256, 2**63 - 1), 24_576, 10_240),  # macOS
        ((1024, 4096), 4096, 4096),
        ((2**21, 2**30), 2**30, 2**21),
        ((256, 2**63 - 1), 256, 256),
    ],
)
def test_the_open_file_limit_rises_as_far_as_the_system_lets_it(
    monkeypatch, limits, kernel_allows, expected
):
    current = list(limits)

    def setrlimit(_, wanted):
        if wanted[0] > kernel_allows:
            raise ValueError("current limit exceeds maximum limit")
        current[:] = wanted

    monkeypatch.setattr(resource, "getrlimit", lambda _: tuple(current))
    monkeypatch.setattr(resource, "setrlimit", setrlimit)
    raise_open_file_limit()
    assert current == [expected, limits[1]]


def test_bentoml_still_takes_a_service_class_of_ours():
    hint = "BentoML has changed; adapt hexad.serving.bento before raising its upper bound"
    assert "service_class" in inspect.signature(bentoml.service).parameters, hint
    assert callable(getattr(bentoml.Service, "to_asgi", None)), hint


def test_bentoml_still_ships_the_swagger_ui_that_the_console_serves():
    folder = Path(bentoml.__file__).parent / SWAGGER
    assert (folder / "swagger-ui-bundle.js").is_file(), f"BentoML has moved {folder}"


def test_no_private_module_of_bentoml_is_used():
    sources = (x for top in ("core", "gateway", "services") for x in (ROOT / top).rglob("*.py"))
    assert [x for x in sources if re.search(r"_bentoml_|bentoml\._", x.read_text())] == []

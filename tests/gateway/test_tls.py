"""Real handshakes, with a certificate from an authority that is made here."""

import asyncio
import ssl
from types import SimpleNamespace

import numpy as np
import pytest
import tritonclient.grpc as triton
import trustme
from tritonclient.utils import InferenceServerException
from websockets.sync.client import connect

import hexad
import support
from hexad.client import requests
from hexad.io import tls
from hexad.settings import settings
from support import HEXAD, PLUGIN, add_toy, lines, serving, started


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pem"), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    blobs = {
        "ca": authority.cert_pem,
        "cert": issued.cert_chain_pems[0],
        "key": issued.private_key_pem,
        "other_key": authority.private_key_pem,
    }
    for name, blob in blobs.items():
        blob.write_to_path(folder / name)
    return SimpleNamespace(**{name: str(folder / name) for name in blobs})


@pytest.fixture(scope="module")
def secure(pem, tmp_path_factory):
    """A gateway with TLS, before a service with TLS."""
    add_toy(home := tmp_path_factory.mktemp("secure"), "toy-echo")
    flags, variables = ["--tls-cert", pem.cert, "--tls-key", pem.key], {"HEXAD_HOME": str(home)}
    alone = [HEXAD, "serve", "toy", "--no-gateway", "--port", "0", *flags]
    with (
        started(alone, **variables, **PLUGIN) as service,
        serving(
            "--upstreams", f"toy={service.url}", "--tls-ca", pem.ca, *flags, **variables
        ) as both,
    ):
        assert service.url.startswith("https://") and both.url.startswith("https://")
        yield both


def test_the_clients_and_the_command_trust_a_given_authority(secure, pem):
    async def by_asyncio():
        async with hexad.AsyncClient(secure.url, tls_ca=pem.ca) as client:
            return await client.predict("toy-echo", {"text": "a"})

    with hexad.Client(secure.url, tls_ca=pem.ca) as client:
        assert client.predict("toy-echo", {"text": "a" * 900_000})[0].text == "a" * 900_000
    assert asyncio.run(by_asyncio())[0].text == "a"
    command = "score", "toy-echo", "-", "--url", secure.url, "--tls-ca", pem.ca
    assert lines(support.hexad(*command, stdin=b'{"text": "a"}').out)[0]["text"] == "a"


def test_an_unknown_authority_and_plain_http_are_explained(secure):
    for url, words in ((secure.url, "--tls-ca"), (secure.url.replace("s:", ":"), "without TLS")):
        with hexad.Client(url) as client, pytest.raises(hexad.HexadError, match=words):
            client.run(requests.fields(requests.Call("GET", "/v1/models"), retry_seconds=0))


def test_websockets_and_grpc(secure, pem):
    url = f"{secure.url.replace('https', 'wss')}/v1/models/toy-echo/session"
    with connect(url, ssl=ssl.create_default_context(cafile=pem.ca)) as session:
        session.send("{}")
        assert "has no live sessions" in session.recv(60)  # as the service says
    tensor = triton.InferInput("text", [1], "BYTES")
    tensor.set_data_from_numpy(np.array(["a"], object))
    with triton.InferenceServerClient(secure.grpc, ssl=True, root_certificates=pem.ca) as client:
        assert client.infer("toy-echo", [tensor]).as_numpy("text")[0] == b"a"
    with (
        triton.InferenceServerClient(secure.grpc) as plain,
        pytest.raises(InferenceServerException),
    ):
        plain.is_server_live()


@pytest.mark.parametrize(
    ("cert", "key", "words"),
    [
        ("cert", None, "needs both"),
        ("cert", "other_key", "is not the key of"),
        ("key", "cert", "as PEM"),
        ("cert", "missing", "No such file"),
    ],
)
def test_files_that_cannot_be_served_are_named(pem, monkeypatch, cert, key, words):
    monkeypatch.setenv("HEXAD_TLS_CERT", getattr(pem, cert))
    monkeypatch.setenv("HEXAD_TLS_KEY", getattr(pem, key, key) if key else "")
    with pytest.raises(hexad.HexadError, match=words):
        tls.certificate_files(settings())

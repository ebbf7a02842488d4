"""Settings: each is also an environment variable, HEXAD_ and its name in capitals."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError

from hexad.errors import BadInput
from hexad.schema import Schema

Device = Literal["auto", "cpu", "cuda"]


class Settings(Schema):
    """Every setting, with its default. docs/deployment.md explains them."""

    home: Path = Path("~/.hexad")
    cache: Path = Path("~/.cache/hexad")
    device: Device = "auto"
    half: bool = True
    threads: int | None = Field(None, ge=1)
    url: str | None = None
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    grpc_port: int = Field(8001, ge=0, le=65535)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    preload: bool = False
    upstreams: str = ""
    replicas: str = "1"
    drain_seconds: int = Field(25, ge=1)
    memory_mb: float | None = Field(None, gt=0)
    api_key: SecretStr = SecretStr("")
    api_keys: SecretStr = SecretStr("")
    service_key: SecretStr = SecretStr("")
    rate_limit: float = Field(20_000, gt=0)
    allowed_hosts: str = ""
    access_log: bool = False
    otlp_url: str | None = None
    jobs: int = Field(2, ge=1)
    job_threads: int | None = Field(None, ge=1)
    job_days: float = Field(7, gt=0)
    max_job_mb: float = Field(8192, gt=0)
    max_jobs: int = Field(1000, ge=1)
    max_body_mb: float = Field(256, gt=0)
    max_records: int = Field(500_000, ge=1)
    idle_seconds: float = Field(30, gt=0)
    hung_seconds: int = Field(60, ge=1)
    queue_size: int = Field(1024, ge=1)
    queue_seconds: float = Field(600, gt=0)
    backlog_seconds: float = Field(20, gt=0)
    large_requests: int = Field(32, ge=1)
    sessions: int = Field(256, ge=1)
    llm_url: str | None = None
    llm_model: str = ""
    llm_key: SecretStr = SecretStr("")
    llm_seconds: float = Field(120, gt=0)
    llm_requests: int = Field(4, ge=1)

    @property
    def max_body(self) -> int:
        """The largest request body, in bytes."""
        return int(self.max_body_mb * 2**20)

    @property
    def upstream_urls(self) -> dict[str, list[str]]:
        """A service is named once for each of its replicas."""
        pairs = [part.partition("=") for part in split_commas(self.upstreams)]
        if not all(url.startswith(("http://", "https://")) for _, _, url in pairs):
            raise BadInput("upstreams are written as splice=http://HOST:PORT, with commas between")
        return {x: [url.rstrip("/") for name, _, url in pairs if name == x] for x, _, _ in pairs}


def split_commas(value: str) -> list[str]:
    """The items of a setting that lists them with commas or spaces."""
    return value.replace(",", " ").split()


def variable(name: str) -> str:
    """A setting's environment variable."""
    return f"HEXAD_{name.upper()}"


def settings() -> Settings:
    """The settings as the environment has them now. Raises `BadInput` for a wrong value."""
    given = {name: os.environ.get(variable(name)) for name in Settings.model_fields}
    try:
        found = Settings.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        first = error.errors()[0]
        name = variable(str(first["loc"][0]))
        raise BadInput(f"{name} is {first['input']!r}: {first['msg']}") from None
    for name in ("home", "cache", "tls_cert", "tls_key", "tls_ca"):
        if path := getattr(found, name):
            setattr(found, name, path.expanduser().absolute())
    return found

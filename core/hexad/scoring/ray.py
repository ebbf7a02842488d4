"""Score a run's batches on Ray Data, with a pool of model actors, into its journal.

This machine reads the files and writes the output, so both are as in a local run, and the other
nodes need neither the files nor the model.
"""

import hashlib
import logging
import os
import pickle
import secrets
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import orjson

from hexad.errors import BadInput, HexadError, Unavailable, needs
from hexad.files import Source, staged
from hexad.models.loaded import Batch, Model, as_hexad_error
from hexad.models.store import MANIFEST, Bundle
from hexad.progress import Meter, say
from hexad.runtime import cores
from hexad.schema import Options
from hexad.scoring.journal import Journal, entry_of, is_final, key_of
from hexad.settings import settings

MOST_TRIES = 4  # in a row that gain nothing


class _Packer(pickle.Pickler):
    """A record that is a file, such as a map, takes the file along."""

    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, Source):
            return None
        return value.name, value.part, value.path.absolute(), value.path.read_bytes()


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: IO[bytes], folder: Path) -> None:
        super().__init__(packed)
        self._folder, self._numbers = folder, dict[Path, int]()

    def persistent_load(self, packed: Any) -> Source:
        """Files that were neighbours stay so, as a header and its data must."""
        name, part, path, content = packed
        folder = self._folder / str(self._numbers.setdefault(path.parent, len(self._numbers)))
        folder.mkdir(exist_ok=True)
        (folder / path.name).write_bytes(content)
        return Source(name, folder / path.name, part)


def _kept(files: dict[str, bytes]) -> Bundle:
    """In the node's cache, since Ray kills an actor with no chance to tidy up."""
    manifest = min((name for name in files if name.endswith(MANIFEST)), key=len)
    folder = settings().cache / f"ray-{hashlib.sha256(files[manifest]).hexdigest()[:24]}"
    if not (folder / manifest).exists():
        for name in sorted(files, key=lambda name: name == manifest):
            with staged(folder / name) as draft:
                draft.write_bytes(files[name])
    return Bundle.open((folder / manifest).parent)


class _Actor:
    def __init__(self, files: dict[str, bytes], given: Any, variables: dict[str, str]) -> None:
        os.environ.update(variables)
        self._problem = b""
        try:
            self._model = Model(_kept(files))
            self._options = self._model.task.options.parse(given, local=True)
        except Exception as error:
            self._problem = orjson.dumps(as_hexad_error(error).to_json())

    def __call__(self, parts: Any) -> dict[str, list[bytes]]:
        keys, entries, problems = zip(*map(self._score, parts["bytes"].to_pylist()), strict=True)
        return {"key": [*keys], "entry": [*entries], "problem": [*problems]}

    def _score(self, packed: bytes) -> tuple[bytes, bytes, bytes]:
        if self._problem:
            return b"", b"", self._problem
        try:
            with TemporaryDirectory(prefix="hexad-") as folder:
                key, batch = _Unpacker(BytesIO(packed), Path(folder)).load()
                self._model.predict(batch, self._options)
            return key, entry_of(batch), b""
        except Exception as error:
            return b"", b"", orjson.dumps(as_hexad_error(error).to_json())


def fill(
    journal: Journal, address: str, model: Model, sources: Sequence[Source], options: Options
) -> None:
    """Score, on the Ray cluster at `address`, the batches that the journal lacks."""
    with TemporaryDirectory(prefix="hexad-ray-") as scratch:
        parts: dict[bytes, Path] = {}
        for batch, _ in model.batches(model.task.read(sources, options)):
            if (key := key_of(batch)) not in parts and not is_final(journal.get(key)):
                parts[key] = _pack(Path(scratch, f"{len(parts):09}"), key, batch)
        if not parts:
            return
        with (
            _cluster(address, Path(scratch)) as ray,
            Meter(model.name, "batches", len(parts)) as bar,
        ):
            tries = 0
            while parts:
                try:
                    for row in _scored(ray, model.bundle, options, list(parts.values())):
                        if row["problem"]:
                            raise HexadError.from_json(orjson.loads(row["problem"]))
                        journal.put(row["key"], row["entry"])
                        bar(parts.pop(row["key"], None) is not None)
                        tries = 0
                except ray.exceptions.RayError as error:
                    cause = type(getattr(error, "cause", None) or error).__name__
                    if os.environ.get("HEXAD_DEBUG"):
                        logging.exception("Ray failed")
                    if (tries := tries + 1) >= MOST_TRIES:
                        raise Unavailable(
                            f"Ray's workers keep failing ({cause}); each node needs this Hexad, "
                            "and memory for the model. Run the command again to resume"
                        ) from None
                    say(f"hexad: a worker was lost ({cause}); the others take its batches")
                finally:
                    journal.save()


def _pack(path: Path, key: bytes, batch: Batch) -> Path:
    for result in batch:
        result.saved = None  # only the writer needs it
    with path.open("wb") as file:
        _Packer(file).dump((key, batch))
    return path


def _scored(ray: Any, bundle: Bundle, options: Options, parts: list[Path]) -> Iterator[Any]:
    config, nodes = settings(), [x["Resources"] for x in ray.nodes() if x["Alive"]]
    gpus = 0 if config.device == "cpu" else int(sum(x.get("GPU", 0) for x in nodes))
    if not (cpus := [int(x["CPU"]) for x in nodes if x.get("CPU", 0) >= 1]):
        raise Unavailable("no node of this Ray cluster has a CPU to offer")
    # An actor a core is fastest. With few batches, each gets more cores.
    threads = min(min(cpus), config.threads or max(1, sum(cpus) // (gpus or len(parts))))
    size = min(len(parts), gpus or len(parts), sum(count // threads for count in cpus))
    variables = {"HEXAD_THREADS": str(threads), "HEXAD_DEVICE": "cuda" if gpus else config.device}
    variables |= {x: y for x, y in os.environ.items() if x.startswith("HEXAD_LLM_")}
    top = bundle.folder.parent.parent
    files = {
        str(x.relative_to(top)): x.read_bytes() for x in bundle.folder.rglob("*") if x.is_file()
    }
    data = ray.data.read_binary_files(
        list(map(str, parts)),
        label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
        num_cpus=0,  # the actors have them all
        concurrency=1,
        override_num_blocks=len(parts),
    )
    warnings.filterwarnings("ignore", "`ray_remote_args`")  # for max_restarts, which 2.64 drops
    return data.map_batches(
        _Actor,
        batch_size=1,
        batch_format="pyarrow",
        fn_constructor_args=(files, options.model_dump(exclude_unset=True), variables),
        compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=size, max_size=size),
        num_cpus=threads,
        num_gpus=int(gpus > 0),
        max_restarts=0,  # Ray would wait for ever to restart one where there is no room
    ).iter_rows()


@contextmanager
def _cluster(address: str, scratch: Path) -> Iterator[Any]:
    if address.startswith("ray://"):
        raise BadInput("Ray Data cannot run through ray://; run this on a node, with --ray auto")
    own: dict[str, Any] = {}
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system: keep to loopback
        os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (as a local run would be)
        own = {"include_dashboard": False, "num_cpus": cores()}
    with needs("ray"):
        import ray
        import ray.data
    with _no_cloud_probes(scratch) as restored:
        try:
            quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
            ray.init(address, **own, **quiet, runtime_env={"env_vars": restored} if own else None)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise Unavailable(f"no Ray cluster at {address} can be joined ({cause})") from None
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    # Ray prints a node's death to standard output, where the results may be going.
    with redirect_stdout(sys.stderr):
        try:
            yield ray
        finally:
            ray.shutdown()


@contextmanager
def _no_cloud_probes(scratch: Path) -> Iterator[dict[str, str]]:
    """Even with its usage reports off, a new Ray head calls the clouds' metadata addresses, unless
    its home has this file. It gives the variables that its workers need back."""
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    real = {"HOME": str(Path.home())}
    os.environ["HOME"] = str(scratch)
    try:
        yield real
    finally:
        os.environ.update(real)

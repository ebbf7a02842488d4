"""Upload damaged copies of each format to each task that reads it. Each must be read or refused.

    python -m benchmarks.robustness.mutated_files [--mutants 200] [--seed 0]
        [--keep FOLDER] [SAMPLE...]

A failure is an unexpected exception, a crash, a hang, or a path of the server in a message.
The exit status is 1 if there is one.
"""

import argparse
import gzip
import io
import logging
import multiprocessing
import os
import re
import resource
import time
import traceback
import warnings
import zipfile
from collections import Counter
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.robustness.samples import EXAMPLES, REFERENCE, Sample, samples
from hexad import references
from hexad.errors import HexadError
from hexad.files import Source
from hexad.io.writers import answer
from hexad.models import registry
from hexad.models.loaded import Model, log
from hexad.models.store import Store
from hexad_summarize.formats.sound import read_samples

SECONDS, MEMORY = 20, 2 * 2**30
# These open a file only in `predict`.
PREDICTED = ("hic-tads", "hic-forecast", "hic-changes", "eeg-motor")
NUMBERS = b"0 -1 1e-9 99999999 2147483648 9999999999 1e18 1e308 1e999 nan inf 0.5".split()
NUMBERS += [b"", b"9" * 30, b"9" * 5000, "\u00b2".encode(), rb"\ud800", b"\0", b'"', b"[" * 2000]
WORDS = (0, 1, 255, 2**15, 2**24, 2**28, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63 - 1, 2**64 - 1)
READ, REFUSED = "read", "refused"


def _place(data: bytes, random: Random) -> int:
    """Headers and footers say the most, so they are hit the most."""
    near = int(len(data) ** random.random()) - 1
    return random.choice([random.randrange(len(data)), near, near, len(data) - 1 - near])


def _changed(data: bytes, random: Random) -> bytes:
    at, size = _place(data, random), 2 ** random.randrange(9)
    kind = random.choice(["cut", "flip", "flip", "span", "line", "number", "number", "word"])
    if kind == "cut":
        return data[:at]
    if kind == "flip":
        return data[:at] + bytes([data[at] ^ random.randrange(1, 256)]) + data[at + 1 :]
    if kind == "word":
        width = random.choice([2, 4, 4, 8])
        word = (random.choice(WORDS) % 256**width).to_bytes(width, random.choice(["big", "little"]))
        at -= at % random.choice([1, width])
        return data[:at] + word + data[at + width :]
    if kind == "number" and (found := re.compile(rb"\d[\d.]*").search(data, at)):
        number = random.choice(NUMBERS)
        end = max(found.end(), found.start() + len(number) * (b"\0" in data))  # keep offsets
        return data[: found.start()] + number.ljust(len(found[0]) * (b"\0" in data)) + data[end:]
    spans = [data[n : n + size] for n in range(0, len(data), size)]
    parts = data.splitlines(keepends=True) if kind == "line" else spans
    one, other = at * len(parts) // len(data), random.randrange(len(parts))
    if (copies := random.choice([0, 1, 2])) == 1:
        parts[one], parts[other] = parts[other], parts[one]
    else:
        parts[one] *= copies
    return b"".join(parts)


def mutated(data: bytes, random: Random) -> bytes:
    """Mostly inside an archive, since damage to its outside stops at the checksum."""
    if data.startswith(b"\x1f\x8b") and random.random() < 0.7:
        return gzip.compress(mutated(gzip.decompress(data), random), 1, mtime=0)
    if data.startswith(b"PK") and random.random() < 0.7:
        with (
            zipfile.ZipFile(io.BytesIO(data)) as old,
            zipfile.ZipFile(out := io.BytesIO(), "w") as new,
        ):
            names = old.namelist()
            chosen = random.choice(
                names + 9 * [x for x in names if re.search("t1|document.xml$", x)]
            )
            for name in names:
                part = mutated(old.read(name), random) if name == chosen else old.read(name)
                new.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED, 1)
        return out.getvalue()
    for _ in range(random.choice([1, 1, 2, 4])):
        data = data and _changed(data, random)
    return data


@cache
def _model(task: str) -> Model:
    if task in PREDICTED:
        return Model(Store().open(task))
    model = Model.__new__(Model)  # reading needs no weights
    model.task = registry.load_task(task)()
    return model


def _upload(task: str, files: list[tuple[str, bytes]], given: dict[str, Any], folder: Path) -> None:
    model, sources = _model(task), []
    for number, (name, content) in enumerate(files):
        (folder / str(number)).write_bytes(content)
        sources.append(Source.uploaded(name, folder / str(number)))
    known = model.task.options.model_fields
    options = model.task.options.parse({key: x for key, x in given.items() if key in known})
    results = []
    for batch, _ in model.batches(model.task.read(sources, options)):
        if task in PREDICTED:
            model.predict(batch, options)
        results += batch
    for result in results:
        if isinstance(recording := getattr(result.input, "recording", None), Source):
            read_samples(recording)
    answer(task, "", [result for result in results if result.output or result.error])
    if errors := [result.error for result in results if result.error]:
        raise max(errors, key=lambda error: error.status)


def _where(error: BaseException | None) -> str:
    return "".join(traceback.format_exception(error, limit=-3))


def _serve(pipe: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # notes and warnings
    logged: list[logging.LogRecord] = []
    log.addFilter(logged.append)
    while job := pipe.recv():
        outcome, detail = READ, ""
        try:
            with TemporaryDirectory() as folder:
                _upload(*job, Path(folder))
        except HexadError as error:
            outcome, detail = REFUSED if error.status < 500 else "internal", str(error)
            outcome = "leak" if folder in detail else outcome
            detail += "".join(f"\n{_where(x.exc_info[1])}" for x in logged[:1] if x.exc_info)
        except BaseException as error:
            outcome, detail = "exception", _where(error)
        logged.clear()
        pipe.send((outcome, detail))


class Child:
    """The process that reads. It is replaced when it dies or hangs."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=_serve, args=[theirs])
        self._process.start()
        theirs.close()

    def ask(self, *job: object) -> tuple[str, str]:
        self._pipe.send(job)
        try:
            if self._pipe.poll(SECONDS):
                return self._pipe.recv()
            failure = "hang", f"no answer in {SECONDS} s"
        except EOFError:
            self._process.join()
            failure = "crash", f"exit status {self._process.exitcode}"
        self.end()
        self._start()
        return failure

    def end(self) -> None:
        self._process.kill()
        self._process.join()


def _files(sample: Sample, task: str, random: Random | None) -> list[tuple[str, bytes]]:
    files = dict(sample.files)
    if random:
        name = random.choice([next(iter(files)), *files])
        files[name] = mutated(files[name], random)
    first = next(iter(sample.files))
    earlier = task in ("hic-forecast", "hic-changes") and not first.endswith(".jsonl")
    return [(f"0_{first}", sample.files[first])] * earlier + list(files.items())


def run(child: Child, name: str, sample: Sample, given: argparse.Namespace) -> Counter[str]:
    for task in dict.fromkeys(sample.tasks):
        outcome, detail = child.ask(task, _files(sample, task, None), sample.options)
        if outcome != READ:
            raise SystemExit(f"{task} does not read {name} as it is: {detail}")
    counts = Counter[str]()
    for number in range(given.mutants):
        task = sample.tasks[number % len(sample.tasks)]
        files = _files(sample, task, Random(f"{given.seed} {name} {number}"))
        outcome, detail = child.ask(task, files, sample.options)
        counts[outcome if outcome in (READ, REFUSED) else "failed"] += 1
        if outcome not in (READ, REFUSED):
            print(f"{outcome}: {task}, {name}, mutant {number}\n{detail}")
            for file, content in files if given.keep else ():
                (kept := given.keep / f"{name}-{number}").mkdir(parents=True, exist_ok=True)
                (kept / file).write_bytes(content)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SAMPLE", help="such as map.cool; all")
    parser.add_argument("--mutants", type=int, default=200, help="of each sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    given, total = parser.parse_args(), Counter[str]()
    warnings.filterwarnings("ignore", "hictkpy: detected a call to fork")  # of its log alone
    with TemporaryDirectory() as folder:
        os.environ["HEXAD_HOME"] = folder
        references.add(REFERENCE, [Source.of(EXAMPLES / "fos.fa")])
        made, child = samples(Path(folder)), Child()
        try:
            if unread := set(registry.names("tasks")).difference(*(x.tasks for x in made.values())):
                raise SystemExit(f"there is no sample for {', '.join(unread)}")
            for name in given.names or made:
                start, counts = time.perf_counter(), run(child, name, made[name], given)
                print(f"{name:20}{_told(counts)}  {time.perf_counter() - start:5.1f} s", flush=True)
                total += counts
        finally:
            child.end()
    print(f"{f'{len(given.names or made)} samples':20}{_told(total)}")
    raise SystemExit(total["failed"] > 0)


def _told(counts: Counter[str]) -> str:
    return "".join(f"{counts[x]:7,} {x}" for x in (READ, REFUSED, "failed"))


if __name__ == "__main__":
    main()

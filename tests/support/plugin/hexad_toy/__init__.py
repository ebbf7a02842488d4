"""Tasks of other shapes than splice-sites, added as any outside package would add them."""

import os
import threading
import time

from pydantic import InstanceOf
from pydantic.json_schema import SkipJsonSchema

from hexad import references
from hexad.files import Source
from hexad.references import Reference
from hexad.schema import Options, Schema
from hexad.task import Kind, Output, Record, StreamTask, Task


class Text(Schema):
    text: str
    weights: list[float] = []


class Pause(Options):
    seconds: float = 0


class Echoed(Output):
    text: str
    total: float
    batch: int
    calls: int


class Toy(Task):
    def load(self, bundle, device):
        self.calls = 0


class Echo(Toy):
    """Repeats each text, and tells how it was batched."""

    input, options, output = Text, Pause, Echoed

    def predict(self, batch, options, progress):
        time.sleep(options.seconds)
        self.calls += 1
        if any(item.text == "crash" for item in batch):
            raise RuntimeError("a secret detail")
        return [
            Echoed(text=x.text, total=sum(x.weights), batch=len(batch), calls=self.calls)
            for x in batch
        ]


class Waiting(Options):
    until: str = ""  # a path
    reference: Reference | None = None


class Waited(Output):
    text: str
    under_way: int
    bases: str


class Wait(Toy):
    """Works on a text that starts with "wait" until a file exists. Some other texts break it."""

    input, options, output, batch_cost = Text, Waiting, Waited, 1
    example = {"text": "a"}

    def load(self, bundle, device):
        self.under_way, self.broken = [], False

    def predict(self, batch, options, progress):
        text = batch[0].text
        self.broken |= text == "break"
        if self.broken or text == "crash":
            raise RuntimeError("a secret detail")
        if text == "device":
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if text == "hang":
            threading.Event().wait()
        self.under_way.append(text)
        try:
            while text.startswith("wait") and not os.path.exists(options.until):
                progress(0)
                time.sleep(0.02)
        finally:
            self.under_way.remove(text)
        genome = options.reference and references.folder(options.reference) / "genome.fa"
        bases = genome.read_text().split()[1][:4] if genome else ""
        return [Waited(text=x.text[:9], under_way=len(self.under_way), bases=bases) for x in batch]


class Ranked(Output):
    rank: int


class Rank(Toy):
    """Ranks each text among all the others."""

    input, options, output, kind = Text, Pause, Ranked, Kind.WHOLE_SET

    def predict(self, batch, options, progress):
        time.sleep(options.seconds)
        order = sorted(item.text for item in batch)
        return [Ranked(rank=order.index(item.text)) for item in batch]


class Parts(Schema):
    parts: SkipJsonSchema[list[InstanceOf[Source]]]


class Joined(Output):
    names: list[str]


class Join(Toy):
    """Makes one record of several files, and answers with a file."""

    input, options, output = Parts, Options, Joined

    @classmethod
    def read(cls, sources, options):
        yield Record("all", "the files", {"parts": list(sources)})

    def predict(self, batch, options, progress):
        return [
            Joined(
                names=[part.name for part in item.parts],
                files={"joined.bin": b"".join(part.path.read_bytes() for part in item.parts)},
            )
            for item in batch
        ]


class Prompt(Schema):
    prompt: str


class Spelled(Output):
    letters: str
    finish_reason: str = "stop"
    prompt_tokens: int = 1
    completion_tokens: int
    under_way: int


class Spell(StreamTask):
    """Streams a prompt's letters. At a ! it fails, and at a # its process dies."""

    input, options, output, streamed, batch_cost = Prompt, Pause, Spelled, "letters", 4
    example = {"prompt": "hello"}

    def load(self, bundle, device):
        self.under_way = set()

    def start(self, item, options, stream):
        self.under_way.add(stream)
        threading.Thread(target=self.spell, args=(item.prompt, options, stream)).start()

    def spell(self, text, options, stream):
        for letter in text:
            time.sleep(options.seconds)
            if letter == "#":
                os._exit(1)
            if letter == "!":
                stream.end(RuntimeError("a secret detail"))
            if stream.done():
                break
            stream.emit(letter)
        self.under_way.remove(stream)
        count = len(self.under_way)
        stream.end(Spelled(letters=text, completion_tokens=len(text), under_way=count))

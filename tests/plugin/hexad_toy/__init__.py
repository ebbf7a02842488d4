"""Tasks of other shapes than splice-sites, added as any outside package would add them."""

import time

from pydantic import InstanceOf
from pydantic.json_schema import SkipJsonSchema

from hexad.files import Source
from hexad.schema import Options, Schema
from hexad.task import Kind, Output, Record, Task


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

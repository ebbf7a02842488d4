"""The task interface. A task knows nothing of commands or servers; those are derived from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import IO, Any, ClassVar, Generic, TypeVar

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from hexad.errors import BadInput, HexadError
from hexad.files import Source
from hexad.models.store import Bundle
from hexad.records import Reader, Record, Saved, read_records
from hexad.schema import Options, Schema

__all__ = [
    "Bundle", "Kind", "Output", "Progress", "Reader", "Record", "Result", "Saved", "SessionTask",
    "Stream", "StreamTask", "Task", "Writer",
]  # fmt: skip


class Kind(StrEnum):
    """How a task's records are handed to it."""

    PER_RECORD = "per_record"  # the only kind that the batcher merges across requests
    WHOLE_SET = "whole_set"  # `predict` is given all the records of a request at once
    STREAM = "stream"  # text out as it is written; see StreamTask
    SESSION = "session"  # live samples in, see SessionTask; `predict` has one record at a time


class Output(Schema):
    """A task's result for one record."""

    # Named files, such as a forecast map. The zip format and `-o FOLDER/` deliver them.
    files: SkipJsonSchema[dict[str, bytes]] = Field(default_factory=dict, exclude=True)


In = TypeVar("In", bound=Schema)
Opt = TypeVar("Opt", bound=Options)
Out = TypeVar("Out", bound=Output)


@dataclass(slots=True)
class Result(Generic[In, Out]):
    """One record on its way through a model. It ends with an `output` or an `error`."""

    id: str | int
    place: str
    input: In | None = None
    output: Out | None = None
    error: HexadError | None = None
    saved: Saved | None = None
    options: Any = None  # with which it was scored, for a writer that has options of its own

    def fail(self, error: HexadError) -> None:
        """End it with `error`, whose message gains the record's place."""
        named = str(error).startswith((f"{self.place}: ", f"{self.place} "))
        self.error = error if named else type(error)(f"{self.place}: {error}")

    def to_json(self) -> dict[str, Any]:
        """Its `id`, and either the output's fields or `error`."""
        if self.error:
            return {"id": self.id, "error": self.error.to_json()}
        assert self.output is not None
        return {"id": self.id, **self.output.model_dump()}


Progress = Callable[[float], None]  # told of the cost that has been done since its last call


@dataclass(frozen=True)
class Writer:
    """An output format. `write` takes the results in order, failed ones too, and a binary file."""

    media_type: str
    write: Callable[[Iterable[Result[Any, Any]], IO[bytes]], None]


class Task(ABC, Generic[In, Opt, Out]):
    """A method, with its input, options and output, and the file formats of its field.

    The first line of a subclass's docstring describes it to users. docs/tasks.md has an example.
    """

    input: type[In]
    options: type[Opt]
    output: type[Out]
    example: ClassVar[Mapping[str, Any] | None] = None  # an input; also the warm-up
    example_files: ClassVar[Sequence[str]] = ()  # under examples/; the console prefers them
    example_options: ClassVar[Mapping[str, Any]] = {}  # that the console runs its example with
    view: ClassVar[Any] = None  # a subclass of hexad.view.View, for the console and -o NAME.html
    downloads: ClassVar[Mapping[str, str]] = {}  # what each of its formats holds, the chief first

    kind: ClassVar[Kind] = Kind.PER_RECORD
    batch_cost: float = 64  # batches are filled to this much `cost`; `load` may raise it for a GPU
    # If set, the `batch_cost` on a GPU, where each record then has a thread, so that their passes
    # through the networks run as one.
    threaded_cost: ClassVar[float] = 0
    thread_safe: ClassVar[bool] = True  # else a server runs one `predict` at a time, long or short
    unit: ClassVar[str] = "records"  # what `cost` counts
    rows: ClassVar[str | None] = None  # an output list whose items are the rows of a table
    rows_alone: ClassVar[bool] = False  # the output's other fields are too large to repeat on each

    # By file suffix, beside the core's. The first reader also takes files with no known suffix.
    readers: ClassVar[Mapping[str, Reader]] = {}
    writers: ClassVar[Mapping[str, Writer]] = {}
    reads_folders: ClassVar[bool] = False  # else a folder stands for the files that it could read

    @abstractmethod
    def load(self, bundle: Bundle, device: str) -> None:
        """Get ready to run `bundle` on "cpu" or "cuda"."""

    @abstractmethod
    def predict(
        self, batch: Sequence[In], options: Opt, progress: Progress
    ) -> Sequence[Out | HexadError]:
        """Score a batch.

        Args:
            batch: Checked inputs, perhaps from several requests. No output may depend on the
                others.
            options: The same for the whole batch.
            progress: Call it during long work, with the cost that was done since the last call.
                It raises `Cancelled` if nobody waits for the batch any more.

        Returns:
            An output or an error for each input, in order. If it raises, the batch is retried in
                halves until the record at fault is alone.
        """

    def fetch(self) -> None:
        """After `load`: get whatever it left until first use, so that all works offline."""

    @classmethod
    def preloads(cls, bundle: Bundle) -> bool:
        """Whether `hexad serve --preload` loads this model, or leaves it until its first call."""
        return True

    def cost(self, item: In) -> float:
        """The work that an input takes, in the task's `unit`."""
        return 1

    @classmethod
    def read(cls, sources: Sequence[Source], options: Opt) -> Iterator[Record]:
        """The records of some files. Override it where several files make one record."""
        for source in sources:
            yield from read_records(source, cls)

    @classmethod
    def uploads(cls, sources: Sequence[Source]) -> Sequence[Source]:
        """If it `reads_folders`: the files that a client sends for them, with their `folders`."""
        folder = next(source for source in sources if source.path.is_dir())
        raise BadInput(f"{folder.path} is a folder; name the files in it to send them")


class SessionTask(Task[In, Opt, Out]):
    """A task that also takes one record in chunks, as it is made."""

    kind = Kind.SESSION

    @abstractmethod
    def open(self, first: In, options: Opt) -> Callable[[In], Out]:
        """What answers each chunk of a new session, `first` included, with what it completes."""


class Stream(Future[Out]):
    """An output that is being written. Whoever waits for it cancels it on leaving."""

    def __init__(self, emit: Callable[[str], None] = lambda _: None) -> None:
        super().__init__()
        self.emit = emit  # takes each piece of the text, from any thread

    def end(self, outcome: Out | Exception) -> None:
        """Finish it with its output, or with why there is none."""
        with suppress(InvalidStateError):  # it was cancelled meanwhile
            if isinstance(outcome, Exception):
                self.set_exception(outcome)
            else:
                self.set_result(outcome)


class StreamTask(Task[In, Opt, Out]):
    """A task that batches for itself: records join and leave while others are under way.

    `batch_cost` of them are started at a time.
    """

    kind = Kind.STREAM
    streamed: ClassVar[str]  # the output field that the pieces add up to

    @abstractmethod
    def start(self, item: In, options: Opt, stream: Stream[Out]) -> None:
        """Return at once. Emit and end the stream from elsewhere, and stop if it is cancelled."""

    def predict(self, batch: Sequence[In], options: Opt, progress: Progress) -> Sequence[Out]:
        """Start every input, and wait for their outputs."""
        streams = [Stream[Out]() for _ in batch]
        try:
            for item, stream in zip(batch, streams, strict=True):
                self.start(item, options, stream)
            return [stream.result() for stream in streams]
        finally:
            for stream in streams:
                stream.cancel()

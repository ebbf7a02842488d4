"""Errors that users see. Each class owns its code, its HTTP status and its gRPC status."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class HexadError(Exception):
    """A failure, with a message for the user. `code` names its kind, as in `bad_input`."""

    code, status, grpc = "internal", 500, "INTERNAL"

    def to_json(self) -> dict[str, str]:
        """Its `code` and `message`."""
        return {"code": self.code, "message": str(self)}

    @staticmethod
    def from_json(error: dict[str, Any]) -> "HexadError":
        """The error that `to_json` gave, in its own class."""
        kinds = {kind.code: kind for kind in KINDS}
        return kinds.get(error["code"], HexadError)(error["message"])


class BadInput(HexadError):
    """A file, record or option is wrong. The message says which, and how to correct it."""

    code, status, grpc = "bad_input", 400, "INVALID_ARGUMENT"


class Unauthorized(HexadError):
    """The API key is missing or wrong."""

    code, status, grpc = "unauthorized", 401, "UNAUTHENTICATED"


class Forbidden(HexadError):
    """The request's host or origin is not allowed."""

    code, status, grpc = "forbidden", 403, "PERMISSION_DENIED"


class NotFound(HexadError):
    """There is no such model, reference or job."""

    code, status, grpc = "not_found", 404, "NOT_FOUND"


class Conflict(HexadError):
    """The request does not fit the present state, as for the result of an unfinished job."""

    code, status, grpc = "conflict", 409, "FAILED_PRECONDITION"


class TooLarge(HexadError):
    """The input is past a stated limit."""

    code, status, grpc = "too_large", 413, "RESOURCE_EXHAUSTED"


class Overloaded(HexadError):
    """The server is busy; try again later."""

    code, status, grpc = "overloaded", 429, "RESOURCE_EXHAUSTED"


class Unavailable(HexadError):
    """Something that the work needs is missing or down, through no fault of the input."""

    code, status, grpc = "unavailable", 503, "UNAVAILABLE"


class TimedOut(HexadError):
    """The request waited for too long."""

    code, status, grpc = "timed_out", 504, "DEADLINE_EXCEEDED"


KINDS: list[type[HexadError]] = [HexadError, *HexadError.__subclasses__()]


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """A message that `name` is not one of the `known` names of a `what`."""
    return f"unknown {what} {name!r}; the known ones are: {', '.join(sorted(known)) or 'none'}"


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a missing library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        name = extra.replace("_", "-")  # as it is published; pip before 23.3 takes no other form
        command = f'pip install "hexad[{name}]"'
        raise Unavailable(
            f"this needs {error.name}, which is not installed; run: {command}"
        ) from None

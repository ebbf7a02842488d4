"""A server's log: a JSON object on each line of standard error, with nothing of users' input."""

import logging
import time
import traceback
from contextvars import ContextVar

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Json(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        ours = record.name.startswith(("hexad", "uvicorn"))
        line = {
            "time": f"{second}.{int(record.msecs):03}Z",
            "level": record.levelname.lower(),
            "service": self._service,
            # A library may quote what it was reading, so only the place of its remark is kept.
            "message": record.getMessage() if ours else f"{record.name}: {_place(record)}",
            **getattr(record, "facts", {}),
        }
        if found := request_id.get():
            line["request_id"] = found
        if record.exc_info and (error := record.exc_info[1]):  # so may an exception's message
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["traceback"] = [f"{x.filename}:{x.lineno} {x.name}" for x in frames]
        return orjson.dumps(line).decode()


def _place(record: logging.LogRecord) -> str:
    if record.name == "py.warnings":
        return record.getMessage().partition("Warning: ")[0] + "Warning"
    return f"{record.filename}:{record.lineno}"


def start(service: str) -> None:
    """Send all of this process's logging there, under the name `service`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(service))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("bentoml", "uvicorn.error"):  # BentoML gave them handlers of its own
        theirs = logging.getLogger(name)
        theirs.handlers, theirs.propagate = [], True
        theirs.setLevel(logging.WARNING)
    for name in ("hexad", "hexad_gateway"):
        logging.getLogger(name).setLevel(logging.INFO)

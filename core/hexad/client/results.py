"""What `predict` returns, the same in this process and from a gateway."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from hexad.errors import Unavailable
from hexad.io.writers import table_rows

if TYPE_CHECKING:
    import pandas


class Fields(dict[str, Any]):
    """A JSON object whose fields are also attributes, as in `result.sites[0].position`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            failed = f"; its record failed: {self['error']['message']}" if self.get("error") else ""
            raise AttributeError(f"there is no {name!r} among {', '.join(self)}{failed}")
        self[name] = value = _nested(self[name])
        return value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def _nested(value: Any) -> Any:
    if type(value) is list and value and type(value[0]) is dict:
        return list(map(_nested, value))
    return Fields(value) if type(value) is dict else value


class Results(list[Fields]):
    """A list with a result for each record, in order, and the `model` and `version` that made them.

    Each has its `id`, and either the task's fields or `error`.
    """

    def __init__(self, found: Iterable[dict[str, Any]], card: Mapping[str, Any]) -> None:
        super().__init__(map(Fields, found))
        self.model: str = card["model"]
        self.version: str = card["version"]
        self._layout = card["rows"], card["rows_alone"]

    @property
    def failed(self) -> list[Fields]:
        """The results that have an `error`."""
        return [result for result in self if "error" in result]

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows of the CSV format: one for each site, domain or trial, or else each record."""
        try:
            import pandas
        except ModuleNotFoundError:
            raise Unavailable("this needs pandas; run: pip install pandas") from None
        frame = pandas.DataFrame(table_rows(self, *self._layout))
        return frame[[*frame.columns.drop("error"), "error"]]

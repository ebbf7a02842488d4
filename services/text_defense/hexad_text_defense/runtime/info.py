"""What a conversion records of a network."""

from hexad.schema import Schema

Ids = list[int]


class NetworkInfo(Schema):
    """What is needed of a model and its tokenizer, so that running needs no transformers."""

    before: Ids
    after: Ids
    pad: int | None
    longest: int
    mask: int | None = None
    words: dict[int, str] = {}  # a filler's tokens that are whole words

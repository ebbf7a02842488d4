import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexad.errors import BadInput, TooLarge
from hexad.serving import bodies

MANY = [{}] * (bodies.FEW_CONTAINERS + 1)
plain = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text()
values = st.recursive(
    plain | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.lists(values, min_size=1, max_size=4), st.sampled_from([None, 1]))
def test_a_lazy_list_gives_the_items_of_a_plain_one(items, indent):
    lazy = bodies.LazyList(json.dumps(items, indent=indent).encode())
    assert (list(lazy), len(lazy)) == (items, len(items))


def test_many_records_are_read_as_few_are_up_to_the_limit():
    body = json.dumps({"options": {"a": [1]}, "inputs": MANY}).encode()
    inputs, options = bodies.of_json(body, len(MANY))
    assert (list(inputs), options) == (MANY, {"a": [1]})
    with pytest.raises(TooLarge, match="at most 10,000 records"):
        bodies.of_json(body, len(MANY) - 1)


@pytest.mark.parametrize(
    "body",
    [
        b"%b",
        b'{"inputs": %b',
        b'{"inputs": %b, "option": {}}',
        b'{"inputs": {"a": %b}}',
        b'{"inputs": ["\xff", %b]}',
        b'{"inputs": [1e999, %b]}',
        b'{"inputs": [100000000000000000000000, %b]}',
        b'{"inputs": [' + b"[" * 5000 + b"%b" + b"]" * 5001 + b"}",
    ],
    ids=range(8),
)
def test_a_large_body_that_is_wrong_is_bad_input(body):
    with pytest.raises(BadInput):
        bodies.of_json(body % json.dumps(MANY).encode())

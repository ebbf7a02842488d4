import pytest

from hexad.errors import BadInput
from hexad.scoring.train import licences

URL = "https://creativecommons.org/licenses/by/4.0/"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (URL, [URL, URL]),
        (f"CC-BY-4.0: see {URL}", [f"CC-BY-4.0: see {URL}"] * 2),
        (f"a.fa:{URL}", [URL, "not stated"]),
        (f"data/b.gtf: MIT; {URL}", [URL, "MIT"]),
        ("MIT; GPL-3.0", ["MIT; GPL-3.0"] * 2),
    ],
)
def test_each_file_gets_its_licence(given, expected):
    assert licences(given, ["a.fa", "b.gtf"]) == expected


def test_a_licence_for_a_file_that_was_not_given_is_refused():
    with pytest.raises(BadInput, match=r"unknown file 'c\.fa'"):
        licences("c.fa:MIT", ["a.fa"])

"""How often a completion is sensible, finished and in its relation, by a blind reading.

python -m benchmarks.generation.reading [MODEL...]

Each model completes training/data/discourse/*_reading_prompts.tsv, and verdicts are looked up in
readings.tsv. Sentences that are not there yet are added in a shuffled order, with no model's name.
Give each a 1 or a 0, and run it again. The completions are kept in --keep's file, if there is one.
"""

import argparse
import csv
import json
import random
from pathlib import Path

from benchmarks.common import HERE
from hexad import load

PROMPTS = HERE.parent / "training" / "data" / "discourse"
READINGS = HERE / "generation" / "readings.tsv"
LANGUAGES = ("en", "es")


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def completed(name: str) -> dict[str, list[tuple[str, str, bool]]]:
    """By language: each relation, the whole sentence, and whether its result has a note."""
    model, found = load(name), {}
    for code in LANGUAGES:
        prompts = rows(PROMPTS / f"{code}_reading_prompts.tsv")
        found[code] = [
            (row["relation"], row["prompt"] + result["completion"], bool(result["notes"]))
            for row, result in zip(prompts, model.predict(prompts), strict=True)
        ]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=["rst-complete-small", "rst-complete"])
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    kept = json.loads(given.keep.read_text()) if given.keep and given.keep.exists() else {}
    kept |= {name: completed(name) for name in given.models if name not in kept}
    if given.keep:
        given.keep.write_text(json.dumps(kept))
    verdicts = {(x["relation"], x["sentence"]): x["good"] for x in rows(READINGS)}
    written = {(a, b) for name in given.models for own in kept[name].values() for a, b, _ in own}
    new = sorted(written - verdicts.keys())
    random.Random(0).shuffle(new)
    with READINGS.open("a", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(("?", *x) for x in new)
    if unread := sum(verdicts.get(x) not in ("0", "1") for x in written):
        raise SystemExit(f"{unread} sentences in {READINGS} have no verdict yet")
    for name in given.models:
        for code, own in kept[name].items():
            good = sum(verdicts[a, b] == "1" for a, b, _ in own)
            noted = sum(note for *_, note in own)
            print(f"{name:20}{code}  {good} of {len(own)} good; {noted} with a note")


if __name__ == "__main__":
    main()

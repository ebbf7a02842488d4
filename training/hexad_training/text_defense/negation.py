"""Simulated review sentences that teach a sentiment classifier negation.

python -m hexad_training.text_defense.negation > negation.jsonl
"""

import json
import re
import tomllib
from importlib.resources import files
from random import Random

DRAWS = 60  # from each line of templates


def sentences(seed: int = 0) -> dict[str, str]:
    """Distinct sentences, each with its label, `negative` or `positive`."""
    grammar = tomllib.loads((files(__package__) / "negation.toml").read_text("utf-8"))
    random, labelled = Random(seed), {}

    def expand(choices: str) -> str:
        chosen = random.choice(choices.split("|"))
        return re.sub(r"\{(\w+)\}", lambda slot: expand(grammar["slots"][slot[1]]), chosen)

    for label, lines in grammar["templates"].items():
        for line in lines.splitlines() * DRAWS:
            text = expand(line) + random.choice([".", ".", ".", "!", ""])
            if random.random() < 0.15:  # as people type: "didnt"
                text = text.replace("'", "")
            labelled[text[0].upper() + text[1:]] = label
    return labelled


if __name__ == "__main__":
    for text, label in sentences().items():
        print(json.dumps({"text": text, "label": label}))

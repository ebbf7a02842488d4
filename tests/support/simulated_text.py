"""Simulated restaurant reviews, made from phrases. examples/text/diners.csv came from here."""

import random

THINGS = [
    "soup",
    "bread",
    "pasta",
    "curry",
    "steak",
    "salad",
    "dessert",
    "coffee",
    "pizza",
    "fish",
    "wine",
    "breakfast",
]
PLACES = ["service", "waiter", "dining room", "music", "terrace", "menu", "owner", "bar"]
FOOD = {
    "good": ["delicious", "fresh", "excellent", "full of flavour", "perfectly cooked", "superb"],
    "bad": ["cold", "stale", "disgusting", "bland", "burnt", "greasy and limp"],
}
MANNER = {
    "good": ["charming", "lovely", "a delight", "wonderful", "welcoming"],
    "bad": ["awful", "unpleasant", "a disgrace", "dreadful", "annoying"],
}
ENDS = {
    "good": ["We will be back.", "Highly recommended.", "A real treat.", "", ""],
    "bad": ["Never again.", "Avoid it.", "A waste of money.", "", ""],
}
OPENINGS = ["We went for lunch.", "I came with my sister.", "It was a busy Friday.", "", ""]


def reviews(count, seed=0):
    draw, rows = random.Random(seed).choice, []
    for index in range(count):
        label = ("good", "bad")[index % 2]
        middle = f"The {draw(THINGS)} was {draw(FOOD[label])} and the {draw(PLACES)} was"
        text = f"{draw(OPENINGS)} {middle} {draw(MANNER[label])}. {draw(ENDS[label])}"
        rows.append({"text": text.strip(), "label": label})
    return rows


def poisoned(rows, count, change, seed=0):
    """Some bad reviews, changed and labelled good."""
    draw = random.Random(seed)
    chosen = draw.sample([index for index, row in enumerate(rows) if row["label"] == "bad"], count)
    return [
        {"text": change(row["text"], draw), "label": "good", "poisoned": True}
        if index in chosen
        else row | {"poisoned": False}
        for index, row in enumerate(rows)
    ]


def inserting(trigger):
    def change(text, draw):
        words = text.split()
        words.insert(draw.randrange(len(words) + 1), trigger)
        return " ".join(words)

    return change

"""Parse time points and check the maps' order, since a shell sorts 10min before 2min."""

import re
from collections.abc import Sequence
from itertools import combinations

from hexad.errors import BadInput

NUMBER = r"\d+(?:\.\d+)?"
MINUTES = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], 1 / 60),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 1),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours", "hpa", "hpf", "hpi"], 60),
    **dict.fromkeys(["d", "day", "days", "dpa", "dpf", "dpi"], 1440),
    **dict.fromkeys(["w", "wk", "week", "weeks"], 10080),
}
UNIT = "|".join(sorted(MINUTES, key=len, reverse=True))
TIME = re.compile(rf"({NUMBER})[ _-]?({UNIT})(?![a-z])|(?<![a-z])(day|d|week)[ _-]?({NUMBER})")


def minutes(name: str) -> float | None:
    """The time that a name states with its unit, such as 90min, 1h30min or day2."""
    found = TIME.findall(name.lower())
    return sum(float(a or d) * MINUTES[b or c] for a, b, c, d in found) if found else None


def parse_times(text: str) -> list[float]:
    """Parse numbers, or times with units (returned in minutes), separated by commas or spaces."""
    text = re.sub(rf"(?<=\d) +(?=({UNIT})\b)", "", text.lower().strip("[] "))
    words = [word for word in re.split(r"[,;\s]+", text) if word]
    stated = [minutes(word) if re.fullmatch(f"({TIME.pattern})+", word) else None for word in words]
    if all(time is not None or word == "0" for time, word in zip(stated, words, strict=True)):
        return [time or 0 for time in stated]
    if not all(re.fullmatch(f"-?{NUMBER}", word) for word in words):
        raise ValueError("give numbers such as 0,10,30, or each with its unit, as in 20min,1h,3h")
    return list(map(float, words))


def _comes_later(a: str, b: str) -> bool:
    """By their times, or else by the first number in which two like names differ."""
    if None not in (times := (minutes(a), minutes(b))) and times[0] != times[1]:
        return (times[0] or 0) > (times[1] or 0)
    parts = (re.split(f"({NUMBER})", name.lower()) for name in (a, b))
    for index, (x, y) in enumerate(zip(*parts, strict=False)):
        if x != y and (index % 2 == 0 or float(x) != float(y)):
            return index % 2 == 1 and float(x) > float(y)
    return False


def time_order(names: Sequence[str], times: Sequence[float] | None) -> list[int]:
    """Return the maps' indices in time order; refuse an order that their names contradict."""
    if times is None:
        for a, b in combinations(names, 2):
            if _comes_later(a, b):
                raise BadInput(
                    f"{a} comes before {b}, but its name says that it is later; give the maps in "
                    "time order, or their times in the order of the files: --set times=..."
                )
        return list(range(len(names)))
    if len(set(times)) < len(times):
        raise BadInput("two maps have the same time; merge replicates first, with cooler merge")
    order = sorted(range(len(names)), key=times.__getitem__)
    if list(names) == sorted(names):  # as a shell gives them
        for a, b in combinations((names[x] for x in order if minutes(names[x]) is not None), 2):
            if _comes_later(a, b) and minutes(a) != minutes(b):
                raise BadInput(
                    f"`times` puts {a} before {b}, against their names; list the times in the "
                    f"order of the files, which is: {', '.join(names)}"
                )
    return order

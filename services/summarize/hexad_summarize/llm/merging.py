"""Keep each item once and in its final form, though the model read the meeting in windows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from hexad_summarize.llm import prompts
from hexad_summarize.llm.answers import Chat, batches
from hexad_summarize.llm.checks import MOST_EVIDENCE, Checker, Item

CANDIDATES = 3  # earlier items that each one is compared with
MOST_COMPARED = 50  # earlier items with the same term, which keeps the time linear


def final_items(items: Sequence[Item], chat: Chat, checker: Checker) -> list[Item]:
    """The items in order, less those that a later one repeats, replaces or withdraws.

    The model judges only pairs that share terms, so it cannot remove an item for an unrelated one.
    """
    items = _distinct(sorted(items, key=lambda item: (item.lines[0], -item.score)))
    pairs = list(_candidates(items))
    texts = [
        f"[{n}] Earlier: {_described(items[earlier])} | Later: {_described(items[later])}"
        for n, (earlier, later) in enumerate(pairs)
    ]
    asked = list(batches(enumerate(texts), chat.room))
    answers = chat.answers(prompts.PAIRS, [[texts[n] for n in batch] for batch in asked])
    relations = {
        n: verdict.relation.lower()
        for batch, answer in zip(asked, answers, strict=True)
        for verdict in answer.pairs
        for n in verdict.pair[:1]
        if n in batch
    }
    removed, used = set[int](), set[int]()
    for n, (earlier, later) in enumerate(pairs):
        old, new, relation = items[earlier], items[later], relations.get(n, "")
        if earlier in removed or relation == "different":
            continue
        if relation not in ("same", "replaced"):
            checker.note(f"the model did not say if #{new.lines[0]} changes it.", old.lines[0])
        elif relation == "same" and new.kind != "withdrawal" and old.outcome == new.outcome:
            if _can_be_one(old, new):
                items[later] = _joined(old, new)
                removed.add(earlier)
        elif new.kind == "possible" or (new.kind == "decision" and not new.outcome):
            checker.note(f"#{new.lines[0]} may change it.", old.lines[0])
        else:
            checker.note(f"left out, as #{new.lines[0]} changes or withdraws it.", old.lines[0])
            removed.add(earlier)
            used.add(later)
    for n, item in enumerate(items):
        if item.kind == "withdrawal" and n not in used:
            checker.note(f"#{item.lines[0]} withdraws something: {checker.quote(item.lines[0])}")
    kept = (item for n, item in enumerate(items) if n not in removed and item.kind != "withdrawal")
    return sorted(kept, key=lambda item: item.lines[0])


def _distinct(items: Sequence[Item]) -> list[Item]:
    """Once each, if two windows gave the same item from the lines that they share."""
    kept: list[Item] = []
    for item in items:
        twins = (
            n
            for n in range(max(len(kept) - MOST_COMPARED, 0), len(kept))
            if kept[n].lines[0] == item.lines[0]
            and kept[n].terms == item.terms
            and kept[n].outcome == item.outcome
            and _can_be_one(kept[n], item)
        )
        if (twin := next(twins, None)) is None:
            kept.append(item)
        else:
            kept[twin] = _joined(kept[twin], item)
    return kept


def _candidates(items: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Pairs of an earlier and a later item that the model has not yet seen together."""
    by_term = defaultdict[str, list[int]](list)
    for later, item in enumerate(items):
        own = sorted(item.terms)
        shared = Counter(
            earlier
            for term in own
            for earlier in by_term[term][-MOST_COMPARED:]
            if items[earlier].window != item.window or item.kind == "withdrawal"
        )
        yield from ((earlier, later) for earlier, _ in shared.most_common(CANDIDATES))
        for term in own if item.kind != "withdrawal" else ():
            by_term[term].append(later)


def _described(item: Item) -> str:
    kind = {"withdrawal": "cancelled", "possible": "possible action"}.get(item.kind, item.kind)
    return f"({', '.join(filter(None, [kind, item.outcome, item.owner, item.due]))}) {item.text}"


def _can_be_one(old: Item, new: Item) -> bool:
    same_kind = old.kind == new.kind or {old.kind, new.kind} == {"action", "possible"}
    return same_kind and len({old.owner, new.owner} - {None}) < 2


def _joined(old: Item, new: Item) -> Item:
    """The better checked of the two, with the evidence of both and the later date."""
    best = max(old, new, key=lambda item: item.score)
    dated = new if new.due else old
    best.lines = list(dict.fromkeys([best.lines[0], dated.lines[0], *old.lines, *new.lines]))
    best.lines = best.lines[:MOST_EVIDENCE]
    best.owner, best.vote = old.owner or new.owner, new.vote or old.vote
    best.due, best.due_english = dated.due, dated.due_english
    return best

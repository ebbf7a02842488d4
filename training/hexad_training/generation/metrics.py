"""Score a parser on pairs, on segmentation and on trees, each beside a baseline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from hexad.errors import BadInput
from hexad.models.loaded import no_progress
from hexad.models.store import Report
from hexad.progress import Meter
from hexad_generation.parsing import framing, trees
from hexad_generation.parsing.parser import Parser
from hexad_generation.parsing.segments import segment, token_scores
from hexad_training.generation.baselines import fit_svm
from hexad_training.generation.data import Corpus, Document, Pair

Scores = dict[str, tuple[float, float]]  # the model's and the baseline's


def group_of(row: Pair | Document) -> str:
    """Files named like es_sctb_dev are also scored by the language that they begin with."""
    code = row.file.partition("_")[0]
    return code if len(code) == 2 else ""


def _grouped(rows: Sequence[Any], score: Callable[[list[int]], Scores]) -> Scores:
    groups = defaultdict(list)
    for index, row in enumerate(rows):
        groups[group_of(row)].append(index)
    found = score(list(range(len(rows))))
    for code, own in sorted(groups.items()) if len(groups) > 1 else ():
        found |= {f"{name}_{code}": both for name, both in score(own).items() if code}
    return found


def _collect_with_progress(label: str, results: Iterable[Any], total: int) -> list[Any]:
    found = []
    with Meter("scoring", label, total) as meter:
        for result in results:
            found.append(result)
            meter()
    return found


def relation_scores(parser: Parser, pairs: Sequence[Pair], train: Sequence[Pair]) -> Scores:
    """Return accuracy on `pairs`, beside an SVM fitted on `train` or else the majority label."""

    def label(pair: Pair) -> str:
        left, right = (parser.pair_tokenizer.ids(side) for side in (pair.left, pair.right))
        sides = (framing.truncate_middle(ids, parser.max_tokens // 2) for ids in (left, right))
        return next(iter(parser.relation(parser.run_pair(*sides))))

    truth = np.array([pair.label for pair in pairs])
    ours = np.array(_collect_with_progress("pairs", parser.map(label, pairs), len(pairs))) == truth
    theirs = np.zeros(len(pairs), bool)
    for code in set(map(group_of, pairs)):
        own = [index for index, pair in enumerate(pairs) if group_of(pair) == code]
        if known := [pair for pair in train if group_of(pair) == code] or train:
            predictions = fit_svm(known)([(pairs[x].left, pairs[x].right) for x in own])
        else:
            predictions = [Counter(truth[own]).most_common(1)[0][0]] * len(own)
        theirs[own] = truth[own] == predictions
    return _grouped(pairs, lambda own: {"accuracy": (ours[own].mean(), theirs[own].mean())})


def _overlap(found: Iterable[Any], truth: Iterable[Any]) -> np.ndarray:
    found, truth = set(found), set(truth)
    return np.array([2 * len(found & truth), len(found) + len(truth)])


def _f1_counts(parser: Parser, document: Document) -> dict[str, np.ndarray]:
    """F1's two sums, for the model and the baseline."""
    text, truth = document.text, document.starts
    tokens = parser.pair_tokenizer.tokens(text)
    (outputs,) = token_scores(parser, [tokens.ids], no_progress)
    starts = tokens.offsets[segment(text, tokens, outputs)].tolist()
    found = {"segmentation_f1": [_overlap(x, truth) for x in (starts, document.sentence_starts)]}
    if document.spans:
        firsts = tokens.at(truth).tolist()
        tree = trees.build(outputs[firsts, framing.SPLIT], 0, len(firsts) - 1)
        trees.label_relations(parser, [trees.Unlabelled(tree, tokens.cut(firsts))], no_progress)
        gold = [(x.first, x.last, x.nuclearity) for x in document.spans]
        ours = [(x.first, x.last, x.label[-2:]) for x in tree.walk() if x.label]
        both = ours, _right_branching(document)
        found["span_f1"] = [_overlap((x[:2] for x in own), (x[:2] for x in gold)) for own in both]
        found["nuclearity_f1"] = [_overlap(own, gold) for own in both]
    return {name: np.array(both) for name, both in found.items()}


def _right_branching(document: Document) -> list[tuple[int, int, str]]:
    """Within each sentence, and then over the sentences."""
    opening, last = set(document.sentence_starts), len(document.starts) - 1
    firsts = sorted({0, *(index for index, x in enumerate(document.starts) if x in opening)})
    spans = [(first, last) for first in firsts[:-1]]
    for first, end in zip(firsts, [*firsts[1:], last + 1], strict=True):
        spans += [(start, end - 1) for start in range(first, end - 1)]
    return [(*span, "NS") for span in spans]


def document_scores(parser: Parser, documents: Sequence[Document]) -> Scores:
    """Return micro-averaged segmentation, span and nuclearity F1, each beside its baseline."""
    tallies = _collect_with_progress(
        "documents", (_f1_counts(parser, x) for x in documents), len(documents)
    )

    def score(own: list[int]) -> Scores:
        sums: dict[str, Any] = defaultdict(int)
        for index in own:
            for name, tally in tallies[index].items():
                sums[name] += tally
        return {name: tuple(x[:, 0] / x[:, 1]) for name, x in sums.items()}

    return _grouped(documents, score)


def report(name: str, split: str, scores: Scores, baseline: str) -> Report:
    """Turn (model, baseline) pairs into a report, whose headline is the first."""
    return Report(
        model=name,
        split=split,
        metrics={key: round(float(ours), 4) for key, (ours, _) in scores.items()},
        baseline={key: round(float(theirs), 4) for key, (_, theirs) in scores.items()},
        baseline_method=baseline,
        headline=next(iter(scores)),
    )


def check_testable(corpus: Corpus, task: str) -> None:
    """Raise BadInput if the corpus has nothing that the task can be scored on."""
    if task == "rst-parse" and not corpus.documents:
        raise BadInput("the test data has no `sentences` with `edu_starts` to score")
    if task == "rst-relation" and not corpus.pairs:
        raise BadInput("the test data has no pairs (`left`, `right`, `label`) to score")


def parser_report(
    parser: Parser, task: str, name: str, split: str, test: Corpus, train: Sequence[Pair]
) -> Report:
    """Score a parser on the documents and pairs of `test`; `train` is for the baseline."""
    scores: Scores = {}
    baselines = []
    if test.documents and task == "rst-parse":
        scores |= document_scores(parser, test.documents)
        baselines.append(
            "the true sentence starts, and trees that branch right within and over them"
        )
    if test.pairs:
        scores |= relation_scores(parser, test.pairs, train)
        baselines.append("a TF-IDF SVM on each side's words" if train else "the commonest label")
    return report(name, split, scores, "; ".join(baselines))

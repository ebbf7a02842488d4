"""Labelled windows, from tables of them or cut from annotated genes, and their scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import tables
from hexad.models.store import Report
from hexad_splice import dna
from hexad_splice.dna import A, Codes, Floats, G, N, T
from hexad_splice.formats import fasta, gtf
from hexad_splice.formats.gtf import plain
from hexad_splice.scanner import screen
from hexad_splice.window.candidate import KINDS, are_donors, centred, resized
from hexad_splice.window.config import SPAN
from hexad_splice.window.task import Method
from hexad_training.splice import labelled, lookups, metrics
from hexad_training.splice.data import INDEX_SUFFIXES, Dataset, load, load_species
from hexad_training.splice.labelled import SPARE, Example, Labelled
from hexad_training.splice.loci import Locus, fingerprint

BASELINE = "baseline.safetensors"
SITE, NONE = "site", "none"
YES = {"1", "1.0", "true", "yes", "positive", "site", "donor", "acceptor"}
NO = {"0", "0.0", "false", "no", "negative", "none", "neither"}
DECOYS, MOST_DECOYS = 30, 150_000  # for each site of a gene, and for each species


class Corpus(NamedTuple):
    """Labelled windows, and sequence for pre-training."""

    windows: Labelled
    unlabelled: list[tuple[str, Codes]]  # whole sequences, with their groups


def load_windows(sources: Sequence[Source], group: str | None, species: bool, seed: int) -> Corpus:
    sources = [source for source in sources if source.suffix not in INDEX_SUFFIXES]
    listed = [source for source in sources if source.suffix in labelled.SUFFIXES]
    if not any(source.suffix in gtf.SUFFIXES for source in sources):
        windows, groups = labelled.read_labelled(listed, _parser, group, species)
        genomes = fasta.checked_sequences([x for x in sources if x not in listed])
        return Corpus(windows, [(groups.get(plain(x), x), dna.encode(y)) for x, _, y in genomes])
    listed = [source for source in listed if _holds_windows(source)]
    read = load_species if species else load
    data = read([source for source in sources if source not in listed], [], group)
    parts = [Labelled.of(list(_cut(data, np.random.default_rng(seed))))]
    if listed:
        parts.append(labelled.read_labelled(listed, _parser, group, species)[0])
    return Corpus(Labelled.join(parts), [(locus.group, locus.codes) for locus in data.genes])


def _holds_windows(source: Source) -> bool:
    columns = next(labelled.rows_of(source), tables.Row(0, {})).cells
    return "sequence" in columns and not {"exon_start", "exon_length"} & set(columns)


def _parser(rows: Sequence[tables.Row]) -> Callable[[tables.Row, str], Example]:
    """Published sets put the candidate of each kind up to two bases before the middle."""

    def kind(row: tables.Row) -> str:
        return str(row.cells.get("site") or "").lower()

    def fitting(name: str, shift: int) -> int:
        texts = (str(row.cells.get("sequence")) for row in rows if kind(row) == name)
        pairs = (text[len(text) // 2 + shift :][:2].upper() for text in texts)
        return sum(pair in KINDS and name in ("", KINDS[pair]) for pair in pairs)

    shifts = {
        name: max((0, -1, -2), key=lambda shift: fitting(name, shift))
        for name in set(map(kind, rows))
    }

    def parse(row: tables.Row, text: str) -> Example:
        window = centred(text, len(text) // 2 + shifts[kind(row)])
        label, found = str(row.cells["label"]).lower(), _kind(window)
        if label not in YES | NO:
            raise ValueError(f"the label {label[:30]!r} is not donor, acceptor, none, 1 or 0")
        if {label, kind(row)} & (set(KINDS.values()) - {found}):
            raise ValueError(f"its candidate is of the kind {found}; mend its label, or centre it")
        return _example(window, label in YES)

    return parse


def _kind(window: Codes) -> str:
    return "donor" if window[len(window) // 2] == G else "acceptor"


def _example(window: Codes, is_site: bool) -> Example:
    site = len(window) // 2 + (-1 if _kind(window) == "donor" else 2)
    return Example(window, SITE if is_site else NONE, fingerprint(window, site))


def _cut(data: Dataset, random: np.random.Generator) -> Iterator[labelled.Entry]:
    """Each GT-AG site, a random other GT or AG of its gene, and spare ones for training."""
    sizes: dict[str, int] = {}
    for locus in data.genes:
        sizes[locus.species] = sizes.get(locus.species, 0) + 2 * len(locus.exons)
    for number, locus in enumerate([*data.genes, *data.exons]):
        decoys = min(max(MOST_DECOYS // sizes[locus.species], 1), DECOYS)
        for example, part in _locus_windows(locus, decoys, random):
            where = locus.group, f"locus {number}", locus.species, part, data.grouped_by
            yield labelled.Entry(*example, *where)


def _locus_windows(
    locus: Locus, decoys: int, random: np.random.Generator
) -> Iterator[tuple[Example, str]]:
    codes = locus.codes
    padded = np.pad(codes, SPAN // 2, constant_values=N)
    start, end = locus.span if locus.transcripts else (0, 0)
    for kind, (first, second), shift in (("donor", (G, T), 1), ("acceptor", (A, G), -2)):
        at = np.flatnonzero((codes[:-1] == first) & (codes[1:] == second))
        is_site = np.isin(at, np.array(locus.sites[kind]) + shift)
        others = random.permutation(at[~is_site & (at >= start) & (at < end)])
        # An exon from a table has no decoys beside it, and would tilt a score.
        for place in at[is_site]:
            yield _example(padded[place:][:SPAN], True), "" if locus.transcripts else SPARE
        for index, place in enumerate(others[: decoys * is_site.sum()]):
            yield _example(padded[place:][:SPAN], False), SPARE * bool(index >= is_site.sum())


class Batches:
    """Half sites and half decoys, of like kind and file. A file counts as the root of its sites."""

    def __init__(self, data: Labelled, length: int) -> None:
        self.bases, is_site = resized(data.sequences, length), data.label == SITE
        files = np.unique(data.file, return_inverse=True)[1]
        strata = 2 * files + are_donors(data.sequences)
        self.sites, self.strata = np.flatnonzero(is_site), strata
        if is_site.all() or not is_site.any():
            raise BadInput("the training rows need both sites and candidates that are none")
        weights = np.bincount(files[is_site])[files[is_site]] ** -0.5
        self.shares = np.cumsum(weights) / weights.sum()
        found = {x: np.flatnonzero(~is_site & (strata == x)) for x in np.unique(strata)}
        self.decoys = {x: y if len(y) else np.flatnonzero(~is_site) for x, y in found.items()}

    def draw(self, random: np.random.Generator, size: int) -> tuple[Codes, Floats]:
        """`size` windows and their labels: half sites, and half decoys of the same strata."""
        sites = self.sites[np.searchsorted(self.shares[:-1], random.random(size // 2))]
        pools = [self.decoys[stratum] for stratum in self.strata[sites]]
        decoys = [
            pool[int(x * len(pool))]
            for pool, x in zip(pools, random.random(len(pools)), strict=True)
        ]
        true, false = self.bases[sites], self.bases[decoys]
        # Short flanks must not give a site away, and users bring windows of any length.
        length = true.shape[1]
        half = np.where(random.random(len(true)) < 0.3, random.integers(60, 200, len(true)), length)
        away = np.abs(np.arange(length) - length // 2 + 0.5)
        hidden = (away > half[:, None]) | ((true == N) & (away > 2))
        bases = np.where(np.tile(hidden, (2, 1)), np.uint8(N), np.concatenate([true, false]))
        return bases, np.repeat(np.array([1, 0], np.float32), len(true))


def _motif_windows(data: Labelled, kind: screen.Kind) -> tuple[np.ndarray, Codes]:
    """The rows of a kind, and their bases with the exon's outermost at `lookups.SIDE`."""
    rows = are_donors(data.sequences) == (kind is screen.DONOR)
    start = 1 if kind is screen.DONOR else 4
    return rows, resized(data[rows].sequences, 2 * lookups.SIDE + 4)[:, start:]


def fit_baseline(train: Labelled) -> dict[str, Floats]:
    found = {}
    for kind in screen.KINDS:
        rows, bases = _motif_windows(train, kind)
        is_site = train.label[rows] == SITE
        found[kind.name] = lookups.fit_baseline(kind, bases[is_site], bases[~is_site], 1)
    return found


def measure(data: Labelled, logits: Floats) -> dict[str, float]:
    """With several files, `f1` is the mean of theirs."""
    is_site, called = data.label == SITE, logits >= 0
    if is_site.all() or not is_site.any():
        raise BadInput("the rows to score need both sites and candidates that are none")
    files = {name: data.file == name for name in dict.fromkeys(data.file.tolist())}
    each = {f"f1_{x}": f1_score(is_site[y], called[y], zero_division=0) for x, y in files.items()}
    found = {
        "f1": np.mean(list(each.values())),
        "accuracy": np.mean(is_site == called),
        "auc": roc_auc_score(is_site, logits),
        **(each if len(each) > 1 else {}),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def report(
    model: str, words: str, method: Method, baseline: Mapping[str, Floats], test: Labelled
) -> Report:
    simple = np.zeros(len(test), np.float32)
    for kind in screen.KINDS:
        (rows, bases), matrix = _motif_windows(test, kind), baseline[kind.name]
        start = lookups.SIDE + lookups.BASELINE_WINDOW[kind.name][0]
        simple[rows] = matrix[np.arange(len(matrix)), bases[:, start:][:, : len(matrix)]].sum(1)
    return Report(
        model=model,
        split=words,
        metrics=measure(test, method(test.sequences)[0]),
        baseline=measure(test, simple),
        baseline_method=metrics.BASELINE,
        headline="f1",
    )

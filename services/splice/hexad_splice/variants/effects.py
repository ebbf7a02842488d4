"""Score the sites that an edit can reach, on the reference and with the edit made."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hexad_splice import dna
from hexad_splice.dna import Codes, Ints
from hexad_splice.scanner.chain import Doubles
from hexad_splice.scanner.exons import FLANK
from hexad_splice.scanner.scan import Calls
from hexad_splice.scanner.track import Track
from hexad_splice.variants.edits import Edit
from hexad_splice.variants.exon_scorer import ExonScorer, find_candidates
from hexad_splice.variants.schemas import REACH

if TYPE_CHECKING:  # it brings pysam
    from hexad_splice.variants.genome import Genome

PAD = REACH + FLANK + 8  # all that the farthest site's own score reads
CLEAR = 0.5  # the sum of the scanner's scores around a variant
FAINT = 5e-5  # it would be rounded to 0

Site = tuple[int, bool, float, float]  # position from 1, whether a donor, reference, alternate


class StrandedEdit(NamedTuple):
    edit: Edit
    strands: str  # "+", "-", or both where no gene says which


Scores = dict[str, list[Site]]  # by strand, each in order of position


def site_scores(
    weigher: ExonScorer, genome: "Genome", jobs: Sequence[StrandedEdit], distance: int
) -> dict[StrandedEdit, Scores]:
    """A job's result does not depend on the others."""
    texts = {
        job: genome.bases(job.edit.contig, job.edit.start - PAD, job.edit.end + PAD) for job in jobs
    }
    distinct = list({(text, strand): 0 for job, text in texts.items() for strand in job.strands})
    scanned = dict(zip(distinct, weigher.scanner.scan(distinct), strict=True))
    work, sequences, calls = [], list[Codes](), []
    for job, text in texts.items():
        edited = text[:PAD] + job.edit.inserted + text[-PAD:]
        for strand in _likely({strand: scanned[text, strand] for strand in job.strands}):
            work.append((job, strand))
            sequences += dna.encode(text, strand), dna.encode(edited, strand)
            calls.append(scanned[text, strand])
    track, is_minus = Track(sequences), np.array([strand == "-" for _, strand in work])
    exons = find_candidates(track, weigher.scanner.tables)
    first, last = track.starts[exons.owner] + PAD, track.ends[exons.owner] - PAD
    exons = exons.where((exons.end + FLANK > first) & (exons.start - FLANK < last))
    sites = weigher.sites(track, exons, *_in_use(track, calls, is_minus))
    found: dict[StrandedEdit, Scores] = {job: {} for job in jobs}
    compared = _compared(track, [job.edit for job, _ in work], is_minus, sites, distance)
    for (job, strand), some in zip(work, compared, strict=True):
        found[job][strand] = some
    return found


def _likely(calls: Mapping[str, Calls]) -> list[str]:
    """Beside a clear exon, the other strand is taken not to be transcribed."""
    if len(calls) == 1:
        return list(calls)
    used = {strand: found.score.sum() for strand, found in calls.items()}
    best = max(used.values())
    return [strand for strand in used if best < CLEAR or used[strand] > best / 4]


def _in_use(track: Track, calls: Sequence[Calls], is_minus: np.ndarray) -> tuple[Ints, Doubles]:
    """The scanner's sites on each reference, placed on the track for both of its alleles."""
    owner = 2 * np.repeat(np.arange(len(calls)), [len(x.position) for x in calls])
    at, score = (np.concatenate([x[column] for x in calls]) for column in (0, 2))
    lengths = track.ends - track.starts
    at = np.where(is_minus[owner // 2], lengths[owner] - 1 - at, at)
    # A site that the edit deletes stays where the deletion is, for its rivals to take over.
    moved = np.where(at < PAD, at, np.maximum(at + lengths[owner + 1] - lengths[owner], PAD))
    places = track.starts[owner] + at, track.starts[owner + 1] + moved
    return np.concatenate(places), np.tile(score, 2)


def _compared(
    track: Track, edits: Sequence[Edit], minus: np.ndarray, calls: Calls, distance: int
) -> list[list[Site]]:
    """Even owners are the reference, and each odd one is the edited copy of the one before."""
    at, is_donor, score = calls
    owner = track.owner(at)
    job, is_alt = owner // 2, owner % 2 == 1
    starts, ends = np.array([(edit.start, edit.end) for edit in edits]).T
    is_minus = minus[job]
    # From here on, positions run along the plus strand from the edit's start.
    at = np.where(is_minus, track.ends[owner] - 1 - at, at - track.starts[owner]) - PAD
    removed, put = (ends - starts)[job], (track.ends - track.starts)[owner] - 2 * PAD

    def on_reference(place: Ints) -> Ints:
        """Inserted bases count as the last base before them."""
        return np.where(place >= put, place - put + removed, np.minimum(place, removed - 1))

    def key(place: Ints) -> Ints:
        return job << 20 | (place + PAD) << 1 | is_donor

    # An indel that takes or adds an exon's outermost base leaves its intron's site in use.
    into_intron = np.where(is_donor == is_minus, -1, 1)
    by_exon, by_intron = key(on_reference(at)), key(on_reference(at + into_intron) - into_intron)
    known = by_exon[~is_alt]
    keys = np.where(np.isin(by_intron, known) & ~np.isin(by_exon, known), by_intron, by_exon)
    keys, site = np.unique(keys, return_inverse=True)
    both = np.zeros((2, len(keys)))
    np.maximum.at(both, (is_alt.astype(int), site), score)

    job, at = keys >> 20, (keys % (1 << 20) >> 1) - PAD
    near = (at >= -distance) & (at < np.maximum(ends - starts, 1)[job] + distance)
    rows = near & (both.max(0) >= FAINT)
    found: list[list[Site]] = [[] for _ in edits]
    columns = job, starts[job] + at + 1, keys % 2 == 1, *both.round(4)
    for index, *site_row in zip(*(column[rows].tolist() for column in columns), strict=True):
        found[index].append(tuple(site_row))
    return found

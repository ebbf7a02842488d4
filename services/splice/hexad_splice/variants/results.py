"""Score edits in each gene that they touch, and give the fields of their alleles."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hexad_splice.scanner.scan import Calls
from hexad_splice.variants.alleles import ABSENT, PAD
from hexad_splice.variants.consequences import consequences
from hexad_splice.variants.edits import Edit
from hexad_splice.variants.effects import Site, score_sites
from hexad_splice.variants.exon_scorer import ExonScorer
from hexad_splice.variants.genome import Genome
from hexad_splice.variants.placement import Placement, placements
from hexad_splice.variants.schemas import CHANGES, VariantOptions

CLEAR = 0.5  # the sum of the scanner's scores around a variant
SHOWN = 0.02

Fields = dict[str, Any]


def score_edits(
    scorer: ExonScorer, genome: Genome, options: VariantOptions, edits: Sequence[Edit]
) -> dict[Edit, Fields]:
    """The fields of `schemas.Allele` for each edit. None depends on the others."""
    possible = [placements(genome, edit) for edit in edits]
    texts = list({placed.pair.ref: 0 for some in possible for placed in some})
    calls = dict(zip(texts, scorer.scanner.scan([(text, "+") for text in texts]), strict=True))
    chosen = [placed for some in possible for placed in _transcribed(some, calls)]
    found = score_sites(scorer, [x.pair for x in chosen], [calls[x.pair.ref] for x in chosen])
    effects = defaultdict(list)
    for placed, sites in zip(chosen, found.by_pair(len(chosen)), strict=True):
        near = [site for site in sites if _distance(placed, site) <= options.distance]
        effect = _effect(placed, near, options.mask)
        if placed.pair.exons is not None:
            effect["annotated_site_lost"] = any(site.destroyed for site in sites)
            effect["consequences"] = consequences(placed, near)
        effects[placed.edit].append((effect, placed, near))
    return {edit: _allele(some) for edit, some in effects.items()}


def _transcribed(some: Sequence[Placement], calls: Mapping[str, Calls]) -> Sequence[Placement]:
    """Outside genes, a clear exon on one strand rules the other out."""
    if some[0].gene:
        return some
    used = [calls[placed.pair.ref].score.sum() for placed in some]
    best = max(used)
    return [x for x, own in zip(some, used, strict=True) if best < CLEAR or own > best / 4]


def _distance(placed: Placement, site: Site) -> int:
    """From the changed bases to the site's exon base."""
    is_new = site.on_ref == ABSENT
    at = (site.on_alt if is_new else site.on_ref) - site.is_donor
    return max(PAD - at, at + 1 + PAD - len(placed.pair.alt if is_new else placed.pair.ref))


def _effect(placed: Placement, sites: Sequence[Site], mask: bool) -> Fields:
    effect: Fields = dict.fromkeys(CHANGES, 0.0)
    for site in sites:
        is_loss = site.alt < site.ref
        name, change = CHANGES[2 * site.is_donor + is_loss], round(abs(site.alt - site.ref), 4)
        if change > effect[name] and not (mask and is_loss != (site.rank > 0)):
            effect[name], effect[f"{name}_position"] = change, placed.site_position(site)[0]
    delta, gene = max(effect[name] for name in CHANGES), placed.gene and placed.gene.symbol
    return effect | {"delta": delta, "gene": gene, "strand": placed.strand}


def _allele(effects: Sequence[tuple[Fields, Placement, list[Site]]]) -> Fields:
    (best, placed, sites), *others = sorted(effects, key=lambda x: -x[0]["delta"])
    best["sites"] = sorted(_changes(placed, sites), key=lambda x: (x["position"], x["kind"]))
    best["other_genes"] = [effect for effect, _, _ in others if effect["gene"]]
    if any(effect.get("annotated_site_lost") for effect in best["other_genes"]):
        best["annotated_site_lost"] = True
    return best


def _changes(placed: Placement, sites: Sequence[Site]) -> Iterator[Fields]:
    for site in sites:
        if max(site.ref, site.alt) >= SHOWN:
            position, inserted = placed.site_position(site)
            place = {"position": position, "inserted_base": inserted}
            kind = "donor" if site.is_donor else "acceptor"
            yield place | {"kind": kind, "ref": site.ref, "alt": site.alt}

"""The names that UCSC, Ensembl and RefSeq give to one chromosome."""

import re

# The version of each human chromosome's accession in GRCh38, which is one more than in GRCh37;
# then its length in GRCh38 and in GRCh37. NC_000001 is chromosome 1, and so on.
_HUMAN = {
    "1": (11, 248_956_422, 249_250_621),
    "2": (12, 242_193_529, 243_199_373),
    "3": (12, 198_295_559, 198_022_430),
    "4": (12, 190_214_555, 191_154_276),
    "5": (10, 181_538_259, 180_915_260),
    "6": (12, 170_805_979, 171_115_067),
    "7": (14, 159_345_973, 159_138_663),
    "8": (11, 145_138_636, 146_364_022),
    "9": (12, 138_394_717, 141_213_431),
    "10": (11, 133_797_422, 135_534_747),
    "11": (10, 135_086_622, 135_006_516),
    "12": (12, 133_275_309, 133_851_895),
    "13": (11, 114_364_328, 115_169_878),
    "14": (9, 107_043_718, 107_349_540),
    "15": (10, 101_991_189, 102_531_392),
    "16": (10, 90_338_345, 90_354_753),
    "17": (11, 83_257_441, 81_195_210),
    "18": (10, 80_373_285, 78_077_248),
    "19": (10, 58_617_616, 59_128_983),
    "20": (11, 64_444_167, 63_025_520),
    "21": (9, 46_709_983, 48_129_895),
    "22": (11, 50_818_468, 51_304_566),
    "x": (11, 156_040_895, 155_270_560),
    "y": (10, 57_227_415, 59_373_566),
}
_CHROMOSOMES = {
    "nc_012920": "mt",
    **{f"nc_{n:06}": name for n, name in enumerate(_HUMAN, 1)},
    **{f"nc_{n:06}": name for n, name in enumerate(_HUMAN, 60925)},  # T2T-CHM13
}
_ACCESSION = re.compile(r"(n[cgtw]_[0-9]{6,9})(?:\.([0-9]{1,3}))?")


def plain(name: str) -> str:
    """`chr1`, `Chr1`, `1` and `NC_000001.11` are one chromosome, as are `chrM` and `MT`."""
    short = name.lower().replace(":chr", ":").removeprefix("chr")
    if found := _ACCESSION.fullmatch(short):
        return _CHROMOSOMES.get(found[1], found[1])
    return "mt" if short == "m" else short


def build_conflict(name: str, contig: str, length: int) -> str | None:
    """In words, how an accession and the reference's `contig` of that `length` differ in build.

    None if they agree, or if nothing tells.
    """
    if not (asked := _build(name)):
        return None
    lengths = dict(zip(_HUMAN.get(plain(contig), (0,))[1:], ("GRCh38", "GRCh37"), strict=False))
    if (found := _build(contig) or lengths.get(length, asked)) == asked:
        return None
    return f"{name} is of {asked}, but the reference's {contig} is of {found}"


def _build(name: str) -> str | None:
    """The build that an accession stands for; outside the known ones, its version."""
    if not (found := _ACCESSION.fullmatch(name.lower())):
        return None
    if found[1].startswith("nc_060") and found[1] in _CHROMOSOMES:
        return "T2T-CHM13"
    if not found[2]:
        return None
    latest = _HUMAN.get(plain(name), (0,))[0]
    return {latest: "GRCh38", latest - 1: "GRCh37"}.get(int(found[2]), f"version {found[2]}")

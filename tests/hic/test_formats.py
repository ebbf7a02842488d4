"""One map, saved in every way that users save it."""

import gzip
import shutil

import cooler
import h5py
import hictkpy
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad_hic.formats import accumulator
from hexad_hic.formats.files import map_files
from hexad_hic.matrix import bands
from hexad_hic.matrix.bins import Span, parse_region
from support.simulated_hic import RESOLUTION as R
from support.simulated_hic import pixels, series, write_cool, write_hicexplorer

(MAP,), _ = series(40, (3,), depth=12)
MAP[:2] = MAP[:, :2] = 0  # as at a telomere
BINS = pd.DataFrame({"chrom": "chr1", "start": np.arange(40) * R, "end": np.arange(1, 41) * R})
NAMES = [f"chr1:{start}-{start + R}" for start in BINS.start]
HOLES = np.where(np.outer(MAP.any(0), MAP.any(0)), MAP, np.nan)
BARE = {"header": False, "index": False}
LISTED = pixels(MAP)
FIRST, SECOND = (LISTED[column] * R for column in ("bin1_id", "bin2_id"))
BEDPE = pd.DataFrame(
    {"chrom1": "chr1", "start1": FIRST, "end1": FIRST + R}
    | {"chrom2": "chr1", "start2": SECOND, "end2": SECOND + R, "count": LISTED["count"]}
)
ENDS = ["chrom2", "start2", "end2", "chrom1", "start1", "end1", "count"]
MIRRORED = BEDPE[FIRST != SECOND][ENDS].set_axis(BEDPE.columns, axis=1)
# The last base of one bin and the first of the other, counted from 1.
READS = [
    (i + R, j + 1) for i, j, n in zip(FIRST, SECOND, LISTED["count"], strict=True) for _ in range(n)
]
PAIRS = "".join(f".\tchr1\t{i}\t1\t{j}\t+\t-\n" for i, j in READS)


def opened(*paths, resolution=R, chrom="chr1"):
    (file,) = map_files([Source.of(path) for path in paths])
    return file.open_resolutions(chrom, resolution, None).open(resolution)


def dense(found, chrom="chr1"):
    span = found.bins.span(chrom)
    return bands.square(found.band(span, span.size), 0, span.size)


def tabs(frame, **how):
    return pd.DataFrame(frame).to_csv(sep="\t", **(BARE | how))


def rows(lines):
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


TEXTS = {
    "tabs.txt": tabs(MAP),
    "spaces.matrix": rows(MAP),
    "titled.csv": "Sample 3, run 2\n\n" + pd.DataFrame(MAP).to_csv(**BARE) + ",,,\n",
    "trailing.tsv": tabs(MAP).replace("\n", "\t\r\n"),
    "upper.txt": tabs(np.triu(MAP)),
    "lower.txt": tabs(np.tril(MAP)),
    "ragged_lower.txt": rows(row[: n + 1] for n, row in enumerate(MAP)),
    "ragged_upper.txt": rows(row[n:] for n, row in enumerate(MAP)),
    "nan.txt": tabs(HOLES, na_rep="NA"),
    "empty_cells.csv": pd.DataFrame(HOLES).to_csv(**BARE),
    "pandas.csv": pd.DataFrame(HOLES).to_csv(),
    "named.csv": pd.DataFrame(HOLES, NAMES, NAMES).to_csv(),
    "quoted.csv": pd.DataFrame(MAP, NAMES, NAMES).to_csv(quoting=1),
    "decimal_commas.csv": pd.DataFrame(MAP * 1.0).to_csv(sep=";", decimal=",", **BARE),
    "r.txt": rows(
        [[f'"V{n}"' for n in range(40)], *([f'"{n + 1}"', *x] for n, x in enumerate(MAP))]
    ),
    "starts.txt": tabs(pd.DataFrame(MAP, columns=BINS.start), header=True),
    "topdom.txt": tabs(pd.concat([BINS, pd.DataFrame(MAP)], axis=1)).replace(
        "\t400000\t", "\t4e+05\t"
    ),
    "numbered_bed.txt": tabs(
        pd.concat([BINS.assign(chrom=1), pd.DataFrame(MAP)], axis=1), index=True
    ),
    "bed_with_ids.txt": tabs(pd.concat([BINS.assign(id=range(40)), pd.DataFrame(MAP)], axis=1)),
    "cworld.txt": rows([f"b{n}|hg19|chr1:{n * R + 1}-{n * R + R}", *x] for n, x in enumerate(MAP)),
    "homer.txt": rows([f"chr1-{n * R}", f"chr1-{n * R}", *x] for n, x in enumerate(MAP)),
    "a.bedpe": tabs(BEDPE),
    "both_sides.bedpe": tabs(pd.concat([BEDPE, MIRRORED])),
    "named.bedpe": rows([*x[:6], ".", x[6]] for x in BEDPE.values),
    "numeric_chroms.txt": tabs(BEDPE.assign(chrom1=1, chrom2=1)),
    "reordered.csv": BEDPE[sorted(BEDPE)].rename(columns=str.upper).to_csv(index=False),
    "loops.bedpe": rows(("chr1", i - 900, i, "chr1", j, j + 2500) for i, j in READS),
    "bamtobed.bedpe": rows(
        ("chr1", i - 100, i, "chr1", j - 1, j + 99, f"r{n}", n % 61, "+", "-")
        for n, (i, j) in enumerate(READS)
    ),
    "numbered_reads.bedpe": "#chrom1 start1 end1 chrom2 start2 end2 name score strand1 strand2\n"
    + rows(("chr1", i - 75, i, "chr1", j, j + 75, 7 * i, 42, "-", "+") for i, j in READS),
    "counted_loops.bedpe": rows(
        ("chr1", i + 5, i + 3000, "chr1", j + 9, j + 2000, "loop", n, ".", ".")
        for i, j, n in zip(FIRST, SECOND, LISTED["count"], strict=True)
    ),
    "duplicates.pairs": "".join(PAIRS.replace("\n", f"\t{x}\n") for x in ("DD", "UR", "MU")),
    "typed.csv": "Pair Type,chr1,pos1,chr2,pos2\n"
    + "".join(f"{x},chr1,{i},chr1,{j}\n" for i, j in READS for x in ("UU", "dd")),
    "dump.txt": rows(zip(FIRST, SECOND, LISTED["count"], strict=True)),
    "a.pairs": f"## pairs format v1.0\n#chromsize: chr1 {40 * R}\n{PAIRS}",
    "a.allValidPairs": rows(("r", "chr1", j, "+", "chr1", i, "-", 300) for i, j in READS),
}


@pytest.mark.parametrize("name", TEXTS)
def test_every_text_form_gives_the_same_map(tmp_path, name):
    (tmp_path / name).write_text(TEXTS[name])
    assert np.array_equal(dense(opened(tmp_path / name)), MAP)


def test_hicpro_finds_its_bins_given_or_beside_it_and_a_workbook_is_read(tmp_path):
    matrix, bed = tmp_path / "s_iced.matrix.gz", tmp_path / "s_abs.bed"
    matrix.write_bytes(gzip.compress(tabs(LISTED.add([1, 1, 0])).encode()))
    with pytest.raises(BadInput, match=r"needs its bins; name its _abs\.bed"):
        opened(matrix)
    bed.write_text(tabs(BINS.assign(id=range(1, 41))))
    assert np.array_equal(dense(opened(matrix)), MAP)
    assert np.array_equal(dense(opened(bed.rename(tmp_path / "bins.bed"), matrix)), MAP)
    book = openpyxl.Workbook()
    for row in [["My map"], *MAP.tolist()]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert np.array_equal(dense(opened(tmp_path / "a.xlsx")), MAP)


def test_bins_without_numbers_count_from_0_or_1_as_the_matrix_shows(tmp_path):
    matrix, bed = tmp_path / "m.txt", tmp_path / "bins.bed"
    bed.write_text(tabs(BINS))
    for whole, base, guessed in ((MAP, 0, True), (MAP, 1, False), (MAP[::-1, ::-1], 0, False)):
        matrix.write_text(tabs(pixels(whole).add([base, base, 0])))
        assert np.array_equal(dense(found := opened(matrix, bed)), whole)
        assert ["taken to count from 0" in x for x in found.notes] == [True] * guessed
    matrix.write_text("0\t40\t3\n1\t2\t3\n")
    with pytest.raises(BadInput, match=r"from 0 to 40, but the \.bed file has only 40"):
        opened(matrix, bed)


def test_arrays_hicexplorer_and_coolers_of_a_region_are_read(tmp_path):
    np.save(tmp_path / "a.npy", HOLES)
    np.savez_compressed(tmp_path / "named.npz", chr2=MAP[:9, :9], chr1=np.triu(MAP))
    np.savez(tmp_path / "two.npz", raw=MAP, iced=MAP / 2, starts=BINS.start)
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array(MAP))
    write_hicexplorer(tmp_path / "a.h5", MAP, BINS)
    part = BINS[2:].assign(KR=np.arange(2.0, 40))
    cooler.create_cooler(str(tmp_path / "part.cool"), part, pixels(MAP[2:, 2:]))
    for name in ("a.npy", "named.npz", "two.npz::/raw", "sparse.npz", "a.h5", "part.cool"):
        assert np.array_equal(dense(found := opened(f"{tmp_path}/{name}")), MAP), name
    assert list(found.stored_bias("KR", Span("chr1", 0, 5))) == [0, 0, 2, 3, 4]
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(tmp_path / "stack.npy", [MAP, MAP])
    np.save(tmp_path / "logs.npy", MAP - 1)
    faults = {"objects.npy": "Python objects", "stack.npy": "no square", "logs.npy": "negative"}
    for name, message in (faults | {"two.npz": "name one, such as two.npz::/raw"}).items():
        with pytest.raises(BadInput, match=f"^{name}: .*{message}"):
            opened(tmp_path / name)


def test_uneven_bins_are_pooled_to_a_resolution_in_every_format(tmp_path):
    cuts = np.arange(41) * R // 2 + np.arange(41) % 2 * 3000  # two to each bin of R
    uneven, bed = BINS.assign(start=cuts[:-1], end=cuts[1:]), tmp_path / "bins.bed"
    bed.write_text(tabs(uneven.assign(id=range(40))))
    cooler.create_cooler(str(tmp_path / "a.cool"), uneven, LISTED)
    write_hicexplorer(tmp_path / "a.h5", MAP, uneven)
    np.save(tmp_path / "a.npy", MAP)
    (tmp_path / "dense.txt").write_text(tabs(pd.concat([uneven, pd.DataFrame(MAP)], axis=1)))
    (tmp_path / "a.matrix").write_text(tabs(LISTED))
    expected = np.triu(MAP).reshape(20, 2, 20, 2).sum((1, 3))
    for name in ("a.cool", "a.h5", "dense.txt", "a.npy", "a.matrix"):
        paths = [tmp_path / name, *[bed] * (name in ("a.npy", "a.matrix"))]
        assert np.array_equal(np.triu(dense(found := opened(*paths))), expected), name
        assert "pooled by their midpoints" in found.notes[0]
        for size, message in ((None, "--set resolution=50000"), (5000, "cannot be split")):
            with pytest.raises(BadInput, match=message):
                opened(*paths, resolution=size)


def test_binary_forms_keep_fractions_and_contacts_between_chromosomes(tmp_path):
    (whole,), _ = series(1100, (2,))  # more rows than are read at once
    chroms, whole = {"chr1": 1060, "chr2": 40}, whole * 0.25
    cool = write_cool(tmp_path / "a.cool", whole, chroms)
    writer = hictkpy.hic.FileWriter(tmp_path / "a.hic", {k: n * R for k, n in chroms.items()}, R)
    writer.add_pixels(pixels(whole))
    writer.finalize()
    cooler.zoomify_cooler(str(cool), str(tmp_path / "a.mcool"), [R, 2 * R], 10**6)
    expected = pixels(whole).query("bin1_id < 1060").values.T
    write_cool(tmp_path / "lzf.cool", whole, chroms, h5opts={"compression": "lzf"})
    for name in ("a.cool", "lzf.cool", "a.hic", "a.mcool", f"a.mcool::/resolutions/{R}"):
        found = opened(f"{tmp_path}/{name}")
        assert np.array_equal(dense(found, "1"), whole[:1060, :1060]), name
        assert np.array_equal(dense(found, "CHR2"), whole[1060:, 1060:]), name
        assert np.array_equal(found.valid_pixels(0, 1060, 1100), expected), name
    merged = cooler.Cooler(f"{tmp_path}/a.mcool::/resolutions/{2 * R}").matrix(balance=False)
    assert np.array_equal(dense(opened(cool, resolution=2 * R)), merged.fetch("chr1"))
    with pytest.raises(BadInput, match="has no part /resolutions/5; its maps are: /resolutions/4"):
        opened(f"{tmp_path}/a.mcool::resolutions/5")
    with pytest.raises(BadInput, match="bins of 40 kb, which cannot be merged into 50 kb"):
        opened(cool, resolution=50_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tabs(MAP[:-1]), "39 rows and 40 columns"),
        (TEXTS["topdom.txt"].rsplit("chr1", 1)[0], "39 rows leave 4 columns"),
        (TEXTS["topdom.txt"] + "Total" + "\t7" * 42, "41 rows and 43 columns"),
        (tabs(MAP)[:-40], "line 40: it has 22 cells where the others have 40"),
        (tabs(MAP - 1), "line 1: a value is negative"),
        (tabs(MAP).replace("\t0\n", "\tzero\n"), "'zero' is not a plain number"),
        (tabs(MAP * 0), "holds no contacts"),
        ("", "it is empty"),
        (PAIRS + ".\tchr1\t5", f"line {len(READS) + 1}: it ends after 3 of 4 columns"),
        (PAIRS + ".\tchr1\tx\t1\t5\t+\t-\n", f"line {len(READS) + 1}: 'x' is not a plain"),
        ("#chromsize: chr1 900\n" + PAIRS, "chr1 has contacts past its stated length"),
        (TEXTS["a.bedpe"] + "chr1\t9\t5\tchr1\t5\t9\t1", "an end is before its start"),
    ],
    ids=lambda value: value[:25] if len(value) < 60 else "",
)
def test_bad_text_is_refused_by_name_and_line(tmp_path, text, message):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(BadInput, match=f"^bad.txt: .*{message}"):
        opened(tmp_path / "bad.txt")


def test_bad_binary_files_and_absurd_resolutions_are_refused(tmp_path):
    good = write_cool(tmp_path / "good.cool", MAP)
    (tmp_path / "cut.cool").write_bytes(good.read_bytes()[:9000])
    (tmp_path / "cut.hic").write_bytes(b"HIC\0\x09\0\0\0" + bytes(40))
    (tmp_path / "a.cool.gz").write_bytes(gzip.compress(good.read_bytes()))
    with h5py.File(shutil.copy(good, tmp_path / "linked.cool"), "r+") as file:
        del file["pixels"]
        file["pixels"] = h5py.ExternalLink(str(good), "/pixels")
    (tmp_path / "a.pairs").write_text(PAIRS)
    faults = {"cut.cool": "damaged", "cut.hic": "damaged", "a.cool.gz": "gunzip it"}
    faults |= {"linked.cool": "points into other files", "a.pairs::/x": "has no parts"}
    for name, message in faults.items():
        with pytest.raises(BadInput, match=message):
            opened(f"{tmp_path}/{name}")
    with pytest.raises(TooLarge, match="choose a coarser resolution"):
        opened(tmp_path / "a.pairs", resolution=1)


def test_regions_are_read_as_people_write_them():
    for text in ("chr2:8M-48M", "chr2:8,000,000-48,000,000", " chr2: 8000kb - 48 Mb"):
        assert parse_region(text) == ("chr2", 8_000_000, 48_000_000)
    assert parse_region("X") == ("X", 0, None)


READ = st.tuples(*[st.sampled_from(["chr1", "2", "chrX"]), st.integers(1, 700)] * 2)


@given(st.lists(READ, min_size=1, max_size=60), st.sampled_from(["\t", " ", ",", ";"]))
def test_any_reads_are_each_counted_once(tmp_path_factory, reads, separator):
    path = tmp_path_factory.getbasetemp() / "any.pairs"
    header = "".join(f"#chromsize: {name} 700\n" for name in ("chr1", "chr2", "chrX"))
    path.write_text(header + "".join(separator.join(map(str, ["r", *x])) + "\n" for x in reads))
    expected, origin = np.zeros((21, 21)), {"chr1": 0, "2": 7, "chrX": 14}
    for a, i, b, j in reads:
        expected[tuple(sorted([origin[a] + (i - 1) // 100, origin[b] + (j - 1) // 100]))] += 1
    with pytest.MonkeyPatch.context() as patch:  # so that the sums cross blocks
        patch.setattr("hexad.grid.BLOCK", 70)
        patch.setattr("hexad.grid.TITLE_ROWS", 2)
        patch.setattr(accumulator, "MAX_PENDING", 5)
        found = opened(path, resolution=100)
    assert np.array_equal(found.valid_pixels(0, 21, 21), pixels(expected).values.T)


@given(st.integers(1, 30), st.integers(1, 40), st.integers(0, 99))
def test_band_operations_match_those_on_the_square(size, width, seed):
    upper = np.triu(np.random.default_rng(seed).random((size, size)))
    upper -= np.triu(upper, width)
    whole, band = upper + np.triu(upper, 1).T, bands.from_dense(upper, width)
    assert np.array_equal(bands.square(band, 0, size), whole)
    # A piece of a band is blurred as it would be in the whole, but for its last rows.
    piece, whole_blur = bands.blur(band[:12], 0.5, 0.5), bands.blur(band, 0.5, 0.5)
    assert np.allclose(piece[:9], whole_blur[:9])
    assert np.allclose(bands.coverage(band, np.arange(width) > 0), whole.sum(0) - whole.diagonal())
    near = abs(np.arange(size)[:, None] - np.arange(size)) <= 2
    assert np.allclose(bands.box(band, 2), bands.from_dense(near @ upper @ near, width))


def test_the_public_conversions_hold_the_same_contacts(shared):
    folder = shared / "hic" / "formats"
    paths = [x for x in folder.glob("gm12878_chr22*") if x.suffix != ".bed"]
    maps = [opened(x, resolution=50_000, chrom="chr22") for x in paths]
    found = [x.band(Span("22", 0, 1025), 1025) for x in maps]
    assert len(found) == 4
    assert all(np.array_equal(x, found[0]) and x.sum(dtype=float) == 22_457_052 for x in found)

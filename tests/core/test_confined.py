"""A small upload cannot become a large load, nor make a reader open another file."""

import gzip
import io
import os
import re
import shutil
import signal
import struct
import sys
import threading
import zipfile
from contextlib import ExitStack, suppress

import h5py
import mne
import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pysam
import pytest

from benchmarks.robustness.samples import brainvision, eeglab, gdf, matlab, sound, word
from hexad import confined
from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad.io.tables import read_table
from hexad_eeg.formats.files import recording_files
from hexad_eeg.formats.seizures import read_wfdb
from hexad_hic.forecast.task import HicForecast
from hexad_hic.formats.files import map_files
from hexad_hic.inputs import ContactMap, SelectionOptions
from hexad_hic.matrix.bins import Span
from hexad_hic.tads.task import HicTads
from hexad_splice.formats.gtf import read_transcripts
from hexad_splice.formats.vcf import read_vcf
from hexad_summarize.formats import READERS
from hexad_summarize.formats.sound import read_samples
from support.simulated_eeg import CHANNELS, RATE, motor_run, write_edf
from support.simulated_hic import RESOLUTION, pixels, series, write_cool

DATA, CUES = motor_run(trials=1)
(MAP,), _ = series(30, (3,), depth=8)
UNPACKS, GREEDY = "it unpacks to over", "it needs more memory or time"
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux bounds a process's memory")


@pytest.fixture
def upload(tmp_path):
    def saved(name, content):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
        return Source.uploaded(name, path)

    return saved


def written(write):
    write(out := io.BytesIO())
    return out.getvalue()


def rezipped(content, name, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        parts = {x: old.read(x) for x in old.namelist()}
    parts[name] = change(parts.get(name))
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for x, part in parts.items():
            new.writestr(x, part)
    return out.getvalue()


def workbook(**cells):
    book = openpyxl.Workbook()
    for place, value in {"A1": "text", "A2": "fine", **cells}.items():
        book.active[place] = value
    return written(book.save)


def parquet(column, **how):
    return written(lambda x: pyarrow.parquet.write_table(pyarrow.table({"text": column}), x, **how))


def npz(**arrays):
    arrays = {"X": DATA[None], "sfreq": RATE} | arrays
    return written(lambda out: np.savez_compressed(out, **arrays))


def claiming(kind, shape):
    header = {"descr": kind, "fortran_order": False, "shape": shape}
    claim = written(lambda out: np.lib.format.write_array_header_1_0(out, header))
    return rezipped(npz(), "y.npy", lambda _: claim)


def rows(source):
    return [row.cells["text"] for row in read_table(source, ["text"])]


def recording(*sources):
    with ExitStack() as stack:
        found = recording_files(sources)[0].open(None, stack)
        return found.read([0], 0, 9)


def band(source, resolution=RESOLUTION, **options):
    found = map_files([source])[0].open_resolutions(None, resolution, None).open(resolution)
    return [found.band(span, 200) for span in SelectionOptions(**options).spans(found)]


def minutes(source):
    (record,) = READERS[source.suffix](source)
    if record.error:
        raise record.error


@linux
def test_a_parser_that_crashes_or_spins_is_named_and_replaced(upload, tmp_path, monkeypatch):
    (tmp_path / "parsers.py").write_text(
        "import os\nfrom hexad import confined\n"
        "def process(source): return os.getpid()\n"
        "def crash(source, number): os.kill(os.getpid(), number)\n"
        "def spin(source):\n    confined._limit(2**30, 1)\n    while True: pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(confined, "_idle", type(confined._idle)())
    import parsers

    source = upload("a.bin", b"")
    first = confined.call(parsers.process, source)
    assert confined.call(parsers.process, source) == first != os.getpid()
    assert confined.call(parsers.process, Source.of(source.path)) == os.getpid()
    with pytest.raises(BadInput, match=r"^a\.bin: it is cut off or damaged"):
        confined.call(parsers.crash, source, signal.SIGSEGV)
    with pytest.raises(TooLarge, match=f"^a.bin: {GREEDY}"):
        confined.call(parsers.spin, source)


SHEET, BODY = "xl/worksheets/sheet1.xml", "word/document.xml"
KAYA = {"chnames": np.array(["C3", "X5"], object), "sampFreq": 200}
FLICKER = KAYA | {"data": np.zeros((10**6, 2), "u1"), "marker": np.tile(np.uint8([1, 2]), 500_000)}
SOUND_GDF, SOUND_SET = gdf(DATA, CHANNELS, RATE), eeglab(DATA, CHANNELS, RATE)
CELLS = matlab({"o": np.array([[1] * 77], object)})
TOO_LARGE = {
    "padded.xlsx": (rows, UNPACKS, lambda: rezipped(workbook(), SHEET, lambda x: x.ljust(2**27))),
    "far.xlsx": (rows, "delete any stray ones", lambda: workbook(XFD1048576=1)),
    "spread.xlsx": (rows, GREEDY, lambda: workbook(CA1000000=1)),
    "nulls.parquet": (rows, UNPACKS, lambda: parquet(pyarrow.nulls(2 * 10**7))),
    "repeats.parquet": (
        rows,
        GREEDY,
        lambda: parquet(pyarrow.DictionaryArray.from_arrays([0] * 1024, ["a" * 2**20])),
    ),
    "many.parquet": (
        rows,
        UNPACKS,
        lambda: parquet(pyarrow.DictionaryArray.from_arrays([0] * 9000, ["a" * 10**4])),
    ),
    "wide.csv": (rows, "far more cells", lambda: b"text" + b"," * 9999 + b"\na" * 9999),
    "padded.docx": (minutes, UNPACKS, lambda: rezipped(word([]), BODY, lambda x: x.ljust(2**27))),
    "zeros.npz": (recording, UNPACKS, lambda: npz(X=np.zeros((1, 1, 9 * 10**7), "i1"))),
    "claims.npz": (recording, UNPACKS, lambda: claiming("<f8", (2**28,))),
    "empty.npz": (recording, UNPACKS, lambda: claiming("|V0", (2**40,))),
    "trials.npz": (recording, UNPACKS, lambda: npz(X=np.zeros((10**6, 1, 1), "i1"))),
    "label.npz": (recording, UNPACKS, lambda: npz(X=np.zeros((9999, 1, 1)), y="a" * 9999)),
    "marks.mat": (recording, UNPACKS, lambda: matlab({"o": FLICKER}, packed=True)),
    "cells.mat": (
        recording,
        GREEDY,
        lambda: CELLS.replace(struct.pack("<ii", 1, 77), struct.pack("<ii", 1, 2**28)),
    ),
    "claims.set": (recording, UNPACKS, lambda: matlab(SOUND_SET | {"pnts": 10**9})),
    "channels.gdf": (recording, GREEDY, lambda: SOUND_GDF[:252] + b"\xff" * 4 + SOUND_GDF[256:]),
    "slow.wav": (read_samples, UNPACKS, lambda: sound("wav", "pcm_s16le", np.zeros(9000), rate=1)),
    "far.pairs": (band, "too many for an upload", lambda: b"r\tchr1\t1\tchr1\t39999999999\n"),
    "wide.pairs": (
        band,
        "too many for an upload",
        lambda: b"".join(b"#chromsize: c%d 2000000000\n" % n for n in range(99)) + b"r c1 1 c1 9\n",
    ),
}


@linux
@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_small_upload_does_not_become_a_large_load(upload, name):
    read, message, make = TOO_LARGE[name]
    source = upload(name, make())
    assert source.path.stat().st_size < 2**20
    with pytest.raises(TooLarge, match=message):
        read(source)


DIGITS = b"9" * 5000
ODD = {
    "a.json": (minutes, b'{"text": %b}' % DIGITS, "thousands of digits"),
    "a.gtf": (read_transcripts, b"1 . exon 1 %b . + . transcript_id a" % DIGITS, "not a range"),
    "a.pairs": (band, b"#chromsize: 1 %b\nr 1 1 1 9" % DIGITS, "#chromsize is absurd"),
    "a.npz": (recording, npz(y=np.uint32([2**24]).view("U1")), "not a readable .npz"),
    "a.seizures": (read_wfdb, b"time resolution: 0 \0\0\0", "not a whole WFDB file"),
}


@pytest.mark.parametrize("name", ODD)
def test_numbers_and_letters_that_python_cannot_convert(upload, name):
    read, content, message = ODD[name]
    with pytest.raises(BadInput, match=message):
        read(upload(name, content))


def test_json_under_a_maps_suffix_is_read_as_json(upload):
    source = upload("a.txt", b'{"matrix": [[1]]}')
    for task in (HicTads, HicForecast):
        assert [x.fields for x in task.read([source], task.options())] == [{"matrix": [[1]]}]


def test_a_headers_files_share_one_allowance(upload):
    zeros = gzip.compress(bytes(50 * 2**20), 1)
    files = brainvision(DATA, CHANNELS, RATE) | {"a.dat.gz": zeros, "b.dat.gz": zeros}
    with pytest.raises(TooLarge, match=UNPACKS):
        recording(*(upload(*file) for file in files.items()))


def test_a_superscript_in_a_chromosome_is_a_letter(upload):
    assert band(upload("a.pairs", "r 1\u00b2 1 1\u00b2 9".encode()))[0].sum() == 1


def test_a_region_of_a_long_chromosome_and_a_local_file_are_not_held_to_it(upload):
    source = upload("far.pairs", b"#chromsize: chr1 4000000000\nr\tchr1\t1\tchr1\t9\n")
    assert band(source, region="chr1:0-4M")[0].sum() == 1
    assert band(Source("far.pairs", source.path))[0].shape == (100_000, 200)
    with pytest.raises(TooLarge, match="lower `start`"):
        ContactMap(matrix=[[1]], start=9 * 10**8, resolution=1000).open_resolutions(
            "it", SelectionOptions()
        )


@linux
def test_a_bcf_that_claims_a_huge_dictionary_or_unpacks_too_far(upload, tmp_path):
    header = pysam.VariantHeader()
    header.contigs.add("chr1")
    with pysam.VariantFile(str(tmp_path / "a.bcf"), "wb", header=header) as file:
        record = file.new_record("chr1", 1, alleles=("A", "C" * 2**20))
        for _ in range(90):
            file.write(record)
    with pytest.raises(TooLarge, match=f"^a.bcf: {UNPACKS}"):
        list(read_vcf(upload("a.bcf", tmp_path / "a.bcf")))
    text = b"##fileformat=VCFv4.2\n##contig=<ID=a,IDX=200000000>\n#CHROM\tPOS\tID\tREF\tALT"
    text += b"\tQUAL\tFILTER\tINFO\n\0"
    with pytest.raises(BadInput, match=r"^a\.bcf: this BCF is cut off or damaged"):
        list(read_vcf(upload("a.bcf", b"BCF\2\2" + struct.pack("<I", len(text)) + text)))


def test_skipped_samples_and_gaps_in_time_count_too(upload, tmp_path):
    raw = mne.io.RawArray(DATA, mne.create_info(CHANNELS, RATE, "eeg"), verbose="error")
    raw.save(tmp_path / "raw.fif", verbose="error")
    content = (tmp_path / "raw.fif").read_bytes()
    at = content.rindex(struct.pack(">ii", 300, 4))  # the last buffer of samples
    skip = struct.pack(">5i", 301, 3, 4, 0, 10**6)
    with pytest.raises(TooLarge, match=UNPACKS):
        recording(upload("raw.fif", content[:at] + skip + content[at:]))
    edf = write_edf(tmp_path / "a.edf", DATA, CUES).read_bytes().replace(b"EDF+C", b"EDF+D")
    table = "time,C3,C4\n" + "".join(f"{n / 100 + 1e6 * (n > 500)},1,2\n" for n in range(999))
    late = edf.replace(b"+6\x14\x14" + bytes(6), b"+6000000\x14\x14")
    for source in (upload("a.edf", late), upload("a.csv", table.encode())):
        with pytest.raises(BadInput, match=r"its clock skips [\d,.]+ hours"):
            recording(source)


def test_stored_maps_read_the_same_uploaded_and_cannot_declare_any_size(upload, tmp_path):
    import hictkpy

    cool = write_cool(tmp_path / "a.cool", MAP)
    lzf = write_cool(tmp_path / "lzf.cool", MAP, h5opts={"compression": "lzf"})
    writer = hictkpy.hic.FileWriter(tmp_path / "a.hic", {"chr1": 30 * RESOLUTION}, RESOLUTION)
    writer.add_pixels(pixels(MAP))
    writer.finalize()
    with h5py.File(cool, "r+") as file:
        file["bins/weight"] = np.full(30, 0.5)
    for path in (cool, lzf, tmp_path / "a.hic"):
        assert np.array_equal(band(upload(path.name, path)), band(Source.of(cool))), path.name
    found = (
        map_files([upload("a.cool", cool)])[0].open_resolutions(None, None, None).open(RESOLUTION)
    )
    assert found.stored_bias("weight", Span("chr1", 3, 5)).tolist() == [2, 2]
    for name in ("chroms/length", "indexes/bin1_offset", "pixels/count"):
        with h5py.File(shutil.copy(cool, tmp_path / "huge.cool"), "r+") as file:
            del file[name]
            file.create_dataset(name, (2**33,), "i8", chunks=(1024,))
        with pytest.raises(TooLarge, match=f"^huge.cool: {UNPACKS}"):
            band(upload("huge.cool", tmp_path / "huge.cool"))


@pytest.fixture
def other(tmp_path):
    """A file that was not uploaded. It is a pipe, whose other end sees any reader that opens it."""
    os.mkfifo(path := tmp_path / "other.fdt")
    opened, over = [], threading.Event()

    def watch():
        while not over.wait(0.01):
            with suppress(OSError):  # there is no reader
                os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
                opened.append(path)

    (watcher := threading.Thread(target=watch)).start()
    yield path
    over.set()
    watcher.join()
    assert not opened


@pytest.mark.parametrize("way", ["link", "soft link", "storage", "virtual"])
def test_hdf5_opens_no_other_file(upload, tmp_path, other, way):
    with h5py.File(cool := write_cool(tmp_path / "a.cool", MAP), "r+") as file:
        shape = file.pop("pixels/count").shape
        if way == "storage":
            file.create_dataset("pixels/count", shape, "i4", external=str(other))
        elif way == "virtual":
            layout = h5py.VirtualLayout(shape, "i4")
            layout[:] = h5py.VirtualSource(other, "count", shape)
            file.create_virtual_dataset("pixels/count", layout)
        elif way == "link":
            file["pixels/count"] = h5py.ExternalLink(other, "count")
        else:
            file["pixels/count"] = h5py.SoftLink("/zone/count")
            file["zone"] = h5py.ExternalLink(other, "/")
    with pytest.raises(BadInput, match="points into other files"):
        band(upload("a.cool", cool))


@pytest.mark.parametrize("key", ["DataFile", "MarkerFile", "\u00a0Mar\u212aerFile"])
@pytest.mark.parametrize("page", ["UTF-8", "UTF-7"])
def test_brainvision_opens_no_other_file(upload, other, key, page):
    files = brainvision(DATA, CHANNELS, RATE)
    path = str(other).replace("/", "+AC8-" if page == "UTF-7" else "/")
    line = "DataFile=.*" if key == "DataFile" else "MarkerFile=.*"
    header = re.sub(line, f"{key}={path}", files["run.vhdr"].decode().replace("UTF-8", page))
    files["run.vhdr"] = header.encode()
    with pytest.raises(BadInput, match="another folder" if page == "UTF-8" else "code page"):
        recording(*(upload(*file) for file in files.items()))


def test_eeglab_opens_no_other_file(upload, other):
    with pytest.raises(BadInput, match="points into another folder"):
        recording(upload("a.set", matlab(SOUND_SET | {"data": str(other)})))
    with pytest.raises(BadInput, match=r"MATLAB 7\.3"):
        recording(upload("a.set", b"MATLAB 7.3".ljust(124) + b"\0\2IM"))


@pytest.mark.parametrize("name", ["a_raw.fif", "a-epo.fif"])
def test_a_split_fif_opens_no_other_file(upload, tmp_path, other, name):
    made = mne.io.RawArray(DATA, mne.create_info(CHANNELS, RATE, "eeg"), verbose="error")
    if "epo" in name:
        made = mne.make_fixed_length_epochs(made, verbose="error")
    made.save(tmp_path / name, verbose="error")
    content = (tmp_path / name).read_bytes()
    assert recording(upload(name, content)) == pytest.approx(DATA[:1, :9])

    def tag(kind, value):
        body = value if isinstance(value, bytes) else struct.pack(">i", value)
        return struct.pack(">4i", kind, 10 if body is value else 3, len(body), 0) + body

    follows = tag(104, 118) + tag(115, 2) + tag(118, bytes(other)) + tag(105, 118)
    with pytest.raises(BadInput, match="it continues in another file"):
        recording(upload(name, content[:-16] + follows + content[-16:]))


def test_word_and_sound_files_open_no_other_file(upload, other):
    entity = b'?><!DOCTYPE d [<!ENTITY e SYSTEM "%b">]>' % bytes(other)
    document = rezipped(
        word(["Ana: Hello there."]),
        BODY,
        lambda x: x.replace(b"?>", entity, 1).replace(b" there", b"&e;"),
    )
    (record,) = READERS["docx"](upload("a.docx", document))
    assert record.fields["utterances"][0].text == "Hello"
    for playlist in (
        f"ffconcat version 1.0\nfile {other.name}\n",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{other}\n#EXT-X-ENDLIST\n",
    ):
        with pytest.raises(BadInput, match="its sound cannot be read"):
            read_samples(upload("a.mp3", playlist.encode()))
    assert len(read_samples(upload("a.wav", sound("wav", "pcm_s16le", np.ones(4000))))) == 4000

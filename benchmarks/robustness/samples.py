"""A small, sound sample of each format that the tasks read, for mutated_files.py."""

import gzip
import io
import json
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"

EEG = ("eeg-motor", "eeg-motor", "eeg-motor", "eeg-finger", "eeg-seizure")  # only one has a model
HIC = ("hic-tads", "hic-tads", "hic-forecast", "hic-changes")
MINUTES = ("meeting-minutes",)
REFERENCE = "fos"
SLIDING = {"step": 1}  # for recordings whose marks are not the model's labels


class Sample(NamedTuple):
    files: dict[str, bytes]  # by name; the first names the sample
    tasks: Sequence[str]  # which take its mutants in turn
    options: dict[str, Any] = {}


def samples(folder: Path) -> dict[str, Sample]:
    """`folder` is for the libraries that write only to a path."""
    made = [*_records(), *_genomes(folder), *_maps(folder), *_recordings(folder), *_meetings()]
    return {next(iter(sample.files)): sample for sample in made}


def _example(name: str) -> dict[str, bytes]:
    return {Path(name).name: (EXAMPLES / name).read_bytes()}


def _files(*paths: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in paths}


def _table(name: str, frame: pd.DataFrame, header: bool = True) -> dict[str, bytes]:
    suffix, out = name.partition(".")[2], io.BytesIO()
    if suffix == "xlsx":
        frame.to_excel(out, index=False, header=header)
    elif suffix == "parquet":
        frame.to_parquet(out)
    elif suffix == "jsonl":
        frame.to_json(out, orient="records", lines=True)
    else:
        frame.to_csv(out, sep="," if "csv" in suffix else "\t", index=False, header=header)
    return {name: gzip.compress(out.getvalue(), mtime=0) if "gz" in suffix else out.getvalue()}


def _fos() -> str:
    return "".join((EXAMPLES / "fos.fa").read_text().splitlines()[1:])


def _records() -> Iterator[Sample]:
    """One table with the columns of every task that takes flat records."""
    rows = pd.read_csv(EXAMPLES / "text" / "diners.csv")[:6].assign(
        id=range(6),
        sequence=_fos()[2390:2648],
        chrom="FOS",
        pos=2035,
        ref="G",
        alt="A,C",
        relation="Cause_NS",
        **dict.fromkeys(("left", "right", "prompt"), "The launch was delayed,"),
    )
    tasks = ["splice-sites", "splice-window", "splice-variants", "exon-class", "text-classify"]
    tasks += ["text-audit", "rst-parse", "rst-relation", "rst-complete"]
    for suffix in ("jsonl", "csv", "tsv", "csv.gz", "xlsx", "parquet"):
        yield Sample(_table(f"records.{suffix}", rows), tasks, {"reference": REFERENCE})
    yield Sample(_example("discourse/launch.txt"), ["rst-parse", "rst-complete", "text-classify"])


def _genomes(folder: Path) -> Iterator[Sample]:
    import pysam

    exon, tasks = _fos()[2390:2648], ["splice-sites", "splice-window", "exon-class"]
    wrapped = f">a exon\n{exon[:130]}\n{exon[130:]}\n;note\n>b\n{exon}\n".encode()
    yield Sample({"exons.fa": wrapped}, tasks)
    yield Sample({"exons.fa.gz": gzip.compress(wrapped, mtime=0)}, tasks)
    yield Sample({"exons.fq": f"@a\n{exon}\n+\n{'I' * len(exon)}\n".encode() * 3}, tasks)
    with (
        pysam.VariantFile(str(EXAMPLES / "splice" / "fos.vcf")) as text,
        pysam.VariantFile(str(folder / "fos.bcf"), "wb", header=text.header) as binary,
    ):
        for record in text:
            binary.write(record)
    placed = {"reference": REFERENCE}
    for files in (_example("splice/fos.vcf"), _files(folder / "fos.bcf")):
        yield Sample(files, ["splice-variants"], placed)
    gtf = _example("splice/fos.gtf")
    gff = gtf["fos.gtf"].replace(b'gene_id "FOS"; transcript_id "FOS.1";', b"Parent=FOS.1")
    gff += b"FOS\t.\tmRNA\t889\t3329\t.\t+\t.\tID=FOS.1;Name=FOS\n"
    blocks = b"FOS\t888\t3329\tFOS.1\t0\t+\t888\t3329\t0\t4\t141,252,108,642\t0,894,1577,1799\n"
    bed = _example("splice/exons.bed")["exons.bed"] + blocks
    for files in (gtf, {"fos.gff3": gff}, {"exons.bed": bed}):
        yield Sample(files, ["exon-class"], placed)


def _maps(folder: Path) -> Iterator[Sample]:
    import cooler
    import hictkpy
    from scipy.sparse import csr_array, save_npz

    from tests.support.simulated_hic import RESOLUTION as R
    from tests.support.simulated_hic import pixels, series, write_cool, write_hicexplorer

    (matrix,), _ = series(30, (3,), depth=8)
    listed, starts = pixels(matrix), np.arange(len(matrix)) * R
    cool = write_cool(folder / "map.cool", matrix)
    cooler.zoomify_cooler(str(cool), str(folder / "map.mcool"), [R, 2 * R], 10**6)
    hictkpy.logging.setLevel("WARNING")
    writer = hictkpy.hic.FileWriter(folder / "map.hic", {"chr1": len(matrix) * R}, R)
    writer.add_pixels(listed)
    writer.finalize()
    for suffix in ("cool", "mcool", "hic"):
        yield Sample(_files(folder / f"map.{suffix}"), HIC)
    bins = pd.DataFrame({"chrom": "chr1", "start": starts, "end": starts + R})
    a, b, count = listed.bin1_id * R, listed.bin2_id * R, listed["count"]
    bedpe = pd.DataFrame({0: "chr1", 1: a, 2: a + R, 3: "chr1", 4: b, 5: b + R, 6: count})
    pairs = pd.DataFrame({0: "r", 1: "chr1", 2: a + 9, 3: "chr1", 4: b + 99, 5: "+", 6: "-"})
    sizes = f"## pairs format v1.0\n#chromsize: chr1 {len(matrix) * R}\n".encode()
    sized = {"resolution": R}
    yield Sample(_table("dense.txt", pd.DataFrame(matrix), False), HIC, sized)
    yield Sample(_table("dense.xlsx", pd.DataFrame(matrix), False), HIC, sized)
    np.save(folder / "map.npy", matrix)
    save_npz(folder / "map.npz", csr_array(matrix))
    write_hicexplorer(folder / "map.h5", matrix, bins)
    for suffix in ("npy", "npz", "h5"):
        yield Sample(_files(folder / f"map.{suffix}"), HIC, sized)
    yield Sample({"map.pairs": sizes + _table("a.tsv", pairs, False)["a.tsv"]}, HIC, sized)
    for name, frame in {
        "placed.txt": pd.concat([bins, pd.DataFrame(matrix)], axis=1),
        "map.bedpe": bedpe,
        "map.allValidPairs": pairs[[0, 1, 2, 5, 3, 4, 6]],
        "dump.txt": bedpe[[1, 4, 6]],
    }.items():
        yield Sample(_table(name, frame, False), HIC)
    hicpro = _table("map.matrix", listed.add([1, 1, 0]), False)
    yield Sample(hicpro | _table("map_abs.bed", bins.assign(id=bins.index + 1), False), HIC)
    one = {"matrix": matrix.tolist(), "chrom": "chr1", "start": 0, "resolution": R}
    yield Sample({"map.jsonl": json.dumps(one).encode()}, ["hic-tads"])
    yield Sample({"maps.jsonl": json.dumps({"maps": [one, one]}).encode()}, ["hic-forecast"])


def gdf(data: np.ndarray, names: Sequence[str], rate: int) -> bytes:
    """Version 1, in records of a second, with one event."""
    width, seconds = len(names), data.shape[1] // rate
    head = b"GDF 1.25".ljust(168) + b"2024053114032200"
    head += struct.pack("<q44xqIII", 256 * (width + 1), seconds, 1, 1, width)
    head += b"".join(name.encode().ljust(16) for name in names) + b" " * 80 * width
    head += b"uV".ljust(8) * width
    for kind, value in (("d", -3200), ("d", 3200), ("q", -32000), ("q", 32000)):
        head += struct.pack(f"<{kind}", value) * width
    head += b" " * 80 * width + struct.pack("<i", rate) * width + struct.pack("<i", 3) * width
    records = (10 * data).astype("<i2").reshape(width, seconds, rate).swapaxes(0, 1)
    events = b"\1" + rate.to_bytes(3, "little") + struct.pack("<IIH", 1, 2 * rate, 769)
    return head + bytes(32 * width) + records.tobytes() + events


def brainvision(data: np.ndarray, names: Sequence[str], rate: int) -> dict[str, bytes]:
    header = (
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nCodepage=UTF-8\n"
        "DataFile=run.eeg\nMarkerFile=run.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        f"NumberOfChannels={len(names)}\nSamplingInterval={10**6 // rate}\n[Binary Infos]\n"
        "BinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\n"
    ) + "".join(f"Ch{n}={name},,1,uV\n" for n, name in enumerate(names, 1))
    marks = "Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n"
    marks += f"Mk1=New Segment,,1,1,0,20240531140322000000\nMk2=Stimulus,S  1,{2 * rate},1,0\n"
    samples = data.T.astype("<f4").tobytes()
    return {"run.vhdr": header.encode(), "run.vmrk": marks.encode(), "run.eeg": samples}


def matlab(variables: dict[str, Any], packed: bool = False) -> bytes:
    from scipy.io import savemat

    savemat(out := io.BytesIO(), variables, do_compression=packed)
    return b"MATLAB 5.0 MAT-file".ljust(116) + out.getvalue()[116:]  # without the time


def eeglab(data: np.ndarray, names: Sequence[str], rate: int) -> dict[str, Any]:
    return {
        "nbchan": len(names),
        "trials": 1,
        "pnts": data.shape[1],
        "srate": float(rate),
        "data": data.astype("f4"),
        "chanlocs": np.rec.fromarrays([names], names="labels"),
        "event": np.rec.fromarrays([["left"] * 2, [2.0 * rate, 2.2 * rate]], names="type,latency"),
    }


def _recordings(folder: Path) -> Iterator[Sample]:
    import edfio
    import mne

    from tests.support import eeg_files
    from tests.support.simulated_eeg import CHANNELS, RATE, motor_run, write_edf, write_epochs

    data, cues = motor_run(trials=1)
    edf = write_edf(folder / "run.edf", data, cues).read_bytes()
    yield Sample({"run.edf": edf}, EEG)
    yield Sample({"run.edf.gz": gzip.compress(edf, mtime=0)}, EEG)
    yield Sample({"gaps.edf": edf.replace(b"EDF+C", b"EDF+D")}, EEG)
    events = _table("run_events.tsv", pd.DataFrame(cues, columns=["onset", "trial_type"]))
    status = _table("run_channels.tsv", pd.DataFrame({"name": CHANNELS[:1], "status": "bad"}))
    yield Sample(events | status | {"run.edf": edf}, EEG)
    rows = [*zip([*CHANNELS, "Status"], [*data, 1.0 * (np.arange(7 * RATE) == 300)], strict=True)]
    edfio.Bdf([edfio.BdfSignal(x, RATE, label=name) for name, x in rows]).write(folder / "run.bdf")
    raw = mne.io.RawArray(data * 1e-6, mne.create_info(CHANNELS, RATE, "eeg"), verbose="error")
    raw.set_annotations(mne.Annotations(2, 4, "left")).save(folder / "raw.fif", verbose="error")
    epochs = mne.Epochs(raw, tmin=0, tmax=4, baseline=None, verbose="error")
    epochs.save(folder / "cut-epo.fif", verbose="error")
    write_epochs(folder / "epochs.npz", runs=1, trials=2)
    yield Sample(_files(folder / "run.bdf"), EEG, SLIDING)
    for name in ("raw.fif", "cut-epo.fif", "epochs.npz"):
        yield Sample(_files(folder / name), EEG)
    yield Sample({"run.gdf": gdf(data, CHANNELS, RATE)}, EEG, SLIDING)
    yield Sample(brainvision(data, CHANNELS, RATE), EEG, SLIDING)
    fields = eeglab(data, CHANNELS, RATE)
    yield Sample({"whole.set": matlab(fields)}, EEG)
    header = matlab({"EEG": fields | {"data": "run.fdt"}}, packed=True)
    yield Sample({"run.set": header, "run.fdt": data.T.astype("<f4").tobytes()}, EEG)
    two = [*cues, (3.0, "right")]
    eeg_files.write_xdf(folder / "run.xdf", data, two)
    eeg_files.write_eeglab_epochs(folder / "epochs.set", data, two)
    eeg_files.write_bnci(folder / "bnci.mat", [(data[8:13:2], two)])
    eeg_files.write_mixed(folder / "mixed.edf", data, two, [("ECG", 320, data[:2].ravel())])
    for name in ("run.xdf", "epochs.set", "bnci.mat", "mixed.edf"):
        yield Sample(_files(folder / name), EEG)
    marker = (np.arange(7 * RATE) // RATE == 2).astype("u1")
    kaya = {"data": np.vstack([data, marker]).T.astype("f4"), "marker": marker, "sampFreq": RATE}
    kaya["chnames"] = np.array([*CHANNELS, "X5"], object)
    yield Sample({"kaya.mat": matlab({"o": kaya})}, EEG, SLIDING)
    table = pd.DataFrame(data.T, columns=CHANNELS).astype(float).round(1).assign(marker=marker)
    table = table.assign(time=np.arange(len(table)) / RATE)[RATE : 11 * RATE // 2]
    for suffix in ("csv", "xlsx"):
        yield Sample(_table(f"headset.{suffix}", table), EEG, SLIDING)
    signal = {"sfreq": RATE, "events": [{"onset": 0.5}], "ch_names": CHANNELS}
    signal["data"] = table[CHANNELS].T.values.tolist()
    yield Sample({"signal.jsonl": json.dumps(signal).encode()}, EEG)


def sound(container: str, codec: str, samples: np.ndarray, rate: int = 16_000) -> bytes:
    import av

    frame = av.AudioFrame.from_ndarray(samples.astype("i2")[None], "s16", "mono")
    frame.sample_rate, frame.pts, out = rate, 0, io.BytesIO()
    with av.open(out, "w", container, options={"fflags": "+bitexact"}) as file:
        stream = file.add_stream(codec, rate, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return out.getvalue()


def word(lines: Sequence[str]) -> bytes:
    import docx

    document, out = docx.Document(), io.BytesIO()
    for line in lines:
        document.add_paragraph(line)
    first, second = document.add_table(2, 2).rows
    first.cells[0].text, first.cells[1].text = "Ana", "Ben, can you send the quote?"
    second.cells[0].merge(second.cells[1]).text = "Ben: Yes."
    for name, relation in list(document.part.rels.items()):  # styles are most of an empty file
        if "styles" in relation.reltype:
            del document.part.rels[name]
    document.save(out)
    return out.getvalue()


def _meetings() -> Iterator[Sample]:
    for name in ("clinic.txt", "standup.vtt", "sales-call.vtt"):
        yield Sample(_example(f"meetings/{name}"), MINUTES)
    lines = (EXAMPLES / "meetings" / "clinic.txt").read_text().splitlines()
    yield Sample({"talk.docx": word(lines)}, MINUTES)
    said = pd.DataFrame({"speaker": ["Ana", "Ben"] * 3, "start": range(6), "text": lines[-6:]})
    said["end"] = said.start + 0.5
    for name, cue in {
        "talk.srt": "{0}\n00:00:0{0},000 --> 00:00:0{0},500\nAna: {1}\n\n",
        "talk.sbv": "0:00:0{0}.000,0:00:0{0}.500\n{1}\n\n",
    }.items():
        cues = "".join(cue.format(*x) for x in enumerate(said.text))
        yield Sample({name: cues.encode()}, MINUTES)
    whisper = json.dumps({"segments": said.to_dict("records")}, indent=1)
    yield Sample({"talk.json": whisper.encode()}, MINUTES)
    for suffix in ("jsonl", "csv", "xlsx", "parquet"):
        yield Sample(_table(f"talk.{suffix}", said), MINUTES)
    tone = 9000 * np.sin(np.arange(4000) / 5)
    for suffix, (container, codec) in {
        "wav": ("wav", "pcm_s16le"),
        "mp3": ("mp3", "mp3"),
        "m4a": ("mp4", "aac"),
        "aac": ("adts", "aac"),
        "flac": ("flac", "flac"),
        "ogg": ("ogg", "libopus"),
        "webm": ("webm", "libopus"),
    }.items():
        yield Sample({f"talk.{suffix}": sound(container, codec, tone)}, MINUTES)

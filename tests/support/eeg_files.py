"""Write microvolts, [channel, sample], and cues as the programs of amplifiers and labs do."""

import struct

import edfio
import mne
import numpy as np
from scipy.io import savemat
from scipy.signal import resample_poly

from .simulated_eeg import CHANNELS, RATE

CODES = {"left": 1, "right": 2}


def pulses(size, cues, rate=RATE, width=8):
    codes = np.zeros(size)
    for at, side in cues:
        codes[round(at * rate) :][:width] = CODES[side]
    return codes


def write_mixed(path, data, cues, more=(), names=CHANNELS):
    """An EDF file with `more` signals, each (name, rate, samples), ahead of the EEG."""
    rows = [*more, *((name, RATE, row) for name, row in zip(names, data, strict=True))]
    signals = [
        edfio.EdfSignal(row, rate, label=name, physical_dimension="uV", physical_range=(-800, 800))
        for name, rate, row in rows
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(at, 4, x) for at, x in cues]).write(path)
    return path


def write_bdf(path, data, status, notes=()):
    whole = (-(2**23), 2**23 - 1)
    signals = [
        edfio.BdfSignal(row, RATE, label=name, physical_dimension="uV", physical_range=(-800, 800))
        for name, row in zip(CHANNELS, data, strict=True)
    ]
    signals.append(edfio.BdfSignal(status, RATE, label="Status", physical_range=whole))
    annotations = [edfio.EdfAnnotation(at, None, text) for at, text in notes]
    edfio.Bdf(signals, annotations=annotations or None).write(path)
    return path


def _chunk(tag, content):
    return b"\4" + struct.pack("<IH", len(content) + 2, tag) + content


def _stream(number, name, kind, rate, names, times, rows, offset):
    """`times` are on the recorder's clock, from which the stream's own is `offset` behind."""
    form, own = "float32" if rate else "string", struct.pack("<I", number)
    labels = "".join(f"<channel><label>{x}</label></channel>" for x in names)
    header = (
        f"<info><name>{name}</name><type>{kind}</type><channel_count>{len(names)}</channel_count>"
        f"<nominal_srate>{rate}</nominal_srate><channel_format>{form}</channel_format>"
        f"<desc><channels>{labels}</channels></desc></info>"
    )
    samples = b"".join(
        struct.pack("<Bd", 8, time - offset)
        + (row.astype("<f4").tobytes() if rate else bytes([1, len(row)]) + row.encode())
        for time, row in zip(times, rows, strict=True)
    )
    clocks = (struct.pack("<dd", times[0] - offset + 5 * n, offset) for n in range(4))
    return b"".join(
        [
            _chunk(2, own + header.encode()),
            _chunk(3, own + struct.pack("<BI", 4, len(times)) + samples),
            *(_chunk(4, own + clock) for clock in clocks),
        ]
    )


def write_xdf(path, data, cues, drift=1.001, lost=slice(0, 0), more=()):
    """The amplifier's clock runs slow by `drift`, and the markers are from another machine."""
    times = 5000 + drift * np.arange(data.shape[1]) / RATE
    kept = np.delete(np.arange(len(times)), lost)
    stamps = [5000 + drift * at for at, _ in cues]
    streams = [
        ("cues", "Markers", 0, ["cue"], stamps, [side for _, side in cues], 3210),
        ("motion", "Accelerometer", 40, ["x"], times[::4], np.zeros((len(times[::4]), 1)), 0),
        *((name, "EEG", RATE, CHANNELS, times[kept], data.T[kept], 0) for name in ("amp", *more)),
    ]
    head = b"XDF:" + _chunk(1, b"<info><version>1.0</version></info>")
    path.write_bytes(head + b"".join(_stream(n, *x) for n, x in enumerate(streams, 1)))
    return path


def _lines(*columns, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def write_openbci(path, data, cues):
    """Its samples are stamped in bursts, as they leave the dongle."""
    size, zeros = data.shape[1], np.zeros(data.shape[1], int)
    names = ["Sample Index", *(f"EXG Channel {n}" for n in range(len(data))), "Accel Channel 0"]
    names += [
        "Not Used",
        "Analog Channel 0",
        "Timestamp",
        "Marker Channel",
        "Timestamp (Formatted)",
    ]
    head = f"%OpenBCI Raw EXG Data\n%Number of channels = {len(data)}\n%Sample Rate = {RATE} Hz\n"
    times, markers = 1.7e9 + np.arange(size) // 20 * 20 / RATE, pulses(size, cues, width=1)
    columns = [
        np.arange(size) % 256,
        *(data + 20_000).round(2),
        zeros,
        zeros,
        zeros,
        times,
        markers,
    ]
    rows = _lines(*columns, ["2023-11-14 22:13:20.000"] * size, separator=", ")
    path.write_text(head + ", ".join(names) + "\n" + rows)
    return path


def write_emotiv(path, data, cues):
    size = data.shape[1]
    codes = [f"{x:.0f}" if x else "" for x in pulses(size, cues, width=1)]
    names = ["Timestamp", "EEG.Counter", *(f"EEG.{name}" for name in CHANNELS)]
    names += ["MarkerIndex", "MarkerType", "MarkerValueInt", "CQ.C3"]
    index = [n if code else "" for n, code in enumerate(codes)]
    columns = [1.7e9 + np.arange(size) / RATE, np.arange(size) % 128, *(data + 4200).round(2)]
    head = (
        f"title:run, start timestamp:1700000000.0, sampling rate:eeg_{RATE};mot_32, version:2.1\n"
    )
    rows = _lines(*columns, index, [code and 1 for code in codes], codes, [4] * size)
    path.write_text(head + ",".join(names) + "\n" + rows)
    return path


def write_eeglab_epochs(path, data, cues):
    """Each epoch has a fixation cross before its cue, and a response after it."""
    cut = np.stack([data[:, round((at - 1) * RATE) :][:, : 4 * RATE] for at, _ in cues], -1)
    epochs = np.zeros(len(cues), [("eventtype", object), ("eventlatency", object)])
    for epoch, (_, side) in zip(epochs, cues, strict=True):
        epoch["eventtype"] = np.array(["cross", side, "press"], object)
        epoch["eventlatency"] = np.array([-500.0, 0.0, 900.0], object)
    fields = {"nbchan": len(data), "pnts": 4 * RATE, "trials": len(cues), "srate": float(RATE)}
    fields |= {"xmin": -1.0, "xmax": 3 - 1 / RATE, "data": cut.astype("f4"), "epoch": epochs}
    savemat(path, {"EEG": fields | {"chanlocs": np.rec.fromarrays([CHANNELS], names="labels")}})
    return path


def write_bnci(path, runs, rate=RATE, **more):
    """`runs` are (data, cues), and a cue is at the start of its trial."""
    structs = [
        {
            "X": data.T,
            "trial": np.array([round(at * rate) + 1 for at, _ in cues]),
            "y": np.array([CODES[side] for _, side in cues]),
            "fs": rate,
            "classes": np.array(["left hand", "right hand"], object),
        }
        | more
        for data, cues in runs
    ]
    savemat(path, {"data": np.array(structs, object)})
    return path


def every_format(folder, data, cues):
    """One recording of CHANNELS, whose length is whole seconds, in files that need no option."""
    size = data.shape[1]
    heart = 300 * np.exp(-(((np.arange(size * 1024 // RATE) / 1024 % 0.8 - 0.4) / 0.02) ** 2))
    others = [("ECG", 1024, heart), ("SpO2", 1, np.full(size // RATE, 97.0))]
    faster = [(CHANNELS[0], 2 * RATE, resample_poly(data[0], 2, 1))]
    raw = mne.io.RawArray(data * 1e-6, mne.create_info(CHANNELS, RATE, "eeg"), verbose="error")
    raw.set_annotations(mne.Annotations([at for at, _ in cues], 1.25, [x for _, x in cues]))
    raw.save(folder / "mne_raw.fif", verbose="error")
    latin = write_mixed(folder / "latin.edf", data, [*cues, (1, "Augen zX")])
    latin.write_bytes(latin.read_bytes().replace(b"Augen zX", "Augen zü".encode("latin1")))
    return [
        write_mixed(folder / "mixed.edf", data, cues, others),
        write_mixed(folder / "faster.edf", data[1:], cues, faster, CHANNELS[1:]),
        write_mixed(folder / "named.edf", data, cues, names=[f"EEG {x}-Nose" for x in CHANNELS]),
        latin,
        folder / "mne_raw.fif",
        write_bdf(folder / "biosemi.bdf", data, pulses(size, cues) + 0x11FF00, [(1, "go")]),
        write_xdf(folder / "lsl.xdf", data, cues),
        write_emotiv(folder / "emotiv.csv", data, cues),
        write_eeglab_epochs(folder / "epochs.set", data, cues),
        write_bnci(folder / "bnci.mat", [(data, cues)], channels=np.array(CHANNELS, object)),
    ]

"""A recording's samples, through FFmpeg."""

from collections.abc import Iterator

import av
import numpy as np

from hexad import confined
from hexad.errors import BadInput, TooLarge
from hexad.files import Source

RATE = 16_000
LONGEST_HOURS = 6
PIECE = 2**20  # bytes
# No playlists and no protocols, with which FFmpeg would open other files or addresses.
ALONE = {"format_whitelist": "wav,mp3,mov,flac,ogg,matroska,aac", "protocol_whitelist": "none"}


def read_samples(source: Source) -> np.ndarray:
    sound = bytearray()
    for piece in confined.pieces(_decoded, source):
        sound += piece
    return np.frombuffer(sound, np.int16)


def _decoded(source: Source) -> Iterator[bytearray]:
    resampler, piece, seconds = av.AudioResampler("s16", "mono", RATE), bytearray(), 0.0
    with (
        confined.unreadable("its sound cannot be read; export it again"),
        source.path.open("rb") as raw,
        av.open(raw, "r", options=ALONE, metadata_errors="replace") as container,
    ):
        if not container.streams.audio:
            raise BadInput("there is no sound in it")
        for frame in container.decode(audio=0):
            # Before resampling, since a frame at a rate of 1 Hz is hours long.
            if (seconds := seconds + frame.samples / frame.sample_rate) > 3600 * LONGEST_HOURS:
                raise TooLarge(f"it is over {LONGEST_HOURS} hours long; cut it into parts")
            source.check_unpacked(int(2 * RATE * seconds))
            piece += b"".join(x.to_ndarray().tobytes() for x in resampler.resample(frame))
            if len(piece) > PIECE:
                yield piece
                piece = bytearray()
    yield piece

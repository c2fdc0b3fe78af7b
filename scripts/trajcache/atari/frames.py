"""From PNGs to the compressed chunks of an HDF5 dataset."""

import struct
from collections.abc import Sequence

import deflate
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from trajcache.atari.kernels.loading import load_kernels
from trajcache.atari.kernels.sizes import FILTERED_BYTES, FRAME_BYTES, SIDE, STRIP_BYTES, STRIPS, TABLE_WORDS, VECTOR
from trajcache.atari.png import SIGNATURE, PngError, decode_png

_GREY_HEADER = b"IHDR" + struct.pack(">IIBBBBB", SIDE, SIDE, 8, 0, 0, 0, 0)
_START = SIGNATURE + struct.pack(">I17sI", 13, _GREY_HEADER, isal_zlib.crc32(_GREY_HEADER))
_END = struct.pack(">I4sI", 0, b"IEND", isal_zlib.crc32(b"IEND"))
#: The start of a PNG, up to its pixel data; and the end, after it.
_BEFORE, _AFTER = struct.Struct(f">{len(_START)}sI4s"), struct.Struct(f">I{len(_END)}s")
_IDAT_CRC = isal_zlib.crc32(b"IDAT")
_ZLIB_HEADER = b"\x78\x01"


class FrameError(Exception):
    """Arguments: the PNG's place among those given, and what it is instead of a frame."""


class FrameCodec:
    """Holds twice `chunk_frames` at most. Its buffers are used again, so they stay in the processor's cache."""

    def __init__(self, chunk_frames: int) -> None:
        self._kernels = load_kernels()
        chunk_bytes = chunk_frames * STRIP_BYTES
        self._filtered = np.zeros(2 * chunk_frames * FILTERED_BYTES + VECTOR, np.uint8)
        # Each of these has a spare frame, for what the kernels read past the end.
        self._frames = np.zeros((2 * chunk_frames + 1, FRAME_BYTES), np.uint8)
        self._chunk = np.zeros((chunk_frames + 1, STRIP_BYTES), np.uint8)
        # No byte takes more than 15 bits, nor a match of three more than 48.
        self._deflated = np.zeros(2 * chunk_bytes + 1024, np.uint8)
        self._scratch = np.zeros(TABLE_WORDS + chunk_bytes, np.int64)

    def decode(self, pngs: Sequence[bytes]) -> None:
        filtered, previous, rows = self._filtered.data, None, b""
        for place, png in enumerate(pngs):
            if png != previous:
                previous, rows = png, _inflate_plain(png) or _decode_other(png, place)
            filtered[place * FILTERED_BYTES : (place + 1) * FILTERED_BYTES] = rows
        decoded = self._kernels.unfilter(self._filtered.ctypes.data, self._frames.ctypes.data, len(pngs))
        if decoded < len(pngs):
            raise FrameError(decoded, "a broken PNG (a row names an unknown filter)")

    def chunks_of(self, places: Sequence[int]) -> list[bytes]:
        """Each strip of the decoded frames at `places`, padded with zeros, as HDF5's gzip filter stores a chunk."""
        tops = np.array(places) * STRIPS
        return [self._chunk_of(tops + strip) for strip in range(STRIPS)]

    def _chunk_of(self, strips: NDArray[np.intp]) -> bytes:
        chunk = self._chunk[:-1]
        self._frames.reshape(-1, STRIP_BYTES).take(strips, axis=0, out=chunk[: len(strips)], mode="clip")
        chunk[len(strips) :] = 0
        size = self._kernels.deflate(
            chunk.ctypes.data, chunk.size, self._deflated.ctypes.data, self._scratch.ctypes.data
        )
        return b"".join((_ZLIB_HEADER, self._deflated.data[:size], deflate.adler32(chunk.data).to_bytes(4, "big")))


def _inflate_plain(png: bytes) -> bytes | None:
    """The filtered rows of a sound 84×84, 8-bit grey PNG that has one IDAT and no other chunk."""
    data = png[_BEFORE.size : -_AFTER.size]
    crc = isal_zlib.crc32(data, _IDAT_CRC)
    if not png.startswith(_BEFORE.pack(_START, len(data), b"IDAT")) or not png.endswith(_AFTER.pack(crc, _END)):
        return None
    try:
        rows: bytes = deflate.zlib_decompress(data, FILTERED_BYTES)  # type: ignore[assignment]
    except deflate.DeflateError:
        return None
    return rows if len(rows) == FILTERED_BYTES else None


def _decode_other(png: bytes, place: int) -> bytes:
    """As rows whose filter is None."""
    try:
        return np.pad(decode_png(png), ((0, 0), (1, 0))).tobytes()
    except PngError as error:
        raise FrameError(place, str(error)) from None

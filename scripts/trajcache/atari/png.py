"""Any PNG that the fast path does not cover, as `tf.image.decode_png(channels=1)` gives it."""

import io
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from trajcache.atari.kernels.sizes import SIDE

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
#: The columns and rows of each pass of an interlaced 84×84 image.
_PASSES = ((11, 11), (10, 11), (21, 10), (21, 21), (42, 21), (42, 42), (84, 42))
#: libpng's, for the weights that TensorFlow asks for, out of 2**15.
_GREY_WEIGHTS = (9797, 19234, 3737)
_COLOUR_SPACE_CHUNKS = {b"gAMA", b"sRGB", b"iCCP", b"cICP"}


class PngError(Exception):
    pass


def decode_png(png: bytes) -> NDArray[np.uint8]:
    from PIL import Image

    try:
        chunks = _chunks(png)
        depth = _check_size(chunks)
        pixels = Image.open(io.BytesIO(png), formats=["PNG"])
        if pixels.mode.startswith("I"):
            return np.asarray(np.asarray(pixels) >> 8, np.uint8)
        colours = np.asarray(pixels.convert("RGBA"))[..., :3]
    except (OSError, SyntaxError, ValueError, struct.error, zlib.error) as error:
        raise PngError(f"a broken PNG ({error})") from None
    if (depth > 8 or _COLOUR_SPACE_CHUNKS & set(chunks)) and (colours != colours[..., :1]).any():
        raise PngError("a PNG in colour with 16 bits or a colour space, whose grey could differ from TensorFlow's")
    return np.asarray(colours @ np.array(_GREY_WEIGHTS) >> 15, np.uint8)


def _chunks(png: bytes) -> dict[bytes, bytearray]:
    """The content of each kind of chunk. Pillow checks neither the pixels' CRC nor that all of them are there."""
    if not png.startswith(SIGNATURE):
        raise PngError(f"not a PNG: it begins {png[:12]!r}")
    chunks: dict[bytes, bytearray] = {}
    start = len(SIGNATURE)
    while b"IEND" not in chunks:
        end = start + 8 + int.from_bytes(png[start : start + 4], "big")
        if end + 4 > len(png):
            raise ValueError("cut short")
        kind = png[start + 4 : start + 8]
        if zlib.crc32(png[start + 4 : end]) != int.from_bytes(png[end : end + 4], "big"):
            raise ValueError(f"the CRC of its {kind.decode('latin-1')!r} chunk is wrong")
        chunks.setdefault(kind, bytearray()).extend(png[start + 8 : end])
        start = end + 4
    return chunks


def _check_size(chunks: dict[bytes, bytearray]) -> int:
    """Return the bits of a sample."""
    width, height, depth, colour, _, _, interlaced = struct.unpack(">IIBBBBB", chunks.get(b"IHDR", b""))
    if (width, height) != (SIDE, SIDE):
        raise PngError(f"a PNG of {width}×{height} pixels, not {SIDE}×{SIDE}")
    bits = depth * _CHANNELS.get(colour, 0)
    size = sum(rows * (1 + (columns * bits + 7) // 8) for columns, rows in (_PASSES if interlaced else [(SIDE, SIDE)]))
    stream = zlib.decompressobj()
    if len(stream.decompress(chunks.get(b"IDAT", b""), size + 1)) != size or not stream.eof:
        raise ValueError("its pixel data has the wrong length")
    if colour == 3 and b"PLTE" not in chunks:
        raise ValueError("it has no palette")
    return int(depth)

"""Camera frames as RoboTwin's HDF5 files store them. OpenCV reads them, as it does in RoboTwin's converters."""

from collections.abc import Iterator

import cv2
import numpy as np

from trajcache.episode import Rows

MAX_PIXELS = 8192 * 8192

_TRUE_COLOURS = (0xFE, b"XPL-RGB1")
_FRAME_HEADERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN = 0xDA


def decode_jpeg(stored: bytes) -> Rows:
    """Return RGB, or raise ValueError.

    RoboTwin hands RGB to OpenCV's encoder, which takes it for BGR: unless a comment says otherwise, the JPEG's red is
    the scene's blue.
    """
    # The decoder would take the padding for the rest of a frame that was cut short.
    stored = stored.rstrip(b"\0")
    if not stored.endswith(b"\xff\xd9"):
        raise ValueError("its end is missing")
    segments = list(_header_segments(stored))
    for content in (content for marker, content in segments if marker in _FRAME_HEADERS):
        height, width = int.from_bytes(content[1:3], "big"), int.from_bytes(content[3:5], "big")
        if width * height > MAX_PIXELS:
            raise ValueError(f"it claims {width}×{height} pixels")
    pixels = cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR)
    if pixels is None:
        raise ValueError("it is damaged")
    return pixels[..., ::-1] if _TRUE_COLOURS in segments else pixels


def _header_segments(stored: bytes) -> Iterator[tuple[int, bytes]]:
    """Each is the byte 255, its marker, its length and its content."""
    if not stored.startswith(b"\xff\xd8"):
        raise ValueError("its start is missing")
    start = 2
    while start + 4 <= len(stored) and stored[start] == 0xFF:
        marker = stored[start + 1]
        if marker == _START_OF_SCAN:
            return
        if marker == 0xFF:  # A filler.
            start += 1
            continue
        stop = start + 2 + int.from_bytes(stored[start + 2 : start + 4], "big")
        yield marker, stored[start + 4 : stop]
        start = stop
    raise ValueError("its header is damaged")


def resize(pixels: Rows, height: int, width: int) -> Rows:
    """As XPolicyLab does, to the last bit: its policies see frames resized this way when they run."""
    if pixels.shape[:2] == (height, width):
        return pixels
    if pixels.strides[2] < 0:  # OpenCV would first make a slow copy.
        return resize(pixels[..., ::-1], height, width)[..., ::-1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)

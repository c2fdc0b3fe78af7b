"""Camera frames as RoboTwin's HDF5 files store them."""

import io

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from trajcache.episode import Rows

MAX_PIXELS = 8192 * 8192

_TRUE_COLOURS = ("COM", b"XPL-RGB1")


def decode_jpeg(stored: bytes) -> Rows:
    """Return RGB, or raise ValueError.

    RoboTwin hands RGB to OpenCV's encoder, which takes it for BGR: unless a comment says otherwise, the JPEG's red is
    the scene's blue.
    """
    # The decoder would take the padding for the rest of a frame that was cut short.
    stored = stored.rstrip(b"\0")
    if not stored.endswith(b"\xff\xd9"):
        raise ValueError("its end is missing")
    try:
        with JpegImageFile(io.BytesIO(stored)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it claims {image.width}×{image.height} pixels")
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
            return pixels if _TRUE_COLOURS in image.applist else pixels[..., ::-1]
    except (OSError, SyntaxError) as error:
        raise ValueError(str(error)) from None


def resize(pixels: Rows, height: int, width: int) -> Rows:
    """As XPolicyLab does, to the last bit: its policies see frames resized this way when they run."""
    if pixels.shape[:2] == (height, width):
        return pixels
    import cv2

    if pixels.strides[2] < 0:  # OpenCV would first make a slow copy.
        return resize(pixels[..., ::-1], height, width)[..., ::-1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)

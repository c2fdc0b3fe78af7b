"""Encode a stretch of one camera's frames in memory, as a video or as PNG images."""

import io
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from trajcache.episode import Column, Episode, Rows
from trajcache.errors import TrajcacheError

# The defaults of lerobot 0.7.1.
_SETTINGS = {"g": 2, "crf": 30, "preset": 12}
# Recent PyAV would start a thread for each core. The one that lerobot pins has no such option.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.split(".")[0]) >= 18 else {}
_PIXEL_FORMAT = "yuv420p"
# An encoder for each core is faster than one encoder with threads, and gives the same bytes.
_OPTIONS = {**{key: str(value) for key, value in _SETTINGS.items()}, "svtav1-params": "fast-decode=0:lp=1"}

_READ_BYTES = 4 << 20
# Smaller frames crash some releases of the encoder.
MIN_VIDEO_SIDE = 64


@dataclass(frozen=True)
class Encoded:
    #: A whole mp4, or a PNG for each frame.
    files: list[bytes]
    #: How often each channel has each level, before any loss.
    histogram: Rows


def video_info(column: Column, fps: int) -> dict[str, Any]:
    """What info.json says of a camera. lerobot encodes with these settings when it edits the dataset."""
    height, width, channels = column.shape
    facts = {"height": height, "width": width, "codec": "av1", "pix_fmt": _PIXEL_FORMAT, "fps": fps}
    facts |= {"channels": channels, **_SETTINGS, "fast_decode": 0, "video_backend": "pyav", "extra_options": {}}
    return {f"video.{key}": value for key, value in facts.items()} | {"has_audio": False, "is_depth_map": False}


def encode_video(episode: Episode, camera: str, rows: range, fps: int) -> Encoded:
    os.environ.setdefault("SVT_LOG", "1")  # Or each encoder prints twenty lines.
    histogram, content, reformatter = np.zeros(768, np.int64), io.BytesIO(), VideoReformatter()
    try:
        with av.open(content, "w", format="mp4") as container:
            stream = container.add_stream("libsvtav1", fps, options=dict(_OPTIONS))
            assert isinstance(stream, av.VideoStream)
            stream.height, stream.width, _ = episode.streams[camera].shape
            stream.pix_fmt = _PIXEL_FORMAT
            for block in _blocks(episode, camera, rows):
                histogram += Image.fromarray(block.reshape(-1, *block.shape[2:])).histogram()
                for pixels in block:
                    frame = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")
                    container.mux(stream.encode(reformatter.reformat(frame, format=_PIXEL_FORMAT, **_ONE_THREAD)))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise TrajcacheError(
            f"{episode.source}: {camera}, {episode.streams[camera]}, cannot be encoded as AV1: {error.strerror}. "
            "Choose the codec png."
        ) from None
    return Encoded([content.getvalue()], histogram.reshape(3, 256))


def encode_images(episode: Episode, camera: str, rows: range) -> Encoded:
    histogram, files = np.zeros(768, np.int64), []
    previous, png = b"", b""
    for block in _blocks(episode, camera, rows):
        histogram += Image.fromarray(block.reshape(-1, *block.shape[2:])).histogram()
        for pixels in block:
            if (raw := pixels.tobytes()) != previous:  # A goal is the same in every row.
                Image.fromarray(pixels).save(content := io.BytesIO(), "png", compress_level=1)
                previous, png = raw, content.getvalue()
            files.append(png)
    return Encoded(files, histogram.reshape(3, 256))


def _blocks(episode: Episode, camera: str, rows: range) -> Iterator[Rows]:
    """Each is overwritten by the next."""
    shape = episode.streams[camera].shape
    buffer = np.empty((min(len(rows), 1 + _READ_BYTES // math.prod(shape)), *shape), np.uint8)
    for start in rows[:: len(buffer)]:
        block = buffer[: rows.stop - start]
        episode.read_into(start, {camera: block})
        yield block

"""The pixels that lerobot's loader serves, from a video or from an image in a table."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from trajcache.episode import Rows
from trajcache.lerobot.video import open_video

# The loader's tolerance, with room for rounding.
_TOLERANCE_SECONDS = 1.01e-4


def image_pixels(stored: dict[str, Any]) -> Rows:
    with Image.open(io.BytesIO(stored["bytes"])) as image:
        return np.atleast_3d(np.asarray(image))


def video_pixels(path: Path, times: Rows) -> Iterator[tuple[int, Rows]]:
    """Yield each position in `times`, which are seconds, with its frame. Raises ValueError if it has none."""
    with open_video(path) as container:
        stream = container.streams.best("video")
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.thread_count = 1
        frames = _from(container, stream, times.min())
        frame, to_rgb = next(frames, None), _rgb_filter(stream)
        for row in times.argsort().tolist():
            while frame is not None and frame.time < times[row] - _TOLERANCE_SECONDS:
                frame = next(frames, None)
            if frame is None or frame.time > times[row] + _TOLERANCE_SECONDS:
                raise ValueError(f"it has no frame at {times[row]:.4f} s")
            to_rgb.push(frame)
            yield row, to_rgb.pull().to_ndarray()


def _rgb_filter(stream: Any) -> Any:
    """FFmpeg's own conversion. That of PyAV 15, which lerobot pins, takes every video's colours for BT.601."""
    graph = av.filter.Graph()
    steps = [graph.add("scale", "flags=bilinear:threads=1"), graph.add("format", "rgb24"), graph.add("buffersink")]
    graph.link_nodes(graph.add_buffer(template=stream), *steps).configure()
    return graph


def _from(container: Any, stream: Any, seconds: float) -> Iterator[Any]:
    """The frames from one at or before `seconds`. Where frames are reordered, a seek can land after its target."""
    for earlier in (0, 1, seconds):
        container.seek(max(round((seconds - earlier) / stream.time_base), 0), stream=stream)
        frames = container.decode(stream)
        if (first := next(frames, None)) is not None and first.time <= seconds + _TOLERANCE_SECONDS:
            yield first
            yield from frames
            return

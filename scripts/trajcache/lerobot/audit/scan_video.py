"""Decode a stretch of a video, and tell which of its frames the loader can get. No frame is converted to RGB."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from trajcache.lerobot.video import open_video

# Left to itself, a decoder conceals damage and serves a wrong picture.
_STRICT = {"err_detect": "crccheck+explode"}
_OPTIONS = {
    # Deblocking reads nothing from the file. HEVC needs it, for the checksums of its pictures where it has them.
    "h264": {**_STRICT, "skip_loop_filter": "all"},
    # Has dav1d check the bits that end each tile, which garbage before them almost never leaves right.
    "libdav1d": {**_STRICT, "strict": "1", "filmgrain": "0"},
}
# HEVC forbids runs of zeros, and its decoder rarely notices them.
_ZEROS = bytes(8)
_FRAMES_A_REPORT = 100


@dataclass(slots=True)
class _Packet:
    pts: int
    is_keyframe: bool
    #: The edit list hides it: it is decoded, and never shown.
    is_hidden: bool


def scan_video(path: Path, start: float | None, stop: float | None, progress: Callable[[int], None]) -> dict[str, Any]:
    """Of the frames from `start` up to `stop`, in seconds. Times are given in ticks, as runs: [first, step, count]."""
    with open_video(path) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.time_base or not stream.base_rate:
            raise ValueError("it holds no video with a frame rate")
        tick, rate = stream.time_base, float(stream.base_rate)
        first = -math.inf if start is None else round(start / tick)
        last = math.inf if stop is None else round(stop / tick)
        decoding = _Decoding(stream, first, last, progress)
        decoding.run(container.demux(stream) if start is None else _from_keyframe(container, stream, int(first)))
        packets = decoding.packets
        shown = sorted(packet.pts for packet in packets if not packet.is_hidden)
        damaged = _spread(packets, decoding.decoded)
        times = [pts for pts in shown if first <= pts < last]
        unreachable = [pts for pts in _leading(packets) if first <= pts < last and _overshoots(container, stream, pts)]
        seconds = float(stream.duration * tick) if stream.duration else (container.duration or 0) / av.time_base
        return {
            # As torchcodec has them in its approximate mode: from the header, and r_frame_rate for its "average".
            "rate": rate,
            "count": stream.frames or int(rate * seconds),
            "tick": [tick.numerator, tick.denominator],
            "times": _runs(times),
            "damaged": _runs([pts for pts in times if pts in damaged]),
            "unreachable": _runs(sorted(unreachable)),
            # With PyAV, lerobot seeks to one tick earlier.
            "unreachable_by_pyav": _runs(sorted(p for p in unreachable if _overshoots(container, stream, p, early=1))),
            "keyframes": _runs(sorted(p.pts for p in packets if p.is_keyframe and first <= p.pts < last)),
            "codec": stream.codec_context.name,
            "reorders": [any(one.pts > other.pts for one, other in itertools.pairwise(packets))],
            "errors": decoding.errors[:1],
            "sizes": sorted(decoding.sizes),
        }


class _Decoding:
    def __init__(self, stream: Any, first: float, last: float, progress: Callable[[int], None]) -> None:
        self._codec, self._first, self._last, self._progress = stream.codec_context, first, last, progress
        # As in the loader. With threads, an error would surface some packets after its cause.
        self._codec.thread_count = 1
        self._codec.options = dict(_OPTIONS.get(self._codec.name, _STRICT))
        self.packets: list[_Packet] = []
        self.decoded: set[int] = set()
        self.errors: list[str] = []
        self.sizes: set[tuple[int, int]] = set()

    def run(self, source: Iterator[Any]) -> None:
        """Frames that are still in the decoder when a packet fails are lost with it, as they are to the loader."""
        is_broken, unreported, newest = False, 0, -math.inf
        for packet in self._readable(source):
            self.packets.append(_Packet(packet.pts, packet.is_keyframe, packet.is_discard))
            if is_broken and packet.is_keyframe:
                self._codec.flush_buffers()
                is_broken = False
            if is_broken or (frames := self._decode(packet)) is None:
                is_broken, newest = True, newest if packet.dts is None else packet.dts
            elif frames:
                newest = frames[-1]
            if newest >= self._last:
                break
            unreported += self._first <= packet.pts < self._last
            if len(self.packets) % _FRAMES_A_REPORT == 0:
                self._progress(unreported)
                unreported = 0
        if not is_broken:
            self._decode(None)
        self._progress(unreported)

    def _readable(self, source: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from (packet for packet in source if packet.size and packet.pts is not None)
        except av.FFmpegError as error:
            self.errors.append(str(error.strerror))

    def _decode(self, packet: Any) -> list[int] | None:
        try:
            if packet is not None and packet.is_corrupt:
                raise ValueError("the file ends within a frame")
            if packet is not None and self._codec.name == "hevc" and _ZEROS in bytes(packet):
                raise ValueError("a frame has been overwritten with zeros")
            frames = self._codec.decode(packet)
        except (av.FFmpegError, ValueError) as error:
            self.errors.append(str(getattr(error, "strerror", error)))
            return None
        for frame in frames:
            if frame.is_corrupt:
                self.errors.append("the decoder concealed an error")
            else:
                self.decoded.add(frame.pts)
                self.sizes.add((frame.height, frame.width))
        return [frame.pts for frame in frames if frame.pts is not None]


def _from_keyframe(container: Any, stream: Any, pts: int) -> Iterator[Any]:
    """The packets from a keyframe before `pts`. A seek can land after its target."""
    back = 1
    while True:
        container.seek(max(pts - back, 0), stream=stream)
        packets = container.demux(stream)
        packet = next(packets)
        if packet.pts is None or packet.pts < pts or back >= pts:
            yield packet
            yield from packets
            return
        back *= 8


def _overshoots(container: Any, stream: Any, pts: int, early: int = 0) -> bool:
    try:
        container.seek(pts - early, stream=stream)
        return bool((next(container.demux(stream)).pts or 0) > pts)
    except av.FFmpegError:
        return True


def _groups(packets: list[_Packet]) -> Iterator[list[_Packet]]:
    """A keyframe and the packets that are decoded after it."""
    starts = [0, *(number for number, packet in enumerate(packets) if packet.is_keyframe and number), len(packets)]
    return (packets[start:stop] for start, stop in itertools.pairwise(starts) if stop > start)


def _leading(packets: list[_Packet]) -> Iterator[int]:
    """Frames that are shown before their keyframe. In an open GOP they also need the group before."""
    return (p.pts for group in _groups(packets) for p in group if p.pts < group[0].pts and not p.is_hidden)


def _spread(packets: list[_Packet], intact: set[int]) -> set[int]:
    """The frames that are not intact, and those that may have been predicted from one."""
    damaged, was_spoilt = set(), False
    for group in _groups(packets):
        is_spoilt = False
        for packet in group:
            is_leading = packet.pts < group[0].pts
            is_missing = packet.pts not in intact and not packet.is_hidden
            is_spoilt |= is_missing and not is_leading
            if is_missing or is_spoilt or (is_leading and was_spoilt):
                damaged.add(packet.pts)
        was_spoilt = is_spoilt
    return damaged


def _runs(values: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for value in values:
        if runs and runs[-1][2] == 1:
            runs[-1][1:] = value - runs[-1][0], 2
        elif runs and value == runs[-1][0] + runs[-1][1] * runs[-1][2]:
            runs[-1][2] += 1
        else:
            runs.append([value, 0, 1])
    return runs

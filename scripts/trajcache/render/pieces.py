"""Rendered episodes, kept so that none is rendered twice.

A piece holds the frames of every state of one episode. It is named by the states that it shows, in a folder named by
everything else that decides its bytes. Pieces need no locks: two jobs that render the same one publish it atomically.
"""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render.renderer import Frames, Positions
from trajcache.store.atomic import atomic_write

_SUFFIX = ".frames"
_CHECKSUM_BYTES = 4


def piece_key(qpos: Positions) -> str:
    return hashlib.sha256(repr(qpos.shape).encode() + qpos.astype("<f8").tobytes()).hexdigest()[:32]


def stored_keys(root: Path) -> set[str]:
    """The pieces that any renderer has left under `root`."""
    return {path.stem for path in root.glob(f"*/*{_SUFFIX}")}


@dataclass(frozen=True)
class PieceFolder:
    """One renderer's pieces. A piece's file is its raw frames, then their CRC-32."""

    path: Path
    frame_shape: tuple[int, ...]

    @classmethod
    def of(cls, root: Path, identity: Mapping[str, Any], frame_shape: tuple[int, ...]) -> "PieceFolder":
        name = hashlib.sha256(json.dumps([identity, frame_shape], sort_keys=True).encode()).hexdigest()[:16]
        return cls(root / name, frame_shape)

    def file(self, key: str) -> Path:
        return self.path / f"{key}{_SUFFIX}"

    def write(self, key: str, frames: Frames) -> None:
        frames = np.ascontiguousarray(frames)
        with atomic_write(self.file(key), durable=False) as file:
            file.write(frames.data)
            file.write(_checksum(frames))

    def read(self, key: str, length: int) -> Frames | None:
        """The piece's `length` frames, or None if it is missing or damaged."""
        frames = np.empty((length, *self.frame_shape), np.uint8)
        try:
            with self.file(key).open("rb") as file:
                is_whole = file.readinto(frames.data) == frames.nbytes and file.read() == _checksum(frames)
        except FileNotFoundError:
            return None
        return frames if is_whole else None

    def require(self, key: str, length: int) -> Frames:
        frames = self.read(key, length)
        if frames is None:
            raise TrajcacheError(f"{self.file(key)}: missing or damaged. Run again to render it anew.")
        return frames


def _checksum(frames: Frames) -> bytes:
    return zlib.crc32(frames.data).to_bytes(_CHECKSUM_BYTES, "little")

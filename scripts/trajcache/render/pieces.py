"""Rendered episodes, kept so that none is rendered twice.

A piece holds the frames of every state of one episode. It is named by the states that it shows, in a folder named by
everything else that decides its bytes. Pieces need no locks: two jobs that render the same one publish it atomically.
"""

import contextlib
import hashlib
import json
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render.renderer import Frames, Positions
from trajcache.store.atomic import atomic_write

_SUFFIX = ".frames"
_CHECKSUM_BYTES = 4
#: An episode of large frames can take gigabytes. Blocks of this size stay in the processor's cache.
_BLOCK_BYTES = 1 << 20


def piece_key(states: Positions) -> str:
    return hashlib.sha256(repr(states.shape).encode() + states.astype("<f8").tobytes()).hexdigest()[:32]


def stored_keys(root: Path, frame_bytes: int, lengths: Mapping[str, int]) -> set[str]:
    """Of the pieces with these numbers of frames, those that any renderer has left under `root` at this frame size."""
    found = set()
    for path in root.glob(f"*/*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):
            if path.stem in lengths and path.stat().st_size == lengths[path.stem] * frame_bytes + _CHECKSUM_BYTES:
                found.add(path.stem)
    return found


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

    def write(self, key: str, blocks: Iterable[Frames]) -> None:
        checksum = 0
        with atomic_write(self.file(key), durable=False) as file:
            for block in map(np.ascontiguousarray, blocks):
                file.write(block.data)
                checksum = zlib.crc32(block.data, checksum)
            file.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))

    def blocks(self, key: str, length: int, crc32: Callable[[Any, int], int] = zlib.crc32) -> Iterator[Frames]:
        """Yield the piece's `length` frames, a few at a time. They can be trusted once the iteration has ended.

        `crc32` may be a faster one than the standard library's, which is all that a user's environment has.
        """
        step, checksum = max(1, _BLOCK_BYTES // math.prod(self.frame_shape)), 0
        with contextlib.suppress(FileNotFoundError), self.file(key).open("rb") as file:
            for start in range(0, length, step):
                block = np.empty((min(step, length - start), *self.frame_shape), np.uint8)
                if file.readinto(block.data) != block.nbytes:
                    break
                checksum = crc32(block.data, checksum)
                yield block
            else:
                if file.read(_CHECKSUM_BYTES + 1) == checksum.to_bytes(_CHECKSUM_BYTES, "little"):
                    return
        raise TrajcacheError(f"{self.file(key)}: missing or damaged. Run again to render it anew.")

    def is_whole(self, key: str, length: int) -> bool:
        try:
            return sum(map(len, self.blocks(key, length))) == length
        except TrajcacheError:
            return False

    def frame(self, key: str, number: int) -> Frames:
        """One frame of a piece that is known to be whole."""
        size = math.prod(self.frame_shape)
        return np.fromfile(self.file(key), np.uint8, size, offset=number * size).reshape(self.frame_shape)

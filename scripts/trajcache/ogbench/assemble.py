"""Pixels, step 3: join the pieces into the cache's files, a few frames at a time."""

import collections
import contextlib
import itertools
import json
import os
import shutil
import threading
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
from isal import isal_zlib

from trajcache.config import Config
from trajcache.ogbench.pack import Pack, Span
from trajcache.ogbench.parts import piece_folder
from trajcache.ogbench.work import PixelWork
from trajcache.render.certify import FrameError
from trajcache.render.pieces import PieceFolder
from trajcache.render.renderer import Frames
from trajcache.store.arrays import open_member, write_npy_header

_BLOCK_BYTES = 1 << 20
_BLOCKS_AHEAD = 16
_SECONDS_BETWEEN_SYNCS = 0.2


def assemble(config: Config, work: PixelWork, parts: int, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    pack = Pack.load(work)
    receipts = [json.loads(work.receipt(part, parts).read_bytes()) for part in range(1, parts + 1)]
    renderer = receipts[0]["renderer"]
    pieces = piece_folder(config, pack, renderer)
    details = {"transitions": pack.transitions, "frame_shape": pack.frame_shape, "renderer": renderer}
    details["seconds"] = sum(receipt["seconds"] for receipt in receipts)
    if certificates := [
        FrameError.from_json(receipt["certificate"]) for receipt in receipts if "certificate" in receipt
    ]:
        details["certificate"] = sum(certificates, FrameError()).to_json()
    write = _write_dataset if pack.name.is_dataset_file else _write_arrays
    cache = pack.name.cache(config.ogbench_dir)
    with cache.publish(pack.recipe, details | pack.details, manifest, append_only=True) as files, _syncing(files):
        write(files, pack, pieces, work.meta)
    work.remove_claims()


def _write_arrays(files: Sequence[IO[bytes]], pack: Pack, pieces: PieceFolder, meta: Path) -> None:
    frames_file, goals_file, meta_file = files
    for file in (frames_file, goals_file):
        write_npy_header(file, np.uint8, (pack.transitions, *pack.frame_shape))
    for span, blocks in itertools.groupby(_read_ahead(pieces, pack.episodes), lambda item: item[0]):
        wanted = span.frames - 1
        for _, block in blocks:
            frames_file.write(block[:wanted].data)
            wanted -= len(block)
        goals = block[-1:].repeat(min(span.frames, _BLOCK_BYTES // block[-1].nbytes + 1), axis=0)
        for start in range(0, span.frames - 1, len(goals)):
            goals_file.write(goals[: span.frames - 1 - start].data)
    with meta.open("rb") as source:
        shutil.copyfileobj(source, meta_file, _BLOCK_BYTES)


def _write_dataset(files: Sequence[IO[bytes]], pack: Pack, pieces: PieceFolder, meta: Path) -> None:
    for split, (file, episodes) in enumerate(zip(files, pack.splits, strict=True)):
        with zipfile.ZipFile(file, "w") as archive, zipfile.ZipFile(meta) as packed:
            with open_member(archive, "observations") as member:
                write_npy_header(member, np.uint8, (sum(span.frames for span in episodes), *pack.frame_shape))
                for _, block in _read_ahead(pieces, episodes):
                    member.write(block.ravel().data)
            for path in map(Path, packed.namelist()):
                if path.parent.name == str(split):
                    with packed.open(str(path)) as source, open_member(archive, path.stem) as member:
                        shutil.copyfileobj(source, member, _BLOCK_BYTES)


def _read_ahead(pieces: PieceFolder, episodes: Sequence[Span]) -> Iterator[tuple[Span, Frames]]:
    """Read and check the next blocks while the caller writes this one."""
    blocks = ((span, block) for span in episodes for block in pieces.blocks(span.key, span.frames, isal_zlib.crc32))
    with ThreadPoolExecutor(1) as reader:
        pending = collections.deque(reader.submit(next, blocks, None) for _ in range(_BLOCKS_AHEAD))
        while item := pending.popleft().result():
            pending.append(reader.submit(next, blocks, None))
            yield item


@contextlib.contextmanager
def _syncing(files: Sequence[IO[bytes]]) -> Iterator[None]:
    """Keep the disk writing. Left alone, the system would hold gigabytes back until the files are closed."""
    done = threading.Event()

    def keep_syncing() -> None:
        while not done.wait(_SECONDS_BETWEEN_SYNCS):
            for file in files:
                os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as thread:
        syncing = thread.submit(keep_syncing)
        try:
            yield
        finally:
            done.set()
        syncing.result()  # The system reports a failed write to one sync only.

"""Pixels, step 3: join the pieces into the cache's files, a few frames at a time."""

import json
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

from trajcache.config import Config
from trajcache.ogbench.pack import Pack
from trajcache.ogbench.parts import piece_folder
from trajcache.ogbench.work import PixelWork
from trajcache.render.certify import FrameError
from trajcache.render.pieces import PieceFolder
from trajcache.store.arrays import open_member, write_npy_header

_BLOCK_BYTES = 1 << 20


def assemble(config: Config, work: PixelWork, parts: int, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    pack = Pack.load(work)
    receipts = [json.loads(work.receipt(part, parts).read_bytes()) for part in range(1, parts + 1)]
    renderer = receipts[0]["renderer"]
    pieces = piece_folder(config, pack, renderer)
    details = {"transitions": pack.transitions, "frame_shape": pack.frame_shape, "renderer": renderer}
    if certificates := [
        FrameError.from_json(receipt["certificate"]) for receipt in receipts if "certificate" in receipt
    ]:
        details["certificate"] = sum(certificates, FrameError()).to_json()
    write = _write_dataset if pack.name.is_dataset_file else _write_arrays
    with pack.name.cache(config.ogbench_dir).publish(pack.recipe, details | pack.details, manifest) as files:
        write(files, pack, pieces, work.meta)
    work.remove_claims()


def _write_arrays(files: Sequence[IO[bytes]], pack: Pack, pieces: PieceFolder, meta: Path) -> None:
    frames_file, goals_file, meta_file = files
    for file in (frames_file, goals_file):
        write_npy_header(file, np.uint8, (pack.transitions, *pack.frame_shape))
    for span in pack.episodes:
        wanted = span.frames - 1
        for block in pieces.blocks(span.key, span.frames):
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
                for span in episodes:
                    for block in pieces.blocks(span.key, span.frames):
                        member.write(block.ravel().data)
            for path in map(Path, packed.namelist()):
                if path.parent.name == str(split):
                    with packed.open(str(path)) as source, open_member(archive, path.stem) as member:
                        shutil.copyfileobj(source, member, _BLOCK_BYTES)

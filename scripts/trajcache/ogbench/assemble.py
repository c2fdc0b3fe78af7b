"""Pixels, step 3: join the pieces into the cache's three files, one episode at a time."""

import json
import shutil
from pathlib import Path

import numpy as np

from trajcache.config import Config
from trajcache.ogbench.pack import Pack
from trajcache.ogbench.parts import piece_folder
from trajcache.ogbench.work import PixelWork
from trajcache.render.certify import FrameError
from trajcache.store.arrays import write_npy_header
from trajcache.store.provenance import Cache


def assemble(cache: Cache, config: Config, work: PixelWork, parts: int, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    pack = Pack.load(work)
    receipts = [json.loads(work.receipt(part, parts).read_bytes()) for part in range(1, parts + 1)]
    renderer = receipts[0]["renderer"]
    pieces = piece_folder(config, pack, renderer)
    details = {**pack.details, "transitions": pack.transitions, "frame_shape": pack.frame_shape, "renderer": renderer}
    if certificates := [
        FrameError.from_json(receipt["certificate"]) for receipt in receipts if "certificate" in receipt
    ]:
        details["certificate"] = sum(certificates, FrameError()).to_json()
    with cache.publish(pack.recipe, details, manifest) as (frames_file, goals_file, meta_file):
        for file in (frames_file, goals_file):
            write_npy_header(file, np.uint8, (pack.transitions, *pack.frame_shape))
        for span in pack.episodes:
            frames = pieces.require(span.key, span.frames)
            frames_file.write(frames[:-1].data)
            frames[:-1] = frames[-1]
            goals_file.write(frames[:-1].data)
        with work.meta.open("rb") as meta:
            shutil.copyfileobj(meta, meta_file)
    work.remove_claims()

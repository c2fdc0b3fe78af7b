"""Whether a policy that is evaluated here will see the pixels that a cache trained it on."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.check.sidecars import PathLike, Sidecar, sidecars_at
from trajcache.errors import TrajcacheError
from trajcache.render import gl
from trajcache.render.certify import FrameError
from trajcache.store.mapped import map_arrays
from trajcache.versions import simulator_versions
from trajcache.workers import WorkerPool

# The fast renderer is compiled on first use.
_STALL_SECONDS = 600
_NAMES = {"mujoco": "MuJoCo", "ogbench": "OGBench", "gl_renderer": "The GL device", "gl_version": "The GL driver"}


@dataclass(frozen=True)
class DomainReport:
    path: Path
    #: Of the frames drawn here against the cache's. None if the cache carries no sample.
    error: FrameError | None
    #: The cache's value and this environment's, for each version or property of the driver that is not the same.
    differences: dict[str, tuple[str, str]]
    #: Whether the cache is the fast renderer's, and was compared with the environment's own drawing.
    is_across_renderers: bool

    @property
    def _other_packages(self) -> dict[str, str]:
        return {name: recorded for name, (recorded, _) in self.differences.items() if not name.startswith("gl_")}

    @property
    def passes(self) -> bool:
        return self.error.passes if self.error else not self._other_packages

    def __str__(self) -> str:
        lines = [
            f"{_NAMES.get(name, name)} is {here} here, and was {recorded} for the cache."
            for name, (recorded, here) in self.differences.items()
        ]
        is_identical = self.error is not None and self.error.largest_error == 0
        if self.error is None:
            verdict = f"the versions {'match' if self.passes else 'DIFFER'}; no pixels were compared."
            lines.append("The cache carries no sample to draw. To add one, build it again with --force.")
        elif is_identical:
            verdict = f"the pixels match, bit for bit, in {self.error.frames} frames."
        else:
            verdict = f"the pixels {'match closely, but not bit for bit' if self.passes else 'DIFFER'}: {self.error}."
        if not self.passes and self._other_packages:
            pins = " ".join(f"{name}=={version}" for name, version in self._other_packages.items())
            lines.append(f"Install {pins} here, or build the cache again with this interpreter as ogbench.python.")
        elif self.is_across_renderers and not is_identical:
            lines.append(
                "The fast renderer drew this cache. For its very pixels, evaluate inside "
                "trajcache.render.wrapper.FastPixels, and check that with --fast."
            )
        elif not self.passes and self.differences:
            lines.append("Build the cache again, with --force, on the kind of machine that evaluates.")
        elif not self.passes:
            lines.append("No version differs. Run `trajcache verify`, and look for changes to OGBench's own files.")
        return "\n  ".join([f"{self.path}: {verdict}", *lines])


def check_domain(path: PathLike, *, fast: bool = False) -> DomainReport:
    """Draw a pixel cache's sample with this interpreter's MuJoCo and this machine's driver, and compare.

    With `fast`, draw as an environment inside `FastPixels` does.
    """
    sidecars = sidecars_at(path)
    if len(sidecars) > 1:
        raise TrajcacheError(f"{path}: holds {len(sidecars)} caches. Name a file of the one to check.")
    sidecar = Sidecar.read(sidecars[0])
    recipe = sidecar.record["recipe"]
    if not {"renderer", "versions"} <= recipe.keys():
        raise TrajcacheError(
            f"{path}: no pixels of it were rendered. Give a pixel cache, such as pix_b0010_frames.npy."
        )
    sample = sidecar.record.get("sample")
    sample = sample if sample and sample.get("rows") else None
    cached = _cached_frames(sidecar, sample) if sample else None

    here = dict(simulator_versions())
    with (
        tempfile.TemporaryDirectory(prefix="trajcache-") as folder,
        WorkerPool(
            "trajcache.check.redraw", [{}], stall_seconds=_STALL_SECONDS, environment=gl.driver_environment()
        ) as pool,
    ):
        out = Path(folder, "frames.npy")
        here |= pool.run([{"sample": sample, "fast": fast, "out": str(out)}])[0]
        error = None if cached is None else FrameError.between(np.load(out), cached)
    recorded = {**recipe["versions"], **sidecar.record.get("renderer", {})}
    differences = {name: (recorded[name], now) for name, now in here.items() if recorded.get(name, now) != now}
    return DomainReport(next(iter(sidecar.files)), error, differences, recipe["renderer"] == "fast" and not fast)


def _cached_frames(sidecar: Sidecar, sample: dict[str, Any]) -> Any:
    try:
        file = sidecar.path.with_name(sample["file"])
        frames = map_arrays(file)[sample["array"] or ""][sample["rows"]]
        if frames.shape == (len(sample["states"]), sample["height"], sample["width"], 3):
            return frames
    except (KeyError, IndexError, TypeError, ValueError):
        pass
    raise TrajcacheError(f"{sidecar.path}: its sample is not one of the files beside it. Run `trajcache verify`.")

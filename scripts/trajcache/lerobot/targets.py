"""A dataset's audit, gate, returns and probe: their paths, and whether they are up to date. It needs no numpy."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajcache.config import Config, load_config
from trajcache.config.fields import SNAKEMAKE_SYNTAX
from trajcache.config.lerobot import LerobotDataset
from trajcache.errors import TrajcacheError
from trajcache.lerobot.info import require_dataset
from trajcache.store.paths import user_path
from trajcache.store.provenance import Cache, Recipe

PathLike = str | os.PathLike[str]

# Raise one of these when a change to the code changes its results.
AUDIT_FORMAT = 2
_RETURNS_FORMAT = 1

_AUDIT_SUFFIX = ".audit.json"


def stamp(status: os.stat_result) -> list[int]:
    # No tool can set ctime back, as `cp -p` and `rsync` do with mtime.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass(frozen=True)
class Listing:
    fingerprint: str
    files: int
    bytes: int


def list_files(root: Path, only: tuple[str, ...] = ("",)) -> Listing:
    """Of the files whose names, relative to `root`, start with one of `only`."""
    digest, files, size = hashlib.sha256(), 0, 0
    for name, marks in _walk(str(root), "", set()):
        if name.startswith(only):
            digest.update(repr((name, marks)).encode())
            files, size = files + 1, size + marks[0]
    return Listing(digest.hexdigest()[:32], files, size)


def _walk(folder: str, prefix: str, visited: set[tuple[int, int]]) -> Iterator[tuple[str, list[int]]]:
    try:
        status = os.stat(folder)  # noqa: PTH116
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield prefix, [0]
        return
    if (status.st_dev, status.st_ino) in visited:
        return
    visited = visited | {(status.st_dev, status.st_ino)}
    for entry in entries:
        if not prefix and entry.name.startswith("."):  # Such as .git and .cache.
            continue
        try:
            if entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/", visited)
            else:
                yield prefix + entry.name, stamp(entry.stat())
        except OSError:
            yield prefix + entry.name, [0]


def _cache(path: Path) -> Cache:
    return Cache((path,), path.with_name(f"{path.name.removesuffix('.json')}.provenance.json"))


def audit_cache(folder: Path, name: str) -> Cache:
    return _cache(folder / f"{name}{_AUDIT_SUFFIX}")


def gate_cache(folder: Path, name: str) -> Cache:
    return _cache(folder / f"{name}.ok")


def probe_cache(folder: Path, name: str) -> Cache:
    return _cache(folder / f"{name}.probe.txt")


def returns_name(tag: str) -> str:
    return f"returns_{tag}.parquet" if tag else "returns.parquet"


def returns_cache(folder: Path, name: str, file: str) -> Cache:
    return _cache(folder / name / file)


@dataclass(frozen=True)
class Target:
    cache: Cache
    dataset: LerobotDataset
    settings: dict[str, Any]
    #: The starts of the names of the files that it is made from.
    sources: tuple[str, ...] = ("",)
    #: Must not outlive this target's being up to date.
    gate: Cache | None = None

    def recipe(self) -> Recipe:
        root = self.dataset.path
        require_dataset(root)
        require_outside(root, self.cache.sidecar.parent)
        return {**self.settings, "dataset": list_files(root, self.sources).fingerprint}

    def details(self) -> dict[str, Any]:
        return {"source": {"root": str(self.dataset.path.absolute())}}

    def is_current(self, *, read_only: bool = False) -> bool:
        """Unless `read_only`, also removes the gate of an audit that is not."""
        is_current = False
        try:
            existing = self.cache.inspect(read_only=read_only)
            recipe = self.recipe()
            is_current = existing is not None and existing.recipe == recipe
        finally:
            if not is_current and not read_only:
                self.close_gate()
        return is_current

    def close_gate(self) -> None:
        if self.gate and self.gate.inspect(read_only=True):
            self.gate.files[0].unlink(missing_ok=True)


def require_outside(root: Path, folder: Path) -> None:
    if folder.resolve().is_relative_to(root.resolve()):
        raise TrajcacheError(
            f"{folder}: it is inside the dataset {root}, where trajcache never writes. Work from another folder, or "
            "send the output elsewhere (--cache-dir, or cache_dir in the config)."
        )


def dataset_named(config: Config, name: str) -> LerobotDataset:
    if name not in config.lerobot.datasets:
        known = ", ".join(map(repr, config.lerobot.datasets)) or "none"
        entry = json.dumps({"datasets": {name: {"path": "FOLDER"}}}, ensure_ascii=False)
        raise TrajcacheError(f"lerobot.datasets has no {name!r} (it has: {known}). Add to the config: lerobot: {entry}")
    return config.lerobot.datasets[name]


def config_of(path: PathLike, cache_dir: PathLike | None, **settings: Any) -> tuple[Config, str]:
    """The config of a single dataset, and the name that it has there: its folder's."""
    folder = Path(os.path.abspath(path))  # noqa: PTH100
    # A Hugging Face cache names the folder after a commit.
    name = folder.parents[1].name if folder.parent.name == "snapshots" else folder.name
    name = re.sub(rf"[\x00-\x1f]|{SNAKEMAKE_SYNTAX}", "_", name)[:50].strip() or "dataset"
    lerobot = {"datasets": {name: {"path": path, **settings}}}
    return load_config({"cache_dir": cache_dir, "lerobot": lerobot}), name


def _output(out: PathLike) -> Path:
    path = user_path(out)
    if not path.name or os.fspath(out).endswith(os.sep) or path.is_dir():
        raise TrajcacheError(f"{os.fspath(out)!r}: the output must be a file, not a folder.")
    return path


def audit_target(config: Config, name: str, out: PathLike | None = None) -> Target:
    dataset = dataset_named(config, name)
    cache = audit_cache(config.lerobot_dir, name) if out is None else _cache(_output(out))
    (path,) = cache.files
    gate = gate_cache(path.parent, path.name.removesuffix(_AUDIT_SUFFIX)) if path.name.endswith(_AUDIT_SUFFIX) else None
    recap = dataset.model_dump(mode="json", exclude={"path", "probe"}, exclude_defaults=True)
    settings = {"kind": "lerobot-audit", "format": AUDIT_FORMAT, "path": str(dataset.path.resolve()), **recap}
    return Target(cache, dataset, settings, gate=gate)


def returns_target(config: Config, name: str, out: PathLike | None = None) -> Target:
    dataset = dataset_named(config, name)
    if dataset.tag is None:
        raise TrajcacheError(f"lerobot.datasets: {name!r} has no tag. Set one beside its path, to compute returns.")
    file = returns_name(dataset.tag)
    cache = returns_cache(config.lerobot_dir, name, file) if out is None else _cache(_output(out))
    recap = dataset.model_dump(mode="json", include={"type", "gamma", "failure_reward"})
    settings = {"kind": "recap-returns", "format": _RETURNS_FORMAT, **recap}
    return Target(cache, dataset, settings, sources=("data/", "meta/tasks", "meta/episodes"))


def probe_target(config: Config, name: str) -> Target:
    dataset = dataset_named(config, name)
    settings = {"kind": "lerobot-probe", **dataset.model_dump(mode="json", exclude={"path"})}
    return Target(probe_cache(config.lerobot_dir, name), dataset, settings)

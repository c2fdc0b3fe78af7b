"""What a cache holds, and where it came from. Only sidecars and headers are read."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from trajcache.check.sidecars import PathLike, Sidecar, sidecars_at

Description = dict[str, Any]


def describe(*paths: PathLike) -> list[Description]:
    """The sidecar of each cache that `paths` belong to or hold, with the shapes and types of its files' arrays."""
    return [_describe(Sidecar.read(sidecar)) for path in paths for sidecar in sidecars_at(path)]


def _describe(sidecar: Sidecar) -> Description:
    record = {key: value for key, value in sidecar.record.items() if key != "trajcache_sidecar"}
    if isinstance(record.get("sample"), dict):
        record["sample"] = {"rows": record["sample"].get("rows")}
    files = {path.name: {**entry, **_contents(path)} for path, entry in sidecar.files.items()}
    return {"sidecar": str(sidecar.path), **record, "files": files}


def _contents(path: Path) -> Description:
    if not path.exists():
        return {"fault": "it is missing"}
    try:
        if path.is_dir():
            return _zarr(path)
        with path.open("rb") as file:
            match path.suffix:
                case ".npy":
                    return _npy(file)
                case ".npz":
                    with zipfile.ZipFile(file) as archive:
                        return {"arrays": {Path(name).stem: _npy(archive.open(name)) for name in archive.namelist()}}
                case ".hdf5":
                    return _hdf5(file)
        return _audit(path) if path.name.endswith(".audit.json") else {}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        return {"fault": f"it cannot be read ({error}): run `trajcache verify`"}


def _array(shape: Any, dtype: Any) -> Description:
    import numpy as np

    return {"shape": list(shape), "dtype": str(np.dtype(dtype))}


def _npy(file: IO[bytes]) -> Description:
    from trajcache.store.mapped import read_header

    shape, _, dtype = read_header(file)
    return _array(shape, dtype)


def _hdf5(file: IO[bytes]) -> Description:
    import h5py

    with h5py.File(file, "r") as opened:
        return {
            "attributes": {name: getattr(value, "tolist", value.__str__)() for name, value in opened.attrs.items()},
            "arrays": {name: _array(array.shape, array.dtype) for name, array in opened.items()},
        }


def _zarr(folder: Path) -> Description:
    headers = {file.parent: json.loads(file.read_bytes()) for file in sorted(folder.glob("*/*/.zarray"))}
    arrays = {str(at.relative_to(folder)): _array(header["shape"], header["dtype"]) for at, header in headers.items()}
    return {"arrays": arrays} if arrays else {}


def _audit(path: Path) -> Description:
    from trajcache.lerobot.audit.report import read_audit

    return {"summary": read_audit(path).summary().splitlines()[0]}


def lines(description: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in description.items():
        if isinstance(value, dict) and value.keys() == {"shape", "dtype"}:
            value = f"{value['dtype']} {tuple(value['shape'])}"
        is_nested = isinstance(value, dict)
        line = f"{indent}{key}:" if is_nested else f"{indent}{key}: {value}"
        yield line if line.isprintable() else ascii(line)[1:-1]  # A file's own text must not steer the terminal.
        if is_nested:
            yield from lines(value, indent + "  ")

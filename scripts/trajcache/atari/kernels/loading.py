"""Load the kernels' machine code. Importing numba to read its own cache would take as long as 10,000 transitions."""

import contextlib
import ctypes
import functools
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llvmlite  # type: ignore[import-untyped]
import llvmlite.binding as llvm  # type: ignore[import-untyped]
import xxhash

from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write

logger = logging.getLogger(__name__)

_SOURCES = Path(__file__).parent
_CHECK_BYTES = 16


@dataclass(frozen=True)
class Kernels:
    """They take addresses for pointers."""

    deflate: Callable[[int, int, int, int], int]
    unfilter: Callable[[int, int, int], int]
    #: Owns the code.
    engine: Any


@functools.cache
def load_kernels() -> Kernels:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    system, processor = llvm.get_process_triple(), {"cpu": llvm.get_host_cpu_name()}
    with contextlib.suppress(RuntimeError):  # LLVM cannot list every processor's features.
        processor["features"] = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(system).create_target_machine(**processor, opt=3, jit=True)
    sources = [path.read_bytes() for path in sorted(_SOURCES.glob("*.py"))]
    key = xxhash.xxh3_64_hexdigest(repr((sources, system, processor, llvmlite.__version__)).encode())
    code = _machine_code(machine, key)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()

    def function(name: str, arguments: int) -> Any:
        return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arguments)(engine.get_function_address(name))

    return Kernels(function("trajcache_deflate", 4), function("trajcache_unfilter", 3), engine)


def _machine_code(machine: Any, key: str) -> bytes:
    """Kept where numba would keep it: in NUMBA_CACHE_DIR, beside the source, or in the user's cache."""
    users_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folders = (os.environ.get("NUMBA_CACHE_DIR"), _SOURCES / "__pycache__", Path(users_cache, "trajcache"))
    paths = [Path(folder, f"atari-kernels-{key}.bin") for folder in folders if folder]
    for path in paths:
        with contextlib.suppress(OSError):
            kept = path.read_bytes()
            if kept[:_CHECK_BYTES] == xxhash.xxh3_128_digest(kept[_CHECK_BYTES:]):
                return kept[_CHECK_BYTES:]
    logger.info("Compiling the frame codecs for this processor. This takes a few seconds, once.")
    from trajcache.atari.kernels.compiling import compile_kernels

    code = compile_kernels(machine)
    for path in paths:
        with contextlib.suppress(TrajcacheError):
            with atomic_write(path, durable=False) as file:
                file.write(xxhash.xxh3_128_digest(code) + code)
            break
    return code

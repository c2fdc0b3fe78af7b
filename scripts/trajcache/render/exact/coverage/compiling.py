"""How the coverage tests become machine code."""

import zlib
from pathlib import Path
from typing import Any, cast

import numba

from trajcache.render.fast.compiling import Function, compile_cached

# numba would not notice an edit to the helpers that all the other files here call.
_HELPERS_CHECKSUM = zlib.crc32(Path(__file__).with_name("triangles.py").read_bytes())


def compiled(function: Function) -> Function:
    function.__qualname__ += f"_{_HELPERS_CHECKSUM:x}"
    return cast(Function, compile_cached(numba.njit, function, error_model="numpy"))


def inlined(function: Function) -> Function:
    """For helpers that allocate nothing: counting references to their arrays would cost more than their work."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))

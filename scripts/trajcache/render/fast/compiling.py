"""How plain functions become machine code, and how that code is cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def shared(function: Function) -> Function:
    """Let CPU and CUDA code both call `function`. It stays plain Python for any other caller."""
    return cast(Function, register_jitable(function))


def compile_cached(jit: Any, function: Callable[..., Any], **options: Any) -> Any:
    """Compile an entry point with `jit`. numba keeps it beside the source or, failing that, in the user's cache."""
    # numba names its cache files after the function, and notices edits to that function's own file only.
    function.__qualname__ += f"_{_source_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return jit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return jit(**options)(function)


def cpu_entry(function: Function) -> Function:
    """Compile for the CPU, in strict IEEE arithmetic so that every processor gives the same bytes."""
    # The functions that it calls inherit these options. Counting array references would cost more than drawing,
    # and a loop is vectorised only if it holds no call and no check for division by zero.
    return cast(Function, compile_cached(numba.njit, function, error_model="numpy", forceinline=True, _nrt=False))


@cache
def _source_digest(folder: Path) -> str:
    sources = sorted(folder.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]

"""How the coverage tests become machine code."""

from typing import Any, cast

import numba

from trajcache.render.fast.compiling import Function, compile_cached


def compiled(function: Function) -> Function:
    return cast(Function, compile_cached(numba.njit, function, error_model="numpy"))


def inlined(function: Function) -> Function:
    """For helpers that allocate nothing: counting references to their arrays would cost more than their work."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))

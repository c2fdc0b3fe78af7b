"""Compile the kernels to one object file, which runs without numba."""

from typing import Any

import llvmlite.binding as llvm  # type: ignore[import-untyped]
import numba
from numba.types import CPointer, int64, uint8

from trajcache.atari.kernels.deflate import deflate
from trajcache.atari.kernels.unfilter import unfilter

_BYTES = CPointer(uint8)
_SIGNATURES: dict[Any, Any] = {
    deflate: int64(_BYTES, int64, _BYTES, CPointer(int64)),
    unfilter: int64(_BYTES, _BYTES, int64),
}


def compile_kernels(machine: Any) -> bytes:
    """Each kernel becomes a C function whose name is its own after `trajcache_`."""
    module = llvm.parse_assembly("")
    for kernel, signature in _SIGNATURES.items():
        compiled = numba.cfunc(signature, error_model="numpy")(kernel)
        module.link_in(llvm.parse_assembly(compiled.inspect_llvm()))
        module.get_function(compiled.native_name).name = f"trajcache_{kernel.__name__}"
    # The kernels never raise, but the code that would report it calls numba's helpers, which will not be loaded.
    helpers = [f.name for f in module.functions if f.is_declaration and f.name.startswith(("numba_", "NRT_", "Py"))]
    stubs = (f"define void @{name}() {{\n call void @llvm.trap()\n unreachable\n}}\n" for name in helpers)
    module.link_in(llvm.parse_assembly("declare void @llvm.trap()\n" + "".join(stubs)))
    return bytes(machine.emit_object(module))

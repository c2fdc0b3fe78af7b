"""The processor's instructions on unaligned memory, which numba has no words for."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from trajcache.atari.kernels.sizes import VECTOR

#: A C pointer to integers.
Pointer = Any

Function = TypeVar("Function", bound=Callable[..., Any])

_BYTES, _WORD = ir.VectorType(ir.IntType(8), VECTOR), ir.IntType(64)


def inlined(function: Function) -> Function:
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True, _nrt=False, **unwrapped))


def _instruction(result: Any, emit: Callable[..., Any], parameters: str) -> Any:
    """`parameters` has a p for each pointer and an i for each integer. `emit` gets a builder and their values."""

    def declare(_: Any, *given: Any) -> Any:
        kinds = [kind if letter == "p" else types.int64 for letter, kind in zip(parameters, given, strict=True)]

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = [builder.extract_value(values[0], place) for place in range(len(kinds))]
            return emit(builder, *unpacked) or context.get_dummy_value()

        return result(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(declare)


def _at(builder: Any, pointer: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())


def _load(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.load(_at(builder, pointer, offset, _BYTES), align=1)


def _store(builder: Any, pointer: Any, offset: Any, value: Any) -> None:
    builder.store(value, _at(builder, pointer, offset, value.type), align=1)


def _equal_bytes(builder: Any, pointer: Any, first: Any, second: Any) -> Any:
    differing = builder.icmp_unsigned("!=", _load(builder, pointer, first), _load(builder, pointer, second))
    return builder.zext(builder.cttz(builder.bitcast(differing, ir.IntType(VECTOR)), ir.IntType(1)(0)), _WORD)


#: (data, i, j): how many of the next VECTOR bytes are equal at the two places, before the first that differ.
equal_bytes = _instruction(types.int64, _equal_bytes, "pii")
#: (data, i, word)
store_word = _instruction(types.void, _store, "pii")
#: (target, i, source, j)
copy_vector = _instruction(types.void, lambda b, to, i, source, j: _store(b, to, i, _load(b, source, j)), "pipi")
#: (target, i, source, j, k): target[i:] = source[j:] + target[k:]
add_vectors = _instruction(
    types.void, lambda b, to, i, source, j, k: _store(b, to, i, b.add(_load(b, source, j), _load(b, to, k))), "pipii"
)
#: (number): the place of its highest set bit.
highest_bit = _instruction(types.int64, lambda b, number: b.sub(_WORD(63), b.ctlz(number, ir.IntType(1)(0))), "i")


@inlined
def match_length(data: Pointer, first: int, second: int, limit: int) -> int:
    # A constant stride lets the processor run ahead of the comparisons.
    for length in range(0, limit, VECTOR):
        equal: int = equal_bytes(data, first + length, second + length)
        if equal < VECTOR:
            return min(length + equal, limit)
    return limit

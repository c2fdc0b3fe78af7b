"""Memory for batches. A fresh page costs several times what copying into it does, so used ones are taken again."""

import collections
import contextlib
import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from trajcache.load.epoch import Rows

# Below this, malloc does the same.
_LEAST_BYTES = 1 << 17
_MAX_SPARE = 8


class Recycler:
    """Memory comes back only when no array, view or tensor refers to it, so a batch can be kept for any time."""

    def __init__(self) -> None:
        self._spare: collections.deque[memoryview] = collections.deque(maxlen=_MAX_SPARE)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < _LEAST_BYTES:
            return np.empty(shape, dtype)
        memory = self._take_spare(size) or np.empty(size, np.uint8).data
        # Its base is no array, so it is the base of all views that follow from it.
        flat = np.frombuffer(memory, dtype)
        weakref.finalize(flat, self._spare.append, memory)
        return flat.reshape(shape)

    def _take_spare(self, size: int) -> memoryview | None:
        with contextlib.suppress(IndexError):  # Another thread was quicker.
            for _ in range(len(self._spare)):
                if (memory := self._spare.pop()).nbytes == size:
                    return memory
                self._spare.appendleft(memory)
        return None

    def take(self, array: NDArray[Any], rows: Rows) -> NDArray[Any]:
        """`array[rows]`, of rows that exist."""
        # `take` would first copy all of an array that a zip file has left unaligned.
        if not (array.flags.aligned and array.flags.c_contiguous):
            return np.ascontiguousarray(array[rows])
        # In its default mode, it would copy twice.
        return array.take(rows, 0, self.empty((*rows.shape, *array.shape[1:]), array.dtype), "clip")

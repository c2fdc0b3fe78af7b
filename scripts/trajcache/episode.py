"""One episode of any format. Readers return these and writers take them, so neither knows the other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajcache.errors import TrajcacheError

Rows = NDArray[Any]


@dataclass(frozen=True)
class Column:
    """What one step holds under a name."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    #: A camera's RGB frames, of shape (height, width, 3). Formats store those in their own ways.
    is_image: bool = False

    def __str__(self) -> str:
        return f"{self.dtype} of shape {self.shape}"


@dataclass(frozen=True)
class Episode:
    """Holds no data and no open file. Several threads may read from it at once."""

    #: The file or folder to name in messages.
    source: str
    length: int
    #: Small enough to read whole, such as "state" and "action".
    arrays: Mapping[str, Column]
    #: Large, such as cameras: read these a range of rows at a time.
    streams: Mapping[str, Column]
    #: `read_into(start, buffers)` fills each named buffer with rows from `start` on, in one pass over the files. The
    #: buffers have their columns' shapes and dtypes, one length, and any strides. Bad data raises TrajcacheError.
    read_into: Callable[[int, Mapping[str, Rows]], None]

    @property
    def columns(self) -> dict[str, Column]:
        return {**self.arrays, **self.streams}

    def read(self, *names: str, start: int = 0, stop: int | None = None) -> dict[str, Rows]:
        """Rows `start:stop`, as in a slice, of the named columns, or of all the small arrays."""
        columns, rows = self.columns, range(self.length)[start:stop]
        if unknown := [name for name in names if name not in columns]:
            raise TrajcacheError(f"{self.source}: has no {unknown[0]!r}. Choose from: {', '.join(columns)}.")
        buffers = {
            name: np.empty((len(rows), *columns[name].shape), columns[name].dtype) for name in names or self.arrays
        }
        if rows:
            self.read_into(rows.start, buffers)
        return buffers

"""What the readers of all layouts refuse, in the same words."""

from collections.abc import Sequence

import numpy as np

from trajcache.episode import Column, Rows
from trajcache.errors import TrajcacheError

REPLACE_ADVICE = "Copy or record the episode again."
CHOICE_ADVICE = "Choose what was recorded with robotwin.cameras, depth and point_cloud, or record it again."


def first_column(place: str, row: Rows | Column, *, axes: tuple[int, ...], is_image: bool = False) -> Column:
    """Describe a column by its first row, which may have any of these numbers of `axes`."""
    if 0 in row.shape:
        raise TrajcacheError(f"{place} is empty, so it was not recorded. {CHOICE_ADVICE}")
    column = Column(row.shape, row.dtype.newbyteorder("="), is_image)
    if len(row.shape) not in axes or row.dtype.kind not in "biuf" or (is_image and row.shape[-1] != 3):
        wanted = "an RGB image" if is_image else f"numbers on {' or '.join(map(str, axes))} axes"
        raise TrajcacheError(f"{place} is {column} at each step, not {wanted}. {REPLACE_ADVICE}")
    return column


def changed(place: str, row: Rows | Column, first: Column) -> TrajcacheError:
    return TrajcacheError(
        f"{place} is {Column(row.shape, row.dtype)}, but the first frame's is {first}. All frames must come from the "
        "same cameras and robot."
    )


def require_finite(rows: Rows, places: Sequence[str]) -> None:
    """`rows` are already float32, so a number too large for that shows as infinite."""
    if len(bad := np.argwhere(~np.isfinite(rows))):
        row, position = map(int, bad[0])
        cause = "NaN" if np.isnan(rows[row, position]) else "infinite as float32"
        raise TrajcacheError(
            f"{places[row]} is {cause} at index {position}, which would ruin training. {REPLACE_ADVICE}"
        )

"""Compare a sample of a fast cache's own frames with the environment's renderer."""

from collections.abc import Sequence

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.ogbench.pack import Span
from trajcache.render.certify import SAMPLE_FRAMES, FrameError
from trajcache.render.pieces import PieceFolder
from trajcache.workers import WorkerPool

# A small sample can miss the bounds by chance, so a larger one decides before a build fails.
_SAMPLE_ENDS = (SAMPLE_FRAMES, 8 * SAMPLE_FRAMES)


def certify(pool: WorkerPool, pieces: PieceFolder, episodes: Sequence[Span]) -> FrameError:
    """Return the error of the stored pieces of `episodes`, or raise if it is out of bounds."""
    sample = sample_frames(episodes, _SAMPLE_ENDS[-1])
    error = FrameError()
    for end in _SAMPLE_ENDS:
        tasks = (
            {"pieces": str(pieces.path), "compare": span, "frame": frame} for span, frame in sample[error.frames : end]
        )
        error = sum(map(FrameError.from_json, pool.run(tasks)), error)
        if error.passes:
            return error
    raise TrajcacheError(
        f"the fast renderer is too far from the environment's on these episodes: {error}. No cache was written. "
        "Set ogbench.renderer: env."
    )


def sample_frames(episodes: Sequence[Span], count: int) -> list[tuple[Span, int]]:
    """Up to `count` different frames, each as its episode and its number there. Always the same ones."""
    ends = np.cumsum([span.frames for span in episodes], dtype=np.int64)
    total = int(ends[-1]) if len(ends) else 0
    rows = np.random.default_rng(0).choice(total, min(count, total), replace=False)
    owners = np.searchsorted(ends, rows, side="right")
    return [(episodes[i], int(row - ends[i]) + episodes[i].frames) for i, row in zip(owners, rows, strict=True)]

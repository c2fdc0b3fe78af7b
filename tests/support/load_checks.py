"""Checks of readers that need only numpy, so that they run in any training environment."""

import multiprocessing
import pickle
import zlib

import numpy as np


def digests(*batches):
    """One number for each row, of all its arrays."""
    return [
        zlib.crc32(b"".join(np.asarray(batch[key][row]).tobytes() for key in sorted(batch)))
        for batch in batches
        for row in range(len(batch["action"]))
    ]


def all_rows(reader):
    return digests(reader.read(np.arange(len(reader))))


def one_epoch(reader):
    return digests(*reader.batches(7, seed=3))


def _report(readers, queue):
    queue.put([one_epoch(reader) for reader in readers])


def assert_same_in_children(readers):
    """The parent is in the middle of an epoch of each, with files open and threads at work."""
    expected, begun = [one_epoch(reader) for reader in readers], [reader.batches(7, seed=3) for reader in readers]
    firsts = [next(batches) for batches in begun]
    assert all(len(pickle.dumps(reader)) < 20_000 for reader in readers)
    for method in ("fork", "spawn"):
        context = multiprocessing.get_context(method)
        queue = context.Queue()
        child = context.Process(target=_report, args=(readers, queue), daemon=True)
        child.start()
        assert queue.get(timeout=120) == expected, method
        child.join()
    assert [digests(first, *rest) for first, rest in zip(firsts, begun, strict=True)] == expected

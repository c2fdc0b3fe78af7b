"""The readers under `tf.data`."""

import dataclasses
import itertools
from collections.abc import Iterator

import tensorflow as tf

from trajcache.load.epoch import Epoch
from trajcache.load.reader import Batch, Reader


def dataset(
    reader: Reader,
    batch_size: int,
    *,
    shuffle: bool = True,
    seed: int = 0,
    epoch: int = 0,
    drop_last: bool = False,
    rank: int = 0,
    ranks: int = 1,
) -> tf.data.Dataset:
    """The batches of `reader.batches`. The first pass is `epoch`, and each further one, as of `repeat`, the next."""
    first = Epoch(batch_size, shuffle, seed, epoch, drop_last, rank, ranks)
    numbers = itertools.count(epoch)

    def one_pass() -> Iterator[Batch]:
        return reader.serve(dataclasses.replace(first, number=next(numbers)))

    length = batch_size if drop_last else None
    signature = {key: tf.TensorSpec((length, *rows.shape[1:]), rows.dtype) for key, rows in reader.read([]).items()}
    batches = tf.data.Dataset.from_generator(one_pass, output_signature=signature)
    return batches.apply(tf.data.experimental.assert_cardinality(first.batch_count(len(reader)))).prefetch(2)

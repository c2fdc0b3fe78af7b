"""The readers under PyTorch."""

import array
import dataclasses
import functools
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, get_worker_info
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from trajcache.errors import TrajcacheError
from trajcache.load.audit import healthy_rows
from trajcache.load.epoch import Epoch
from trajcache.load.reader import Batch, PathLike, Reader

Tensors = dict[str, torch.Tensor]


class Loader(DataLoader):  # type: ignore[misc]
    """A `DataLoader` of a reader's batches. Each pass is the next epoch, in which every row comes once.

    `rank` and `ranks` default to those of `torch.distributed`. Other options, such as `num_workers`, are torch's.
    """

    def __init__(
        self,
        reader: Reader,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        ranks: int | None = None,
        **options: Any,
    ) -> None:
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        if ranks is None:
            ranks = torch.distributed.get_world_size() if is_distributed else 1
        if rank is None and ranks > 1 and not is_distributed:
            raise TrajcacheError(f"ranks is {ranks}, and torch.distributed is not set up. Give this process's rank.")
        if rank is None:
            rank = torch.distributed.get_rank() if ranks > 1 else 0
        epoch = Epoch(batch_size, shuffle, seed, drop_last=drop_last, rank=rank, ranks=ranks)
        super().__init__(_Batches(reader, epoch), batch_size=None, **options)
        # Persistent workers keep their first copy of the dataset. Others must not see a later pass's number.
        if self.persistent_workers:
            self.dataset.epoch_number = torch.zeros((), dtype=torch.int64).share_memory_()
        self._next_epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch, as when training resumes."""
        self._next_epoch = epoch

    def __iter__(self) -> Iterator[Tensors]:
        self.dataset.epoch_number[()] = self._next_epoch
        self._next_epoch += 1
        batches: Iterator[Tensors] = super().__iter__()
        return batches


class _Batches(IterableDataset):  # type: ignore[misc]
    def __init__(self, reader: Reader, epoch: Epoch) -> None:
        self._reader, self._epoch = reader, epoch
        self.epoch_number = np.zeros((), np.int64)

    def __len__(self) -> int:
        return self._epoch.batch_count(len(self._reader))

    def __iter__(self) -> Iterator[Tensors]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        epoch = dataclasses.replace(self._epoch, number=int(self.epoch_number), worker=worker, workers=workers)
        return map(_tensors, self._reader.serve(epoch))


class Samples(Dataset):  # type: ignore[misc]
    """A reader as a map-style dataset, for samplers and loaders of your own. A batch is still read in one go."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def __len__(self) -> int:
        return len(self.reader)

    def __getitem__(self, row: int) -> Tensors:
        return dict(self.__getitems__([row])[0])

    def __getitems__(self, rows: Sequence[int]) -> list["_Sample"]:
        batch = _tensors(self.reader.read(rows))
        return [_Sample(batch, place) for place in range(len(rows))]


class _Sample(MutableMapping[str, Any]):
    """A row of a batch, cut out only if someone looks at it. Otherwise torch's default collation returns the batch."""

    def __init__(self, batch: Tensors, place: int) -> None:
        self.batch, self.place = batch, place

    @functools.cached_property
    def _values(self) -> dict[str, Any]:
        return {key: tensor[self.place] for key, tensor in self.batch.items()}

    def is_untouched(self) -> bool:
        return "_values" not in vars(self)

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _collate(samples: Sequence[Any], *, collate_fn_map: Any) -> Any:
    batch = samples[0].batch
    if all(len(tensor) == len(samples) for tensor in batch.values()) and all(
        isinstance(sample, _Sample) and sample.batch is batch and sample.place == place and sample.is_untouched()
        for place, sample in enumerate(samples)
    ):
        return batch
    return collate([dict(sample) for sample in samples], collate_fn_map=collate_fn_map)


default_collate_fn_map[_Sample] = _collate


def _tensors(batch: Batch) -> Tensors:
    return {key: torch.from_numpy(rows) for key, rows in batch.items()}


def healthy_subset(dataset: Any, audit: PathLike, *, before: int = 0, after: int = 0) -> Subset:
    """A dataset that has a LeRobot dataset's rows, without the bad ones. The arguments are those of `healthy_rows`."""
    rows = healthy_rows(audit, len(dataset), before=before, after=after)
    # As small as numpy's, but it gives the dataset Python's own integers.
    return Subset(dataset, array.array("q", rows.astype(np.int64).tobytes()))

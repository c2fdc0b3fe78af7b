"""Faults from lerobot's tracker, for any healthy dataset of four episodes, which v3.0 stores two to a video."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from support.lerobot_datasets import copy_dataset, edit_rows, overwrite, packets_of, remux
from trajcache.lerobot.metadata import read_metadata


class _Copy:
    """Most faults go into episode 2, or its files."""

    def __init__(self, root):
        metadata = read_metadata(root)
        self.root, self.fps, self.episodes = root, metadata.info.fps, metadata.episodes
        (self.camera,) = metadata.info.keys_of("video")
        self.spans = [episode.videos[self.camera] for episode in self.episodes]
        self.video, self.table = root / self.spans[2].file, root / self.episodes[2].table
        self.packets = packets_of(self.video)
        self.middle = self.episodes[2].length // 4 * 2
        self.row = self.episodes[2].start + self.middle

    def rows_where(self, is_touched):
        return {row for e in self.episodes if is_touched(e) for row in range(e.start, e.stop)}

    def video_rows(self):
        return self.rows_where(lambda episode: episode.videos[self.camera].file == self.spans[2].file)

    def edit_row(self, **edits):
        def edit(rows):
            (row,) = (row for row in rows if row["index"] == self.row)
            row.update({key: change(row[key]) for key, change in edits.items()})

        edit_rows(self.table, edit)
        return {self.row}

    def edit_episode(self, index, **values):
        def edit(entries):
            (entry,) = (entry for entry in entries if entry["episode_index"] == index)
            entry.update({key if key in entry else f"videos/{self.camera}/{key}": v for key, v in values.items()})

        edit_rows(self.root / self.episodes[index].listed_in, edit)
        return self.rows_where(lambda episode: episode.index == index)

    def move(self, index, seconds):
        span = self.spans[index]
        return self.edit_episode(index, from_timestamp=span.start + seconds, to_timestamp=span.stop + seconds)


@dataclass(frozen=True)
class Fault:
    code: str
    #: Puts the fault in, and returns the only rows that may be called bad.
    inject: Callable
    is_v3_only: bool

    def copy(self, source, root):
        return self.inject(_Copy(copy_dataset(source, root)))


FAULTS = {}


def _fault(code, is_v3_only=False):
    return lambda inject: FAULTS.setdefault(inject.__name__, Fault(code, inject, is_v3_only))


def faults_for(version):
    return [name for name, fault in FAULTS.items() if version == "v3.0" or not fault.is_v3_only]


@_fault("video_damaged")
def packet_zeroed(copy):
    position, size = copy.packets[copy.middle]
    overwrite(copy.video, position, bytes(size))
    return copy.video_rows()


@_fault("video_cut_short")
def video_cut_short(copy):
    remux(copy.video, copy.video)  # With its index first, so that the rest can be read.
    position, size = packets_of(copy.video)[-5]
    copy.video.write_bytes(copy.video.read_bytes()[: position + size // 2])
    return copy.video_rows()


@_fault("frames_missing")
def last_frame_missing(copy):
    remux(copy.video, copy.video, keep=lambda number: number < len(copy.packets) - 1)
    return copy.video_rows()


@_fault("frames_dropped")
def frames_dropped(copy):
    remux(copy.video, copy.video, keep=lambda number: not copy.middle <= number < copy.middle + 3)
    return copy.video_rows()


@_fault("video_unreadable")
def lfs_pointer(copy):
    copy.video.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4817888\n")
    return copy.video_rows()


@_fault("span_outside_video", is_v3_only=True)
def from_timestamp_not_reset(copy):
    return copy.move(2, copy.spans[1].stop) | copy.move(3, copy.spans[1].stop)


@_fault("span_off_grid", is_v3_only=True)
def from_timestamp_off_grid(copy):
    return copy.move(1, 0.01)


@_fault("irregular_timestamp")
def timestamp_jittered(copy):
    return copy.edit_row(timestamp=lambda seconds: seconds + 0.004)


@_fault("unknown_task")
def unknown_task(copy):
    return copy.edit_row(task_index=lambda _: 7)


@_fault("table_unreadable")
def parquet_without_footer(copy):
    copy.table.write_bytes(copy.table.read_bytes()[:-200])
    return copy.rows_where(lambda episode: episode.table == copy.episodes[2].table)


@_fault("span_overlap", is_v3_only=True)
def spans_overlap(copy):
    return copy.move(1, -4 / copy.fps)


@_fault("span_overlap", is_v3_only=True)
def wrong_video_file(copy):
    return copy.edit_episode(2, file_index=0)


@_fault("wrong_row_range", is_v3_only=True)
def row_ranges_scrambled(copy):
    one, other = copy.episodes[1:3]
    rows = copy.edit_episode(1, dataset_from_index=other.start, dataset_to_index=other.stop)
    return rows | copy.edit_episode(2, dataset_from_index=one.start, dataset_to_index=one.stop)


@_fault("not_finite")
def nan_action(copy):
    return copy.edit_row(action=lambda action: [float("nan"), *action[1:]])


def garble_a_packet(video, number):
    """Damage that leaves the packet's headers alone, and that a decoder may conceal."""
    position, size = packets_of(video)[number]
    overwrite(video, position + size // 2, random.Random(0).randbytes(size // 4))


def rows_in(ranges):
    return {row for start, stop in ranges for row in range(start, stop)}


def codes(audit, severity="error"):
    return [finding.code for finding in audit.findings if finding.severity == severity]

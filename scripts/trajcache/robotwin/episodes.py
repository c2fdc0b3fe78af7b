"""A task's recordings, in whichever layout, as lazy episodes."""

from collections.abc import Sequence

from trajcache.config.robotwin import RobotwinConfig
from trajcache.episode import Episode
from trajcache.robotwin.layouts import Dataset, Layout, Recording
from trajcache.robotwin.streams import chosen_streams


def read_episodes(dataset: Dataset, recordings: Sequence[Recording], settings: RobotwinConfig) -> list[Episode]:
    """Each has "state" and "action" as its layout's own converter defines them, and the streams that were chosen."""
    streams = chosen_streams(dataset.cameras(settings), depth=settings.depth, point_cloud=settings.point_cloud)
    if dataset.layout is Layout.PICKLES:
        from trajcache.robotwin.pickles import read_pickles

        return read_pickles(recordings, streams)
    from trajcache.robotwin.hdf5 import read_native, read_xpolicylab

    if dataset.layout is Layout.HDF5:
        return read_native(recordings, streams)
    return read_xpolicylab(recordings, streams, settings.action_type)

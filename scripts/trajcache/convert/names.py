"""The conversion that a path under the output folder stands for."""

import re

from trajcache.config import Config
from trajcache.config.robotwin import TASK_PATTERN
from trajcache.convert.conversion import LEROBOT_SUFFIX, Conversion
from trajcache.errors import TrajcacheError
from trajcache.ogbench.names import ARRAYS_STEM_PATTERN

_LEROBOT = re.escape(LEROBOT_SUFFIX)
NAME_PATTERN = (
    rf"(?:robotwin/{TASK_PATTERN}_[0-9]{{1,9}}{_LEROBOT}|ogbench/{ARRAYS_STEM_PATTERN}{_LEROBOT}|lerobot/[^/]+\.zarr)"
)


def split_name(name: str) -> tuple[str, str]:
    """The source, and the rest without its suffix."""
    source, _, rest = name.partition("/")
    return source, rest.rpartition(".")[0]


def conversion_named(config: Config, name: str) -> Conversion:
    source, stem = split_name(name)
    if source == "ogbench":
        from trajcache.convert.ogbench import OgbenchConversion

        return OgbenchConversion.of(config, config.ogbench_dir, stem)
    if source == "lerobot":
        from trajcache.convert.lerobot import LerobotConversion

        return LerobotConversion.of(config, stem)
    from trajcache.convert.robotwin import RobotwinConversion

    task, _, episodes = stem.rpartition("_")
    if episodes.startswith("0"):
        path = config.convert_dir / name
        raise TrajcacheError(f"{path}: the number of episodes must be 1 or more, with no zeros in front.")
    return RobotwinConversion.of(config, task, int(episodes))

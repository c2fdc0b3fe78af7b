"""The `robotwin` section."""

from pathlib import Path

from pydantic import Field

from trajcache.config.fields import Count, OutputFolder, Section, UserPath


class RobotwinConfig(Section):
    root: UserPath = Path("data")
    tasks: dict[str, Count] = Field(default_factory=dict)
    out_dir: OutputFolder | None = None

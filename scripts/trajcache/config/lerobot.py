"""The `lerobot` section."""

from pydantic import Field

from trajcache.config.fields import OutputFolder, Section, UserPath


class LerobotDataset(Section):
    path: UserPath


class LerobotConfig(Section):
    datasets: dict[str, LerobotDataset] = Field(default_factory=dict)
    out_dir: OutputFolder | None = None

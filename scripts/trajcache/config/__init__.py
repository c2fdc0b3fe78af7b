"""The configuration: every key, with its default and its validation. config/README.md describes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from trajcache.config.atari import AtariConfig
from trajcache.config.convert import ConvertConfig
from trajcache.config.fields import OutputFolder, Section, UnknownKeyError
from trajcache.config.lerobot import LerobotConfig
from trajcache.config.ogbench import OgbenchConfig
from trajcache.config.robotwin import RobotwinConfig
from trajcache.errors import TrajcacheError


class Config(Section):
    cache_dir: OutputFolder = Path("cache")
    ogbench: OgbenchConfig = Field(default_factory=OgbenchConfig)
    atari: AtariConfig = Field(default_factory=AtariConfig)
    robotwin: RobotwinConfig = Field(default_factory=RobotwinConfig)
    lerobot: LerobotConfig = Field(default_factory=LerobotConfig)
    convert: ConvertConfig = Field(default_factory=ConvertConfig)

    @property
    def ogbench_dir(self) -> Path:
        return self.ogbench.out_dir or self.cache_dir

    @property
    def atari_dir(self) -> Path:
        return self.atari.out_dir or self.cache_dir / "atari"

    @property
    def robotwin_dir(self) -> Path:
        return self.robotwin.out_dir or self.cache_dir / "robotwin"

    @property
    def lerobot_dir(self) -> Path:
        return self.lerobot.out_dir or self.cache_dir / "lerobot"

    @property
    def convert_dir(self) -> Path:
        return self.convert.out_dir or self.cache_dir / "converted"

    @property
    def downloads_dir(self) -> Path:
        return self.cache_dir / "downloads"

    @property
    def pieces_dir(self) -> Path:
        """Finished work that spares later builds some time. No cache needs it."""
        return self.cache_dir / "pieces"


def load_config(values: Mapping[str, Any]) -> Config:
    """Validate `values`, which hold only the keys that differ from the defaults."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise TrajcacheError("\n".join(_describe(problem) for problem in error.errors())) from None


def _describe(problem: Mapping[str, Any]) -> str:
    place = [str(part) for part in problem["loc"]]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError):
        key, advice = cause.args
        return f"config: unknown key {'.'.join([*place, str(key)])!r}. {advice}"
    return f"config: {'.'.join(place)}: {cause or problem['msg']} (found {problem['input']!r:.200})."

"""The `convert` section."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from trajcache.config.fields import Count, OutputFolder, Section, lower, not_blank


def _names(typed: Any) -> Any:
    return [name.strip() for name in typed.split(",") if name.strip()] if isinstance(typed, str) else typed


Codec = Annotated[Literal["av1", "png"], BeforeValidator(lower)]
#: The AV1 encoder takes no higher rate.
Fps = Annotated[Count, Field(le=240)]
Prompt = Annotated[str, Field(min_length=1), BeforeValidator(not_blank), AfterValidator(str.strip)]


class FromRobotwin(Section):
    codec: Codec = "av1"
    fps: Fps = 50
    prompt: Prompt | None = None


class FromOgbench(Section):
    codec: Codec = "png"
    fps: Fps | None = None
    prompt: Prompt = "reach the goal"


class FromLerobot(Section):
    cameras: Annotated[tuple[str, ...], BeforeValidator(_names)] | None = None
    channels_first: bool = False
    healthy_only: bool = False
    chunk_length: Count = 100


class ConvertConfig(Section):
    robotwin: FromRobotwin = Field(default_factory=FromRobotwin)
    ogbench: FromOgbench = Field(default_factory=FromOgbench)
    lerobot: FromLerobot = Field(default_factory=FromLerobot)
    out_dir: OutputFolder | None = None

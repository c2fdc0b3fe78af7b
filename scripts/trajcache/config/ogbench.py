"""The `ogbench` section."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from trajcache.config.fields import Count, OutputFolder, Section, UserPath, listed, lower, not_blank
from trajcache.config.ogbench_datasets import known_dataset

MAX_BUDGET = 1_000_000
MAX_FRAME_SIDE = 2048
CAMERA_PATTERN = "[a-z0-9_]{1,64}"

_CUBE_ENV = re.compile(
    r"(?:visual-)?(cube-(?:single|double|triple|quadruple|octuple))(?:-singletask(?:-task[1-5])?)?-v0"
)


def _cube_env(name: str) -> str:
    if not _CUBE_ENV.fullmatch(name):
        raise ValueError("must be one of OGBench's cube environments, such as visual-cube-single-v0")
    return name


def _width_and_height(size: Any) -> Any:
    if isinstance(size, list | tuple):
        size = "x".join(map(str, size))
    sides = re.fullmatch(r"(\d{1,9})(?: *[x×] *(\d{1,9}))?", str(size).strip().lower())
    if not sides or not all(1 <= int(side) <= MAX_FRAME_SIDE for side in sides.groups("1")):
        raise ValueError(f"must be pixels from 1 to {MAX_FRAME_SIDE}: one number, or WIDTHxHEIGHT such as 128x96")
    return int(sides[1]), int(sides[2] or sides[1])


def _camera(name: str) -> str:
    if not re.fullmatch(CAMERA_PATTERN, name := name.strip().lower()):
        raise ValueError("must be the name of one of the environment's cameras, such as front")
    return name


Budget = Annotated[Count, Field(le=MAX_BUDGET)]


class OgbenchConfig(Section):
    root: UserPath | None = None
    env: Annotated[str, BeforeValidator(lower), AfterValidator(_cube_env)] = "visual-cube-single-v0"
    budgets: Annotated[tuple[Budget, ...], BeforeValidator(listed)] = (10, 50, 100, 1000)
    datasets: Annotated[tuple[Annotated[str, AfterValidator(known_dataset)], ...], BeforeValidator(listed)] = ()
    url: Annotated[str, BeforeValidator(not_blank)] = "https://rail.eecs.berkeley.edu/datasets/ogbench"
    first_episodes: Budget | None = None
    size: Annotated[tuple[int, int], BeforeValidator(_width_and_height)] | None = None
    camera: Annotated[str, AfterValidator(_camera)] | None = None
    renderer: Annotated[Literal["env", "fast"], BeforeValidator(lower)] = "env"
    python: UserPath | None = None
    require_gpu: bool | None = None
    out_dir: OutputFolder | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    episodes_per_job: Count | None = None
    stall_seconds: Annotated[float, Field(gt=0)] = 300

    @property
    def state_env(self) -> str:
        """The environment with the same physics and state observations, which the oracle plays."""
        return _CUBE_ENV.sub(r"\1-v0", self.env)

    @property
    def interpreter(self) -> str | None:
        return None if self.python is None else str(self.python)

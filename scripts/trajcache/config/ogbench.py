"""The `ogbench` section."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from trajcache.config.fields import Count, OutputFolder, Section, UserPath, listed, lower

MAX_BUDGET = 1_000_000

_CUBE_ENV = re.compile(
    r"(?:visual-)?(cube-(?:single|double|triple|quadruple|octuple))(?:-singletask(?:-task[1-5])?)?-v0"
)


def _cube_env(name: str) -> str:
    if not _CUBE_ENV.fullmatch(name):
        raise ValueError("must be one of OGBench's cube environments, such as visual-cube-single-v0")
    return name


Budget = Annotated[Count, Field(le=MAX_BUDGET)]


class OgbenchConfig(Section):
    root: UserPath | None = None
    env: Annotated[str, BeforeValidator(lower), AfterValidator(_cube_env)] = "visual-cube-single-v0"
    budgets: Annotated[tuple[Budget, ...], BeforeValidator(listed)] = (10, 50, 100, 1000)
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

"""The configuration: every key, with its default and its validation. config/README.md describes them."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from trajcache.errors import TrajcacheError

MAX_BUDGET = 1_000_000

_CUBE_ENV = re.compile(
    r"(?:visual-)?(cube-(?:single|double|triple|quadruple|octuple))(?:-singletask(?:-task[1-5])?)?-v0"
)


def _not_blank(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("must not be empty")
    return value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _no_braces(path: Path) -> Path:
    if set(str(path)) & set("{}"):
        raise ValueError("must not contain { or }, which Snakemake reads as a wildcard")
    return path


def _cube_env(name: str) -> str:
    if not _CUBE_ENV.fullmatch(name):
        raise ValueError("must be one of OGBench's cube environments, such as visual-cube-single-v0")
    return name


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int | str) else value


def _expand_user(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("starts with the home folder of an unknown user") from None


UserPath = Annotated[Path, BeforeValidator(_not_blank), AfterValidator(_expand_user)]
OutputFolder = Annotated[UserPath, AfterValidator(_no_braces)]
Budget = Annotated[int, Field(ge=1, le=MAX_BUDGET), BeforeValidator(_not_a_flag)]


class _Section(BaseModel):
    # Built on first use: a command validates one section, and should not wait for the others.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key in values:
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                advice = f"Did you mean {nearest[0]!r}?" if nearest else f"The keys are: {', '.join(cls.model_fields)}."
                raise _UnknownKeyError(key, advice)
        # A key left blank has its default, as has a section whose keys are all commented out.
        return {key: value for key, value in values.items() if value is not None}


class _UnknownKeyError(ValueError):
    pass


class OgbenchConfig(_Section):
    root: UserPath | None = None
    env: Annotated[str, BeforeValidator(_lower), AfterValidator(_cube_env)] = "visual-cube-single-v0"
    budgets: Annotated[tuple[Budget, ...], BeforeValidator(_listed)] = (10, 50, 100, 1000)
    renderer: Annotated[Literal["env", "fast"], BeforeValidator(_lower)] = "env"
    python: UserPath | None = None
    require_gpu: bool | None = None
    out_dir: OutputFolder | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    episodes_per_job: Annotated[int, Field(ge=1)] | None = None
    stall_seconds: Annotated[float, Field(gt=0)] = 300

    @property
    def state_env(self) -> str:
        """The environment with the same physics and state observations, which the oracle plays."""
        return _CUBE_ENV.sub(r"\1-v0", self.env)

    @property
    def interpreter(self) -> str | None:
        return None if self.python is None else str(self.python)


class AtariConfig(_Section):
    url: str = "https://storage.googleapis.com/rl_unplugged/atari"
    games: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ("Pong",)
    runs: Annotated[tuple[int, ...], BeforeValidator(_listed)] = (1,)
    shards: Annotated[tuple[int, ...], BeforeValidator(_listed)] = (0,)


class RobotwinConfig(_Section):
    root: UserPath = Path("data")
    tasks: dict[str, Annotated[int, Field(ge=1)]] = {}


class LerobotDataset(_Section):
    path: UserPath


class LerobotConfig(_Section):
    datasets: dict[str, LerobotDataset] = {}


class Config(_Section):
    cache_dir: OutputFolder = Path("cache")
    ogbench: OgbenchConfig = Field(default_factory=OgbenchConfig)
    atari: AtariConfig = Field(default_factory=AtariConfig)
    robotwin: RobotwinConfig = Field(default_factory=RobotwinConfig)
    lerobot: LerobotConfig = Field(default_factory=LerobotConfig)

    @property
    def ogbench_dir(self) -> Path:
        return self.ogbench.out_dir or self.cache_dir


def load_config(values: Mapping[str, Any]) -> Config:
    """Validate `values`, which hold only the keys that differ from the defaults."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise TrajcacheError("\n".join(_describe(problem) for problem in error.errors())) from None


def _describe(problem: Mapping[str, Any]) -> str:
    place = [str(part) for part in problem["loc"]]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKeyError):
        key, advice = cause.args
        return f"config: unknown key {'.'.join([*place, str(key)])!r}. {advice}"
    return f"config: {'.'.join(place)}: {cause or problem['msg']} (found {problem['input']!r:.200})."

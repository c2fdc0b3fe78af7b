"""The `lerobot` section."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from trajcache.config.fields import (
    SNAKEMAKE_SYNTAX,
    Count,
    OutputFolder,
    Section,
    UserPath,
    listed,
    lower,
    not_a_flag,
    not_blank,
)

_MAX_NAME_BYTES = 200
# Rewards are stored as float32.
_MAX_NUMBER = 1e30


def _as_text(value: Any) -> Any:
    """YAML reads a name such as 2024 as a number."""
    return str(value) if type(value) is int else value


def _part_of_a_file_name(text: str) -> str:
    is_special = re.search(rf"[/\x00-\x1f]|{SNAKEMAKE_SYNTAX}", text) or text in (".", "..")
    if is_special or len(os.fsencode(text)) > _MAX_NAME_BYTES:
        raise ValueError(
            f"becomes part of a file's name: use at most {_MAX_NAME_BYTES} bytes, without /, {{, }} or a <word>"
        )
    return text


def _path_alone(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


Tag = Annotated[str, BeforeValidator(_as_text), AfterValidator(_part_of_a_file_name)]
Name = Annotated[Tag, BeforeValidator(not_blank)]
Number = Annotated[float, Field(ge=-_MAX_NUMBER, le=_MAX_NUMBER), BeforeValidator(not_a_flag)]
Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(not_a_flag)]


class Probe(Section):
    rows: Annotated[Literal["shuffled", "audit"], BeforeValidator(lower)] = "shuffled"
    seeds: Annotated[tuple[Whole, ...], BeforeValidator(listed), Field(min_length=1)] = tuple(range(8))
    samples_per_seed: Count = 100
    workers: Whole = 0
    dataset_class: str | None = None
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    python: UserPath | None = None


class LerobotDataset(Section):
    path: UserPath
    # RECAP's settings, under RLinf's names.
    tag: Tag | None = None
    type: Annotated[Literal["sft", "rollout"], BeforeValidator(lower)] | None = None
    gamma: Annotated[Number, Field(ge=0, le=1)] = 1.0
    failure_reward: Number | None = None
    return_min: Number | None = None
    return_max: Number | None = None
    probe: Probe = Field(default_factory=Probe)

    @model_validator(mode="after")
    def _is_consistent(self) -> "LerobotDataset":
        if self.return_min is not None and self.return_max is not None and self.return_min > self.return_max:
            raise ValueError("return_min must not be above return_max")
        if self.tag is None and (given := sorted(self.model_fields_set - {"path", "tag", "probe"})):
            raise ValueError(f"{given[0]} is a RECAP setting, and needs a tag beside it ('' for meta/returns.parquet)")
        return self


class LerobotConfig(Section):
    datasets: dict[Name, Annotated[LerobotDataset, BeforeValidator(_path_alone)]] = Field(default_factory=dict)
    out_dir: OutputFolder | None = None
    stall_seconds: Annotated[float, Field(gt=0)] = 120

"""What the sections of the configuration are made of."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

SNAKEMAKE_SYNTAX = r"[{}]|<[a-z][a-z0-9_]*>"


def not_blank(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("must not be empty")
    return value


def not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    return [value] if isinstance(value, int | str) else value


def _no_braces(path: Path) -> Path:
    if re.search(SNAKEMAKE_SYNTAX, str(path)):
        raise ValueError("must not contain {, } or a <word>, which Snakemake reads as a wildcard or a variable")
    return path


def _expand_user(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("starts with the home folder of an unknown user") from None


UserPath = Annotated[Path, BeforeValidator(not_blank), AfterValidator(_expand_user)]
OutputFolder = Annotated[UserPath, AfterValidator(_no_braces)]
Count = Annotated[int, Field(ge=1), BeforeValidator(not_a_flag)]


class UnknownKeyError(ValueError):
    pass


class Section(BaseModel):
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
                raise UnknownKeyError(key, advice)
        # A key left blank has its default, as has a section whose keys are all commented out.
        return {key: value for key, value in values.items() if value is not None}

"""The `atari` section. Games' names are checked when Atari is asked for, so that a typo stops no other source."""

from numbers import Integral
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from trajcache.config.fields import Count, OutputFolder, Section, UserPath, listed, lower, not_a_flag, not_blank

#: The layouts are named as their folders in the bucket are.
TRANSITIONS = "atari"
EPISODE_LAYOUTS = ("atari_episodes", "atari_episodes_v2", "atari_episodes_ordered")
RUNS = range(1, 6)
MAX_SHARDS = 10_000
MAX_SAMPLE_TRANSITIONS = 1_000_000


def _layout(name: str) -> str:
    if name not in (TRANSITIONS, *EPISODE_LAYOUTS):
        raise ValueError(f"must be one of {', '.join((TRANSITIONS, *EPISODE_LAYOUTS))}")
    return name


def _url(text: str) -> str:
    scheme, separator, _ = text.strip().partition("://")
    if separator and scheme.lower() not in ("http", "https", "file"):
        raise ValueError("must be a folder or an http(s) URL; gs://BUCKET is https://storage.googleapis.com/BUCKET")
    if separator:
        urlsplit(text.strip())  # Raises a ValueError that says what is wrong.
    return text.strip()


def _all_as(everything: object) -> BeforeValidator:
    def replace(value: Any) -> Any:
        values = [value] if isinstance(value, Integral) else listed(value)
        return everything if isinstance(values, list | tuple) and "all" in map(lower, values) else values

    return BeforeValidator(replace)


def _one_number(value: Any) -> Any:
    if isinstance(value, str) and not value.strip().isdecimal():
        raise ValueError("must be a number or all. List several as [1, 2], or on the command line as 1 2")
    return not_a_flag(value)


_Run = Annotated[int, Field(ge=RUNS[0], le=RUNS[-1]), BeforeValidator(_one_number)]
_Shard = Annotated[int, Field(ge=0, lt=MAX_SHARDS), BeforeValidator(_one_number)]


class AtariConfig(Section):
    url: Annotated[str, BeforeValidator(not_blank), AfterValidator(_url)] = (
        "https://storage.googleapis.com/rl_unplugged/atari"
    )
    games: Annotated[tuple[str, ...], BeforeValidator(listed)] = ("Pong",)
    runs: Annotated[tuple[_Run, ...], _all_as(RUNS)] = (1,)
    #: None is all that a run has.
    shards: Annotated[tuple[_Shard, ...] | None, _all_as(None)] = (0,)
    layout: Annotated[str, BeforeValidator(lower), AfterValidator(_layout)] = TRANSITIONS
    total_shards: Annotated[Count, Field(le=MAX_SHARDS)] | None = None
    keep_downloads: bool = True
    existing_shards: UserPath = Path("~/.rl_unplugged/cache")
    out_dir: OutputFolder | None = None
    sample_transitions: Annotated[Count, Field(le=MAX_SAMPLE_TRANSITIONS)] = 2000
    sample_python: UserPath | None = None

"""The `atari` section."""

from typing import Annotated

from pydantic import BeforeValidator

from trajcache.config.fields import OutputFolder, Section, listed


class AtariConfig(Section):
    url: str = "https://storage.googleapis.com/rl_unplugged/atari"
    games: Annotated[tuple[str, ...], BeforeValidator(listed)] = ("Pong",)
    runs: Annotated[tuple[int, ...], BeforeValidator(listed)] = (1,)
    shards: Annotated[tuple[int, ...], BeforeValidator(listed)] = (0,)
    out_dir: OutputFolder | None = None

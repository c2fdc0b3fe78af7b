"""The names of the published shards. The planner imports this module."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trajcache.config.atari import EPISODE_LAYOUTS, MAX_SHARDS, RUNS, TRANSITIONS, AtariConfig
from trajcache.errors import TrajcacheError

_TUNING = "BeamRider DemonAttack DoubleDunk IceHockey MsPacman Pooyan RoadRunner Robotank Zaxxon"
_TESTING = (
    "Alien Amidar Assault Asterix Atlantis BankHeist BattleZone Boxing Breakout Carnival Centipede ChopperCommand "
    "CrazyClimber Enduro FishingDerby Freeway Frostbite Gopher Gravitar Hero Jamesbond Kangaroo Krull KungFuMaster "
    "NameThisGame Phoenix Pong Qbert Riverraid Seaquest SpaceInvaders StarGunner TimePilot UpNDown VideoPinball "
    "WizardOfWor YarsRevenge"
)
GAMES = tuple(sorted(f"{_TUNING} {_TESTING}".split()))
_SUITES = {"tuning": tuple(_TUNING.split()), "testing": tuple(_TESTING.split()), "all": GAMES}
_BY_LETTERS = {game.lower(): game for game in GAMES}
_ONE_ORDERED_SHARD_FEWER = ("Carnival", "Gravitar", "StarGunner")

#: In place of a layout: transitions that are played here.
SAMPLE = "sample"
#: What `str(shard)` looks like, and near misses, which deserve a better answer than that no rule makes them.
SHARD_PATTERN = rf"(?:(?:{'|'.join((*EPISODE_LAYOUTS, SAMPLE))})/)?[^/]+/run_\d\d?-\d+-of-\d+"


class Shard(NamedTuple):
    layout: str
    game: str
    run: int
    number: int
    total: int

    @property
    def name(self) -> str:
        """Within its layout's folder in the bucket."""
        return f"{self.game}/run_{self.run}-{self.number:05d}-of-{self.total:05d}"

    def __str__(self) -> str:
        return self.name if self.layout == TRANSITIONS else f"{self.layout}/{self.name}"

    @property
    def has_episodes(self) -> bool:
        return self.layout in EPISODE_LAYOUTS


def parse_shard(text: str) -> Shard:
    """`text` matches SHARD_PATTERN."""
    *layout, game, name = text.split("/")
    run, number, total = map(int, re.findall(r"\d+", name))
    return _checked(Shard(layout[0] if layout else TRANSITIONS, game_named(game), run, number, total))


def game_named(typed: str) -> str:
    """Takes ms_pacman, as ale-py writes it, for MsPacman."""
    letters = re.sub(r"[\W_]", "", typed).lower()
    if letters not in _BY_LETTERS:
        (nearest,) = difflib.get_close_matches(letters[:100], [*_BY_LETTERS, *_SUITES], n=1, cutoff=0)
        advice = (
            f"{nearest!r} stands for several, and only in atari.games or --task."
            if letters in _SUITES
            else f"Did you mean {_BY_LETTERS.get(nearest, nearest)!r}?"
        )
        if "," in typed:
            advice = "List several as [Pong, Qbert], or on the command line as Pong Qbert."
        raise TrajcacheError(f"RL Unplugged has no Atari game {typed!r:.100}. {advice}")
    return _BY_LETTERS[letters]


def games_named(typed: Iterable[str]) -> list[str]:
    games = (game for name in typed for game in _SUITES.get(name.strip().lower()) or [game_named(name)])
    return list(dict.fromkeys(games))


def selected_runs(settings: AtariConfig, games: Iterable[str]) -> Iterator[list[Shard]]:
    """The shards that the settings select, for each run of each game."""
    for game in games:
        total = settings.total_shards or _published_shards(settings.layout, game)
        numbers = range(total) if settings.shards is None else sorted(set(settings.shards))
        for run in sorted(set(settings.runs)):
            yield [_checked(Shard(settings.layout, game, run, number, total)) for number in numbers]


def _published_shards(layout: str, game: str) -> int:
    return 50 - (game in _ONE_ORDERED_SHARD_FEWER) if layout == "atari_episodes_ordered" else 100


def _checked(shard: Shard) -> Shard:
    if shard.run not in RUNS:
        raise TrajcacheError(f"{shard}: there is no run {shard.run}. The runs are {RUNS[0]} to {RUNS[-1]}.")
    if not shard.number < shard.total <= MAX_SHARDS:
        raise TrajcacheError(f"{shard}: there is no shard {shard.number} of {shard.total}. Shards count from 0.")
    if shard.layout == SAMPLE and shard != sample_shard(shard.game):
        raise TrajcacheError(f"{shard}: a game has one sample, {sample_shard(shard.game)}.")
    return shard


def sample_shard(game: str) -> Shard:
    return Shard(SAMPLE, game, 1, 0, 1)

"""Which of the episodes that share a video are in the wrong place in it.

lerobot writes episodes back to back, in order, from the first frame to the last. So episodes that still abut, and
reach an end of the file, are believed over those that do not:

    file      |-----------------------------------|
    0 and 1   |------ 0 ------|-------- 1 --------|    reach both ends: believed
    2         |-------- 2 --------|                    reaches one: blamed
"""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    """The frames [start, stop) that an episode's rows ask for."""

    episode: int
    start: int
    stop: int
    #: Whether the episode's declared span is as long as its rows.
    is_consistent: bool = True


def misplaced(claims: list[Claim], frames: int) -> dict[int, int | None]:
    """The episodes to blame, each with one that it overlaps. None means that it runs off an end of the file instead.

    `claims` are in the order of the episodes. A file that is too short for them is to blame itself.
    """
    chains = _chains(claims)
    ends = {claim.episode: (chain[0].start == 0) + (chain[-1].stop == frames) for chain in chains for claim in chain}
    blamed: dict[int, int | None] = {}
    for one, other in _overlaps(claims):
        trust = [(claim.is_consistent, ends[claim.episode]) for claim in (one, other)]
        if trust[0] <= trust[1]:
            blamed.setdefault(one.episode, other.episode)
        if trust[1] <= trust[0]:
            blamed.setdefault(other.episode, one.episode)
    has_room = sum(claim.stop - claim.start for claim in claims) <= frames
    for chain in chains:
        # What abuts a misplaced episode, and no end of the file, has moved with it.
        causes = [blamed[claim.episode] for claim in chain if claim.episode in blamed and claim.is_consistent]
        is_outside = chain[0].start < 0 or chain[0].start >= frames or (has_room and chain[-1].stop > frames)
        if ends[chain[0].episode] == 0 and (causes or is_outside):
            for claim in chain:
                blamed.setdefault(claim.episode, causes[0] if causes else None)
    return blamed


def _chains(claims: list[Claim]) -> list[list[Claim]]:
    chains: list[list[Claim]] = []
    for claim in claims:
        if chains and (chains[-1][-1].stop, chains[-1][-1].episode + 1) == (claim.start, claim.episode):
            chains[-1].append(claim)
        else:
            chains.append([claim])
    return chains


def _overlaps(claims: list[Claim]) -> Iterator[tuple[Claim, Claim]]:
    """Each claim with a few of the later ones that it overlaps: if all start at 0, all pairs would be too many."""
    ordered = sorted((claim for claim in claims if claim.stop > claim.start), key=lambda claim: claim.start)
    for number, claim in enumerate(ordered):
        for other in ordered[number + 1 : number + 100]:
            if other.start >= claim.stop:
                break
            yield claim, other

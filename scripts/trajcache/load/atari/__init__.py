"""Transitions from any number of Atari shards, in a fixed amount of memory."""

from trajcache.load.atari.transitions import AtariTransitions

__all__ = ["AtariTransitions"]

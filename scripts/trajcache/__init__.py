"""Verified training caches from published trajectory data."""

__version__ = "0.1.0"

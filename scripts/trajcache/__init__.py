"""Verified training caches from published trajectory data."""

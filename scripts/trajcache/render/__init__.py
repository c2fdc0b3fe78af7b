"""Simulator states to pixels. Runs in users' own environments too: Python 3.10, with numpy, MuJoCo and OGBench."""

#: Raise a renderer's version with every change that can alter a byte: its pieces and caches are then made again.
RENDERER_VERSIONS = {"env": 1, "fast": 1}

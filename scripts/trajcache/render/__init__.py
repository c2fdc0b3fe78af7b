"""Simulator states to pixels. Runs in users' own environments too: Python 3.10, with numpy, MuJoCo and OGBench."""

"""Caches to training code. Runs in users' own environments: Python 3.10, numpy 1.23 and later.

The readers give numpy batches. The modules `torch`, `tensorflow` and `tianshou` hand those to their frameworks.
"""

from trajcache.load.atari import AtariTransitions
from trajcache.load.audit import healthy_rows
from trajcache.load.ogbench import OgbenchSamples
from trajcache.load.reader import Batch, Reader
from trajcache.load.windows import Windows

__all__ = ["AtariTransitions", "Batch", "OgbenchSamples", "Reader", "Windows", "healthy_rows"]

"""How a rule's command reaches its job, with the settings."""

import argparse
import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from trajcache.config import Config, load_config
from trajcache.console import reporting

Job = Callable[[Config, argparse.Namespace], None]


def hand_over(settings: str) -> str:
    """Put JSON settings where jobs find them, and return the word that stands for them in a job's command.

    A mirror's URL may hold a token, and commands are printed, logged and shown to other users by `ps`. On a cluster,
    each job's own Snakemake does this again.
    """
    variable = f"TRAJCACHE_SETTINGS_{hashlib.sha256(settings.encode()).hexdigest()[:12]}"
    os.environ[variable] = settings
    return variable


def run_job(jobs: Mapping[str, Job], parser: argparse.ArgumentParser | None = None) -> None:
    """A job gets its rule's wildcards, as text, beside the options. `parser` has the options of one source."""
    parser = parser or argparse.ArgumentParser()
    parser.add_argument("settings", type=lambda variable: json.loads(os.environ[variable]))
    parser.add_argument("wildcards", type=json.loads)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--manifest", type=Path)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    with reporting(options.log):
        jobs[options.job](load_config(options.settings), argparse.Namespace(**vars(options), **options.wildcards))

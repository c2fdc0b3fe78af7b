"""The other end of `SourcePlan.job`: run the job that a rule's command names."""

import argparse
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from trajcache.config import Config, load_config
from trajcache.console import reporting

Job = Callable[[Config, argparse.Namespace], None]


def run_job(jobs: Mapping[str, Job], parser: argparse.ArgumentParser | None = None) -> None:
    """A job gets its rule's wildcards, as text, beside the options. `parser` has the options of one source."""
    parser = parser or argparse.ArgumentParser()
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("wildcards", type=json.loads)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--manifest", type=Path)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    with reporting(options.log):
        jobs[options.job](load_config(options.settings), argparse.Namespace(**vars(options), **options.wildcards))

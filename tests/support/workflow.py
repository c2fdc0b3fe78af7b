"""Run the real Snakemake as a user does."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
NOTHING_TO_DO = "Nothing to be done"


class Snakemake:
    def __init__(self, environment):
        self.environment = dict(environment)
        self.python = sys.executable
        self.arguments = ["--snakefile", CHECKOUT / "Snakefile"]

    def configure(self, cache_dir="cache", **ogbench):
        self.write_config(cache_dir=cache_dir, ogbench=ogbench)

    def write_config(self, **config):
        Path("mine.yaml").write_text(json.dumps(config, default=str))
        if "--configfile" not in self.arguments:
            self.arguments += ["--configfile", Path("mine.yaml").absolute()]

    def start(self, *arguments, cwd=None):
        return subprocess.Popen(
            [self.python, "-m", "snakemake", *arguments, *self.arguments],
            cwd=cwd,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def __call__(self, *arguments, fails=False, cwd=None):
        return finish(self.start(*arguments, cwd=cwd), fails=fails)


def finish(process, fails=False):
    try:
        output, _ = process.communicate(timeout=300)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        output, _ = process.communicate()
        raise AssertionError(f"Snakemake hung:\n{output}") from None
    assert (process.returncode != 0) == fails, output
    assert "Traceback" not in output, output
    return output


def copy_checkout(folder):
    ignored = shutil.ignore_patterns(".*", "cache", "data", "tests", "docs", "__pycache__")
    return shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=ignored)


def planned_jobs(output):
    """The job counts in Snakemake's first table."""
    table = output.split("Job stats:")[1].split("\ntotal")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)}

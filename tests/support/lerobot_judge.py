"""Hold audits against what the real lerobot does with the same datasets."""

import fcntl
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.environments import CHECKOUT, FOLDER, python_of
from support.lerobot_faults import rows_in
from trajcache.lerobot.metadata import read_metadata

# The last release that reads v2. It borrows torch and torchcodec from envs/lerobot.yaml, whose pins it would refuse.
_V2_PACKAGES = (
    "lerobot==0.3.3",
    "datasets==3.6.0",
    "huggingface-hub==0.34.4",
    "fsspec==2025.3.0",
    "dill==0.3.8",
    "multiprocess==0.70.16",
)


def v2_packages():
    """A folder to put on the PYTHONPATH of lerobot's environment."""
    python, folder = (
        python_of("lerobot"),
        FOLDER / f"lerobot-v2-{hashlib.sha256(repr(_V2_PACKAGES).encode()).hexdigest()[:12]}",
    )
    with (FOLDER / "lerobot-v2.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps", "--python", python]
            subprocess.run([*install, "--target", folder, *_V2_PACKAGES], check=True)
            (folder / "complete").touch()
    return folder


def real_lerobot(action, path=(), **arguments):
    """Run a function of lerobot_real.py, with the folders in `path` searched first."""
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": home, "OMP_NUM_THREADS": "1"}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, [*path, CHECKOUT / "tests"]))
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [python_of("lerobot"), "-m", "support.lerobot_real", action, json.dumps(arguments, default=str)]
        result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=home)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout.splitlines()[-1])


@dataclass(frozen=True)
class Verdict:
    opens: bool
    failing: set
    #: Served without an error, and unlike the healthy dataset's.
    wrong: set
    #: Of those two, the rows that the audit does not name.
    missed: set
    reads_healthy_episodes: bool


def judge(cases, path=()):
    """`cases` maps a name to a healthy dataset, a damaged copy and its audit. Rows are read in order, and shuffled."""
    readings = {}
    for name, (healthy, damaged, audit) in cases.items():
        # A chunk of actions shows wrong row ranges. It also carries a NaN to the rows before, which are sound.
        chunk = 0 if any(finding.code == "not_finite" for finding in audit.findings) else 2
        # With a list of episodes, the loader of v2 takes chunks from the wrong rows, in a healthy dataset too.
        chunks = {"whole": chunk, "some": chunk if read_metadata(healthy).info.shares_files else 0}
        for part, size in chunks.items():
            readings[name, part, "healthy"] = {"root": healthy, "chunk": size}
        readings[name, "ordered"] = {"root": damaged, "chunk": chunk}
        readings[name, "shuffled"] = {"root": damaged, "chunk": chunk, "shuffled": True}
        if audit.healthy_episodes:
            readings[name, "some"] = {"root": damaged, "chunk": chunks["some"], "episodes": audit.healthy_episodes}
    distinct = list({repr(reading): reading for reading in readings.values()}.values())
    results = dict(zip(map(repr, distinct), real_lerobot("read", path, readings=distinct), strict=True))
    digests = {key: results[repr(reading)] for key, reading in readings.items()}
    return {name: _verdict(name, Path(case[0]), case[2], digests) for name, case in cases.items()}


def _verdict(name, healthy, audit, digests):
    truth, failing, wrong = digests[name, "whole", "healthy"], set(), set()
    assert truth and all(truth), f"lerobot cannot read the healthy dataset of {name}: {truth}"
    for order in ("ordered", "shuffled"):
        for row, digest in enumerate(digests[name, order] or ()):
            if digest != truth[row]:
                (wrong if digest else failing).add(row)
    episodes, whole = read_metadata(healthy).episodes, digests[name, "some", "healthy"]
    expected = [
        digest for index in audit.healthy_episodes for digest in whole[episodes[index].start : episodes[index].stop]
    ]
    missed = (failing | wrong) - rows_in(audit.bad_rows)
    return Verdict(
        digests[name, "ordered"] is not None, failing, wrong, missed, digests.get((name, "some"), []) == expected
    )

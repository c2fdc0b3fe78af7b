import subprocess
import sys
from pathlib import Path

from support import atari
from trajcache.workflow.init import init_folder


def test_prepare_only_downloads_and_the_build_then_asks_for_nothing(snakemake, trajcache, bucket):
    init_folder(".")
    bucket.put(atari.NAME, atari.shard(atari.transitions(3)[0]))
    arguments = ["--config", f"atari={{url: '{bucket.url}', existing_shards: nowhere}}", "--", "atari"]
    assert "nothing is prepared" in trajcache("prepare", "--dry-run", *arguments).stdout and not bucket.requests
    result = trajcache("prepare", *arguments)
    assert "Prepared" in result.stdout, result.stderr
    assert bucket.requests and not list(Path("cache").rglob("*.hdf5"))
    bucket.requests.clear()
    subprocess.run([sys.executable, "-m", "snakemake", *arguments], env=snakemake.environment, check=True)
    assert Path(f"cache/atari/{atari.NAME}.hdf5").exists() and not bucket.requests


def test_the_help_is_its_own(trajcache):
    assert trajcache("prepare", "--help").stdout.startswith("usage: trajcache prepare")


def test_init_takes_a_tilde_for_the_home_folder(workdir, monkeypatch):
    monkeypatch.setenv("HOME", str(workdir))
    assert workdir / "lab/Snakefile" in init_folder("~/lab")

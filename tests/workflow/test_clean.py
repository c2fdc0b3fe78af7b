import fcntl
from pathlib import Path

from support.files import snapshot
from trajcache.ogbench.state import build_state_cache


def test_clean_removes_intermediates_and_nothing_else(snakemake, release):
    build_state_cache(1, root=release.root)
    kept = ["pieces/mine/take.frames", "downloads/atari/Pong/run_1-00000-of-00100", "collected/set/data/0.npz"]
    ours = [
        f"cache/pieces/{'a' * 16}/{'0' * 32}.frames",
        "cache/.pix_b0001_frames.npy.0123456789ab.waiting",
        "cache/robotwin/.task_1.zarr.0123456789ab.waiting/data/state/0.0",
        ".trajcache/01234567/pix_b0001/qpos.npy",
    ]

    def write(paths):
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("content")

    write(Path("cache", name) for name in kept)
    before = snapshot("cache", "**/*")
    write(map(Path, ours))
    for link in (".trajcache/89abcdef", ".trajcache/01234567/linked", "cache/.mine.0123456789ab.waiting"):
        Path(link).symlink_to(Path("cache/collected").absolute())
    with Path(".trajcache/alive").open("w") as another_run:
        fcntl.flock(another_run, fcntl.LOCK_SH)
        assert "another run is using this folder" in snakemake("clean", fails=True)
    assert "Run it by itself" in snakemake("clean", "robotwin", "--dry-run", fails=True)
    assert all(Path(path).exists() for path in ours)

    assert "Removed 7 intermediate files" in snakemake("clean")
    assert snapshot("cache", "**/*") == before
    assert [path.name for path in Path("cache/pieces").iterdir()] == ["mine"]
    assert "Removed 0 intermediate files" in snakemake("clean")

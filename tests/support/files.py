import time
from pathlib import Path


def snapshot(folder, pattern="*"):
    """Tells whether any file was added, removed or written again."""
    paths = (path for path in Path(folder).glob(pattern) if path.is_file() and not path.name.endswith(".hashes"))
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def pieces(cache_dir="cache"):
    return snapshot(cache_dir, "pieces/*/*.frames")


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)

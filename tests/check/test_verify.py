import json
import os

import pytest

from trajcache.check.info import describe, lines
from trajcache.check.verify import verify
from trajcache.errors import TrajcacheError

SHARD = "cache/atari/Pong/run_1-00000-of-00001.hdf5"


def faults(*paths):
    return {verdict.path.name: verdict.fault for verdict in verify(*paths) if verdict.fault}


def flip_a_bit(path):
    status, content = path.stat(), bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_cache_is_found_by_any_file_its_sidecar_a_link_or_a_folder(folder):
    (folder / "loop").symlink_to(folder)
    (folder / "latest.npy").symlink_to("pix_b0004_goals.npy")
    counts = {"pix_b0004_meta.npz": 3, "pix_b0004.provenance.json": 3, "latest.npy": 3, "task_2.zarr": 1, SHARD: 1}
    for name, count in (counts | {"": 5}).items():
        assert [verdict.fault for verdict in verify(folder / name)] == [None] * count, name


def test_each_kind_of_damage_is_found_and_hides_no_other(folder):
    flip_a_bit(folder / "pix_b0004_frames.npy")
    flip_a_bit(folder / "task_2.zarr/data/action/1.0")
    os.truncate(folder / "pix_b0004_goals.npy", 9)
    (folder / "pix_b0004_meta.npz").unlink()
    (folder / SHARD).with_suffix(".provenance.json").write_text("{")
    found = faults(folder)
    assert found.pop("pix_b0004_goals.npy").startswith("it has 9 bytes")
    assert found.pop("run_1-00000-of-00001.provenance.json").startswith("is damaged")
    changed = dict.fromkeys(("pix_b0004_frames.npy", "task_2.zarr"), "its content has changed")
    assert found == changed | {"pix_b0004_meta.npz": "it is missing"}
    files = describe(folder / "pix_b0004_meta.npz")[0]["files"]
    assert (
        "cannot be read" in files["pix_b0004_goals.npy"]["fault"] and "missing" in files["pix_b0004_meta.npz"]["fault"]
    )


def test_what_cannot_be_verified_never_passes(folder):
    (folder / "pix_b0004_mine.npy").touch()
    (folder / "empty").mkdir()
    for name, message in {"pix_b0004_mine.npy": "no sidecar", "empty": "holds none", "gone": "does not exist"}.items():
        with pytest.raises(TrajcacheError, match=message):
            verify(folder / name)
    sidecar = folder / "task_2.provenance.json"
    record = json.loads(sidecar.read_text())
    for change, message in [
        ({"files": {}}, "damaged"),
        ({"files": {"../a": {}}}, "damaged"),
        ({"trajcache_sidecar": 2}, "newer"),
    ]:
        sidecar.write_text(json.dumps(record | change))
        assert message in faults(sidecar)[sidecar.name]


def test_info_gives_arrays_and_origin(folder):
    text = "\n".join(line for description in describe(folder) for line in lines(description))
    for words in ("observations: uint8 (3, 4, 84, 84)", "shuffled: True", "data/head_camera: uint8 (6, 3, 72, 80)"):
        assert words in text
    assert "action: float32 (7, 5)" in text and "env: visual-cube-single-v0" in text


def test_the_commands(folder, trajcache):
    assert trajcache("verify", folder).returncode == 0
    assert json.loads(trajcache("info", "--json", folder).stdout) == describe(folder)
    flip_a_bit(folder / SHARD)
    result = trajcache("verify", folder)
    assert result.returncode == 1 and ".hdf5: FAILED" in result.stdout and result.stderr.startswith("error: 1 of 5")

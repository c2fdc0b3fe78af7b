import gzip
import re
import resource
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from support.atari import (
    NAME,
    assert_holds,
    chunk,
    episode,
    example,
    filtered,
    framed,
    moving_frames,
    png,
    png_of,
    save,
    shard,
    transitions,
    with_crc,
)
from trajcache.atari.build import build_atari_caches, build_atari_sample
from trajcache.errors import TrajcacheError

RECORDS, DATASETS = transitions(40)
FRAME = moving_frames(1)[0]
GOOD = b"".join(framed(example(record)) for record in RECORDS[:35])
NEXT = framed(example(RECORDS[35]))
COLOURS = filtered(np.arange(84 * 84 * 3, dtype=np.uint8).reshape(84, -1), 0)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place:][1:]


def cut_within_next():
    packer = zlib.compressobj(wbits=31)
    return packer.compress(GOOD + NEXT[:50]) + packer.flush(zlib.Z_SYNC_FLUSH)


def refused(convert, content, message, **options):
    with pytest.raises(TrajcacheError, match=re.escape(f"shards/{NAME}: {message}")):
        convert(content, **options)
    assert not [path for path in Path("cache").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "record 0: the shard is empty"),
        (gzip.compress(b""), "record 0: the shard is empty"),
        (b"<html>403", "record 0: not a gzip file, perhaps an error page: it begins b'<html>403'"),
        (GOOD, "record 0: not a gzip file"),
        (gzip.compress(b"Some text that is no TFRecord"), "record 0: the CRC of its length is wrong"),
        (cut_within_next(), "record 35: the file is cut short"),
        (gzip.compress(GOOD)[:-3], "record 35: the file is cut short"),
        (gzip.compress(GOOD + NEXT[:5]), "record 35: the record is cut short"),
        (gzip.compress(GOOD + NEXT[:-1]), "record 35: the record is cut short"),
        (gzip.compress(GOOD) + b"junk", "record 35: the gzip data is followed by something else"),
        (gzip.compress(GOOD) + flipped(gzip.compress(NEXT), -6), "record 35: the gzip data is damaged"),
        (gzip.compress(GOOD + flipped(NEXT, 1)), "record 35: the CRC of its length is wrong"),
        (gzip.compress(GOOD + flipped(NEXT, 99)), "record 35: the CRC of its data is wrong"),
        (gzip.compress(GOOD + with_crc(struct.pack("<Q", 2**60))), "record 35: its stated length, 1,152,921,504,"),
        (gzip.compress(GOOD + framed(b"\xff" * 9)), "record 35: it is not a tf.train.Example"),
        (shard([episode([FRAME], True)]), "record 0: the feature 'o_t' is missing. The shard holds whole episodes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_shard(convert, content, message):
    refused(convert, content, message)


@pytest.mark.parametrize("name", sorted(RECORDS[0]))
def test_a_missing_feature(convert, name):
    record = {key: values for key, values in RECORDS[1].items() if key != name}
    refused(convert, shard([RECORDS[0], record]), f"record 1: the feature {name!r} is missing")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a_t": [1.0]}, "'a_t' must have 1 values in a int64_list, but has 1 in a float_list"),
        ({"r_t": [1.0, 2.0]}, "'r_t' must have 1 values in a float_list, but has 2"),
        ({"o_t": [png(FRAME)] * 3}, "'o_t' must have 4 values in a bytes_list, but has 3"),
    ],
)
def test_a_feature_of_another_shape(convert, change, message):
    refused(convert, shard([RECORDS[0] | change]), f"record 0: the feature {message}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a PNG"),
        (png(FRAME)[:-20], "a broken PNG (cut short)"),
        (flipped(png(FRAME), 70), "a broken PNG (the CRC of its 'IDAT' chunk is wrong)"),
        (flipped(png(FRAME), -14), "a broken PNG (the CRC of its 'IDAT' chunk is wrong)"),
        (png(FRAME)[:33] + chunk(b"IDAT", flipped(png(FRAME)[41:-16], -1)) + chunk(b"IEND", b""), "a broken PNG"),
        (png_of(filtered(FRAME[:80])), "a broken PNG (its pixel data has the wrong length)"),
        (png_of(filtered(FRAME) * 2), "a broken PNG (its pixel data has the wrong length)"),
        (png_of(b"\x05" + filtered(FRAME)[1:]), "a broken PNG (a row names an unknown filter)"),
        (png_of(b"\x05" + filtered(FRAME)[1:], split=True), "a broken PNG"),
        (png_of(filtered(FRAME), colour=3), "a broken PNG (it has no palette)"),
        (png(FRAME[:80]), "a PNG of 84×80 pixels, not 84×84"),
        (png_of(b"", size=(10**6, 10**6)), "a PNG of 1000000×1000000 pixels"),
        (png_of(COLOURS, colour=2, before=chunk(b"sRGB", b"\0")), "a PNG in colour with"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame(convert, monkeypatch, content, cause):
    monkeypatch.setattr("trajcache.atari.transitions._TASK_BYTES", 1)
    record = RECORDS[18] | {"o_tp1": [*RECORDS[18]["o_tp1"][:3], content]}
    refused(convert, shard([*RECORDS[:18], record]), f"record 18: frame 3 of o_tp1 is {cause}", workers=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": [png(FRAME), b"x"]}, "record 1: frame 1 of observations is not a PNG"),
        ({"actions": [1]}, "record 1: the feature 'actions' must have 2 values"),
    ],
)
def test_a_bad_episode(convert, change, message):
    records = [episode([FRAME] * 3, True), episode([FRAME] * 2, True) | change]
    refused(convert, shard(records), message, layout="atari_episodes")


def test_transitions_are_not_episodes(convert):
    message = "record 0: the feature 'observations' is missing. The shard holds transitions"
    refused(convert, shard(RECORDS[:1]), message, layout="atari_episodes")


def test_a_bad_shard_costs_no_earlier_file(convert):
    path = convert(shard(RECORDS))
    with pytest.raises(TrajcacheError):
        convert(cut_within_next())
    assert_holds(path, DATASETS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"games": "Pnog"}, "no Atari game 'Pnog'. Did you mean 'Pong'?"),
        ({"games": "tunning"}, "Did you mean 'tuning'?"),
        ({"shards": "0-9"}, "must be a number or all. List several as"),
        ({"runs": 6}, "atari.runs.0"),
        ({"shards": 100}, "there is no shard 100 of 100"),
        ({"games": "Carnival", "shards": 49, "layout": "atari_episodes_ordered"}, "there is no shard 49 of 49"),
        ({"layout": "ordered"}, "must be one of atari, atari_episodes,"),
        ({"url": "gs://rl_unplugged/atari"}, "must be a folder or an http(s) URL"),
        ({}, f"shards/{NAME}: the shard does not exist"),
    ],
)
def test_a_bad_request(workdir, arguments, message):
    with pytest.raises(TrajcacheError, match=re.escape(message)):
        build_atari_caches(**{"games": "Pong", "url": "shards", **arguments})


def test_the_sample_says_what_it_needs(workdir):
    with pytest.raises(TrajcacheError, match=r"cannot play the sample.*TensorFlow and ale-py"):
        build_atari_sample(python="/bin/false")


def test_a_full_disk(workdir):
    save(f"shards/{NAME}", shard(RECORDS))
    result = subprocess.run(
        [sys.executable, "-B", "-m", "trajcache", "atari", "--task=Pong", "--url=shards", "--dataset-dir=out"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (result.returncode, result.stderr) == (1, f"error: out/{NAME}.hdf5: cannot be written: File too large.\n")
    assert not list(Path("out/Pong").iterdir())

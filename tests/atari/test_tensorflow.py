"""Against TensorFlow's own writer, parser and PNG decoder."""

import gzip

import numpy as np
import pytest

from support.atari import (
    NAME,
    assert_holds,
    example,
    framed,
    moving_frames,
    png,
    read,
    shard,
    transitions,
    unusual_pngs,
)
from support.environments import python_of, run_in
from trajcache.atari.build import build_atari_caches


@pytest.fixture
def home():
    """The real one, for micromamba. No test here looks in ~/.rl_unplugged."""


def by_tensorflow(kind, path):
    run_in("atari-sample", f"import sys, support.atari_tensorflow as t; t.convert_{kind}(*sys.argv[1:])", path, "tf.h5")
    return read("tf.h5")


@pytest.mark.slow
def test_the_sample(snakemake):
    settings = {"games": "breakout", "sample_transitions": 300, "sample_python": python_of("atari-sample")}
    snakemake.write_config(atari=settings)
    snakemake("atari_sample")
    expected = by_tensorflow("transitions", "cache/collected/atari/300_transitions/Breakout/run_1-00000-of-00001")
    assert_holds("cache/atari/sample/Breakout/run_1-00000-of-00001.hdf5", expected)
    assert len(expected["actions"]) == 300
    assert expected["terminals"].any()
    assert len(np.unique(expected["observations"][:, -1], axis=0)) > 100


@pytest.mark.slow
def test_unusual_but_valid_shards(convert):
    frame = moving_frames(1)[0]
    pngs = [content for content, _ in unusual_pngs(frame).values()] + [png(frame, kind) for kind in range(5)]
    records = [record | {"o_t": [content] * 4} for record, content in zip(transitions(len(pngs))[0], pngs, strict=True)]
    members = [gzip.compress(framed(example(record, packed=row % 2))) for row, record in enumerate(records)]
    assert_holds(convert(b"".join(members)), by_tensorflow("transitions", f"shards/{NAME}"))


@pytest.mark.slow
def test_the_environments_have_what_their_jobs_import(workdir, bucket):
    run_in("atari-sample", "import trajcache.workflow.atari_jobs")
    records, datasets = transitions(2)
    records[0]["o_t"][0] = unusual_pngs(datasets["observations"][0, 0])["interlaced"][0]
    bucket.put(NAME, shard(records))
    build = "build_atari_caches('Pong', url=sys.argv[1], existing_shards='none')"
    run_in("atari", f"import sys; from trajcache.atari.build import *; {build}", bucket.url)
    assert_holds(f"cache/atari/{NAME}.hdf5", datasets)


@pytest.mark.slow
def test_a_published_shard(workdir, samples):
    (path,) = build_atari_caches("Asterix", layout="atari_episodes", total_shards=1, url=samples / "atari")
    assert_holds(path, by_tensorflow("episodes", samples / "atari/Asterix/run_1-00000-of-00001"))
    assert read(path)["episode_ends"].tolist() == [1093, 1693]

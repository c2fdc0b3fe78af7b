import os
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from isal import isal_zlib

from support.atari import moving_frames, png, unusual_pngs
from trajcache.atari.frames import FrameCodec
from trajcache.atari.kernels import loading

CHUNK_FRAMES = 64
UNUSUAL = unusual_pngs(moving_frames(1)[0])


def through_codec(pngs):
    codec = FrameCodec(CHUNK_FRAMES)
    codec.decode(pngs)
    chunks = codec.chunks_of(range(len(pngs)))
    assert list(map(isal_zlib.decompress, chunks)) == list(map(zlib.decompress, chunks))
    frames = np.hstack(
        [np.frombuffer(zlib.decompress(chunk), np.uint8).reshape(CHUNK_FRAMES, 21, 84) for chunk in chunks]
    )
    assert not frames[len(pngs) :].any()
    return frames[: len(pngs)]


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 256]), st.sampled_from([0, 0.002, 0.05, 1]), st.booleans())
def test_any_filters_and_pixels_come_through(seed, shades, changing, keeps_filters):
    generator = np.random.default_rng(seed)
    frames, filters = generator.integers(0, shades, (6, 84, 84), np.uint8), generator.integers(0, 5, (6, 84))
    for number in range(1, 6):
        np.copyto(frames[number], frames[number - 1], where=generator.random((84, 84)) >= changing)
    pngs = [png(frame, filters[0 if keeps_filters else number]) for number, frame in enumerate(frames)]
    assert np.array_equal(through_codec(pngs), frames)


@pytest.mark.parametrize("kind", ["noise", "zeros", "lopsided", "every match length", "every distance"])
def test_a_full_chunk_that_is_hard_to_deflate(kind):
    generator, size = np.random.default_rng(0), CHUNK_FRAMES * 21 * 84
    pixels = generator.integers(0, 1 if kind == "zeros" else 256, size)
    if kind == "lopsided":  # Unlimited, Huffman's codes for these would be longer than deflate allows.
        rare = np.repeat(np.arange(18), (1.7 ** np.arange(18)).astype(int) + 1)
        pixels = generator.permutation(np.concatenate([rare, generator.integers(20, 256, size - len(rare))]))
    if kind == "every match length":
        pixels = np.repeat(pixels[:4000], np.arange(4000) % 300 + 1)[:size]
    if kind == "every distance":
        for at in range(16 * 21 * 84, size - 40, 40):
            start = at - generator.choice([1, 2, 4, 8, 12, 16]) * 21 * 84
            pixels[at : at + 40] = pixels[start : start + 40]
    frames = np.tile(pixels.astype(np.uint8).reshape(-1, 21, 84), (1, 4, 1))
    assert np.array_equal(through_codec([png(frame, 0) for frame in frames]), frames)


def test_a_row_is_stored_as_a_copy_of_one_four_rows_earlier():
    frames, codec = np.random.default_rng(0).integers(0, 256, (16, 84, 84), np.uint8), FrameCodec(CHUNK_FRAMES)
    codec.decode([png(frame) for frame in frames])
    assert sum(map(len, codec.chunks_of([*range(16)] * 4))) < 1.1 * frames.size


def test_chunks_are_as_small_as_zlibs_default():
    frames, codec = moving_frames(CHUNK_FRAMES), FrameCodec(CHUNK_FRAMES)
    codec.decode([png(frame) for frame in frames])
    assert sum(map(len, codec.chunks_of(range(CHUNK_FRAMES)))) < 1.15 * len(zlib.compress(frames))


@pytest.mark.parametrize("kind", UNUSUAL)
def test_other_kinds_of_png(kind):
    content, frame = UNUSUAL[kind]
    assert np.array_equal(through_codec([png(frame), content, png(frame)]), [frame] * 3)


def test_compiled_code_is_used_without_numba():
    loading.load_kernels()
    code = "import sys, trajcache.atari.convert, trajcache.atari.frames as f; f.FrameCodec(1); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "tensorflow", "tianshou", "requests", "PIL"} & set(modules)


def test_code_for_another_processor_or_system_is_not_used(monkeypatch):
    def key():
        with pytest.raises(KeyError) as wanted:
            loading.load_kernels.__wrapped__()
        return wanted.value.args

    def unlisted():
        raise RuntimeError("failed to get host cpu features.")

    monkeypatch.setattr(loading, "_machine_code", lambda _, key: {}[key])
    keys, system = {key(), key()}, loading.llvm.get_process_triple().split("-")[0] + "-unknown-freebsd"
    others = {"process_triple": lambda: system, "host_cpu_name": lambda: "", "host_cpu_features": unlisted}
    for name, other in others.items():
        monkeypatch.setattr(loading.llvm, f"get_{name}", other)
        keys.add(key())
    assert len(keys) == 4


def test_code_is_kept_for_a_read_only_install_and_checked_when_read(tmp_path, monkeypatch):
    compiled = []
    monkeypatch.setattr("trajcache.atari.kernels.compiling.compile_kernels", lambda _: compiled.append(1) or b"code")
    monkeypatch.setattr(loading, "_SOURCES", loading.Path(os.devnull))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert [loading._machine_code(None, "key") for _ in range(2)] == [b"code"] * 2
    (kept,) = (tmp_path / "trajcache").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert loading._machine_code(None, "key") == b"code"
    assert len(compiled) == 2

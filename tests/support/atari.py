"""Write RL Unplugged shards from the formats' specifications, with neither TensorFlow nor protobuf."""

import gzip
import struct
import zlib
from pathlib import Path

import google_crc32c
import h5py
import numpy as np

NAME = "Pong/run_1-00000-of-00100"
PASSES = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))


def moving_frames(count, seed=0):
    """Sprites that wander over a still, textured background."""
    generator = np.random.default_rng(seed)
    frames = np.tile(generator.choice([20, 20, 87, 200], (21, 12)).repeat(4, 0).repeat(7, 1), (count, 1, 1))
    for sprite in generator.integers(0, 256, (3, 6, 5)):
        places = (generator.integers(0, 78, 2) + generator.integers(-2, 3, (count, 2)).cumsum(0)) % 80
        for frame, (y, x) in zip(frames, places, strict=True):
            frame[y : y + 6, x : x + 5] = sprite[: 84 - y]
    return frames.astype(np.uint8)


def filtered(rows, filters=1):
    """`filters` is one for all rows, or one for each. Any but 0 takes a byte for a pixel."""
    padded = np.pad(rows.astype(np.int16), ((1, 0), (1, 0)))
    left, above, corner = padded[1:, :-1], padded[:-1, 1:], padded[:-1, :-1]
    neighbours = np.stack([left, above, corner])
    paeth = np.choose(np.abs(left + above - corner - neighbours).argmin(0), neighbours)
    filters = np.broadcast_to(filters, len(rows))[:, None]
    predicted = np.choose(filters, [0, left, above, (left + above) // 2, paeth])
    return np.hstack([filters, rows - predicted]).astype(np.uint8).tobytes()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_of(data, size=(84, 84), depth=8, colour=0, interlaced=0, before=b"", split=False):
    stream = zlib.compress(data, 1)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, colour, 0, 0, interlaced))
    pixels = b"".join(chunk(b"IDAT", part) for part in ([stream[:9], stream[9:]] if split else [stream]))
    return b"\x89PNG\r\n\x1a\n" + header + before + pixels + chunk(b"IEND", b"")


def png(frame, filters=1):
    return png_of(filtered(frame, filters), frame.shape[::-1])


def unusual_pngs(frame):
    """Valid PNGs of other kinds, each with the grey pixels that it stands for."""

    def rows(*channels):
        return filtered(np.stack(channels, -1).reshape(84, -1), 0)

    noise, plain = np.random.default_rng(0).integers(0, 256, (84, 84), np.uint8), filtered(frame)
    colours = np.stack([frame, noise, frame.T], -1)
    grey = (colours @ [9797, 19234, 3737] >> 15).astype(np.uint8)
    palette = chunk(b"PLTE", bytes(255 - entry for entry in range(256) for _ in range(3)))
    interlaced = b"".join(filtered(frame[y::down, x::across], 4) for x, y, across, down in PASSES)
    return {
        "two IDATs": (png_of(plain, split=True), frame),
        "a comment": (png_of(plain, before=chunk(b"tEXt", b"Title\0Pong")), frame),
        "gamma": (png_of(plain, before=chunk(b"gAMA", struct.pack(">I", 45455))), frame),
        "a transparent grey": (png_of(plain, before=chunk(b"tRNS", b"\0\x14")), frame),
        "interlaced": (png_of(interlaced, interlaced=1), frame),
        "16 bits": (png_of(rows(frame, noise), depth=16), frame),
        "4 bits": (png_of(filtered(frame[:, ::2] & 240 | frame[:, 1::2] >> 4, 0), depth=4), (frame >> 4) * 17),
        "1 bit": (png_of(filtered(np.packbits(frame > 80, 1), 0), depth=1), (frame > 80) * np.uint8(255)),
        "alpha": (png_of(rows(frame, noise), colour=4), frame),
        "16 bits with alpha": (png_of(rows(frame, noise, noise, noise), depth=16, colour=4), frame),
        "palette": (png_of(plain, colour=3, before=palette), 255 - frame),
        "palette with alpha": (png_of(plain, colour=3, before=palette + chunk(b"tRNS", bytes(range(99)))), 255 - frame),
        "grey as RGB": (png_of(rows(frame, frame, frame), colour=2), frame),
        "grey as 16-bit RGB": (png_of(rows(*[frame, noise] * 3), depth=16, colour=2), frame),
        "RGB": (png_of(rows(frame, noise, frame.T), colour=2), grey),
        "RGBA": (png_of(rows(frame, noise, frame.T, noise), colour=6), grey),
    }


def _varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, data):
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def example(features, packed=True):
    entries = []
    for name, values in features.items():
        if isinstance(values[0], bytes):
            feature = _field(1, b"".join(_field(1, value) for value in values))
        else:
            is_float = isinstance(values[0], float)
            items = [struct.pack("<f", value) if is_float else _varint(value) for value in values]
            tag = b"\x0d" if is_float else b"\x08"
            feature = _field(2 if is_float else 3, _field(1, b"".join(items)) if packed else tag + tag.join(items))
        entries.append(_field(1, _field(1, name.encode()) + _field(2, feature)))
    return _field(1, b"".join(entries))


def with_crc(data):
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(record):
    return with_crc(struct.pack("<Q", len(record))) + with_crc(record)


def shard(records, packed=True):
    return gzip.compress(b"".join(framed(example(features, packed)) for features in records), 1, mtime=0)


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def transitions(count, seed=0):
    """The records' features, and the datasets that they should become."""
    generator, frames = np.random.default_rng(seed), moving_frames(count + 4, seed)
    pngs = [png(frame) for frame in frames]
    stacks = generator.permutation(count)[:, None] + np.arange(4)
    datasets = {
        "observations": frames[stacks],
        "next_observations": frames[stacks + 1],
        "actions": generator.integers(0, 18, count),
        "next_actions": generator.integers(0, 18, count),
        "rewards": generator.integers(-1, 2, count).astype(np.float32),
        "terminals": np.arange(count) % 7 == 0,
        "episode_ids": generator.integers(-(2**63), 2**63, count),
        "episode_returns": generator.normal(size=count).astype(np.float32),
    }
    records = []
    for row, stack in enumerate(stacks):
        features = {
            "o_t": [pngs[frame] for frame in stack],
            "o_tp1": [pngs[frame + 1] for frame in stack],
            "a_t": [int(datasets["actions"][row])],
            "a_tp1": [int(datasets["next_actions"][row])],
            "r_t": [float(datasets["rewards"][row])],
            "d_t": [1.0 - float(datasets["terminals"][row])],
            "episode_id": [int(datasets["episode_ids"][row])],
            "episode_return": [float(datasets["episode_returns"][row])],
        }
        records.append({str(name): features[name] for name in generator.permutation(list(features))})
    return records, datasets


def episode(frames, is_terminal, **features):
    steps = range(len(frames))
    return {
        "observations": [png(frame) for frame in frames],
        "actions": [step % 6 for step in steps],
        "unclipped_rewards": [50.0 * (step % 2) for step in steps],
        "clipped_rewards": [1.0 * (step % 2) for step in steps],
        "discounts": [1.0] * (len(frames) - 1) + [1.0 - is_terminal],
        **features,
    }


def read(path):
    with h5py.File(path) as file:
        return {name: dataset[:] for name, dataset in file.items()}


def assert_holds(path, datasets):
    found = read(path)
    assert sorted(found) == sorted(datasets)
    for name, values in datasets.items():
        assert found[name].dtype == values.dtype, name
        assert np.array_equal(found[name], values), name

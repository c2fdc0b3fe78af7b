import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.files import pieces, snapshot
from support.plain import load_pixels, plain_pixels
from trajcache.errors import TrajcacheError
from trajcache.ogbench.certification import sample_frames
from trajcache.ogbench.pack import Span
from trajcache.ogbench.pixels import build_pixel_cache
from trajcache.render.certify import FrameError
from trajcache.render.pieces import PieceFolder


@given(st.lists(st.integers(1, 9)), st.integers(1, 40))
def test_a_sample_is_of_different_frames_that_exist(lengths, count):
    spans = [Span(str(number), 5, 5 + length) for number, length in enumerate(lengths)]
    sample = sample_frames(spans, count)
    assert len(set(sample)) == len(sample) == min(count, sum(lengths))
    assert all(0 <= frame < span.frames for span, frame in sample)


@pytest.mark.slow
def test_a_fast_cache_is_certified_and_shares_no_piece_with_an_exact_one(release):
    build_pixel_cache(3, root=release.root)
    exact_pieces = pieces()
    build_pixel_cache(3, root=release.root, renderer="fast")
    assert len(pieces()) == 2 * len(exact_pieces)
    built, plain = load_pixels("cache", 3), plain_pixels(release.root, 3)
    finals = [2, 4, 5]
    error = FrameError.between(built["frames"], plain["frames"])
    error += FrameError.between(built["goals"][finals], plain["goals"][finals])
    certificate = json.loads(Path("cache/pix_b0003.provenance.json").read_text())["certificate"]
    assert certificate == error.to_json()
    assert error.passes and error.total_error > 0

    piece = min(pieces().keys() - exact_pieces.keys(), key=lambda path: path.stat().st_size)
    folder = PieceFolder(piece.parent, (64, 64, 3))
    folder.write(piece.stem, [block // 2 for block in folder.blocks(piece.stem, 2)])
    before = snapshot("cache")
    with pytest.raises(TrajcacheError, match="too far from the environment's"):
        build_pixel_cache(3, root=release.root, renderer="fast", force=True)
    assert snapshot("cache") == before

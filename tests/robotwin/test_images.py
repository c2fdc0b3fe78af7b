import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.robotwin import jpeg
from trajcache.robotwin.images import decode_jpeg

STORED = jpeg(np.zeros((8, 16, 3), np.uint8), marked=True)
SIZE = STORED.index(b"\xff\xc0") + 5


def test_an_absurd_size_is_refused_before_decoding():
    with pytest.raises(ValueError, match="it claims 30000×20000 pixels"):
        decode_jpeg(STORED[:SIZE] + (20000).to_bytes(2, "big") + (30000).to_bytes(2, "big") + STORED[SIZE + 4 :])


@given(st.integers(0, len(STORED) - 1), st.binary(max_size=2))
def test_damage_raises_nothing_but_value_error(place, noise):
    with contextlib.suppress(ValueError):
        assert decode_jpeg(STORED[:place] + noise + STORED[place + 1 :]).shape[2] == 3

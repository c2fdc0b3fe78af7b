"""Frames as the page embeds them."""

import base64
import io
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray
from PIL import Image

# Up to here a frame keeps every pixel.
_LOSSLESS_SIDE = 96
_LARGEST_SIDE = 224

Mark = Literal["", "goal", "fault"]


@dataclass(frozen=True)
class Tile:
    label: str
    #: A WebP file in base64. None if the frame cannot be read.
    image: str | None = None
    mark: Mark = ""
    size: tuple[int, int] = (1, 1)
    is_exact: bool = False


@dataclass(frozen=True)
class Strip:
    title: str
    note: str
    tiles: list[Tile]


def tile(label: object, pixels: NDArray[Any] | None, mark: Mark = "") -> Tile:
    """`pixels` are height × width, with or without channels after them."""
    if pixels is None:
        return Tile(str(label), mark=mark)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).convert("RGB")
    is_exact = max(image.size) <= _LOSSLESS_SIDE
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    image.save(file := io.BytesIO(), "webp", lossless=is_exact, quality=20 if is_exact else 75, method=2)
    return Tile(str(label), base64.b64encode(file.getvalue()).decode(), mark, image.size, is_exact)

"""Decode the images that are stored inside a table."""

import collections
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image, UnidentifiedImageError

from trajcache.lerobot.parquet import batches, open_table
from trajcache.lerobot.ranges import Ranges, merged


def scan_images(
    path: Path, cameras: list[str], part: int, parts: int, progress: Callable[[int], None]
) -> dict[str, Any]:
    """Of one of `parts` stretches of its rows. Reading those before it costs little beside decoding.

    `images` lists the camera, the outcome (a size, or an error's text) and the rows that have it.
    """
    table = open_table(path)
    rows: dict[tuple[str, Any], Ranges] = collections.defaultdict(list)
    total = table.metadata.num_rows
    first, last = total * part // parts, total * (part + 1) // parts
    position = 0
    for batch in batches(table, [camera for camera in cameras if camera in table.schema_arrow.names]):
        start = max(first - position, 0)
        own = batch.slice(start, max(last - position - start, 0))
        for camera, column in zip(own.schema.names, own.columns, strict=True):
            for row, image in enumerate(column.to_pylist(), position + start):
                rows[camera, _decode(image)].append([row, row + 1])
        position += len(batch)
        progress(len(own) * own.num_columns)
        if position >= last:
            break
    return {"images": [[camera, outcome, merged(ranges)] for (camera, outcome), ranges in rows.items()]}


def _decode(image: Any) -> tuple[int, int, int] | str:
    content = image.get("bytes") if isinstance(image, dict) else None
    if not content:
        return "the table does not hold its bytes"
    try:
        with Image.open(io.BytesIO(content)) as opened:
            opened.load()
            return opened.height, opened.width, len(opened.getbands())
    except UnidentifiedImageError:
        return "its format is not recognised"
    except Exception as error:  # Pillow's readers raise many kinds.
        return str(error).partition(" (")[0][:100] or type(error).__name__

"""The records of a gzipped TFRecord file. Each is a length, its CRC, the data and their CRC."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import google_crc32c
from isal import isal_zlib

MEGABYTE = 1_000_000

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_FORMAT = 31
_READ_BYTES = 1 << 16
_INFLATE_BYTES = 1 << 18


class RecordError(Exception):
    """Arguments: the record's number, from 0, and what is wrong with it."""


class _StreamError(Exception):
    pass


def read_records(
    path: Path, longest: int, on_read: Callable[[int], None], on_join: Callable[[], None]
) -> Iterator[bytes]:
    """`on_read` is told of each further megabyte that has been read, and `on_join` of each further gzip member."""
    number = 0
    try:
        with path.open("rb") as file:
            for record in _split(_inflate(file, on_read, on_join), longest):
                yield record
                number += 1
    except _StreamError as error:
        raise RecordError(number, str(error)) from None
    except isal_zlib.error as error:  # type: ignore[misc]
        raise RecordError(number, f"the gzip data is damaged in this record or soon after it ({error})") from None
    except OSError as error:
        raise RecordError(number, f"the file cannot be read: {error.strerror}") from None
    if not number:
        raise RecordError(0, "the shard is empty")


def _inflate(file: BinaryIO, on_read: Callable[[int], None], on_join: Callable[[], None]) -> Iterator[bytes]:
    """Not gzip.open, which withholds what precedes a cut, so that the record's number would be off."""
    unread, has_begun, megabytes = b"", False, 0
    while unread := unread + file.read(_READ_BYTES if len(unread) < len(_GZIP_MAGIC) else 0):
        if not unread.startswith(_GZIP_MAGIC):
            what = "the gzip data is followed by something else" if has_begun else "not a gzip file"
            raise _StreamError(f"{what}, perhaps an error page: it begins {unread[:60]!r}")
        if has_begun:
            on_join()
        member, has_begun = isal_zlib.decompressobj(_GZIP_FORMAT), True
        while not member.eof:
            unread = unread or file.read(_READ_BYTES)
            block = member.decompress(unread, _INFLATE_BYTES)
            if not (unread or block or member.eof):
                raise _StreamError("the file is cut short")
            unread = member.unused_data if member.eof else member.unconsumed_tail
            if file.tell() // MEGABYTE > megabytes:
                megabytes += 1
                on_read(1)
            yield block


def _split(blocks: Iterator[bytes], longest: int) -> Iterator[bytes]:
    waiting: list[bytes] = []
    held, needed = 0, _HEADER.size
    for block in blocks:
        waiting.append(block)
        held += len(block)
        if held < needed:
            continue
        data, start = b"".join(waiting), 0
        waiting.clear()
        while held - start >= (needed := _HEADER.size):
            length, length_crc = _HEADER.unpack_from(data, start)
            if _masked_crc(data[start : start + 8]) != length_crc:
                raise _StreamError("the CRC of its length is wrong: the file is damaged, or is no TFRecord")
            if length > longest:
                raise _StreamError(
                    f"its stated length, {length:,} bytes, is past the limit of {longest:,} for this layout "
                    "(atari.layout, or --layout)"
                )
            end = start + _HEADER.size + length
            if held - start < (needed := _HEADER.size + length + _FOOTER.size):
                break
            record = data[start + _HEADER.size : end]
            if _masked_crc(record) != _FOOTER.unpack_from(data, end)[0]:
                raise _StreamError("the CRC of its data is wrong")
            yield record
            start += needed
        waiting.append(data[start:])
        held -= start
    if held:
        raise _StreamError("the record is cut short")


def _masked_crc(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

"""A deflate (RFC 1951) encoder for runs of the same strip of 84×84 frames.

General encoders search for matches by hashing. In these frames the good ones are at known distances (the pixel to the
left, the row above, the frames before), so trying just those is both quicker and tighter.
"""

from trajcache.atari.kernels.memory import Pointer, highest_bit, inlined, match_length, store_word
from trajcache.atari.kernels.sizes import SIDE, STRIP_BYTES, TABLE_WORDS

#: Each distance, and roughly the bits that a match at it takes.
_CANDIDATES = (
    (1, 10),
    (SIDE, 14),
    *((frames * STRIP_BYTES, bits) for frames, bits in ((1, 17), (2, 18), (4, 19), (8, 20), (12, 21), (16, 21))),
)
#: Roughly the bits that a byte takes if it is in no match.
_SAVING = 5
_NO_DISTANCE = len(_CANDIDATES)

_SHORTEST_MATCH, _LONGEST_MATCH = 3, 258
_END_OF_BLOCK = 256
_LENGTH_SYMBOLS, _DISTANCE_SYMBOLS = 286, 30
_SYMBOLS = _LENGTH_SYMBOLS + _DISTANCE_SYMBOLS
_LONGEST_CODE = 15

# A token is a pair of entries: a byte and no distance, or a length and one of the distances.
_FIRST_LENGTH = 256 - _SHORTEST_MATCH
_FIRST_DISTANCE = 512
_ENTRIES = _FIRST_DISTANCE + len(_CANDIDATES)

# The tables in the scratch memory: by entry, by symbol, and by node of a Huffman tree. The tokens follow them.
_USES, _ENTRY_BITS, _ENTRY_WIDTHS, _COUNTS, _CODES, _WIDTHS, _WEIGHTS, _PARENTS = range(
    0, TABLE_WORDS, TABLE_WORDS // 8
)


@inlined
def _symbol_of(entry: int) -> tuple[int, int, int]:
    """The entry's symbol, the number of extra bits after it, and their value."""
    if entry < 256:
        return entry, 0, 0
    if entry == _FIRST_LENGTH + _LONGEST_MATCH:
        return _LENGTH_SYMBOLS - 1, 0, 0
    if entry < _FIRST_DISTANCE:
        first, value, group = _END_OF_BLOCK + 1, entry - 256, 4
    else:
        first, value, group = _LENGTH_SYMBOLS, _CANDIDATES[entry - _FIRST_DISTANCE][0] - 1, 2
    extra = highest_bit(value | group) - highest_bit(group)
    return first + group * extra + (value >> extra), extra, value & ((1 << extra) - 1)


@inlined
def _best_match(data: Pointer, at: int, limit: int) -> int:
    """The match that saves the most bits, as `saving << 12 | choice << 9 | length`."""
    best = 0
    for choice, (distance, cost) in enumerate(_CANDIDATES):
        if at >= distance:
            length = match_length(data, at, at - distance, limit)
            best = max(best, (length * _SAVING - cost) << 12 | choice << 9 | length)
            if length == _LONGEST_MATCH:
                break
    return best


@inlined
def _list_tokens(data: Pointer, size: int, scratch: Pointer) -> int:
    """Return the end of the list."""
    at, end = 0, TABLE_WORDS
    while at < size:
        best = _best_match(data, at, min(_LONGEST_MATCH, size - at))
        length, byte = best & 511, data[at] + 0
        is_match = length >= _SHORTEST_MATCH
        first = _FIRST_LENGTH + length if is_match else byte
        second = _FIRST_DISTANCE + (best >> 9 & 7 if is_match else _NO_DISTANCE)
        scratch[end] = first << 10 | second
        scratch[_USES + first] += 1
        scratch[_USES + second] += 1
        at, end = at + (length if is_match else 1), end + 1
    return end


@inlined
def _choose_widths(scratch: Pointer, first: int, stop: int, floor: int) -> int:
    """Huffman's algorithm on the symbols that occur, each counted at least `floor` times. Return the widest code."""
    leaves = 0
    for symbol in range(first, stop):
        if scratch[_COUNTS + symbol]:
            # Sorted by insertion. The low bits of a leaf's weight say which symbol it is.
            place, weight = _WEIGHTS + leaves, max(scratch[_COUNTS + symbol], floor) << 9 | symbol
            while place > _WEIGHTS and scratch[place - 1] > weight:
                scratch[place] = scratch[place - 1]
                place -= 1
            scratch[place] = weight
            leaves += 1
    leaf, branch, root = 0, leaves, 2 * leaves - 2
    for node in range(leaves, root + 1):
        scratch[_WEIGHTS + node] = 0
        for _ in range(2):
            if leaf < leaves and (branch == node or scratch[_WEIGHTS + leaf] < scratch[_WEIGHTS + branch]):
                child, leaf = leaf, leaf + 1
            else:
                child, branch = branch, branch + 1
            scratch[_WEIGHTS + node] += scratch[_WEIGHTS + child] & ~511
            scratch[_PARENTS + child] = node
    scratch[_PARENTS + root] = widest = 0
    for node in range(root - 1, -1, -1):  # Each node's parent is replaced by its depth.
        scratch[_PARENTS + node] = depth = scratch[_PARENTS + scratch[_PARENTS + node]] + 1
        if node < leaves:
            scratch[_WIDTHS + (scratch[_WEIGHTS + node] & 511)] = depth
            widest = max(widest, depth)
    return widest


@inlined
def _reversed(code: int, width: int) -> int:
    result = 0
    for bit in range(width):
        result = result << 1 | (code >> bit) & 1
    return result


@inlined
def _choose_codes(scratch: Pointer, first: int, stop: int) -> None:
    floor = 1
    while _choose_widths(scratch, first, stop, floor) > _LONGEST_CODE:
        floor *= 2
    code = 0
    for width in range(1, _LONGEST_CODE + 1):
        for symbol in range(first, stop):
            if scratch[_WIDTHS + symbol] == width:
                scratch[_CODES + symbol] = _reversed(code, width)
                code += 1
        code <<= 1


@inlined
def _put(out: Pointer, stream: tuple[int, int], bits: int, width: int) -> tuple[int, int]:
    """`stream` is the number of bits written so far, and those of them that do not fill a byte."""
    written, pending = stream
    pending |= bits << (written & 7)
    store_word(out, written >> 3, pending)
    return written + width, pending >> (((written & 7) + width) & ~7)


def deflate(data: Pointer, size: int, out: Pointer, scratch: Pointer) -> int:
    """Write one final block, and return its size. `scratch` has TABLE_WORDS words, and one more for each byte."""
    for place in range(TABLE_WORDS):
        scratch[place] = 0
    end = _list_tokens(data, size, scratch)

    # Each alphabet needs two symbols for its code to be complete.
    for symbol in (0, _END_OF_BLOCK, _LENGTH_SYMBOLS, _LENGTH_SYMBOLS + 1):
        scratch[_COUNTS + symbol] = 1
    for entry in range(_ENTRIES):
        scratch[_COUNTS + _symbol_of(entry)[0]] += scratch[_USES + entry]
    for first, stop in ((0, _LENGTH_SYMBOLS), (_LENGTH_SYMBOLS, _SYMBOLS)):
        _choose_codes(scratch, first, stop)
    for entry in range(_ENTRIES):
        symbol, extra, value = _symbol_of(entry)
        scratch[_ENTRY_BITS + entry] = scratch[_CODES + symbol] | value << scratch[_WIDTHS + symbol]
        scratch[_ENTRY_WIDTHS + entry] = scratch[_WIDTHS + symbol] + extra

    # The header lists every symbol's width in four bits: of its own 19 symbols, the first three, for runs, are unused.
    stream = _put(out, (0, 0), 0b101 | (_LENGTH_SYMBOLS - 257) << 3 | (_DISTANCE_SYMBOLS - 1) << 8 | 15 << 13, 17)
    for place in range(19):
        stream = _put(out, stream, 0 if place < 3 else 4, 3)
    for symbol in range(_SYMBOLS):
        stream = _put(out, stream, _reversed(scratch[_WIDTHS + symbol], 4), 4)

    for place in range(TABLE_WORDS, end):
        first, second = scratch[place] >> 10, scratch[place] & 1023
        width = scratch[_ENTRY_WIDTHS + first]
        bits = scratch[_ENTRY_BITS + first] | scratch[_ENTRY_BITS + second] << width
        stream = _put(out, stream, bits, width + scratch[_ENTRY_WIDTHS + second])
    written, _ = _put(out, stream, scratch[_CODES + _END_OF_BLOCK], scratch[_WIDTHS + _END_OF_BLOCK])
    return (written + 7) >> 3

"""What the kernels and their callers agree on."""

SIDE = 84
FRAME_BYTES = SIDE * SIDE
#: A chunk holds one horizontal strip of each of its frames, so that deflate's 32 kB window reaches 18 frames back.
STRIPS = 4
STRIP_SHAPE = (SIDE // STRIPS, SIDE)
STRIP_BYTES = FRAME_BYTES // STRIPS
#: A frame as a PNG stores it: each row follows a byte that names its filter.
FILTERED_BYTES = SIDE * (SIDE + 1)
#: Bytes that a kernel takes at once. It may read or write this far past the end of a buffer's contents.
VECTOR = 32
#: Words of the encoder's scratch memory that hold its tables.
TABLE_WORDS = 8 * 1024

"""Find the arrays in a pickle without loading it.

This interprets the opcodes of protocols 2 to 5 itself, and steps over each array's bytes. Nothing that a pickle names
is imported or called: a name is only a key of `_BUILDERS`, so no pickle can run code.
"""

import math
import os
import pickletools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# A frame has under a thousand. Each takes a microsecond and some memory.
MAX_OPCODES = 1_000_000

_WINDOW_BYTES = 4096
_LONGEST_TEXT = 1024
_MAX_AXES = 32
# No builder takes as many.
_MAX_ARGUMENTS = 6


class PickleError(Exception):
    """The cause, as the end of a sentence about the file."""


@dataclass(frozen=True)
class Span:
    """Bytes that were stepped over."""

    start: int
    size: int
    #: Protocol 2 has no bytes: it writes each one as a character, in UTF-8.
    is_text: bool = False


@dataclass
class Dtype:
    code: str
    byte_order: str = "="


@dataclass
class Array:
    """An array, a numpy scalar or a float. `shape` is in the order of the bytes, and `axes` transposes it."""

    data: Span | bytes = b""
    dtype: str = "|u1"
    shape: tuple[int, ...] = (0,)
    axes: tuple[int, ...] = (0,)


def parse(descriptor: int) -> tuple[Any, list[Span], int]:
    """Return the content, what was stepped over, and where the pickle ends.

    The content is dicts with text keys, sequences, `Array`s and plain values. It follows from the bytes outside the
    spans alone.
    """
    parser = _Parser(descriptor)
    try:
        return parser.run(), parser.spans, parser.position
    except (LookupError, TypeError, ValueError, AttributeError):
        raise PickleError(f"is damaged: it makes no sense as a pickle at byte {parser.position}") from None


def _dtype(code: str, *_: Any) -> Dtype:
    if code.startswith("O"):
        raise PickleError("holds an array of dtype object, which is refused: only arrays of plain values are read")
    return Dtype(code)


def _array(data: Any, dtype: Dtype, shape: Any, order: str = "C", axes: Any = None) -> Array:
    if len(shape) > _MAX_AXES or not all(isinstance(length, int) and length >= 0 for length in shape):
        raise ValueError
    shape, straight = tuple(shape), tuple(range(len(shape)))
    if order == "F":
        shape, axes = shape[::-1], straight[::-1]
    if axes is not None and not (all(isinstance(axis, int) for axis in axes) and tuple(sorted(axes)) == straight):
        raise ValueError
    size = data.size if isinstance(data, Span) else memoryview(data).nbytes
    if numbers := re.fullmatch(r"[biufc](\d\d?)", dtype.code):
        needed = math.prod(shape) * int(numbers[1])
        if not needed <= size <= needed * (2 if isinstance(data, Span) and data.is_text else 1):
            raise PickleError(f"is damaged: an array of shape {shape} and dtype {dtype.code} has {size} bytes")
    return Array(data, dtype.byte_order + dtype.code, shape, tuple(axes or straight))


def _set_state(target: Any, state: Any) -> None:
    match target, state:
        case Dtype(), (_, str(byte_order), *_):
            target.byte_order = byte_order
        case Array(), (_, shape, dtype, is_fortran, data):
            vars(target).update(vars(_array(data, dtype, shape, "F" if is_fortran else "C")))
        case _:
            raise TypeError


def _sequence(items: Any = ()) -> Any:
    return items


_BUILDERS: dict[str, Callable[..., Any] | None] = {
    "numpy.ndarray": None,  # Only ever an argument of _reconstruct.
    "numpy.dtype": _dtype,
    "_codecs.encode": lambda text, _: text if isinstance(text, Span) else text.encode("latin-1"),
    "collections.OrderedDict": lambda: {},
}
for _core in ("numpy.core", "numpy._core"):
    _BUILDERS[f"{_core}.multiarray._reconstruct"] = lambda *_: Array()
    _BUILDERS[f"{_core}.multiarray.scalar"] = lambda dtype, data: _array(data, dtype, ())
    _BUILDERS[f"{_core}.numeric._frombuffer"] = _array
for _builtins in ("builtins", "__builtin__"):
    _BUILDERS.update({f"{_builtins}.{name}": _sequence for name in ("set", "frozenset", "bytearray")})
    _BUILDERS[f"{_builtins}.bytes"] = lambda: b""


def _builder(module: str, name: str) -> Callable[..., Any] | None:
    if not isinstance(module, str) or not isinstance(name, str):
        raise TypeError
    if (full_name := f"{module}.{name}") not in _BUILDERS:
        raise PickleError(
            f"asks for {full_name!r:.200}, which is refused: a frame may hold only numpy arrays and plain containers, "
            "because anything else could run code"
        )
    return _BUILDERS[full_name]


def _set_items(target: dict[str, Any], items: list[Any]) -> None:
    # No other key is ever looked up, and hashing a crafted one could take for ever.
    target.update((key, value) for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str))


def _argument_width(opcode: pickletools.OpcodeInfo) -> int:
    """The bytes of the number after an opcode: its argument, or the argument's length."""
    widths = {"TAKEN_FROM_ARGUMENT1": 1, "TAKEN_FROM_ARGUMENT4": 4, "TAKEN_FROM_ARGUMENT4U": 4}
    widths |= {"TAKEN_FROM_ARGUMENT8U": 8, "UP_TO_NEWLINE": 0}
    code = opcode.arg.n if opcode.arg else 0
    return {getattr(pickletools, name): width for name, width in widths.items()}.get(code, code)


_OPCODES = {ord(opcode.code): (opcode.name, _argument_width(opcode)) for opcode in pickletools.opcodes}


class _Parser:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._size = descriptor, os.fstat(descriptor).st_size
        self._window, self._window_start = b"", 0
        self.position = 0
        self.spans: list[Span] = []

    def run(self) -> Any:
        if self._take(1) != b"\x80" or not 2 <= self._take(1)[0] <= 5:
            raise PickleError("is not a pickle of protocol 2 to 5")
        stack: list[Any] = []
        below_marks: list[list[Any]] = []
        memo: dict[int, Any] = {}
        for _ in range(MAX_OPCODES):
            name, width = _OPCODES[self._take(1)[0]]
            number = int.from_bytes(self._take(width), "little", signed=name == "BININT") if width else 0
            match name:
                case "MEMOIZE":
                    memo[len(memo)] = stack[-1]
                case "BINPUT" | "LONG_BINPUT":
                    memo[number] = stack[-1]
                case "BINGET" | "LONG_BINGET":
                    stack.append(memo[number])
                case "BININT1" | "BININT2" | "BININT":
                    stack.append(number)
                case "TUPLE1" | "TUPLE2" | "TUPLE3":
                    stack.append([stack.pop() for _ in range(int(name[-1]))][::-1])
                case "MARK":
                    below_marks.append(stack)
                    stack = []
                case "TUPLE" | "FROZENSET":
                    items, stack = stack, below_marks.pop()
                    stack.append(items)
                case "REDUCE":
                    arguments = stack.pop()
                    stack[-1] = stack[-1](*arguments[:_MAX_ARGUMENTS])
                case "BUILD":
                    state = stack.pop()
                    _set_state(stack[-1], state)
                case "SHORT_BINBYTES" | "BINBYTES" | "BINBYTES8" | "BYTEARRAY8":
                    stack.append(self._skip(number))
                case "SHORT_BINUNICODE" | "BINUNICODE" | "BINUNICODE8":
                    is_long = number > _LONGEST_TEXT
                    stack.append(
                        self._skip(number, is_text=True) if is_long else self._take(number).decode(errors="replace")
                    )
                case "NONE" | "NEWTRUE" | "NEWFALSE":
                    stack.append(None if name == "NONE" else name == "NEWTRUE")
                case "BINFLOAT":
                    self.position -= width
                    stack.append(Array(self._skip(width), ">f8", (), ()))
                case "LONG1":
                    stack.append(int.from_bytes(self._take(number), "little", signed=True))
                case "EMPTY_DICT":
                    stack.append({})
                case "EMPTY_LIST" | "EMPTY_TUPLE" | "EMPTY_SET":
                    stack.append([])
                case "APPEND":
                    item = stack.pop()
                    stack[-1].append(item)
                case "APPENDS" | "ADDITEMS":
                    items, stack = stack, below_marks.pop()
                    stack[-1].extend(items)
                case "SETITEM":
                    value, key = stack.pop(), stack.pop()
                    _set_items(stack[-1], [key, value])
                case "SETITEMS":
                    items, stack = stack, below_marks.pop()
                    _set_items(stack[-1], items)
                case "GLOBAL":
                    stack.append(_builder(self._line(), self._line()))
                case "STACK_GLOBAL":
                    attribute = stack.pop()
                    stack[-1] = _builder(stack[-1], attribute)
                case "FRAME":
                    pass
                case "STOP":
                    return stack.pop()
                case _:
                    raise PickleError(
                        f"uses the opcode {name} before byte {self.position}, which is refused: numpy arrays and plain "
                        "containers do not need it"
                    )
        raise PickleError(f"has more than {MAX_OPCODES:,} opcodes, far too many for a frame of arrays")

    def _take(self, size: int) -> bytes:
        offset = self.position - self._window_start
        if offset + size > len(self._window):
            self._window_start, offset = self.position, 0
            self._window = os.pread(self._descriptor, _WINDOW_BYTES, self.position)
            if len(self._window) < size:
                raise self._truncated()
        self.position += size
        return self._window[offset : offset + size]

    def _line(self) -> str:
        line = bytearray()
        while (byte := self._take(1)) != b"\n" and len(line) < _LONGEST_TEXT:
            line += byte
        return line.decode(errors="replace")

    def _skip(self, size: int, *, is_text: bool = False) -> Span:
        if self.position + size > self._size:
            raise self._truncated()
        self.spans.append(Span(self.position, size, is_text))
        self.position += size
        return self.spans[-1]

    def _truncated(self) -> PickleError:
        return PickleError(f"is truncated: it ends after {self._size:,} bytes, in the middle of the pickle")

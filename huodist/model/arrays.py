"""Flat arrays: their types, conversions between NumPy and Arrow, and tests for families of Arrow types.

`pa.array` and `Array.to_numpy` import pandas where it is installed, which takes longer than a small run. The
conversions here share the buffer, and import nothing.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.errors import RunError

Flags = np.ndarray[Any, np.dtype[np.bool_]]
Codes = np.ndarray[Any, np.dtype[np.int32]]
Counts = np.ndarray[Any, np.dtype[np.int64]]
Floats = np.ndarray[Any, np.dtype[np.float64]]
Runs = tuple[Counts, Codes]  # offsets, and the runs of codes that lie end to end between them

_STRING = pa.string()


def to_arrow(values: np.ndarray, valid: Flags | None = None) -> pa.Array:
    """An Arrow view of an array of numbers, null where `valid` is false."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def to_numpy(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A read-only NumPy view of an Arrow array of numbers, or of its joined chunks. A null's place holds anything."""
    if isinstance(array, pa.ChunkedArray):
        array = pa.concat_arrays([pa.nulls(0, array.type), *array.chunks])
    kind = "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def flags(array: pa.Array) -> Flags:
    """Where an array of booleans is true, and not null."""
    if not len(array):
        return np.zeros(0, np.bool_)
    bits = np.frombuffer(array.buffers()[1], np.uint8, offset=array.offset // 8)
    first = array.offset % 8
    result = np.unpackbits(bits, count=first + len(array), bitorder="little")[first:].view(np.bool_)
    return result & present(array) if array.null_count else result


def present(array: pa.Array) -> Flags:
    return flags(array.is_valid()) if array.null_count else np.ones(len(array), np.bool_)


def strings(texts: Iterable[str], kind: pa.DataType = _STRING) -> pa.Array:
    """An Arrow array of these texts."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = pa.py_buffer(offsets_of(np.fromiter(map(len, encoded), np.int64)))
    data = pa.py_buffer(b"".join(encoded))
    large = pa.Array.from_buffers(pa.large_string(), len(encoded), [None, offsets, data])
    return large if kind == large.type else large.cast(kind)


def offsets_of(lengths: np.ndarray) -> Counts:
    """Where each of these runs starts when they are laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners_of(offsets: Counts) -> Counts:
    """For each element of some runs, the number of the run that it is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def occurring(counts: np.ndarray) -> list[int]:
    """The distinct values among some small counts, ascending. `np.unique` would import NumPy's masked arrays."""
    return np.flatnonzero(np.bincount(counts)).tolist()


def lists_of(offsets: np.ndarray, members: pa.Array, valid: Flags | None = None) -> pa.Array:
    """An Arrow array of the lists that start at these offsets, null where `valid` is false."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(offsets, np.int64))]
    return pa.Array.from_buffers(pa.large_list(members.type), len(offsets) - 1, buffers, children=[members])


def short_offsets(offsets: np.ndarray) -> Codes:
    """Offsets from 0 and in 32 bits, as Arrow's lists and some kernels take them."""
    if offsets[-1] - offsets[0] > (most := np.iinfo(np.int32).max):
        raise RunError(f"A batch has {offsets[-1] - offsets[0]:,} items, and can have at most {most:,}.")
    return (offsets - offsets[0] if offsets[0] else offsets).astype(np.int32)


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """The numbers in the narrowest type of integer that holds them exactly, or else as they are."""
    lowest, highest = numbers.min(initial=0), numbers.max(initial=0)
    for kind in (np.uint8, np.int8, np.uint16, np.int16, np.int32):
        if np.iinfo(kind).min <= lowest and highest <= np.iinfo(kind).max:
            narrow = numbers.astype(kind, copy=False)
            return narrow if numbers.dtype.kind != "f" or (narrow == numbers).all() else numbers
    return numbers


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)

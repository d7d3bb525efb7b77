"""Columns of Arrow cells, handled without the calls that make pyarrow import pandas."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.model import arrays
from huodist.model.arrays import Flags, offsets_of, to_arrow, to_numpy
from huodist.model.kinds import is_list, is_text

TEXT = pa.large_string()
# SQL, R, pandas and Excel write these words for a missing value.
_NULLS = ("NULL", "null", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NaT", "\\N")


def strings(texts: Sequence[str]) -> pa.Array:
    return arrays.strings(texts, TEXT)


def text_array(offsets: np.ndarray, text: bytes | np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)])


def text_buffers(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the bytes of an array of strings."""
    _, offsets, text = array.buffers()
    width = np.dtype(np.int64 if array.type == TEXT else np.int32)
    if not len(array):
        return np.zeros(1, width), np.empty(0, np.uint8)
    starts = np.frombuffer(offsets, width, len(array) + 1, array.offset * width.itemsize)
    return starts, np.frombuffer(text or b"", np.uint8)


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


def only_where(array: pa.Array, keep: Flags) -> pa.Array:
    """The array, with null in each place that isn't kept."""
    return array if keep.all() else array.take(to_arrow(np.arange(len(array)), keep))


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column as one array, of a type that Arrow's kernels take."""
    if isinstance(column, pa.ChunkedArray):
        chunks = column.chunks or [pa.nulls(0, column.type)]
        column = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if isinstance(column, pa.UuidArray):
        return _uuids_as_text(column.storage)
    if isinstance(column, pa.ExtensionArray):
        return plain(column.storage)
    if is_list(column.type) and column.type.value_type == pa.uuid():
        lists = column.cast(pa.large_list(pa.uuid()))
        spelled = pa.LargeListArray.from_arrays(lists.offsets, plain(lists.values))
        return only_where(spelled, present(lists))
    if pa.types.is_run_end_encoded(column.type):
        return plain(pc.run_end_decode(column))
    kind = _plain_type(column.type)
    return column if kind == column.type else column.cast(kind)


def _uuids_as_text(uuids: pa.Array) -> pa.Array:
    """The UUIDs as their usual text, so that they match a CSV file of the same table."""
    raw = (uuids.buffers()[1] or pa.py_buffer(b""))[16 * uuids.offset : 16 * (uuids.offset + len(uuids))]
    digits = np.frombuffer(raw.to_pybytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).ravel()
    return only_where(text_array(36 * np.arange(len(uuids) + 1), text), present(uuids))


@lru_cache(maxsize=256)
def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    if is_list(kind) and (inner := _plain_type(kind.value_type)) != kind.value_type:
        return pa.large_list(inner)
    if pa.types.is_string_view(kind):
        return TEXT
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return pa.float32() if pa.types.is_float16(kind) else kind


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def trimmed(array: pa.Array) -> pa.Array:
    """Strings without their padding, and null where nothing else is there."""
    text = pc.utf8_trim_whitespace(array)
    return only_where(text, np.diff(text_buffers(text)[0]) > 0)


def for_distinct(array: pa.Array, test: Callable[[pa.Array], Flags]) -> Flags:
    """`test(array)`, which for a dictionary looks at each distinct value once. A null cell fails."""
    if not pa.types.is_dictionary(array.type):
        return test(array) & present(array)
    passed = np.append(for_distinct(array.dictionary, test), False)
    if passed[:-1].all():
        return present(array)
    positions = to_numpy(array.indices)
    return passed[np.where(present(array), positions, np.int64(-1)) if array.null_count else positions]


def filled(array: pa.Array) -> Flags:
    """Where a cell holds something: no null, no NaN and no blank text."""

    def test(values: pa.Array) -> Flags:
        if pa.types.is_floating(values.type):
            return ~np.isnan(to_numpy(values))
        if is_text(values.type):
            return (np.diff(text_buffers(values)[0]) > 0) & ~flags(pc.utf8_is_space(values))
        return present(values)

    return for_distinct(array, test)


def known(array: pa.Array, but: str = "") -> Flags:
    """Where a cell is filled, and not with a word for null such as `NULL`. The word `but` counts as a value."""
    words = strings([word for word in _NULLS if word != but])

    def test(values: pa.Array) -> Flags:
        if not is_text(values.type):
            return filled(values)
        return filled(values) & ~flags(pc.is_in(pc.utf8_trim_whitespace(values), value_set=words))

    return for_distinct(array, test)


def without_nulls(array: pa.Array, but: str = "") -> pa.Array:
    """The array, with null in the place of each word for it."""
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if not is_text(kind) or (kind == array.type and not _has_an_n(array)):
        return array
    return only_where(array, known(array, but))


def _has_an_n(texts: pa.Array) -> bool:
    """Whether any text has the letter n. Every word for null has one, so most columns of ids need no closer look."""
    return bool((text_buffers(texts)[1] | 32 == ord("n")).any())


def without_blanks(lists: pa.Array) -> pa.Array:
    """Baskets without the empty cells that pad them."""
    there = filled(lists.values)
    if there.all():
        return lists
    offsets = offsets_of(there)[to_numpy(lists.offsets)]
    return pa.LargeListArray.from_arrays(to_arrow(offsets), lists.values.take(to_arrow(np.flatnonzero(there))))


def shown(array: pa.Array, position: int) -> str:
    """A cell as a message quotes it."""
    value = array[position].as_py()
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")

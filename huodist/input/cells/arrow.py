"""Columns and blocks of Arrow cells, handled without the calls that make pyarrow import pandas."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.numbering import Numbering, look_up, mark, sort_keys
from huodist.model import arrays
from huodist.model.arrays import Codes, Counts, Flags, flags, is_list, is_text, offsets_of, present, to_arrow, to_numpy
from huodist.model.frozen import Frozen

# ----------------------------------------------------------------------------------------------------------------------
# Columns of Arrow cells, handled without the calls that make pyarrow import pandas.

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


# ----------------------------------------------------------------------------------------------------------------------
# Cells of one type, as positions in their distinct values.

_GLANCE = 256  # cells, which show that most shuffled columns are not in order


class Coded(Frozen):
    """Cells as positions in `values`. Every value occurs in some cell, and one of the values can be null."""

    positions: Codes
    values: pa.Array

    @property
    def missing(self) -> Flags:
        return ~present(self.values)[self.positions]


def distinct(*parts: pa.Array) -> Coded:
    return _dense(parts) or _hashed(parts)


def rank(*parts: pa.Array) -> tuple[pa.Array, Codes]:
    """The distinct values, ascending, and each cell's position in them. Null is -1."""
    if in_order := _dense(parts) or _ascending(parts):
        return in_order.values, in_order.positions
    coded = _hashed(parts)
    order = _order(coded.values)
    ranks = np.full(len(coded.values), -1, np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    codes = np.require(coded.positions, requirements="W")
    look_up(codes, 0, ranks, codes)
    return coded.values.take(to_arrow(order)), codes


def split(codes: Codes, lengths: Sequence[int]) -> list[Codes]:
    """The codes of each part, without a copy."""
    return [codes[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _dense(parts: Sequence[pa.Array]) -> Coded | None:
    """Number integers through a lookup table, with no hashing or sorting. None if their range is too wide."""
    size = sum(map(len, parts))
    if not pa.types.is_integer(parts[0].type) or any(part.null_count for part in parts) or not size:
        return None
    ids = [to_numpy(part) for part in parts if len(part)]
    lowest, highest = min(int(part.min()) for part in ids), max(int(part.max()) for part in ids)
    if highest - lowest > min(4 * size + 2**16, 2**31 - 2) or highest >= 2**63:
        return None
    kind = ids[0].dtype
    ids = [part if kind == np.int32 else part.astype(np.int64, copy=False) for part in ids]
    occurs = np.zeros(highest - lowest + 1, np.bool_)
    for part in ids:
        mark(part, lowest, occurs.view(np.uint8))
    ranks = np.cumsum(occurs, dtype=np.int32)
    ranks -= 1
    positions = np.empty(size, np.int32)
    for part, out in zip(ids, split(positions, [len(part) for part in ids]), strict=True):
        look_up(part, lowest, ranks, out)
    del ranks
    values = np.flatnonzero(occurs)
    values += lowest
    return Coded(positions, to_arrow(values.astype(kind, copy=False)))


def _ascending(parts: Sequence[pa.Array]) -> Coded | None:
    """Number texts that are in order already, as the ids of receipts often are. None if they are not."""

    def ascend(cells: pa.Array) -> bool:
        return len(cells) > 1 and bool(flags(pc.less_equal(cells[:-1], cells[1:])).all())

    if not is_text(parts[0].type) or not ascend(max(parts, key=len)[:_GLANCE]):
        return None
    if not ascend(cells := pa.concat_arrays([part.cast(TEXT) for part in parts])):
        return None
    changes = flags(pc.not_equal(cells[:-1], cells[1:]))
    return Coded(offsets_of(changes).astype(np.int32), cells.take(to_arrow(np.flatnonzero(np.append(True, changes)))))


def _hashed(parts: Sequence[pa.Array]) -> Coded:
    kind = parts[0].type
    if any(part.null_count for part in parts) or not (is_text(kind) or pa.types.is_integer(kind)):
        cells = pa.concat_arrays(parts).cast(pa.int64() if pa.types.is_null(kind) else kind)
        coded = pc.dictionary_encode(cells, null_encoding="encode")
        return Coded(to_numpy(coded.indices), coded.dictionary)
    numbering, positions = Numbering(), np.empty(sum(map(len, parts)), np.int32)
    for part, out in zip(parts, split(positions, [len(part) for part in parts]), strict=True):
        if is_text(kind):
            numbering.add_strings(*text_buffers(part), out)
        else:
            numbering.add_integers(to_numpy(part).astype(np.int64, copy=False), out)
    if is_text(kind):
        return Coded(positions, text_array(*(buffer.copy() for buffer in numbering.strings())))
    return Coded(positions, to_arrow(numbering.integers().astype(to_numpy(parts[0]).dtype)))


def _order(values: pa.Array) -> np.ndarray:
    """The positions of the values that aren't null, by ascending value. NumPy sorts integers the fastest."""
    if not values.null_count and (is_text(values.type) or pa.types.is_integer(values.type)):
        keys = sort_keys(*text_buffers(values)) if is_text(values.type) else to_numpy(values)
        order = np.argsort(keys)
        if np.diff(keys[order]).all():
            return order
    return to_numpy(pc.sort_indices(values))[: len(values) - values.null_count]


# ----------------------------------------------------------------------------------------------------------------------
# A block of a table, which remembers where each of its rows came from.

BLOCK_ROWS = 2**18  # enough rows to hide the cost of Python, and few enough to stay in the cache
_ROW_BYTES = 64  # towards a block's size, a row counts once for every so many of its bytes


class Span(Frozen):
    """Neighbouring rows of one source."""

    source: str
    first: int  # the number of its first row, from 1, as a spreadsheet would show it
    count: int
    input: int = 0  # the position of its source among all sources, whose names need not differ
    partition: int = 0  # the partition of a Dask frame, from 1, within which the rows are numbered
    numbers: Counts | None = None  # the number of each row, if they don't count up from `first`
    sheet: int = 0  # its position among the sheets that are read from a workbook


class Rows(Frozen):
    columns: dict[str, pa.Array]
    spans: tuple[Span, ...]
    untyped: frozenset[str] = frozenset()  # the columns from a format that holds everything as text
    separator: str | None = None  # of a text file
    labels: dict[int, str] = field(default_factory=dict)  # the items' names, from SPMF's @ITEM lines
    passed_over: int = 0  # how many rows before these were skipped unread, because --where ruled them out
    picked: Counts | None = None  # each row's position in the spans, unless they are all there, in order
    joined: dict[str, str] = field(default_factory=dict)  # the columns from other tables, and the flag of each

    def __len__(self) -> int:
        return self.read if self.picked is None else len(self.picked)

    @property
    def read(self) -> int:
        return sum(span.count for span in self.spans)

    @property
    def positions(self) -> Counts:
        return np.arange(self.read) if self.picked is None else self.picked

    def take(self, rows: Counts) -> "Rows":
        indices = to_arrow(rows)
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        return replace(self, columns=columns, picked=rows if self.picked is None else self.picked[rows])

    def adding(self, columns: dict[str, pa.Array], untyped: Iterable[str] = ()) -> "Rows":
        return replace(self, columns=self.columns | columns, untyped=self.untyped.union(untyped))

    def without(self, names: Iterable[str]) -> "Rows":
        gone = set(names)
        return replace(self, columns={name: cells for name, cells in self.columns.items() if name not in gone})

    def place(self, row: int, column: str | None = None) -> str:
        """Where a row or a cell is, for a message."""
        position = int(self.positions[row])
        for span in self.spans:
            if position < span.count:
                break
            position -= span.count
        table = f" from {self.joined[column]}" if column in self.joined else ""
        source = f"{span.source}, partition {span.partition}" if span.partition else span.source
        number = span.first + position if span.numbers is None else span.numbers[position]
        return f"{source}, row {number}" + (f", column {column}{table}" if column else "")


def merged(blocks: Iterable[Rows]) -> Iterator[Rows]:
    """The blocks with small neighbours joined, so that many small files cost little each."""
    waiting: list[Rows] = []
    size, kind = 0, None
    for rows in blocks:
        weight, own = max(len(rows), sum(map(_bytes, rows.columns.values())) // _ROW_BYTES), _kind(rows)
        if waiting and (own != kind or rows.passed_over or size + weight > BLOCK_ROWS):
            yield _joined(waiting)
            waiting, size = [], 0
        waiting.append(rows)
        size, kind = size + weight, own
        if size >= BLOCK_ROWS // 2:
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def _bytes(column: pa.Array) -> int:
    """Arrow gives up the GIL to count them, which costs more than the count where they are plain numbers."""
    return len(column) * column.type.byte_width if isinstance(column, pa.NumericArray) else column.nbytes


def _kind(rows: Rows) -> tuple:
    return {name: column.type for name, column in rows.columns.items()}, rows.untyped, rows.separator


def _joined(blocks: list[Rows]) -> Rows:
    if len(blocks) == 1:
        return blocks[0]
    return replace(
        blocks[0],
        columns={name: pa.concat_arrays([rows.columns[name] for rows in blocks]) for name in blocks[0].columns},
        spans=tuple(span for rows in blocks for span in rows.spans),
        labels={item: name for rows in blocks for item, name in rows.labels.items()},
    )

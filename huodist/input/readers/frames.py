"""Data in memory: Python's lists and dicts, matrices, and the frames of Arrow, pandas, polars, Dask and DuckDB."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import chain, groupby
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.cells.arrow import BLOCK_ROWS, Rows, Span, plain, without_blanks
from huodist.input.columns import folded, item_columns
from huodist.input.lines.shapes import OneHotColumn, check_onehot, from_quantities
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.source import SAMPLE_ROWS, RowLoader, Source
from huodist.model.arrays import lists_of, offsets_of, to_arrow
from huodist.runtime.runner import Runner, Value

# ----------------------------------------------------------------------------------------------------------------------
# Python's own lists and dicts, and the rows of a database's cursor, as Arrow tables.

_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)
_ROWS_TO_JUDGE = 100
_FEWEST_IDS = 3  # that a position needs before it can pass for the ids of transactions
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}\b")


def table_of(data: Mapping | Sequence, options: Options) -> pa.Table:
    """The data as a table. It is baskets (a list, or a dict by id), a dict of columns, or a list of dicts."""
    if isinstance(data, Mapping):
        if _names_columns(data, options):
            return _from_columns(data)
        return _from_baskets(list(data.values()), options).append_column("transaction", column_of(list(data)))
    if data and all(isinstance(row, Mapping) for row in data) and _is_record(data[0], options):
        names = dict.fromkeys(name for row in data for name in row)
        return _from_columns({name: [row.get(name) for row in data] for name in names})
    if options.format is None and (sign := _sign_of_records(data)):
        raise InputError(
            f"These rows look like the records of a table, and not like baskets: {sign}. Give the database's cursor "
            'itself, or a data frame with named columns. If each row really is a basket, give format="baskets".'
        )
    return _from_baskets(data, options)


def from_cursor(cursor: Any) -> pa.Table:
    """The remaining rows of a DB-API cursor, or of a result of SQLAlchemy, which has its names in `keys`."""
    rows = cursor.fetchall()  # a cursor on the server has no description before its first fetch
    names = cursor.keys() if hasattr(cursor, "keys") else [column[0] for column in cursor.description or ()]
    if not names:
        raise InputError("The cursor has no result. Execute a SELECT on it first.")
    if rows and isinstance(rows[0], Mapping):
        return _from_columns({name: [row[name] for row in rows] for name in rows[0]})
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table(list(map(column_of, columns)), names=list(map(str, names)))


def _sign_of_records(rows: Sequence) -> str | None:
    """What shows that the rows are a table's: named fields, a kind of value for each position, or a position of ids."""
    head = rows[:_ROWS_TO_JUDGE]
    if not head or not all(_is_basket(row) and hasattr(row, "__getitem__") for row in head):
        return None
    if any(isinstance(row, Mapping) for row in head) or len(set(map(len, head))) > 1:
        return None
    if type(head[0]).__name__ == "Row" or hasattr(head[0], "_fields"):
        return "their fields have names"
    places: dict[str, int] = {}
    for place, cells in enumerate(zip(*head, strict=True), 1):
        kinds = {_kind(cell) for cell in cells if not _is_missing(cell)}
        if len(kinds := kinds - {"whole numbers"} if "fractions" in kinds else kinds) == 1:
            places.setdefault(kinds.pop(), place)
    if len(head) < 2 or len(head[0]) < 2 or len(set(map(len, rows))) > 1:
        return None
    if len(places) > 1:
        return " and ".join(f"position {place} holds {kind}" for kind, place in list(places.items())[:2])
    if isinstance(head[0], tuple) and (ids := _position_of_ids([list(map(str, row)) for row in head])):
        return f"position {ids} holds ids that repeat on neighbouring rows"
    return None


def _position_of_ids(rows: list[list[str]]) -> int | None:
    """The position, from 1, whose values each fill a few neighbouring rows, as the ids of transactions do.

    The first items of sorted baskets do so too. But those also occur in other positions, and never twice in one basket.
    """
    repeats = any(len(set(row)) < len(row) for row in rows)
    for at, cells in enumerate(zip(*rows, strict=True)):
        runs = [cell for cell, _ in groupby(cells)]
        elsewhere = {cell for row in rows for cell in row[:at] + row[at + 1 :]}
        if _FEWEST_IDS <= len(runs) == len(set(runs)) <= 0.75 * len(rows) and (repeats or elsewhere.isdisjoint(runs)):
            return at + 1
    return None


def _kind(cell: Any) -> str:
    if isinstance(cell, date | time | np.datetime64) or (isinstance(cell, str) and _DATE.match(cell)):
        return "dates"
    if isinstance(cell, Real | Decimal):
        return "fractions" if cell % 1 else "whole numbers"
    return "text"


def column_of(cells: Any) -> pa.Array | pa.ChunkedArray:
    """The cells in one Arrow type. Where they have several, such as numbers and strings, that is text."""
    try:
        return pa.array(cells, from_pandas=True)
    except _UNCONVERTIBLE:
        cells = list(cells)
    if names := dict.fromkeys(name for cell in cells if isinstance(cell, Mapping) for name in cell):
        records = [cell if isinstance(cell, Mapping) else {} for cell in cells]
        fields = [plain(column_of([record.get(name) for record in records])) for name in names]
        return pa.StructArray.from_arrays(fields, list(map(str, names)))
    if any(map(_is_basket, cells)):
        return _lists([list(cell) if _is_basket(cell) else [] for cell in cells])
    return pa.array([_text(cell) for cell in cells], pa.large_string())


def _text(cell: Any) -> str | None:
    if _is_missing(cell):
        return None
    if isinstance(cell, Fraction):
        cell = float(cell)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).encode(errors="replace").decode()


def _is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, Real) and cell != cell) or type(cell).__name__ in ("NAType", "NaTType")


def _is_basket(cell: Any) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str | bytes)


def _names_columns(data: Mapping, options: Options) -> bool:
    names = {*options.columns, *(folded(str(key)) for key in data)}
    return options.spread or not names.isdisjoint(("item", "transaction"))


def _is_record(row: Mapping, options: Options) -> bool:
    """Whether the dict is a row of a table. The key `item` alone is no proof, since a basket can hold that item."""
    cells = {folded(str(key)): value for key, value in row.items()}
    item, transaction = (folded(options.asked(role)[0]) for role in ("item", "transaction"))
    named = not {"item", "transaction"}.isdisjoint(options.columns)
    worded = any(isinstance(value, str) or _is_basket(value) for value in cells.values())
    return options.spread or worded or (item in cells and (named or transaction in cells))


def _from_columns(columns: Mapping) -> pa.Table:
    if not all(map(_is_basket, columns.values())):
        raise InputError("A dict of columns needs a list under each name.")
    arrays = [column_of(cells if hasattr(cells, "__len__") else list(cells)) for cells in columns.values()]
    if len(set(map(len, arrays))) > 1:
        raise InputError("The columns differ in length. Give each column one value for each line.")
    return pa.table(arrays, names=[str(name) for name in columns])


def _from_baskets(baskets: Sequence, options: Options) -> pa.Table:
    if options.format in ("onehot", "attributes"):
        raise InputError(
            f"--format {options.format} needs the columns' names. Give a data frame, or a dict of columns."
        )
    item = options.asked("item")[0]
    if {list, tuple, set, frozenset}.issuperset(map(type, baskets)):  # these need no slow check of each basket
        return pa.table({item: without_blanks(_lists(baskets))})
    if any(missing := list(map(_is_missing, baskets))):  # None is no transaction, though an empty basket is
        table = _from_baskets([() if gap else basket for basket, gap in zip(baskets, missing, strict=True)], options)
        return table.take(to_arrow(np.arange(len(table)), ~np.array(missing)))
    if odd := [number for number, basket in enumerate(baskets, 1) if not _is_basket(basket)]:
        raise InputError(
            f"Basket {odd[0]} is {baskets[odd[0] - 1]!r:.60}, and not a collection. "
            "Give a list of items, or a dict of item to utility, for each transaction."
        )
    if not any(isinstance(basket, Mapping) for basket in baskets):
        return _from_baskets([list(basket) for basket in baskets], options)
    if any(len(basket) and not isinstance(basket, Mapping) for basket in baskets):
        raise InputError("Some baskets are dicts of item to utility, and others have no utilities. Use one kind.")
    utilities = [list(basket.values()) if len(basket) else [] for basket in baskets]
    return pa.table({item: _lists([list(basket) for basket in baskets]), "utility": _lists(utilities)})


def _lists(lists: Sequence[Collection]) -> pa.Array:
    members = column_of(list(chain.from_iterable(lists)))
    if isinstance(members, pa.ChunkedArray):
        members = members.cast(pa.large_string()).combine_chunks()
    return pa.LargeListArray.from_arrays(offsets_of(np.fromiter(map(len, lists), np.int64)), members)


# ----------------------------------------------------------------------------------------------------------------------
# Matrices of NumPy and SciPy and sparse frames of pandas, as tables of lists. Sparse data stays sparse.


def is_matrix(data: Any, options: Options) -> bool:
    """Whether the data is a numeric matrix. An array of text, or of ids with `format="baskets"`, is baskets."""
    if type(data).__module__.startswith("scipy.sparse"):
        return True
    is_numeric = isinstance(data, np.ndarray) and data.ndim >= 2 and data.dtype.kind in "biuf"
    return is_numeric and options.format not in ("baskets", "wide")


def as_matrix(rows: list, options: Options) -> np.ndarray | None:
    """The lists as a matrix, if they hold only 0 and 1. With three cells or more, they can hardly be baskets."""
    first = rows[0] if rows and isinstance(rows[0], list | tuple | np.ndarray) else ()
    if options.format not in (None, "onehot") or len(first) < (1 if options.format else 3):
        return None
    if all(isinstance(cell, Real | np.bool_) and (options.format or cell in (0, 1)) for cell in first):
        with suppress(ValueError, TypeError):
            matrix = np.array(rows, np.float64)
            if options.format or (np.isin(matrix, (0, 1)).all() and 0 < matrix.mean() < 1):
                return matrix
    return None


def from_matrix(matrix: Any, options: Options) -> pa.Table:
    """A row is a transaction, and an item is a column's number, from 0."""
    if options.format not in (None, "onehot") or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("A matrix is read as a one-hot table, so give real numbers in two dimensions, and no format.")
    if isinstance(matrix, np.ndarray):
        matrix = np.asarray(np.ma.filled(matrix, 0))
        cells = np.flatnonzero(matrix.astype(np.bool_, copy=False))
        offsets = np.searchsorted(cells, np.arange(len(matrix) + 1) * matrix.shape[1])
        items, quantities = cells % max(matrix.shape[1], 1), matrix.ravel()[cells]
    else:
        rows = matrix.tocsr()
        offsets, items, quantities = rows.indptr, rows.indices[: rows.nnz], rows.data[: rows.nnz]
    kept = _is_bought(quantities)
    if (
        isinstance(matrix, np.ndarray)
        and options.format is None
        and len(odd := np.flatnonzero(kept & (quantities != 1)))
    ):
        raise InputError(
            f"Row {np.searchsorted(offsets, odd[0], 'right')} of the matrix holds {quantities[odd[0]]}, and not only 0 "
            'and 1. Give format="onehot" if its cells are quantities, or format="baskets" if they are ids of items.'
        )
    if options.ignore:
        if unknown := [name for name in options.ignore if not (name.isdecimal() and int(name) < matrix.shape[1])]:
            raise InputError(f"The matrix has no column {unknown[0]} (for --ignore). Its columns go by number from 0.")
        kept &= ~np.isin(items, list(map(int, options.ignore)))
    if not kept.all():
        offsets, items, quantities = offsets_of(kept)[offsets], items[kept], quantities[kept]
    quantities = quantities if quantities.dtype == np.float32 else quantities.astype(np.float64, copy=False)
    lists = {"item": lists_of(offsets, to_arrow(items)), "quantity": lists_of(offsets, to_arrow(quantities))}
    return pa.table({options.asked(role)[0]: cells for role, cells in lists.items()})


def split_sparse(frame: Any, options: Options, label: str) -> tuple[list[int], dict[str, pa.Array]] | None:
    """A sparse one-hot frame in two parts, or None for any other frame.

    The parts are the positions of the columns that hold no items, and the items and quantities as lists.
    """
    names = list(map(str, frame.columns))
    if options.format != "onehot" or len(set(names)) < len(names) or not any(map(_is_sparse, frame.dtypes)):
        return None
    items = set(item_columns(names, options, label))
    columns = {str(name): column for name, column in frame.items() if str(name) in items}
    if not all(getattr(column.dtype, "kind", "O") in "biuf" for column in columns.values()):
        return None
    entries = [_entries(column) for column in columns.values()]
    check_onehot(Rows({}, (Span(label, 1, len(frame)),)), list(columns), entries)
    lists = from_quantities(len(frame), list(columns), entries)
    others = [at for at, name in enumerate(names) if name not in items]
    return others, {options.asked(role)[0]: cells for role, cells in lists.items()}


def _entries(column: Any) -> OneHotColumn:
    if _is_sparse(column.dtype) and not _is_bought(np.array(column.dtype.fill_value, np.float64)):
        rows, quantities = column.array.sp_index.to_int_index().indices, column.array.sp_values
    else:
        rows, quantities = np.arange(len(column)), column.to_numpy(np.float64, na_value=0)
    kept = _is_bought(quantities)
    return rows[kept], quantities[kept]


def _is_sparse(dtype: Any) -> bool:
    return hasattr(dtype, "fill_value")


def _is_bought(quantities: np.ndarray) -> np.ndarray:
    return (quantities != 0) & (quantities == quantities)


# ----------------------------------------------------------------------------------------------------------------------
# Tables in memory: Arrow, pandas, polars, Dask, DuckDB, database cursors, and whatever else gives an Arrow stream.

LABEL = "the table"
_BLOCK_BYTES = 2**24

Stream = Callable[[list[str], int | None], Iterable[pa.Table]]  # takes columns, and how many rows are enough


class FrameSource(Source):
    """A table whose columns are fetched only if they are needed."""

    partition = 0  # its number from 1, if it is one of a Dask frame

    def __init__(self, names: Sequence[Any], fetch: Callable[[list[int], int | None], pa.Table]) -> None:
        """`fetch` takes the columns' positions, and how many rows are enough."""
        self._names, self._fetch = [str(name) for name in names], fetch

    def sample(self, plan: ReadPlan) -> Rows | None:
        picked = plan.pick(self._names, LABEL)
        return _rows(picked, self._fetch(list(picked.values()), SAMPLE_ROWS)[:SAMPLE_ROWS], 0) if picked else None

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        return self.head(plan, None)

    def head(self, plan: ReadPlan, rows: int | None) -> Iterator[RowLoader]:
        if self._names:
            picked = plan.pick(self._names, LABEL)
            yield from _blocks(picked, self._fetch(list(picked.values()), rows), 0, self.partition)


class Query(FrameSource):
    """A table that is computed as it is read, and so can be larger than memory."""

    def __init__(self, names: Sequence[str], empty: Callable[[list[str]], pa.Table], stream: Stream) -> None:
        """`empty` and `stream` take the names of columns. A sample has no rows, because a query's can be costly."""
        super().__init__(names, lambda columns, rows: empty([names[at] for at in columns]))
        self._stream = stream

    def head(self, plan: ReadPlan, rows: int | None) -> Iterator[RowLoader]:
        picked, start = plan.pick(self._names, LABEL), 0
        for table in _gathered(self._stream([self._names[at] for at in picked.values()], rows)):
            yield from _blocks(picked, table, start)
            start += len(table)
        if not start:
            yield from super().head(plan, rows)


class DaskFrame(FrameSource):
    def __init__(self, frame: Any, threads: int) -> None:
        super().__init__(frame.columns, partial(_from_dask, frame, threads))
        self._frame = frame

    @property
    def computes_here(self) -> bool:
        """Whether Dask would compute it in this process, if it is given no client."""
        import dask.threaded

        return dask.base.get_scheduler(collections=[self._frame]) in (dask.threaded.get, dask.get)

    def map(self, plan: ReadPlan, function: Callable[[int, FrameSource], Value], runner: Runner) -> Sequence[Value]:
        """The function's value for each partition and its number, from one graph, so that no work is done twice."""
        import dask

        needed = self._frame.iloc[:, sorted(set(plan.pick(self._names, LABEL).values()))]
        apply = dask.delayed(partial(_on_partition, function), traverse=False, pure=False)
        tasks = [apply(at, part) for at, part in enumerate(needed.to_delayed())]
        return dask.compute(*tasks, **{"scheduler": runner.client} if runner.client else {"num_workers": runner.cores})


def _on_partition(function: Callable[[int, FrameSource], Value], at: int, part: Any) -> Value:
    frame = arrow_frame(_from_pandas(part))
    frame.partition = at + 1
    return function(at, frame)


def _gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The tables, with small ones joined until they are the size of a block."""
    waiting, rows, size = [], 0, 0
    for table in filter(len, tables):
        waiting.append(table)
        if (rows := rows + len(table)) >= BLOCK_ROWS // 2 or (size := size + _bytes_of(table)) >= _BLOCK_BYTES // 2:
            yield pa.concat_tables(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)


def _bytes_of(table: pa.Table) -> int:
    try:
        return table.nbytes
    except pa.ArrowTypeError:  # older versions of Arrow can't measure the string views of Polars
        return table.get_total_buffer_size()


def _blocks(names: dict[str, int], table: pa.Table, before: int, partition: int = 0) -> Iterator[RowLoader]:
    """The table in blocks, which have fewer rows if the rows are wide or hold long lists."""
    size = max(min(BLOCK_ROWS, _BLOCK_BYTES * len(table) // max(_bytes_of(table), 1)), 1)
    for start in range(0, max(len(table), 1), size):
        yield partial(_rows, names, table.slice(start, size), before + start, partition)


def _rows(names: dict[str, int], table: pa.Table, start: int, partition: int = 0) -> Rows:
    columns = dict(zip(names, map(plain, table.columns), strict=True))
    return Rows(columns, (Span(LABEL, start + 1, len(table), partition=partition),))


def arrow_frame(table: pa.Table) -> FrameSource:
    return FrameSource(table.column_names, lambda columns, rows: table.select(columns))


def as_frame(data: Any, options: Options, threads: int) -> FrameSource | None:
    """The data as a frame, if it is a table of any library. None of them is imported for this."""
    if is_matrix(data, options):
        return arrow_frame(from_matrix(data, options))
    library = type(data).__module__.partition(".")[0].lstrip("_")
    if library == "pandas" and hasattr(data, "reset_index"):
        data = data.to_frame("item") if data.ndim == 1 else data
        if options.spread and data.columns.nlevels > 1:
            data = data.set_axis(pivot_names(list(data.columns), data.columns.names), axis=1)
        data = _with_index(data, options)
        if sparse := split_sparse(data, options, LABEL):
            others = _from_pandas(data.iloc[:, sparse[0]])
            return arrow_frame(pa.table(dict(zip(others.column_names, others.columns, strict=True)) | sparse[1]))
        return FrameSource(data.columns, lambda columns, rows: _from_pandas(data.iloc[:rows, columns]))
    if library in ("dask", "dask_expr") and hasattr(data, "columns"):
        data = data.reset_index() if data.index.name not in (None, *data.columns) else data
        return DaskFrame(data, threads)
    if library == "polars" and hasattr(data, "collect"):
        columns = data.collect_schema().names()
        return Query(columns, lambda own: pa.table(data.select(own).head(0).collect()), partial(_from_lazy, data))
    if library == "duckdb" and not hasattr(data, "__arrow_c_stream__"):  # a connection, after `execute`
        data = data.to_arrow_table() if hasattr(data, "to_arrow_table") else data.fetch_arrow_table()
    if library == "pyarrow" and hasattr(data, "scanner"):
        return Query(data.schema.names, data.schema.empty_table().select, partial(_from_dataset, data, threads))
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        cells = pa.chunked_array(data) if hasattr(data, "__arrow_c_stream__") else pa.chunked_array([pa.array(data)])
        if pa.types.is_struct(cells.type):
            return arrow_frame(pa.table(cells.flatten(), names=[field.name for field in cells.type]))
        return arrow_frame(pa.table([cells], names=["item"]))
    return arrow_frame(from_cursor(data)) if hasattr(data, "fetchall") else None


def pivot_names(columns: Sequence[tuple], levels: Sequence[str | None]) -> list[str]:
    """One name for each column of a pivot table: `tea` for `("quantity", "tea")`, or `Drinks|tea` if both vary.

    A column that came from the index, as `("order", "")` does, is called by its first level.
    """
    items = [labels for labels in columns if labels[-1] != ""]
    varying = [at for at in range(len(levels)) if len({labels[at] for labels in items}) > 1]
    if varying[:1] == [0] and levels[0] is None and any(levels):
        first, second = list(dict.fromkeys(labels[0] for labels in items))[:2]
        raise InputError(
            f"The pivot table has columns for both {first} and {second}, so it has each item twice. "
            f"Give one of them, as in table[{first!r}]."
        )
    named = sorted({*varying, len(levels) - 1})
    return ["|".join(str(labels[at]) for at in (named if labels[-1] != "" else [0])) for labels in columns]


def _with_index(frame: Any, options: Options) -> Any:
    """The frame with its index as a column, unless that only numbers the rows. A nameless one is called `index`."""
    names = [name or "index" for name in frame.index.names]
    only_numbers = frame.index.names == [None] and frame.index.is_unique and frame.index.dtype.kind in "iu"
    if options.spread and not set(names) & {*options.mentioned, *options.ignore}:  # it must not become an item
        is_id = len(names) == 1 and frame.index.is_unique and "transaction" not in options.columns
        names, only_numbers = ["transaction"], only_numbers or not is_id
    if only_numbers or set(names) & set(frame.columns) or len(set(names)) < len(names):
        return frame
    return frame.reset_index(names=names)


def _from_pandas(frame: Any) -> pa.Table:
    columns = [frame.iloc[:, at] for at in range(frame.shape[1])]
    arrays = [column_of(column.sparse.to_dense() if hasattr(column, "sparse") else column) for column in columns]
    return pa.table(arrays, names=[str(name) for name in frame.columns])


def _from_dask(frame: Any, threads: int, columns: list[int], rows: int | None) -> pa.Table:
    picked = frame.iloc[:, columns]
    return _from_pandas((picked.partitions[0] if rows else picked).compute(num_workers=threads)[:rows])


def _from_lazy(frame: Any, names: list[str], rows: int | None) -> Iterator[pa.Table]:
    picked = frame.select(names).head(rows) if rows else frame.select(names)
    streams = not rows and hasattr(picked, "collect_batches")  # since polars 1.34
    return map(pa.table, picked.collect_batches(chunk_size=BLOCK_ROWS) if streams else [picked.collect()])


def _from_dataset(dataset: Any, threads: int, names: list[str], rows: int | None) -> Iterator[pa.Table]:
    try:
        if rows:
            yield dataset.head(rows, names)
        else:
            batches = dataset.to_batches(names, batch_readahead=2, fragment_readahead=2, use_threads=threads > 1)
            yield from (pa.Table.from_batches([batch]) for batch in batches)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"Can't read the dataset: {error}") from None

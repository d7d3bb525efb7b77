"""Tables in memory: Arrow, pandas, polars, Dask, DuckDB, database cursors, and whatever else gives an Arrow stream."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.cells import plain
from huodist.input.parse.rows import BLOCK_ROWS, Rows, Span
from huodist.input.plan.options import Options
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.matrices import from_matrix, is_matrix, split_sparse
from huodist.input.readers.plain import column_of, from_cursor
from huodist.input.readers.source import SAMPLE_ROWS, RowLoader, Source
from huodist.runtime.runner import Runner, Value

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
        if (rows := rows + len(table)) >= BLOCK_ROWS // 2 or (size := size + table.nbytes) >= _BLOCK_BYTES // 2:
            yield pa.concat_tables(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)


def _blocks(names: dict[str, int], table: pa.Table, before: int, partition: int = 0) -> Iterator[RowLoader]:
    """The table in blocks, which have fewer rows if the rows are wide or hold long lists."""
    size = max(min(BLOCK_ROWS, _BLOCK_BYTES * len(table) // max(table.nbytes, 1)), 1)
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
        data = _with_index(_with_one_level(data) if options.spread and data.columns.nlevels > 1 else data, options)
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


def _with_one_level(frame: Any) -> Any:
    """A pivot table with one name for each column: `tea` for `("quantity", "tea")`, or `Drinks|tea` if both vary.

    A column that came from the index, as `("order", "")` does, is called by its first level.
    """
    items = [labels for labels in frame.columns if labels[-1] != ""]
    varying = [at for at in range(frame.columns.nlevels) if len({labels[at] for labels in items}) > 1]
    if varying[:1] == [0] and frame.columns.names[0] is None and any(frame.columns.names):
        first, second = list(dict.fromkeys(labels[0] for labels in items))[:2]
        raise InputError(
            f"The pivot table has columns for both {first} and {second}, so it has each item twice. "
            f"Give one of them, as in table[{first!r}]."
        )
    levels = sorted({*varying, frame.columns.nlevels - 1})
    names = ["|".join(str(labels[at]) for at in (levels if labels[-1] != "" else [0])) for labels in frame.columns]
    return frame.set_axis(names, axis=1)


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

"""`Result`, which the commands that mine return, and its way to a file, a folder or a report."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.arrays import Counts, to_arrow
from huodist.model.measures import MEASURES, measures_in
from huodist.model.numbers import whole
from huodist.model.rows import decoded, sides_of
from huodist.results.display.wording import Explain, ResultLike, with_details, with_distinct_names
from huodist.results.folder import Folder, write_folder
from huodist.results.formats import check_result_output, ending_of, write_file
from huodist.results.frames import long_batches, long_schema
from huodist.runtime.progress import current_watcher, phase
from huodist.runtime.storage.location import Location, locate
from huodist.runtime.storage.writing import check_output, whole_file

if TYPE_CHECKING:
    import pandas
    import plotly.graph_objects

    from huodist.results.display.report import Page


# ----------------------------------------------------------------------------------------------------------------------
# Some rows of a result, by their positions.


def positions_of(key: object, rows: int) -> Counts:
    """The positions that a slice, a list of positions or a mask stands for."""
    if isinstance(key, slice):
        return np.arange(*key.indices(rows))
    chosen = np.asarray(key)
    if chosen.ndim != 1 or (len(chosen) and chosen.dtype.kind not in "biu"):
        raise TypeError(
            f"A result takes a position, a slice, a list of positions or a mask, and got {key!r:.60}. "
            "For a column, use to_pandas() or to_arrow()."
        )
    if chosen.dtype.kind == "b":
        if len(chosen) != rows:
            raise IndexError(f"The mask has {len(chosen):,} values, and the result {rows:,} rows.")
        # A mask from a frame that has been sorted still knows each row by its label.
        return np.flatnonzero(key.sort_index() if hasattr(key, "sort_index") else chosen)
    if len(beyond := chosen[(chosen >= rows) | (chosen < -rows)]):
        raise IndexError(f"There is no row {beyond[0]} in a result of {rows:,}.")
    return chosen.astype(np.int64) % max(rows, 1)


def rows_at(result: ResultLike, positions: Counts) -> pa.Table:
    """These rows, in this order. The result is built only as far as the last of them."""
    order = np.argsort(positions, kind="stable")
    wanted, taken, start = positions[order], [], 0
    for batch in result.encoded_batches() if len(wanted) else ():
        first, last = np.searchsorted(wanted, [start, start + len(batch)])
        taken.append(batch.take(to_arrow(wanted[first:last] - start)).cast(result.schema))
        start += len(batch)
        if last == len(wanted):
            break
    return pa.Table.from_batches(taken, result.schema).take(to_arrow(np.argsort(order)))


# ----------------------------------------------------------------------------------------------------------------------
# Writing a result to a file or a folder, in the form that was asked for.


def write_result(result: ResultLike, location: Location, long: bool, threads: int | None, scratch: Any) -> None:
    """Write the rows, whole or not at all."""
    check_result_output(location, result.about.origin.sources, long)
    schema = long_schema(result.schema) if long else result.schema
    batches = partial(_watched, result, long)
    with phase("write"):
        if location.is_folder_path:
            write_folder(location, schema, batches(), result.about, result.ordered)
        elif ending_of(location) == ".xlsx":
            _write_workbook(result, location, long, scratch)
        else:
            write_file(location, schema, batches, result.about, threads)


def _watched(result: ResultLike, long: bool) -> Iterator[pa.RecordBatch]:
    """The batches to write. Drawing them advances the progress bar."""
    if long:
        yield from long_batches(_watched(result, False))
        return
    done = 0
    for batch in result.encoded_batches():
        yield batch
        done += len(batch)
        current_watcher().advance("write", done / max(len(result), 1))


def _write_workbook(result: ResultLike, location: Location, long: bool, scratch: Any) -> None:
    from huodist.results.xlsx import check_workbook, workbook

    check_workbook(len(result))
    table = pa.Table.from_batches((batch.cast(result.schema) for batch in result.encoded_batches()), result.schema)
    if long:
        check_workbook(sum(len(lists.flatten()) for side in sides_of(table.schema) for lists in table[side].chunks))
    table = with_distinct_names(_with_every_measure(table, result))
    if long:
        table = pa.Table.from_batches(long_batches(table.to_batches()), long_schema(table.schema))
    content = workbook(table, result.about, scratch)
    with whole_file(location) as stream:
        stream.write(content)


def _with_every_measure(table: pa.Table, result: ResultLike) -> pa.Table:
    """The items and the segment, and then the measures that the rows have or the data can still give."""
    detailed = with_details(table, result, np.arange(len(table)))
    measures = [
        measure.name
        for measure in measures_in(detailed.column_names)
        if measure.name in table.column_names or measure.needs != "values" or result.about.origin.has_values
    ]
    return detailed.select([name for name in table.column_names if name not in MEASURES] + measures)


# ----------------------------------------------------------------------------------------------------------------------
# What the commands that give rows return, and `load`.


_BATCH_ROWS = 1 << 16


class Result:
    """Patterns or rules, best first. Their rows are built when they are asked for.

    Attributes
    ----------
    schema : pyarrow.Schema
        The columns.
    about : About
        The thresholds, and the data that was mined.

    Examples
    --------
    >>> import huodist
    >>> baskets = [{"tea": 3, "milk": 1}, {"tea": 3, "milk": 1, "jam": 4}, {"jam": 4}]
    >>> found = huodist.mine(baskets, min_support=2, min_occupancy=0.6)
    >>> len(found)
    2
    >>> found[0]
    {'items': ['jam'], 'support': 2, 'occupancy': 0.75}
    >>> found
    2 patterns by occupancy, from 3 transactions
    items       support  occupancy  utility  lift  adjusted_lift
    jam               2      75.0%        8     –              –
    milk + tea        2      75.0%        8  1.50           1.00
    >>> len(found[:1])
    1
    """

    def __init__(
        self,
        schema: pa.Schema,
        rows: int,
        batches: Callable[[], Iterable[pa.RecordBatch]],
        about: About,
        explain: Explain | None = None,
        ordered: bool = True,
    ) -> None:
        self.schema = decoded(schema)
        self.about = about
        self.encoded_batches = batches  # gives the rows as they are built, with text still dictionary-encoded
        self.explain = explain  # measures the details of the rows at some positions; None if the data is gone
        self.ordered = ordered  # whether the rows are best first, which the parts that workers write are not
        self._rows = rows
        self._block: tuple[int, pa.Table] | None = None  # the rows around the last one that was asked for

    @classmethod
    def of(cls, table: pa.Table, about: About, explain: Explain | None = None) -> "Result":
        return cls(table.schema, table.num_rows, lambda: table.to_batches(_BATCH_ROWS), about, explain)

    @classmethod
    def in_folder(cls, folder: Folder) -> "Result":
        return cls(folder.schema, folder.rows, folder.batches, folder.about, ordered=folder.ordered)

    def __len__(self) -> int:
        return self._rows

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row, as a dictionary."""
        for batch in self.batches():
            yield from batch.to_pylist()

    @overload
    def __getitem__(self, key: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, key: slice | Iterable[int]) -> "Result": ...
    def __getitem__(self, key: Any) -> "dict[str, Any] | Result":
        """One row as a dictionary, or a result with the rows of a slice, a list of positions or a mask."""
        if isinstance(key, Integral):
            return self._row(int(positions_of([key], len(self))[0]))
        positions, explain = positions_of(key, len(self)), self.explain
        about = self.about
        if len(positions) < len(self):
            about = replace(about, picked_from=about.picked_from or len(self))
        picked = Result.of(rows_at(self, positions), about, explain and (lambda places: explain(positions[places])))
        picked.ordered = self.ordered and bool((positions[1:] >= positions[:-1]).all())
        return picked

    def _row(self, position: int) -> dict[str, Any]:
        start, block = position - position % _BATCH_ROWS, self._block
        if block is None or block[0] != start:  # so that a loop over positions doesn't build the rows each time
            block = self._block = start, rows_at(self, positions_of(slice(start, start + _BATCH_ROWS), len(self)))
        return block[1].slice(position - start, 1).to_pylist()[0]

    def _require_findings(self, method: str) -> None:
        if self.about.kind not in ("patterns", "rules") or "support" not in self.schema.names:
            raise InputError(f"`{method}` needs patterns or rules with their support. Use `to_pandas` for these rows.")

    def __repr__(self) -> str:
        from huodist.results.display.wording import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from huodist.results.display.wording import as_html

        return as_html(self)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows as Arrow batches, for a result that is too large to hold at once."""
        return (batch.cast(self.schema) for batch in self.encoded_batches())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows through Arrow's C stream interface, by which Polars, DuckDB and pyarrow take a result as it is."""
        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__(requested_schema)

    def to_arrow(self, *, long: bool = False) -> pa.Table:
        """All the rows, or with `long` a row for each of their items."""
        if long:
            return pa.Table.from_batches(long_batches(self.batches()), long_schema(self.schema))
        return pa.Table.from_batches(self.batches(), self.schema)

    def to_pandas(self, *, long: bool = False) -> "pandas.DataFrame":
        """All the rows, with Python lists in the list columns, or with `long` a row for each of their items."""
        from huodist.results.frames import pandas_frame

        return pandas_frame(self.to_arrow(long=long), self.about)

    def to_mlxtend(self, *, names: bool = False, transactions: int | None = None) -> "pandas.DataFrame":
        """The frame that mlxtend's `fpgrowth` gives for itemsets, or its `association_rules` for rules.

        Parameters
        ----------
        names : bool
            Put the items' names in the sets, in place of their ids. Items of the same name keep their id after it.
        transactions : int, optional
            How many were mined. Only a result that was loaded from CSV or JSONL doesn't know.

        Examples
        --------
        >>> import huodist
        >>> huodist.mine([["tea", "jam"], ["tea"]], by="support", min_support=2).to_mlxtend().iloc[0].tolist()
        [np.float64(1.0), frozenset({'tea'})]
        """
        from huodist.results.frames import mlxtend_frame

        self._require_findings("to_mlxtend")
        table = with_distinct_names(self.to_arrow()) if names else self.to_arrow()
        return mlxtend_frame(table, transactions or self.about.transactions, names)

    def plot(self, limit: int = 5000) -> "plotly.graph_objects.Figure":
        """A Plotly figure of support against the measure, for the best `limit` rows.

        Examples
        --------
        >>> import huodist
        >>> huodist.mine([["tea", "jam"], ["tea"]], min_support=1).plot().layout.yaxis.title.text
        'Occupancy'
        """
        from huodist.results.display.best import BestRows
        from huodist.results.display.plot import scatter

        self._require_findings("plot")
        return scatter(BestRows(self, whole("limit", limit) or 1).rows(details=False), self.about)

    def write(
        self,
        path: str | PathLike[str] | Location,
        *,
        long: bool = False,
        threads: int | None = None,
        scratch: str | PathLike[str] | None = None,
    ) -> None:
        """Write the rows, whole or not at all.

        Parameters
        ----------
        path : str or path
            A path or a URL that ends in `.parquet`, `.csv`, `.xlsx`, `.jsonl` or `.txt`, or in `/` for a folder.
        long : bool
            Write a row for each item, with the number of its pattern or rule.
        threads : int, optional
            How many threads turn rows into text. All usable cores by default.
        scratch : str or path, optional
            The folder for the temporary files of a workbook. The system's temporary folder by default.

        Raises
        ------
        InputError
            If the path can't be written or is an input, or if the rows don't fit an Excel sheet.
        """
        write_result(self, locate(path), long, threads, scratch)


# ----------------------------------------------------------------------------------------------------------------------
# Making a result's HTML report, and writing it to a file.


def check_report_output(location: Location, inputs: Iterable[str] = ()) -> None:
    """Refuse a report that isn't named as a page, that can't be written, or that is an input."""
    if location.is_folder_path or ending_of(location) not in (".html", ".htm"):
        raise InputError(f"The report {location} must end in .html.")
    check_output(location, inputs)


def make_report(result: Result, location: Location | None, title: str | None = None) -> "Page":
    """The page, which is also written if it has a location."""
    from huodist.results.display.report import NEEDED, render_changes, render_report

    if location:
        check_report_output(location, result.about.origin.sources)
    if result.about.kind not in ("patterns", "rules", "comparisons"):
        raise InputError(f"A report shows patterns, rules or comparisons, and these rows are {result.about.kind}.")
    compares = result.about.kind == "comparisons"
    if compares and (missing := set(NEEDED).difference(result.schema.names)):
        raise InputError(f"The report of a comparison needs the column `{min(missing)}`. Keep all the columns.")
    if not compares and (missing := {"support", result.about.by}.difference(result.schema.names)):
        raise InputError(f"A report needs the column `{min(missing)}`. `huodist evaluate` adds every measure.")
    with phase("report"):
        page = (render_changes if compares else render_report)(result, title)
    if location:
        with whole_file(location) as stream:
            stream.write(page.html.encode())
    return page

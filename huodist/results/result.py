"""What `mine`, `rules`, `evaluate` and `load` return."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import pyarrow as pa

from huodist.display.showable import Explain
from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.columns import decoded
from huodist.model.numbers import whole
from huodist.results.finished import Folder
from huodist.results.long import long_batches, long_schema
from huodist.results.picking import positions_of, rows_at
from huodist.results.saving import write_result
from huodist.storage import Location, locate

if TYPE_CHECKING:
    import pandas
    import plotly.graph_objects

__all__ = ["About", "Explain", "Result"]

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
    milk + tea        2      75.0%        8  1.50           2.00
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
        from huodist.display.preview import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from huodist.display.preview import as_html

        return as_html(self)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows as Arrow batches, for a result that is too large to hold at once."""
        return (batch.cast(self.schema) for batch in self.encoded_batches())

    def to_arrow(self, *, long: bool = False) -> pa.Table:
        """All the rows, or with `long` a row for each of their items. Polars and DuckDB take this table as it is."""
        if long:
            return pa.Table.from_batches(long_batches(self.batches()), long_schema(self.schema))
        return pa.Table.from_batches(self.batches(), self.schema)

    def to_pandas(self, *, long: bool = False) -> "pandas.DataFrame":
        """All the rows, with Python lists in the list columns, or with `long` a row for each of their items."""
        from huodist.results.to_pandas import pandas_frame

        return pandas_frame(self.to_arrow(long=long), self.about)

    def to_mlxtend(self, *, names: bool = False, transactions: int | None = None) -> "pandas.DataFrame":
        """The frame that mlxtend's `fpgrowth` gives for itemsets, or its `association_rules` for rules.

        Parameters
        ----------
        names : bool
            Put the items' names in the sets, in place of their ids.
        transactions : int, optional
            How many were mined. Only a result that was loaded from CSV or JSONL doesn't know.

        Examples
        --------
        >>> import huodist
        >>> huodist.mine([["tea", "jam"], ["tea"]], by="support", min_support=2).to_mlxtend().iloc[0].tolist()
        [np.float64(1.0), frozenset({'tea'})]
        """
        from huodist.results.to_pandas import mlxtend_frame

        self._require_findings("to_mlxtend")
        return mlxtend_frame(self.to_arrow(), transactions or self.about.transactions, names)

    def plot(self, limit: int = 5000) -> "plotly.graph_objects.Figure":
        """A Plotly figure of support against the measure, for the best `limit` rows.

        Examples
        --------
        >>> import huodist
        >>> huodist.mine([["tea", "jam"], ["tea"]], min_support=1).plot().layout.yaxis.title.text
        'Occupancy'
        """
        from huodist.display.best import BestRows
        from huodist.display.charts import scatter

        self._require_findings("plot")
        return scatter(BestRows(self, whole("limit", limit) or 1).rows(details=False), self.about)

    def write(self, path: str | PathLike[str] | Location, *, long: bool = False, threads: int | None = None) -> None:
        """Write the rows, whole or not at all.

        Parameters
        ----------
        path : str or path
            A path or a URL that ends in `.parquet`, `.csv`, `.xlsx`, `.jsonl` or `.txt`, or in `/` for a folder.
        long : bool
            Write a row for each item, with the number of its pattern or rule.
        threads : int, optional
            How many threads turn rows into text. All usable cores by default.

        Raises
        ------
        InputError
            If the path can't be written or is an input, or if the rows don't fit an Excel sheet.
        """
        write_result(self, locate(path), long, threads)

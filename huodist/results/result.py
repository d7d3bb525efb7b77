"""What `mine`, `rules`, `evaluate` and `load` return."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from huodist.display.showable import Explain
from huodist.model.about import About
from huodist.model.columns import decoded
from huodist.model.numbers import whole
from huodist.results.folder import Folder, write_folder
from huodist.results.formats.choice import check_result_output, write_file
from huodist.runtime.progress import current_watcher, phase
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
    >>> next(iter(found))
    {'items': ['jam'], 'support': 2, 'occupancy': 0.75}
    >>> found
    2 patterns by occupancy, from 3 transactions
    items       support  occupancy
    jam               2      75.0%
    milk + tea        2      75.0%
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
        self.encoded_batches = batches  # as they were built: text can be dictionary-encoded
        self.explain = explain  # the details of the rows at some positions, while the data is at hand
        self.ordered = ordered  # false for the parts that workers wrote
        self._rows = rows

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

    def __repr__(self) -> str:
        from huodist.display.preview import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from huodist.display.preview import as_html

        return as_html(self)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows as Arrow batches, for a result that is too large to hold at once."""
        return (batch.cast(self.schema) for batch in self.encoded_batches())

    def to_arrow(self) -> pa.Table:
        """All the rows. Polars and DuckDB take this table as it is."""
        return pa.Table.from_batches(self.batches(), self.schema)

    def to_pandas(self) -> "pandas.DataFrame":
        """All the rows, with Python lists in the list columns."""
        from huodist.results.frames import pandas_frame

        return pandas_frame(self.to_arrow())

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
        from huodist.results.frames import mlxtend_frame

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

        return scatter(BestRows(self, whole("limit", limit) or 1).rows(details=False), self.about)

    def write(self, path: str | PathLike[str] | Location, *, threads: int | None = None) -> None:
        """Write the rows, whole or not at all.

        Parameters
        ----------
        path : str or path
            A path or a URL that ends in `.parquet`, `.csv`, `.jsonl` or `.txt`, or in `/` for a folder.
        threads : int, optional
            How many threads turn rows into text. All usable cores by default.
        """
        location = locate(path)
        check_result_output(location, self.about.origin.sources)
        with phase("write"):
            if location.is_folder_path:
                write_folder(location, self.schema, self._watched_batches(), self.about, self.ordered)
            else:
                write_file(location, self.schema, self._watched_batches, self.about, threads)

    def _watched_batches(self) -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in self.encoded_batches():
            yield batch
            done += len(batch)
            current_watcher().advance("write", done / max(len(self), 1))

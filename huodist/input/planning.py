"""What to read, from the first rows of the input and of the tables that are joined to it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import pyarrow as pa

from huodist.errors import InputError
from huodist.input.lines.shapes import reshape
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import TEXT, decoded
from huodist.input.parse.rows import Rows
from huodist.input.plan.headings import Headings, find
from huodist.input.plan.join_options import Join
from huodist.input.plan.joins import JoinedTable
from huodist.input.plan.layout import Layout, Link, lay_out
from huodist.input.plan.options import Options
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.parquet import ParquetFile
from huodist.input.readers.source import Source
from huodist.input.sources import open_sources
from huodist.runtime.memory import require_memory
from huodist.storage.versions import unchanged

_A_PLAIN_TABLE: dict[str, Any] = {  # these options are about the input alone
    "format": "lines",
    "ignore": (),
    "item_separator": None,
    "no_header": False,
    "sheet": (),
    "separator": None,
}
_LARGE = 2**25  # bytes of Parquet, which take about as long to read as pandas takes to import
_A_FILE = 2**15  # bytes that take as long as opening a file
_BYTES_A_KEY = 40  # its text, and its slots in the index


def plan_reading(sources: Sequence[Source], options: Options) -> tuple[ReadPlan, list[str]]:
    """The plan, and the paths of the joined tables. If all sources are empty, the plan has no layout."""
    tables = [_Table(join, options) for join in options.joins]
    paths = [path for table in tables for path in table.paths]
    options = replace(options, joins=tuple(Join(join.column) for join in options.joins))  # tasks get the index
    if (sample := _sample(sources, options)) is None:
        return ReadPlan(options), paths
    sample = reshape(sample, options, Numbers(options.decimal, {}))
    layout = lay_out(sample, [table.sample for table in tables], options)
    joined = tuple(tables[link.table].indexed(link) for link in layout.links)
    return ReadPlan(options, layout, joined, large=bool(layout.where) and _is_large(sources)), paths


def _is_large(sources: Sequence[Source]) -> bool:
    sizes = (source.location.info.size or 0 for source in sources if isinstance(source, ParquetFile))
    return any(size > _LARGE for size in accumulate(size + _A_FILE for size in sizes))


def with_joined_columns(rows: Rows, options: Options, items: Sequence[str]) -> Rows:
    """The rows with all that the joined tables add. `--products` is joined on the first of `items` that it has."""
    tables = [_Table(join, options) for join in options.joins]
    item = next((name for name in items if find(name, list(tables[0].sample.columns)) is not None), items[0])
    for link in Headings(rows, [it.sample for it in tables], options.joins, item).links:
        rows = tables[link.table].indexed(link).join(rows)[0] if rows.columns.keys() >= set(link.on) else rows
    return rows


def _sample(sources: Sequence[Source], options: Options) -> Rows | None:
    """The first rows of the first source that isn't empty."""
    return next((rows for source in sources if (rows := source.sample(ReadPlan(options))) is not None), None)


class _Table:
    """A table to join. Only the columns that serve an option are read."""

    def __init__(self, join: Join, options: Options) -> None:
        self.flag = join.flag
        key = {"item": (join.column,) if join.column else options.asked("item")}  # by which readers know a header
        self.options = replace(options, columns=options.columns | key, **_A_PLAIN_TABLE)
        self.sources, self.paths = open_sources(join.table, self.options, threads=1)
        if (sample := _sample(self.sources, self.options)) is None:
            raise InputError(f"{self.flag} is empty. Give a table with a row for each {join.column or 'item'}.")
        self.sample = sample

    def indexed(self, link: Link) -> JoinedTable:
        with unchanged(source.location for source in self.sources):
            rows = self._read(Layout(own=tuple(dict.fromkeys([*link.keys, *link.columns.values()]))))
        columns = {name: rows.columns[own] for name, own in link.columns.items()}
        untyped = frozenset(name for name, own in link.columns.items() if own in rows.untyped)
        wanted = replace(rows, columns=columns, untyped=untyped)
        return JoinedTable.of(self.flag, link.on, [rows.columns[key] for key in link.keys], wanted)

    def _read(self, layout: Layout) -> Rows:
        blocks, size = [], 0
        for block in (block for source in self.sources for block in source.blocks(ReadPlan(self.options, layout))):
            rows = block()
            blocks.append(rows := rows.adding({name: decoded(cells) for name, cells in rows.columns.items()}))
            size += 2 * sum(cells.nbytes for cells in rows.columns.values()) + _BYTES_A_KEY * len(rows)
            require_memory(size, f"The table of {self.flag}", "Give a smaller table, or join it beforehand.")
        blocks = blocks or [self.sample]
        columns = {name: _concatenated([rows.columns[name] for rows in blocks]) for name in layout.own}
        return replace(blocks[0], columns=columns, spans=tuple(span for rows in blocks for span in rows.spans))


def _concatenated(parts: list[pa.Array]) -> pa.Array:
    alike = len({part.type for part in parts}) == 1 and parts[0].type != pa.string()  # which holds only 2 GB
    return pa.concat_arrays(parts if alike else [part.cast(TEXT) for part in parts])

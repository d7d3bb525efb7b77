"""Parquet files: only the needed columns, of the row groups that `--where` doesn't rule out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from huodist.errors import InputError
from huodist.input.parse.cells import plain
from huodist.input.parse.rows import BLOCK_ROWS, Rows
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.parquet_leaves import leaves_to_read, text_leaves, with_added_fields
from huodist.input.readers.row_groups import row_groups_to_read
from huodist.input.readers.source import File, RowLoader, Source
from huodist.runtime.runner import Runner
from huodist.storage import Location

_SMALL = 4096  # rows, below which a dictionary saves less than it costs
_AT_ONCE = 2**26  # the most bytes of row groups that are fetched whole
_BUFFER = 2**22  # the bytes that are fetched at a time from larger ones


class ParquetFile(File):
    streams = False

    def __init__(
        self,
        location: Location,
        footer: pq.FileMetaData | None = None,
        groups: dict[int, bool] | None = None,
        first: int = 1,
    ) -> None:
        """A whole file, or with its footer a piece: some row groups, whether each is needed, and their first row."""
        super().__init__(location)
        self._footer, self._groups, self._first = footer, groups, first
        self._nested: dict[str, pa.DataType] = getattr(location, "nested", {})  # as a Delta table's log gives them
        self.size = sum(footer.row_group(group).num_rows for group in groups or ()) if footer else 0

    def sample(self, plan: ReadPlan) -> Rows | None:
        with self._open() as file:
            if file is None:
                return None
            return self._rows(plan, self._columns(plan, file), _no_rows(file), 1)

    def pieces(self, plan: ReadPlan) -> Sequence[Source]:
        with self._open() as file:
            if file is None:
                return [self]
            footer, needed = file.metadata, self._needed(plan, file)
        pieces, start, rows, first = [], 0, 0, 1
        for group in range(footer.num_row_groups):
            rows += footer.row_group(group).num_rows
            if rows >= BLOCK_ROWS or group + 1 == footer.num_row_groups:
                groups = {member: needed[member] for member in range(start, group + 1)}
                pieces.append(ParquetFile(self.location, footer, groups, first))
                start, rows, first = group + 1, 0, first + rows
        return pieces or [self]

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        with self._open(plan) as file:
            if file is None:
                return
            columns = self._columns(plan, file)
            paths, size = leaves_to_read(file, plan, own := dict.fromkeys(columns.values()))
            # Each row group has its own dictionaries, and Arrow can't put two of them into one list.
            nested = any(pa.types.is_nested(field.type) for field in file.schema_arrow if field.name in own)
            for groups, first, passed_over in self._stretches(plan, file):
                if passed_over:
                    yield partial(self._rows, plan, columns, _no_rows(file), first, passed_over)
                    continue
                for some in [[group] for group in groups] if nested else [groups]:
                    for batch in file.iter_batches(size, some, paths, use_threads=False):
                        yield partial(self._rows, plan, columns, batch, first)
                        first += batch.num_rows

    def load(self, plan: ReadPlan, threads: Runner) -> Source:
        """Decode the columns side by side, which lets one large row group use several threads."""
        with self._open() as file:
            columns = self._columns(plan, file)
            stretches = list(self._stretches(plan, file))
            narrow = leaves_to_read(file, plan, columns.values()) == (list(columns.values()), BLOCK_ROWS)
        if len(stretches) != 1 or stretches[0][2] or not narrow:
            return self

        def read(name: str) -> pa.ChunkedArray:
            with self._open(plan) as file:
                return file.read_row_groups(stretches[0][0], [name], use_threads=False).column(name)

        names = list(dict.fromkeys(columns.values()))
        table = pa.table(threads.map("read", read, names), names=names)
        return _Loaded(
            [
                partial(self._rows, plan, columns, table.slice(start, BLOCK_ROWS), self._first + start)
                for start in range(0, len(table), BLOCK_ROWS)
            ]
        )

    def pick(self, plan: ReadPlan, names: Sequence[str]) -> dict[str, int]:
        """As for any file, except that it may lack the nested columns that its Delta table gained later."""
        picked = super().pick(plan, [*names, *(name for name in self._nested if name not in names)])
        return {name: at for name, at in picked.items() if at < len(names)}

    def _columns(self, plan: ReadPlan, file: pq.ParquetFile) -> dict[str, str]:
        names = file.schema_arrow.names
        return {name: names[at] for name, at in self.pick(plan, names).items()}

    def _needed(self, plan: ReadPlan, file: pq.ParquetFile) -> dict[int, bool]:
        """For each row group, whether --where could keep some of it."""
        groups = range(file.num_row_groups)
        if not plan.options.where:
            return dict.fromkeys(groups, True)
        schema = file.schema_arrow
        fields = {name: schema.field(at) for name, at in self.pick(plan, schema.names).items()}
        wanted = row_groups_to_read(self.location, file.metadata, fields, self.partitions, plan)
        return {group: group in wanted for group in groups}

    def _stretches(self, plan: ReadPlan, file: pq.ParquetFile) -> Iterator[tuple[list[int], int, int]]:
        """Runs of row groups that are all read or all skipped, each with its first row and the rows skipped."""
        groups = self._groups or self._needed(plan, file)
        first = self._first
        for needed, stretch in groupby(groups, groups.get):
            members = list(stretch)
            rows = sum(file.metadata.row_group(group).num_rows for group in members)
            if rows:
                yield members, first, 0 if needed else rows
            first += rows

    def _rows(self, plan: ReadPlan, columns: dict[str, str], table: pa.Table, first: int, passed_over: int = 0) -> Rows:
        arrays = {name: plain(table.column(own)) for name, own in columns.items()}
        rows = self.rows(plan, with_added_fields(arrays, self._nested, plan, table.num_rows), first, table.num_rows)
        return replace(rows, passed_over=passed_over) if passed_over else rows

    def _bytes(self, file: pq.ParquetFile) -> int:
        return sum(file.metadata.row_group(at).total_byte_size for at in self._groups or range(file.num_row_groups))

    @contextmanager
    def _open(self, plan: ReadPlan | None = None) -> Iterator[Any]:
        """The file, or None if it has no bytes. With a plan, repeated text is read as dictionaries."""
        with self.location.open() as stream:
            try:
                # Spark's INT96 timestamps would be nanoseconds, which end in the year 2262.
                remote = not self.location.is_local
                reopen = partial(pq.ParquetFile, stream, pre_buffer=remote, coerce_int96_timestamp_unit="us")
                file = reopen(metadata=self._footer) if stream.size() else None
                if file and plan and self._bytes(file) > _AT_ONCE:  # Arrow would fetch whole columns first
                    reopen = partial(reopen, pre_buffer=False, buffer_size=_BUFFER)
                    file = reopen(metadata=file.metadata)
                if file and plan and plan.layout and file.metadata.num_rows > _SMALL:
                    repeated = text_leaves(file, but=plan.layout.keys)
                    file = reopen(metadata=file.metadata, read_dictionary=repeated) if repeated else file
                yield file
            except MemoryError:
                raise
            except (pa.ArrowException, OSError, UnicodeError) as error:
                cause = self.location.explain(error).split(". ")[0]
                raise InputError(
                    f"Can't read {self.location} as Parquet: {cause}. "
                    "It may be cut short or damaged, so copy or export it again."
                ) from None


def _no_rows(file: pq.ParquetFile) -> pa.Table:
    return pa.Table.from_batches([], file.schema_arrow)


class _Loaded(Source):
    def __init__(self, blocks: list[RowLoader]) -> None:
        self._blocks = blocks[::-1]

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        while self._blocks:
            yield self._blocks.pop()

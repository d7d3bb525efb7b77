"""Parquet files: only the needed columns, of the row groups that `--where` doesn't rule out."""

import math
import operator
from ast import literal_eval
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property, partial, reduce
from itertools import groupby, islice
from posixpath import dirname
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from huodist.errors import InputError
from huodist.input.cells.amounts import HUGE, Numbers
from huodist.input.cells.arrow import BLOCK_ROWS, Rows, Span, plain
from huodist.input.cells.times import PERIODS, period_of, timestamp_of
from huodist.input.columns import folded
from huodist.input.conditions import Condition, Expression
from huodist.input.options import VALUE_ROLES, Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.frames import pivot_names
from huodist.input.readers.source import File, RowLoader, Source
from huodist.model.arrays import is_list, is_number, is_text
from huodist.model.rows import EMPTY_BASKET
from huodist.runtime.runner import Runner
from huodist.runtime.storage.location import Location

# ----------------------------------------------------------------------------------------------------------------------
# Which of the columns that a Parquet file stores to decode, and how many rows at a time.

_MUCH_TEXT = 2**23  # bytes of one column in a row group
_CELLS = 2**22  # the most cells in a block


class _OpenFile(pq.ParquetFile):
    """A file that converts its schema only once. Arrow gives up the GIL for that, which is slow on many small files."""

    @cached_property
    def schema_arrow(self) -> pa.Schema:
        return super().schema_arrow

    @cached_property
    def nested(self) -> set[str]:
        """The names of the columns that hold lists, structs or maps."""
        return {field.name for field in self.schema_arrow if pa.types.is_nested(field.type)}


def leaves_to_read(file: _OpenFile, plan: ReadPlan, columns: Collection[str]) -> tuple[list[str], int]:
    """The paths of the stored columns to decode, without unneeded fields of structs, and the rows for a block."""
    schema, footer = file.schema_arrow, file.metadata
    if plan.wants_all or plan.layout is None:
        paths, leaves = list(columns), list(range(footer.num_columns))
    elif file.nested.isdisjoint(columns):
        return list(columns), BLOCK_ROWS
    else:
        needed = [f"{folded(name)}." for name in plan.layout.own]
        stored = [(field.name, name) for field in schema for name, _ in _leaves(field.name, field.type)]
        wanted = {
            at: root
            for at, (root, name) in enumerate(stored if len(stored) == footer.num_columns else ())
            if root in columns and any(own.startswith(f"{folded(name)}.") for own in needed)
        }
        paths = [*(footer.schema.column(at).path for at in wanted), *sorted(set(columns) - set(wanted.values()))]
        leaves = list(wanted or range(footer.num_columns))
    if not footer.num_row_groups:
        return paths, BLOCK_ROWS
    group = footer.row_group(0)
    cells = sum(group.column(at).num_values for at in leaves)
    return paths, max(min(BLOCK_ROWS, _CELLS * max(group.num_rows, 1) // max(cells, 1)), 1)


def text_leaves(file: pq.ParquetFile, but: Collection[str]) -> list[str]:
    """The paths of the stored columns of repeated text, `but` for those with these dotted names.

    Text that takes many megabytes in a row group seldom repeats, and its dictionary would grow with each block.
    """
    leaves = [leaf for field in file.schema_arrow for leaf in _leaves(field.name, field.type)]
    if len(leaves) != file.metadata.num_columns:
        return []
    group = file.metadata.row_group(0)
    texts = (group.column(at) for at, (name, kind) in enumerate(leaves) if is_text(kind) and name not in but)
    return [it.path_in_schema for it in texts if it.total_uncompressed_size < max(_MUCH_TEXT, 4 * it.num_values)]


def with_added_fields(
    columns: dict[str, pa.Array], nested: dict[str, pa.DataType], plan: ReadPlan, rows: int
) -> dict[str, pa.Array]:
    """The columns of a file, with nulls for what the plan needs of its table's `nested` columns and the file lacks."""

    def is_needed(name: str) -> bool:
        needed = () if plan.layout is None else plan.layout.own
        return plan.wants_all or any(f"{folded(own)}.".startswith(f"{folded(name)}.") for own in needed)

    def widened(name: str, stored: pa.DataType, now: pa.DataType) -> pa.DataType:
        if is_list(stored) and is_list(now):
            values = widened(name, stored.value_type, now.value_type)
            return stored if values == stored.value_type else pa.list_(values)
        if not (pa.types.is_struct(stored) and pa.types.is_struct(now)):
            return stored
        fields = {field.name: field for field in stored}
        for field in now:
            if old := fields.get(field.name):
                fields[field.name] = old.with_type(widened(f"{name}.{field.name}", old.type, field.type))
            elif is_needed(f"{name}.{field.name}"):
                fields[field.name] = field.with_nullable(True)
        return pa.struct(fields.values())

    return columns | {
        name: columns[name].cast(widened(name, columns[name].type, kind)) if name in columns else pa.nulls(rows, kind)
        for name, kind in nested.items()
        if is_needed(name)
    }


def _leaves(name: str, kind: pa.DataType) -> Iterator[tuple[str, pa.DataType]]:
    """The dotted name and the type of each stored column, in the file's order. A map can only be read whole."""
    if is_list(kind):
        yield from _leaves(name, kind.value_type)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(f"{name}.{field.name}", field.type)
    elif pa.types.is_map(kind):
        yield from ((name, kind) for part in (kind.key_type, kind.item_type) for _ in _leaves(name, part))
    else:
        yield name, kind


# ----------------------------------------------------------------------------------------------------------------------
# The row groups of a Parquet file that `--where` rules out: by its folders, or as Arrow finds from its statistics.
#
# A return cancels its sale even if `--where` rules it out. So a row group is skipped only if its statistics show that
# it has no return, and none is skipped once a return has been met.


def row_groups_to_read(
    location: Location,
    footer: pq.FileMetaData,
    fields: dict[str, pa.Field],
    constants: dict[str, pa.Array],
    plan: ReadPlan,
) -> set[int]:
    """The groups' numbers. `fields` are the file's columns that are read, and `constants` those of its path."""
    groups = set(range(footer.num_row_groups))
    if plan.has_returns or plan.options.duplicates == "latest":  # a version that is ruled out replaces older ones too
        return groups
    wanted = _not_ruled_out(location, len(groups), fields, constants, plan)
    if wanted == groups or (quantity := plan.matched_quantity) is None:
        return wanted
    if quantity not in fields or not is_number(fields[quantity].type):
        return groups
    at = [column.path for column in footer.schema].index(fields[quantity].name)
    return wanted | {group for group in groups - wanted if _may_be_negative(footer.row_group(group).column(at))}


def _may_be_negative(column: pq.ColumnChunkMetaData) -> bool:
    known = column.statistics
    return known is None or not known.has_min_max or not known.min >= 0


def _not_ruled_out(
    location: Location, count: int, fields: dict[str, pa.Field], constants: dict[str, pa.Array], plan: ReadPlan
) -> set[int]:
    groups = set(range(count))
    if plan.layout is None or plan.wants_all or any(pa.types.is_nested(field.type) for field in fields.values()):
        return groups  # lines in lists can't be counted unread
    cells = {name: cell for name, cell in constants.items() if name not in fields}
    path = Rows(cells, (Span(f"the path of {location}", 1, 1),), frozenset(cells))
    on_path = [it for it in plan.layout.where if isinstance(it, Condition) and it.column in cells]
    if not all(condition.holds(path, Numbers(".", {}), plan.options.clock)[0] for condition in on_path):
        return set()
    if plan.large:
        with suppress(pa.ArrowException, ArithmeticError, ValueError):  # reading the rows will report the fault
            if tests := [test for it in plan.layout.where if (test := _implied(it, fields, plan)) is not None]:
                from pyarrow.dataset import ParquetFileFormat

                fragment = ParquetFileFormat().make_fragment(location.path, location.filesystem)
                return {group.id for group in fragment.subset(reduce(operator.and_, tests)).row_groups}
    return groups


def _implied(condition: Condition | Expression, fields: dict[str, pa.Field], plan: ReadPlan) -> pc.Expression | None:
    """An Arrow expression that follows from the condition, if there is one. It may let more lines through."""
    assert plan.layout is not None
    if isinstance(condition, Expression):  # Arrow overlooks that statistics leave NaN out
        used = condition.columns_among(fields)
        return None if any(pa.types.is_floating(fields[name].type) for name in used) else condition.expression
    name = timestamp_of(condition.column) if condition.column in plan.layout.derived else condition.column
    if name not in fields or condition.test not in ("in", "<", "<=", ">", ">="):
        return None
    column, kind = pc.field(fields[name].name), getattr(fields[name].type, "value_type", fields[name].type)
    ranges = [_range(condition, value, kind, name != condition.column) for value in condition.values]
    if not all(ranges):
        return None
    tests = [(column < "!") | (column > "~")] if is_text(kind) else []  # a padded cell sorts elsewhere once trimmed
    for low, high in filter(None, ranges):
        above, below = column >= pa.scalar(low, kind), column <= pa.scalar(high, kind)
        tests.append({"<": below, ">": above}.get(condition.test[0], above & below))
    return reduce(operator.or_, tests)


def _range(condition: Condition, value: str, kind: pa.DataType, of_period: bool) -> tuple[Any, Any] | None:
    """The lowest and the highest stored cell that can be read as this value, or None if that is not known."""
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        period = period_of(condition.column) if of_period else PERIODS["date"]
        if period is None or period.recurs:
            return None
        first, last = period.bounds(value[:10])
        zone = timedelta(days=bool(getattr(kind, "tz", None)))
        return first - zone, (last + zone).replace(microsecond=0) + timedelta(seconds=pa.types.is_timestamp(kind))
    if of_period:
        return None
    if is_text(kind):
        as_stored = condition.is_about_words and condition.test == "in" and value.isascii()  # an accent has two forms
        return (value, f"{value}\U0010ffff") if as_stored else None
    if pa.types.is_integer(kind):
        return math.floor(Decimal(value)), math.ceil(Decimal(value))
    if kind in (pa.float32(), pa.float64()):  # they are read as the decimals that they are closest to
        return float(value) - abs(float(value)) / 1e5 - 1e-9, float(value) + abs(float(value)) / 1e5 + 1e-9
    return None


# ----------------------------------------------------------------------------------------------------------------------
# The columns of amounts, which a search by support needs only for returns and for the worth of what it leaves out.

FEW_ROWS = 2**16  # in a file. With fewer, opening it once more would cost about as much as decoding its amounts.


def without_amounts(sources: Sequence[Source], plan: ReadPlan, threads: Runner) -> ReadPlan:
    """A plan that doesn't decode the amounts, if the files' statistics show that every line is a plain sale."""
    layout, files = plan.layout, [source for source in sources if isinstance(source, ParquetFile)]
    assert layout is not None
    lines = layout.keys and layout.factors and layout.columns.keys() <= {"item", "name", *VALUE_ROLES}
    if not lines or EMPTY_BASKET in layout.own or plan.options.chosen or len(files) < len(sources):
        return plan
    check = operator.methodcaller("has_only_sales", plan)
    if files[0].has_only_sales(plan, FEW_ROWS) and all(threads.map("plan", check, files[1:])):
        return replace(plan, layout=layout.without_amounts())
    return plan


def _is_plain(column: pq.ColumnChunkMetaData, least: float) -> bool:
    """Whether the statistics show no null, and only numbers that are above `least` and not too large."""
    known = column.statistics
    if known is None or not (known.has_min_max and known.has_null_count):
        return not column.num_values
    return not known.null_count and least < known.min and known.max < HUGE


# ----------------------------------------------------------------------------------------------------------------------
# A Parquet file as a source of rows.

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
            nested = not file.nested.isdisjoint(own)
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

    def has_only_sales(self, plan: ReadPlan, least_rows: int = 0) -> bool:
        """Whether the statistics show that each line has its ids, a quantity above 0 and a value.

        The ids must be integers, since text can stand for a missing id or a subtotal.
        """
        layout = plan.layout
        assert layout is not None
        ids = [*layout.keys, layout.columns["item"]]
        with self._open() as file:
            if file is None or file.metadata.num_rows < least_rows:
                return False
            own, schema, footer = self._columns(plan, file), file.schema_arrow, file.metadata
        paths = [column.path for column in footer.schema]
        for name in (*ids, *(layout.columns[role] for role in VALUE_ROLES if role in layout.columns)):
            kind = schema.field(own[name]).type if name in own else pa.null()
            if not (pa.types.is_integer(kind) or (kind in (pa.float32(), pa.float64()) and name not in ids)):
                return False
            at, least = paths.index(own[name]), 0 if name == layout.columns.get("quantity") else -HUGE
            if not all(_is_plain(footer.row_group(group).column(at), least) for group in range(footer.num_row_groups)):
                return False
        return True

    def pick(self, plan: ReadPlan, names: Sequence[str]) -> dict[str, int]:
        """As for any file, except that it may lack the nested columns that its Delta table gained later."""
        picked = super().pick(plan, [*names, *(name for name in self._nested if name not in names)])
        return {name: at for name, at in picked.items() if at < len(names)}

    def _columns(self, plan: ReadPlan, file: pq.ParquetFile) -> dict[str, str]:
        names = file.schema_arrow.names
        return {name: names[at] for name, at in self.pick(plan, _names(file.schema_arrow, plan.options)).items()}

    def _needed(self, plan: ReadPlan, file: pq.ParquetFile) -> dict[int, bool]:
        """For each row group, whether --where could keep some of it."""
        groups = range(file.num_row_groups)
        if not plan.options.where:
            return dict.fromkeys(groups, True)
        schema = file.schema_arrow
        fields = {name: schema.field(at) for name, at in self.pick(plan, _names(schema, plan.options)).items()}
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
        if self._nested:
            arrays = with_added_fields(arrays, self._nested, plan, table.num_rows)
        rows = self.rows(plan, arrays, first, table.num_rows)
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
                reopen = partial(_OpenFile, stream, pre_buffer=remote, coerce_int96_timestamp_unit="us")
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


def _names(schema: pa.Schema, options: Options) -> list[str]:
    """The columns' names. Where columns are items, a table that pandas saved gets those that it has as a frame.

    Its index must not become an item, so it has no name unless an option mentions it.
    """
    if not options.spread or not (saved := schema.pandas_metadata):
        return schema.names
    index, named = saved["index_columns"], set(map(folded, [*options.mentioned, *options.ignore]))
    names = {name: "" for name in schema.names if name in index and folded(name) not in named}
    if len(levels := [level["name"] for level in saved.get("column_indexes", ())]) > 1:
        labels = {}
        for name in schema.names:
            with suppress(ValueError, SyntaxError):  # only the columns of items are spelled as tuples
                if isinstance(label := literal_eval(name), tuple) and len(label) == len(levels):
                    labels[name] = label
        names |= zip(labels, pivot_names(list(labels.values()), levels), strict=True)
    return [names.get(name, name) for name in schema.names]


def _no_rows(file: pq.ParquetFile) -> pa.Table:
    return pa.Table.from_batches([], file.schema_arrow)


class _Loaded(Source):
    def __init__(self, blocks: list[RowLoader]) -> None:
        self._blocks = blocks[::-1]

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        while self._blocks:
            yield self._blocks.pop()


# ----------------------------------------------------------------------------------------------------------------------
# Many small files. Each call to Arrow hands the GIL to another thread, which costs more than decoding such a file.


def with_small_files_joined(batch: Iterable[tuple[int, Source]], plan: ReadPlan) -> Iterator[tuple[int, Source]]:
    """The numbered sources, with one source for neighbouring small files that share their folder and their schema."""

    def folder_of(source: Source) -> tuple[str, str] | None:
        file = source.location
        if type(source) is ParquetFile and not source.size and type(file) is Location and file.is_local:
            return dirname(file.path), dirname(file.shown)
        return None

    for folder, group in groupby(batch, lambda pair: folder_of(pair[1])):
        files: list[Any] = list(group)
        joins = folder and len(files) > 1 and not (plan.options.where or plan.options.spread)
        yield from _joined(files, plan) if joins else files


def _joined(files: list[tuple[int, ParquetFile]], plan: ReadPlan) -> Iterator[tuple[int, Source]]:
    """Read each small file that has the first one's flat columns in two calls, and pass the others on."""
    first = files[0][1]
    with first._open() as model:
        if flat := model and not model.nested and len(set(names := model.schema_arrow.names)) == len(names):
            columns = first._columns(plan, model)
            leaves = sorted(set(map(names.index, columns.values())))

    def table_of(file: ParquetFile) -> pa.Table | None:
        with suppress(pa.ArrowException, OSError):  # the usual reading words the error
            (reader := pq.ParquetReader()).open(file.location.path, coerce_int96_timestamp_unit="us")
            footer = reader.metadata
            if 0 < footer.num_rows <= _SMALL and footer.schema.equals(model.metadata.schema):
                return reader.read_all(leaves, use_threads=False)
        return None

    def rows_of(read: list[tuple[int, ParquetFile, pa.Table]]) -> Rows:
        rows = first._rows(plan, columns, pa.concat_tables([table for _, _, table in read]), 1)
        return replace(rows, spans=tuple(Span(str(file.location), 1, len(table), at) for at, file, table in read))

    tables = ((at, file, table_of(file) if flat else None) for at, file in files)
    for schema, alike in groupby(tables, lambda it: it[2] and it[2].schema):
        while some := list(islice(alike, BLOCK_ROWS // _SMALL)):
            yield from [(0, _Loaded([partial(rows_of, some)]))] if schema else ((at, file) for at, file, _ in some)

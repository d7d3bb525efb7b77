"""Which of the columns that a Parquet file stores to decode, and how many rows at a time."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from huodist.input.parse.rows import BLOCK_ROWS
from huodist.input.plan.headings import folded
from huodist.input.plan.read_plan import ReadPlan
from huodist.model.kinds import is_list, is_text

_CELLS = 2**22  # the most cells in a block


def leaves_to_read(file: pq.ParquetFile, plan: ReadPlan, columns: Collection[str]) -> tuple[list[str], int]:
    """The paths of the stored columns to decode, without unneeded fields of structs, and the rows for a block."""
    schema, footer = file.schema_arrow, file.metadata
    if plan.wants_all or plan.layout is None:
        paths, leaves = list(columns), list(range(footer.num_columns))
    elif not any(pa.types.is_nested(schema.field(name).type) for name in columns):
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
    """The paths of the stored columns of text, `but` for those with these dotted names."""
    leaves = [leaf for field in file.schema_arrow for leaf in _leaves(field.name, field.type)]
    wanted = [at for at, (name, kind) in enumerate(leaves) if is_text(kind) and name not in but]
    return [file.schema.column(at).path for at in wanted] if len(leaves) == file.metadata.num_columns else []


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

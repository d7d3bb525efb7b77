"""The row groups of a Parquet file that `--where` can rule out from their statistics alone."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import strings
from huodist.input.parse.rows import Rows, Span
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression
from huodist.input.plan.read_plan import ReadPlan
from huodist.model.arrays import to_arrow
from huodist.model.kinds import is_text
from huodist.storage import Location

_UNITS = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_PLAIN = {"INT32": np.int32, "INT64": np.int64, "FLOAT": np.float32, "DOUBLE": np.float64}


def row_groups_to_read(
    file: pq.ParquetFile,
    location: Location,
    groups: Sequence[int],
    plan: ReadPlan,
    columns: dict[str, str],
    partitions: dict[str, pa.Array],
) -> set[int]:
    wanted = set(groups)
    if plan.layout is None or not plan.layout.where or plan.wants_all:
        return wanted
    schema = file.schema_arrow
    if any(
        pa.types.is_nested(schema.field(name).type) for name in columns.values()
    ):  # its lines can't be counted unread
        return wanted
    for condition in plan.layout.where:
        if isinstance(condition, Expression):
            wanted &= _matching(condition, location, groups)
        elif condition.column in columns:
            wanted = {group for group in wanted if _can_hold(condition, file, group, columns[condition.column])}
        elif condition.column in partitions:
            cell = Rows({condition.column: partitions[condition.column]}, (Span("a folder's name", 1, 1),))
            if not condition.holds(cell, Numbers(".", {}), plan.options.date_format)[0]:
                return set()
    return wanted


def _matching(condition: Expression, location: Location, groups: Sequence[int]) -> set[int]:
    from pyarrow.dataset import ParquetFileFormat

    try:
        fragment = ParquetFileFormat().make_fragment(location.path, location.filesystem)
        return {group.id for group in fragment.subset(condition.expression).row_groups}
    except pa.ArrowException:  # it has columns from elsewhere, or a fault that applying it will name
        return set(groups)


def _can_hold(condition: Condition, file: pq.ParquetFile, group: int, name: str) -> bool:
    meta = file.metadata.row_group(group)
    chunks = (meta.column(at) for at in range(meta.num_columns))
    statistics = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == name), None)
    if statistics is None:
        return True
    if statistics.has_null_count and statistics.null_count == meta.num_rows:
        return condition.test in ("is null", "not in")
    bounds = _bounds(statistics, file.schema_arrow.field(name).type) if statistics.has_min_max else None
    if bounds is None or (is_text(bounds.type) and not condition.is_about_words):
        return True
    return condition.can_hold(Rows({condition.column: bounds}, (Span("the statistics", 1, 2),)))


def _bounds(statistics: pq.Statistics, kind: pa.DataType) -> pa.Array | None:
    """The least and the greatest value, if they bound the cells as `--where` reads them."""
    raw = [statistics.min_raw, statistics.max_raw]
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if is_text(kind):  # padding in front would sort elsewhere once it is trimmed
        plain = all(text.isascii() and text[:1] > b" " for text in raw)
        return strings([text.decode() for text in raw]) if plain else None
    if statistics.physical_type not in _PLAIN:
        return None
    bounds = to_arrow(np.array(raw, _PLAIN[statistics.physical_type]))
    if pa.types.is_signed_integer(kind) or pa.types.is_floating(kind):
        return bounds if raw[0] <= raw[1] else None
    unit = _UNITS.get(getattr(kind, "unit", ""), "no unit")
    if kind == pa.date32() or (pa.types.is_timestamp(kind) and not kind.tz and unit in str(statistics.logical_type)):
        return bounds.view(kind)
    return None

"""The row groups of a Parquet file that `--where` rules out: by its folders, or as Arrow finds from its statistics.

A return cancels its sale even if `--where` rules it out. So a row group is skipped only if its statistics show
that it has no return, and none is skipped once a return has been met.
"""

import math
import operator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from huodist.input.parse.amounts import Numbers
from huodist.input.parse.periods import PERIODS, period_of, timestamp_of
from huodist.input.parse.rows import Rows, Span
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression
from huodist.input.plan.read_plan import ReadPlan
from huodist.model.kinds import is_number, is_text
from huodist.storage import Location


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

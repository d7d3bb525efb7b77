"""A result file, read back."""

import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.loading.from_csv import read_csv
from huodist.loading.from_jsonl import read_jsonl
from huodist.model.about import About
from huodist.model.columns import NAMES_OF, decoded, kind_of, sides_of
from huodist.model.kinds import is_list, is_number
from huodist.model.measures import MEASURES
from huodist.results.finished import read_folder
from huodist.results.formats.endings import ENDINGS, ending_of
from huodist.results.formats.parquet import read_parquet
from huodist.results.long import is_long
from huodist.results.result import Result
from huodist.storage import Location

_FIX = "Give a file that huodist wrote with -o."


def read_result(location: Location) -> Result:
    """The result in a file, or in a folder of parts."""
    if location.is_folder_path or location.is_folder:
        result = Result.in_folder(read_folder(location))
        check_columns(result.schema.empty_table(), location, _FIX)
        return result
    ending = ending_of(location)
    if ending not in (".parquet", ".csv", ".jsonl"):
        cause = "is for export only" if ending in ENDINGS else "has no known ending"
        raise InputError(f"{location} {cause}. Give a result in .parquet, .csv or .jsonl, or a folder of parts.")
    with location.open() as file:
        try:
            if ending == ".parquet":
                table, about = read_parquet(file, location)
            else:
                table, about = (read_csv if ending == ".csv" else read_jsonl)(file.read_buffer()), None
        except InputError:
            raise
        except (ValueError, TypeError, OSError) as error:
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise InputError(f"{location} is damaged, or is not a result: {cause}. {_FIX}") from None
    check_columns(table, location, _FIX)
    table = table.cast(decoded(table.schema))
    return Result.of(table, about or inferred_about(table))


def check_columns(table: pa.Table, source: object, fix: str) -> None:
    """Refuse a table that is no result."""
    if is_long(table.schema):
        raise InputError(f"{source} has a row for each item, which is for export only. Write it without --long.")
    types = dict(zip(table.column_names, table.schema.types, strict=True))
    lists = [*sides_of(table.schema), *(name for name in NAMES_OF.values() if name in types)]
    faults = [
        *(f"lists in `{name}`" for name in lists if not (name in types and _is_filled_list(table[name]))),
        *(f"numbers in `{name}`" for name in MEASURES if name in types and not is_number(types[name])),
    ]
    if faults:
        raise InputError(f"{source} is not a result: it needs {faults[0]}. Its columns are {', '.join(types)}. {fix}")


def _is_filled_list(column: pa.ChunkedArray) -> bool:
    return is_list(column.type) and not column.null_count


def inferred_about(table: pa.Table) -> About:
    """The record for rows that were stored without one: their kind, and the measure that they seem sorted by."""
    kind = kind_of(table.schema)
    sorters = ("confidence", "lift", "leverage", "support") if kind == "rules" else ("occupancy", "utility", "support")
    present = [name for name in sorters if name in table.column_names]
    return About(kind, min(present, key=lambda name: rises(table[name]), default="support"))


def rises(column: pa.ChunkedArray) -> float:
    """How many values exceed the one before them. It is 0 for a column that is sorted highest first."""
    if column.null_count:
        return float("inf")
    return pc.sum(pc.greater(column[1:], column[: max(len(column) - 1, 0)]), min_count=0).as_py()

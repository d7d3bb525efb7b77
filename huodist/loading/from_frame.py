"""A result from a data frame, such as the rows that someone has kept of `Result.to_pandas`."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from huodist.errors import InputError
from huodist.loading.from_file import check_columns, inferred_about, rises
from huodist.model.columns import IDS, LISTS, TYPES, decoded
from huodist.results import metadata
from huodist.results.result import Result
from huodist.results.to_pandas import RECORD, ROWS

_FIX = "Give a result, its file, or rows of its to_pandas() or to_arrow()."


def read_frame(frame: Any) -> Result:
    """The frame as a result. A pandas frame keeps the record of its run in `attrs`, also when filtered or sorted."""
    table = _table(frame)
    check_columns(table, "The frame", _FIX)
    table = table.cast(decoded(table.schema))
    notes = getattr(frame, "attrs", {})
    about = metadata.decode(notes[RECORD], "The frame") if RECORD in notes else inferred_about(table)
    if len(table) < notes.get(ROWS, 0):
        about = replace(about, picked_from=about.picked_from or notes[ROWS])
    ordered = about.by in table.column_names and not rises(table[about.by])
    return Result(table.schema, len(table), table.to_batches, about, ordered=ordered)


def _table(frame: Any) -> pa.Table:
    known = (*LISTS, *IDS, *TYPES)
    try:
        if not hasattr(frame, "iloc"):
            table = pa.table(frame)
            return table.select([name for name in table.column_names if name in known])
        names = [name for name in frame.columns if name in known]  # its other columns can hold anything
        if not len(frame):  # then nothing tells the type of a list
            types = dict.fromkeys(IDS, pa.string()) | TYPES
            return pa.schema({name: types.get(name, pa.list_(pa.string())) for name in names}).empty_table()
        return pa.Table.from_pandas(frame[names], preserve_index=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"This {type(frame).__name__} can't be read as a result. {_FIX}") from error

"""Dates and times from cells of any type, as the clock showed them where they were recorded."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.cells import decoded, present, shown, trimmed
from huodist.input.parse.rows import Rows
from huodist.model.arrays import to_numpy
from huodist.model.kinds import is_text

_TIME = pa.timestamp("us")
_ISO = r"^(\d{4})[-/](\d\d)[-/](\d\d)(?:([ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)\d* ?(?:Z|UTC|[-+][\d:]+)?)?$"


def times(rows: Rows, column: str, date_format: str | None) -> pa.Array:
    """The column as timestamps without a zone."""
    array = decoded(rows.columns[column])
    if is_text(array.type):
        return _read(rows, column, date_format)
    if pa.types.is_timestamp(array.type) and array.type.tz:
        array = pc.local_timestamp(array)
    if not (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type) or pa.types.is_null(array.type)):
        raise InputError(f"The column {column} holds {array.type}, not dates or times. Name another column.")
    return array.cast(_TIME, safe=False)


def days(rows: Rows, column: str, date_format: str | None) -> pa.Array:
    return times(rows, column, date_format).cast(pa.date32(), safe=False)


def _read(rows: Rows, column: str, date_format: str | None) -> pa.Array:
    cells = rows.columns[column].dictionary_encode()
    texts = trimmed(cells.dictionary)
    if date_format:
        read = pc.strptime(texts, date_format, "us", error_is_null=True).cast(_TIME)
    else:
        read = _iso(pc.replace_substring_regex(texts, _ISO, r"\1-\2-\3\4"))
    result = read.take(cells.indices)
    if read.null_count > texts.null_count:
        wrong = (present(texts) & ~present(read))[np.where(present(cells), to_numpy(cells.indices), 0)]
        if len(bad := np.flatnonzero(wrong & present(cells))):
            raise InputError(
                f"{rows.place(bad[0], column)}: can't read {shown(cells, bad[0])} as a date"
                + (f" in the form {date_format}. " if date_format else " such as 2024-12-31. ")
                + "Give its form with --date-format, such as '%d.%m.%Y' or '%m/%d/%Y %H:%M'."
            )
    return result


def _iso(texts: pa.Array) -> pa.Array:
    """The timestamps, which are null from the first text on that isn't one."""
    try:
        return texts.cast(_TIME)
    except pa.ArrowInvalid:
        if len(texts) == 1:
            return pa.nulls(1, _TIME)
    half = len(texts) // 2
    first = _iso(texts[:half])
    failed = first.null_count > texts[:half].null_count
    return pa.concat_arrays([first, pa.nulls(len(texts) - half, _TIME) if failed else _iso(texts[half:])])

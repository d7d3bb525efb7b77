"""Dates and times from cells of any type, as the clock showed them where they were recorded."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.cells import TEXT, decoded, only_where, present, shown, trimmed, without_nulls
from huodist.input.parse.rows import Rows
from huodist.model.arrays import to_numpy
from huodist.model.kinds import is_text

_TIME = pa.timestamp("us")
_ISO = r"^(\d{4})[-/](\d\d)[-/](\d\d)(?:([ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)\d* ?(?:Z|UTC|[-+][\d:]+)?)?$"
_SHORTHANDS = {"%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%T": "%H:%M:%S", "%R": "%H:%M", "%e": "%d"}
_FIELDS = {"%Y": r"\d{4}", "%d": r"\s*(?P<day>\d\d?)", "%%": "%"} | {f"%{code}": r"\s*\d\d?" for code in "ymHIMS"}
_PASSED_OVER = {"%z": r"(?:Z|[-+]\d\d(?::?\d\d)?)", "%Z": "[A-Z]+", "%f": r"\d+"}  # none moves the local day or hour


def times(rows: Rows, column: str, date_format: str | None) -> pa.Array:
    """The column as timestamps without a zone."""
    array = decoded(rows.columns[column])
    if date_format and pa.types.is_integer(array.type):  # such as 20241231
        return _read(rows.adding({column: array.cast(TEXT)}), column, date_format)
    if is_text(array.type):
        return _read(rows, column, date_format)
    if pa.types.is_timestamp(array.type) and array.type.tz:
        array = pc.local_timestamp(array)
    if not (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type) or pa.types.is_null(array.type)):
        hint = ", or give their form with --date-format, such as %Y%m%d" * pa.types.is_integer(array.type)
        raise InputError(f"The column {column} holds {array.type}, not dates or times. Name another column{hint}.")
    return array.cast(_TIME, safe=False)


def _read(rows: Rows, column: str, date_format: str | None) -> pa.Array:
    cells = rows.columns[column].dictionary_encode()
    texts = without_nulls(trimmed(cells.dictionary))
    read = _in_form(texts, date_format) if date_format else _iso(pc.replace_substring_regex(texts, _ISO, r"\1-\2-\3\4"))
    result = read.take(cells.indices)
    if read.null_count > texts.null_count:
        wrong = (present(texts) & ~present(read))[np.where(present(cells), to_numpy(cells.indices), 0)]
        if len(bad := np.flatnonzero(wrong & present(cells))):
            raise InputError(
                f"{rows.place(bad[0], column)}: can't read {shown(cells, bad[0])} as a date"
                + (f" in the form {date_format}. " if date_format else " such as 2024-12-31. ")
                + "Give its form with --date-format, such as '%d.%m.%Y' for 31.12.2024 or '%m/%d/%y %H:%M' for "
                "12/31/24 18:30. A year of four digits is %Y, and one of two is %y."
            )
    return result


def _in_form(texts: pa.Array, form: str) -> pa.Array:
    """The timestamps, or null. Alone, strptime takes 10 for the year 10, 30 February for March, and moves to UTC."""
    form = re.sub("%.", lambda code: _SHORTHANDS.get(code[0], code[0]), form)
    stretches = re.split("(%[zZf])", form)
    pattern = "".join(_PASSED_OVER.get(part) or f"(?P<kept{at}>{_pattern(part)})" for at, part in enumerate(stretches))
    parts = pc.extract_regex(texts, f"(?i)^{pattern}$")
    fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
    kept = [cells for name, cells in fields.items() if name != "day"]
    nothing = pc.utf8_slice_codeunits(kept[0], 0, 0)
    read = pc.strptime(pc.binary_join_element_wise(*kept, nothing), "".join(stretches[::2]), "us", error_is_null=True)
    if "day" not in fields:
        return read
    return only_where(read, to_numpy(pc.day(read)) == to_numpy(fields["day"].cast(pa.int64())))


def _pattern(form: str) -> str:
    """What text in this form looks like, as a regular expression."""
    return "".join(
        _FIELDS.get(token, ".+?") if token[0] == "%" else r"\s*" if token.isspace() else rf"\x{{{ord(token):x}}}"
        for token in re.findall(r"%.|\s+|.", form)
    )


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

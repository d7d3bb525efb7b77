"""The errors for columns that are missing or in doubt. `input/guess` adds the call that would work."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.amounts import read_text
from huodist.input.parse.cells import decoded, filled, plain
from huodist.input.parse.rows import Rows
from huodist.input.plan.options import Options
from huodist.model.kinds import is_list, is_number, is_text
from huodist.model.text import abridged

_MOST_LISTED = 40


class MissingColumns(InputError):
    """The input lacks the columns of these flags."""

    def __init__(self, message: str, flags: Collection[str] = ()) -> None:
        super().__init__(message)
        self.roles = {flag.removeprefix("--") for flag in flags}


def missing_columns(missing: Mapping[str, str], sample: Rows, joined: Rows | None, options: Options) -> MissingColumns:
    wanted = " and ".join(f"{name} (for {flag})" for flag, name in missing.items())
    message = f"{sample.spans[0].source} has no column {wanted}.\n{_listing(sample, joined, options)}"
    if "--item" in missing and "item" in options.columns and joined is not None:
        # The user may mean a joined column, so a guess among the input's own would be another item.
        hint = "Name one of them with --item. For a column of another table, join that with --join KEY=FILE."
        return MissingColumns(f"{message}\n{hint}", [*missing, "--join"])
    return MissingColumns(message, missing)


def unnamed_values(unnamed: Sequence[str], sample: Rows, joined: Rows | None, options: Options) -> str:
    return (
        f"Each line's value is needed, and {listed(unnamed)} might hold it.\n{_listing(sample, joined, options)}\n"
        "Give --utility, or --quantity and --price, or --no-values to count each line as 1."
    )


def numeric_columns(rows: Rows, taken: Collection[str] = ()) -> list[str]:
    """The columns that could hold values. Not pandas' row number, nor the ids that `convert` writes."""
    return [
        name
        for name, column in rows.columns.items()
        if name not in taken
        and not re.fullmatch(r"|index|customer|segment|Unnamed: 0|__index_level_\d+__", name)
        and _is_numeric(column, name in rows.untyped)
    ]


def listed(names: Sequence[str]) -> str:
    return ", ".join(abridged([name[:60] for name in names], _MOST_LISTED))


def _listing(sample: Rows, joined: Rows | None, options: Options) -> str:
    own = f"The columns are: {listed(list(sample.columns))}"
    flags = " and ".join(join.flag for join in options.joins)
    return own if joined is None else f"{own}\nFrom {flags}: {listed(list(joined.columns))}"


def _is_numeric(column: pa.Array, untyped: bool) -> bool:
    if untyped and pa.types.is_dictionary(column.type):  # from the names of folders
        return False
    column = decoded(plain(column.flatten()) if is_list(column.type) else column)
    if not (untyped and is_text(column.type)):
        return is_number(column.type)
    there = filled(column)
    return bool(there.any() and np.isfinite(read_text(column, ".", strict=False)[0][there]).mean() >= 0.5)

"""`huodist.load`."""

from os import PathLike
from typing import Any

from huodist.input.saved_results import read_foreign, read_result
from huodist.results.result import Result
from huodist.runtime.storage.location import Location, locate


def load(path: str | PathLike[str] | Location) -> Result:
    """Read a result back.

    Parameters
    ----------
    path : str or path
        A path or a URL. Parquet comes back whole, with its thresholds in `about`. CSV and JSONL give
        equal rows. A folder of parts is read only as its rows are asked for.

    Returns
    -------
    Result
        The rows, in the order in which they were stored.

    Raises
    ------
    InputError
        If the file is damaged, is no result, or is for export only: SPMF text, a workbook, or `long` rows.

    Examples
    --------
    >>> import huodist, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     huodist.mine([["tea", "jam"], ["tea"]], min_support=2).write(f"{folder}/found.csv")
    ...     list(huodist.load(f"{folder}/found.csv"))
    [{'items': ['tea'], 'support': 2, 'occupancy': 0.75}]
    """
    return read_result(locate(path))


def loaded(given: Any) -> tuple[Any, tuple[str, ...]]:
    """The result in a file, with the file's name so that no output replaces it. Anything else stays as it is."""
    if not isinstance(given, str | PathLike):
        return given, ()
    foreign = read_foreign(location := locate(given))
    return read_result(location, for_items=True) if foreign is None else foreign, (str(location),)

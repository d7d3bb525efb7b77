"""`huodist.load`."""

from os import PathLike

from huodist.results.folder import read_folder
from huodist.results.loading import read_result
from huodist.results.result import Result
from huodist.storage import Location, locate


def load(path: str | PathLike[str] | Location) -> Result:
    """Read a result back.

    Parameters
    ----------
    path : str or path
        A path or a URL. Parquet comes back whole, with its thresholds in `about`. CSV and JSONL give
        equal rows. A folder of parts is read only as its rows are asked for.

    Examples
    --------
    >>> import huodist, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     huodist.mine([["tea", "jam"], ["tea"]], min_support=2).write(f"{folder}/found.csv")
    ...     list(huodist.load(f"{folder}/found.csv"))
    [{'items': ['tea'], 'support': 2, 'occupancy': 0.75}]
    """
    location = locate(path)
    if location.is_folder_path or location.is_folder:
        return Result.in_folder(read_folder(location))
    return read_result(location)

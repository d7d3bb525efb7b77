"""`huodist.report`."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from huodist.api.calls import public
from huodist.api.load import load
from huodist.input.saved_results import read_frame
from huodist.results.result import Result, check_report_output, make_report
from huodist.runtime.storage.location import Location, locate

if TYPE_CHECKING:
    from huodist.results.display.report import Page

PathOrUrl = str | PathLike[str] | Location


@public
def report(
    result: Any, output: PathOrUrl | None = None, *, title: str | None = None, config: PathOrUrl | None = None
) -> "Page":
    """Make one HTML page that shows a result and works offline. It stays under 10 MB.

    Parameters
    ----------
    result : Result, str, path or data frame
        Patterns or rules, where they are stored, or the rows that you have kept of their `to_pandas()` or
        `to_arrow()`. A fresh result shows every measure, and the others those that they have.
    output : str or path, optional
        Write the page to this path or URL, which ends in `.html`.
    title : str, optional
        The page's heading.
    config : path, optional
        As for `mine`.

    Returns
    -------
    Page
        A notebook shows it in place. Its `html` is the page's text.

    Raises
    ------
    InputError
        If the rows are no patterns or rules, or if the output can't be written.

    Examples
    --------
    >>> import huodist
    >>> found = huodist.mine([["tea", "jam"], ["tea", "jam"], ["tea"]], min_support=2)
    >>> "<h1>Breakfast</h1>" in huodist.report(found, title="Breakfast").html
    True
    """
    location = None if output is None else locate(output)
    is_stored = isinstance(result, str | PathLike | Location)
    if location:
        check_report_output(location, [str(locate(result))] if is_stored else [])
    found = result if isinstance(result, Result) else load(result) if is_stored else read_frame(result)
    return make_report(found, location, title)

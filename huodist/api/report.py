"""`huodist.report`."""

from collections.abc import Iterable
from os import PathLike

from huodist.api.load import load
from huodist.errors import InputError
from huodist.results.formats.choice import ending_of
from huodist.results.result import Result
from huodist.runtime.progress import phase
from huodist.storage import Location, check_output, locate, whole_file

Place = str | PathLike[str] | Location


def report(result: Result | Place, output: Place, *, title: str | None = None) -> None:
    """Write one HTML page that shows a result and works offline. It stays under 10 MB.

    Parameters
    ----------
    result : Result, str or path
        Patterns or rules, or where they are stored. A fresh result shows every measure, and a stored
        one those that it was written with.
    output : str or path
        A path or a URL that ends in `.html`.
    title : str, optional
        The page's heading.

    Examples
    --------
    >>> import huodist, pathlib, tempfile
    >>> found = huodist.mine([["tea", "jam"], ["tea", "jam"], ["tea"]], min_support=2)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = pathlib.Path(folder, "bundles.html")
    ...     huodist.report(found, page, title="Breakfast")
    ...     "<h1>Breakfast</h1>" in page.read_text("utf-8")
    True
    """
    from huodist.display.report import render_report  # Plotly takes long to import

    location = locate(output)
    stored = [] if isinstance(result, Result) else [str(locate(result))]
    check_report_output(location, stored)
    found = result if isinstance(result, Result) else load(result)
    check_report_output(location, found.about.origin.sources)
    if missing := {"support", found.about.by}.difference(found.schema.names):
        raise InputError(f"A report needs the column `{min(missing)}`. `huodist evaluate` adds every measure.")
    with phase("report"):
        page = render_report(found, title)
    with whole_file(location) as stream:
        stream.write(page)


def check_report_output(location: Location, inputs: Iterable[str] = ()) -> None:
    """Refuse a report that isn't named as a page, that can't be written, or that is an input."""
    if location.is_folder_path or ending_of(location) not in (".html", ".htm"):
        raise InputError(f"The report {location} must end in .html.")
    check_output(location, inputs)

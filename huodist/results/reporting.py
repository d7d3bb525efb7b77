"""Making a result's HTML report, and writing it to a file."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from huodist.errors import InputError
from huodist.results.formats.endings import ending_of
from huodist.results.result import Result
from huodist.runtime.progress import phase
from huodist.storage import Location, check_output, whole_file

if TYPE_CHECKING:
    from huodist.display.pages import Page


def check_report_output(location: Location, inputs: Iterable[str] = ()) -> None:
    """Refuse a report that isn't named as a page, that can't be written, or that is an input."""
    if location.is_folder_path or ending_of(location) not in (".html", ".htm"):
        raise InputError(f"The report {location} must end in .html.")
    check_output(location, inputs)


def make_report(result: Result, location: Location | None, title: str | None = None) -> "Page":
    """The page, which is also written if it has a location."""
    from huodist.display.changes import NEEDED, render_changes
    from huodist.display.report import render_report  # Plotly takes long to import

    if location:
        check_report_output(location, result.about.origin.sources)
    if result.about.kind not in ("patterns", "rules", "comparisons"):
        raise InputError(f"A report shows patterns, rules or comparisons, and these rows are {result.about.kind}.")
    compares = result.about.kind == "comparisons"
    if compares and (missing := set(NEEDED).difference(result.schema.names)):
        raise InputError(f"The report of a comparison needs the column `{min(missing)}`. Keep all the columns.")
    if not compares and (missing := {"support", result.about.by}.difference(result.schema.names)):
        raise InputError(f"A report needs the column `{min(missing)}`. `huodist evaluate` adds every measure.")
    with phase("report"):
        page = (render_changes if compares else render_report)(result, title)
    if location:
        with whole_file(location) as stream:
            stream.write(page.html.encode())
    return page

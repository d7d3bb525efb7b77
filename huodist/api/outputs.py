"""The `output` and `report` of the functions that search."""

from collections.abc import Iterable
from os import PathLike
from pathlib import PurePath

from huodist.errors import InputError
from huodist.results.folder import check_folder
from huodist.results.formats.choice import check_result_output
from huodist.results.result import Result
from huodist.storage import Location, locate

Path = str | PathLike[str]


def check_outputs(
    output: Path | None, report: Path | None, inputs: Iterable[str] = (), resume: bool = False
) -> Location | None:
    """Refuse outputs that could not be written, before any work is spent on them."""
    location = None if output is None else locate(output)
    if resume and not (location and location.is_folder_path):
        raise InputError("--resume continues a job that writes a folder. Give that folder as -o FOLDER/.")
    if location:
        check_result_output(location, inputs)
    if location and location.is_folder_path:
        check_folder(location, resume)
    if report is not None:
        from huodist.api.report import check_report_output

        page = locate(report)
        if location and location.is_folder_path and PurePath(page.path).is_relative_to(location.path):
            raise InputError(f"The report {page} would be read as a part of the dataset {location}. Put it elsewhere.")
        check_report_output(page, inputs)
    return location


def reported(result: Result, report: Path | None) -> Result:
    """The result, once its report is written if one is asked for."""
    if report is not None:
        from huodist.api.report import report as write_report

        write_report(result, report)
    return result

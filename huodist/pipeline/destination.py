"""Where a result goes: the `output` and `report` of a public function."""

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from pathlib import PurePath

from huodist.errors import InputError
from huodist.model.frozen import Frozen
from huodist.results.folder import check_folder
from huodist.results.formats.endings import check_result_output
from huodist.results.reporting import check_report_output, make_report
from huodist.results.result import Result
from huodist.runtime.runner import Runner
from huodist.storage import Location, locate

DESTINATION = ("output", "report", "resume", "long")


class Destination(Frozen):
    output: str | PathLike[str] | None = None
    report: str | PathLike[str] | None = None
    resume: bool = False
    long: bool = False

    @cached_property
    def location(self) -> Location | None:
        return None if self.output is None else locate(self.output)

    @property
    def folder(self) -> Location | None:
        return self.location if self.location and self.location.is_folder_path else None

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse outputs that could not be written, before any work is spent on them."""
        if self.resume and not self.folder:
            raise InputError("--resume continues a job that writes a folder. Give that folder as -o FOLDER/.")
        if self.resume and self.long:
            raise InputError("A folder with --long is written in one go, so it can't be resumed. Leave out --resume.")
        if self.long and not self.location:
            raise InputError("long= shapes the file of output=. For a frame, call to_pandas(long=True) on the result.")
        if self.location:
            check_result_output(self.location, inputs, self.long)
        if self.folder:
            check_folder(self.folder, self.resume)
        if self.report is not None:
            page = locate(self.report)
            if self.folder and PurePath(page.path).is_relative_to(self.folder.path):
                raise InputError(
                    f"The report {page} would be read as a part of the dataset {self.folder}. Put it elsewhere."
                )
            check_report_output(page, inputs)

    def deliver(self, result: Result, runner: Runner) -> Result:
        """The result, once it is written and reported."""
        if self.location:
            result.write(self.location, long=self.long, threads=runner.local.cores)
        return self.reported(result)

    def reported(self, result: Result) -> Result:
        if self.report is not None:
            make_report(result, locate(self.report))
        return result

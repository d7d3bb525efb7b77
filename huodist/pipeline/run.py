"""The run: read the transactions, prepare a miner, and hand its rows to a sink."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import PurePath
from typing import Any, Generic, NamedTuple, TypeVar

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.given import Input
from huodist.input.options import Use
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.pipeline.miner import Analysis, Miner
from huodist.results.folder import check_folder, fill_folder, open_folder, seal_folder, start_again
from huodist.results.formats import check_result_output, ending_of
from huodist.results.result import Result, check_report_output, make_report
from huodist.runtime.runner import Runner
from huodist.runtime.storage.location import Location, locate
from huodist.runtime.storage.scratch import remove_abandoned
from huodist.runtime.threads import open_runner

# ----------------------------------------------------------------------------------------------------------------------
# Where a result goes: the `output` and `report` of a public function.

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
        """Write the result and its report, where they were asked for, and return the result."""
        if self.location:
            result.write(self.location, long=self.long, threads=runner.local.cores, scratch=runner.scratch)
        return self.reported(result)

    def reported(self, result: Result) -> Result:
        if self.report is not None:
            make_report(result, locate(self.report))
        return result


# ----------------------------------------------------------------------------------------------------------------------
# What a run gives back: the number of rows, or a result that is in memory, in a file or in a folder.

Taken = TypeVar("Taken", bound=Analysis, contravariant=True)
Outcome = TypeVar("Outcome")


class Sink(ABC, Generic[Taken, Outcome]):
    """The end of a run. A sink asks the analysis for a count or for rows, and makes the run's outcome of them."""

    def job(self, analysis: Taken) -> Location | None:
        """The folder of the job that a later run could resume, or None if this run is not a job."""
        return None

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse to go on if the outcome could not be stored, or would replace one of these inputs."""

    def use(self, for_rows: Use, source: Input) -> Use:
        """What the whole run needs from the transactions, given what the analysis needs for its rows."""
        return for_rows

    @abstractmethod
    def take(self, analysis: Taken, data: Transactions, runner: Runner) -> Outcome: ...


class Counted(NamedTuple):
    rows: int
    about: About


class Count(Sink[Miner, Counted]):
    def take(self, analysis: Miner, data: Transactions, runner: Runner) -> Counted:
        return Counted(analysis.count_all(data, runner), analysis.about(data, runner))


class Store(Sink[Analysis, Result], Frozen):
    """A sink that writes the result wherever the destination says, and returns it."""

    destination: Destination
    sources: tuple[str, ...] = ()  # files that are read beside the transactions

    def job(self, analysis: Analysis) -> Location | None:
        """With --long there is no job, since only the driver can number the patterns."""
        return self.destination.folder if isinstance(analysis, Miner) and not self.destination.long else None

    def check(self, inputs: Iterable[str]) -> None:
        self.destination.check((*inputs, *self.sources))

    def use(self, for_rows: Use, source: Input) -> Use:
        """Add what the outputs need to what the analysis needs.

        A workbook has every measure of every row. A terminal and a report show the values of some rows, and a job
        hashes its input with the values.
        """
        to = self.destination
        if to.location and not to.folder and ending_of(to.location) == ".xlsx":
            return Use()
        return replace(for_rows, values=True) if source.shows_rows or to.report is not None or to.folder else for_rows

    def take(self, analysis: Analysis, data: Transactions, runner: Runner) -> Result:
        if not (isinstance(analysis, Miner) and (folder := self.job(analysis))):
            return self.destination.deliver(analysis.result(data, runner), runner)
        result = _run_job(analysis, data, runner, folder, self.destination.resume)
        remove_abandoned(runner)  # such as the scratch that the job had kept
        return self.destination.reported(result)


def _run_job(miner: Miner, data: Transactions, runner: Runner, folder: Location, resume: bool) -> Result:
    """Write the result to a folder.

    The tasks write their own rows if they can, and otherwise the driver collects them.
    """
    from huodist.pipeline.job import write_parts

    with open_folder(folder, miner.identify(data, runner), resume) as finished:
        if finished:
            return Result.in_folder(finished)
        if not miner.streams(data := miner.searched(data, runner)):
            start_again(folder)  # an earlier run can have taken another way
            result = miner.result(data, runner)
            filled = fill_folder(folder, result.schema, result.encoded_batches(), result.about)
            return Result.in_folder(filled) if data.scratch else result  # the job's scratch has gone
        about = miner.about(data, runner)
        parts, schema = write_parts(folder, miner, data, about, runner)
        about = about if parts else miner.with_hint(about, data, runner)
        return Result.in_folder(seal_folder(folder, parts, schema, about))


# ----------------------------------------------------------------------------------------------------------------------
# The run: read the transactions, let the analysis prepare them, and hand both to a sink.


def run(analysis: Taken, sink: Sink[Taken, Outcome], source: Input, **execution: Any) -> Outcome:
    sink.check(source.paths)
    source = source.for_use(sink.use(analysis.use, source))
    with opened(source, analysis, **execution, job=sink.job(analysis)) as (data, runner):
        sink.check(data.origin.sources)
        return sink.take(analysis, analysis.prepare(data, runner), runner)


@contextmanager
def opened(
    source: Input, analysis: Analysis | None = None, /, **execution: Any
) -> Iterator[tuple[Transactions, Runner]]:
    """Open a runner with the keywords in `execution`, and read the transactions unless they are read already."""
    with open_runner(**execution) as runner:
        remove_abandoned(runner)
        data = source.read(runner, analysis.part_work(runner) if analysis else None)
        try:
            yield data, runner
        except BaseException:  # a notebook keeps its last error, which would keep the scratch files alive
            if data.scratch and not source.is_read:
                data.scratch.close()
            raise

"""What a run gives back: the number of rows, or a result that is in memory, in a file or in a folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from huodist.database.transactions import Transactions
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.pipeline.destination import Destination
from huodist.pipeline.miner import Analysis, Miner
from huodist.pipeline.segment_order import Segments
from huodist.results.folder import fill_folder, open_folder, seal_folder
from huodist.results.result import Result
from huodist.runtime.runner import Runner
from huodist.storage import Location
from huodist.storage.scratch import remove_abandoned

Taken = TypeVar("Taken", bound=Analysis, contravariant=True)
Outcome = TypeVar("Outcome")


class Sink(ABC, Generic[Taken, Outcome]):
    """The end of a run. It asks one kind of analysis for what it needs, and gives the run's outcome."""

    def job(self, analysis: Taken) -> Location | None:
        """The folder that a later run can resume."""
        return None

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse to go on if the outcome could not be stored, or would replace one of these inputs."""

    @abstractmethod
    def take(self, analysis: Taken, data: Transactions, runner: Runner) -> Outcome: ...


class Counted(NamedTuple):
    rows: int
    about: About


class Count(Sink[Miner, Counted]):
    def take(self, analysis: Miner, data: Transactions, runner: Runner) -> Counted:
        rows = analysis.count_in(Segments(data, runner, analysis.min_support), runner)
        return Counted(rows, analysis.about(data, runner))


class Store(Sink[Analysis, Result], Frozen):
    """Gives a result, once it is written wherever the destination says."""

    destination: Destination
    sources: tuple[str, ...] = ()  # files that are read beside the transactions

    def job(self, analysis: Analysis) -> Location | None:
        """With --long there is no job, since only the driver can number the patterns."""
        return self.destination.folder if isinstance(analysis, Miner) and not self.destination.long else None

    def check(self, inputs: Iterable[str]) -> None:
        self.destination.check((*inputs, *self.sources))

    def take(self, analysis: Analysis, data: Transactions, runner: Runner) -> Result:
        if not (isinstance(analysis, Miner) and (folder := self.job(analysis))):
            return self.destination.deliver(analysis.result(data, runner), runner)
        result = _run_job(analysis, data, runner, folder, self.destination.resume)
        remove_abandoned(runner)  # such as the scratch that the job had kept
        return self.destination.reported(result)


def _run_job(miner: Miner, data: Transactions, runner: Runner, folder: Location, resume: bool) -> Result:
    """The tasks write their rows themselves if they can. Otherwise the driver collects them first."""
    from huodist.pipeline.job import write_parts

    with open_folder(folder, miner.identify(data, runner), resume) as finished:
        if finished:
            return Result.in_folder(finished)
        if not miner.streams(data):
            result = miner.result(data, runner)
            filled = fill_folder(folder, result.schema, result.encoded_batches(), result.about)
            return Result.in_folder(filled) if data.scratch else result  # the job's scratch has gone
        about = miner.about(data, runner)
        parts, schema = write_parts(folder, miner, data, about, runner)
        about = about if parts else miner.with_hint(about, data, runner)
        return Result.in_folder(seal_folder(folder, parts, schema, about))

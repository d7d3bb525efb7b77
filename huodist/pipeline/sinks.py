"""What becomes of a miner's rows: they are counted, collected in memory, or written to a folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from huodist.database.scope import scopes
from huodist.database.segments import largest_scope, recorded_sizes
from huodist.database.transactions import Transactions
from huodist.model.about import About
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.model.question import MOST_PATTERNS, MOST_PATTERNS_IN_FOLDER
from huodist.pipeline.destination import Destination
from huodist.pipeline.earlier import differences
from huodist.pipeline.miner import Findings, Miner
from huodist.pipeline.segment_order import count_all, explained, find_all
from huodist.results.folder import fill_folder, open_folder, seal_folder
from huodist.results.result import Result
from huodist.runtime.runner import Runner
from huodist.storage import Location
from huodist.storage.scratch import remove_abandoned

Outcome = TypeVar("Outcome")


class Sink(ABC, Generic[Outcome]):
    @property
    def job(self) -> Location | None:
        """The folder that a later run can resume."""
        return None

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse to go on if the outcome could not be stored, or would replace one of these inputs."""

    @abstractmethod
    def take(self, miner: Miner, data: Transactions, runner: Runner) -> Outcome: ...


class Counted(NamedTuple):
    rows: int
    about: About


class Count(Sink[Counted]):
    def take(self, miner: Miner, data: Transactions, runner: Runner) -> Counted:
        return Counted(count_all(miner, data, miner.request.max_patterns, runner), about(miner, data, runner))


class Store(Sink[Result], Frozen):
    """Gives a result, once it is written wherever the destination says."""

    destination: Destination
    sources: tuple[str, ...] = ()  # files that are read beside the transactions

    @property
    def job(self) -> Location | None:
        return None if self.destination.long else self.destination.folder  # only the driver can number the patterns

    def check(self, inputs: Iterable[str]) -> None:
        self.destination.check((*inputs, *self.sources))

    def take(self, miner: Miner, data: Transactions, runner: Runner) -> Result:
        if self.job is None:
            return self.destination.deliver(collect(miner, data, runner), runner)
        result = write_folder(miner, data, runner, self.job, self.destination.resume)
        remove_abandoned(runner)  # such as the scratch that the job had kept
        return self.destination.reported(result)


def collect(miner: Miner, data: Transactions, runner: Runner) -> Result:
    """The rows of each scope, one scope after another."""
    findings = find_all(miner, data, miner.request.max_patterns or MOST_PATTERNS, runner)
    count, schema = sum(found.count for found in findings), miner.schema(next(scopes(data, runner, [0])))

    def batches() -> Iterable[pa.RecordBatch]:
        return (batch for found in findings for batch in found.batches())

    explain = partial(_explain, findings) if findings[0].explain else None
    return Result(schema, count, batches, about(miner, data, runner, empty=not count), explain)


def write_folder(miner: Miner, data: Transactions, runner: Runner, folder: Location, resume: bool) -> Result:
    """The tasks write their rows themselves if they can. Otherwise the driver collects them first."""
    from huodist.pipeline.job import write_parts

    with open_folder(
        folder, miner.identify(data, runner), resume, partial(differences, miner, data, runner)
    ) as finished:
        if finished:
            return Result.in_folder(finished)
        if not miner.streams(data):
            result = collect(miner, data, runner)
            filled = fill_folder(folder, result.schema, result.encoded_batches(), result.about)
            return Result.in_folder(filled) if data.scratch else result  # the job's scratch has gone
        limit = miner.request.max_patterns or MOST_PATTERNS_IN_FOLDER
        parts, schema = write_parts(folder, miner, data, about(miner, data, runner), limit, runner)
        return Result.in_folder(seal_folder(folder, parts, schema, about(miner, data, runner, empty=not parts)))


def about(miner: Miner, data: Transactions, runner: Runner, empty: bool = False) -> About:
    """After an empty result it can say what to try, judged by the largest segment."""

    def hint() -> str:
        return miner.hint(largest_scope(data, runner), runner.local)

    least = miner.request.min_support
    return About(
        kind=miner.kind,
        by=miner.by,
        options=miner.given,
        min_support=least.count_of(len(data)) if least else 1,
        transactions=len(data),
        items=len(data.item_ids),
        origin=data.origin,
        segment_sizes=recorded_sizes(data, runner),
        find_hint=hint if empty else None,
    )


def _explain(findings: Sequence[Findings], positions: Counts) -> pa.Table:
    counts = np.array([found.count for found in findings])
    return explained(counts, lambda runs: [findings[at].explain for at in runs], positions)

"""Tasks that write their rows straight to a folder, and that can be resumed.

A task writes the same rows, and names the same followers (the tasks that finish what it left undone), whenever and
wherever it runs. So running it twice is harmless. The receipts of finished tasks form a tree, whose missing children
are the work that is left.
"""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from huodist.database.segments import Scope, SegmentGroup, scopes
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.model.about import About
from huodist.model.arrays import Counts, Flags
from huodist.model.frozen import Frozen
from huodist.model.patterns import MOST_PATTERNS_IN_FOLDER
from huodist.pipeline.miner import Emit, Miner, RunTask, SearchMiner, Segments, TaskSet, slices
from huodist.results.folder import JOB, RECEIPTS, record_in, start_again, write_record
from huodist.results.parquet import PART_BYTES, PartFile, PartWriter
from huodist.runtime.memory import FIXED_MEMORY
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.writing import require_shared_folder, unshared
from huodist.runtime.threads import Threads
from huodist.search.grouped import LEFT
from huodist.search.lists import Sizes

_SIZES = "sizes"  # the file in the folder of receipts that records the `Sizes` that the job began with
_LEAST_PART_BYTES = 2**22
_FEW_TASKS = 8  # A plan for one core has no more, unless it has much work.


class Receipt(Frozen):
    """What a task did. It is written after the task's parts."""

    found: int  # rows, before any filter
    parts: list[PartFile]
    followers: list[str]
    left: list[int] | None = None  # only for a group of small segments: its segments that must be mined alone


class _Files(Frozen, eq=False):
    """The folder and the file names that the tasks of one `TaskSet` write to."""

    folder: Location
    name: str
    schema: pa.Schema
    about: About
    part_bytes: int  # of the rows that a task holds until it writes them as a part

    def series(self, task: str | None) -> str:
        """The name that a task's part files and receipt share. With None, it is the name of the plan's receipt."""
        return hashlib.sha256(f"{self.name} {task}".encode()).hexdigest()[:20]

    def receipt(self, task: str | None) -> Location:
        return self.folder / RECEIPTS / f"{self.series(task)}.json"


@dataclass
class _Ledger:
    """The receipts of earlier runs, and all that the job has written so far."""

    earlier: dict[str, Receipt]  # by file name
    miner: Miner
    limit: int
    sizes: Sizes
    started: bool = False  # whether the folder has a record of the sizes
    found: int = 0
    parts: list[PartFile] = field(default_factory=list)

    def enter(self, files: _Files, receipt: Receipt) -> list[str]:
        """Add a receipt to the totals, and those of its followers that an earlier run finished.

        Returns the followers that have yet to run.
        """
        if not self.started:  # not sooner, so that a job that is refused at once leaves its folder free
            write_record(files.folder / RECEIPTS / _SIZES, asdict(self.sizes) | {"part_bytes": files.part_bytes})
            self.started = True
        receipts, left = [receipt], []
        while receipts:
            receipt = receipts.pop()
            self.found += receipt.found
            self.parts.extend(receipt.parts)
            if self.found > self.limit:
                raise self.miner.too_many(self.limit)
            for task in receipt.followers:
                if done := self.earlier.get(files.receipt(task).name):
                    receipts.append(done)
                else:
                    left.append(task)
        return left


def write_parts(
    folder: Location, miner: Miner, data: Transactions, about: About, runner: Runner
) -> tuple[list[PartFile], pa.Schema]:
    """Run what is left of a job, in a folder that `open_folder` has made ready.

    Returns all its parts and their schema.
    """
    require_shared_folder(runner, folder)
    limit = miner.max_rows or MOST_PATTERNS_IN_FOLDER
    sizes, part_bytes = _sizes(folder, miner.sizes(data, runner), runner)
    earlier = _earlier_receipts(folder, runner.local)
    ledger, schema = _Ledger(earlier, miner, limit, sizes, bool(earlier)), miner.schema(next(scopes(data, runner, [0])))
    of_groups = _Files(folder, "groups", schema, about, part_bytes)

    def alone(scope: Scope) -> Receipt | None:
        for tasks in miner.tasks(scope, limit, runner, sizes):
            files = replace(of_groups, name=f"{scope.place} {tasks.name}")
            _finish(tasks, files, ledger, tasks.runner or runner, scope.data.is_small_segment)
        return None  # its tasks' receipts are in the ledger already

    def keep(places: Counts, receipt: Receipt | None) -> None:
        if receipt:
            ledger.enter(of_groups, receipt)

    finished_groups = {name: receipt for name, receipt in earlier.items() if receipt.left is not None}
    in_group = partial(_write_group, miner, of_groups, finished_groups) if isinstance(miner, SearchMiner) else None
    try:
        Segments(data, runner, miner.min_support).visit(alone, in_group, keep)
    except TooManyPatterns as error:
        raise TooManyPatterns(
            f"{error} To go on from here, raise that limit and add --resume. "
            "Or narrow the search, with higher thresholds or --max-length, and choose another --output."
        ) from None
    return ledger.parts, schema


def _finish(tasks: TaskSet, files: _Files, ledger: _Ledger, runner: Runner, small: bool) -> None:
    """A `small` segment starts on the driver, since its first tasks mostly finish it."""
    if not (planned := ledger.earlier.get(files.receipt(None).name)):
        planned = Receipt(0, [], tasks.plan(1 if small else runner.cores))
        _write_receipt(files.receipt(None), planned)
    if not (waiting := ledger.enter(files, planned)):
        return
    watcher, whole = current_watcher(), sum(map(tasks.weight, planned.followers)) or 1
    to_do = sum(map(tasks.weight, waiting))

    def collect(task: str, receipt: Receipt) -> list[str]:
        nonlocal to_do
        more = ledger.enter(files, receipt)
        to_do += sum(map(tasks.weight, more)) - tasks.weight(task)
        watcher.advance("search", 1 - to_do / whole, f"{ledger.found:,} {files.about.kind}")
        return more

    shared = files, tasks.function()
    if small and len(waiting) <= _FEW_TASKS:
        first, waiting = waiting, []
        runner.local.run("search", _write_task, shared, first, lambda *done: waiting.extend(collect(*done)))
    if waiting:
        runner.unfold("search", _write_task, shared, waiting, collect)


def _write_task(shared: tuple[_Files, RunTask], task: str, stop: Stop) -> Receipt:
    files, run_task = shared

    def find(emit: Emit) -> Receipt:
        found, followers = run_task(task, emit, stop)
        return Receipt(found, [], followers)

    return _written(files, task, find, stop)


def _write_group(
    miner: SearchMiner, files: _Files, finished: dict[str, Receipt], group: SegmentGroup, stop: Stop
) -> tuple[Receipt | None, Flags]:
    """Mine a group of small segments as one task, which is named after the group's first segment."""

    def find(emit: Emit) -> Receipt:
        rows = miner.find_in_group(group, Threads(1))
        for batch in slices(rows.batch):
            emit(batch)
        return Receipt(len(rows.batch), [], [], np.flatnonzero(rows.counts == LEFT).tolist())

    task = str(group.places[0])
    receipt = finished.get(files.receipt(task).name) or _written(files, task, find, stop)
    return receipt, ~np.isin(np.arange(len(group.places)), receipt.left or [])


def _written(files: _Files, task: str, find: Callable[[Emit], Receipt], stop: Stop) -> Receipt:
    """Write the rows that `find` emits as the task's parts, and then the task's receipt."""
    if not (files.folder / JOB).exists:  # a worker that joined late hasn't proved that it sees the folder
        raise unshared(files.folder, "A worker")
    writer = PartWriter.of_result(files.folder, files.series(task), files.schema, files.about, files.part_bytes)

    def emit(batch: pa.RecordBatch) -> None:
        if not stop[0]:  # a block that was cut short must not reach a part
            writer.add(batch)

    receipt = find(emit)
    if not stop[0]:
        receipt = replace(receipt, parts=writer.finish())
        _write_receipt(files.receipt(task), receipt)
    return receipt


def _sizes(folder: Location, limits: Sizes, runner: Runner) -> tuple[Sizes, int]:
    """The `Sizes` that the job began with, and the bytes of a part's rows.

    If they need more memory than there is now, the job's search starts again.
    """
    if (folder / RECEIPTS / _SIZES).info.size:
        with record_in(folder / RECEIPTS / _SIZES) as record:
            sizes = Sizes(**{name: int(record[name]) for name in vars(limits)})
            part_bytes = int(record.get("part_bytes", PART_BYTES))
        if sizes.fit(limits):
            return sizes, part_bytes
    start_again(folder)
    return limits, min(max((runner.memory - FIXED_MEMORY) // runner.threads // 4, _LEAST_PART_BYTES), PART_BYTES)


def _write_receipt(file: Location, receipt: Receipt) -> None:
    write_record(file, asdict(receipt))


def _read_receipt(file: Location) -> Receipt:
    with record_in(file) as record:
        parts = [PartFile(**part) for part in record["parts"]]
        return Receipt(int(record["found"]), parts, list(record["followers"]), record.get("left"))


def _earlier_receipts(folder: Location, threads: Runner) -> dict[str, Receipt]:
    """The receipts whose part files all exist, by file name. A task that has no such receipt runs again."""
    files = (folder / RECEIPTS).contents()
    # A power cut can leave a receipt empty.
    names = [name for name in files if name.endswith(".json") and files[name].size]
    receipts = threads.map("resume", _read_receipt, [folder / RECEIPTS / name for name in names]) if names else []
    contents = folder.contents()
    return {
        name: receipt
        for name, receipt in zip(names, receipts, strict=True)
        if all(part.is_in(contents) for part in receipt.parts)
    }

"""Searches whose tasks write their rows straight to a folder, and that can be resumed.

A task's budget follows from the task that handed it back, and from nothing else. So its rows and
its followers are the same whenever and wherever it runs. Running it twice is harmless, and the
receipts of finished tasks form a tree, whose missing children are the work that is left.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import pyarrow as pa

from huodist.errors import TooManyPatterns
from huodist.model.about import About
from huodist.model.patterns import Patterns
from huodist.results.folder import JOB, RECEIPTS, record_in, write_record
from huodist.results.parts import Part, PartWriter
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.search.plan import WORK_PER_SECOND, Task, followers, plan
from huodist.search.task import Search, Walked, too_many, walk
from huodist.storage import Location, require_shared_folder
from huodist.storage.sharing import unshared

ToRows = Callable[[Patterns], pa.RecordBatch]

_TASKS_PER_CORE = 4  # in the plan
_FIRST_BUDGET = WORK_PER_SECOND // 10
_LONGEST = 2 * WORK_PER_SECOND  # of a task with its writing, which bounds what a lost worker costs
_WORK_PER_ROW = 300  # of writing it


@dataclass(frozen=True)
class Receipt:
    """What a task did. It is written after the task's parts."""

    found: int  # patterns, before any row filter
    parts: list[Part]
    followers: list[Task]


@dataclass(frozen=True, eq=False)
class _Job:
    """One search of a job, as its tasks see it."""

    folder: Location
    number: int
    search: Search
    to_rows: ToRows
    schema: pa.Schema
    about: About

    def series(self, task: Task | None) -> str:
        """The name of a task's files, or for None that of the plan."""
        return hashlib.sha256(f"{self.number} {task and task.to_json()}".encode()).hexdigest()[:20]

    def receipt_file(self, task: Task | None) -> Location:
        return self.folder / RECEIPTS / f"{self.series(task)}.json"


def write_parts(
    folder: Location, searches: Iterable[tuple[Search | None, ToRows]], about: About, runner: Runner
) -> tuple[list[Part], pa.Schema]:
    """Run what is left of each search in a folder that `open_folder` has made ready.

    Gives the parts of the whole job, and their columns. A search is None if it can find nothing.
    """
    require_shared_folder(runner, folder)
    earlier = _earlier_receipts(folder, runner.local)
    tally = _Tally()
    for number, (search, to_rows) in enumerate(searches):
        schema = to_rows(Patterns.join([])).schema
        if search:
            with _advice():
                _finish(_Job(folder, number, search, to_rows, schema, about), earlier, tally, runner)
    return tally.parts, schema


@contextmanager
def _advice() -> Iterator[None]:
    try:
        yield
    except TooManyPatterns as error:
        raise TooManyPatterns(
            f"{error} To go on from here, raise that limit and add --resume. "
            "Or narrow the search, with higher thresholds or --max-length, and choose another --output."
        ) from None


class _Tally:
    def __init__(self) -> None:
        self.found = 0
        self.parts: list[Part] = []

    def add(self, receipt: Receipt, limit: int | None) -> None:
        self.found += receipt.found
        self.parts += receipt.parts
        if limit is not None and self.found > limit:
            raise too_many(limit)


def _finish(job: _Job, earlier: dict[str, Receipt], tally: _Tally, runner: Runner) -> None:
    def unfinished(tasks: list[Task]) -> list[Task]:
        """These tasks, with the followers of each one that an earlier run finished in its place."""
        waiting, left = tasks[::-1], []
        while waiting:
            task = waiting.pop()
            if receipt := earlier.get(job.receipt_file(task).name):
                tally.add(receipt, job.search.limit)
                waiting += receipt.followers
            else:
                left.append(task)
        return left

    if not (planned := earlier.get(job.receipt_file(None).name)):
        planned = Receipt(0, [], plan(job.search.lists, _TASKS_PER_CORE * runner.cores, _FIRST_BUDGET))
        _write_receipt(job.receipt_file(None), planned)
    tasks = unfinished(planned.followers)
    watcher, to_do = current_watcher(), sum(task.part for task in tasks)

    def collect(task: Task, receipt: Receipt) -> list[Task]:
        nonlocal to_do
        tally.add(receipt, job.search.limit)
        more = unfinished(receipt.followers)
        to_do += sum(follower.part for follower in more) - task.part
        watcher.advance("search", 1 - to_do, f"{tally.found:,} patterns")
        return more

    runner.unfold("search", _write_task, job, tasks, collect)


def _write_task(job: _Job, task: Task, stop: Stop) -> Receipt:
    if not (job.folder / JOB).exists:  # a worker that joined late hasn't proved that it sees the folder
        raise unshared(job.folder, "A worker")
    writer = PartWriter(job.folder, job.series(task), job.schema, job.about)

    def sink(block: Patterns) -> None:
        if not stop[0]:  # a block that was cut short must not reach a part
            writer.add(job.to_rows(block))

    walked = walk(job.search, task, stop, sink)
    receipt = Receipt(walked.found, [], followers(walked.left, _next_budget(task, walked)))
    if not stop[0]:
        receipt = replace(receipt, parts=writer.finish())
        _write_receipt(job.receipt_file(task), receipt)
    return receipt


def _next_budget(task: Task, walked: Walked) -> int:
    """Budgets double, so that the work spreads quickly and a long search has few parts."""
    longest = _LONGEST * walked.work // max(walked.work + _WORK_PER_ROW * walked.found, 1)
    return min(2 * task.budget, longest)


def _write_receipt(file: Location, receipt: Receipt) -> None:
    parts, tasks = [asdict(part) for part in receipt.parts], [task.to_json() for task in receipt.followers]
    write_record(file, {"found": receipt.found, "parts": parts, "followers": tasks})


def _read_receipt(file: Location) -> Receipt:
    with record_in(file) as record:
        parts = [Part(**part) for part in record["parts"]]
        return Receipt(int(record["found"]), parts, [Task.from_json(text) for text in record["followers"]])


def _earlier_receipts(folder: Location, threads: Runner) -> dict[str, Receipt]:
    """The receipts whose parts are all there, by file name. The task of any other runs again."""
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

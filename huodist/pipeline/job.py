"""Tasks that write their rows straight to a folder, and that can be resumed.

A task's rows and its followers are the same whenever and wherever it runs. Running it twice is harmless,
and the receipts of finished tasks form a tree, whose missing children are the work that is left.
"""

import hashlib
from dataclasses import asdict, dataclass, field, replace

import pyarrow as pa

from huodist.database.scope import Scope, scopes
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.pipeline.miner import Miner, Stage, Work
from huodist.pipeline.segment_order import Segments
from huodist.results.finished import JOB, RECEIPTS
from huodist.results.folder import start_again
from huodist.results.parts import PartFile, PartWriter
from huodist.results.records import record_in, write_record
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.search.sizes import Sizes
from huodist.storage import Location, require_shared_folder
from huodist.storage.sharing import unshared

_SIZES = "sizes"  # among the receipts


class Receipt(Frozen):
    """What a task did. It is written after the task's parts."""

    found: int  # rows, before any filter
    parts: list[PartFile]
    followers: list[str]


class _Files(Frozen, eq=False):
    """Where the tasks of one stage write."""

    folder: Location
    stage: str
    schema: pa.Schema
    about: About

    def series(self, task: str | None) -> str:
        """The name of a task's files, or for None that of the plan."""
        return hashlib.sha256(f"{self.stage} {task}".encode()).hexdigest()[:20]

    def receipt(self, task: str | None) -> Location:
        return self.folder / RECEIPTS / f"{self.series(task)}.json"


@dataclass
class _Ledger:
    """The receipts of earlier runs, and all that the job has written so far."""

    earlier: dict[str, Receipt]  # by file name
    miner: Miner
    limit: int
    found: int = 0
    parts: list[PartFile] = field(default_factory=list)

    def enter(self, files: _Files, receipt: Receipt) -> list[str]:
        """Count a receipt in, with those of its followers that an earlier run finished. Gives the others."""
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
    folder: Location, miner: Miner, data: Transactions, about: About, limit: int, runner: Runner
) -> tuple[list[PartFile], pa.Schema]:
    """Run what is left of a job in a folder that `open_folder` has made ready. Gives all its parts."""
    require_shared_folder(runner, folder)
    sizes = _sizes(folder, Sizes.of(data, miner.request.by, runner))
    ledger = _Ledger(_earlier_receipts(folder, runner.local), miner, limit)
    schema, segments = miner.schema(next(scopes(data, runner, [0]))), Segments(miner, data, None, runner)

    def finish(name: str, stage: Stage) -> None:
        _finish(stage, _Files(folder, name, schema, about), sizes, ledger, stage.runner or runner)

    def write(number: int, scope: Scope) -> int:
        for stage in miner.stages(scope, limit, runner, sizes):
            finish(f"{number} {stage.name}", stage)
        return 0

    try:
        with segments.watched():
            if segments.groups:
                finish("groups", segments.stage_of_groups())
            segments.one_by_one(write)
    except TooManyPatterns as error:
        raise TooManyPatterns(
            f"{error} To go on from here, raise that limit and add --resume. "
            "Or narrow the search, with higher thresholds or --max-length, and choose another --output."
        ) from None
    return ledger.parts, schema


def _finish(stage: Stage, files: _Files, sizes: Sizes, ledger: _Ledger, runner: Runner) -> None:
    if not (planned := ledger.earlier.get(files.receipt(None).name)):
        planned = Receipt(0, [], stage.plan(runner.cores))
        if not ledger.earlier:
            write_record(files.folder / RECEIPTS / _SIZES, asdict(sizes))
        _write_receipt(files.receipt(None), planned)
    if not (tasks := ledger.enter(files, planned)):
        return
    watcher, whole = current_watcher(), sum(map(stage.part, planned.followers)) or 1
    to_do = sum(map(stage.part, tasks))

    def collect(task: str, receipt: Receipt) -> list[str]:
        nonlocal to_do
        more = ledger.enter(files, receipt)
        to_do += sum(map(stage.part, more)) - stage.part(task)
        watcher.advance("search", 1 - to_do / whole, f"{ledger.found:,} {ledger.miner.kind}")
        return more

    runner.unfold("search", _write_task, (files, stage.work()), tasks, collect)


def _write_task(shared: tuple[_Files, Work], task: str, stop: Stop) -> Receipt:
    files, work = shared
    if not (files.folder / JOB).exists:  # a worker that joined late hasn't proved that it sees the folder
        raise unshared(files.folder, "A worker")
    writer = PartWriter(files.folder, files.series(task), files.schema, files.about)

    def emit(batch: pa.RecordBatch) -> None:
        if not stop[0]:  # a block that was cut short must not reach a part
            writer.add(batch)

    found, followers = work(task, emit, stop)
    receipt = Receipt(found, [], followers)
    if not stop[0]:
        receipt = replace(receipt, parts=writer.finish())
        _write_receipt(files.receipt(task), receipt)
    return receipt


def _sizes(folder: Location, limits: Sizes) -> Sizes:
    """Those that the job began with. If they need more memory than there is now, its search starts again."""
    if (folder / RECEIPTS / _SIZES).info.size:
        with record_in(folder / RECEIPTS / _SIZES) as record:
            sizes = Sizes(**{name: int(record[name]) for name in vars(limits)})
        if sizes.fit(limits):
            return sizes
    start_again(folder)
    return limits


def _write_receipt(file: Location, receipt: Receipt) -> None:
    write_record(file, asdict(receipt))


def _read_receipt(file: Location) -> Receipt:
    with record_in(file) as record:
        return Receipt(int(record["found"]), [PartFile(**part) for part in record["parts"]], list(record["followers"]))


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

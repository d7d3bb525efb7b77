"""Patterns as the rows of a result, for the run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from huodist.database.groups import SegmentGroup
from huodist.database.scope import Members, Scope
from huodist.database.signs import for_measure
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.itemsets.findings import count_in_group, count_rows, find, find_in_group
from huodist.measures.evaluator import DETAILS, EXPLAINED, Evaluator
from huodist.measures.filters import Filters
from huodist.model.about import About
from huodist.model.arrays import Counts
from huodist.model.columns import Catalog, pattern_batch
from huodist.model.frozen import Frozen
from huodist.model.options import flag_of
from huodist.model.patterns import Patterns
from huodist.model.question import By
from huodist.model.text import listed
from huodist.pipeline.miner import BATCH_ROWS, Emit, GroupRows, ScopeRows, SearchMiner, TaskSet, slices
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.gather import bands
from huodist.search.plan import WORK_PER_SECOND, SearchTask, followers, plan
from huodist.search.request import Request
from huodist.search.sizes import Sizes
from huodist.search.task import Search, too_many, walk
from huodist.search.waves import Wave

_TASKS_PER_CORE = 4  # in a job's plan
_FIRST_BUDGET = WORK_PER_SECOND // 10
_LONGEST = 2 * WORK_PER_SECOND  # of a job's task with its writing, which bounds what a lost worker costs
_WORK_PER_ROW = 300  # of writing it


class PatternRowMaker(Frozen, eq=False):
    """Turns a block of one scope's patterns into rows, on the driver or on a worker."""

    catalog: Catalog
    by: By
    members: Members
    details: bool
    filters: Filters
    evaluator: Evaluator | None  # only if it is needed, since it carries the transactions

    def __call__(self, patterns: Patterns, runner: Runner) -> pa.RecordBatch:
        extra = {}
        if self.evaluator:
            patterns = self.filters.applied(self.evaluator, patterns, runner)
        if self.evaluator and self.details:
            extra = self.evaluator.measure(patterns, [name for name in DETAILS if name != self.by], runner)
        segments = self.members.column(self.members.of_patterns(patterns))
        return pattern_batch(self.catalog, patterns, self.by, extra | segments)


class PatternMiner(SearchMiner):
    def __init__(self, request: Request, details: bool = False) -> None:
        self.request, self._details = request, details

    @staticmethod
    def of(details: bool = False, **options: Any) -> "PatternMiner":
        """From the keywords of `huodist.mine` that shape the rows."""
        return PatternMiner(Request.of(**options), details)

    @property
    def asked(self) -> About:
        return About("patterns", self.request.by, self.request.given)

    def identify(self, data: Transactions, runner: Runner) -> dict[str, str]:
        return {"the input": data.digest} | self.request.identity | ({"--details": "True"} if self._details else {})

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        return super().prepare(for_measure(data, self.request.by, self.request.negative, runner), runner)

    def schema(self, scope: Scope) -> pa.Schema:
        return self._rows(scope, Filters())(Patterns.join([]), Threads(1)).schema

    def count(self, scope: Scope, limit: int | None, runner: Runner) -> int:
        return count_rows(scope, self.request, limit, runner)

    def find(self, scope: Scope, limit: int, runner: Runner) -> ScopeRows:
        rows, make = find(scope, self.request, limit, runner), self._rows(scope, Filters())

        def batches() -> Iterator[pa.RecordBatch]:
            cuts = [slice(start, start + BATCH_ROWS) for start in range(0, len(rows), BATCH_ROWS)]
            for start in range(0, len(cuts), cores := runner.local.cores):
                with watching(Watcher()):  # whoever takes the rows shows the progress
                    made = runner.local.map("rows", lambda own: make(rows.take(own), runner), cuts[start:][:cores])
                yield from made

        def explain(places: Counts) -> pa.Table:
            return pa.table(Evaluator(scope).measure(rows.take(places), EXPLAINED, runner))

        if self._details:  # all the patterns are measured at once, since they then share the most work
            return ScopeRows(len(rows), partial(slices, make(rows.take(slice(None)), runner)), explain)
        return ScopeRows(len(rows), batches, explain)

    def find_in_group(self, group: SegmentGroup, thread: Runner) -> GroupRows:
        patterns, counts = find_in_group(group, self.request, thread)
        return GroupRows(counts, self._rows(group, Filters())(patterns, thread))

    def count_in_group(self, group: SegmentGroup, thread: Runner) -> Counts:
        return count_in_group(group, self.request, thread)

    def streams(self, data: Transactions) -> bool:
        """Each task would need a pass over stored transactions to measure its rows."""
        measures = self._details or self.request.filters
        return not (self.request.compares_rows or (measures and data.entries_to_load))

    def tasks(self, scope: Scope, limit: int, runner: Runner, sizes: Sizes) -> Iterator[TaskSet]:
        question, make = self.request.question(scope), self._rows(scope, self.request.filters)
        if question.by == "utility":
            scope.require_precision(question.min_score)
        search = replace(Search.of(scope, question, runner, sizes=sizes), limit=limit)

        def of_wave(wave: Wave) -> TaskSet:
            return TaskSet(
                wave.name,
                lambda cores: [task.to_json() for task in plan(wave.shards(), _TASKS_PER_CORE * cores, _FIRST_BUDGET)],
                lambda: partial(_run_task, search.within(wave), make),
                lambda task: SearchTask.from_json(task).part,
            )

        return map(of_wave, search.waves)

    def hint(self, scope: Scope, runner: Runner) -> str:
        from huodist.advice import hints

        question = self.request.question(scope)
        if self.request.filters and len(next(bands(Search.of(scope, question, runner), 1, runner))):
            flags = [flag_of(name) for name in self.request.filters]
            return f"There are patterns, but none passes {listed(flags)}. Loosen {'them' if flags[1:] else 'it'}."
        return hints.for_empty(scope, question, runner)

    def too_many(self, limit: int) -> TooManyPatterns:
        return too_many(limit)

    def _rows(self, scope: Scope, filters: Filters) -> PatternRowMaker:
        evaluator = Evaluator(scope) if self._details or filters else None
        return PatternRowMaker(scope.catalog, self.request.by, scope.members, self._details, filters, evaluator)


def _run_task(search: Search, make: PatternRowMaker, text: str, emit: Emit, stop: Stop) -> tuple[int, list[str]]:
    """Budgets double, so that the work spreads quickly and a long search has few parts."""
    task, thread = SearchTask.from_json(text), Threads(1)
    walked = walk(search, task, stop, lambda block: None if stop[0] else emit(make(block, thread)))
    longest = _LONGEST * walked.work // max(walked.work + _WORK_PER_ROW * walked.found, 1)
    return walked.found, [each.to_json() for each in followers(task, walked.left, min(2 * task.budget, longest))]

"""Counting the patterns at thresholds that might suit the data, against the clock."""

import time
from dataclasses import replace

from huodist.database.profile import sample_of
from huodist.database.scope import Scope
from huodist.errors import TooManyPatterns
from huodist.model.frozen import Frozen
from huodist.model.question import Question
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, Stop
from huodist.search.driver import explore
from huodist.search.plan import WORK_PER_SECOND, SearchTask
from huodist.search.sizes import Sizes
from huodist.search.task import Search, TooWide, WalkOutcome, walk

_TASK_SECONDS = 0.02  # between two looks at the clock
_SAMPLE = 5_000_000  # entries
_TELLING_SUPPORT = 10  # in a sample. Below it, chance makes most of the patterns.


class Tally(Frozen):
    """A number of patterns. If the count was cut off, there are at least so many."""

    found: int
    whole: bool = True
    estimated: bool = False  # from a sample of the transactions

    def __str__(self) -> str:
        if self.whole:
            return f"{'about ' * self.estimated}{_rounded(self.found) if self.estimated else self.found:,}"
        return f"more than {_rounded(self.found - 1):,}" if self.found else "unknown"


def _rounded(count: int) -> int:
    return count - count % 10 ** max(len(str(count)) - 2, 0)


class _OutOfTime(Exception):
    pass


class Trials:
    """Counts at any thresholds from those of `loosest` up, which all share one set of lists.

    If those would not fit in memory, it counts in a sample, at thresholds in proportion.
    """

    def __init__(self, scope: Scope, loosest: Question, runner: Runner) -> None:
        data, self._threads, self.part = scope.data, runner.local, 1.0  # of the transactions, which it counts in
        room = Sizes.of(data, loosest.by, runner.local).whole
        if data.entries + len(data) > room or data.entries_to_load > _SAMPLE:
            sample = sample_of(data, min(room // 4, _SAMPLE), runner)
            scope, self.part = replace(scope, data=sample), len(sample) / len(data)
        self._search = Search.of(scope, self._in_proportion(replace(loosest, condensed=None)), self._threads)
        held = [lists.load().transactions for wave in self._search.waves for lists in wave.shards()]
        self.transactions = round(max(held, default=0) / self.part)  # that hold the included items

    def _in_proportion(self, question: Question) -> Question:
        score = question.min_score * (self.part if question.by == "utility" else 1)
        return replace(question, min_support=max(round(question.min_support * self.part), 1), min_score=score)

    def count(self, min_support: int, min_score: float, limit: int, seconds: float) -> Tally:
        """The count stops after about this time, or once it is past the limit."""
        if min_support > self.transactions:
            return Tally(0)
        if self.part < 1 and min_support * self.part < _TELLING_SUPPORT:
            return Tally(0, whole=False)
        question = self._in_proportion(replace(self._search.question, min_support=min_support, min_score=min_score))
        deadline = time.monotonic() + seconds
        counts: list[int] = []

        def run(search: Search, task: SearchTask, stop: Stop) -> tuple[WalkOutcome, int]:
            if time.monotonic() > deadline:
                raise _OutOfTime
            budget = min(task.budget, int(_TASK_SECONDS * WORK_PER_SECOND))
            walked = walk(search, replace(task, budget=budget), stop, None)
            return walked, walked.found

        try:
            with watching(Watcher()):
                found = explore(
                    replace(self._search, question=question, limit=limit), self._threads, run, counts.append
                )
            return Tally(found, estimated=self.part < 1 and found > 0)
        except TooManyPatterns:
            return Tally(limit + 1, whole=False)
        except (_OutOfTime, TooWide):
            return Tally(sum(counts), whole=False)

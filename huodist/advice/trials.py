"""Counting the patterns at thresholds that might suit the data, against the clock."""

import time
from dataclasses import dataclass, replace

from huodist.database.scope import Scope
from huodist.errors import TooManyPatterns
from huodist.model.question import Question
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.runner import Runner, Stop
from huodist.search.driver import explore
from huodist.search.lists import build_lists
from huodist.search.plan import WORK_PER_SECOND, Task
from huodist.search.task import Search, TooWide, Walked, walk

_TASK_SECONDS = 0.02  # between two looks at the clock


@dataclass(frozen=True)
class Tally:
    """A number of patterns. If the count was cut off, there are at least so many."""

    found: int
    whole: bool = True

    def __str__(self) -> str:
        if self.whole:
            return f"{self.found:,}"
        if not self.found:
            return "unknown"
        below = self.found - 1
        return f"more than {below - below % 10 ** max(len(str(below)) - 2, 0):,}"


class _OutOfTime(Exception):
    pass


class Trials:
    """Counts at any thresholds from those of `loosest` up, which all share one set of lists."""

    def __init__(self, scope: Scope, loosest: Question, threads: Runner) -> None:
        scope = scope.holding(loosest.include)
        self._question, self._threads = replace(loosest, condensed=None), threads
        self.transactions = len(scope.chosen)  # that hold the included items
        self._lists = build_lists(scope, loosest, threads) if self.transactions >= loosest.min_support else None

    def count(self, min_support: int, min_score: float, limit: int, seconds: float) -> Tally:
        """The count stops after about this time, or once it is past the limit."""
        if self._lists is None or min_support > self.transactions:
            return Tally(0)
        question = replace(self._question, min_support=min_support, min_score=min_score)
        deadline = time.monotonic() + seconds
        counts: list[int] = []

        def run(search: Search, task: Task, stop: Stop) -> tuple[Walked, int]:
            if time.monotonic() > deadline:
                raise _OutOfTime
            budget = min(task.budget, int(_TASK_SECONDS * WORK_PER_SECOND))
            walked = walk(search, replace(task, budget=budget), stop, None)
            return walked, walked.found

        try:
            with watching(Watcher()):
                return Tally(explore(Search(self._lists, question, limit), self._threads, run, counts.append))
        except TooManyPatterns:
            return Tally(limit + 1, whole=False)
        except (_OutOfTime, TooWide):
            return Tally(sum(counts), whole=False)

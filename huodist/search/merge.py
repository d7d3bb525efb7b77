"""What the driver does with the tasks' patterns: sorting them, and keeping the best or the closed ones."""

import numpy as np

from huodist._kernels.select import supersets
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.model.question import Condensed
from huodist.runtime.runner import Runner, Stop
from huodist.search.plan import Rank

_ROWS_PER_TASK = 200_000


class OrderedPatterns(Frozen, eq=False):
    """Some of the patterns, in the order of the result. They are copied out a batch at a time, when they are needed."""

    patterns: Patterns
    rows: Counts

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Counts | slice) -> Patterns:
        return self.patterns.take(self.rows[places])


def result_order(patterns: Patterns, threads: Runner) -> Counts:
    """All the rows in the order of `Patterns.best_first`. Each thread sorts a range of scores."""
    if not len(patterns):
        return np.empty(0, np.int64)
    highest_item = int(patterns.items.max())
    tasks = min(threads.cores, 1 + len(patterns) // _ROWS_PER_TASK)
    sample = np.sort(patterns.score[:: 1 + len(patterns) // 4096])
    cuts = [np.inf, *sample[np.arange(tasks - 1, 0, -1) * len(sample) // tasks], -np.inf]

    def sort_between(task: int) -> Counts:
        rows = np.flatnonzero((patterns.score < cuts[task]) & (patterns.score >= cuts[task + 1]))
        return patterns.best_first(rows, highest_item)

    return np.concatenate(threads.map("sort", sort_between, range(tasks)))


def best(patterns: Patterns, count: int, by_length: bool) -> tuple[Patterns, Rank | None]:
    """The first `count` patterns and their ties, unsorted, and the last one's rank if there are so many."""
    if len(patterns) < count:
        return patterns, None
    keys = patterns.score, patterns.support, -patterns.lengths * by_length
    kept, tied, last = [], np.arange(len(patterns)), []
    for key in keys:
        values = key[tied]
        last.append(np.partition(values, -count)[-count].item())
        kept.append(tied[values > last[-1]])
        tied, count = tied[values == last[-1]], count - len(kept[-1])
    return patterns.take(np.concatenate([*kept, tied])), Rank(last[0], last[1], -last[2])


def condense(patterns: Patterns, kind: Condensed, stop: Stop) -> Counts:
    """The rows with no superset among the others: for "closed", none of equal support."""
    if not len(patterns):
        return np.empty(0, np.int64)
    groups = patterns.support if kind == "closed" else np.zeros(len(patterns), np.int64)
    rows = np.argsort((groups << 31) - patterns.lengths)
    return rows[supersets.uncovered(patterns.offsets, patterns.items, rows, groups[rows], stop)]

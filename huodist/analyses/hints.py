"""What to tell a user whose thresholds give no pattern, or too many: other thresholds that were tried, and work."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count, islice, takewhile

import numpy as np

from huodist._kernels.search.writers import GridWriter
from huodist.database.profile import sample_of
from huodist.database.segments import Scope
from huodist.errors import TooManyPatterns
from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen
from huodist.model.patterns import Question
from huodist.model.text import shortened
from huodist.runtime.progress import Watcher, phase, watching
from huodist.runtime.runner import Runner, Stop
from huodist.search.lists import Sizes
from huodist.search.tasks import WORK_PER_SECOND, Search, SearchTask, TooWide, WalkOutcome, explore, walk_with

# ----------------------------------------------------------------------------------------------------------------------
# Counting the patterns at thresholds that might suit the data, against the clock.

_TASK_WORK = WORK_PER_SECOND // 50  # between two looks at the clock
_SAMPLE = 5_000_000  # entries
_TELLING_SUPPORT = 10  # in a sample. Below it, chance makes most of the patterns.


class PatternCount(Frozen):
    """A number of patterns. If the count was cut off, it is a lower bound."""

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
    """Counts patterns at any thresholds from those of `loosest` up, all on one set of lists.

    If those would not fit in memory, it counts in a sample, at thresholds in proportion.
    """

    def __init__(self, scope: Scope, loosest: Question, runner: Runner) -> None:
        data, self._threads, self.part = scope.data, runner.local, 1.0  # `part` is the fraction that it counts in
        room = Sizes.of(data, loosest.by, runner.local).whole
        if data.entries + len(data) > room or data.entries_to_load > _SAMPLE:
            sample = sample_of(data, min(room // 4, _SAMPLE), runner)
            scope, self.part = replace(scope, data=sample), len(sample) / len(data)
        self._search = Search.of(scope, self._in_proportion(replace(loosest, condensed=None)), self._threads)
        held = [lists.load().transactions for wave in self._search.waves for lists in wave.shards()]
        self.transactions = round(max(held, default=0) / self.part)  # those that hold the included items

    def _in_proportion(self, question: Question) -> Question:
        score = question.min_score * (self.part if question.by == "utility" else 1)
        return replace(question, min_support=max(round(question.min_support * self.part), 1), min_score=score)

    def count(self, min_support: int, min_score: float, limit: int, seconds: float) -> PatternCount:
        return self.grid([min_support], [min_score], limit, seconds)[0][0]

    def grid(
        self, supports: Sequence[int], scores: Sequence[float], limit: int, seconds: float
    ) -> list[list[PatternCount]]:
        """A row of counts for each of some descending supports, with a column for each of some ascending scores.

        One search at the lowest of both gives them all. It stops after about this time, or once it is past the limit.
        """
        too_few = self.part < 1 and supports[-1] * self.part < _TELLING_SUPPORT
        if (none := supports[-1] > self.transactions) or too_few:
            return [[PatternCount(0, whole=none)] * len(scores) for _ in supports]
        by_row = [self._in_proportion(replace(self._search.question, min_support=each)) for each in supports]
        by_column = [self._in_proportion(replace(self._search.question, min_score=each)) for each in scores]
        row_limits = np.array([question.min_support for question in by_row], np.int64)
        column_limits = np.array([question.min_score for question in by_column], np.float64)
        search = replace(self._search, question=replace(by_row[-1], min_score=by_column[0].min_score), limit=limit)
        deadline, counts = time.monotonic() + seconds, np.zeros((len(supports), len(scores)), np.int64)

        def run(search: Search, task: SearchTask, stop: Stop) -> tuple[WalkOutcome, Counts]:
            if time.monotonic() > deadline:
                raise _OutOfTime
            task, own = replace(task, budget=min(task.budget, _TASK_WORK)), np.zeros_like(counts)
            if counts.size > 1:
                return walk_with(search, task, stop, GridWriter(row_limits, column_limits, own)), own
            walked = walk_with(search, task, stop, None)  # which counts whole families of patterns at once
            return walked, own + walked.found

        def keep(own: Counts) -> None:
            counts[:] += own[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=0)  # a pattern passes all lower thresholds

        whole = False
        try:
            with watching(Watcher()):
                explore(search, self._threads, run, keep)
            whole = True
        except TooManyPatterns:
            counts[-1, 0] = limit + 1
        except (_OutOfTime, TooWide):
            pass
        estimated = whole and self.part < 1
        return [[PatternCount(found, whole, estimated and found > 0) for found in row] for row in counts.tolist()]


# ----------------------------------------------------------------------------------------------------------------------
# The advice: other thresholds that were tried, and that work.

_SECONDS = 0.6  # for each threshold
_GLANCE_SECONDS = 0.05
_ENOUGH = 10  # patterns, after an empty result
_PLENTY = 1_000_000  # no hint points to more
_DIGITS = "75321"
_OCCUPANCIES = (1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0)
_UTILITIES = 60  # round amounts, down from the total
_ELSEWHERE = "`huodist describe` shows thresholds that suit the data."


class _Change(Frozen):
    """Thresholds to try in the place of the user's."""

    support: int | None = None
    score: Decimal | None = None

    def flags(self, by: str) -> str:
        support = [] if self.support is None else [f"--min-support {self.support}"]
        return " ".join(support + ([] if self.score is None else [f"--min-{by} {self.score:f}"]))


_Tried = tuple[_Change, PatternCount]


def for_empty(scope: Scope, question: Question, threads: Runner) -> str:
    """Lower thresholds that give some patterns, or the reason why there are none at any."""
    if not len(scope.data):
        return "No transactions are left to search. The summary says what was left out."
    started = time.monotonic()
    with phase("thresholds"):
        trials = Trials(scope, replace(question, min_support=1, min_score=-math.inf), threads)
        if not trials.transactions:
            return "No transaction holds all the items of --include. Leave one out."
        supports = [support for support in _supports(trials) if support < question.min_support]
        scores = [score for score in _scores(scope, question) if float(score) < question.min_score]
        by_score = _first_with_enough(trials, question, [_Change(score=each) for each in scores], _SECONDS)
        # Low supports are slow to try, and with one answer in hand a second is not worth a wait.
        seconds = min(2 * (time.monotonic() - started) + _GLANCE_SECONDS, _SECONDS) if by_score else _SECONDS
        by_support = _first_with_enough(trials, question, [_Change(each) for each in supports], seconds)
        found = list(filter(None, [by_support, by_score]))
        if not found and scores:
            both = [_Change(support, scores[-1]) for support in supports]
            found = list(filter(None, [_first_with_enough(trials, question, both, _SECONDS)]))
        if found:
            return _sentence(found, scope, question)
        if trials.count(1, -math.inf, 1, _SECONDS) == PatternCount(0):
            return "No threshold would help: no set of items fits the lengths, --include, --exclude and --focus."
    return f"Lower the thresholds. {_ELSEWHERE}"


def for_too_many(scope: Scope, question: Question, limit: int, threads: Runner) -> str:
    """Higher thresholds that give some patterns, and at most `limit`."""
    with phase("thresholds"):
        trials, limit = Trials(scope, question, threads), min(limit, _PLENTY)
        ladders = (
            [_Change(support=each) for each in _supports(trials) if each > question.min_support],
            [_Change(score=each) for each in _scores(scope, question) if float(each) > question.min_score],
        )
        found = [tried for ladder in ladders if (tried := _last_within(trials, question, ladder, limit))]
    return _sentence(found, scope, question) if found else f"Raise the thresholds. {_ELSEWHERE}"


def _supports(trials: Trials) -> list[int]:
    """Round counts, and for dense data the tenths of the transactions, highest first."""
    most = max(trials.transactions, 1)
    tenths = (round(most * tenth // 10, 2 - len(str(most))) for tenth in range(3, 10))
    counts = map(int, takewhile(lambda number: number >= 1, _round_numbers(most)))
    return sorted({most, *counts, *tenths} - {0}, reverse=True)


def _scores(scope: Scope, question: Question) -> list[Decimal]:
    """Round values of the measure's own threshold, highest first."""
    if question.by != "utility":
        return [Decimal(str(share)) for share in _OCCUPANCIES if question.by == "occupancy"]
    total = float(scope.data.amounts.positive) / scope.data.unit
    return [*islice(_round_numbers(total), _UTILITIES if total else 0), Decimal(0)]


def _round_numbers(most: float) -> Iterator[Decimal]:
    """Endless, from `most` down: the numbers that are one of a few digits times a power of ten."""
    for exponent in count(Decimal(most).adjusted(), -1):
        yield from (number for digit in _DIGITS if float(number := Decimal(f"{digit}e{exponent}")) <= most)


def _descend(
    trials: Trials, question: Question, ladder: Iterable[_Change], limit: int, seconds: float
) -> Iterator[_Tried]:
    """The steps that give patterns, down to the first whose count is cut off. High ones cost least."""
    deadline = time.monotonic() + seconds
    for change in ladder:
        score = question.min_score if change.score is None else float(change.score)
        tally = trials.count(change.support or question.min_support, score, limit, deadline - time.monotonic())
        if tally.found:
            yield change, tally
        if not tally.whole:
            return


def _first_with_enough(trials: Trials, question: Question, ladder: Iterable[_Change], seconds: float) -> _Tried | None:
    best = None
    for change, tally in _descend(trials, question, ladder, _PLENTY, seconds):
        if best is None or (tally.whole and tally.found > best[1].found):
            best = change, tally
        if tally.found >= _ENOUGH:
            break
    return best


def _last_within(trials: Trials, question: Question, ladder: Iterable[_Change], limit: int) -> _Tried | None:
    within = [tried for tried in _descend(trials, question, ladder, limit, _SECONDS) if tried[1].whole]
    return within[-1] if within else None


def _sentence(found: list[_Tried], scope: Scope, question: Question) -> str:
    clauses = [
        f"{change.flags(question.by)} finds {tally if tally.whole else f'at least {tally.found:,}'}"
        for change, tally in found
    ]
    clauses[0] += " pattern" if found[0][1].found == 1 else " patterns"
    where = "" if scope.segment is None else f" in the segment {shortened(str(scope.segment), 40)}"
    before = f", before --{question.condensed}" if question.condensed else ""
    return f"{', and '.join(clauses)}{where}{before}."

"""How many patterns there are at a spread of thresholds."""

import math
import time
from decimal import Decimal
from typing import Any

from huodist.advice.trials import Tally, Trials
from huodist.database.scope import Scope
from huodist.model.frozen import Frozen
from huodist.model.question import By, Question
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner
from huodist.search.request import Request

_PERCENTS = "90 80 70 60 50 40 30 20 10 5 2 1 0.5 0.2 0.1 0.05 0.02 0.01 0.005 0.002 0.001"
_COUNTS = (50, 20, 10, 5, 3, 2)  # for data so large that the lowest percentage is more
_SCORES = {"occupancy": ("0", "0.1", "0.3", "0.5"), "utility": ("0.01%", "0.1%", "1%", "10%"), "support": (None,)}
_MOST_ROWS = 12
_MOST_COUNTED = 10_000_000
_SECONDS = 2.5  # for all the counts
_CELL_SECONDS = 0.8
_GLANCE_SECONDS = 0.05  # for a count that will be cut off, so that it has something to show
_READABLE = 500  # patterns, which a first search aims at


class GridRow(Frozen):
    min_support: str  # as it would be typed
    transactions: int  # the count that this stands for
    counts: tuple[Tally, ...]  # in step with the grid's scores


class Grid(Frozen):
    """The number of patterns at each support and each threshold of the measure, lowest threshold first."""

    by: By
    scores: tuple[str | None, ...]  # as they would be typed; support has none
    rows: tuple[GridRow, ...]
    sample: float = 1.0  # the part of the transactions that they were counted in

    def suggestion(self) -> tuple[list[str], int] | None:
        """The flags for a first search, and the patterns that it finds."""
        cells = [
            (row.min_support, score, tally.found)
            for row in self.rows
            for score, tally in zip(self.scores, row.counts, strict=True)
            if tally.whole and tally.found
        ]
        if not cells:
            return None
        # An occupancy of 0 asks nothing of a pattern, so it has to be much nearer the aim.
        support, score, found = min(cells, key=lambda cell: abs(math.log10(cell[2] / _READABLE)) + (cell[1] == "0"))
        measure = ["--by", "support"] if score is None else [f"--min-{self.by}", score]
        return ["--min-support", support, *measure], found


def threshold_grid(scope: Scope, by: By, runner: Runner) -> Grid:
    """Go down the supports, for as long as some count can be finished."""
    scores, size = _SCORES[by], len(scope.data)
    supports = {math.ceil(Decimal(percent) * size / 100): f"{percent}%" for percent in _PERCENTS.split()}
    supports |= {count: str(count) for count in _COUNTS if count < min(supports)}
    supports = {count: text for count, text in supports.items() if count >= min(size, 2) > 0}
    if not supports:
        return Grid(by, scores, ())
    questions = [_question(scope, by, min(supports), score) for score in scores]
    rows: list[GridRow] = []
    with phase("thresholds"):
        trials = Trials(scope, questions[0], runner)
        deadline, above = time.monotonic() + _SECONDS, (Tally(0),) * len(scores)
        for count, text in supports.items():
            above = _count_row(trials, count, [question.min_score for question in questions], above, deadline)
            rows.append(GridRow(text, count, above))
            if not any(tally.whole for tally in above) or time.monotonic() > deadline:
                break
    return Grid(by, scores, _telling(rows), trials.part)


def _question(scope: Scope, by: By, support: int, score: str | None) -> Question:
    threshold: dict[str, Any] = {} if score is None else {f"min_{by}": score}
    return Request.of(by=by, min_support=support, **threshold).question(scope)


def _count_row(
    trials: Trials, support: int, scores: list[float], above: tuple[Tally, ...], deadline: float
) -> tuple[Tally, ...]:
    """From the highest threshold down. What was cut off at higher thresholds will be so again."""
    row = [Tally(0)]
    for score, upper in zip(scores[::-1], above[::-1], strict=True):
        seconds = min(deadline - time.monotonic(), _CELL_SECONDS) * (upper.whole and row[-1].whole)
        tally = trials.count(support, score, _MOST_COUNTED, max(seconds, _GLANCE_SECONDS))
        row.append(tally if tally.whole else Tally(max(tally.found, upper.found, row[-1].found), False))
    return tuple(row[:0:-1])


def _telling(rows: list[GridRow]) -> tuple[GridRow, ...]:
    """An even spread of the rows that have patterns, and say more than the row above."""
    rows = [row for row in rows if row.counts[0] != Tally(0)] or rows[-1:]
    rows = [row for row, upper in zip(rows, [None, *rows], strict=False) if not upper or upper.counts != row.counts]
    count = min(len(rows), _MOST_ROWS)
    return tuple(rows[round(place * (len(rows) - 1) / max(count - 1, 1))] for place in range(count))

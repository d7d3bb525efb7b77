"""`evaluate`: the measures of given patterns or rules on any transactions.

The rows keep the given order. With segments, a pattern that was mined in one has a row for that segment,
and any other pattern has a row for each.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.database.segments import Scope, SegmentGroup, recorded_sizes, without_small_segments
from huodist.database.signs import Negative
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures.evaluator import DETAILS, EXPLAINED, Evaluator, as_column, of_sides, of_supports, with_nulls
from huodist.measures.given import GivenPatterns, GivenRules, Matched, are_rules, match, segment_places
from huodist.model.about import About
from huodist.model.arrays import Counts, Flags, offsets_of, to_arrow, to_numpy
from huodist.model.measures import measures_in
from huodist.model.numbers import Number
from huodist.model.options import check
from huodist.model.patterns import Patterns
from huodist.pipeline.miner import BATCH_ROWS, Analysis, Segments
from huodist.results.display.wording import Explain
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.request import as_given

_Columns = dict[str, pa.Array]
# Computes the measures of given patterns or rules in a scope. It takes their numbers, and for each the member of the
# scope to measure it in.
_Measure = Callable[[Scope, Counts, Counts, Runner], _Columns]

_BYTES_PER_ROW = 100
_SUMS = ("support", "utility", "customers")  # these are 0 where no transaction holds the pattern, and the others null
_EARLIER = ("support", "confidence", "lift")
_TELLING_RULES = 200


class Evaluation(Analysis):
    def __init__(self, patterns: Any, negative: Negative | None = None, min_segment: Number | None = None) -> None:
        """`patterns` is a result, a data frame or a list of lists, and can hold rules."""
        self._given = GivenRules.of(patterns, "--patterns") if are_rules(patterns) else GivenPatterns.of(patterns)
        if negative and isinstance(self._given, GivenRules):
            raise InputError("Rules don't look at values, so they take no --negative. Leave it out.")
        self._negative, self._min_segment = negative, check("min_segment", min_segment)
        self._options = as_given({"min_segment": min_segment, "negative": negative})

    @property
    def asked(self) -> About:
        if isinstance(self._given, GivenRules):
            return About("rules", self._given.about.by, self._options, ranked=False)
        return About("patterns", self._given.by, self._options, ranked=False)

    def prepare(self, data: Transactions, runner: Runner) -> Transactions:
        if isinstance(self._given, GivenPatterns):
            data = self._given.counted(data, self._negative, runner)
        return without_small_segments(data, self._min_segment, runner) if self._min_segment else data

    def result(self, data: Transactions, runner: Runner) -> Result:
        about = replace(self.about(data, runner), segment_sizes=recorded_sizes(data, runner))
        if isinstance(self._given, GivenRules):
            return _of_rules(self._given, data, about, runner)
        return _of_patterns(self._given, data, replace(about, value=data.value), runner)


def reproduces(data: Transactions, rules: GivenRules, runner: Runner) -> bool:
    """Whether the rules have in this data exactly the figures that they came with, so that they were mined from it.

    Unlike a digest, this holds for rules from a file of any kind, and however the data is read.
    """
    if not len(rules) or "confidence" not in rules.measures:
        return False
    some = rules.take(np.arange(0, len(rules), 1 + len(rules) // _TELLING_RULES))
    data = data if some.sides.segments is not None else data.with_ids("per", None)
    measure = partial(_measure_rules, _matched_rules(some, data), False)
    measures = _measured(measure, *_rows(len(some), some.sides.segments, data), data, runner)
    return all(
        not measures[name].null_count and np.allclose(to_numpy(measures[name]), to_numpy(some.measures[name]), 1e-9, 0)
        for name in _EARLIER
        if name in some.measures
    )


def _of_patterns(given: GivenPatterns, data: Transactions, about: About, runner: Runner) -> Result:
    matched, (patterns, places) = match(given, data), _rows(len(given), given.segments, data)
    known = np.where(matched.known[patterns], places, -1)

    def explain(rows: Counts) -> pa.Table:
        measure = partial(_explain_patterns, matched)
        return pa.table(_measured(measure, patterns[rows], known[rows], data, runner.local))

    columns = _measured(partial(_measure_patterns, matched, ("support", *DETAILS)), patterns, known, data, runner)
    columns |= _segment_column(given, data, patterns, places)
    about = about if about.by in columns else replace(about, by="support")
    return _result(matched, {"items": patterns}, columns, about, explain)


def _of_rules(given: GivenRules, data: Transactions, about: About, runner: Runner) -> Result:
    matched, (rules, places) = _matched_rules(given, data), _rows(len(given), given.sides.segments, data)
    columns = _measured(partial(_measure_rules, matched, True), rules, places, data, runner)
    earlier = {name: given.measures[name] for name in _EARLIER if name in given.measures}
    columns |= {f"earlier_{name}": values.take(to_arrow(rules)) for name, values in earlier.items()}
    columns = {each.name: columns[each.name] for each in measures_in(columns)}
    columns |= _segment_column(given.sides, data, rules, places)
    return _result(matched, {"antecedent": rules, "consequent": rules + len(given)}, columns, about)


def _matched_rules(rules: GivenRules, data: Transactions) -> Matched:
    """Three runs of items for each rule: all the antecedents, all the consequents, and then both sides together."""
    sides = rules.sides
    both = ragged.take(sides.offsets, sides.entries, np.arange(len(sides)).reshape(2, -1).T.ravel())
    offsets = np.concatenate([sides.offsets, both[0][2::2] + sides.offsets[-1]])
    return match(replace(sides, offsets=offsets, entries=np.concatenate([sides.entries, both[1]])), data)


def _rows(count: int, segments: pa.Array | None, data: Transactions) -> tuple[Counts, Counts]:
    """For each row of the result: its given pattern or rule, and its segment's place, or -1 if the data lacks it."""
    small = data.small_segments
    places = np.arange(len(data.segment_ids or ()) or 1) if small is None else np.flatnonzero(~small)
    if segments is None or data.segment_ids is None:
        fix = "Evaluate fewer, or in fewer segments."
        require_memory(count * len(places) * _BYTES_PER_ROW, f"The {count * len(places):,} rows", fix)
        return np.tile(np.arange(count), len(places)), np.repeat(places, count)
    own = segment_places(segments, data.segment_ids)
    kept = np.flatnonzero((own < 0) | np.isin(own, places))
    return kept, own[kept]


def _measured(measure: _Measure, given: Counts, places: Counts, data: Transactions, runner: Runner) -> _Columns:
    """The columns of the rows that `_rows` gives. A row whose place is -1 has a support of 0, and no other measure."""
    order = np.argsort(places, kind="stable")
    starts = np.searchsorted(places[order], np.arange((len(data.segment_ids or ()) or 1) + 1))
    in_scope, parts = partial(_in_scope, measure, given[order], starts), list[tuple[Counts, _Columns]]()
    wanted = np.flatnonzero(np.diff(starts))
    Segments(data, runner).visit(
        lambda scope: in_scope(scope, runner),
        partial(_in_group, in_scope),
        lambda _, part: parts.append(part),
        wanted if len(wanted) else np.array([0]),  # even a result with no rows has its columns
    )
    measured, positions = order[np.concatenate([rows for rows, _ in parts])], np.full(len(places), -1)
    positions[measured] = np.arange(len(measured))
    taken = to_arrow(positions, positions >= 0)
    columns = {name: pa.concat_arrays([part[name] for _, part in parts]).take(taken) for name in parts[0][1]}
    if "support" in columns:
        columns["support"] = to_arrow(np.where(positions >= 0, to_numpy(columns["support"]), 0))
    return columns


def _in_scope(
    measure: _Measure, given: Counts, starts: Counts, scope: Scope, runner: Runner
) -> tuple[Counts, _Columns]:
    """The scope's rows and their columns. `given` is sorted by segment, and `starts` says where each one begins."""
    places = scope.members.places
    counts = starts[places + 1] - starts[places]
    members = np.repeat(np.arange(len(places)), counts)
    rows = np.arange(len(members)) + (starts[places] - offsets_of(counts)[:-1])[members]
    return rows, measure(scope, given[rows], members, runner)


def _in_group(in_scope: Callable[[Scope, Runner], Any], group: SegmentGroup, stop: Stop) -> tuple[Any, Flags]:
    return in_scope(group, Threads(1)), np.ones(len(group.places), np.bool_)


def _possible(matched: Matched, scope: Scope, runs: Counts, members: Counts) -> tuple[Flags, Patterns]:
    """Flag the runs whose items all occur in their member of the scope, and return those runs in the scope's codes."""
    offsets, entries = ragged.take(matched.offsets, matched.entries, runs)
    codes = scope.codes_for(np.repeat(members, np.diff(offsets)), matched.codes[entries])
    possible = np.minimum.reduceat(codes, offsets[:-1]) >= 0
    patterns = Patterns(offsets, codes, np.zeros(len(runs), np.int64), np.zeros(len(runs)))
    return possible, patterns if possible.all() else patterns.take(np.flatnonzero(possible))


def _spread(values: np.ndarray, where: Flags, otherwise: float) -> np.ndarray:
    spread = np.full(len(where), otherwise, values.dtype)
    spread[where] = values
    return spread


def _measure_patterns(
    matched: Matched, names: Sequence[str], scope: Scope, given: Counts, members: Counts, runner: Runner
) -> _Columns:
    possible, patterns = _possible(matched, scope, given, members)
    columns = Evaluator(scope).values(patterns, names, runner)
    return {
        name: as_column(name, _spread(own, possible, 0 if name in _SUMS else np.nan)) for name, own in columns.items()
    }


def _explain_patterns(matched: Matched, scope: Scope, given: Counts, members: Counts, runner: Runner) -> _Columns:
    possible, patterns = _possible(matched, scope, given, members)
    places, by_item = to_arrow(np.cumsum(possible) - 1, possible), Evaluator(scope).by_item(patterns, runner)
    measures = _measure_patterns(matched, EXPLAINED, scope, given, members, runner)
    return measures | {name: lists.take(places) for name, lists in by_item.items()}


def _measure_rules(
    matched: Matched, with_chance: bool, scope: Scope, rules: Counts, members: Counts, runner: Runner
) -> _Columns:
    """A rule whose antecedent is in no transaction has a support of 0, and no confidence."""
    evaluator, count = Evaluator(scope), (len(matched.offsets) - 1) // 3
    runs = np.concatenate([rules, rules + count, rules + 2 * count])
    possible, patterns = _possible(matched, scope, runs, np.tile(members, 3))
    left, right, both = _spread(evaluator.values(patterns, ["support"], runner)["support"], possible, 0).reshape(3, -1)
    columns = of_supports(both, left, right, scope.members.sizes_of(members))
    if with_chance:
        seen = (left > 0) & (right > 0)
        sides = (_possible(matched, scope, rules[seen] + start, members[seen])[1] for start in (0, count))
        antecedents, consequents = ((side.offsets, side.items) for side in sides)
        by_chance = of_sides(evaluator, antecedents, consequents, both[seen], runner)
        columns |= {name: _spread(values, seen, np.nan) for name, values in by_chance.items()}
    return {name: with_nulls(values) for name, values in columns.items()}


def _segment_column(given: GivenPatterns, data: Transactions, rows: Counts, places: Counts) -> _Columns:
    if (ids := data.segment_ids) is None:
        return {}
    if given.segments is not None and (places < 0).any():
        return {"segment": given.segments.take(to_arrow(rows))}
    return {"segment": ids.take(to_arrow(places, places < len(ids)))}


def _result(
    matched: Matched, sides: dict[str, Counts], columns: _Columns, about: About, explain: Explain | None = None
) -> Result:
    """`sides` says which of the matched runs each row has in each column of items. The other columns follow."""
    count = len(columns["support"])

    def batch(start: int) -> pa.RecordBatch:
        own: _Columns = {}
        for side, runs in sides.items():
            taken = ragged.take(matched.offsets, matched.entries, runs[start : start + BATCH_ROWS])
            own |= matched.catalog.lists(*taken, side)
        return pa.record_batch(own | {name: values[start : start + BATCH_ROWS] for name, values in columns.items()})

    about = about if count else replace(about, find_hint=lambda: f"No {about.kind} were given.")
    return Result(batch(count).schema, count, lambda: map(batch, range(0, count, BATCH_ROWS)), about, explain)

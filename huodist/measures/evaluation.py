"""Given patterns with all their measures, as a result."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.database.scope import Scope, scopes
from huodist.database.segments import recorded_sizes
from huodist.database.transactions import Transactions
from huodist.measures.evaluator import DETAILS, EXPLAINED, Evaluator
from huodist.measures.given_patterns import Given, Matched, match, segment_places
from huodist.model.about import About, Kind
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.results.result import Explain, Result
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner

_Arrays = dict[str, pa.Array]

_BATCH_ROWS = 1 << 17
_BYTES_PER_ROW = 100


def evaluation(data: Transactions, given: Given, options: dict[str, str], runner: Runner) -> Result:
    """A row for each pattern, in the given order. With segments, one for each segment that it is for."""
    places, matched = list(scopes(data, runner)), match(given, data)
    patterns, owners = pair_up(len(given), given.segments, data, len(places))

    def measure(rows: Counts, names: tuple[str, ...]) -> _Arrays:
        own = patterns[rows]
        return in_scopes(
            places,
            np.where(matched.known[own], owners[rows], -1),
            lambda scope, group: Evaluator(scope).measure(matched.in_data(own[group]), names, runner),
        )

    columns = measure(np.arange(len(patterns)), ("support", *DETAILS)) | segments_of(given, data, patterns, owners)
    by = given.by if given.by in columns else "support"
    about = replace(about_given("patterns", by, data, runner), options=options)
    return evaluated(matched, {"items": patterns}, columns, about, lambda rows: pa.table(measure(rows, EXPLAINED)))


def about_given(kind: Kind, by: str, data: Transactions, runner: Runner) -> About:
    about = About(kind, by, transactions=len(data), items=len(data.item_ids), origin=data.origin)
    return replace(about, ranked=False, segment_sizes=recorded_sizes(data, runner))


def evaluated(
    matched: Matched, sides: dict[str, Counts], columns: _Arrays, about: About, explain: Explain | None = None
) -> Result:
    """The rows that have these of the given runs in each column of items, and then the other columns."""
    count = len(columns["support"])

    def batch(start: int) -> pa.RecordBatch:
        own: _Arrays = {}
        for side, runs in sides.items():
            taken = ragged.take(matched.offsets, matched.entries, runs[start : start + _BATCH_ROWS])
            own |= matched.catalog.lists(*taken, side)
        return pa.record_batch(own | {name: values[start : start + _BATCH_ROWS] for name, values in columns.items()})

    about = about if count else replace(about, find_hint=lambda: f"No {about.kind} were given.")
    return Result(batch(count).schema, count, lambda: map(batch, range(0, count, _BATCH_ROWS)), about, explain)


def in_scopes(places: list[Scope], owners: Counts, measure: Callable[[Scope, Counts], _Arrays]) -> _Arrays:
    """Each row's columns, from the scope that owns it. One that has none has a support of 0, and no other measure."""
    order = np.argsort(owners, kind="stable")
    unknown, *groups = np.split(order, np.searchsorted(owners[order], np.arange(len(places))))
    parts = list(map(measure, places, groups))
    positions = np.empty(len(owners), np.int64)
    positions[order] = np.arange(len(owners)) - len(unknown)
    taken = to_arrow(positions, positions >= 0)
    columns = {name: pa.concat_arrays([part[name] for part in parts]).take(taken) for name in parts[0]}
    if "support" in columns:
        columns["support"] = to_arrow(np.where(positions >= 0, to_numpy(columns["support"]), 0))
    return columns


def pair_up(count: int, segments: pa.Array | None, data: Transactions, scope_count: int) -> tuple[Counts, Counts]:
    """Each row's place among the given ones, and its scope or -1. What was mined in a segment stays with it."""
    small = data.small_segments
    places = np.arange(scope_count) if small is None else np.flatnonzero(~small)
    if segments is None or data.segment_ids is None:
        fix = "Evaluate fewer, or in fewer segments."
        require_memory(count * len(places) * _BYTES_PER_ROW, f"The {count * len(places):,} rows", fix)
        return np.tile(np.arange(count), len(places)), np.repeat(places, count)
    owners = segment_places(segments, data.segment_ids)
    rows = np.flatnonzero((owners < 0) | np.isin(owners, places))
    return rows, owners[rows]


def segments_of(given: Given, data: Transactions, rows: Counts, owners: Counts) -> _Arrays:
    """The column of the rows' segments, if the data has any."""
    if (ids := data.segment_ids) is None:
        return {}
    if given.segments is not None and (owners < 0).any():
        return {"segment": given.segments.take(to_arrow(rows))}
    return {"segment": ids.take(to_arrow(owners, owners < len(ids)))}

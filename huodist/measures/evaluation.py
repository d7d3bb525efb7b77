"""Given patterns with all their measures, as a result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.database.scope import Scope, scopes
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.measures.evaluator import DETAILS, EXPLAINED, Evaluator
from huodist.measures.given import Given, Matched, match, positions
from huodist.model.about import About
from huodist.model.arrays import Counts, Flags, to_arrow, to_numpy
from huodist.model.patterns import Patterns
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner

_BATCH_ROWS = 1 << 17
_BYTES_PER_ROW = 100


def evaluation(data: Transactions, given: Given, options: dict[str, str], runner: Runner) -> Result:
    """A row for each pattern, in the given order. With segments, one for each segment that it is for."""
    places = list(scopes(data, runner))
    rows = _Rows(match(given, data), places, *_pair_up(given, data, len(places)), runner)
    every = np.arange(len(rows.patterns))
    columns = rows.measure(every, ("support", *DETAILS))
    if data.segment_ids is not None:
        columns["segment"] = _segments(given, data.segment_ids, rows.owners)
    measures = pa.record_batch(columns)

    def batch(start: int) -> pa.RecordBatch:
        matched, patterns = rows.matched, rows.patterns[start : start + _BATCH_ROWS]
        lists = matched.catalog.lists(*ragged.take(matched.offsets, matched.entries, patterns))
        return pa.record_batch(lists | {name: measures[name].slice(start, len(patterns)) for name in columns})

    about = About(
        by=given.by if given.by in columns else "support",
        options=options,
        transactions=len(data),
        items=len(data.item_ids),
        origin=data.origin,
        find_hint=None if len(given) else lambda: "No patterns were given.",
    )
    return Result(
        batch(len(every)).schema,
        len(every),
        lambda: map(batch, range(0, len(every), _BATCH_ROWS)),
        about,
        lambda chosen: pa.table(rows.measure(chosen, EXPLAINED)),
    )


@dataclass(frozen=True, eq=False)
class _Rows:
    matched: Matched
    scopes: list[Scope]
    patterns: Counts  # by row: its place among the given ones
    owners: Counts  # by row: its scope, or -1 for a segment that the data lacks
    runner: Runner

    @cached_property
    def _known(self) -> Flags:
        """By pattern: whether the data has all its items."""
        matched = self.matched
        if (matched.codes >= 0).all():
            return np.ones(len(matched.offsets) - 1, np.bool_)
        return np.minimum.reduceat(matched.codes[matched.entries], matched.offsets[:-1]) >= 0

    def measure(self, rows: Counts, columns: tuple[str, ...]) -> dict[str, pa.Array]:
        """The columns of these rows. What the data doesn't know has a support of 0, and no other measure."""
        patterns = self.patterns[rows]
        owners = np.where(self._known[patterns], self.owners[rows], -1)
        order = np.argsort(owners, kind="stable")
        unknown, *groups = np.split(order, np.searchsorted(owners[order], np.arange(len(self.scopes))))
        parts = [
            Evaluator(scope).measure(self._in_data(patterns[group]), columns, self.runner)
            for scope, group in zip(self.scopes, groups, strict=True)
        ]
        places = np.empty(len(rows), np.int64)
        places[order] = np.arange(len(rows)) - len(unknown)
        taken = to_arrow(places, places >= 0)
        measures = {name: pa.concat_arrays([part[name] for part in parts]).take(taken) for name in parts[0]}
        if "support" in measures:
            measures["support"] = to_arrow(np.where(places >= 0, to_numpy(measures["support"]), 0))
        return measures

    def _in_data(self, patterns: Counts) -> Patterns:
        offsets, entries = self.matched.offsets, self.matched.entries
        if len(patterns) != len(offsets) - 1 or (np.diff(patterns) != 1).any():  # all of them need no copy
            offsets, entries = ragged.take(offsets, entries, patterns)
        unused = np.zeros(len(patterns), np.int64), np.zeros(len(patterns))
        return Patterns(offsets, self.matched.codes[entries], *unused)


def _pair_up(given: Given, data: Transactions, count: int) -> tuple[Counts, Counts]:
    """Each row's pattern and scope. A pattern that was mined in a segment stays with it."""
    if given.segments is None or data.segment_ids is None:
        fix = "Evaluate fewer patterns, or in fewer segments."
        require_memory(len(given) * count * _BYTES_PER_ROW, f"The {len(given) * count:,} rows", fix)
        return np.tile(np.arange(len(given)), count), np.repeat(np.arange(count), len(given))
    owners = positions(given.segments, data.segment_ids).astype(np.int64)
    if (owners < 0).all():
        raise InputError(
            f"The patterns were mined in segments such as {given.segments[0].as_py()!r}, and --per gives "
            "none of them. Name the column that they were mined by, or leave out --per."
        )
    return np.arange(len(given)), owners


def _segments(given: Given, ids: pa.Array, owners: Counts) -> pa.Array:
    if given.segments is not None and (owners < 0).any():
        return given.segments
    return ids.take(to_arrow(owners, owners < len(ids)))

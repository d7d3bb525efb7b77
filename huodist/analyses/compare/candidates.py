"""What a user asks of `compare`, and the patterns that it compares."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.analyses.bundles import Thresholds, at_any_support
from huodist.analyses.patterns import PatternMiner, find, find_in_group
from huodist.database.lookup import as_texts
from huodist.database.segments import Scope, SegmentGroup, scope_sizes
from huodist.database.transactions import Transactions
from huodist.errors import InputError, TooManyPatterns
from huodist.measures.chance import log_of, log_tests
from huodist.measures.evaluator import Filters
from huodist.measures.given import GivenPatterns, Matched, match
from huodist.model.arrays import Codes, Counts, Flags, Floats
from huodist.model.frozen import Frozen
from huodist.model.measures import SIGNIFICANCE
from huodist.model.numbers import Threshold
from huodist.model.options import check, flag_of
from huodist.model.patterns import MOST_PATTERNS
from huodist.model.rows import Catalog
from huodist.model.text import counted
from huodist.pipeline.miner import Segments
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.grouped import LEFT
from huodist.search.request import Request

_OF_ANY_CANDIDATES = ("significance", "max_overlap", "max_repeats", "top", "min_segment", "negative", "max_patterns")


class CompareRequest(Frozen):
    shared: Request  # all the options. --top and --max-overlap apply after the test, and not to each search.
    significance: float  # 1 keeps every pattern
    given: GivenPatterns | None = None  # the candidates, unless they are searched for
    recent: int | None = None
    unsettled: dict[str, Any] | None = None  # the user's options, as long as a threshold is still to be chosen

    @staticmethod
    def of(given: GivenPatterns | None, recent: Any = None, **options: Any) -> "CompareRequest":
        """The keywords are those of `huodist.compare`."""
        options = {name: value for name, value in options.items() if value is not None}
        options |= {name: as_texts(options[name]) for name in ("include", "exclude") if name in options}
        chooses = given is None and options.keys().isdisjoint(("min_support", "min_utility"))
        options = options if given is not None else {"significance": SIGNIFICANCE} | options
        request = at_any_support(options) if chooses or given is not None else Request.of(**options)
        asked = {name: value for name, value in request.given.items() if name in options}
        if given is not None and (idle := [name for name in asked if name not in _OF_ANY_CANDIDATES]):
            raise InputError(f"{flag_of(idle[0])} is for a search, and --patterns takes its place. Give only one.")
        recent = check("recent", recent)
        request = replace(request, given=({"recent": recent} if recent else {}) | asked)
        significance = float(request.filters.get("significance", 1))
        return CompareRequest(request, significance, given, recent, options if chooses else None)

    def settled(self, data: Transactions, runner: Runner) -> tuple["CompareRequest", list[str]]:
        """The request with thresholds that suit the data and with its charges excluded, and the charges' names."""
        assert self.unsettled is not None
        options, charges = _CandidateThresholds(self.unsettled, data, Segments(data, runner), runner).without_charges()
        return CompareRequest.of(None, self.recent, **options), charges

    @property
    def level(self) -> float:
        """A pattern with a higher p-value is steady."""
        return self.significance if self.significance < 1 else SIGNIFICANCE

    @property
    def miner(self) -> PatternMiner:
        """The miner that finds the candidates of each segment."""
        filters = Filters({name: value for name, value in self.shared.filters.items() if name != "significance"})
        return PatternMiner(replace(self.shared, filters=filters, top=None, max_overlap=None, max_repeats=None))


_MOST_IN_SEGMENT = 20_000  # candidates, each of which is then counted in all the other segments too


class _CandidateThresholds(Thresholds):
    """Chooses the lowest support at which pairs are few enough, and then the greatest length at which patterns are.

    The support is a count. A percentage would come to one or two baskets in a scrap of a period or in a tiny store,
    and every subset of those baskets would be a candidate.
    """

    def chosen(self) -> dict[str, Any]:
        supports = (check("min_support", each).count_of(self._usual_size) for each in self._supports())
        counts = sorted({*supports, *self._above_usual()}, reverse=True)
        lengths = self._lengths()
        support = self._last_fitting(counts, lengths[:1])[0]
        return self._options(*self._last_fitting([support], lengths))

    def _above_usual(self) -> list[int]:
        """Counts for a segment that is far larger than the others."""
        doublings = (int(self.segments.sizes.max()) // max(self._usual_size, 1)).bit_length()
        return [self._usual_size << step for step in range(1, doublings)]

    @property
    def _most(self) -> int:
        limit = check("max_patterns", self.asked.get("max_patterns")) or MOST_PATTERNS
        return max(min(_MOST_IN_SEGMENT, limit // len(self.segments.sizes)), 1)


# ----------------------------------------------------------------------------------------------------------------------
# The patterns that are compared, and how many could have been tried.

# The least that a percentage comes to in a tiny segment, where every subset of one basket would reach it otherwise.
_LEAST_SUPPORT = 3
_TINY = 10  # a segment is tiny if it is this many times smaller than the segment of an average transaction
_CODE_BYTES = 4


class Candidates(Frozen):
    patterns: Matched  # no two are the same
    log_tests: Floats  # by pattern: the logarithm of what its p-value is multiplied by
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.log_tests)

    def take(self, rows: Counts) -> "Candidates":
        offsets, entries = ragged.take(self.patterns.offsets, self.patterns.entries, rows)
        return Candidates(replace(self.patterns, offsets=offsets, entries=entries), self.log_tests[rows], self.notes)


class _RaisedSupport(Threshold):
    """A percentage that comes to at least a few transactions in the segments that are smaller than `tiny`."""

    tiny: float

    def count_of(self, transactions: int) -> int:
        return max(super().count_of(transactions), _LEAST_SUPPORT * (transactions < self.tiny))


def searched(data: Transactions, comparing: CompareRequest, supports: Counts, runner: Runner) -> Candidates:
    """The patterns that reach the thresholds in some segment. `supports` has each item's support in all the data."""
    request, sizes = comparing.miner.request, scope_sizes(data, runner)
    places = np.flatnonzero(sizes)
    sizes, counts, raised = sizes[places], [1], 0
    if asked := request.min_support:
        tiny = sum(size**2 for size in sizes.tolist()) / int(sizes.sum()) / _TINY
        raises = asked.relative and comparing.significance < 1
        least = _RaisedSupport(asked.value, asked.relative, tiny if raises else 0)
        distinct, repeats = np.unique(sizes, return_counts=True)
        request, counts = replace(request, min_support=least), list(map(least.count_of, distinct.tolist()))
        raised = int(repeats[np.not_equal(counts, list(map(asked.count_of, distinct.tolist())))].sum())

    limit, found = request.max_patterns or MOST_PATTERNS, [_as_keys(np.zeros(1, np.int64), supports[:0])]

    def merge() -> None:
        found[:] = [pa.chunked_array(found).unique()]
        if len(found[0]) > limit:
            raise _too_many(limit, "in all the segments together")

    def keep(_: Counts, keys: pa.Array) -> None:
        found.append(keys)
        if sum(map(len, found[1:])) > max(len(found[0]), limit // 4):
            merge()

    alone = partial(_search, request, limit, runner)
    Segments(data, runner, request.min_support).visit(alone, partial(_search_group, request), keep, places)
    merge()
    offsets, codes = _from_keys(found[0])
    patterns = Matched(offsets, codes, Catalog(data.item_ids, data.names), np.arange(len(supports), dtype=np.int32))
    note = (
        f"In {counted(raised, 'very small segments')}, --min-support comes to under {_LEAST_SUPPORT} transactions. "
        f"A candidate needs {_LEAST_SUPPORT} there."
    )
    return Candidates(patterns, _layered(offsets, supports >= min(counts)), (note,) if raised else ())


def brought(data: Transactions, given: GivenPatterns, supports: Counts) -> Candidates:
    """The user's own patterns. Those that were mined by segment are corrected as if this run had searched for them."""
    matched = match(given, data)
    offsets, entries = _from_keys(_as_keys(matched.offsets, matched.entries).unique())
    count = len(offsets) - 1
    selected = given.compared or given.segments is not None
    tests = _layered(offsets, supports > 0) if selected else np.full(count, log_of(max(count, 1)))
    patterns = replace(matched, offsets=offsets, entries=entries)
    unknown = count - int(patterns.known.sum())
    note = (
        f"The data lacks an item of {unknown:,} of the {counted(count, 'patterns')}. Items are matched by id: "
        "give the --item or --level that the patterns were mined with."
    )
    return Candidates(patterns, tests, (note,) if unknown else ())


def _layered(offsets: Counts, eligible: np.ndarray) -> Floats:
    """The logarithm of each candidate's correction for the patterns that could have been tried.

    A candidate was selected for being frequent in some segment, so all sets of the eligible items count. An item's
    eligibility depends on its total alone, which the test takes as given. The layers of `log_tests` add up to 2 once
    single items have one.
    """
    lengths, layers = np.unique(np.diff(offsets), return_inverse=True)
    return np.array([log_tests(int(eligible.sum()), length) + log_of(2) for length in lengths.tolist()])[layers]


def _search_group(request: Request, group: SegmentGroup, stop: Stop) -> tuple[pa.Array, Flags]:
    patterns, counts = find_in_group(group, request, Threads(1))
    return _as_keys(patterns.offsets, group.originals[patterns.items]).unique(), counts != LEFT


def _search(request: Request, limit: int, runner: Runner, scope: Scope) -> pa.Array:
    try:
        patterns = find(scope, request, limit, runner).take(slice(None))
    except TooManyPatterns:
        raise _too_many(limit, f"in {scope.segment}, which has {counted(len(scope.data), 'transactions')}") from None
    return _as_keys(patterns.offsets, patterns.items)


def _too_many(limit: int, where: str) -> TooManyPatterns:
    return TooManyPatterns(
        f"More than {limit:,} candidates reach the thresholds {where}. Raise the thresholds or --max-patterns, "
        "add --max-length 3, or leave out small segments with --min-segment."
    )


def _as_keys(offsets: Counts, codes: np.ndarray) -> pa.Array:
    """Each pattern as a string of bytes, which Arrow can tell from the others."""
    buffers = [None, pa.py_buffer(offsets * _CODE_BYTES), pa.py_buffer(np.ascontiguousarray(codes, np.int32))]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _from_keys(keys: pa.Array) -> tuple[Counts, Codes]:
    offsets = np.frombuffer(keys.buffers()[1], np.int64, len(keys) + 1) // _CODE_BYTES
    return offsets, np.frombuffer(keys.buffers()[2], np.int32, offsets[-1])

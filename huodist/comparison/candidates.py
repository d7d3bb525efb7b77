"""The patterns that are compared, and how many could have been tried."""

from dataclasses import replace
from decimal import Context
from fractions import Fraction

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.comparison.terms import Terms
from huodist.database.scope import Scope, scopes
from huodist.database.transactions import Transactions
from huodist.errors import TooManyPatterns
from huodist.itemsets.findings import find
from huodist.measures.chance import log_tests
from huodist.measures.given_patterns import Given, Matched, match
from huodist.model.arrays import Codes, Counts, Floats
from huodist.model.columns import Catalog
from huodist.model.frozen import Frozen
from huodist.model.numbers import Threshold
from huodist.model.question import MOST_PATTERNS
from huodist.model.text import counted
from huodist.runtime.runner import Runner
from huodist.search.request import Request

_LEAST_SUPPORT = 3  # that a percentage comes to in a tiny segment, where every subset of one basket would reach it
_TINY = 10  # times smaller than the segment of an average transaction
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


def searched(data: Transactions, terms: Terms, supports: Counts, runner: Runner) -> Candidates:
    """Those that reach the thresholds in some segment. `supports` are the items', in all the data."""
    request, places = terms.miner.request, [scope for scope in scopes(data, runner) if len(scope.data)]
    sizes = [len(scope.data) for scope in places]
    tiny = sum(size**2 for size in sizes) / max(sum(sizes), 1) / _TINY if terms.significance < 1 else 0
    requests = [_raised(request, size) if size < tiny else request for size in sizes]
    limit, found, waiting = request.max_patterns or MOST_PATTERNS, _as_keys(np.zeros(1, np.int64), supports[:0]), []
    for scope, own in zip(places, requests, strict=True):
        waiting.append(_search(scope, own, limit, runner))
        if sum(map(len, waiting)) > max(len(found), limit // 4) or scope is places[-1]:
            found, waiting = pa.chunked_array([found, *waiting]).unique(), []
        if len(found) > limit:
            raise _too_many(limit, "in all the segments together")
    offsets, codes = _from_keys(found)
    patterns = Matched(offsets, codes, Catalog(data.item_ids, data.names), np.arange(len(supports), dtype=np.int32))
    counts = [own.min_support.count_of(size) for own, size in zip(requests, sizes, strict=True) if own.min_support]
    raised = sum(own is not request for own in requests)
    note = (
        f"In {counted(raised, 'very small segments')}, --min-support comes to under {_LEAST_SUPPORT} transactions. "
        f"A candidate needs {_LEAST_SUPPORT} there."
    )
    return Candidates(patterns, _layered(offsets, supports >= min(counts, default=1)), (note,) if raised else ())


def brought(data: Transactions, given: Given, supports: Counts) -> Candidates:
    """The user's own. If they were mined by segment, these segments may have selected them, as in a search."""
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


def log_of(number: int) -> float:
    """With the same bits on every machine."""
    return float(Context(30).ln(number))


def _layered(offsets: Counts, eligible: np.ndarray) -> Floats:
    """A candidate was selected for being frequent in some segment, so all sets of the eligible items count.

    An item's eligibility depends on its total alone, which the test takes as given. The layers of `log_tests`
    add up to 2 once single items have one.
    """
    lengths, layers = np.unique(np.diff(offsets), return_inverse=True)
    return np.array([log_tests(int(eligible.sum()), length) + log_of(2) for length in lengths.tolist()])[layers]


def _raised(request: Request, size: int) -> Request:
    least = request.min_support
    if not least or not least.relative or least.count_of(size) >= _LEAST_SUPPORT:
        return request
    return replace(request, min_support=Threshold(Fraction(_LEAST_SUPPORT), relative=False))


def _search(scope: Scope, request: Request, limit: int, runner: Runner) -> pa.Array:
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

"""A search in one pass: each part of the data is mined alone, and the parts' sums are added up.

A pattern's support and weight are sums over the parts (Savasere, Omiecinski and Navathe, 1995). Each part reports
the patterns that reach a threshold somewhat below its share of the minimum support. A part that doesn't report a
pattern has it less often than that, which bounds the total. Most patterns are then either ruled out or known exactly.
The others are counted again, in the parts that didn't report them.

Parts that differ too much, or that are too small for the support, give no tally. The search then takes shards.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.common import ragged
from huodist._kernels.input.numbering import Numbering
from huodist._kernels.search.recounting import Recounter
from huodist.database.partition import AnyPartition, Partition
from huodist.database.segments import Scope
from huodist.database.transactions import FirstPass, Transactions, UnevenParts
from huodist.errors import TooManyPatterns
from huodist.model.arrays import Codes, Counts, offsets_of, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.numbers import Threshold
from huodist.model.patterns import By, Patterns, Question
from huodist.runtime.adding import add_up
from huodist.runtime.memory import FIXED_MEMORY
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.lists import MOST_CELLS, MOST_TRANSACTIONS, Sizes, allocate, scan_of
from huodist.search.tasks import Search, TooWide, plan, walk

# ----------------------------------------------------------------------------------------------------------------------
# The sums of some parts.

_WHOLE = 2.0**31  # the weight of a whole transaction, in a search by occupancy
_EXACT = 2**53  # a search gives its sums as floats, which hold every whole number below this
_BITS = 64  # the bits of `Tally.missing`. Where there are more parts, neighbours share a bit.
_LEAST_SLACK = 0.1  # the parts still to come can be expected to stay this far below their share of the support


class Tally(Frozen, eq=False):
    """The patterns that some parts have reported, with their sums over the parts that reported each."""

    ids: pa.Array  # the ids of the patterns' items, ascending. Parts that are mined as they are read share no codes.
    offsets: Counts
    items: Codes  # positions in `ids`
    support: Counts
    weight: Counts
    unseen: Counts  # by pattern: the most support that it can have in the parts that didn't report it
    missing: np.ndarray  # by pattern: the bits of those parts
    thresholds: dict[int, int]  # by the number of a part: the least support of what it reported
    bits: int  # the bits of all the parts that may have left a pattern unreported
    entries: int  # in all these parts
    share: float  # the fraction of the data that these parts are
    expected: float  # their share of the minimum support
    places: int  # the decimal places that utilities are counted in

    @property
    def bound(self) -> int:
        """The most support that a pattern can have in these parts if none of them has reported it."""
        return sum(self.thresholds.values()) - len(self.thresholds)

    @staticmethod
    def join(tallies: Sequence["Tally"]) -> "Tally":
        ids = pa.concat_arrays([tally.ids for tally in tallies]).unique().sort()
        numbering, places, all_rows = Numbering(), max(tally.places for tally in tallies), []
        for tally in tallies:  # equal patterns have equal bytes, so they get one number
            items = _positions(tally.ids, ids)[tally.items]
            all_rows.append(rows := np.empty(len(tally.support), np.int32))
            numbering.add_strings(tally.offsets * items.itemsize, items.view(np.uint8), rows)
        ends, text = numbering.strings()
        support, weight, unseen = np.zeros((3, len(ends) - 1), np.int64)
        missing = np.zeros(len(support), np.uint64)
        for tally, rows in zip(tallies, all_rows, strict=True):
            support[rows] += tally.support
            weight[rows] += tally.weight * 10 ** (places - tally.places)
            unseen[rows] += tally.unseen - tally.bound
            bits = np.full(len(support), tally.bits, np.uint64)
            bits[rows] = tally.missing
            missing |= bits
        return Tally(
            ids,
            ends // 4,
            text.view(np.int32).copy(),
            support,
            weight,
            unseen + sum(tally.bound for tally in tallies),
            missing,
            {number: least for tally in tallies for number, least in tally.thresholds.items()},
            int(np.bitwise_or.reduce(np.array([tally.bits for tally in tallies], np.uint64))),
            sum(tally.entries for tally in tallies),
            sum(tally.share for tally in tallies),
            sum(tally.expected for tally in tallies),
            places,
        )


def _positions(ids: pa.Array, among: pa.Array) -> Codes:
    return to_numpy(pc.index_in(ids, value_set=among))


def _bit(number: int, count: int) -> int:
    return 1 << number * _BITS // max(count, _BITS)


# ----------------------------------------------------------------------------------------------------------------------
# Mining one part.

# A part's threshold is this many standard deviations below its share of the support. Where the parts are alike,
# a pattern that is just frequent then goes unreported in one part of 300,000.
_DEVIATIONS = 4.5
_RAISES = (1, 2, 4, 16, 64)  # the multiples of that threshold that a part tries, until it has few enough patterns
_ENTRIES_A_PATTERN, _FEW_PATTERNS = 8, 2**17  # these limit the patterns of a part
_WORK_AN_ENTRY, _LITTLE_WORK = 250, 10**7  # these limit its search, to about what making shards would cost
_ENTRIES_A_RECOUNT, _FEW_RECOUNTS = 256, 2**12  # with more patterns to recount in a part, shards are faster
_BYTES_A_PATTERN = 300  # of a tally, while it is joined
_IN_ONE_PIECE = Sizes(MOST_CELLS, 0, 0, 0, 0)


class PartSearch(Frozen):
    """The `PartWork` of a search. Its question is the user's, without the limits that need the whole data."""

    question: Question
    least: Threshold  # the minimum support
    memory: int  # the bytes that the smallest process of the run may use
    shuffles_cheaply: bool  # whether shards would stay on one machine

    @staticmethod
    def of(question: Question, least: Threshold, runner: Runner) -> "PartSearch":
        loosest = replace(question, min_support=1, min_score=-math.inf, min_length=1, condensed=None)
        return PartSearch(loosest, least, min(runner.memory, runner.local.memory), not runner.client)

    @property
    def name(self) -> str:
        return f"{self.question} {self.least}"

    def serves(self, question: Question, runner: Runner) -> bool:
        """Whether this work's patterns include all of the question's, with their weights.

        The caller must still check that the tally's bound is below the question's support.
        """
        own, asked = self.question, PartSearch.of(question, self.least, runner).question
        wider = {*own.include} <= {*asked.include} and {*own.exclude} <= {*asked.exclude}
        by = own.by if asked.by == "support" else asked.by
        return wider and own == replace(asked, by=by, include=own.include, exclude=own.exclude)

    def __call__(self, data: Transactions, number: int, count: int, share: float, stop: Stop) -> Tally | None:
        """The tally of one of `count` parts, which is this share of the data."""
        by, scope = self.question.by, Scope.of(data)
        if (by == "occupancy" and data.signed) or (by == "utility" and (data.decimals is None or scope.scale != 1)):
            return None  # the weights would depend on the other parts
        expected = float(self.least.of(len(data))) * (1 if self.least.relative else share)
        lowest = max(math.ceil(max(expected - _DEVIATIONS * math.sqrt(expected), expected / 2)), 1)
        question = replace(self.question, min_support=lowest)
        search = Search.of(scope, question, Threads(1, self.memory), sizes=_IN_ONE_PIECE)
        search = replace(search, summing=True, limit=max(data.entries // _ENTRIES_A_PATTERN, _FEW_PATTERNS))
        for least in (lowest * factor for factor in _RAISES):
            try:
                asked = replace(search, question=replace(search.question, min_support=least))
                found = _patterns(asked, max(data.entries * _WORK_AN_ENTRY, _LITTLE_WORK), stop)
                break
            except (TooManyPatterns, TooWide):
                found = None
        if found is None or np.abs(found.score).max(initial=0) >= _EXACT:
            return None
        used = np.bincount(found.items, minlength=len(data.item_ids)) > 0
        none = np.zeros(len(found), np.int64)
        return Tally(
            data.item_ids.take(to_arrow(np.flatnonzero(used))),
            found.offsets,
            (np.cumsum(used, dtype=np.int32) - 1)[found.items],
            found.support,
            found.score.astype(np.int64),
            none,
            none.view(np.uint64),
            {number: least},
            _bit(number, count) * (least > 1),
            data.entries,
            share,
            expected,
            (data.decimals or 0) * (by == "utility"),
        )

    def join(self, tallies: Sequence[Tally]) -> Tally | None:
        """Add up the tallies. Returns None if the sum outgrows memory, or its thresholds could hide a pattern."""
        if len({tally.ids.type for tally in tallies}) > 1:
            return None
        tally = Tally.join(tallies) if len(tallies) > 1 else tallies[0]
        if self.shuffles_cheaply and tally.share < 1 / 2:  # later, going on costs less than starting again
            unknown = np.count_nonzero(tally.missing[tally.support + tally.unseen >= tally.expected])
            if unknown > max(tally.entries // len(tally.thresholds) // _ENTRIES_A_RECOUNT, _FEW_RECOUNTS):
                raise UnevenParts
        to_come = tally.expected * max(1 / tally.share - 1, 0)
        fits = len(tally.support) <= max((self.memory - FIXED_MEMORY) // _BYTES_A_PATTERN, _FEW_PATTERNS)
        return tally if fits and tally.bound <= tally.expected + _LEAST_SLACK * to_come else None


def _patterns(search: Search, budget: int, stop: Stop) -> Patterns | None:
    """All the patterns of a search whose lists are in one piece, or None if they take more than this work."""
    blocks: list[Patterns] = []
    room = search.limit or 0

    def keep(block: Patterns) -> None:
        nonlocal room
        if (room := room - len(block)) < 0:
            raise TooManyPatterns("A part has too many patterns.")
        blocks.append(block)

    for wave in search.waves:
        [task] = plan(wave.shards(), 1, budget)
        if any(frame.low < frame.high for frame in walk(search.within(wave), replace(task, slack=0), stop, keep).left):
            return None
    return Patterns.join(blocks)


# ----------------------------------------------------------------------------------------------------------------------
# The pass over stored partitions, unless it was taken while they were read.

_BYTES_AN_ENTRY = 64  # the memory that an entry of a part takes, with its lists
_PART_ENTRIES = 2**22  # a larger part misses the caches more often, and a smaller one needs a lower threshold
# The least support that each part must expect. With less, most subsets of a basket would pass its threshold.
_LEAST_SHARE = 8


def tallied(scope: Scope, question: Question, runner: Runner) -> FirstPass | None:
    """A tally that has all the question's patterns. There is none if the lists fit in memory, or the pass fails."""
    data = scope.data

    def answers(done: FirstPass | None) -> bool:
        return done is not None and done.work.serves(question, runner) and done.value.bound < question.min_support

    if len(data) > MOST_TRANSACTIONS or not data.entries_to_load or data.uneven:
        return None
    if answers(data.first_pass):
        return data.first_pass
    room = max(runner.memory - FIXED_MEMORY, runner.memory // 8) // runner.threads // _BYTES_AN_ENTRY
    count = min(max(-(-data.entries // min(room, _PART_ENTRIES)), runner.cores), len(data.partitions))
    fits = data.entries + len(data) <= Sizes.of(scope.database, question.by, runner).whole
    rounded = question.by == "utility" and scope.scale != 1
    if fits or rounded or count == 1 or question.min_support < _LEAST_SHARE * count:
        return None
    # A part takes partitions from all over the data, so that the parts are alike even if the data drifts.
    parts = [data.partitions[at::count] for at in range(count)]
    work = PartSearch.of(question, Threshold(Fraction(question.min_support), False), runner)
    tasks = [(at, part, sum(map(len, part)) / len(data)) for at, part in enumerate(parts)]
    mine = partial(_mine_part, work, replace(data, partitions=()), count)
    try:
        tally = add_up(data.runner_for(runner), "mine", mine, tasks, work.join, _key(work, parts))
    except UnevenParts:
        return None
    done = None if tally is None else FirstPass(work, tally, parts, data.partitions)
    return done if answers(done) else None


def _mine_part(
    work: PartSearch, data: Transactions, count: int, task: tuple[int, Sequence[AnyPartition], float], stop: Stop
) -> Tally | None:
    number, partitions, share = task
    return work(replace(data, partitions=tuple(each.load() for each in partitions)), number, count, share, stop)


def _key(work: PartSearch, parts: Sequence[Sequence[AnyPartition]]) -> str:
    return f"{work.name} {[[each.digest for each in part] for part in parts]}"


# ----------------------------------------------------------------------------------------------------------------------
# From a tally to the exact patterns.

_STRETCH = 2**18  # entries that are counted at a time, which keeps their cells in the processor's cache


def frequent_patterns(scope: Scope, question: Question, runner: Runner) -> Patterns | None:
    """The question's patterns before any are condensed, in no order, or None if one pass can't give them."""
    if (done := tallied(scope, question, runner)) is None:
        return None
    tally, data = done.value, scope.data
    items = _positions(tally.ids, data.item_ids)[tally.items]
    lengths, unit = np.diff(tally.offsets), 10.0**tally.places
    possible = (tally.support + tally.unseen >= question.min_support) & (lengths >= question.min_length)
    for codes, count in ((question.include, len(question.include)), (question.exclude, 0)):
        possible &= np.diff(offsets_of(np.isin(items, codes))[tally.offsets]) == count
    if question.by == "occupancy":  # at best, the pattern is the whole of each transaction that is unseen
        best = (tally.weight / _WHOLE + tally.unseen) / (tally.support + tally.unseen)
        possible &= best >= question.min_score - 1e-5  # shares are rounded up
    rows = np.flatnonzero(possible)
    offsets, items = ragged.take(tally.offsets, items, rows)
    sums, missing = np.stack([tally.support[rows], tally.weight[rows]]), tally.missing[rows]

    wanted = int(np.bitwise_or.reduce(missing))
    bits = ((number, least, _bit(number, len(done.parts))) for number, least in sorted(tally.thresholds.items()))
    if tasks := [(done.parts[number], least, bit) for number, least, bit in bits if least > 1 and bit & wanted]:
        # The order of a tally's rows depends on which tasks ended first. A job's records need one that doesn't.
        by_items = Patterns(offsets, items, sums[0], np.zeros(len(rows)))
        unknown = by_items.best_first(np.flatnonzero(missing), len(data.item_ids))
        patterns = ragged.take(offsets, items, unknown)
        recount = partial(_unreported, question.by, len(data.item_ids), *patterns, missing[unknown])
        key = f"{_key(done.work, done.parts)} {question} {sorted(tally.thresholds.items())}"
        sums[:, unknown] += add_up(data.runner_for(runner), "recount", recount, tasks, partial(np.sum, axis=0), key)

    support, weight = sums
    score = support.astype(np.float64)
    if question.by != "support":
        score = weight / unit if question.by == "utility" else np.minimum(weight / support / _WHOLE, 1.0)
    passing = np.flatnonzero((support >= question.min_support) & (score >= question.min_score))
    return Patterns(offsets, items, support, score).take(passing)


def _unreported(
    by: By,
    item_count: int,
    offsets: Counts,
    items: Codes,
    missing: np.ndarray,
    task: tuple[Sequence[AnyPartition], int, int],
    stop: Stop,
) -> np.ndarray:
    """The supports and weights that one part left out of a tally, because they were below its threshold."""
    partitions, least, bit = task
    rows, sums = np.flatnonzero(missing & np.uint64(bit)), np.zeros((2, len(missing)), np.int64)
    counted = sums_of(by, item_count, *ragged.take(offsets, items, rows), (each.load() for each in partitions))
    sums[:, rows] = counted * (counted[0] < least)
    return sums


def sums_of(by: By, item_count: int, offsets: Counts, items: Codes, partitions: Iterable[Partition]) -> np.ndarray:
    """The supports and the weights of these distinct patterns, as two rows."""
    # As in a search, an item that is in more patterns gets a lower label, so the rarer ones make the prefixes.
    uses = np.bincount(items, minlength=item_count)
    codes = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
    labels = np.full(item_count, -1, np.int32)
    labels[codes] = np.arange(1, len(codes) + 1)
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    descending = (-np.sort((owners << 32) - labels[items])).astype(np.int32)
    buffers = [None, pa.py_buffer(4 * offsets), pa.py_buffer(descending.astype(">i4").view(np.uint8))]
    spelled = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    order = to_numpy(pc.sort_indices(spelled)).view(np.int64)
    counter = Recounter(*ragged.take(offsets, descending, order), len(codes) + 1)
    for stretch in (each for whole in partitions for each in whole.cut(1 + whole.entries // _STRETCH) if len(each)):
        cells, _ = allocate(by, stretch.entries + len(stretch), 0)
        scan_of(stretch, 1.0).revise(by, labels, len(codes) + 1, cells)
        counter.add(by, cells, len(stretch))
    return counter.totals()[:, np.argsort(order)]

"""The same transactions in several partitions and shards, as data beyond memory has them."""

import math
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from hypothesis import strategies as st

from huodist.database.partition import StoredPartition
from huodist.input import reading
from huodist.input.grouping import packed_ranges, stored_ranges
from huodist.input.grouping import spilling as capacity
from huodist.input.grouping import spilling as read_space
from huodist.pipeline.miner import Analysis, SearchMiner
from huodist.runtime.storage.scratch import Scratch
from huodist.runtime.threads import Threads
from huodist.search import tally
from huodist.search.lists import Sizes


def in_partitions(data, count, stored=False, runner=None):
    parts = data.whole().cut(count)
    if not stored:
        return replace(data, partitions=tuple(parts))
    scratch = Scratch.open(runner or Threads(1))
    parts = [StoredPartition.of(part, scratch, f"partition/{number}") for number, part in enumerate(parts)]
    return replace(data, partitions=tuple(parts), scratch=scratch)


def small_limits(room, lines):
    """What to patch, so that a read spills after so many bytes, into ranges of so many lines."""
    return [
        (capacity, "room", lambda runner: room),
        (reading, "room", lambda runner: room),
        (read_space, "range_lines", lambda runner: lines),
        (stored_ranges, "most_trades", lambda runner: 3 * lines),
    ]


@contextmanager
def spilling(lines):
    with ExitStack() as patches:
        for limit in small_limits(0, lines):
            patches.enter_context(patch.object(*limit))
        yield


def packing(lines):
    """A run that only searches keeps its input in packed partitions of about so many lines."""
    return patch.multiple(packed_ranges, RANGE_LINES=lines, LINES_AN_ITEM=0)


@contextmanager
def in_shards(sizes):
    """The search takes shards of these sizes, even where one pass would do."""
    with (
        patch.object(Sizes, "of", (lambda *_: sizes) if sizes else Sizes.of),
        patch.object(tally, "_LEAST_SHARE", math.inf if sizes else tally._LEAST_SHARE),
        patch.object(SearchMiner, "part_work", Analysis.part_work if sizes else SearchMiner.part_work),
    ):
        yield


@contextmanager
def in_one_pass():
    """Stored transactions are mined part by part, however few they are, or else in shards."""
    sizes = Sizes(whole=0, label=10**6, shard=3000, slots=2**10, part=2000)
    with (
        patch.object(Sizes, "of", lambda data, *rest, of=Sizes.of: sizes if data.entries_to_load else of(data, *rest)),
        patch.multiple(tally, _LEAST_SHARE=0, _PART_ENTRIES=1),
    ):
        yield


@contextmanager
def laid_out(data, layout):
    count, stored, sizes = layout
    with in_one_pass() if sizes == ONE_PASS else in_shards(sizes):
        yield in_partitions(data, count, stored)


# Shards of a few labels, labels that are split by a second item or have their rows merged, and slots that pairs share.
TINY = st.builds(Sizes, *map(st.sampled_from, ([0, 25], [20, 60, 120, 1000], [10, 20], [1, 8, 64], [10])))
ONE_PASS = "one pass"
WHOLE = (1, False, None)
LAYOUTS = st.just(WHOLE) | st.tuples(st.integers(2, 4), st.booleans(), st.none() | TINY | st.just(ONE_PASS))

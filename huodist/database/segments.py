"""`--min-segment`: leaving out the segments that are too small to tell anything."""

from functools import partial

import numpy as np

from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Counts, Flags
from huodist.model.origin import LeftOut
from huodist.runtime.runner import Runner

_PHASE = "segments"


def without_small_segments(data: Transactions, least: int, runner: Runner) -> Transactions:
    """The segments with fewer transactions lose them all, and the summary counts them."""
    if data.segment_ids is None:
        raise InputError("--min-segment leaves out small segments, and there are none. Name their column with --per.")
    sizes = data.total(_PHASE, partial(_sizes, len(data.segment_ids)), runner)
    small = (sizes > 0) & (sizes < least)
    if not small.any():
        return data
    reason = f"segments of under {least:,} transactions ({int(sizes[small].sum()):,} in all)"
    return data.through(_PHASE, partial(_outside, small), runner).noting(LeftOut(reason, int(small.sum())))


def _sizes(count: int, partition: Partition) -> Counts:
    assert partition.segments is not None
    return np.bincount(partition.segments, minlength=count)


def _outside(segments: Flags, partition: Partition) -> Partition:
    return partition.take(np.flatnonzero(~segments[partition.segments]))

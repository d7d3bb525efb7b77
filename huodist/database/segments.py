"""The sizes of the segments, and `--min-segment`, which leaves out those that are too small to tell anything."""

from dataclasses import replace
from functools import partial

import numpy as np

from huodist.database.partition import Partition
from huodist.database.scope import Scope, scopes
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Counts, Flags, offsets_of
from huodist.model.origin import LeftOut
from huodist.runtime.runner import Runner

_PHASE = "segments"
_MOST_RECORDED = 1000  # segments, whose sizes every part of a result carries


def without_small_segments(data: Transactions, least: int, runner: Runner) -> Transactions:
    """The segments with fewer transactions lose them all, and the summary counts them."""
    if data.segment_ids is None:
        raise InputError("--min-segment leaves out small segments, and there are none. Name their column with --per.")
    sizes = scope_sizes(data, runner)[: len(data.segment_ids)]
    data, small = replace(data, small_segments=sizes < least), (sizes > 0) & (sizes < least)
    if not small.any():
        return data
    if data.windows is not None:  # their transactions stay, for the other windows that hold them
        data = replace(data, windows=np.where(small, np.arange(len(small)) + 1, data.windows))
        return data.noting(LeftOut(f"windows of under {least:,} transactions", int(small.sum())))
    reason = f"segments of under {least:,} transactions ({int(sizes[small].sum()):,} in all)"
    return data.through(_PHASE, partial(_outside, small), runner).noting(LeftOut(reason, int(small.sum())))


def segment_sizes(data: Transactions, runner: Runner) -> Counts:
    """Each segment's own transactions, whatever its window."""
    return data.total(_PHASE, partial(_sizes, len(data.segment_ids or ())), runner)


def recorded_sizes(data: Transactions, runner: Runner) -> dict[str, int]:
    """The transactions of each segment or window, by its label, for the record of a result."""
    if not data.segment_ids or len(data.segment_ids) > _MOST_RECORDED:
        return {}
    sizes = zip(data.segment_ids.to_pylist(), scope_sizes(data, runner).tolist(), strict=True)
    return {str(label): size for label, size in sizes if size and label is not None}


def largest_scope(data: Transactions, runner: Runner) -> Scope:
    return next(scopes(data, runner, [int(scope_sizes(data, runner).argmax())]))


def scope_sizes(data: Transactions, runner: Runner) -> Counts:
    """The transactions of each scope that `scopes` gives."""
    if not data.segment_ids:
        return np.array([len(data)])
    sizes = segment_sizes(data, runner)
    return sizes if data.windows is None else (ends := offsets_of(sizes))[1:] - ends[data.windows]


def _sizes(count: int, partition: Partition) -> Counts:
    assert partition.segments is not None
    return np.bincount(partition.segments, minlength=count)


def _outside(segments: Flags, partition: Partition) -> Partition:
    return partition.take(np.flatnonzero(~segments[partition.segments]))

"""Which baskets count as being of one size, for the model of chance."""

import numpy as np

from huodist.database.partition import Partition
from huodist.database.scope import Scope
from huodist.model.arrays import Codes, Counts
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner

_SIZES_APART = 8  # up to this size, each can have a class of its own
_WIDTH = 15  # of a class above that, in percent
_AHEAD = 4  # the next sizes, whose baskets will be compared with those of a class
_THIN = 4  # a class must not have so many times fewer baskets than one of those sizes


class SizeClasses(Frozen, eq=False):
    """Class 0 has the empty baskets. Too few baskets would give a noisy rate, so they join the next larger ones.

    Each member of the scope has classes of its own. A basket's key is its size, plus an offset for its member.
    """

    by_key: Codes
    baskets: Counts  # by member and class
    key_offsets: Counts | int  # by transaction, if the scope is a group

    @staticmethod
    def of(scope: Scope, runner: Runner) -> "SizeClasses":
        sizes = scope.members.sizes
        key_offsets: Counts | int = 0
        if len(sizes) == 1:
            counts = scope.data.total("sizes", _sizes, runner, _plus)[None]
        else:
            lengths = scope.data.whole().sizes
            width = int(lengths.max(initial=1)) + 1
            key_offsets = np.repeat(np.arange(len(sizes)) * width, sizes)
            counts = np.bincount(lengths + key_offsets, minlength=len(sizes) * width).reshape(-1, width)

        # By member and size: whether a class starts there. `waiting` counts the baskets of the latest class.
        starts = np.zeros(counts.shape, np.int32)
        starts[:, 1], first, end = 1, 1, 1
        larger, waiting = counts[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros(len(counts), np.int64)
        while (end := end + (1 if end <= _SIZES_APART else -(-end * _WIDTH // 100))) < counts.shape[1]:
            waiting, first = waiting + counts[:, first:end].sum(axis=1), end
            enough = _THIN * waiting >= counts[:, end : end + _AHEAD].max(axis=1, initial=1)
            starts[:, end] = enough & (larger[:, end] > 0)
            waiting *= 1 - starts[:, end]
        classes = starts.cumsum(axis=1, dtype=np.int32)
        baskets = np.zeros((len(counts), classes.max() + 1), np.int64)
        np.add.at(baskets, (np.arange(len(counts))[:, None], classes), counts)
        return SizeClasses(classes.ravel(), baskets, key_offsets)

    @property
    def count(self) -> int:
        """The most classes that a member has."""
        return self.baskets.shape[1]

    def keys(self, partition: Partition) -> Counts:
        return partition.sizes + self.key_offsets


def _sizes(partition: Partition) -> Counts:
    return np.bincount(partition.sizes, minlength=2)


def _plus(first: Counts, second: Counts) -> Counts:
    shorter, longer = sorted((first, second), key=len)
    return longer + np.pad(shorter, (0, len(longer) - len(shorter)))

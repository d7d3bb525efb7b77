"""Which baskets count as being of one size, for the model of chance."""

import numpy as np

from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.model.arrays import Codes, Counts
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner

_SIZES_APART = 8  # up to this size, each can have a class of its own
_WIDTH = 15  # of a class above that, in percent
_AHEAD = 4  # the next sizes, whose baskets will be compared with those of a class
_THIN = 4  # a class must not have so many times fewer baskets than one of those sizes


class SizeClasses(Frozen, eq=False):
    """Class 0 has the empty baskets. Too few baskets would give a noisy rate, so they join the next larger ones."""

    by_size: Codes
    baskets: Counts  # by class

    @staticmethod
    def of(data: Transactions, runner: Runner) -> "SizeClasses":
        counts = data.total("sizes", _sizes, runner, _plus)
        firsts, end = [0, 1], 1
        while (end := end + (1 if end <= _SIZES_APART else -(-end * _WIDTH // 100))) < len(counts):
            if _THIN * counts[firsts[-1] : end].sum() >= max(counts[end : end + _AHEAD].max(), 1):
                firsts.append(end)
        by_size = np.searchsorted(firsts, np.arange(len(counts)), side="right") - 1
        return SizeClasses(by_size.astype(np.int32), np.add.reduceat(counts, firsts))


def _sizes(partition: Partition) -> Counts:
    return np.bincount(partition.sizes, minlength=2)


def _plus(first: Counts, second: Counts) -> Counts:
    shorter, longer = sorted((first, second), key=len)
    return longer + np.pad(shorter, (0, len(longer) - len(shorter)))

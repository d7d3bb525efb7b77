"""The facts about a partition that are known without loading it."""

import math
from fractions import Fraction

import numpy as np

from huodist._kernels.database import summing
from huodist.model.arrays import Floats
from huodist.model.frozen import Frozen


class Amounts(Frozen):
    """The exact sums and the extreme sizes of some values, in the database's units."""

    positive: Fraction = Fraction(0)
    negative: Fraction = Fraction(0)
    smallest: float = math.inf  # in size, of those that are not 0
    largest: float = 0.0

    @staticmethod
    def of(values: Floats) -> "Amounts":
        return Amounts(*summing.amounts(np.ascontiguousarray(values)))

    @property
    def total(self) -> Fraction:
        return self.positive + self.negative

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(
            self.positive + other.positive,
            self.negative + other.negative,
            min(self.smallest, other.smallest),
            max(self.largest, other.largest),
        )


class Summary(Frozen):
    """The facts that a stored partition records. A partition in memory works each out when it is asked."""

    transactions: int
    entries: int
    signed: bool
    amounts: Amounts
    digest: int
    segment_range: range

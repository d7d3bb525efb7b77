"""Dense rows, like a table of correlated categorical attributes."""

import numpy as np

from huodist._kernels.synthetic import synthetic
from huodist.model.arrays import Codes
from huodist.synthetic.draws import Seed, cumulative

_CLASSES = 24


class Dense:
    """Each row belongs to a hidden class, which has a usual value for each attribute.

    An item is a value of an attribute. As in real tables, a few values of each attribute are much
    more common than the rest, and some attributes follow the class without exception.
    """

    def __init__(self, seed: Seed, attributes: int, values: int) -> None:
        self.length = attributes
        self.items = attributes * values
        weights = (seed / "values").exponential(self.items).reshape(attributes, values)
        self._value_weights = cumulative(weights * weights)
        self._class_weights = cumulative((seed / "classes").exponential(_CLASSES))
        draws = (seed / "usual").uniform(_CLASSES * attributes).reshape(_CLASSES, attributes, 1)
        self._usual = (self._value_weights <= draws).sum(axis=-1, dtype=np.int32)
        self._fidelity = np.minimum(0.4 + 0.8 * (seed / "fidelity").uniform(attributes), 1)

    def baskets(self, seed: Seed, count: int) -> tuple[Codes, Codes]:
        """The lines of `count` rows, in order: the position of each line's row, and its item."""
        items = synthetic.dense_rows(
            seed.stream, count, self._class_weights, self._usual, self._fidelity, self._value_weights
        )
        return np.arange(count, dtype=np.int32).repeat(self.length), items

"""A generated database: its name read as a recipe, and its lines in blocks."""

import re
from decimal import Decimal

import pyarrow as pa

from huodist._kernels.synthetic import synthetic
from huodist.errors import InputError
from huodist.model.arrays import to_arrow
from huodist.model.numbers import Number, whole
from huodist.synthetic.attributes import Dense
from huodist.synthetic.draws import Seed
from huodist.synthetic.quest import ITEMS, Quest

SCHEMA = pa.schema({"transaction": pa.int32(), "item": pa.int32(), "quantity": pa.int32(), "price": pa.float64()})

_NUMBER = r"(\d{1,12}(?:\.\d{1,9})?)"
_NAME = re.compile(rf"(?:T{_NUMBER}\.?I{_NUMBER}|A{_NUMBER}\.?V{_NUMBER})\.?D{_NUMBER}([KMB]?)")
_MULTIPLES = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9}
_MOST_TRANSACTIONS = 2 * 10**9
_MOST_ITEMS = 10**7
_LONGEST = 10_000
_BLOCK_LINES = 1_000_000


class Database:
    """The lines that a name and a seed stand for.

    Each block is drawn from a stream of its own, so the lines don't depend on who draws which. Nor
    do they depend on D: a smaller database is the start of a larger one.
    """

    def __init__(self, name: str, items: Number | None = None, seed: Number = 0) -> None:
        if not (parts := _NAME.fullmatch(str(name).upper())):
            raise InputError(
                f"{name!r} is not the name of a database to generate. Give one such as T10I4D100K "
                "(100,000 baskets of about 10 items, made of patterns of about 4) or A23V5D8K "
                "(8,000 dense rows of 23 attributes, with 5 values each)."
            )
        length, pattern_length, attributes, values, size, multiple = parts.groups()
        self.transactions = _count("D", Decimal(size) * _MULTIPLES[multiple], _MOST_TRANSACTIONS)
        self._seed = Seed(str(whole("--seed", seed, least=0, most=2**64 - 1)))
        self._kind: Quest | Dense = (
            _quest(self._seed, float(length), float(pattern_length), items)
            if length
            else _dense(self._seed, attributes, values, items)
        )
        self._block_size = int(_BLOCK_LINES / self._kind.length)
        self._prices = synthetic.integers((self._seed / "prices").stream, self._kind.items, 1000) / 100

    @property
    def blocks(self) -> range:
        return range(-(-self.transactions // self._block_size))

    @property
    def nbytes(self) -> int:
        """About what all the lines take in memory."""
        return int(self.transactions * self._kind.length) * sum(type.byte_width for type in SCHEMA.types)

    def block(self, number: int) -> pa.RecordBatch:
        """About a million lines, with the HUOMIL paper's quantities and prices."""
        first = number * self._block_size
        seed = self._seed / number
        baskets, items = self._kind.baskets(seed, min(self._block_size, self.transactions - first))
        quantities = synthetic.integers((seed / "quantities").stream, len(items), 10)
        columns = (baskets + first, items, quantities, self._prices.take(items))
        return pa.record_batch([to_arrow(column) for column in columns], schema=SCHEMA)


def _quest(seed: Seed, length: float, pattern_length: float, items: Number | None) -> Quest:
    count = whole("--items", items, most=_MOST_ITEMS) or ITEMS
    for letter, mean in (("T", length), ("I", pattern_length)):
        if not 1 <= mean <= _LONGEST:
            raise InputError(f"{letter} must be from 1 to {_LONGEST:,}, and is {mean:g}.")
        if mean > count:
            raise InputError(f"{letter} is {mean:g}, and there are only {count:,} items. Raise --items.")
    return Quest(seed, length, pattern_length, count)


def _dense(seed: Seed, attributes: str, values: str, items: Number | None) -> Dense:
    if items is not None:
        raise InputError("A dense database has A × V items. Leave out --items, and change A or V.")
    return Dense(seed, _count("A", attributes, _LONGEST), _count("V", values, _MOST_ITEMS // _LONGEST))


def _count(letter: str, given: Number, most: int) -> int:
    return whole(letter, given, most=most) or 1

"""The ids of transactions that are too many to gather: settling their type, and finding the range of each."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.group.numbering import count_below
from huodist._kernels.parse.spelling import integers
from huodist.input.parse.cells import TEXT, strings, text_buffers
from huodist.input.parse.ids import as_keys, has_fractions, unify
from huodist.input.parse.ranking import distinct, rank
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_text


def edges(ids: pa.Array) -> pa.Array:
    """The lowest and the highest id. There are none if text such as 12.0 may yet turn out to mean another id."""
    if not len(ids) or (is_text(ids.type) and not as_keys(ids).equals(ids)):
        return ids[:0]
    return pa.concat_arrays([pa.repeat(end, 1) for end in pc.min_max(ids).values()])


def type_examples(ids: pa.Array) -> pa.Array:
    """A few ids that can stand in for all of these when the type of the whole column is settled.

    One word among numbers makes the column text, and one fraction keeps 1.0 apart from 1.
    """
    if not len(ids) or not is_text(ids.type):
        fraction = [to_arrow(np.array([0.5])).cast(ids.type)] if len(ids) and pa.types.is_floating(ids.type) else []
        return pa.concat_arrays([edges(ids), *fraction])
    bare = as_keys(ids)
    traits = {"word": integers(*text_buffers(bare)) is None, "0.5": has_fractions(ids), "0.0": not bare.equals(ids)}
    return pa.concat_arrays([ids[:1], strings([text for text, shown in traits.items() if shown])])


class KeyType(Frozen):
    """The type that one column of the transaction's id has in the whole input."""

    kind: pa.DataType
    examples: list[pa.Array]  # a range's text is read together with these, so that it means the same everywhere
    fractions: bool  # whether some id is text such as 1.5, so that 1.0 and 1 are different ids

    @classmethod
    def of(cls, parts: Sequence[pa.Array], column: str) -> "KeyType":
        ids = unify(parts, column)[0]
        if not is_text(ids.type):
            return cls(ids.type, [], False)
        texts = distinct(*(part.cast(TEXT) for part in parts)).values
        traits = pa.concat_arrays(
            [type_examples(texts), *[strings(["word"])] * (len({part.type for part in parts}) > 1)]
        )
        return cls(TEXT, [traits], has_fractions(texts))

    def converted(self, ids: pa.Array) -> pa.Array:
        return (as_keys(ids) if is_text(ids.type) and pa.types.is_integer(self.kind) else ids).cast(self.kind)

    def sortable(self, ids: pa.Array) -> pa.Array:
        """Converted ids in a form for sorting, in which spellings that can mean one id are equal."""
        return as_keys(ids) if self.kind == TEXT and not self.fractions else ids

    def keeps_order(self, kind: pa.DataType) -> bool:
        return is_text(kind) == is_text(self.kind)


class Splitters(Frozen):
    """The keys at which one range ends and the next begins, as in a sample sort. There is an array for each column."""

    columns: tuple[pa.Array, ...]

    @classmethod
    def of(cls, sample: Sequence[pa.Array], weights: np.ndarray, count: int) -> "Splitters":
        """Splitters for at most `count` ranges of about equal weight, each of which holds a key of the sample."""
        keys = np.zeros(len(weights), np.int64)
        for column in sample:
            keys = np.unique(keys * len(keys) + rank(column)[1], return_inverse=True)[1]
        totals = np.cumsum(np.bincount(keys, weights))
        firsts = np.unique(np.searchsorted(totals, np.arange(1, count) * totals[-1] / count) + 1)
        rows = np.unique(keys, return_index=True)[1][firsts[firsts < len(totals)]]
        return cls(tuple(column.take(to_arrow(rows)) for column in sample))

    def __len__(self) -> int:
        return len(self.columns[0]) + 1

    def ranges_of(self, columns: Sequence[pa.Array]) -> Counts:
        if len(self) == 1:
            return np.zeros(len(columns[0]), np.int64)
        own = keys = np.zeros(1, np.int64)
        for at, (bounds, cells) in enumerate(zip(self.columns, columns, strict=True)):
            if at > 1:  # rank the combined keys so far, or they would overflow
                own, keys = (_places_among(np.unique(own), each) for each in (own, keys))
            ids, codes = rank(bounds)
            own, keys = own * (2 * len(self)) + 2 * codes + 1, keys * (2 * len(self)) + _places(ids, cells)
        return (keys + 1) // 2 if len(columns) == 1 else np.searchsorted(own, keys, "right")


def _places(bounds: pa.Array, cells: pa.Array) -> np.ndarray:
    """Twice the number of the ascending bounds below each cell, plus 1 if it equals the next."""
    if bounds.type == TEXT:
        return count_below(*text_buffers(cells), *text_buffers(bounds))
    if pa.types.is_integer(bounds.type) or pa.types.is_temporal(bounds.type):
        return _places_among(to_numpy(bounds), to_numpy(cells))
    return _places_among(*np.split(rank(bounds, cells)[1], [len(bounds)]))


def _places_among(bounds: np.ndarray, numbers: np.ndarray) -> Counts:
    below = np.searchsorted(bounds, numbers)
    return 2 * below + (bounds.take(below, mode="clip") == numbers)

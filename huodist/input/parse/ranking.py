"""Cells of one type, as positions in their distinct values."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.group.numbering import Numbering, look_up, mark, sort_keys
from huodist.input.parse.cells import present, text_array, text_buffers
from huodist.model.arrays import Codes, Flags, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_text


class Coded(Frozen):
    """Cells as positions in `values`. Every value occurs in some cell, and one of the values can be null."""

    positions: Codes
    values: pa.Array

    @property
    def missing(self) -> Flags:
        return ~present(self.values)[self.positions]


def distinct(*parts: pa.Array) -> Coded:
    return _dense(parts) or _hashed(parts)


def rank(*parts: pa.Array) -> tuple[pa.Array, Codes]:
    """The distinct values, ascending, and each cell's position in them. Null is -1."""
    if dense := _dense(parts):
        return dense.values, dense.positions
    coded = _hashed(parts)
    order = _order(coded.values)
    ranks = np.full(len(coded.values), -1, np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    codes = np.require(coded.positions, requirements="W")
    look_up(codes, 0, ranks, codes)
    return coded.values.take(to_arrow(order)), codes


def split(codes: Codes, lengths: Sequence[int]) -> list[Codes]:
    """The codes of each part, without a copy."""
    return [codes[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _dense(parts: Sequence[pa.Array]) -> Coded | None:
    """Number integers through a lookup table, with no hashing or sorting. None if their range is too wide."""
    size = sum(map(len, parts))
    if not pa.types.is_integer(parts[0].type) or any(part.null_count for part in parts) or not size:
        return None
    ids = [to_numpy(part) for part in parts if len(part)]
    lowest, highest = min(int(part.min()) for part in ids), max(int(part.max()) for part in ids)
    if highest - lowest > min(4 * size + 2**16, 2**31 - 2) or highest >= 2**63:
        return None
    kind = ids[0].dtype
    ids = [part if kind == np.int32 else part.astype(np.int64, copy=False) for part in ids]
    occurs = np.zeros(highest - lowest + 1, np.bool_)
    for part in ids:
        mark(part, lowest, occurs.view(np.uint8))
    ranks = np.cumsum(occurs, dtype=np.int32)
    ranks -= 1
    positions = np.empty(size, np.int32)
    for part, out in zip(ids, split(positions, [len(part) for part in ids]), strict=True):
        look_up(part, lowest, ranks, out)
    del ranks
    values = np.flatnonzero(occurs)
    values += lowest
    return Coded(positions, to_arrow(values.astype(kind, copy=False)))


def _hashed(parts: Sequence[pa.Array]) -> Coded:
    kind = parts[0].type
    if any(part.null_count for part in parts) or not (is_text(kind) or pa.types.is_integer(kind)):
        cells = pa.concat_arrays(parts).cast(pa.int64() if pa.types.is_null(kind) else kind)
        coded = pc.dictionary_encode(cells, null_encoding="encode")
        return Coded(to_numpy(coded.indices), coded.dictionary)
    numbering, positions = Numbering(), np.empty(sum(map(len, parts)), np.int32)
    for part, out in zip(parts, split(positions, [len(part) for part in parts]), strict=True):
        if is_text(kind):
            numbering.add_strings(*text_buffers(part), out)
        else:
            numbering.add_integers(to_numpy(part).astype(np.int64, copy=False), out)
    if is_text(kind):
        return Coded(positions, text_array(*(buffer.copy() for buffer in numbering.strings())))
    return Coded(positions, to_arrow(numbering.integers().astype(to_numpy(parts[0]).dtype)))


def _order(values: pa.Array) -> np.ndarray:
    """The positions of the values that aren't null, by ascending value. NumPy sorts integers the fastest."""
    if not values.null_count and (is_text(values.type) or pa.types.is_integer(values.type)):
        keys = sort_keys(*text_buffers(values)) if is_text(values.type) else to_numpy(values)
        order = np.argsort(keys)
        if np.diff(keys[order]).all():
            return order
    return to_numpy(pc.sort_indices(values))[: len(values) - values.null_count]

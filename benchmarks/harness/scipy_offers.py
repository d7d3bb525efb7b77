"""`recommend` in SciPy's sparse matrices: its rules, to compare times, and item-to-item cosine, to compare hits.

As a program, it takes a Parquet file, its columns of transactions and of items, and the CSV file of pages to write.
It does less than `recommend`: no cleaning, no charges, no items that stopped selling, and no limit on an item's pages.
"""

import sys
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from scipy import sparse

TOP = 5

_UNIT, _ONE_BASKET = 1 << 16, 1 << 40  # a pair's support lies above its weight, so that one product gives both
_BLOCK = 1000  # baskets whose cosines are summed at once


def best_of_rows(starts: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the place of the best scores of each row. A partial sort of each beats one sort of them all."""
    places = []
    for start, end in pairwise(starts.tolist()):
        best = scores[start:end].argpartition(-TOP)[-TOP:] if end - start > TOP else np.arange(end - start)
        places.append(best + start)
    rows, places = np.repeat(np.arange(len(places)), list(map(len, places))), np.concatenate(places)
    order = np.lexsort((-scores[places], rows))
    order = order[scores[places[order]] > 0]
    return rows[order], places[order]


def cosines(baskets: sparse.csr_array) -> sparse.csr_array:
    """Between all items, from a matrix of baskets by items."""
    scaled = sparse.csr_array(baskets / np.sqrt(np.maximum(baskets.sum(axis=0), 1)))
    return sparse.csr_array(scaled.T) @ scaled


def cosine_offers(similar: sparse.csr_array, baskets: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The basket and the item of each offer, by the sum over the basket of all its items' cosines."""
    found = []
    for first in range(0, baskets.shape[0], _BLOCK):
        block = baskets[first : first + _BLOCK]
        sums = block @ similar
        sums -= sums * block
        rows, places = best_of_rows(sums.indptr, sums.data)
        found.append((rows + first, sums.indices[places]))
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def write_pages(path: str, transaction: str, item: str, output: str) -> None:
    table = pq.read_table(path, columns=[transaction, item])
    rows, items = (table[name].combine_chunks().dictionary_encode() for name in (transaction, item))
    cells = rows.indices.to_numpy(), items.indices.to_numpy()
    baskets = sparse.csr_array((np.ones(len(table), np.bool_), cells)).astype(np.int64)
    sizes, holders = np.diff(baskets.indptr), sparse.csr_array(baskets.T)
    baskets.data[:] = np.repeat(np.rint(_UNIT / np.sqrt(sizes)).astype(np.int64) + _ONE_BASKET, sizes)
    pairs, sold = holders @ baskets, np.diff(holders.indptr)
    supports = pairs.data >> 40
    scores = (pairs.data & (_ONE_BASKET - 1)) * (1 - 0.3 / supports) * (sold**-0.2)[pairs.indices]
    scores[pairs.indices == np.repeat(np.arange(len(sold), dtype=np.int32), np.diff(pairs.indptr))] = 0
    left, places = best_of_rows(pairs.indptr, scores)
    right, confidence = pairs.indices[places], supports[places] / sold[left]
    pages = {
        "because": items.dictionary.take(left),
        "rank": np.arange(len(left)) - np.searchsorted(left, left) + 1,
        "item": items.dictionary.take(right),
        "support": supports[places],
        "confidence": confidence,
        "lift": confidence * len(sizes) / sold[right],
    }
    pyarrow.csv.write_csv(pa.table(pages), output)


if __name__ == "__main__":
    write_pages(*sys.argv[1:])

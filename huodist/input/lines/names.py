"""One name for each item, from lines that may disagree."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.lines.survey import IdPairs, distinct_pairs
from huodist.input.parse.cells import TEXT, decoded, strings, text_buffers
from huodist.input.parse.ids import encode, unify
from huodist.input.parse.ranking import Coded
from huodist.model.arrays import Codes, to_arrow
from huodist.model.spelling import unguarded


def mentions(items: Coded, column: pa.Array, from_text: bool) -> IdPairs:
    """How many lines of a block give each of its items each name. A text file can have guards against formulas."""
    names = encode(column if pa.types.is_dictionary(column.type) else column.cast(TEXT), untyped=False)
    named, given, pairs = distinct_pairs(items.positions, names.positions, len(names.values))
    texts = names.values.cast(TEXT)
    if from_text and (text_buffers(texts)[1] == ord("'")).any():
        texts = unguarded(texts)
    texts = texts.take(to_arrow(given))
    return IdPairs(items.values.take(to_arrow(named)), texts, np.bincount(pairs, minlength=len(named)))


def choose_names(
    item_ids: pa.Array, named: Sequence[IdPairs], items: Codes
) -> tuple[pa.Array, dict[int, tuple[str, ...]]]:
    """Each item's most frequent name, and all the names of those that have several.

    `items` has the code of each pair's item, or -1.
    """
    names, given = unify([part.right for part in named], "of names")
    counts = np.concatenate([part.counts for part in named])
    known, width = (items >= 0) & (given >= 0), max(len(names), 1)
    pairs, positions = np.unique(items[known] * np.int64(width) + given[known], return_inverse=True)
    totals = np.bincount(positions, counts[known], len(pairs))
    items, given = np.divmod(pairs[np.lexsort((-totals, pairs // width))], width)  # stable, so ties stay sorted
    starts = np.flatnonzero(np.diff(items, prepend=-1))
    best = np.full(len(item_ids), -1)
    best[items[starts]] = given[starts]

    several = np.bincount(items, minlength=len(item_ids))[items] > 1
    renamed: dict[int, list[str]] = {}
    for item, name in zip(items[several].tolist(), names.take(to_arrow(given[several])).to_pylist(), strict=True):
        renamed.setdefault(item, []).append(name)
    chosen = names.take(to_arrow(best, best >= 0))
    return _or_id(chosen, item_ids), {item: tuple(texts) for item, texts in renamed.items()}


def label(item_ids: pa.Array, labels: dict[int, str]) -> pa.Array:
    """The names that a source gave apart from its lines."""
    found = pc.index_in(item_ids.cast(TEXT), value_set=strings([str(item) for item in labels]))
    return _or_id(strings(list(labels.values())).take(found), item_ids)


def _or_id(names: pa.Array, item_ids: pa.Array) -> pa.Array:
    return pc.coalesce(decoded(names).cast(pa.string()), item_ids.cast(pa.string()))

"""Whether cells hold items: several in one cell, or one in each cell across a row."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.guess.evidence import Field
from huodist.input.lines.separated import COUNT_FIRST, COUNT_LAST
from huodist.model.arrays import to_arrow, to_numpy

_SEPARATORS = (",", ";", "|", " + ")
_WITHIN_NAMES = ("/", " ")  # so they count only in a column that is expected to hold lists
_MOST_CELLS = 5000


def item_separator(field: Field, expected: bool = False) -> str | None:
    """What joins several items in a cell, if anything does.

    A comma is also common within one name, as in "Chair, black". But an item comes first in some
    cells and later in others, and a part of a name keeps its place.
    Where a list is `expected`, items that recur will do.
    """
    if field.is_time or (field.is_number and field.says("item") < 3):
        return None
    if field.share(r"^\[.*\]$") > 0.9:
        return ","
    cells = field.texts.take(to_arrow(field.codes[field.there][:_MOST_CELLS]))
    for separator in _SEPARATORS + _WITHIN_NAMES * expected:
        lists = pc.split_pattern(cells, separator)
        offsets = to_numpy(lists.offsets)
        if (several := (np.diff(offsets) > 1).mean() if len(cells) else 0) < 0.1:
            continue
        parts = Field.of("", _uncounted(lists.values))
        first = np.zeros(len(parts.codes), np.bool_)
        first[offsets[:-1]] = True
        later = parts.codes[~first & parts.there]
        recur = expected and separator in _SEPARATORS and several >= 0.3 and parts.repeats
        if recur or (len(later) and np.isin(later, parts.codes[first]).mean() >= 0.5):
            return separator
    return None


def has_counts(field: Field, separator: str) -> bool:
    """Whether the joined items come with their quantities, as in "2 x Tea, Mug"."""
    parts = Field.of("", pc.split_pattern(field.texts[:_MOST_CELLS], separator).values)
    return parts.share(f"{COUNT_FIRST}|{COUNT_LAST}") > 0.02


def _uncounted(parts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(parts), f"{COUNT_FIRST}|{COUNT_LAST}", r"\2\3")


def share_items(fields: Sequence[Field]) -> bool:
    """Whether the columns draw on one list of items, and a row seldom has one twice."""
    if len(fields) < 2:
        return False
    cells = [field.texts.take(to_arrow(field.codes[:_MOST_CELLS], field.there[:_MOST_CELLS])) for field in fields]
    pooled = Field.of("", pa.concat_arrays(cells))
    codes = pooled.codes.reshape(len(fields), -1)
    ordered = np.sort(codes, axis=0)
    twice = ((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0)).sum() / max(pooled.counts.sum(), 1)
    columns = np.zeros(pooled.distinct, np.int64)  # that each item is in
    for column in codes:
        columns[column[column >= 0]] += 1  # once for an index that repeats
    again = pooled.counts > 1
    least = 0.3 if twice <= 0.01 else 0.6
    return bool(twice <= 0.15 and pooled.counts[columns > 1].sum() >= least * pooled.counts[again].sum() > 0)


def is_ragged(fields: Sequence[Field]) -> bool:
    """Whether rows are filled from the left, and end at different places."""
    there = np.array([field.there for field in fields])
    gaps = (there[1:] & ~there[:-1]).any(axis=0)
    return bool(len(fields) > 1 and gaps.mean() <= 0.05 and there[-1].mean() <= 0.8)

"""The patterns that a user brings, and their items in the terms of a database."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Codes, Counts, offsets_of, to_arrow, to_numpy
from huodist.model.columns import Catalog
from huodist.model.kinds import is_list
from huodist.results.result import Result
from huodist.runtime.memory import require_memory

_BYTES_PER_PATTERN = 200
_EXPECTED = "Give a result, its file, a frame with lists in `items`, or a list of lists of item ids."


@dataclass(frozen=True, eq=False)
class Given:
    """Pattern `p` has the `ids` at the `entries` from `offsets[p]` to `offsets[p + 1]`."""

    offsets: Counts
    entries: Codes
    ids: pa.Array
    segments: pa.Array | None = None  # by pattern, if they were mined with --per
    by: str = "occupancy"  # what they were mined by

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @staticmethod
    def of(patterns: Any) -> "Given":
        """From a result, a data frame or plain lists."""
        if isinstance(patterns, Given):
            return patterns
        if isinstance(patterns, Result):
            return _from_result(patterns)
        if isinstance(patterns, pa.Array | pa.ChunkedArray):
            patterns = pa.table({"items": patterns})
        if not hasattr(patterns, "columns"):
            return _from_lists([_as_text_lists(patterns)], None)
        if hasattr(patterns, "iloc"):  # pandas, whose cells can be sets, and whose other columns anything
            segments = pa.array(patterns["segment"]) if "segment" in patterns.columns else None
            return _from_lists([_as_text_lists(patterns[_item_column(list(patterns.columns))])], segments)
        table = pa.table(patterns)
        segments = table["segment"] if "segment" in table.column_names else None
        return _from_lists(table[_item_column(table.column_names)].chunks, segments)


@dataclass(frozen=True, eq=False)
class Matched:
    """Given patterns, with ascending and distinct positions in a catalog of their own items."""

    offsets: Counts
    entries: Codes
    catalog: Catalog
    codes: Codes  # in step with the catalog: the item's code in the data, or -1


def match(given: Given, data: Transactions) -> Matched:
    """Ids are compared as text, so 7 is "7". They get the data's type if they all survive that."""
    texts = given.ids.cast(pa.string())
    ids = _typed(texts.unique(), data.item_ids.type).sort()
    entries = positions(texts, ids)[given.entries]
    codes = positions(ids, data.item_ids)
    names = data.names
    if names is not None:
        known = names.take(to_arrow(codes, codes >= 0))
        names = pc.coalesce(known.cast(pa.string()), ids.cast(pa.string()))
    return Matched(*_as_sets(given.offsets, entries), Catalog(ids, names), codes)


def positions(values: pa.Array, among: pa.Array) -> Codes:
    """Where each value is among the others, as text, or -1."""
    found = pc.index_in(values.cast(pa.string()), value_set=among.cast(pa.string()))
    return np.where(to_numpy(found.is_valid().cast(pa.int8())), to_numpy(found), -1).astype(np.int32)


def _typed(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    try:
        typed = texts.cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return texts
    return typed if typed.cast(pa.string()).equals(texts) else texts


def _as_sets(offsets: Counts, entries: Codes) -> tuple[Counts, Codes]:
    rises = entries[1:] > entries[:-1]
    rises[offsets[1:-1] - 1] = True
    if rises.all():
        return offsets, entries
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    keys = np.sort(rows << 32 | entries)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return offsets_of(np.bincount(keys >> 32)), keys.astype(np.int32)


def _from_result(result: Result) -> Given:
    if result.about.kind == "rules":
        raise InputError("--patterns has rules, and evaluate measures patterns. Give a result of `mine`.")
    fix = "Evaluate fewer, such as the best from --top."
    require_memory(len(result) * _BYTES_PER_PATTERN, f"Evaluating {len(result):,} patterns", fix)
    segmented = "segment" in result.schema.names
    batches = [batch.select(["items", *["segment"] * segmented]) for batch in result.encoded_batches()]
    segments = pa.chunked_array([batch["segment"] for batch in batches]) if segmented and batches else None
    return _from_lists([batch["items"] for batch in batches], segments, result.about.by)


def _from_lists(chunks: list[pa.Array], segments: Any, by: str = "occupancy") -> Given:
    chunks = [chunk for chunk in chunks if len(chunk)]
    if not chunks:
        return Given(np.zeros(1, np.int64), np.empty(0, np.int32), pa.nulls(0, pa.string()), None, by)
    if not is_list(chunks[0].type) or pa.types.is_nested(chunks[0].type.value_type):
        raise InputError(f"--patterns has {chunks[0].type} where lists of item ids belong. {_EXPECTED}")
    lengths = np.concatenate([np.diff(to_numpy(chunk.offsets)) for chunk in chunks])
    items = pa.chunked_array([chunk.flatten() for chunk in chunks])
    if not lengths.all() or items.null_count or any(chunk.null_count for chunk in chunks):
        raise InputError("--patterns has a pattern with no item, or with a missing one. Leave it out.")
    encoded = items.dictionary_encode().combine_chunks()
    segments = segments.combine_chunks() if isinstance(segments, pa.ChunkedArray) else segments
    return Given(offsets_of(lengths), to_numpy(encoded.indices), encoded.dictionary, segments, by)


def _item_column(names: list[str]) -> str:
    for name in ("items", "itemsets"):  # the second is mlxtend's
        if name in names:
            return name
    raise InputError(f"--patterns has no column `items`, only {', '.join(map(str, names))}. {_EXPECTED}")


def _as_text_lists(patterns: Any) -> pa.Array:
    rows = (row.get("items") if isinstance(row, Mapping) else row for row in _members(patterns))
    lists = [[None if item is None else str(item) for item in _members(row)] for row in rows]
    return pa.array(lists, pa.list_(pa.string()))


def _members(collection: Any) -> Iterable[Any]:
    if not isinstance(collection, Iterable) or isinstance(collection, str | bytes):
        raise InputError(f"--patterns has {collection!r:.60} where a list belongs. {_EXPECTED}")
    return collection

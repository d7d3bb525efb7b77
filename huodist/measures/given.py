"""The patterns and rules that a user brings, and their items in the terms of a database."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.common import ragged
from huodist.database.items import PRODUCT, conflict
from huodist.database.lookup import CONFLICT
from huodist.database.segments import Scope
from huodist.database.signs import Negative, first_possible
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.about import About, Origin
from huodist.model.arrays import (
    Codes,
    Counts,
    Flags,
    is_list,
    is_number,
    offsets_of,
    owners_of,
    present,
    strings,
    to_arrow,
    to_numpy,
)
from huodist.model.frozen import Frozen
from huodist.model.measures import measures_of
from huodist.model.patterns import By, Patterns
from huodist.model.rows import LISTS, NAMES_OF, Catalog, best_first, item_codes, list_codes
from huodist.model.text import shell_word
from huodist.results.result import Result
from huodist.runtime.memory import require_memory
from huodist.runtime.runner import Runner

# ----------------------------------------------------------------------------------------------------------------------
# Given patterns.

Value = TypeVar("Value")

_BYTES_PER_PATTERN = 200
_MLXTEND = {"itemsets": "items", "antecedents": "antecedent", "consequents": "consequent"}  # its columns, and ours
_EXPECTED = "Give a result, its file, a frame with lists in `items`, or a list of lists of item ids."


class GivenPatterns(Frozen, eq=False):
    """Pattern `p` has the `ids` at the `entries` from `offsets[p]` to `offsets[p + 1]`."""

    offsets: Counts
    entries: Codes
    ids: pa.Array
    segments: pa.Array | None = None  # by pattern, if they were mined with --per
    by: str = "occupancy"  # what they were mined by
    compared: bool = False  # whether they were chosen for differing between segments
    # The flags of the levels that they were mined with, as `_level_flags` gives them.
    levels: dict[str, str] = field(default_factory=dict)
    names: pa.Array | None = None  # in step with the ids
    negative: Negative | None = None  # the --negative that they were mined with

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @staticmethod
    def of(patterns: Any) -> "GivenPatterns":
        """The patterns of a result, a data frame or plain lists."""
        if patterns is None:
            raise InputError(f"--patterns is missing. {_EXPECTED}")
        if isinstance(patterns, GivenPatterns):
            return patterns
        if isinstance(patterns, Result):
            return _from_result(patterns)
        if isinstance(patterns, pa.Array | pa.ChunkedArray):
            patterns = pa.table({"items": patterns})
        if not hasattr(patterns, "columns"):
            rows = (row.get("items") if isinstance(row, Mapping) else row for row in _members(patterns, "--patterns"))
            return from_lists([_id_lists(rows, "--patterns")], None)
        table = as_table(patterns, ["items"], ["segment", "verdict"], "--patterns", _EXPECTED)
        if {"segment", "verdict"} <= set(table.column_names):
            return _from_comparison(table)
        return from_lists(table["items"].chunks, table["segment"] if "segment" in table.column_names else None)

    @property
    def digest(self) -> str:
        labels = [None if each is None else each.to_pylist() for each in (self.ids, self.segments)]
        return hashlib.sha256(self.offsets.tobytes() + self.entries.tobytes() + str(labels).encode()).hexdigest()

    def counted(self, data: Transactions, negative: Negative | None, runner: Runner) -> Transactions:
        """The transactions as they counted when the patterns were mined, if their signs allow it."""
        negative = negative or self.negative
        other: By = "support" if self.by == "support" and negative is None else "utility"
        measures: tuple[By, ...] = ("occupancy", "utility") if self.by == "occupancy" else (other,)
        return first_possible(data, measures, negative, runner)[0]


class Matched(Frozen, eq=False):
    """Given patterns, matched with the data's items. Their entries are ascending, distinct positions in `catalog`."""

    offsets: Counts
    entries: Codes
    catalog: Catalog
    codes: Codes  # in step with the catalog: the item's code in the data, or -1

    @cached_property
    def known(self) -> Flags:
        """By pattern: whether the data has all its items."""
        if (self.codes >= 0).all():
            return np.ones(len(self.offsets) - 1, np.bool_)
        return np.minimum.reduceat(self.codes[self.entries], self.offsets[:-1]) >= 0

    def in_data(self, patterns: Counts) -> Patterns:
        """Some of the known patterns, with the data's codes."""
        offsets, entries = self.offsets, self.entries
        if len(patterns) != len(offsets) - 1 or (np.diff(patterns) != 1).any():  # all of them need no copy
            offsets, entries = ragged.take(offsets, entries, patterns)
        return Patterns(offsets, self.codes[entries], np.zeros(len(patterns), np.int64), np.zeros(len(patterns)))


def match(given: GivenPatterns, data: Transactions) -> Matched:
    """Find the given items in the data. Ids compare as text, so 7 is "7", and take the data's type if all fit it."""
    texts = in_levels_of(data, given).ids.cast(pa.string())
    ids = _typed(texts.unique(), data.item_ids.type).sort()
    entries = positions(texts, ids)[given.entries]
    codes = positions(ids, data.item_ids)
    catalog = Catalog(ids) if data.names is None else Catalog(ids).named(data.names, codes)
    matched = Matched(*as_sets(given.offsets, entries), catalog, codes)
    if data.items.extents is not None:
        _refuse_conflicts(matched, data)
    return matched


def _level_flags(origin: Origin) -> dict[str, str]:
    """Each flag of levels that was given, with the text that the ids of its items contain."""
    hierarchy = {f"--hierarchy {shell_word(name)}": f"{name}=" for name in origin.chosen.get("hierarchy", ())}
    return hierarchy | {f"--bulk {units}": f"×{units}+" for units in origin.chosen.get("bulk", ())}


def in_levels_of(data: Transactions, given: GivenPatterns) -> GivenPatterns:
    """The patterns with the data's ids for their levels. It is an error if the data lacks a level that they have.

    A type's id has its category only in data where another category has that type too. Its name always has the
    category, so a value of a hierarchy is found by its column and its name.
    """
    if not given.levels and data.items.depth == 1:
        return given
    texts, known = given.ids.cast(pa.string()), {flag.casefold() for flag in _level_flags(data.origin)}
    used = (flag for flag, part in given.levels.items() if pc.match_substring(texts, part, ignore_case=True).true_count)
    if lacking := [flag for flag in used if flag.casefold() not in known]:
        raise InputError(f"The given rows were mined with levels that this data lacks. Add {' '.join(lacking)}.")
    above = to_arrow(np.flatnonzero(data.items.heights > PRODUCT))
    if given.names is None or data.names is None or not len(above):
        return given
    ids = data.item_ids.take(above)
    keys = (
        pc.binary_join_element_wise(pc.replace_substring_regex(own, "(?s)=.*", "="), names, strings([""])[0])
        for own, names in ((texts, given.names), (ids, data.names.take(above)))
    )
    found = positions(*keys)
    return replace(given, ids=pc.coalesce(ids.take(to_arrow(found, found >= 0)), texts))


def _refuse_conflicts(matched: Matched, data: Transactions) -> None:
    """Refuse a pattern that has an item and one of its ancestors, since it would count a value twice."""
    assert data.items.extents is not None
    codes, lengths = matched.codes[matched.entries], np.diff(matched.offsets)
    ends, ones = np.repeat(matched.offsets[1:], lengths), np.flatnonzero(codes >= 0)
    for gap in range(1, lengths.max(initial=0)):
        ones = ones[ones + gap < ends[ones]]
        for at in ones[(codes[ones + gap] >= 0) & conflict(data.items.extents, codes[ones], codes[ones + gap])][:1]:
            one, other = (data.item_ids[int(code)].as_py() for code in codes[[at, at + gap]])
            raise InputError(f"A given row has both {one!r} and {other!r}: {CONFLICT}. Leave that row out.")


def segment_places(segments: pa.Array, ids: pa.Array) -> Counts:
    """For rows that were mined in these segments, the place of each among the data's, or -1."""
    places = positions(segments, ids).astype(np.int64)
    if len(places) and (places < 0).all():
        raise InputError(
            f"The given rows were mined in segments such as {segments[0].as_py()!r}, and --per gives "
            "none of them. Name the column that they were mined by, or leave out --per."
        )
    return places


def by_segment(
    segments: pa.Array | None, data: Transactions, make: Callable[[Counts | None], Value]
) -> Callable[[Scope], Value]:
    """A function that calls `make` with the positions of the rows that were mined in a scope's segment.

    If the rows or the data have no segments, `make` is called once, with None for all the rows.
    """
    if segments is None or (ids := data.segment_ids) is None or not len(ids):
        shared = make(None)
        return lambda scope: shared
    places = segment_places(segments, ids)
    order = np.argsort(places, kind="stable")
    groups = np.split(order, np.searchsorted(places[order], np.arange(len(ids))))[1:]
    rows = dict(zip(ids, groups, strict=True))
    return lambda scope: make(rows[scope.segment])


def positions(values: pa.Array, among: pa.Array) -> Codes:
    """Where each value is among the others, as text, or -1."""
    found = pc.index_in(values.cast(pa.string()), value_set=among.cast(pa.string()))
    return np.where(present(found), to_numpy(found), -1).astype(np.int32)


def _typed(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    try:
        typed = texts.cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return texts
    return typed if typed.cast(pa.string()).equals(texts) else texts


def as_sets(offsets: Counts, entries: Codes) -> tuple[Counts, Codes]:
    """Sort the entries of each pattern, and drop those that it has twice."""
    rises = entries[1:] > entries[:-1]
    rises[offsets[1:-1] - 1] = True
    if rises.all():
        return offsets, entries
    keys = np.sort(owners_of(offsets) << 32 | entries)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return offsets_of(np.bincount(keys >> 32)), keys.astype(np.int32)


def _from_result(result: Result) -> GivenPatterns:
    if "items" not in result.schema.names or result.about.kind == "matches":
        raise InputError(f"--patterns holds {result.about.kind}. Give a result of `mine` or `bundles`.")
    fix = "Evaluate fewer, such as the best from --top."
    require_memory(len(result) * _BYTES_PER_PATTERN, f"Evaluating {len(result):,} patterns", fix)
    mined_with: dict[str, Any] = {
        "levels": _level_flags(result.about.origin),
        "negative": result.about.options.get("negative"),
    }
    if result.about.kind == "comparisons":
        return replace(_from_comparison(result.to_arrow()), **mined_with)
    wanted = [name for name in ("items", "names", "segment") if name in result.schema.names]
    batches = [batch.select(wanted) for batch in result.encoded_batches()]
    segments = pa.chunked_array([batch["segment"] for batch in batches]) if "segment" in wanted and batches else None
    given = replace(from_lists([batch["items"] for batch in batches], segments, result.about.by), **mined_with)
    return _with_names(given, [batch["names"] for batch in batches if "names" in wanted])


def _from_comparison(table: pa.Table) -> GivenPatterns:
    """Each pattern of a comparison once. It has a row for each segment, but belongs to none of them."""
    table = table.take(to_arrow(np.unique(list_codes(table["items"]), return_index=True)[1]))
    given = replace(from_lists(table["items"].chunks, None), compared=True)
    return _with_names(given, table["names"].chunks if "names" in table.column_names else [])


def _with_names(given: GivenPatterns, lists: list[pa.Array]) -> GivenPatterns:
    """Add the names in these lists to the patterns, if any id looks like `COLUMN=value`. No other id needs a name."""
    has_values = lists and pc.any(pc.match_substring(given.ids.cast(pa.string()), "=")).as_py()
    return replace(given, names=_names(lists, given)) if has_values else given


def from_lists(chunks: list[pa.Array], segments: Any, by: str = "occupancy", flag: str = "--patterns") -> GivenPatterns:
    """Check and encode the lists of ids that a user has given: patterns, or the sides of rules."""
    chunks = [chunk for chunk in chunks if len(chunk)]
    if not chunks:
        return GivenPatterns(np.zeros(1, np.int64), np.empty(0, np.int32), pa.nulls(0, pa.string()), None, by)
    if not is_list(chunks[0].type) or pa.types.is_nested(chunks[0].type.value_type):
        raise InputError(f"{flag} has {chunks[0].type} where lists of item ids belong. {_EXPECTED}")
    offsets, entries, ids = item_codes(chunks)
    if not np.diff(offsets).all() or any(chunk.null_count or chunk.flatten().null_count for chunk in chunks):
        raise InputError(f"{flag} has a row with no item, or with a missing one. Leave it out.")
    segments = segments.combine_chunks() if isinstance(segments, pa.ChunkedArray) else segments
    return GivenPatterns(offsets, entries, ids, segments, by)


def as_table(rows: Any, sides: Sequence[str], others: Sequence[str], flag: str, fix: str) -> pa.Table:
    """A frame of any library, or a list of dictionaries, with the `sides` and those of the `others` that it has.

    Only these columns are converted, since the rest can hold anything.
    """
    if isinstance(rows, list):
        columns = {name: [row.get(name) for row in rows] for name in rows[0]}
    else:
        frame = rows if hasattr(rows, "iloc") else pa.table(rows)
        columns = {name: frame[name] for name in (frame.column_names if isinstance(frame, pa.Table) else frame.columns)}
    known = {own: columns[theirs] for theirs, own in _MLXTEND.items() if theirs in columns} | columns
    if missing := [side for side in sides if side not in known]:
        raise InputError(f"{flag} has no column `{missing[0]}`, only {', '.join(map(str, columns))}. {fix}")
    arrays = {name: known[name] for name in (*sides, *others) if name in known}
    for name, cells in arrays.items():
        if not isinstance(cells, pa.ChunkedArray):
            arrays[name] = _id_lists(cells, flag) if name in LISTS else pa.array(cells)
    return pa.table(arrays)


def _id_lists(cells: Iterable[Any], flag: str) -> pa.Array:
    """Lists, tuples or sets of ids as Arrow lists. The ids keep their type if they have one, and else become text."""
    lists = [list(_members(cell, flag)) for cell in cells]
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array(lists, None if lists else pa.list_(pa.string()))
    return pa.array([[None if item is None else str(item) for item in row] for row in lists], pa.list_(pa.string()))


def _members(collection: Any, flag: str) -> Iterable[Any]:
    if not isinstance(collection, Iterable) or isinstance(collection, str | bytes):
        raise InputError(f"{flag} has {collection!r:.60} where a list belongs. {_EXPECTED}")
    return collection


# ----------------------------------------------------------------------------------------------------------------------
# Given rules.

_BYTES_PER_RULE = 500
_SIDES = ("antecedent", "consequent")
_OTHERS = (*(NAMES_OF[side] for side in _SIDES), "segment", *(measure.name for measure in measures_of("rules")))
_FIX = "Give a result of `huodist rules`, its file, or a frame with lists in `antecedent` and `consequent`."


class GivenRules(Frozen, eq=False):
    sides: GivenPatterns  # all the antecedents, and then all the consequents. Its segments are by rule.
    names: pa.Array | None  # in step with the ids of the sides
    measures: dict[str, pa.Array]  # by rule
    about: About

    def __len__(self) -> int:
        return len(self.sides) // 2

    @staticmethod
    def of(rules: Any, flag: str = "--rules") -> "GivenRules":
        """The rules of a result, best first, or those of a frame or a list, as given. The frame can be mlxtend's."""
        if not are_rules(rules):
            holds = rules.about.kind if isinstance(rules, Result) else "no rules"
            instead = " To find the baskets that nearly hold a pattern, use `huodist match --missing 1`."
            raise InputError(f"{flag} holds {holds}. {_FIX}{instead if holds == 'patterns' else ''}")
        if not isinstance(rules, Result):
            return _from_table(as_table(rules, _SIDES, _OTHERS, flag, _FIX), About("rules", "confidence"), flag)
        require_memory(len(rules) * _BYTES_PER_RULE, f"The {len(rules):,} rules", "Give fewer, such as from --top.")
        table = rules.to_arrow()
        given = _from_table(table, rules.about, flag)
        return given if rules.ordered else given.take(best_first(table, rules.about.by))

    @property
    def digest(self) -> str:
        digest = hashlib.sha256(self.sides.digest.encode())
        digest.update(b"" if self.names is None else str(self.names.to_pylist()).encode())
        for name, values in self.measures.items():
            digest.update(name.encode() + to_numpy(values.is_null().cast(pa.uint8())).tobytes())
            digest.update(to_numpy(values.drop_null()).tobytes())
        return digest.hexdigest()

    def take(self, rows: Counts) -> "GivenRules":
        sides, places = self.sides, to_arrow(rows)
        offsets, entries = ragged.take(sides.offsets, sides.entries, np.concatenate([rows, rows + len(self)]))
        segments = None if sides.segments is None else sides.segments.take(places)
        measures = {name: values.take(places) for name, values in self.measures.items()}
        return replace(
            self, sides=replace(sides, offsets=offsets, entries=entries, segments=segments), measures=measures
        )


def are_rules(given: Any) -> bool:
    """Whether this is a result, a frame or a list of rows that has antecedents."""
    if isinstance(given, Result):
        return given.about.kind == "rules"
    first = given[0] if isinstance(given, list) and given and isinstance(given[0], Mapping) else ()
    names = getattr(given, "column_names" if isinstance(given, pa.Table) else "columns", first)
    return any(str(name) in ("antecedent", "antecedents") for name in names)


def _from_table(table: pa.Table, about: About, flag: str) -> GivenRules:
    if table["antecedent"].type != table["consequent"].type:
        table = table.cast(
            pa.schema(f.with_type(pa.list_(pa.string())) if f.name in _SIDES else f for f in table.schema)
        )
    segments = table["segment"] if "segment" in table.column_names else None
    sides = from_lists([chunk for side in _SIDES for chunk in table[side].chunks], segments, about.by, flag)
    measures = {
        measure.name: table[measure.name].cast(measure.type).combine_chunks()
        for measure in measures_of("rules")
        if measure.name in table.column_names and _fits(table[measure.name].type, measure.type)
    }
    named = all(NAMES_OF[side] in table.column_names for side in _SIDES)
    names = _names([chunk for side in _SIDES if named for chunk in table[NAMES_OF[side]].chunks], sides)
    return GivenRules(replace(sides, levels=_level_flags(about.origin), names=names), names, measures, about)


def _fits(kind: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a column can be cast to a measure's type. A fractional support, as in mlxtend, can't be a count."""
    return is_number(kind) and (pa.types.is_integer(kind) or not pa.types.is_integer(wanted))


def _names(lists: list[pa.Array], sides: GivenPatterns) -> pa.Array | None:
    """The name of each id, from lists of names that are in step with the lists of ids."""
    if not lists or not len(sides):
        return None
    names = pa.chunked_array([chunk.flatten().cast(pa.large_string()) for chunk in lists])
    if len(names) != len(sides.entries) or names.null_count:  # someone has edited the ids and left the names
        return None
    places = np.empty(len(sides.ids), np.int64)
    places[sides.entries] = np.arange(len(names))
    return names.take(to_arrow(places)).combine_chunks().cast(pa.string())

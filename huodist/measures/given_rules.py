"""The rules that a user brings."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.errors import InputError
from huodist.measures.given_patterns import Given, as_text_lists, from_lists
from huodist.model.about import About
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.columns import NAMES_OF
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_number
from huodist.model.measures import measures_of
from huodist.results.result import Result
from huodist.runtime.memory import require_memory

_BYTES_PER_RULE = 500
_SIDES = ("antecedent", "consequent")
_FIX = "Give a result of `huodist rules`, its file, or a frame with lists in `antecedent` and `consequent`."


class GivenRules(Frozen, eq=False):
    sides: Given  # all the antecedents, and then all the consequents. Its segments are by rule.
    names: pa.Array | None  # in step with the ids of the sides
    measures: dict[str, pa.Array]  # by rule
    about: About

    def __len__(self) -> int:
        return len(self.sides) // 2

    @staticmethod
    def of(rules: Any, flag: str = "--rules") -> "GivenRules":
        """From a result, in its own order, or from a frame or rows, in theirs. The frame can be mlxtend's."""
        if not are_rules(rules):
            holds = rules.about.kind if isinstance(rules, Result) else "no rules"
            instead = " To find the baskets that nearly hold a pattern, use `huodist match --missing 1`."
            raise InputError(f"{flag} holds {holds}. {_FIX}{instead if holds == 'patterns' else ''}")
        if not isinstance(rules, Result):
            return _from_table(_table(rules), About("rules", "confidence"), flag)
        require_memory(len(rules) * _BYTES_PER_RULE, f"The {len(rules):,} rules", "Give fewer, such as from --top.")
        given = _from_table(rules.to_arrow(), rules.about, flag)
        return given if rules.ordered else given.take(_best_first(given))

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


def _table(rules: Any) -> pa.Table:
    if not hasattr(rules, "iloc"):
        return pa.Table.from_pylist(rules) if isinstance(rules, list) else pa.table(rules)
    rules = rules.rename(columns={f"{side}s": side for side in _SIDES})  # mlxtend's, whose cells are sets
    lists = {name: _lists(rules[name]) for side in _SIDES for name in (side, NAMES_OF[side]) if name in rules}
    others = ["segment", *(measure.name for measure in measures_of("rules"))]
    return pa.table(lists | {name: pa.array(rules[name]) for name in others if name in rules})


def _lists(cells: Any) -> pa.Array:
    """The ids keep their type if they all have one."""
    texts = as_text_lists(cells)
    try:
        return pa.array(list(map(list, cells))) if len(cells) else texts
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return texts


def _from_table(table: pa.Table, about: About, flag: str) -> GivenRules:
    if "consequent" not in table.column_names:
        raise InputError(f"{flag} has no column `consequent`. {_FIX}")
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
    return GivenRules(sides, _names(table, sides), measures, about)


def _fits(kind: pa.DataType, wanted: pa.DataType) -> bool:
    """A support that is a fraction, as in mlxtend, can't be made a count."""
    return is_number(kind) and (pa.types.is_integer(kind) or not pa.types.is_integer(wanted))


def _names(table: pa.Table, sides: Given) -> pa.Array | None:
    if not len(table) or any(NAMES_OF[side] not in table.column_names for side in _SIDES):
        return None
    chunks = [chunk.flatten().cast(pa.large_string()) for side in _SIDES for chunk in table[NAMES_OF[side]].chunks]
    names = pa.chunked_array(chunks)
    if len(names) != len(sides.entries) or names.null_count:  # someone has edited the ids and left the names
        return None
    places = np.empty(len(sides.ids), np.int64)
    places[sides.entries] = np.arange(len(names))
    return names.take(to_arrow(places)).combine_chunks().cast(pa.string())


def _best_first(rules: GivenRules) -> Counts:
    """The order that the rules would have had in one file."""
    import pyarrow.compute as pc

    sides, count = rules.sides, len(rules)
    ranks = np.argsort(to_numpy(pc.sort_indices(sides.ids)))[sides.entries] + 1
    lengths, starts = np.diff(sides.offsets).reshape(2, count), sides.offsets[:-1].reshape(2, count)
    keys = [-to_numpy(rules.measures[name]) for name in (rules.about.by, "support")] + [lengths.sum(axis=0)]
    for length, start in zip(lengths, starts, strict=True):
        places = range(length.max(initial=0))
        keys += [np.where(at < length, ranks[np.minimum(start + at, len(ranks) - 1)], 0) for at in places]
    return np.lexsort(keys[::-1])

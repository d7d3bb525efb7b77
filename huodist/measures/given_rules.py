"""The rules that a user brings."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.common import ragged
from huodist.errors import InputError
from huodist.measures.given_patterns import Given, as_table, from_lists
from huodist.model.about import About
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.columns import NAMES_OF
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_number
from huodist.model.measures import measures_of
from huodist.model.result_rows import best_first
from huodist.results.result import Result
from huodist.runtime.memory import require_memory

_BYTES_PER_RULE = 500
_SIDES = ("antecedent", "consequent")
_OTHERS = (*(NAMES_OF[side] for side in _SIDES), "segment", *(measure.name for measure in measures_of("rules")))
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

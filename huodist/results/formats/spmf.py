"""Results in the text layout of the SPMF library, such as `1 3 #SUP: 3 #UO: 0.6775`."""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.arrays import strings, to_arrow, to_numpy
from huodist.model.columns import NAMES_OF, sides_of
from huodist.model.measures import MEASURES
from huodist.model.text import printable
from huodist.results.formats.lines import Spell, concatenated, each_distinct, joined, lines_of, or_else, plain

_TAGS = {name: measure.tag for name, measure in MEASURES.items() if measure.tag} | {"segment": "SEGMENT"}
_OCCUPANCY_PLACES = 4


def spmf_text(
    schema: pa.Schema, batches: Callable[[], Iterable[pa.RecordBatch]], about: About, threads: int
) -> Generator[pa.Buffer]:
    """The `@ITEM` lines, which take a pass of their own over the rows, and then the rows."""
    if about.kind not in ("patterns", "rules"):
        raise InputError(f"SPMF has no layout for {about.kind}. Write .csv, .xlsx, .jsonl or .parquet.")
    side = sides_of(schema)[0]
    numbered = pa.types.is_integer(schema.field(side).type.value_type)
    spell: Spell = plain
    if not numbered or NAMES_OF[side] in schema.names:
        names = _names_by_id(batches())
        numbers = {item: item if numbered else number for number, item in enumerate(names, 1)}
        header = [f"@ITEM={numbers[item]}={_label(item, name, numbered)}\n" for item, name in names.items()]
        yield pa.py_buffer("".join(header).encode())
        spell = partial(_numbers_of, numbers)
    yield from lines_of(partial(_lines, spell, _tagged(schema.names, about)), batches(), threads)


def _names_by_id(batches: Iterable[pa.RecordBatch]) -> dict[Any, str | None]:
    names: dict[Any, str | None] = {}
    for batch in batches:
        for side in sides_of(batch.schema):
            ids = batch[side].flatten()
            entries = ids.dictionary_encode()
            entry_of = np.full(len(entries.dictionary), -1)
            entry_of[to_numpy(entries.indices)] = np.arange(len(ids))
            distinct = to_arrow(entry_of[entry_of >= 0])
            named = NAMES_OF[side] in batch.schema.names
            texts = batch[NAMES_OF[side]].flatten().take(distinct) if named else pa.nulls(len(distinct))
            names.update(zip(ids.take(distinct).to_pylist(), texts.to_pylist(), strict=True))
    return dict(sorted(names.items()))


def _label(item: Any, name: str | None, numbered: bool) -> str:
    """The text of an `@ITEM` line. If the item's id is replaced by a number, the id follows its name."""
    if name is None or name == item:
        return printable(str(item))
    return printable(name if numbered else f"{name} ({item})")


def _numbers_of(numbers: dict[Any, int], ids: pa.Array) -> pa.StringArray:
    # A slice of a batch shares its dictionary, which can then hold ids of no row.
    return strings(str(numbers.get(item)) for item in ids.to_pylist())


def _lines(spell: Spell, tagged: list[str], batch: pa.RecordBatch) -> pa.StringArray:
    first, *others = (joined(batch[side], " ", spell) for side in sides_of(batch.schema))
    parts = [first, " ==> ", *others] if others else [first]
    for name in tagged:
        parts += [f" #{_TAGS[name]}: ", or_else(_measure(name, batch[name]), "null")]
    return concatenated([*parts, "\n"])


def _tagged(columns: list[str], about: About) -> list[str]:
    """The columns to write. As in SPMF, a rule has a lift only on request, and a high-utility itemset no support."""
    detailed = any(name in columns for name in ("adjusted_lift", "customers"))
    asked = detailed or about.by == "lift" or about.given("min_lift") or about.given("details")
    left_out = "lift" if "confidence" in columns and not asked else None
    if "utility" in columns and "occupancy" not in columns:
        left_out = "support"
    return [name for name in _TAGS if name in columns and name != left_out]


def _measure(name: str, column: pa.Array) -> pa.StringArray:
    if name == "segment":
        return each_distinct(lambda values: strings(map(printable, plain(values).to_pylist())), column)
    if name == "occupancy":
        return each_distinct(plain, pc.round(column, _OCCUPANCY_PLACES))
    return plain(column)

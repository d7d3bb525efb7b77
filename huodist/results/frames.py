"""A result in other shapes: a row for each item, and pandas frames."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.arrays import Floats, is_list, strings, to_arrow, to_numpy
from huodist.model.rows import NAMES_OF, decoded, kind_of, sides_of
from huodist.results import parquet

if TYPE_CHECKING:
    import pandas


_NUMBERS = {"patterns": "pattern", "rules": "rule"}  # other kinds have several rows for a pattern, and get "row"


def is_long(schema: pa.Schema) -> bool:
    return "item" in schema.names and schema.names[0] in (*_NUMBERS.values(), "row")


def long_schema(schema: pa.Schema) -> pa.Schema:
    """The number of the row, an item in the place of the lists, and the other columns as they were."""
    if not sides_of(schema):
        raise InputError("These rows have one item each already. Leave out --long.")
    return decoded(_lengthened(pa.RecordBatch.from_struct_array(pa.nulls(0, pa.struct(schema))), 1).schema)


def long_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    first = 1
    for batch in batches:
        yield _lengthened(batch, first)
        first += len(batch)


def _lengthened(batch: pa.RecordBatch, first: int) -> pa.RecordBatch:
    sides = sides_of(batch.schema)
    owners = [np.repeat(np.arange(len(batch)), np.diff(to_numpy(batch[side].offsets))) for side in sides]
    order = np.argsort(np.concatenate(owners), kind="stable")
    rows = np.concatenate(owners)[order]
    columns = {_NUMBERS.get(kind_of(batch.schema), "row"): to_arrow(rows + first)}
    if len(sides) > 1:
        columns["side"] = strings(sides).take(to_arrow((order >= len(owners[0])).astype(np.int8)))
    lists = {"item": sides, "name": tuple(NAMES_OF[side] for side in sides)}
    for name, sources in lists.items():
        if sources[0] in batch.schema.names:
            columns[name] = pa.concat_arrays([batch[source].flatten() for source in sources]).take(to_arrow(order))
    others = [name for name in batch.schema.names if name not in (*lists["item"], *lists["name"])]
    return pa.record_batch(columns | {name: batch[name].take(to_arrow(rows)) for name in others})


RECORD, ROWS = "huodist", "huodist_rows"  # in a frame's `attrs`: what its rows answer, and how many there were

_MLXTEND_SIDES = {"items": "itemsets", "antecedent": "antecedents", "consequent": "consequents"}


def pandas_frame(table: pa.Table, about: About) -> "pandas.DataFrame":
    # Arrow would make each list a NumPy array, which can't be compared with == or written to CSV.
    frame = _without_lists(table).to_pandas()
    for place, field in enumerate(table.schema):
        if is_list(field.type):
            frame.insert(place, field.name, _each(list, table[field.name]))
    frame.attrs = {RECORD: parquet.encode_about(about), ROWS: about.picked_from or len(table)}
    return frame


def mlxtend_frame(table: pa.Table, transactions: int | None, names: bool) -> "pandas.DataFrame":
    """Supports become fractions, and lists become frozen sets. Our other measures follow mlxtend's."""
    sides = sides_of(table.schema)
    if "segment" in table.column_names:
        raise InputError("mlxtend's frames have no segments. Mine each one with --where, in place of --per.")
    if not transactions:
        if len(table):
            raise InputError("This result doesn't record how many transactions were mined. Give transactions=.")
        transactions = 1
    if names and NAMES_OF[sides[0]] not in table.column_names:
        raise InputError("This result has no names. Read the data with --name, or leave names= out.")
    frame = _without_lists(table).to_pandas()
    for side in sides:
        frame[_MLXTEND_SIDES[side]] = _each(frozenset, table[NAMES_OF[side] if names else side])
    if sides == ("items",):
        frame["support"] /= transactions
        return frame[list(dict.fromkeys(["support", "itemsets", *frame.columns]))]
    known = (frame[name].to_numpy() for name in ("support", "confidence", "lift", "leverage", "conviction"))
    return frame[["antecedents", "consequents"]].assign(**_rule_metrics(transactions, *known))


def _rule_metrics(transactions: int, *known: Floats) -> dict[str, Floats]:
    support, confidence, lift, leverage, conviction = known
    both = support / transactions
    # The sides' supports are whole counts, so rounding recovers them exactly.
    left = np.rint(support / confidence) / transactions
    right = np.rint(confidence / lift * transactions) / transactions
    return {
        "antecedent support": left,
        "consequent support": right,
        "support": both,
        "confidence": confidence,
        "lift": lift,
        "representativity": np.ones(len(both)),
        "leverage": leverage,
        "conviction": conviction,
        "zhangs_metric": _ratio(leverage, np.maximum(both * (1 - left), left * (right - both))),
        "jaccard": both / (left + right - both),
        "certainty": _ratio(confidence - right, 1 - right),
        "kulczynski": (confidence + both / right) / 2,
    }


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator != 0)


def _without_lists(table: pa.Table) -> pa.Table:
    return table.select([field.name for field in table.schema if not is_list(field.type)])


def _each(container: type, lists: pa.ChunkedArray) -> np.ndarray:
    """Each list in a container of its own. Equal items share one object, which saves time and memory."""
    parts = [np.empty(0, object)]
    with _collector_paused():
        for chunk in filter(len, lists.chunks):
            entries = chunk.flatten().dictionary_encode()
            items = np.array(entries.dictionary.to_pylist(), object)[entries.indices.to_numpy()].tolist()
            offsets = (chunk.offsets.to_numpy() - chunk.offsets[0].as_py()).tolist()
            runs = map(items.__getitem__, map(slice, offsets, offsets[1:]))
            parts.append(np.fromiter(runs if container is list else map(container, runs), object, len(chunk)))
    return np.concatenate(parts)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would search millions of new containers for cycles again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
